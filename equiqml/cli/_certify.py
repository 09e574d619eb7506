"""`equiqml certify`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from equiqml.cli import _options
from equiqml.cli._output import JsonFlag, emit


def certify(
    model: _options.ModelArgument,
    data: _options.DataOrCountsArgument,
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
    classes: _options.ClassesOption = None,
    bit_order: _options.BitOrderOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Bound a saved model's true error from its training data, or a plan's from fresh data."""
    from equiqml.io import SavedModel
    from equiqml.report import ASSUMPTIONS, Provenance

    saved = SavedModel(
        model,
        label=label,
        target=target,
        encoding=encoding,
        columns=_options.listed(columns),
        bit_order=bit_order,
    )
    bound, samples, caveat = saved.certify(
        data,
        classes=_options.listed(classes),
        group=group,
        unlabelled=unlabelled,
        margin=margin,
        delta=delta,
        shots=shots,
        scale=scale,
    )
    result = bound.to_dict()
    if samples is not None:
        provenance = dataclasses.asdict(Provenance.of(saved.predictor, samples, None, delta))
        result = {"certificate": bound.risk, **result, "provenance": provenance}
    emit(f"{bound}\n{caveat or ASSUMPTIONS}", result, as_json=as_json)
