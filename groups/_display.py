"""Generators and tables as text and as HTML."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from groups._hermitian import Hermitian
from groups._pauli_strings import letters_of
from groups._tolerances import ROUNDING
from groups._unitaries import PAULI_LETTERS, PAULIS, Unitary, WireUnitary


def spell(generator: Unitary | Hermitian) -> str:
    """A generator in cycle notation or as a Pauli string, up to a phase, or else by its shape."""
    if isinstance(generator, Hermitian):
        return _spell_hermitian(generator)
    if not isinstance(generator, WireUnitary):
        return f"{generator.dim}×{generator.dim} unitary"
    cycles = _cycles(generator.permutation.tolist())
    if generator.only_moves_wires:
        return cycles or "identity"
    letters = letters_of(generator)
    gates = "one-qubit gates" if letters is None else "".join(PAULI_LETTERS[p] for p in letters)
    return f"{gates} then {cycles}" if cycles else gates


def text_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """A title above right-aligned columns."""
    cells = [header, *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join([title, *("  ".join(map(str.rjust, row, widths)) for row in cells)])


def html_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """The same for a notebook."""
    head = _html_row("th", header)
    body = "".join(_html_row("td", row) for row in rows)
    return f"<table><caption>{html.escape(title)}</caption>{head}{body}</table>"


def _html_row(tag: str, cells: Sequence[Any]) -> str:
    return f"<tr>{''.join(f'<{tag}>{html.escape(str(cell))}</{tag}>' for cell in cells)}</tr>"


def _spell_hermitian(generator: Hermitian) -> str:
    terms = generator.terms
    if terms is not None and np.allclose(terms, terms[0], rtol=ROUNDING, atol=0):
        weights = abs(np.einsum("pij,ji->p", PAULIS[1:], terms[0]))
        axes = np.flatnonzero(weights > ROUNDING * weights.max())
        if len(axes) == 1:
            return f"rotations about Σ{PAULI_LETTERS[axes[0] + 1]}"
    return f"rotations about a {generator.dim}×{generator.dim} Hermitian matrix"


def _cycles(permutation: list[int]) -> str:
    text, seen = "", set()
    for wire in range(len(permutation)):
        cycle = []
        while wire not in seen:
            seen.add(wire)
            cycle.append(str(wire))
            wire = permutation[wire]
        if len(cycle) > 1:
            text += f"({' '.join(cycle)})"
    return text
