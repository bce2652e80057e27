"""Pictures that wait on disk until a slide's page is written, so that memory does not grow with the slide."""

import os
import weakref
from collections.abc import Hashable
from functools import cached_property
from tempfile import TemporaryFile
from typing import IO


class Spool:
    def __init__(self) -> None:
        self._places: dict[Hashable, tuple[int, int]] = {}

    @cached_property
    def _file(self) -> IO[bytes]:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, key: Hashable, content: bytes) -> None:
        self._places[key] = self._file.seek(0, os.SEEK_END), self._file.write(content)

    def get(self, key: Hashable) -> bytes:
        """Empty if it was never put."""
        if key not in self._places:
            return b""
        start, length = self._places[key]
        self._file.seek(start)
        return self._file.read(length)
