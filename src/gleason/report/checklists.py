"""The items of TRIPOD+AI and CLEAR, with what a run can say to each. The topics are in checklists.yaml."""

from collections import defaultdict
from importlib.resources import files

import pandas as pd
import yaml

from gleason.evaluation.description import MAX_NAMED
from gleason.evaluation.results import Evaluation
from gleason.evaluation.verdict import with_interval
from gleason.features.named_columns import is_radiomic
from gleason.features.source import Source
from gleason.model.dataset import Dataset
from gleason.report.methods import CITED, sentences_of

GUIDELINES = {"tripod_ai": "TRIPOD+AI", "clear": "CLEAR"}
ALL_OF_IT = "The whole item."


def checklists_of(evaluation: Evaluation, dataset: Dataset) -> dict[str, pd.DataFrame]:
    """CLEAR is for radiomics only. `from` says who answers an item: the `run`, the `author`, or `both`."""
    listed = yaml.load(files("gleason.report").joinpath("checklists.yaml").read_text("utf-8"), yaml.CBaseLoader)
    facts = defaultdict(str, _facts(evaluation, dataset))
    is_radiomics = any(source.recipe.modality == "mri" for source in dataset.sources)
    if not is_radiomics and not any("original_" in name for name in dataset.features):
        del listed["clear"]
    tables = {}
    for name, items in listed.items():
        rows = []
        for item, (topic, *rest) in items.items():
            keys, remaining = [*rest, "", ""][:2]
            answer = CITED.sub("", " ".join(facts[key] for key in keys.split() if facts[key]).replace(" [@", "[@"))
            source = "author" if not answer else "both" if remaining else "run"
            rows.append((item, topic, source, answer, remaining if answer else ALL_OF_IT))
        tables[name] = pd.DataFrame(rows, columns=["item", "topic", "from", "answer", "for_the_author"])
    return tables


def _facts(evaluation: Evaluation, dataset: Dataset) -> dict[str, str]:
    metrics, facts = evaluation.metrics, sentences_of(evaluation, dataset)
    if "model" in facts:
        facts["imbalance"] = facts["imbalance"] or "Classes were not reweighted or resampled."
        facts["selection"] = facts["selection"] or "No features were selected before fitting."
        facts["training"] = (
            f"Each model was fitted to {evaluation.held_out.training_patients:,.0f} patients on average."
        )
    if "site" in metrics["subgroups"]:
        facts["sites"] = f"The {len(metrics['by_site'])} sites are reported apart in tables/subgroups.csv."
    if others := metrics.get("others", ()):
        facts["differences"] = "See comparison.csv."
    if simple := [name for name in others if name.endswith(("clinical columns alone", "size alone"))]:
        facts["simple"] = f"Compared with {' and '.join(simple)} in comparison.csv."
    if metrics["learnt"].get("features"):
        facts["influence"] = "Influence is how far held-out scores move when a feature is set to its training median."
    if "Training cohort" in metrics["cohort"][0]:
        facts["beside_training"] = "tables/cohort.csv sets the test cohort beside the training cohort."
    for source in dataset.sources:
        facts |= _radiomics(source) if source.recipe.modality == "mri" and source.from_images else {}
    facts["extraction"] = facts["software"] * ("families" in facts)  # a table's features were extracted elsewhere
    named = [name for source in dataset.sources for name in source.named if not is_radiomic(name)]
    if 0 < len(named) <= MAX_NAMED:
        facts["clinical"] = f"The model used {', '.join(named)}."
    return facts | metrics["findings"] | {
        "readers": facts.get("readers", ""),
        "flow": "See tables/flow.csv.",
        "cohort": "See tables/cohort.csv and tables/missing.csv.",
        "output": f"The model gives a class and the probabilities of {', '.join(metrics['classes'])}.",
        "performance": f"AUC {with_interval(metrics['roc_area'])}; the rest is in tables/ and figures/.",
        "limits": " ".join(metrics["notes"]),
        "repeat": "The report ends with the command, the versions and the recipe with every setting.",
    }  # fmt: skip


def _radiomics(source: Source) -> dict[str, str]:
    """From the recipe as it was applied, and the names of the features that it gave."""

    def settings(*keys: str) -> str:
        stated = {
            group: {key: value for key, value in (own.get("params") or {}).get("setting", {}).items() if key in keys}
            for group, own in source.recipe.features.items()
        }
        listed = {
            group: ", ".join(f"{key} {value}" for key, value in own.items() if value) for group, own in stated.items()
        }
        return " ".join(f"{group}: {text}." for group, text in listed.items() if text)

    names = [name.split("__", 1)[-1].split("_") for name in source.extracted]
    radiomic = [parts for parts in names if len(parts) == 3 and parts[2][:1] != parts[2][:1].lower()]
    return {
        "resampling": settings("resampledPixelSpacing", "interpolator", "force2D"),
        "discretisation": settings("binWidth", "binCount"),
        "image_types": ", ".join(dict.fromkeys(parts[0] for parts in radiomic)),
        "families": ", ".join(dict.fromkeys(parts[1] for parts in radiomic)),
        "settings": "The recipe at the end of the report holds every setting.",
    }
