"""The folder in which an experiment keeps its tables, plots and finished runs."""

import os
from collections.abc import Mapping
from pathlib import Path

from equiqml._core import check_folder, is_of_kind

_CHECKPOINT = rb'\{"format": "equiqml sweep'


def claim_folder(
    folder: str | os.PathLike[str], kinds: Mapping[str, bytes], force: bool, **checkpoints: Path
) -> None:
    """Refuse a folder in which writing these files would lose results.

    A table NAME.csv may be replaced while its runs are in NAME.jsonl, or in `checkpoints[NAME]`,
    which a sweep resumes only with the same settings. `force` discards those runs.
    """
    check_folder(folder, kinds)
    for table in (Path(folder, name) for name in kinds if name.endswith(".csv")):
        beside = table.with_suffix(".jsonl")
        runs = checkpoints.get(table.stem, beside)
        if force and is_of_kind(runs, _CHECKPOINT):
            runs.unlink()
        if not (force or runs.exists() or beside.exists()) and is_of_kind(table, kinds[table.name]):
            raise FileExistsError(
                f"{table} holds the results of an earlier run, which would be lost. Choose another "
                "folder, or pass --force (`force=True`) to replace them."
            )
