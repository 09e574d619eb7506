"""What `bound` returns."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from equiqml._core import AbstractResult, Document, Table, json_values, rounded_up


class LayerFactors(NamedTuple):
    """One layer's factors, as natural logarithms.

    Attributes:
        kind: "invertible", "injective", "general" or "convolutional".
        shape: (out, in) of the layer as a matrix, before any pooling.
        rank: the number of singular values above 1e-12 of the largest, and above what rounding
            the entries to their dtype can explain.
        log_determinant: ln of their product.
        log_activation: ln‖A‖ of the activation that follows; 0 for the last layer.
        log_measure: ln μ of the matrix's kernel, and of the pooling's.
        log_alpha: a bound on ln α, or ∞ where there is none.
        log_printed: what the layer adds to the bound as printed.
        log_sound: what it adds to the corrected chain: the lesser of the values with and without
            the singular values that rounding can explain.
    """

    kind: str
    shape: tuple[int, int]
    rank: int
    log_determinant: float
    log_activation: float
    log_measure: float
    log_alpha: float
    log_printed: float
    log_sound: float


@dataclasses.dataclass(frozen=True, repr=False)
class KoopmanBound(AbstractResult):
    """A Rademacher complexity bound and its terms, as natural logarithms. It prints as a table.

    The bounded model is the network smoothed over the box `domain` alone, not over all of R^d.

    Attributes:
        log_printed: the paper's formula with α = 1. It is not a guarantee.
        log_chain: the corrected theorem, with the probe's norm and 1/√S. It is ∞ if a hidden layer
            is not onto or the head is only bounded.
        log_cap: the bound that follows from |f| ≤ |scale| and the domain's volume, for any weights.
        log_head: ln‖v‖.
        log_probe: ln‖p‖.
        log_trivial: ln|scale|, which bounds the complexity without any theorem.
        theorem: the statement of arXiv 2509.21895 that covers these layers.
        layers: a `LayerFactors` for each layer.
        activation: its name, with the slope of a leaky ReLU.
        log_probe_mass: the logarithms of `probe_mass`.
    """

    log_printed: float
    log_chain: float
    log_cap: float
    log_head: float
    log_probe: float
    log_trivial: float
    theorem: str
    layers: tuple[LayerFactors, ...]
    activation: str = "not recorded"
    log_probe_mass: tuple[float, float] = (-math.inf, 0.0)

    @property
    def log_sound(self) -> float:
        """The guarantee: the lesser of the chain and the cap."""
        return min(self.log_chain, self.log_cap)

    @property
    def winner(self) -> str:
        """Which of "chain" and "cap" gives `log_sound`."""
        return "chain" if self.log_chain < self.log_cap else "cap"

    @property
    def printed(self) -> float:
        """exp(log_printed), or ∞ if that is past float64."""
        return exp_of_bound(self.log_printed)

    @property
    def sound(self) -> float:
        """exp(log_sound), or ∞ if that is past float64."""
        return exp_of_bound(self.log_sound)

    @property
    def probe_mass(self) -> tuple[float, float]:
        """The probe's mass in the box: the least, at a corner, and the most, at the centre."""
        least, most = self.log_probe_mass
        return math.exp(least), math.exp(most)

    @property
    def log_any_weights(self) -> float:
        """The best bound that ignores the weights: the cap, or |scale| times the probe's mass."""
        return min(self.log_cap, self.log_trivial + self.log_probe_mass[1])

    @property
    def vacuous(self) -> bool:
        """Whether the sound bound is no better than one that holds for any weights."""
        return self.log_sound >= self.log_any_weights

    def to_dict(self) -> dict[str, Any]:
        """The logarithms and the verdict. An infinite one is None."""
        verdict = {"log_sound": self.log_sound, "vacuous": self.vacuous}
        layers = [layer._asdict() for layer in self.layers]
        return json_values({**super().to_dict(), "layers": layers, **verdict})

    def _document(self) -> Document:
        header = ("layer", "shape", "rank", "ln pdet", "ln‖A‖", "ln μ", "ln α", "printed", "chain")
        rows = [
            (f"{number} {kind}", "{}×{}".format(*shape), str(rank), *(f"{x:.4g}" for x in logs))
            for number, (kind, shape, rank, *logs) in enumerate(self.layers, start=1)
        ]
        verdict = "; vacuous, since any weights meet it" if self.vacuous else ""
        least, most = (_spell(log, "{:.{}g}".format) for log in self.log_probe_mass)
        return [
            f"sound {_spell(self.log_sound)} (from the {self.winner}{verdict}), "
            f"as printed {_spell(self.log_printed)} (not a guarantee)",
            Table(
                f"Rademacher complexity by {self.theorem}, with activation {self.activation}",
                header,
                rows,
            ),
            f"ln‖v‖ {self.log_head:.4g}, ln‖p‖ {self.log_probe:.4g}, "
            f"ln chain {rounded_up(self.log_chain, 4)}, ln cap {rounded_up(self.log_cap, 4)}",
            "The network is smoothed over the box alone, not over all of R^d as in the paper.",
            f"The probe's mass in the box is {least} at a corner and {most} at the centre.",
        ]


def exp_of_bound(log: float) -> float:
    """exp, which overflows to ∞ but never underflows to a bound of 0."""
    with np.errstate(over="ignore"):
        return max(float(np.exp(log)), math.ulp(0)) if log > -math.inf else 0.0


def _spell(log: float, write: Callable[[float, int], str] = rounded_up) -> str:
    return f"exp({write(log, 6)})" if 100 < abs(log) < math.inf else write(math.exp(log), 4)
