"""The folder that holds one comparison."""

import io
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from equiqml._core import PNG, check_folder, is_of_kind, replacing_run
from equiqml.io import save, write_dataset

if TYPE_CHECKING:
    from equiqml.compare._compare import ModelComparison

_SAMPLES = "training-samples.npz"
_MODEL = rb"PK\x03\x04.{26}manifest\.json"
_FILES = {
    "equivariant.equiqml": _MODEL,
    "general.equiqml": _MODEL,
    "comparison.json": rb'\{\s*"equivariant"',
    "comparison.md": rb"\*\*Two models",
    "comparison.tex": rb"\\noindent\\textbf\{Two models",
    "comparison.png": PNG,
}


def check_comparison_folder(folder: Path, *, prior: bool, inputs: Sequence[Path]) -> None:
    """Refuse, before any training, a folder that `write_comparison` would refuse."""
    check_folder(folder, _FILES)
    if prior:
        check_folder(folder, {_SAMPLES: _samples_kind(folder, inputs)})


def write_comparison(result: "ModelComparison", folder: Path, inputs: Sequence[Path] = ()) -> None:
    """Replace the comparison in `folder`. The files `inputs`, which it was read from, stay."""
    with replacing_run(folder, _FILES | {_SAMPLES: _samples_kind(folder, inputs)}) as stage:
        for name, report in result._reports.items():
            save(report.model, stage / f"{name}.equiqml")
        texts = {"json": result.to_json(), "md": result.to_markdown(), "tex": result.to_latex()}
        for suffix, text in texts.items():
            (stage / f"comparison.{suffix}").write_bytes(text.encode())
        if result.training_samples is not None:
            write_dataset(result.training_samples, stage / _SAMPLES)
        try:
            result.plot().savefig(image := io.BytesIO(), format="png", dpi=110)
        except Exception as error:  # no plot is worth the trained models
            warnings.warn(f"The comparison is saved without its plot: {error}", stacklevel=3)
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
