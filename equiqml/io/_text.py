"""The lines of a text file, which may be compressed."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from groups import TooLargeError, format_bytes, require_memory

COMPRESSED: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
NOT_TEXT = (
    "It is not UTF-8 text. Save a table as CSV in UTF-8, or give the file the ending of what it "
    "holds, such as .csv.gz or .npz."
)
_MAX_BYTES = 2**28
_REMEDY = "Store so much data as .npz."


class Text:
    """Lines that can be read again and again. Only the file's bytes are kept in memory."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() in COMPRESSED:
            self._bytes = _unpack(path)
        else:
            size = path.stat().st_size
            require_memory("Its text", size, itemsize=1, limit=_MAX_BYTES, remedy=_REMEDY)
            self._bytes = path.read_bytes()
        if b"\0" in self._bytes:
            raise ValueError(NOT_TEXT)

    def __iter__(self) -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(self._bytes), encoding="utf-8-sig")


def _unpack(path: Path) -> bytes:
    with COMPRESSED[path.suffix.lower()](path) as stream:
        try:
            # Seeking measures the text without keeping it.
            if stream.seek(_MAX_BYTES + 1) > _MAX_BYTES:
                limit = format_bytes(_MAX_BYTES)
                raise TooLargeError(f"Unpacked, its text is over the limit of {limit}. {_REMEDY}")
            stream.seek(0)
            return bytes(stream.read())
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise ValueError(
                f"It is damaged, cut short or no {path.suffix} file ({error})."
            ) from None
