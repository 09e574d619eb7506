"""`equiqml certify`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from equiqml import bounds
from equiqml.cli import _options
from equiqml.cli._output import JsonFlag, emit
from equiqml.compare import reading_options
from equiqml.io import load, read_dataset, read_inputs
from equiqml.report import ASSUMPTIONS, Provenance
from groups import read_group


def certify(
    model: _options.ModelArgument,
    data: _options.DataArgument,
    label: _options.LabelOption = None,
    encoding: _options.EncodingOption = None,
    group: Annotated[
        str | None,
        typer.Option(help="A symmetry to verify and count on, in place of the model's own."),
    ] = None,
    unlabelled: Annotated[
        Path | None, typer.Option(help="A file of other states, to shape the noise.")
    ] = None,
    margin: Annotated[float, typer.Option(help="Count smaller margins as errors.")] = 0.0,
    delta: _options.DeltaOption = 0.05,
    shots: _options.ShotsOption = None,
    columns: _options.ColumnsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Bound the true error of a saved model from its training data."""
    loaded = load(model)
    options = reading_options(loaded, label, encoding, _options.column_names(columns))
    samples = read_dataset(data, **options)
    certificate = bounds.certify(
        loaded,
        samples,
        margin,
        delta,
        symmetry=True if group is None else read_group(group, loaded.qubits_in).natural(),
        unlabelled=None if unlabelled is None else read_inputs(unlabelled, **options),
        shots=shots,
    )
    provenance = dataclasses.asdict(Provenance.of(loaded, samples, None, delta))
    result = {"certificate": certificate.risk, **certificate.to_dict(), "provenance": provenance}
    emit(f"{certificate}\n{ASSUMPTIONS}", result, as_json=as_json)
