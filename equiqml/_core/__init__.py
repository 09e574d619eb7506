"""Checks, tolerances, precision, progress, atomic writes and the private random streams."""

from equiqml._core._atomic import (
    PNG,
    check_file,
    check_folder,
    is_of_kind,
    replacing,
    replacing_run,
)
from equiqml._core._checks import check_choice, check_count, check_interval, refuse_options
from equiqml._core._precision import (
    Array,
    double_precision,
    is_traced,
    map_matrices,
    namespace,
    widen,
    widen_leaves,
)
from equiqml._core._progress import progress_bar
from equiqml._core._random import private_stream
from equiqml._core._records import Record, assemble, frozen, record_kinds
from equiqml._core._result import AbstractResult, Report, json_values
from equiqml._core._rounding import bound_text, confidence, guessing_error, is_vacuous, rounded_up
from equiqml._core._tables import Document, Table
from equiqml._core._tolerances import (
    ACCUMULATED,
    DECOMPOSED,
    NEGLIGIBLE,
    ROUNDING,
    SINGLE_PRECISION,
)

__all__ = [
    "ACCUMULATED",
    "DECOMPOSED",
    "NEGLIGIBLE",
    "PNG",
    "ROUNDING",
    "SINGLE_PRECISION",
    "AbstractResult",
    "Array",
    "Document",
    "Record",
    "Report",
    "Table",
    "assemble",
    "bound_text",
    "check_choice",
    "check_count",
    "check_file",
    "check_folder",
    "check_interval",
    "confidence",
    "double_precision",
    "frozen",
    "guessing_error",
    "is_of_kind",
    "is_traced",
    "is_vacuous",
    "json_values",
    "map_matrices",
    "namespace",
    "private_stream",
    "progress_bar",
    "record_kinds",
    "refuse_options",
    "replacing",
    "replacing_run",
    "rounded_up",
    "widen",
    "widen_leaves",
]
