"""Several models or seeds side by side."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from equiqml._core import AbstractResult, Document, Report
from equiqml.report._details import with_details
from equiqml.report._findings import Findings
from equiqml.report._wording import certificates_table, errors_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class AbstractComparison(AbstractResult):
    """A report on one or more models."""

    @property
    @abc.abstractmethod
    def reports(self) -> Mapping[str, Findings]:
        """The `BoundComparison` of each model, by the name that the tables give it."""

    def details(self) -> Report:
        """The long report: every term of every bound, with each symbol explained."""
        return with_details(self, self.reports)

    def plot(self) -> "Figure":
        """The errors and bounds, what each layer and irrep costs, and the bounds against N."""
        from equiqml.report._comparison_plot import plot_comparisons

        return plot_comparisons(self.reports)


@dataclasses.dataclass(frozen=True, repr=False)
class ReportTable(AbstractComparison):
    """The result of `table`. `entries` holds the reports that it was given."""

    entries: dict[str, AbstractComparison]

    @property
    def reports(self) -> dict[str, Findings]:
        return {
            f"{name}, {model}" if model else name: report
            for name, entry in self.entries.items()
            for model, report in entry.reports.items()
        }

    def to_dict(self) -> dict[str, Any]:
        return {name: entry.to_dict() for name, entry in self.entries.items()}

    def _document(self) -> Document:
        parts = [
            errors_table("Errors and bounds", self.reports),
            certificates_table(self.reports),
            "Each bound holds on its own. To quote the best of L, compute each with δ/L.",
        ]
        return [part for part in parts if part]


def table(reports: Mapping[Any, AbstractComparison]) -> ReportTable:
    """Set results of `compare_bounds` or `compare_models` side by side, each under its name."""
    if not isinstance(reports, Mapping) or not all(
        isinstance(report, AbstractComparison) for report in reports.values()
    ):
        raise TypeError(
            "`reports` must map names to results of `compare_bounds` or `compare_models`, as in "
            '`table({"S4": report})`.'
        )
    entries = {str(name): report for name, report in reports.items()}
    if not 0 < len(entries) == len(reports):
        raise ValueError("`reports` needs at least one report, and names that print differently.")
    return ReportTable(entries)
