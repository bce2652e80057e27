"""Grade prostate cancer from H&E histology and MRI, and measure how well that holds on new patients."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `gleason --help` and `gleason.mri` do not pay for pandas.
_HOMES = {
    "read_cohort": "study.cohort",
    "read_recipe": "study.recipe",
    "Recipe": "study.recipe",
    "check": "api.checking",
    "extract": "api.extracting",
    "evaluate": "api.evaluating",
    "Evaluation": "study.results",
    "train": "api.training",
    "load": "api.model",
    "Model": "api.model",
    "import_dataset": "api.importing",
    "reproduce": "api.reproducing",
    "demo": "api.demonstrating",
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
