"""`gleason map`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import gleason
from gleason.cli.commands import app
from gleason.core.errors import plural


@app.command(name="map", sort_key=5)
def map_features(
    image: Path,
    /,
    *,
    mask: Path,
    out: Path,
    params: Path | None = None,
    roi: str | None = None,
    series: str | None = None,
    quiet: Annotated[bool, Parameter(show_default=False)] = False,
) -> None:
    """Write a NIfTI map of each radiomic feature, to lay over the image in 3D Slicer.

    Parameters
    ----------
    image
        A NIfTI, NRRD or MHA file, or a DICOM folder.
    mask
        The region to map.
    out
        The folder for the maps.
    params
        A PyRadiomics parameter file, with its voxelSetting. Otherwise 93 features, in kernels of radius 1.
    roi
        Which region of the mask, by name or label.
    series
        Which volume of a DICOM folder.
    quiet
        Print errors only.
    """
    files = gleason.map_features(image, mask=mask, out=out, params=params, roi=roi, series=series, quiet=quiet)
    if not quiet:
        print(f"Wrote {plural(len(files), 'map')} to {out}")
