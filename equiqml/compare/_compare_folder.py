"""The folder that holds one comparison."""

import io
import json
import os
import zipfile
from collections.abc import Sequence
from pathlib import Path

from equiqml._core import PNG, check_folder, is_of_kind, replacing_run
from equiqml.data import Dataset
from equiqml.devices import MeasurementPlan
from equiqml.io import model_files, save, write_dataset
from equiqml.report import AbstractComparison
from groups import DataWarning, warn

# The second name serves where a file of the user's has the first.
_SAMPLES = ("training-samples.npz", "comparison-samples.npz")
_MARK = b"saved by equiqml compare"
_TITLES = rb"(Two models|Layer-wise certificates)"
_MODELS = ("equivariant", "general", "equivariant-compression", "general-compression", "plan")
_MODEL_FILES = {
    name: kind for model in _MODELS for name, kind in model_files(f"{model}.equiqml").items()
}
_FILES = _MODEL_FILES | {
    "comparison.json": rb'\{\s*"equivariant"',
    "comparison.md": rb"([^\n]*\n\n){0,2}\*\*" + _TITLES,
    "comparison.tex": rb"([^\n]*\n\n){0,2}\\noindent\\textbf\{" + _TITLES,
    "comparison.png": PNG,
}


def check_comparison_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before any training, a folder that `write_comparison` would refuse."""
    name, kinds = _files(folder, inputs)
    check_folder(folder, _FILES | {name: kinds[name]})


def require_same_problem(folder: Path, data_digest: str, group: str | None) -> None:
    """Refuse to replace models that a run on this data and group would not give again."""
    if not any(
        is_of_kind(folder / name, _FILES[name]) for name in [*_MODEL_FILES, "comparison.json"]
    ):
        return
    try:
        earlier = json.loads((folder / "comparison.json").read_bytes())["provenance"]
        is_same = (earlier["data_sha256"], earlier.get("group", group)) == (data_digest, group)
    except (OSError, ValueError, KeyError):
        is_same = False
    if not is_same:
        raise FileExistsError(
            f"{folder} holds results for other training data or another group, which would be "
            "lost. Choose another folder, or pass --force (`force=True`) to replace them."
        )


def write_comparison(
    result: AbstractComparison,
    samples: Dataset | None,
    folder: Path,
    inputs: Sequence[Path],
    plan: MeasurementPlan | None,
) -> None:
    """Replace the comparison in `folder`. The files `inputs`, which it was read from, stay."""
    samples_name, kinds = _files(folder, inputs)
    with replacing_run(folder, kinds) as stage:
        for name, report in result.reports.items():
            save(report.model, stage / f"{name.replace(' ', '-')}.equiqml")
        if plan is not None:
            save(plan, stage / "plan.equiqml")
        long = result.details()
        texts = {"json": long.to_json(), "md": long.to_markdown(), "tex": long.to_latex()}
        for suffix, text in texts.items():
            (stage / f"comparison.{suffix}").write_bytes(text.encode())
        if samples is not None:
            write_dataset(samples, stage / samples_name)
            with zipfile.ZipFile(stage / samples_name, "a") as archive:
                archive.comment = _MARK
            if samples_name != _SAMPLES[0]:
                warn(
                    f"{_SAMPLES[0]} is yours, so the samples are saved as {samples_name}.",
                    DataWarning,
                )
        try:
            result.plot().savefig(image := io.BytesIO(), format="png", dpi=110)
        except Exception as error:  # no plot is worth the trained models
            warn(f"The comparison is saved without its plot: {error}", DataWarning)
        else:
            (stage / "comparison.png").write_bytes(image.getvalue())


def _files(folder: Path, inputs: Sequence[Path]) -> tuple[str, dict[str, bytes]]:
    """The name for the samples, and the kind of every file that may be replaced."""
    free = [name for name in _SAMPLES if _is_replaceable(folder / name, inputs)]
    kinds = {name: rb"PK" if name in free else rb"(?!)" for name in _SAMPLES}
    return (free or _SAMPLES)[0], _FILES | kinds


def _is_replaceable(samples: Path, inputs: Sequence[Path]) -> bool:
    """Saved samples look like the user's own data, so only a mark or the report can tell."""
    if not os.path.isfile(samples):
        return True
    if not zipfile.is_zipfile(samples) or any(p.exists() and p.samefile(samples) for p in inputs):
        return False
    report = samples.with_name("comparison.json")
    text = report.read_bytes() if is_of_kind(report, _FILES[report.name]) else b""
    # Version 0.1.0 left no mark, and saved samples only with a learned prior.
    unmarked = b"learned prior" in text and b'"compression"' not in text
    with zipfile.ZipFile(samples) as archive:
        return archive.comment == _MARK or (unmarked and samples.name == _SAMPLES[0])
