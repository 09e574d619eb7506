"""`equiqml export`: a saved model or plan as OpenQASM."""

from pathlib import Path
from typing import Annotated

import typer

from equiqml.cli import _options
from equiqml.cli._output import JsonFlag, emit


def export(
    model: _options.ModelArgument,
    method: Annotated[
        str | None,
        typer.Option(
            help="gates (OpenQASM 2, the default), dynamic (OpenQASM 3, with feed-forward), or "
            "with --shots schur.",
            callback=_options.lower_case,
        ),
    ] = None,
    state: Annotated[
        bool,
        typer.Option("--state", help="Give the model's output state, not only its class."),
    ] = False,
    shots: Annotated[
        int | None, typer.Option(help="Write the model's plan for this many shots.")
    ] = None,
    twirl: Annotated[
        str | None,
        typer.Option(help="With --shots, a group whose random elements are to precede the shots."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Report the circuit's size, and write nothing.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(help="A file for a model's program, or a folder for a plan.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a model as OpenQASM, or a plan's programs and rule, by default to standard output."""
    from equiqml.io import export_saved

    exported = export_saved(
        model, method=method, state=state, shots=shots, twirl=twirl, dry_run=dry_run, out=out
    )
    emit(*exported, as_json=as_json)
