"""The model file: a zip of `model.json` and plain arrays. Opening one runs no code from it."""

import json
import zipfile
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from gleason.core.errors import InputError
from gleason.core.grades import LABELS, Task
from gleason.core.settings import Settings
from gleason.features.modalities import in_full
from gleason.features.source import Source
from gleason.learn.fusion import FusedClassifier
from gleason.learn.pipeline import Classifier
from gleason.learn.stored import flatten, require, restore
from gleason.model.card_facts import CardFacts
from gleason.model.grader import Grader
from gleason.model.harmonisation import Harmonisation
from gleason.model.migrations import from_format_1
from gleason.run.outputs import atomic
from gleason.slides.learner import SLIDE_LEARNERS, SlideScorer

FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 2**30
MAX_JSON_BYTES = 2**26
SELF_CHECK_TOLERANCE = 1e-4


class _Contents(Settings):
    format_version: int
    gleason_version: str
    classes: tuple[str, ...]
    task: Task
    mpp: float | None  # for readers of the file; the recipe's own is the one applied
    sources: tuple[Source, ...]
    training: dict[str, Any]
    slide_scorer: Any
    classifier: Any
    self_check: Any
    harmonisations: Any = ()
    card: CardFacts = CardFacts()


def save_grader(grader: Grader, path: Path) -> None:
    arrays: list[np.ndarray] = []
    contents = _Contents(
        format_version=FORMAT_VERSION,
        gleason_version=version("gleason"),
        classes=grader.classes,
        task=grader.task,
        mpp=grader.recipe.input.get("mpp"),
        sources=tuple(source.model_copy(update={"recipe": in_full(source.recipe)}) for source in grader.sources),
        training=dict(grader.training),
        card=grader.card,
        slide_scorer=flatten(grader.slide_scorer, arrays),
        classifier=flatten(grader.classifier, arrays),
        harmonisations=flatten(grader.harmonisations, arrays),
        self_check=flatten((grader.probes, grader.classifier.predict(grader.probes).probabilities), arrays),
    )
    _require_within_limit(sum(array.nbytes for array in arrays), MAX_UNPACKED_BYTES, path)
    with atomic(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        # A bare ZipInfo carries no date, so the same model gives the same bytes.
        text = json.dumps(contents.model_dump(mode="json"), indent=1)
        archive.writestr(zipfile.ZipInfo("model.json"), text, zipfile.ZIP_DEFLATED)
        for position, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"arrays/{position}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


class _Refusal(InputError):
    """A file that is whole, but that this release will not open."""


def load_grader(path: Path) -> Grader:
    if not path.is_file():
        raise InputError(f"there is no model file {path}. `gleason train` writes one.")
    try:
        with zipfile.ZipFile(path) as archive:
            return _read(archive, path)
    except _Refusal:
        raise
    except Exception as error:  # damage can surface as any error of zipfile, zlib, json or NumPy
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"{path.name} is damaged, or is no gleason model ({cause}). Copy it again, or train it again."
        ) from None


def _read(archive: zipfile.ZipFile, path: Path) -> Grader:
    _require_within_limit(sum(member.file_size for member in archive.infolist()), MAX_UNPACKED_BYTES, path)
    _require_within_limit(archive.getinfo("model.json").file_size, MAX_JSON_BYTES, path)
    given = json.loads(archive.read("model.json"))
    if given["format_version"] > FORMAT_VERSION:
        raise _Refusal(
            f"{path.name} has format version {given['format_version']}, from a newer gleason; this one reads up to "
            f"version {FORMAT_VERSION}. Upgrade gleason."
        )
    contents = _Contents.parse(from_format_1(given) if given["format_version"] == 1 else given, "model.json")
    require(contents.format_version == FORMAT_VERSION, f"format version {contents.format_version} never existed")
    require(archive.testzip() is None, "a checksum does not match")
    arrays = []
    for position in range(sum(name.endswith(".npy") for name in archive.namelist())):
        with archive.open(f"arrays/{position}.npy") as member:
            arrays.append(np.lib.format.read_array(member, allow_pickle=False))

    classifier, (probes, expected) = restore(contents.classifier, arrays), restore(contents.self_check, arrays)
    require(isinstance(classifier, Classifier | FusedClassifier), "it holds no classifier")
    require(list(contents.classes) == [label for label in LABELS if label in contents.classes], "its classes are wrong")
    scorer = restore(contents.slide_scorer, arrays, SLIDE_LEARNERS.values())
    require(isinstance(scorer, SlideScorer | None), "its slide scorer is none")
    grader = Grader(contents.sources, contents.classes, contents.task, classifier, contents.training, probes, scorer)
    grader = replace(grader, harmonisations=restore(contents.harmonisations, arrays), card=contents.card)
    for each in grader.harmonisations:
        require(isinstance(each, Harmonisation) and (each.columns < probes.shape[1]).all(), "its ComBat is damaged")
    require(probes.shape[1] == len(grader.features), "its features do not fit its arrays")
    require(expected.shape == (len(probes), len(grader.classes)), "its classes do not fit its arrays")
    found = classifier.predict(probes).probabilities
    require(np.allclose(found, expected, rtol=0, atol=SELF_CHECK_TOLERANCE), "it fails its self-check")
    return grader


def _require_within_limit(size: int, limit: int, path: Path) -> None:
    if size > limit:
        raise _Refusal(f"{path.name} holds {size / 2**20:,.0f} MiB, over a model's limit of {limit / 2**20:,.0f} MiB.")
