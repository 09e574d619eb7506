"""The list of commands, and how a user's mistake is reported.

Each command imports the library only when it runs, so that `--help` need not wait for JAX.
"""

import contextlib
import logging
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import typer

from equiqml.cli._certify import certify
from equiqml.cli._compare import compare
from equiqml.cli._decompose import decompose
from equiqml.cli._export import export
from equiqml.cli._output import say, spelling_out_symbols
from equiqml.cli._predict import predict
from equiqml.cli._reproduce import figure3, koopman, scaling, symmetry

_USER_ERROR = 2


def _app() -> typer.Typer:
    reproduce = typer.Typer(help="Run the papers' experiments.")
    for experiment in (figure3, symmetry, scaling, koopman):
        reproduce.command()(experiment)
    app = typer.Typer(
        help="Equivariant quantum models, their circuits and their generalisation bounds.",
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    for command in (compare, decompose, certify, predict, export):
        app.command()(command)
    app.add_typer(reproduce, name="reproduce")
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    with spelling_out_symbols(), _showing_log(), warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            return _app()(arguments, prog_name="equiqml", standalone_mode=False) or 0
        except typer.TyperException as mistake:
            return _refuse(mistake.format_message())
        except (ValueError, TypeError, ModuleNotFoundError, OSError) as mistake:
            return _refuse(str(mistake))


def _refuse(message: str) -> int:
    say(message if message.startswith("Usage:") else f"Error: {message}")
    return _USER_ERROR


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"Warning: {message}")


class _Remarks(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextlib.contextmanager
def _showing_log() -> Iterator[None]:
    """The library logs which files it replaced."""
    log, handler = logging.getLogger("equiqml"), _Remarks()
    with contextlib.ExitStack() as undo:
        undo.callback(log.setLevel, log.level)
        undo.callback(log.removeHandler, handler)
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        yield
