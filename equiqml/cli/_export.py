"""`equiqml export`: a saved model as OpenQASM."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from equiqml.cli._options import warn_unused
from equiqml.cli._output import JsonFlag, emit, say

_PROGRAM = rb"(\s|//[^\n]*\n)*+OPENQASM"
_TEXT = rb"[^\0]*\Z"


def export(
    model: Annotated[Path, typer.Argument(help="A saved model.")],
    method: Annotated[
        str,
        typer.Option(help="gates (OpenQASM 2), or dynamic (OpenQASM 3, with feed-forward)."),
    ] = "gates",
    state: Annotated[
        bool,
        typer.Option("--state", help="Give the model's output state, not only its class."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report the circuit's size, and build nothing.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Write the program to this file.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a saved model as an OpenQASM circuit, by default to standard output."""
    from equiqml._core import check_choice, check_file, replacing
    from equiqml.export import METHODS, circuit_cost, program, to_pennylane
    from equiqml.io import load

    method = check_choice("--method", method.lower(), METHODS)
    loaded = load(model)
    if out is not None and out.exists() and out.samefile(model):
        raise ValueError(f"`--out` would overwrite the model {model}. Choose another file.")
    bound = circuit_cost(loaded, method, as_measurement=not state)
    summary = {"method": method, "classes": loaded.classes, "class_names": loaded.class_names}
    if dry_run:
        warn_unused("--out", out, "with --dry-run")
        emit(f"At most {bound}.", {**summary, "cost": dataclasses.asdict(bound)}, as_json=as_json)
        return
    if out is not None:
        check_file(out, _TEXT if out.suffix.lower() == ".qasm" else _PROGRAM)
    say(f"Building at most {bound}.")
    circuit = to_pennylane(loaded, method, as_measurement=not state)
    qasm, cost = program(circuit), circuit.cost
    if out is not None:
        replaces = out.is_file()
        with replacing(out) as file:
            file.write(qasm.encode())
        if replaces:
            say(f"Replaced the earlier {out}.")
    result = {
        **summary,
        "cost": dataclasses.asdict(cost),
        "input_wires": circuit.input_wires,
        "output_wires": circuit.output_wires,
        "qasm": qasm,
    }
    emit(qasm.rstrip() if out is None else f"Wrote {out}: {cost}.", result, as_json=as_json)
