"""Expectation values of a circuit whose gates differ from sample to sample."""

from collections.abc import Sequence

import jax
import numpy as np

from equiqml._core import Array, double_precision, namespace
from equiqml.engine._gates import Circuit, light_cone
from equiqml.engine._simulation import expectations, push_forward

Observable = tuple[Sequence[int], Array | None]


def sample_expectations(
    circuit: Circuit,
    sample_values: Array,
    observables: Sequence[Observable],
    vectors: Array | None = None,
) -> Array:
    """The observables' expectation values for each sample, side by side: (N, M).

    `circuit.values` (V,) is shared, and a position p ≥ V means `sample_values[n, p − V]`. An
    observable is (wires, matrix), (wires, diagonal), or (wires, None) for the probabilities of all
    outcomes. `vectors` (N, d) start on `circuit.inputs`; every other wire starts in |0⟩.
    """
    if vectors is None:
        circuit, vectors = circuit._replace(inputs=()), np.ones((len(sample_values), 1))
    effects = [np.eye(2 ** len(w)) if m is None else m[None] for w, m in observables]

    def one(values: Array, effects: list[Array], row: Array, vector: Array) -> Array:
        xp, columns = namespace(row), []
        for (wires, _), stack in zip(observables, effects, strict=True):
            part = circuit._replace(values=xp.concatenate([values, row]), outputs=tuple(wires))
            if all(gate.is_unitary for gate in light_cone(part).gates):
                columns.append(expectations(part, stack, vector[None])[0].real)
            else:
                (state,) = push_forward(part, xp.outer(vector, vector.conj())[None])
                pairs = stack @ xp.diag(state) if stack.ndim == 2 else xp.tensordot(stack, state.T)
                columns.append(pairs.real)
        return xp.concatenate(columns)

    every = double_precision(jax.vmap(one, (None, None, 0, 0)))
    return every(circuit.values, effects, sample_values, vectors)
