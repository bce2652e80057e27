"""From a frame's stored numbers to the values that they stand for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Piece:
    """The mapping of the stored values from `first` to `last`: a line, or a table that starts at `first`."""

    slope: float = 1.0
    intercept: float = 0.0
    first: float = -math.inf
    last: float = math.inf
    table: tuple[float, ...] = ()


@dataclass(frozen=True)
class ValueMapping:
    pieces: tuple[Piece, ...]
    remark: str = ""  # where the file gives several

    def __call__(self, stored: np.ndarray) -> np.ndarray:
        """NaN for a stored value that is given no meaning."""
        values = np.full(stored.shape, np.nan)
        for piece in self.pieces:
            mapped = (stored >= piece.first) & (stored <= piece.last)
            own = stored[mapped].astype(float)
            if piece.table:
                own = np.take(piece.table, (own - piece.first).astype(int), mode="clip")
            values[mapped] = own * piece.slope + piece.intercept
        return values


def value_mapping(slope: float, intercept: float, modality_lut: Any, real_world: Sequence[Any]) -> ValueMapping:
    """A Real World Value Mapping acts on the stored values, in place of any rescaling (PS3.3 C.7.6.16.2.11.1)."""
    if not real_world:
        return ValueMapping(_lut_pieces(modality_lut) if modality_lut else (Piece(slope, intercept),))
    pieces: list[Piece] = []
    for piece in map(_real_world_piece, real_world):  # those that share stored values are alternatives
        if all(piece.first > other.last or piece.last < other.first for other in pieces):
            pieces.append(piece)
    line, remark = (pieces[0].slope, pieces[0].intercept), ""
    if len(pieces) < len(real_world):
        remark = f"has {len(real_world)} real-world value mappings; the first is used"
    elif modality_lut or ((slope, intercept) != (1, 0) and not np.allclose(line, (slope, intercept), 1e-4, 0)):
        remark = (
            f"has a real-world value mapping (slope {line[0]:g}, intercept {line[1]:g}) and another rescaling "
            f"(slope {slope:g}, intercept {intercept:g}); the real-world one is used"
        )
    return ValueMapping(tuple(pieces), remark)


def _real_world_piece(item: Any) -> Piece:
    def limit(end: str, default: float) -> float:
        keyword = f"RealWorldValue{end}ValueMapped"
        found = (item.get(f"DoubleFloat{keyword}"), item.get(keyword))
        return float(next((value for value in found if value is not None), default))

    if (table := item.get("RealWorldValueLUTData")) is not None:
        table, first = np.frombuffer(table, "<f8") if isinstance(table, bytes) else np.ravel(table), limit("First", 0)
        return Piece(1, 0, first, first + len(table) - 1, tuple(table.tolist()))
    line = float(item.RealWorldValueSlope), float(item.get("RealWorldValueIntercept") or 0)
    return Piece(*line, limit("First", -math.inf), limit("Last", math.inf))


def _lut_pieces(item: Any) -> tuple[Piece, ...]:
    """A Modality LUT, whose first and last entries serve the stored values beyond them (PS3.3 C.11.1.1.1)."""
    (count, first, _), table = item.LUTDescriptor, item.LUTData
    if isinstance(table, bytes):
        table = np.frombuffer(table, "u1" if len(table) < 2 * (count or 2**16) else "<u2")
    entries = tuple(np.ravel(table).tolist())
    return Piece(0, entries[0], last=first), Piece(first=first, table=entries)
