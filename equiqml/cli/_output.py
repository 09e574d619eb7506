"""What the commands print, on any stream: in any encoding, and after its reader has gone."""

import codecs
import contextlib
import html.entities
import io
import json
import os
import sys
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, TextIO

import typer
from anyascii import anyascii

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]

# anyascii goes by looks, which would change what these mean.
_BY_MEANING = {"≠": "!=", "±": "+/-", "·": "*", "→": "->", "↦": "->", "†": "^dag", "Σ": "sum "}


def emit(text: str, data: Mapping[str, Any], *, as_json: bool) -> None:
    """Write a command's result to standard output, once everything is saved."""
    _print(json.dumps(data, indent=2, allow_nan=False) if as_json else text, sys.stdout)


def say(text: str) -> None:
    """Write a remark to standard error. No run is lost because that failed."""
    with contextlib.suppress(OSError):
        _print(text, sys.stderr)


@contextlib.contextmanager
def spelling_out_symbols() -> Iterator[None]:
    """Make the standard streams spell what their encoding lacks: δ as delta, ≤ as <=."""
    codecs.register_error("equiqml.spell", _spell)
    with contextlib.ExitStack() as undo:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                undo.callback(stream.reconfigure, errors=stream.errors)
                stream.reconfigure(errors="equiqml.spell")
        yield


def _print(text: str, stream: TextIO | None) -> None:
    if stream is None:
        return
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        # What is still buffered would fail again when Python exits.
        with open(os.devnull, "wb") as sink, contextlib.suppress(io.UnsupportedOperation):
            os.dup2(sink.fileno(), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            raise


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(map(_in_ascii, error.object[error.start : error.end])), error.end


def _in_ascii(symbol: str) -> str:
    """Greek letters by their names. Other letters are the user's, and stay distinct as escapes."""
    if symbol in _BY_MEANING:
        return _BY_MEANING[symbol]
    if "GREEK" in unicodedata.name(symbol, "") and ord(symbol) in html.entities.codepoint2name:
        return html.entities.codepoint2name[ord(symbol)]
    place = {"<sup": "^", "<sub": "_"}.get(unicodedata.decomposition(symbol)[:4], "")
    return ascii(symbol)[1:-1] if symbol.isalpha() else place + anyascii(symbol)
