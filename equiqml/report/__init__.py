"""The comparison of bounds, its tables and its plots."""

from equiqml.report._comparison import BoundComparison, checked_report_inputs, compare_bounds
from equiqml.report._plots import plot_blocks, plot_margins, plot_training
from equiqml.report._provenance import Provenance
from equiqml.report._table import AbstractComparison, ReportTable, table
from equiqml.report._wording import (
    ASSUMPTIONS,
    TERMS,
    certificates_note,
    certificates_table,
    count_text,
    effect,
    errors_table,
    setting,
    verdict,
)

__all__ = [
    "ASSUMPTIONS",
    "TERMS",
    "AbstractComparison",
    "BoundComparison",
    "Provenance",
    "ReportTable",
    "certificates_note",
    "certificates_table",
    "checked_report_inputs",
    "compare_bounds",
    "count_text",
    "effect",
    "errors_table",
    "plot_blocks",
    "plot_margins",
    "plot_training",
    "setting",
    "table",
    "verdict",
]
