"""`equiqml predict`."""

import sys

import equiqml as eq
from equiqml.cli import _options
from equiqml.cli._output import JsonFlag, emit


def predict(
    model: _options.ModelArgument,
    data: _options.DataArgument,
    label: _options.LabelOption = None,
    target: _options.TargetOption = None,
    encoding: _options.EncodingOption = None,
    columns: _options.ColumnsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a saved model's class or value for each sample, one to a line. Labels may be absent."""
    from equiqml.compare import model_and_reading

    loaded, options = model_and_reading(
        model, label or target, encoding, _options.column_names(columns)
    )
    states = eq.read_inputs(data, **options)
    predictions = loaded.predict(states).tolist()
    result = {"predictions": predictions}
    if loaded.classes:
        result["classes"] = loaded.class_names or list(range(loaded.classes))
        result["probabilities"] = loaded.probabilities(states).tolist()
    # Escaped where need be, not spelt out, or the classes "α" and "alpha" would print alike.
    codec = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = "\n".join(map(str, predictions)).encode(codec, "backslashreplace").decode(codec)
    emit(text, result, as_json=as_json)
