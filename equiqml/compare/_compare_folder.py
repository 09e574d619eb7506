"""The folder that holds one comparison."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

from equiqml._core import PNG, check_folder, is_of_kind, replacing_run, warn
from equiqml.data import Dataset
from equiqml.io import save, write_dataset
from equiqml.report import AbstractComparison

_SAMPLES = "training-samples.npz"
_MODEL = rb"PK\x03\x04.{26}manifest\.json"
_FILES = {
    "equivariant.equiqml": _MODEL,
    "general.equiqml": _MODEL,
    "comparison.json": rb'\{\s*"equivariant"',
    "comparison.md": rb"([^\n]*\n\n)?\*\*Two models",
    "comparison.tex": rb"([^\n]*\n\n)?\\noindent\\textbf\{Two models",
    "comparison.png": PNG,
}


def check_comparison_folder(folder: Path, *, prior: bool, inputs: Sequence[Path]) -> None:
    """Refuse, before any training, a folder that `write_comparison` would refuse."""
    check_folder(folder, _FILES)
    if prior:
        check_folder(folder, {_SAMPLES: _samples_kind(folder, inputs)})


def write_comparison(
    result: AbstractComparison, samples: Dataset | None, folder: Path, inputs: Sequence[Path]
) -> None:
    """Replace the comparison in `folder`. The files `inputs`, which it was read from, stay."""
    with replacing_run(folder, _FILES | {_SAMPLES: _samples_kind(folder, inputs)}) as stage:
        for name, report in result.reports.items():
            save(report.model, stage / f"{name}.equiqml")
        long = result.details()
        texts = {"json": long.to_json(), "md": long.to_markdown(), "tex": long.to_latex()}
        for suffix, text in texts.items():
            (stage / f"comparison.{suffix}").write_bytes(text.encode())
        if samples is not None:
            write_dataset(samples, stage / _SAMPLES)
        try:
            result.plot().savefig(image := io.BytesIO(), format="png", dpi=110)
        except Exception as error:  # no plot is worth the trained models
            warn(f"The comparison is saved without its plot: {error}")
        else:
            (stage / "comparison.png").write_bytes(image.getvalue())


def _samples_kind(folder: Path, inputs: Sequence[Path]) -> bytes:
    """Saved samples look like the user's own data, so only the report beside them can tell."""
    report, samples = folder / "comparison.json", folder / _SAMPLES
    left_by_a_run = (
        os.path.isfile(samples)
        and is_of_kind(report, _FILES[report.name])
        and b"learned prior" in report.read_bytes()
        and not any(path.exists() and path.samefile(samples) for path in inputs)
    )
    return rb"PK" if left_by_a_run else rb"(?!)"
