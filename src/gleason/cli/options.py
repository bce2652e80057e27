"""Options that several commands share. Their names are those of the Python functions' arguments."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter, validators

from gleason.core.grades import Task

_POSITIVE = Parameter(validator=validators.Number(gt=0))
Mpp = Annotated[float | None, _POSITIVE]
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0, lt=2**31))]


@Parameter(name="*", group="Reading the images")
@dataclass(frozen=True, kw_only=True)
class Images:
    mask: Path | None = None
    "The mask or annotations of cases that name none; or the column that names them."
    mpp: Mpp = None
    "Micrometres per pixel of images without an `mpp` cell. It overrides the files' own."
    treat_as: Annotated[Literal["tile", "slide"] | None, Parameter(name="--as")] = None
    "Take every H&E image as this. Otherwise a slide is whatever covers over 16 tiles."


@Parameter(name="*", group="Scoring slides")
@dataclass(frozen=True, kw_only=True)
class Scoring:
    specimen: Literal["biopsy", "prostatectomy"] = "biopsy"
    "Whose rules turn a slide's patterns into a score."
    guideline: Literal["isup", "gups"] = "isup"
    "In a prostatectomy of two patterns, ISUP reports a higher one under 5% as minor, and GUPS scores it."


@Parameter(name="*", group="Reading the cohort")
@dataclass(frozen=True, kw_only=True)
class Columns:
    label: str | None = None
    "The column that holds the grades."
    patient_pattern: str | None = None
    "A regular expression that finds the patient in a file name, such as '^[^_]+'."


@Parameter(name="*", group="What to learn")
@dataclass(frozen=True, kw_only=True)
class Learning:
    features: list[str] | None = None
    "Cohort columns to learn from, such as age,psa or 'original_*'."
    task: Task = "grade"
    "Tell the grades apart; GG2 and above from the rest; or cancer from benign."
    classes: list[str] | None = None
    "Keep only these, such as GG2,GG3,GG4."
    split: Literal["patient", "site", "image"] = "patient"
    "What is held out whole. By image, scores are far too high if a patient has several."
    sensitivity: float | None = None
    "Choose the threshold that finds this share of the cancers, such as 0.9, in the training folds."
    seed: Seed = 0
    "The same seed gives the same results."


@Parameter(name="*", group="Further analyses")
@dataclass(frozen=True, kw_only=True)
class Analysing:
    by: list[str] | None = None
    "Columns to form subgroups by, such as age,scanner. Measurements are cut into thirds."
    readers: list[str] | None = None
    "Columns of people's grades, such as A,B,C: their agreement with each other, and the model's with each."
    permutations: int = 0
    "Evaluate again so many times, with labels shuffled between patients, for a p-value."
    learning_curve: Annotated[bool, Parameter(show_default=False)] = False
    "Fit again on fewer patients, to tell whether more would help."


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class Running:
    jobs: Annotated[int | None, _POSITIVE] = None
    "Processes to use; otherwise one for each core."
    scheduler: str | None = None
    "The address of a Dask scheduler to run on."
    cache: Path | None = None
    "The folder of the feature cache."
    no_cache: Annotated[bool, Parameter(show_default=False)] = False
    "Compute every feature anew, and keep none."
    quiet: Annotated[bool, Parameter(show_default=False)] = False
    "Print errors only."


@Parameter(name="*", group="Running")
@dataclass(frozen=True, kw_only=True)
class Measuring(Running):
    device: str | None = None
    "Where an encoder runs: cpu, cuda, cuda:1 or mps. Otherwise a GPU, if there is one."


def arguments(*groups: Images | Scoring | Columns | Learning | Analysing | Running) -> dict[str, Any]:
    merged = {name: value for group in groups for name, value in vars(group).items()}
    if "cache" in merged:
        merged["cache"] = False if merged.pop("no_cache") else merged["cache"] or True
    return merged
