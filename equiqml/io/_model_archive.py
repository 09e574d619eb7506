"""One record in one file: a ZIP archive of a JSON manifest and .npy arrays, without pickle."""

import hashlib
import json
import re
import zipfile
import zlib
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from equiqml._core import Record
from groups import MAX_ARRAY_BYTES, require_memory

FORMAT = "equiqml-model"
FORMAT_VERSION = 3

_ARRAY_KEY = "$array"
_LARGEST_FILE = 8 * MAX_ARRAY_BYTES
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    MemoryError,
    OSError,
    RuntimeError,
    ValueError,
)


class Archive(NamedTuple):
    """A kind of such file, known by the name of its first member."""

    manifest: str

    @property
    def kind(self) -> bytes:
        """How the file begins."""
        return rb"PK\x03\x04.{26}" + re.escape(self.manifest.encode())

    def write(self, record: Record, file: BinaryIO) -> None:
        arrays: dict[str, np.ndarray] = {}

        def encode(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            # Named by content, so that the bases which layers share are stored once.
            digest = hashlib.sha256(f"{value.dtype.str}{value.shape}".encode() + value.tobytes())
            name = f"arrays/{digest.hexdigest()[:32]}.npy"
            arrays[name] = value
            return {_ARRAY_KEY: name}

        header = {"format": FORMAT, "version": FORMAT_VERSION}
        manifest = json.dumps(header | record, default=encode, indent=1)
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(self.manifest), manifest)
            for name, array in arrays.items():
                # The couplings of large irreps are nearly all zeros.
                is_sparse = array.size > 2**16 and np.count_nonzero(array) < array.size / 20
                archive.compression = zipfile.ZIP_DEFLATED if is_sparse else zipfile.ZIP_STORED
                with archive.open(name, "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)

    def read(self, file: BinaryIO, path: object) -> Record:
        """The record in `file`, which messages call `path`."""
        try:
            archive = zipfile.ZipFile(file)
        except (zipfile.BadZipFile, OSError, NotImplementedError):
            raise ValueError(f"{path} is truncated, or is not an equiqml model file.") from None
        if self.manifest not in archive.namelist():
            raise ValueError(f"{path} is not an equiqml model file: it has no {self.manifest}.")
        size = sum(member.file_size for member in archive.infolist())
        require_memory(f"Loading {path}", size, itemsize=1, limit=_LARGEST_FILE)

        def decode(entry: dict[str, Any]) -> Any:
            if _ARRAY_KEY not in entry:
                return entry
            with archive.open(entry[_ARRAY_KEY]) as member:
                return np.lib.format.read_array(member, allow_pickle=False)

        def parse(**options: Any) -> Any:
            try:
                return json.loads(archive.read(self.manifest), **options)
            except _DAMAGE as error:
                raise ValueError(f"{path} is damaged: {error}") from error

        _check_version(parse(), path)
        return parse(object_hook=decode)


MODEL, ROWS = Archive("manifest.json"), Archive("rows.json")


def _check_version(manifest: Any, path: object) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"{path} is not an equiqml model file.")
    if manifest.get("version") not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"{path} has format version {manifest.get('version')}, but this equiqml reads up to "
            f"version {FORMAT_VERSION}. Upgrade equiqml to open a newer file."
        )
