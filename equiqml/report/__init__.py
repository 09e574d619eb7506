"""The comparison of bounds, its tables and its plots."""

from equiqml.report._comparison import BoundComparison, checked_report_inputs, compare_bounds
from equiqml.report._comparison_plot import plot_comparisons
from equiqml.report._plots import plot_blocks, plot_margins, plot_training
from equiqml.report._provenance import Provenance
from equiqml.report._report import AbstractReport
from equiqml.report._tables import Document, Table
from equiqml.report._wording import ASSUMPTIONS, bound_text, document, effect

__all__ = [
    "ASSUMPTIONS",
    "AbstractReport",
    "BoundComparison",
    "Document",
    "Provenance",
    "Table",
    "bound_text",
    "checked_report_inputs",
    "compare_bounds",
    "document",
    "effect",
    "plot_blocks",
    "plot_comparisons",
    "plot_margins",
    "plot_training",
]
