"""`equiqml predict`."""

import sys
from typing import Annotated

import typer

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
    from equiqml.io import SavedModel

    saved = SavedModel(
        model,
        label=label,
        target=target,
        encoding=encoding,
        columns=_options.listed(columns),
        bit_order=bit_order,
    )
    result, caveat = saved.predict(data, shots)
    if caveat:
        say(caveat)
    # Escaped where need be, not spelt out, or the classes "α" and "alpha" would print alike.
    codec = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = (
        "\n".join(map(str, result["predictions"])).encode(codec, "backslashreplace").decode(codec)
    )
    emit(text, result, as_json=as_json)
