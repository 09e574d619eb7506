"""The arguments and options that several commands take."""

import csv
from pathlib import Path
from typing import Annotated

import typer


def lower_case(text: str | None) -> str | None:
    return text and text.strip().lower()


def listed(lists: list[str] | None) -> list[str] | None:
    """The names in an option such as `--columns width,height`, which may be repeated."""
    if not lists:
        return None
    names = [name.strip() for row in csv.reader(lists, skipinitialspace=True) for name in row]
    if not names or not all(names):
        raise ValueError("A list has an empty name. Write it as in `--columns width,height`.")
    return names


def whole_numbers(option: str, text: str | None) -> list[int]:
    """Those in an option such as `--hidden 3,2`."""
    parts = [] if text is None else [part.strip() for part in text.split(",")]
    if not all(part.isdecimal() for part in parts):
        raise ValueError(f"{option} lists whole numbers, as in `{option} 2` or `{option} 3,2`.")
    return list(map(int, parts))


def warn_unused(option: str, value: object, reason: str) -> None:
    if value is not None:
        from groups import DataWarning, warn

        warn(f"{option} has no effect {reason}.", DataWarning)


DATA_HELP = "An .npz of `states` and `labels`, a .csv or .tsv table, or graph6 lines (.g6)."

ModelArgument = Annotated[Path, typer.Argument(help="A saved model or plan.", show_default=False)]
LabelOption = Annotated[str | None, typer.Option(help="The name of a table's label column.")]
TargetOption = Annotated[
    str | None, typer.Option(help="In place of --label, the name of a column of real numbers.")
]
ScaleOption = Annotated[
    float | None, typer.Option(help="With --target, bound the mean of min(1, (residual/scale)^2).")
]
ColumnsOption = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B,...", help="A table's feature columns, in the order of encoding."),
]
ClassesOption = Annotated[
    list[str] | None,
    typer.Option(metavar="A,B,...", help="All classes, if one may be rare or absent in DATA."),
]
EncodingOption = Annotated[
    str | None,
    typer.Option(help="How a table's rows become states: angle or amplitude.", callback=lower_case),
]
DeltaOption = Annotated[float, typer.Option(help="The probability with which a bound may fail.")]
ShotsOption = Annotated[
    int | None, typer.Option(help="Certify a device's majority vote of this many shots.")
]
DataOrCountsArgument = Annotated[
    Path, typer.Argument(help=f"{DATA_HELP} Or a device's counts (.json).", show_default=False)
]
BitOrderOption = Annotated[
    str | None,
    typer.Option(
        help="For counts: qiskit (c[0] last) or pennylane (c[0] first).", callback=lower_case
    ),
]
WorkersOption = Annotated[
    int | None, typer.Option(help="Share the runs among this many local processes.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
]
