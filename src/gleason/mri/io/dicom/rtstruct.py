"""The regions of a DICOM RTSTRUCT."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gleason.mri.geometry.alignment import Outline
from gleason.mri.geometry.contours import Contours
from gleason.mri.geometry.volume import Volume
from gleason.mri.io.dicom.headers import opened, shown, without_identity
from gleason.mri.io.region import Region

_XOR = "CLOSEDPLANAR_XOR"


def rtstruct_regions(path: Path) -> list[Region]:
    """The structures that have closed contours. Points and open lines enclose nothing, and are left out."""
    regions, source = [], shown(path)
    with opened(path) as dataset:
        closed: dict[int, list[Any]] = {}
        for item in dataset.get("ROIContourSequence") or ():
            closed.setdefault(int(item.ReferencedROINumber), []).extend(
                contour
                for contour in item.get("ContourSequence") or ()
                if contour.ContourGeometricType in ("CLOSED_PLANAR", _XOR) and _numbers(contour)
            )
        for structure in dataset.StructureSetROISequence:
            number, name = int(structure.ROINumber), str(structure.get("ROIName") or "")
            if not (items := closed.get(number)):
                continue
            xor, slab_mm = items[0].ContourGeometricType == _XOR, float(items[0].get("ContourSlabThickness") or 0)
            contours = Contours([_points(item) for item in items], source, xor, slab_mm if slab_mm > 0 else None)
            slices = [image for item in items for image in item.get("ContourImageSequence") or ()]
            draw = partial(_draw, contours, {str(image.get("ReferencedSOPInstanceUID")) for image in slices})
            frame = str(structure.get("ReferencedFrameOfReferenceUID") or "")
            shown_name = without_identity(name, dataset)
            regions.append(Region(source, number, draw, shown_name, (name,), frame, contours.run_through_centres))
    return regions


def _numbers(contour: Any) -> bytes:
    """As they are stored: pydicom takes twenty times as long to convert them, and cannot past 64 kB in explicit VR."""
    return (contour.get_item("ContourData").value or b"").strip(b"\0 ") if "ContourData" in contour else b""


def _points(contour: Any) -> np.ndarray:
    points = np.array(_numbers(contour).split(b"\\"), float).reshape(-1, 3)
    points += np.array(contour.get("ContourOffsetVector") or 0, float)
    if not (np.abs(points) < 1e9).all():
        raise ValueError("impossible contour")
    return points


def _draw(contours: Contours, slice_uids: set[str], image: Volume) -> Outline | None:
    return contours.outline(image, not slice_uids.isdisjoint(image.slice_uids))
