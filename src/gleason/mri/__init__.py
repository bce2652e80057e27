"""MRI lesions: reading, masks, preprocessing and radiomic features."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gleason.mri.lesion_features import radiomics, voxel_maps
    from gleason.mri.transformer import RadiomicsTransformer
else:  # Numba and scikit-learn are imported on first use
    _HOMES = {"radiomics": "lesion_features", "voxel_maps": "lesion_features", "RadiomicsTransformer": "transformer"}

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'gleason.mri' has no attribute '{name}'")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


__all__ = ["RadiomicsTransformer", "radiomics", "voxel_maps"]
