"""Small MRI files for tests: NIfTI volumes, DICOM series and RTSTRUCTs."""

import numpy as np
import pandas as pd
import SimpleITK as sitk
from pydicom import Dataset
from pydicom.dataset import FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian, MRImageStorage, RTStructureSetStorage, generate_uid

import gleason
from gleason.mri.geometry.alignment import align

FRAME = "1.2.826.0.1.3680043.8.498.1"
IDENTITY = {
    "PatientName": "Quillfeather^Zebedee",
    "PatientID": "MRN-8675309",
    "PatientBirthDate": "19510203",
    "AccessionNumber": "ACC445566",
    "StudyDate": "20200405",
}
SECRETS = ("Quillfeather", "Zebedee", "8675309", "19510203", "ACC445566", "20200405", FRAME)
SPACING = (0.5, 0.5, 3.0)


def lesion(seed=0, shape=(11, 64, 72)):
    """Whole-numbered noise with a darker, lopsided ellipsoid; and the ellipsoid's mask."""
    z, y, x = np.indices(shape)
    mask = ((z - 5) / 2.2) ** 2 + ((y - 30) / 7) ** 2 + ((x - 34 - 0.3 * (y - 30)) / 9) ** 2 < 1
    image = np.random.default_rng(seed).normal(1200, 150, shape) - 400 * mask
    return np.rint(image), mask.astype(np.uint8)


def as_image(array, spacing=SPACING, origin=(0, 0, 0)):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(spacing)
    image.SetOrigin(origin)
    return image


def save(path, volume, **geometry):
    sitk.WriteImage(as_image(volume, **geometry) if isinstance(volume, np.ndarray) else volume, str(path))
    return path


def _dataset(sop_class, modality):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    dataset.update(IDENTITY | {"SOPClassUID": sop_class, "SOPInstanceUID": generate_uid(), "Modality": modality})
    dataset.update({"StudyInstanceUID": f"{FRAME}.1", "StudyID": "1", "StudyTime": "120000", "PatientSex": "M"})
    return dataset


def save_series(folder, array, number=1, spacing=SPACING, orientation=(1, 0, 0, 0, 1, 0), prefix="", tags=None):
    """A file per slice, with names and instance numbers shuffled. Returns the paths in order of position."""
    folder.mkdir(parents=True, exist_ok=True)
    normal = np.cross(orientation[:3], orientation[3:])
    paths = []
    for index, shuffled in enumerate(np.random.default_rng(number).permutation(len(array))):
        dataset = _dataset(MRImageStorage, "MR")
        dataset.update({"SeriesInstanceUID": f"{FRAME}.2.{number}", "SeriesNumber": number})
        dataset.update({"FrameOfReferenceUID": FRAME, "InstanceNumber": int(shuffled) + 1})
        dataset.ImagePositionPatient = [f"{value:.6f}" for value in normal * index * spacing[2]]
        dataset.ImageOrientationPatient = [f"{value:.9f}" for value in orientation]
        dataset.PixelSpacing, dataset.SliceThickness = [spacing[1], spacing[0]], spacing[2]
        dataset.set_pixel_data(array[index].astype(np.int16), "MONOCHROME2", 16)
        dataset.update((tags(index) if callable(tags) else tags) or {})
        paths.append(folder / f"{prefix}{number}-{shuffled}")
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def square(left, top, side, z):
    return [(left, top, z), (left + side, top, z), (left + side, top + side, z), (left, top + side, z)]


def save_rtstruct(path, structures, frame=FRAME, tags=None):
    """`structures` maps a name to its contours, each a list of (x, y, z) in millimetres. All get the `tags`."""
    dataset = _dataset(RTStructureSetStorage, "RTSTRUCT")
    dataset.StructureSetROISequence, dataset.ROIContourSequence = [], []
    for number, (name, contours) in enumerate(structures.items(), start=1):
        structure, item = Dataset(), Dataset()
        structure.update({"ROINumber": number, "ROIName": name, "ReferencedFrameOfReferenceUID": frame})
        item.ReferencedROINumber, item.ContourSequence = number, [Dataset() for _ in contours]
        for contour, points in zip(item.ContourSequence, contours, strict=True):
            contour.ContourGeometricType = "CLOSED_PLANAR" if len(points) > 1 else "POINT"
            contour.ContourData = [f"{value:.3f}" for value in np.ravel(points)]
            contour.update(tags or {})
        dataset.StructureSetROISequence.append(structure)
        dataset.ROIContourSequence.append(item)
    dataset.save_as(path, enforce_file_format=True)
    return path


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def voxels_of(region, image):
    return align(region.outline(image), image).as_mask().array


def measured(cache=False, placement=None, **columns):
    """The table of one case, with each region's `mean` and `volume` on the stored values of the last sequence."""
    recipe = gleason.read_recipe("radiomics-forest").with_input(mask_placement=placement)
    params = {"featureClass": {"firstorder": ["Mean"], "shape": ["VoxelVolume"]}}
    cohort = pd.DataFrame([{name: str(cell) for name, cell in columns.items()}])
    table = gleason.extract(cohort, recipe=recipe, params=params, jobs=1, cache=cache, quiet=True)
    found = {name: table.filter(like=like) for name, like in {"mean": "_Mean", "volume": "VoxelVolume"}.items()}
    return table.assign(**{name: each.iloc[:, -1] for name, each in found.items() if each.size})
