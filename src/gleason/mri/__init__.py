"""MRI lesions: reading, masks, preprocessing and radiomic features."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gleason.mri.lesion_features import radiomics, voxel_maps

_HOMES = {"radiomics": "lesion_features", "voxel_maps": "lesion_features"}
__all__ = ["radiomics", "voxel_maps"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gleason.mri' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
