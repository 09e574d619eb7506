"""Theorems 3, 4 and 6 of arXiv 2603.22964, as printed and in a form that is a guarantee."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import scipy.special

from equiqml._core import (
    ACCUMULATED,
    AbstractResult,
    Document,
    Table,
    check_count,
    check_interval,
    json_values,
    rounded_up,
)
from equiqml.bounds._kl import binary_kl, kl_inverse
from equiqml.bounds.layerwise._complexity import amplification, beta
from equiqml.bounds.layerwise._formalisms import gain
from equiqml.bounds.layerwise._layer_terms import LayerTerms, measure_layers
from equiqml.models import Model
from groups import Representation

# The prior may depend on the amplification only through this geometric grid.
_GRID_RATIO = 1.05
_MOST_SAMPLES = 10**300

EVERY_ENTRY = "Rounding would decide which entries of W are zero, so ξ counts every entry."


class SamplesNeeded(NamedTuple):
    """The fewest samples that bring each form below a target. None if no number does."""

    printed: int | None
    sound: int | None


@dataclasses.dataclass(frozen=True, repr=False)
class LayerwiseBound(AbstractResult):
    """A layer-wise bound on the risk, and the terms that make it. See `layerwise_bound`."""

    formalism: str
    samples: int
    margin: float
    delta: float
    margin_loss: float
    margins_tried: int
    _layers: tuple[LayerTerms, ...]

    @property
    def norms(self) -> tuple[float, ...]:
        """‖W_j‖ for each layer: the trace norm if equivariant, else the sum of the moduli."""
        return tuple(layer.norm for layer in self._layers)

    @property
    def sparsity(self) -> tuple[int, ...]:
        """For each layer, the non-zero entries ξ of W, or Ξ = Σ m_λ² if equivariant."""
        return tuple(layer.sparsity for layer in self._layers)

    @property
    def counts_every_entry(self) -> bool:
        """Whether rounding would decide a layer's ξ, so that all of its entries were counted."""
        return any(layer.counts_all for layer in self._layers)

    @property
    def frobenius_sq(self) -> float:
        """F = Σ_j ‖W_j‖_F²."""
        return math.fsum(layer.frobenius_sq for layer in self._layers)

    @property
    def beta(self) -> float:
        """β = Σ_j μ_j Π_{l>j} μ_l ‖W_l‖, as the paper defines it."""
        return beta(self._gains, self.norms[1:])

    @property
    def d_max(self) -> int | None:
        """The largest dimension of an irrep in any layer. None unless equivariant."""
        return self._largest_irrep if self.formalism == "equivariant" else None

    @property
    def printed(self) -> float:
        """The paper's formula, with the constants of its proof. It is no guarantee, nor capped."""
        return self._printed_at(self.samples)

    @functools.cached_property
    def sound(self) -> float:
        """A bound on the risk that holds with probability at least 1 − δ. At 1 it is vacuous."""
        return float(kl_inverse(self.margin_loss, self._sound_budget_at(self.samples)))

    @property
    def sound_kl(self) -> float:
        """The KL divergence in the sound form: κ S F / t², where t is the tolerated noise."""
        gains = self._gains
        reach = gains[-1] * _GRID_RATIO**self._grid_index
        stiffness = 2 * reach / self.margin + sum(gains[:-1])  # 1/t
        kappa = 2 if self.formalism == "pm" else self._largest_irrep
        return kappa * (root := self._root_spread * stiffness) * root

    def samples_needed(self, target: float = 0.5) -> SamplesNeeded:
        """The samples at which each form would fall below `target`, with all else held.

        The model and its margin loss are held too, so this compares vacuous bounds. It does not
        predict what training on that many samples would give.
        """
        target = check_interval("target", target, 0, 1)
        if self.margin_loss >= target:
            return SamplesNeeded(None, None)
        budget = binary_kl(self.margin_loss, target)
        return SamplesNeeded(
            fewest_samples(lambda samples: self._printed_at(samples) < target),
            fewest_samples(lambda samples: self._sound_budget_at(samples) < budget),
        )

    def to_dict(self) -> dict[str, Any]:
        """The settings, the terms and both forms, for JSON. What overflows a double is None."""
        settings = [field.name for field in dataclasses.fields(self) if field.name != "_layers"]
        terms = [
            "beta",
            "frobenius_sq",
            "d_max",
            "printed",
            "sound",
            "sound_kl",
            "counts_every_entry",
        ]
        per_layer = {"sparsity": list(self.sparsity), "norms": list(self.norms)}
        values = {name: getattr(self, name) for name in settings + terms}
        return json_values(values | per_layer)

    def _document(self) -> Document:
        rows = [
            ("sound", rounded_up(self.sound, 4) + " (vacuous)" * (self.sound >= 1)),
            ("as printed (no guarantee)", f"{self.printed:.4g}"),
            ("beta", f"{self.beta:.4g}"),
            ("frobenius_sq", f"{self.frobenius_sq:.4g}"),
            ("sparsity", ", ".join(map(str, self.sparsity))),
        ]
        table = Table(f"Layer-wise bound, {self.formalism}", ("term", "value"), rows)
        return [table, EVERY_ENTRY] if self.counts_every_entry else [table]

    @property
    def _gains(self) -> list[float]:
        return [gain(layer.dims, self.formalism) for layer in self._layers]

    @property
    def _largest_irrep(self) -> int:
        return max(layer.d_max for layer in self._layers)

    @functools.cached_property
    def _root_spread(self) -> float:
        """√(S F), with S = ξ_max ln(2 Σ_j 2^ξ_j). S F itself overflows from about 200 qubits."""
        log_patterns = math.log(2) + log_sum_of_powers(self.sparsity)
        return math.prod(map(math.sqrt, (max(self.sparsity), log_patterns, self.frobenius_sq)))

    @functools.cached_property
    def _beta_max(self) -> float:
        """The largest β at this sparsity, where the paper's grid ends."""
        radii = [norm_radius(layer, self.formalism, max(self.sparsity)) for layer in self._layers]
        return beta(self._gains, radii[1:])

    @functools.cached_property
    def _grid_index(self) -> int:
        gains = self._gains
        # No channel stretches a difference of states, however large its ‖W‖.
        contractions = [min(1, mu * norm) for mu, norm in zip(gains, self.norms, strict=True)]
        reach = amplification(gains, contractions[1:]) / gains[-1]
        return math.ceil(math.log(reach, _GRID_RATIO) - ACCUMULATED)

    @functools.cached_property
    def _choice_cost(self) -> float:
        """C, which pays for all that the prior learns from the data: grid, margin and supports."""
        k = self._grid_index
        cost = math.log((k + 1) * (k + 2) * self.margins_tried)
        if self.formalism == "equivariant":
            return cost
        return cost + sum(_support_cost(layer.positions, layer.sparsity) for layer in self._layers)

    def _sound_budget_at(self, samples: int) -> float:
        confidence = math.log(4 * math.sqrt(samples)) - math.log(self.delta)
        return (self.sound_kl + self._choice_cost + confidence) / samples

    def _printed_at(self, samples: int) -> float:
        depth, frobenius_sq = len(self._layers), self.frobenius_sq
        slack, grid_points = 1.0, 1.0
        if depth > 1:  # one layer has a constant β, and needs no grid
            slack = 1 - 1 / depth
            useful = self.margin * math.sqrt(samples / frobenius_sq) if frobenius_sq else math.inf
            grid_points = max(1, depth * min(useful, self._beta_max) / self._gains[-1])
        stiffness = 4 * math.e * self._largest_irrep * self.beta / (self.margin * slack)
        confidence = math.log(6 * samples * self.margins_tried) + math.log(grid_points / self.delta)
        root = math.hypot(self._root_spread * stiffness, math.sqrt(confidence))
        return self.margin_loss + 4 * root / math.sqrt(samples - 1)


def layerwise_bound(
    model: Model,
    formalism: str,
    *,
    samples: int,
    margin: float,
    margin_loss: float,
    delta: float = 0.05,
    margins_tried: int = 1,
    symmetry: Representation | None = None,
) -> LayerwiseBound:
    """Bound the risk by the layers' distance from the fully depolarising channel.

    This is Theorem 3 ("pm"), 4 ("ptm") or 6 ("equivariant") of arXiv 2603.22964. `.printed`
    follows the paper and is no guarantee. `.sound` is one: with probability at least 1 − δ over
    independent samples, it bounds the risk of every trained model of this architecture at once.
    The best of three formalisms needs δ/3 in each. Both forms are vacuous at practical sample
    sizes, where `certify` is not.

    Args:
        model: Its re-uploading encoders count in no term, and must be fixed in advance.
        formalism: "pm" needs layers that keep the dimension, and "equivariant" needs equivariant
            layers whose representations chain.
        samples: N, the size of the training sample.
        margin: γ, in (0, 1].
        margin_loss: The share of the sample on which f_y − max_{k≠y} f_k ≤ γ.
        delta: The probability with which the bound may fail.
        margins_tried: The length of a list, fixed before the data is seen, from which γ was picked.
        symmetry: A representation on the input, for layers that declare none. They must commute
            with it; after a layer that changes the number of qubits it acts trivially.

    Raises:
        TooLargeError: If a layer's matrix is too large to compute. An `EquivariantLayer` of S_n
            onto invariant qubits needs no matrix, in either of its formalisms.

    >>> group = eq.symmetric(3)
    >>> model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1), seed=0)])
    >>> bound = eq.layerwise_bound(model, "equivariant", samples=100, margin=0.1, margin_loss=0)
    >>> bound.sparsity, bound.d_max, bound.sound
    ((80,), 2, 1.0)
    """
    settings = check_settings(samples, margin, delta, margin_loss, margins_tried)
    layers = measure_layers(model, formalism, float(margin), symmetry)
    return LayerwiseBound(formalism, *settings, layers)


def check_settings(
    samples: int, margin: float, delta: float, margin_loss: float, margins_tried: int
) -> tuple[int, float, float, float, int]:
    """The arguments as plain numbers, if they lie in their ranges."""
    return (
        check_count("samples", samples, minimum=2),
        check_interval("margin", margin, 0, 1, "(]"),
        check_interval("delta", delta, 0, 1),
        check_interval("margin_loss", margin_loss, 0, 1, "[]"),
        check_count("margins_tried", margins_tried),
    )


def log_sum_of_powers(sparsity: Sequence[int]) -> float:
    """ln Σ_j 2^ξ_j, without forming 2^ξ, which overflows from ξ = 1024."""
    largest = max(sparsity)
    return largest * math.log(2) + math.log(sum(2.0 ** (xi - largest) for xi in sparsity))


def norm_radius(layer: LayerTerms, formalism: str, xi_max: int) -> float:
    """The largest ‖W‖ of a channel with this layer's shape and sparsity (Appendix B)."""
    d_in, d_out = layer.dims
    if formalism == "pm":
        return max(0, 2 * xi_max**2 + xi_max - 2) / d_in**2
    if formalism == "ptm":
        return min(layer.sparsity * math.sqrt(d_in / d_out), math.sqrt(layer.sparsity) * d_in)
    return 2.0 * d_in


def _support_cost(positions: int, entries: int) -> float:
    """ln(M + 1) for the number of entries, and ln binom(M, ξ) for their places."""
    return -float(scipy.special.betaln(float(entries + 1), float(positions - entries + 1)))


def fewest_samples(enough: Callable[[int], bool]) -> int | None:
    """The smallest N ≥ 2 that is `enough`, given that more samples never hurt."""
    too_few, plenty = 1, 2
    while not enough(plenty):
        if plenty > _MOST_SAMPLES:
            return None
        too_few, plenty = plenty, 2 * plenty
    while plenty - too_few > 1:
        middle = (too_few + plenty) // 2
        too_few, plenty = (too_few, middle) if enough(middle) else (middle, plenty)
    return plenty
