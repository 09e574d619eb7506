"""The comparison of bounds, its tables and its plots."""

from equiqml.report._comparison import BoundComparison, checked_report_inputs, compare_bounds
from equiqml.report._plots import plot_blocks, plot_margins, plot_training
from equiqml.report._provenance import Provenance
from equiqml.report._table import AbstractComparison, ReportTable, table
from equiqml.report._wording import (
    ASSUMPTIONS,
    TERMS,
    effect,
    errors_table,
    layerwise_note,
    layerwise_table,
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
    "checked_report_inputs",
    "compare_bounds",
    "effect",
    "errors_table",
    "layerwise_note",
    "layerwise_table",
    "plot_blocks",
    "plot_margins",
    "plot_training",
    "setting",
    "table",
    "verdict",
]
