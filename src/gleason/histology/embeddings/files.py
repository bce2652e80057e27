"""A slide's tile embeddings in an HDF5 file, as Trident and CLAM write it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gleason.core.errors import InputError, NotGradable
from gleason.core.reasons import Reason
from gleason.slides.placing import USUAL_TILE_PX, usual_step

MAX_VALUES = 500_000_000
MPP_AT_1X = 10.0  # so 20x is 0.5 µm per pixel


@dataclass(frozen=True)
class Embeddings:
    """All that a file says, but for its values. Lengths are in pixels of the slide's level 0."""

    width: int
    encoder: str | None
    corners: np.ndarray  # (tiles, 2): x and y
    side_px: float
    side_is_stated: bool  # and not taken from the tiles' spacing
    mpp: float | None  # by the nominal magnification
    slide_px: tuple[int, int] | None  # width and height


def read_header(path: Path) -> Embeddings:
    with _opened(path) as file:
        features, coords = (_table(file, name, path) for name in ("features", "coords"))
        (tiles, width), stated = features.shape[-2:], {**file.attrs, **coords.attrs}
        if coords.shape[-2:] != (tiles, 2):
            raise InputError(f"{path.name} has {tiles:,} rows of features, and coords of the shape {coords.shape}.")
        if not tiles * width:
            raise NotGradable(f"no tissue: {path.name} holds no tile.", Reason.NO_TISSUE)
        if tiles * width > MAX_VALUES:
            raise InputError(f"{path.name} holds {tiles:,} × {width:,} values, and the limit is {MAX_VALUES:,}.")
        corners = coords[()].reshape(tiles, 2).astype(float)
        if not np.isfinite(corners).all():
            raise InputError(f"{path.name} has coords that are no numbers.")
        side_px, is_stated = _side_px(stated, corners)
        power, across, down = (_number(stated, f"level0_{name}") for name in ("magnification", "width", "height"))
        size = (int(across), int(down)) if across and down else None
        encoder = _encoder({**stated, **features.attrs}, path)
        return Embeddings(width, encoder, corners, side_px, is_stated, power and MPP_AT_1X / power, size)


def read_values(path: Path) -> np.ndarray:
    with _opened(path) as file:
        values = _table(file, "features", path)[()]
    return values.reshape(values.shape[-2:]).astype(np.float32, copy=False)


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except OSError as error:
        raise InputError(f"{path.name} is damaged, or no .h5 file of embeddings ({error}). Copy it again.") from None


def _table(file: h5py.File, name: str, path: Path) -> h5py.Dataset:
    found = file.get(name)
    if not isinstance(found, h5py.Dataset):
        raise InputError(
            f"{path.name} has no '{name}', only {', '.join(list(file)[:5]) or 'an empty root'}. "
            "Give the files in Trident's features_<encoder> folder, or in CLAM's h5_files."
        )
    if found.ndim < 2 or found.shape[:-2] not in ((), (1,)) or found.dtype.kind not in "fiu":
        raise InputError(
            f"'{name}' in {path.name} holds {found.dtype} of the shape {found.shape}, and must hold a row of numbers "
            "for each tile. The embedding of a whole slide gives no map."
        )
    return found


def _number(stated: Mapping[str, Any], name: str) -> float | None:
    try:
        value = float(np.ravel(stated[name])[0])
    except (LookupError, TypeError, ValueError):
        return None
    return value if 0 < value < np.inf else None


def _side_px(stated: Mapping[str, Any], corners: np.ndarray) -> tuple[float, bool]:
    """CLAM states a tile's size in its files of patches, and leaves it out of its files of features."""
    size, power, target = (_number(stated, n) for n in ("patch_size", "level0_magnification", "target_magnification"))
    if side := _number(stated, "patch_size_level0"):
        return side, True
    if size and power and target:
        return size * power / target, True
    if size and (shrunk := _number(stated, "downsample") or not (level := _number(stated, "patch_level"))):
        return size * shrunk, True
    step = usual_step(corners)
    if size and level:  # each level is two or four times as coarse as the last
        return size * (2**level if step and step < 1.1 * size * 2**level else 4**level), False
    return step or USUAL_TILE_PX, False


def _encoder(stated: Mapping[str, Any], path: Path) -> str | None:
    """Early Trident names it only through the folder that it wrote to."""
    named, folder = (e.decode() if isinstance(e, bytes) else e for e in map(stated.get, ("encoder", "savetodir")))
    if named and isinstance(named, str):
        return named
    found = re.search(r"[/\\]features_([\w.-]+)[/\\]?$", f"/{folder}") or re.search(
        r"px_overlap/features_([\w.-]+)$", path.parent.as_posix()
    )
    return found[1] if found else None
