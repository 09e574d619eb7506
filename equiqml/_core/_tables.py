"""Tables of plain text, and their spelling for a terminal, Markdown, LaTeX and HTML."""

import html
import io
import re
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import rich.box
import rich.console
import rich.table
from rich.text import Text

_WIDTH, _CELL_WIDTH = 100, 72


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


# Tables and paragraphs, in reading order. None of their text is markup.
Document: TypeAlias = Sequence[Table | str]


def as_text(document: Document) -> str:
    # Wide enough that no number is ever folded.
    console = rich.console.Console(
        file=(buffer := io.StringIO()), width=10**4, color_system=None, force_jupyter=False
    )
    for index, part in enumerate(document):
        if isinstance(part, Table):
            table = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
            for name in part.header:
                table.add_column(Text(_printable(name)), overflow="fold", max_width=_CELL_WIDTH)
            for row in part.rows:
                table.add_row(*(Text(_printable(cell)) for cell in row))
            console.print(Text(_printable(part.title)), table)
        else:  # the first paragraph is the answer, which stays one line so that it can be quoted
            console.print(Text(_printable(part)), width=_WIDTH if index else None)
        console.print()
    return "\n".join(line.rstrip() for line in buffer.getvalue().rstrip().splitlines())


def as_markdown(document: Document) -> str:
    def escape(text: str) -> str:
        return re.sub(r"([\\`*_\[\]|~$#])", r"\\\1", html.escape(_printable(text), quote=False))

    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(escape, cells))} |"

    def table(part: Table) -> str:
        lines = [line(part.header), "|" + " --- |" * len(part.header), *map(line, part.rows)]
        return f"**{escape(part.title)}**\n\n" + "\n".join(lines)

    return "\n\n".join(table(p) if isinstance(p, Table) else escape(p) for p in document) + "\n"


def as_html(document: Document) -> str:
    def line(cells: Sequence[str], tag: str = "td") -> str:
        inner = (f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{''.join(inner)}</tr>"

    def table(part: Table) -> str:
        body = line(part.header, "th") + "".join(map(line, part.rows))
        return f"<p><b>{html.escape(part.title)}</b></p><table>{body}</table>"

    parts = (table(p) if isinstance(p, Table) else f"<p>{html.escape(p)}</p>" for p in document)
    return "\n".join(parts)


# Each symbol, followed by its spelling.
_MATHEMATICS = (
    r"α\alpha β\beta γ\gamma δ\delta ε\epsilon μ\mu ξ\xi Ξ\Xi Σ\Sigma ‖\| ²^2 →\to ×\times ≤\le "
    r"−- ±\pm ·\cdot …\ldots ⟨\langle ⟩\rangle"
)
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        # After a row's \\, these would start its optional arguments.
        "[": "{[}",
        "*": "{*}",
        "–": "--",
    }
    | {entry[0]: f"${entry[1:]}$" for entry in _MATHEMATICS.split()}
)


def as_latex(document: Document) -> str:
    def escape(text: str) -> str:
        return _printable(text).translate(_LATEX)

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escape, cells)) + r" \\"

    def table(part: Table) -> str:
        return "\n".join(
            [
                rf"\noindent\textbf{{{escape(part.title)}}}\par\noindent",
                rf"\begin{{tabular}}{{{'l' * len(part.header)}}}",
                *(r"\hline", line(part.header), r"\hline", *map(line, part.rows), r"\hline"),
                r"\end{tabular}\medskip",
            ]
        )

    return "\n\n".join(table(p) if isinstance(p, Table) else escape(p) for p in document) + "\n"


def _printable(text: str) -> str:
    """One line, without control characters."""
    return "".join(character if character.isprintable() else " " for character in text)
