"""`equiqml predict`."""

import sys
from typing import Annotated

import typer

import equiqml as eq
from equiqml.cli import _options
from equiqml.cli._output import JsonFlag, emit, say


def predict(
    model: _options.ModelArgument,
    data: _options.DataOrCountsArgument,
    label: _options.LabelOption = None,
    target: _options.TargetOption = None,
    encoding: _options.EncodingOption = None,
    columns: _options.ColumnsOption = None,
    shots: Annotated[
        int | None, typer.Option(help="Predict by a model's plan for this many shots.")
    ] = None,
    bit_order: _options.BitOrderOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a saved model's class or value for each sample, one to a line. Labels may be absent."""
    from equiqml.compare import model_and_reading
    from equiqml.io import as_plan, holds_counts, predict_counts, read_samples

    loaded, options = model_and_reading(
        model, label or target, encoding, _options.column_names(columns)
    )
    is_counts = holds_counts(data, loaded, bit_order)
    if is_counts or shots is not None:
        loaded = as_plan(loaded, shots)
    if is_counts:
        _options.refuse_given(
            "describe states, not counts",
            label=label,
            target=target,
            encoding=encoding,
            columns=columns,
        )
        predictions = predict_counts(loaded, data, bit_order).tolist()
    else:
        states = read_samples(data, **options)
        predictions = loaded.predict(states).tolist()
    result = {"predictions": predictions}
    if loaded.classes:
        result["classes"] = loaded.class_names or list(range(loaded.classes))
    if isinstance(loaded, eq.MeasurementPlan):
        if not is_counts:
            say("These classes come from one simulated record of shots for each state.")
    elif loaded.classes:
        result["probabilities"] = loaded.probabilities(states).tolist()
    # Escaped where need be, not spelt out, or the classes "α" and "alpha" would print alike.
    codec = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = "\n".join(map(str, predictions)).encode(codec, "backslashreplace").decode(codec)
    emit(text, result, as_json=as_json)
