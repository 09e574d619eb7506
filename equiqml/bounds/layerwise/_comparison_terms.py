"""The uniform and worst-case quantities of arXiv 2603.22964, Appendices C and E."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from equiqml.bounds.layerwise._bound import (
    LayerwiseBound,
    check_settings,
    log_sum_of_powers,
    norm_radius,
)
from equiqml.bounds.layerwise._formalisms import dimensions, trainable_layers
from equiqml.bounds.layerwise._layer_terms import LayerTerms, measure_layers
from equiqml.layers import AbstractLayer
from equiqml.models import Model
from groups import TooLargeError

# Kraus operators come from diagonalising the Choi matrix, which takes seconds past this size.
_KRAUS_QUBITS = 10


class ComparisonTerm(NamedTuple):
    """A quantity to set beside the layer-wise bounds.

    Attributes:
        name: What it is, with the formalism.
        value: None if it does not apply or is too large to compute.
        is_bound: Whether it bounds the risk. The others have no known constant.
        note: Where it comes from, or why there is no value.
    """

    name: str
    value: float | None
    is_bound: bool
    note: str


def comparison_terms(
    model: Model,
    *,
    samples: int,
    margin: float,
    margin_loss: float,
    delta: float = 0.05,
    margins_tried: int = 1,
    known: Iterable[LayerwiseBound] = (),
) -> tuple[ComparisonTerm, ...]:
    """What the paper compares its bounds with: quantities that ignore the trained norms.

    For "ptm", and for "pm" where it applies, these are the sound bound at the largest norms that
    the model's sparsity allows, the paper's worst-case term and its uniform term (Appendix C).
    The Kraus and Stinespring terms (Appendix E) follow. Each term is √(A / (γ² N)) with an unknown
    constant, so only the worst-case sound bound is a bound on the risk.

    The arguments are those of `layerwise_bound`. `known` takes results of `layerwise_bound` for
    this same model, whose matrices are then not computed again.
    """
    settings = check_settings(samples, margin, delta, margin_loss, margins_tried)
    layers = trainable_layers(model, "ptm")
    measured = {bound.formalism: bound._layers for bound in known}
    keeps_dimension = all(layer.qubits_in == layer.qubits_out for layer in layers)
    unit = 1 / (settings[1] * math.sqrt(settings[0]))

    rows = []
    for formalism in ("pm", "ptm") if keeps_dimension else ("ptm",):
        try:
            terms = measured.get(formalism) or measure_layers(model, formalism, float(margin))
        except TooLargeError as refusal:
            rows += _sparsity_rows(formalism, [(None, str(refusal))] * 3)
        else:
            bound = LayerwiseBound(formalism, *settings, terms)
            rows += _sparsity_rows(formalism, _sparsity_values(bound, unit))
    return (*rows, *_dilation_rows(layers, unit))


def _sparsity_rows(
    formalism: str, values: Sequence[tuple[float | None, str]]
) -> list[ComparisonTerm]:
    kinds = {"worst-case sound bound": True, "worst-case term": False, "uniform term": False}
    return [
        ComparisonTerm(f"{kind} ({formalism.upper()})", value, is_bound, note)
        for (kind, is_bound), (value, note) in zip(kinds.items(), values, strict=True)
    ]


def _sparsity_values(bound: LayerwiseBound, unit: float) -> list[tuple[float, str]]:
    worst = dataclasses.replace(
        bound, _layers=tuple(_at_worst(layer, bound.formalism) for layer in bound._layers)
    )
    spread = max(bound.sparsity) * log_sum_of_powers(bound.sparsity) * worst.frobenius_sq
    equation = 134 if bound.formalism == "pm" else 171
    return [
        (worst.sound, "The sound bound at the largest norms that this sparsity allows."),
        (unit * bound._beta_max * math.sqrt(spread), "Appendix C. Not a bound: no known constant."),
        (unit * math.sqrt(_entropy(bound)), f"Eq. {equation}. Not a bound: no known constant."),
    ]


def _at_worst(layer: LayerTerms, formalism: str) -> LayerTerms:
    """The layer with the Frobenius norm of Lemma B.6 or B.9, and no contraction at all."""
    d_in, d_out = layer.dims
    largest = layer.sparsity**3 / d_in**4 if formalism == "pm" else d_in**2 - d_in / d_out
    return layer._replace(norm=math.inf, frobenius_sq=largest)


def _entropy(bound: LayerwiseBound) -> float:
    """Σ_j ξ_j ln(4ⁿ L h_j) min(2 L μ_j h_j, 1/2), where the radius h_j is at least ‖W_j‖."""
    depth, paulis = len(bound._layers), bound._layers[0].dims[0] ** 2
    total = 0.0
    for layer, mu in zip(bound._layers, bound._gains, strict=True):
        xi = layer.sparsity
        radius = norm_radius(layer, "pm", xi) if bound.formalism == "pm" else xi / mu
        # The logarithm of a covering number is never negative.
        total += xi * math.log(max(1, paulis * depth * radius)) * min(2 * depth * mu * radius, 0.5)
    return total


def _dilation_rows(layers: Sequence[AbstractLayer], unit: float) -> list[ComparisonTerm]:
    depth, d = len(layers), max(max(dimensions(layer)) for layer in layers)
    common = unit * d * math.sqrt(depth * math.log(depth * d**3))
    caveat = "Not a bound: it has no proof and no known constant."
    widest = max(layer.qubits_in + layer.qubits_out for layer in layers)
    if widest > _KRAUS_QUBITS:
        kraus = None
        note = (
            f"A layer has {widest} input and output qubits together; Kraus operators are "
            f"computed for up to {_KRAUS_QUBITS}."
        )
    else:
        kraus = common * sum(_operator_norms(layer) for layer in layers)
        note = f"Eq. 211, with the operators of Channel.kraus. {caveat}"
    return [
        ComparisonTerm("Kraus term", kraus, False, note),
        ComparisonTerm("Stinespring term", common * depth, False, f"Eq. 217. {caveat}"),
    ]


def _operator_norms(layer: AbstractLayer) -> float:
    return float(np.linalg.norm(np.asarray(layer.channel().kraus), 2, axis=(1, 2)).sum())
