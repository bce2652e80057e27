"""The b-value of a diffusion image that lacks the standard's tag for it."""

import re
from contextlib import suppress
from typing import Any

import numpy as np

# By the start of the maker's name: the private tag, and its type if that is binary, which implicit VR loses.
_PRIVATE = {
    "SIEMENS": (0x0019100C, ""),
    "GE": (0x00431039, ""),
    "PHILIPS": (0x20011003, "<f4"),
    "UIH": (0x00651009, "<f8"),
}
_SIEMENS_HEADER = 0x00291010
_IN_SEQUENCE_NAME = re.compile(r"(?:ep|re)_b(\d+)(?:t|#\d+|[prs])?$")  # but `ep_b50_800` is derived from a range
_IN_COMMENTS = re.compile(r"b=(\d+)")


def makers_b_value(dataset: Any) -> float | None:
    maker = str(dataset.get("Manufacturer") or "").upper()
    for name, (tag, binary) in _PRIVATE.items():
        if maker.startswith(name) and tag in dataset and not dataset[tag].is_empty:
            raw = dataset[tag].value[0] if dataset[tag].VM > 1 else dataset[tag].value
            with suppress(ValueError):
                if isinstance(raw, bytes):
                    raw = np.frombuffer(raw, binary)[0] if binary else raw.split(b"\\")[0].strip(b"\0 ")
                return float(raw) % 1e9  # GE adds 10^9 in series with several b-values
    if maker.startswith("SIEMENS") and _SIEMENS_HEADER in dataset and "DIFFUSION" in (dataset.get("ImageType") or ()):
        from nibabel.nicom import csareader

        with suppress(Exception):  # anonymisers leave anything here
            return float(csareader.get_b_value(csareader.read(dataset[_SIEMENS_HEADER].value)))
    found = _IN_SEQUENCE_NAME.search(str(dataset.get("SequenceName") or ""))
    if not found and maker.startswith(("TOSHIBA", "CANON")):
        found = _IN_COMMENTS.match(str(dataset.get("ImageComments") or ""))
    return float(found[1]) if found else None
