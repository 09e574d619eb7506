"""`equiqml certify`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

import equiqml as eq
from equiqml.cli import _options
from equiqml.cli._output import JsonFlag, emit


def certify(
    model: _options.ModelArgument,
    data: _options.DataArgument,
    label: _options.LabelOption = None,
    target: _options.TargetOption = None,
    scale: _options.ScaleOption = None,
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
    from equiqml.compare import model_and_reading
    from equiqml.report import ASSUMPTIONS, Provenance

    loaded, options = model_and_reading(model, label, encoding, _options.column_names(columns))
    samples = eq.read_dataset(data, target=target, **options)
    certificate = eq.certify(
        loaded,
        samples,
        margin,
        delta,
        symmetry=True if group is None else eq.read_group(group, loaded.qubits_in).natural(),
        unlabelled=None if unlabelled is None else eq.read_inputs(unlabelled, **options),
        shots=shots,
        scale=scale,
    )
    provenance = dataclasses.asdict(Provenance.of(loaded, samples, None, delta))
    result = {"certificate": certificate.risk, **certificate.to_dict(), "provenance": provenance}
    emit(f"{certificate}\n{ASSUMPTIONS}", result, as_json=as_json)
