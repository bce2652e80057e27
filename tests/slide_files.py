"""Small slides in the formats that laboratories have."""

from itertools import product

import cv2
import numpy as np
import tifffile
from PIL import Image


def write_pyramid(path, pixels, mpp=1.0, levels=(1, 4), tile=256, **options):
    """A generic tiled TIFF, as libvips and PANDA write it."""
    options = {"photometric": "rgb", "metadata": None} | options
    with tifffile.TiffWriter(path) as tiff:
        for downsample in levels:
            scale = {"resolution": (1e4 / mpp / downsample,) * 2, "resolutionunit": "CENTIMETER"} if mpp else {}
            tiff.write(
                shrunk(pixels, downsample), tile=(tile, tile), subfiletype=int(downsample > 1), **scale | options
            )
    return path


def shrunk(pixels, downsample):
    size = (pixels.shape[1] // downsample, pixels.shape[0] // downsample)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def write_svs(path, rgb, mpp=1.0, tile=128, compression="zlib"):
    description = f"Aperio Image Library v12\n{rgb.shape[1]}x{rgb.shape[0]}|AppMag = 40|MPP = {mpp}"
    return write_pyramid(path, rgb, None, tile=tile, description=description, compression=compression)


def write_scn(path, rgb, offset_px):
    """A Leica file at 1 µm per pixel, whose scanned area starts at `offset_px` within the glass slide."""
    height, width = rgb.shape[:2]
    description = f"""<?xml version="1.0"?>
<scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01"><collection sizeX="9000000" sizeY="9000000"><image>
<creationDate>2020-01-01T00:00:00Z</creationDate><device model="SCN400" version="1"/>
<pixels sizeX="{width}" sizeY="{height}"><dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>
<view sizeX="{width}000" sizeY="{height}000" offsetX="{offset_px[0]}000" offsetY="{offset_px[1]}000"/>
<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings><illuminationSettings>
<numericalAperture>0.4</numericalAperture><illuminationSource>brightfield</illuminationSource>
</illuminationSettings></scanSettings></image></collection></scn>"""
    return write_pyramid(path, rgb, 1.0, levels=(1,), description=description)


def write_ome_images(path, *images):
    """Each image is (name, pixels, mpp); a name or a scale may be None."""
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for name, rgb, mpp in images:
            stated = ({"Name": name} if name else {}) | ({"PhysicalSizeX": mpp, "PhysicalSizeY": mpp} if mpp else {})
            tiff.write(rgb, photometric="rgb", tile=(128, 128), metadata=stated)
    return path


def write_pages(path, *pages, mpp=1.0, **options):
    scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "CENTIMETER"}
    with tifffile.TiffWriter(path) as tiff:
        for rgb in pages:
            tiff.write(rgb, **{"photometric": "rgb", "metadata": None} | scale | options)
    return path


def write_dicom(path, rgb, mpp, tile=128, series=None, flavour="VOLUME"):
    from pydicom import Dataset, uid

    height, width = rgb.shape[:2]
    frames = rgb.reshape(height // tile, tile, width // tile, tile, 3).swapaxes(1, 2).reshape(-1, tile, tile, 3)
    slide, shared, measures = Dataset(), Dataset(), Dataset()
    slide.SOPClassUID = uid.VLWholeSlideMicroscopyImageStorage
    slide.SeriesInstanceUID = series or uid.generate_uid()
    slide.set_pixel_data(frames, "RGB", 8)
    slide.file_meta.MediaStorageSOPClassUID = slide.SOPClassUID
    slide.ImageType = ["ORIGINAL", "PRIMARY", flavour, "NONE"]
    slide.DimensionOrganizationType = "TILED_FULL"
    slide.TotalPixelMatrixRows, slide.TotalPixelMatrixColumns = height, width
    measures.PixelSpacing = [mpp / 1000] * 2
    shared.PixelMeasuresSequence = [measures]
    slide.SharedFunctionalGroupsSequence = [shared]
    path.parent.mkdir(parents=True, exist_ok=True)
    slide.save_as(path, enforce_file_format=True)
    return path


def corrupt(path, tiles):
    """Overwrites these tiles of the finest level."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        places = [(page.dataoffsets[index], page.databytecounts[index]) for index in tiles]
    with path.open("r+b") as file:
        for offset, size in places:
            file.seek(offset)
            file.write(bytes(size))
    return path


TILE_PX = 64
RECIPE = {
    "name": "dots",
    "modality": "histology",
    "input": {"mpp": 1.0, "tile_px": TILE_PX},
    "features": {"colour": {"channels": ["red", "green", "blue"], "bins": 12}},
    "learner": {"kind": "logistic", "C": [1.0]},
    "validation": {"folds": 2},
}
LABELS = {"b": "benign", "3": "G3", "4": "G4", "5": "G5"}
_NUCLEI = {"b": (160, 110, 180), "3": (160, 60, 130), "4": (110, 60, 180), "5": (110, 20, 130)}


def patch(letter, rng):
    """Synthetic tissue whose class shows in the colour of its nuclei; a dot is bare glass."""
    rgb = np.full((TILE_PX, TILE_PX, 3), 245 if letter == "." else (230, 170, 205), np.uint8)
    for x, y in rng.integers(0, TILE_PX, (0 if letter == "." else 30, 2)).tolist():
        cv2.circle(rgb, (x, y), 3, _NUCLEI[letter], -1)
    return cv2.GaussianBlur(rgb, (3, 3), 0.5)


def mosaic(plan, seed=0):
    """A patch for each letter of `plan`, in a row for each word."""
    rng = np.random.default_rng(seed)
    return np.vstack([np.hstack([patch(letter, rng) for letter in row]) for row in plan.split()])


def write_tiles(folder, letters="b345", patients=3, tiles=4):
    """A cohort of single patches."""
    folder.mkdir(exist_ok=True)
    rng, lines = np.random.default_rng(1), ["image,patient,label,mpp"]
    for letter, patient, tile in product(letters, range(patients), range(tiles)):
        Image.fromarray(patch(letter, rng)).save(folder / (name := f"{letter}-{patient}-{tile}.png"))
        lines.append(f"{name},{letter}-{patient},{LABELS[letter]},1")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


def feature(geometry, name=None):
    """As QuPath exports an annotation."""
    properties = {"objectType": "annotation"} | ({"classification": {"name": name, "color": [0, 0, 0]}} if name else {})
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def ring(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": list(rings)}
