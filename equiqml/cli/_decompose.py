"""`equiqml decompose`."""

from typing import Annotated

import typer

from equiqml.cli._output import JsonFlag, emit

_GROUP_HELP = (
    "A name (S6, C4, D5, A4, Z2, U1, SU2), a lattice (4x4), generators ('XX,ZZ', '(0 1 2)') "
    "or a .json file."
)


def decompose(
    group: Annotated[str | None, typer.Argument(help=_GROUP_HELP, show_default=False)] = None,
    group_option: Annotated[
        str | None, typer.Option("--group", help="The group, as an option.")
    ] = None,
    qubits: Annotated[
        int | None, typer.Option(min=1, help="The register's size, where the group leaves it open.")
    ] = None,
    qubits_out: Annotated[
        int | None, typer.Option(min=1, help="Show only the layer to this many qubits.")
    ] = None,
    images: Annotated[
        str | None,
        typer.Option(help="How the generators act on that layer's output, written like a group."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a group's irreps, and the parameters of equivariant and general layers."""
    from groups import read_group, summarise

    given = [source for source in (group, group_option) if source is not None]
    if len(given) != 1:
        raise ValueError("Give one group, as in `equiqml decompose S6` or `--group S6`.")
    emit(*summarise(read_group(given[0], qubits), qubits_out, images), as_json=as_json)
