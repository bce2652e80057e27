"""Grade prostate cancer from H&E histology and MRI, and measure how well that holds on new patients."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gleason import histology as histology
    from gleason import learn as learn
    from gleason import mri as mri
    from gleason.api.adapt import adapt as adapt
    from gleason.api.check import check as check
    from gleason.api.demo import demo as demo
    from gleason.api.evaluate import evaluate as evaluate
    from gleason.api.extract import extract as extract
    from gleason.api.import_dataset import import_dataset as import_dataset
    from gleason.api.map_features import map_features as map_features
    from gleason.api.model import Model as Model
    from gleason.api.model import load as load
    from gleason.api.read_cohort import read_cohort as read_cohort
    from gleason.api.reproduce import reproduce as reproduce
    from gleason.api.results import Evaluation as Evaluation
    from gleason.api.train import train as train
    from gleason.core.errors import InputError as InputError
    from gleason.features.recipe import Recipe as Recipe
    from gleason.features.recipe import read_recipe as read_recipe

    __version__: str
else:  # imported on first use, so that `gleason --help` and `gleason.mri` do not pay for pandas
    _COMMANDS = ("check", "demo", "evaluate", "extract", "read_cohort", "reproduce", "train")
    _COMMANDS += ("adapt", "import_dataset", "map_features")
    _HOMES = {name: f"api.{name}" for name in _COMMANDS}
    _HOMES |= {"load": "api.model", "Model": "api.model", "Evaluation": "api.results"}
    _HOMES |= {"read_recipe": "features.recipe", "Recipe": "features.recipe", "InputError": "core.errors"}
    _PACKAGES = ("histology", "learn", "mri")
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name in _HOMES:
            return getattr(import_module(f"gleason.{_HOMES[name]}"), name)
        if name in _PACKAGES:
            return import_module(f"gleason.{name}")
        if name == "__version__":
            return import_module("importlib.metadata").version("gleason")
        raise AttributeError(f"module 'gleason' has no attribute '{name}'")

    def __dir__() -> list[str]:
        return [*_HOMES, *_PACKAGES]
