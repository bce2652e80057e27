"""From each released format of `model.json` to the next."""

from typing import Any

import numpy as np

from gleason.core.grades import CANCER
from gleason.features.recipe import with_editions
from gleason.slides.weak_labels import pattern_shares

_TAGS_OF_FORMAT_1 = {
    "additive.AdditiveScorer": "additive",
    "blend.BlendScorer": "blend",
    "calibration.SigmoidCalibrator": "sigmoid",
    "calibration.TemperatureCalibrator": "temperature",
    "doubt.Doubt": "shrinkage",
    "fusion.FusedClassifier": "fused-classifier",
    "fusion.Witness": "source-classifier",
    "kernel_bank.KernelBank": "kernel-bank",
    "kernel_bank.KernelScorer": "kernel-machine",
    "kernel_bank.Space": "kernel-space",
    "kernels.Kernel": "kernel",
    "logistic.LinearScorer": "linear",
    "neighbours.NeighbourScorer": "neighbours",
    "pipeline.Classifier": "classifier",
    "pipeline.Inputs": "inputs",
    "projection.Projection": "projection",
    "rank_logistic.NormalScores": "normal-scores",
    "rank_logistic.RankScorer": "rank-linear",
    "scaling.Standardiser": "standardiser",
    "trees.Tree": "tree",
    "trees.TreeScorer": "trees",
    "unfamiliarity.Cloud": "gaussian",
}
_FIELDS_OF_FORMAT_1 = {
    "cloud": "gaussian",
    "doubt": "shrinkage",
    "plausible_above": "conformal_cutoff",
    "witnesses": "sources",
}


def from_format_1(contents: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named objects by their import paths, and kept the evidence for slides apart from them."""
    scorer = _slide_scorer(contents.pop("slide_evidence"), contents["classes"])
    sources = [source | {"recipe": with_editions(source["recipe"])} for source in contents["sources"]]
    return contents | {
        "format_version": 2,
        "sources": sources,
        "classifier": _tagged(contents["classifier"]),
        "slide_scorer": scorer,
    }


def _slide_scorer(evidence: dict[str, float], classes: list[str]) -> dict[str, Any] | None:
    """Format 1 measured how high benign tissue and other patterns reach, and nothing of what it misses.

    So its sensitivity is unknown, tissue is cleared only well below what counts as cancer, and half of any G5 is
    taken to pass for the pattern below.
    """
    if not evidence:
        return None
    level, patterns = evidence["cancer_level"], pattern_shares(classes)[0][1:]
    detector: dict[str, Any] = {
        "cleared_below": min(max(level, 0.25), 0.5),
        "counted_above": level,
        "benign": [0, evidence["cancer_spread"]],
    }
    detector |= {"log_odds": [-3, 5, 5], "sensitivity": None, "specificity": None}
    seen_as = np.tile([min(evidence.get(f"{name}_level", 0), 0.4) for name in patterns], (len(patterns), 1)).astype(
        float
    )
    np.fill_diagonal(seen_as, 0)
    np.fill_diagonal(seen_as, np.maximum(1 - seen_as.sum(axis=1), 0.2))
    if "G5" in patterns:
        seen_as[-1] = seen_as[-2:].mean(axis=0)
    seen_as /= seen_as.sum(axis=1, keepdims=True)
    confusion = {"patterns": patterns, "seen_as": seen_as.tolist(), "between": 0.25, "within": 0.25}
    return {
        "object": "pattern-map",
        "fields": {
            "detector": {"object": "detector", "fields": detector},
            "confusion": None if CANCER in patterns else {"object": "pattern-confusion", "fields": confusion},
        },
    }


def _tagged(value: Any) -> Any:
    if isinstance(value, dict) and "object" in value:
        fields = {_FIELDS_OF_FORMAT_1.get(name, name): _tagged(item) for name, item in value["fields"].items()}
        return {"object": _TAGS_OF_FORMAT_1[value["object"]], "fields": fields}
    if isinstance(value, dict) and "mapping" in value:
        return {"mapping": {key: _tagged(item) for key, item in value["mapping"].items()}}
    return list(map(_tagged, value)) if isinstance(value, list) else value
