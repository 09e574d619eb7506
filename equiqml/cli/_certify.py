"""`equiqml certify`."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

import equiqml as eq
from equiqml.cli import _options
from equiqml.cli._output import JsonFlag, emit

_FRESH_COUNTS = (
    "It assumes independent states that played no part in training, and a device whose noise stays "
    "as it was. Counts cannot show either."
)
_SIMULATED = "The shots were simulated. To cover a device's own noise, pass its counts instead."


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
    bit_order: _options.BitOrderOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Bound a saved model's true error from its training data, or a plan's from fresh data."""
    from equiqml.compare import model_and_reading
    from equiqml.io import as_plan, certify_counts, holds_counts, read_samples
    from equiqml.report import ASSUMPTIONS, Provenance

    loaded, options = model_and_reading(model, label, encoding, _options.column_names(columns))
    unused = {"group": group, "unlabelled": unlabelled, "margin": margin or None, "scale": scale}
    if holds_counts(data, loaded, bit_order):
        reading = {"label": label, "target": target, "encoding": encoding, "columns": columns}
        _options.refuse_given("describe states, not counts", **unused, **reading)
        bound = certify_counts(as_plan(loaded, shots), data, bit_order, delta)
        return emit(f"{bound}\n{_FRESH_COUNTS}", bound.to_dict(), as_json=as_json)
    samples = eq.read_dataset(data, target=target, **options)
    if isinstance(loaded, eq.MeasurementPlan) and not loaded.measurement.is_vote:
        _options.refuse_given("belong to a model's certificate, not to this plan", **unused)
        bound = eq.holdout_bound(loaded, samples, delta, shots=shots)
        return emit(f"{bound}\n{_SIMULATED}", bound.to_dict(), as_json=as_json)
    certificate = eq.certify(
        loaded,
        samples,
        margin,
        delta,
        symmetry=True if group is None else eq.read_group(group, loaded.qubits_in).natural(),
        unlabelled=None if unlabelled is None else read_samples(unlabelled, **options),
        shots=shots,
        scale=scale,
    )
    provenance = dataclasses.asdict(Provenance.of(loaded, samples, None, delta))
    result = {"certificate": certificate.risk, **certificate.to_dict(), "provenance": provenance}
    emit(f"{certificate}\n{ASSUMPTIONS}", result, as_json=as_json)
