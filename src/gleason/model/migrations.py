"""From each released format of `model.json` to the next."""

from typing import Any

from gleason.features.recipe import with_editions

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
    scorer = {"object": "pattern-map", "fields": {"evidence": {"mapping": contents.pop("slide_evidence")}}}
    sources = [source | {"recipe": with_editions(source["recipe"])} for source in contents["sources"]]
    return contents | {
        "format_version": 2,
        "sources": sources,
        "classifier": _tagged(contents["classifier"]),
        "slide_scorer": scorer if [source["recipe"]["modality"] for source in sources] == ["histology"] else None,
    }


def _tagged(value: Any) -> Any:
    if isinstance(value, dict) and "object" in value:
        fields = {_FIELDS_OF_FORMAT_1.get(name, name): _tagged(item) for name, item in value["fields"].items()}
        return {"object": _TAGS_OF_FORMAT_1[value["object"]], "fields": fields}
    if isinstance(value, dict) and "mapping" in value:
        return {"mapping": {key: _tagged(item) for key, item in value["mapping"].items()}}
    return list(map(_tagged, value)) if isinstance(value, list) else value
