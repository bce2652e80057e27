"""The `setting` and `voxelSetting` sections of a parameter file, under PyRadiomics' names and with its defaults."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from gleason.core.errors import suggest
from gleason.core.settings import Settings
from gleason.mri.features.conventions import CONVENTIONS, Convention

MAX_GREY_LEVELS = 4096
MAX_REGION_VOXELS = 2**26  # in the box around it, before and after resampling
MAX_DISTANCE = 16
MAX_WAVELET_LEVEL = 8
MAX_KERNEL_RADIUS = 16

INTERPOLATORS = (  # PyRadiomics also takes their numbers, from 1
    *("sitkNearestNeighbor", "sitkLinear", "sitkBSpline", "sitkGaussian", "sitkLabelGaussian"),
    *(f"sitk{window}WindowedSinc" for window in ("Hamming", "Cosine", "Welch", "Lanczos", "Blackman")),
)


class ImageSetting(Settings):
    """What acts after preprocessing, so that each image type may have its own."""

    binWidth: PositiveFloat = 25.0
    binCount: Annotated[int, Field(ge=1, le=MAX_GREY_LEVELS)] | None = None
    force2D: bool = False
    force2Ddimension: Annotated[int, Field(ge=0, le=2)] = 0
    distances: Annotated[tuple[Annotated[int, Field(ge=1, le=MAX_DISTANCE)], ...], Field(min_length=1)] = (1,)
    weightingNorm: Literal["manhattan", "euclidean", "infinity", "no_weighting"] | None = None
    symmetricalGLCM: bool = True
    gldm_a: NonNegativeInt = 0
    voxelArrayShift: float = 0.0
    sigma: tuple[PositiveInt | PositiveFloat, ...] = ()  # 3 and 3.0 name their columns differently
    wavelet: str = "coif1"
    level: Annotated[int, Field(ge=1, le=MAX_WAVELET_LEVEL)] = 1
    start_level: Annotated[int, Field(ge=0, le=MAX_WAVELET_LEVEL)] = 0
    gradientUseSpacing: bool = True

    @field_validator("wavelet")
    @classmethod
    def _known_wavelet(cls, name: str) -> str:
        if name != "coif1":
            import pywt

            if name not in (known := pywt.wavelist(kind="discrete")):
                raise ValueError(f"unknown wavelet '{name}'. {suggest(name, known)}")
        return name

    @property
    def flat_axis(self) -> int | None:
        """The array axis along which voxels are not neighbours."""
        return self.force2Ddimension if self.force2D else None


class Setting(ImageSetting):
    convention: Literal["pyradiomics", "ibsi"] = "pyradiomics"
    label: PositiveInt | None = None
    label_channel: int = 0
    minimumROIDimensions: Annotated[int, Field(ge=1, le=3)] | None = None
    minimumROISize: PositiveInt | None = None
    normalize: bool = False
    normalizeScale: PositiveFloat = 1.0
    removeOutliers: PositiveFloat | None = None
    resampledPixelSpacing: Annotated[tuple[NonNegativeFloat, ...], Field(min_length=2, max_length=3)] | None = None
    interpolator: str | None = "sitkBSpline"
    padDistance: NonNegativeInt = 5
    preCrop: bool = False
    resegmentRange: Annotated[tuple[float, ...], Field(min_length=1, max_length=2)] | None = None
    resegmentMode: Literal["absolute", "relative", "sigma"] = "absolute"
    resegmentShape: bool = False
    correctMask: bool = True  # masks are aligned anyway; if given, so is one that differs only in its origin
    # These change nothing.
    geometryTolerance: PositiveFloat | None = None
    additionalInfo: bool = False

    @field_validator("interpolator", mode="before")
    @classmethod
    def _known_interpolator(cls, given: Any) -> Any:
        if given is None or given in INTERPOLATORS:
            return given
        if given in range(1, len(INTERPOLATORS) + 1):
            return INTERPOLATORS[int(given) - 1]
        raise ValueError(f"unknown interpolator '{given}'. {suggest(str(given), INTERPOLATORS)}")

    @field_validator("label_channel")
    @classmethod
    def _first_layer(cls, channel: int) -> int:
        if channel:
            raise ValueError("only 0 is supported. Pick a Slicer segment by its name, in whichever layer it lies.")
        return channel

    @model_validator(mode="after")
    def _outliers_need_normalising(self) -> Self:
        if self.removeOutliers is not None and not self.normalize:
            raise ValueError("removeOutliers acts only with `normalize: true`. Set that, or remove it.")
        return self

    @property
    def rules(self) -> Convention:
        return CONVENTIONS[self.convention]


class VoxelSetting(Settings):
    kernelRadius: Annotated[int, Field(ge=1, le=MAX_KERNEL_RADIUS)] = 1
    maskedKernel: bool = True
    initValue: Annotated[float, Field(allow_inf_nan=True)] = 0.0
    voxelBatch: PositiveInt | Literal[-1] = -1  # changes nothing: batches are always small enough for the CPU's cache
