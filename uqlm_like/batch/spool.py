"""Rows that finish in any order, kept on disk until they can be written in order."""

import json
from array import array
from collections.abc import Iterator
from typing import IO, Any


class Spool:
    """Takes eight bytes of memory a row, however long one slow row holds up those after it."""

    def __init__(self, file: IO[bytes], length: int) -> None:
        self._file = file
        self._offsets = array("q", [-1]) * length

    def put(self, position: int, record: dict[str, Any]) -> None:
        self._offsets[position] = self._file.tell()
        self._file.write(json.dumps(record).encode() + b"\n")

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield json.loads(self._file.readline())
