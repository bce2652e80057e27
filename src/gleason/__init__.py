"""Grade prostate cancer from H&E histology and MRI, and measure how well that holds on new patients."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `gleason --help` and `gleason.mri` do not pay for pandas.
_HOMES = {
    "read_cohort": "cohort.reading",
    "read_recipe": "features.recipe",
    "Recipe": "features.recipe",
    "check": "api.check",
    "extract": "api.extract",
    "evaluate": "api.evaluate",
    "Evaluation": "evaluation.results",
    "train": "api.train",
    "load": "api.model",
    "Model": "api.model",
    "import_dataset": "api.import_dataset",
    "reproduce": "api.reproduce",
    "demo": "api.demo",
    "InputError": "core.errors",
}
_PACKAGES = ("histology", "learn", "mri")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gleason.{_HOMES[name]}"), name)
    if name in _PACKAGES:
        return import_module(f"gleason.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("gleason")
    raise AttributeError(f"module 'gleason' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*_HOMES, *_PACKAGES]
