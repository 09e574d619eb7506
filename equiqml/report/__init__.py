"""The comparison of bounds, its tables and its plots."""

from equiqml.report._comparison import BoundComparison, checked_report_inputs, compare_bounds
from equiqml.report._invariance import Invariance
from equiqml.report._plots import plot_blocks, plot_margins, plot_training
from equiqml.report._provenance import Provenance
from equiqml.report._table import AbstractComparison, ReportTable, table
from equiqml.report._wording import ASSUMPTIONS, count_text, effect, short_report, verdict

__all__ = [
    "ASSUMPTIONS",
    "AbstractComparison",
    "BoundComparison",
    "Invariance",
    "Provenance",
    "ReportTable",
    "checked_report_inputs",
    "compare_bounds",
    "count_text",
    "effect",
    "plot_blocks",
    "plot_margins",
    "plot_training",
    "short_report",
    "table",
    "verdict",
]
