"""MRI lesions: reading, masks, preprocessing and radiomic features."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gleason.mri.lesion_features import radiomics

__all__ = ["radiomics"]


def __getattr__(name: str) -> Any:
    if name != "radiomics":
        raise AttributeError(f"module 'gleason.mri' has no attribute '{name}'")
    from gleason.mri.lesion_features import radiomics

    return radiomics
