"""A pydicom decoding plugin for every kind of JPEG. pydicom fixes the names of `is_available` and the dependencies."""

from typing import Any

import imagecodecs
from pydicom.uid import JPEGLSTransferSyntaxes, JPEGTransferSyntaxes

DECODER_DEPENDENCIES: dict[str, tuple[str, ...]] = {}


def is_available(_syntax: str) -> bool:
    return True


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    """The frame's values, in the type that its header gives."""
    syntax = runner.transfer_syntax
    codec = "jpeg" if syntax in JPEGTransferSyntaxes else "jpegls" if syntax in JPEGLSTransferSyntaxes else "jpeg2k"
    values = getattr(imagecodecs, f"{codec}_decode")(encoded).astype(runner.pixel_dtype)
    unused_bits = 0 if codec == "jpeg2k" else runner.bits_allocated - runner.bits_stored  # the others know no sign
    return (values << unused_bits >> unused_bits).tobytes()
