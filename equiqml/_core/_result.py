"""What every result can do: print itself, render in a notebook, and go into a paper."""

import abc
import dataclasses
import json
import math
from typing import Any

from equiqml._core._tables import Document, as_html, as_latex, as_markdown, as_text


def json_values(values: Any) -> Any:
    """Nested values with None for what is not finite, which JSON cannot hold."""
    if isinstance(values, dict):
        return {name: json_values(value) for name, value in values.items()}
    if isinstance(values, list | tuple):
        return [json_values(value) for value in values]
    return None if isinstance(values, float) and not math.isfinite(values) else values


class AbstractResult(abc.ABC):
    """The base of every result. A subclass is a dataclass that says what it prints."""

    @abc.abstractmethod
    def _document(self) -> Document: ...

    def to_dict(self) -> dict[str, Any]:
        """Every number at full precision, as JSON values."""
        return dataclasses.asdict(self)  # type: ignore[call-overload]

    def to_json(self) -> str:
        """`to_dict` as JSON text."""
        return json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"

    def to_markdown(self) -> str:
        """What it prints, as Markdown."""
        return as_markdown(self._document())

    def to_latex(self) -> str:
        """What it prints, as LaTeX that needs no package."""
        return as_latex(self._document())

    def __str__(self) -> str:
        return as_text(self._document())

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return as_html(self._document())


@dataclasses.dataclass(frozen=True, repr=False)
class Report(AbstractResult):
    """A result with nothing more to it than its text and its JSON values."""

    _parts: Document
    _values: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        return dict(self._values)

    def _document(self) -> Document:
        return self._parts
