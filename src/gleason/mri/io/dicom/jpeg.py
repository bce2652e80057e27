"""A pydicom decoding plugin for lossless JPEG. pydicom fixes the names of `is_available` and the dependencies."""

from typing import Any

import imagecodecs

DECODER_DEPENDENCIES: dict[str, tuple[str, ...]] = {}


def is_available(_syntax: str) -> bool:
    return True


def decode_frame(encoded: bytes, runner: Any) -> bytes:
    """The frame's stored bits; pydicom extends their sign."""
    return imagecodecs.jpeg_decode(encoded).astype(f"<u{runner.bits_allocated // 8}").tobytes()
