"""Writing files and folders so that a failure leaves the old ones whole.

A *kind* of file is a regular expression for its first bytes. It tells an earlier result, which may
be replaced, from a file of the user's that happens to have the same name.
"""

import contextlib
import logging
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

PNG = rb"\x89PNG"

_OPENING_BYTES = 4096
_log = logging.getLogger("equiqml")


@contextlib.contextmanager
def replacing(path: Path, kind: bytes = b"") -> Iterator[BinaryIO]:
    """Yield a new file, whose content `path` takes once the block has succeeded.

    Only the content changes: permissions, owner and links stay. A file of another `kind` is
    refused.
    """
    check_file(path, kind)
    if _is_stream(path):
        with path.open("wb") as file:
            yield file
        return
    target = Path(os.path.realpath(path))
    old = target.stat() if target.exists() else None
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if old:
                with contextlib.suppress(OSError, AttributeError):  # needs the right, and POSIX
                    os.chown(partial, old.st_uid, old.st_gid)
                shutil.copystat(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old and old.st_nlink > 1:  # a rename would part it from its other names
            shutil.copyfile(partial, target)
        else:
            partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def check_file(path: Path, kind: bytes = b"") -> None:
    """Refuse a path that cannot be written, or that holds a file of another kind."""
    with _naming(path):
        if _is_stream(path):
            return
        target = Path(os.path.realpath(path))
        if not target.parent.is_dir():
            raise FileNotFoundError(f"the folder {target.parent} does not exist")
        if target.is_dir():
            raise IsADirectoryError("it is a folder")
        with contextlib.suppress(FileNotFoundError), target.open("r+b") as file:
            if file.read(1) and not is_of_kind(target, kind):
                raise FileExistsError("it holds a file of another kind, which would be lost")
        tempfile.TemporaryFile(dir=target.parent).close()


def check_folder(folder: str | os.PathLike[str], kinds: Mapping[str, bytes]) -> None:
    """Refuse `folder` unless a file of each name and kind can be written there. Make nothing."""
    folder = Path(folder)
    with _naming(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise NotADirectoryError(f"{nearest} is not a folder")
        # A trial in a folder of its own cannot disturb another process that makes the real one.
        with tempfile.TemporaryDirectory(prefix=".", dir=nearest) as trial:
            missing = (part for part in folder.relative_to(nearest).parts if part != "..")
            Path(trial, *missing).mkdir(parents=True, exist_ok=True)
    if nearest == folder:
        for name, kind in kinds.items():
            check_file(folder / name, kind)


@contextlib.contextmanager
def replacing_run(folder: str | os.PathLike[str], kinds: Mapping[str, bytes]) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the run in `folder` once the block has succeeded.

    `kinds` names every file that such a run can have. Those that only the earlier run had are
    removed, other files stay, and the log says what changed.
    """
    folder = Path(folder)
    check_folder(folder, {})
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", suffix=".partial", dir=folder) as stage:
        yield Path(stage)
        written = sorted(os.listdir(stage))
        check_folder(folder, {name: kinds[name] for name in written})
        earlier = [name for name, kind in kinds.items() if is_of_kind(folder / name, kind)]
        with contextlib.ExitStack() as together:
            for name in written:
                file = together.enter_context(replacing(folder / name))
                file.write(Path(stage, name).read_bytes())
                file.flush()
    stale = [name for name in earlier if name not in written]
    for name in stale:
        (folder / name).unlink()
    if replaced := [name for name in earlier if name in written]:
        _log.info("Replaced an earlier run's %s in %s.", ", ".join(replaced), folder)
    if stale:
        _log.info("Removed an earlier run's %s from %s.", ", ".join(stale), folder)


def is_of_kind(path: Path, kind: bytes) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return re.match(kind, file.read(_OPENING_BYTES), re.DOTALL) is not None


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Report a failure under the user's path, not under a temporary one."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise type(error)(f"Cannot write {path}: {cause}. Choose another path.") from None
