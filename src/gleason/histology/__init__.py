"""H&E images: reading, tissue, stains, features and slides."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gleason.histology.transformer import HistologyTransformer
else:  # scikit-learn is imported on first use

    def __getattr__(name: str) -> object:
        if name != "HistologyTransformer":
            raise AttributeError(f"module 'gleason.histology' has no attribute '{name}'")
        return import_module(f"{__name__}.transformer").HistologyTransformer


__all__ = ["HistologyTransformer"]
