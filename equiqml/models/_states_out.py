"""A model whose answer is its output state. Its scores are that state's `real_form`."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from equiqml._core import Array, is_traced, namespace
from equiqml.algebra import by_chunks, density_matrices, real_form
from equiqml.data import AbstractInputs, Dataset
from equiqml.layers import AbstractLayer, output_features
from equiqml.models._batches import AbstractBatch
from equiqml.models._readout import AbstractReadout
from groups import require_memory


@dataclasses.dataclass(frozen=True)
class StateReadout(AbstractReadout):
    """An orthonormal basis of all observables on the last register."""

    qubits: int
    classes = None

    def observables(self, qubits: int) -> np.ndarray:
        require_memory(f"All observables on {qubits} qubits", 16**qubits)
        return self.predictions(np.eye(4**qubits))

    def scores(self, expectations: Array) -> Array:
        return expectations

    def probabilities(self, scores: Array) -> NoReturn:
        raise ValueError("A model of target states has no classes. Use `output_states`.")

    def predictions(self, scores: Array) -> Array:
        forms = scores.reshape(-1, 2**self.qubits, 2**self.qubits)
        return (0.5 + 0.5j) * forms + (0.5 - 0.5j) * forms.swapaxes(1, 2)

    raw = predictions

    def check(self, data: Dataset, name: str) -> None:
        if (dim := data.target_states.shape[1]) != 2**self.qubits:
            raise ValueError(
                f"`{name}` has target states on {dim.bit_length() - 1} qubits, but the last layer "
                f"puts out {self.qubits}."
            )


def fidelities(scores: Array, targets: Array) -> Array:
    """(N,): Tr[Π φ(ρ)], for target vectors or operators."""
    return (scores * real_form(density_matrices(targets))).sum(axis=1)


def forward_batch(layers: Sequence[AbstractLayer], inputs: AbstractInputs) -> AbstractBatch | None:
    """The samples for a run from first layer to last, where that beats pulling observables back."""
    first, form = layers[0], layers[0].block_form()
    if any(layer.reads_features for layer in layers):
        return None
    is_reduced = form and 4**first.qubits_out * form.irreps.commutant_dim < 4**first.qubits_in
    if form and is_reduced and not form.irreps.output.rep.is_trivial:
        return CoupledBatch(output_features(form.irreps, inputs))
    is_wide = layers[-1].qubits_out >= max(3, first.qubits_in) and first.as_program() is None
    return ForwardBatch(inputs.dense()) if is_wide else None


class CoupledBatch(AbstractBatch):
    """States reduced to their `output_features`, for an equivariant first layer."""

    features: tuple[Array, ...]

    def expectations(self, model: Any) -> Array:
        first, *rest = model.layers
        xp, side = namespace(self, first), 2**first.qubits_out
        states = sum(
            xp.einsum("nbicj,ij->nbc", features, block + np.eye(len(block)) / side)
            for features, block in zip(self.features, first.blocks, strict=True)
        )
        return _pushed(rest, states)


class ForwardBatch(AbstractBatch):
    """State vectors or density matrices."""

    states: Array

    def expectations(self, model: Any) -> Array:
        def forward(states: Array) -> Array:
            return _pushed(model.layers, density_matrices(states))

        if is_traced(model):
            return forward(self.states)
        return by_chunks(self.states, 4 ** max(layer.qubits_out for layer in model.layers), forward)


def _pushed(layers: Sequence[AbstractLayer], states: Array) -> Array:
    for layer in layers:
        states = layer.push_forward(states)
    return real_form(states)
