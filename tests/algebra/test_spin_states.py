import dataclasses

import numpy as np
import pytest

import equiqml as eq
from equiqml.algebra import (
    Commutant,
    _spin_states,
    spin_blocks,
    spin_coordinates,
    spin_features,
    take,
    to_spin_blocks,
    twirl_spin_blocks,
    twirl_states,
)
from equiqml.algebra._spin_noise import depolarise
from equiqml.algebra._spin_states import from_spin_blocks
from groups._decomposition import SpinDecomposition

QUBITS = 6


@dataclasses.dataclass(eq=False)
class Vectors:
    array: np.ndarray

    def __len__(self):
        return len(self.array)

    def __getitem__(self, rows):
        return Vectors(self.array[rows])

    def spin_blocks(self):
        return spin_blocks(spin_features(self.array), QUBITS)


@pytest.mark.parametrize("block_norm", [False, True])
@pytest.mark.parametrize("route", ["numerical", "kept", "streamed"])
def test_spin_blocks_give_the_twirl_of_the_vectors(route, block_norm, monkeypatch):
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((9, 2 * 2**QUBITS)).view(complex)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors[0] = np.eye(2**QUBITS)[0]  # all but one of its blocks are empty
    rep = eq.symmetric(QUBITS).natural()
    dense = Commutant(QUBITS, eq.decompose(rep), block_norm)
    own = dense if route == "numerical" else Commutant(QUBITS, SpinDecomposition(rep), block_norm)
    if route == "streamed":
        monkeypatch.setattr(_spin_states, "_KEPT_BYTES", 100)
        monkeypatch.setattr(_spin_states, "MAX_ARRAY_BYTES", 4 * 8 * dense.dimension)
    states, expected = twirl_spin_blocks(own, Vectors(vectors)), twirl_states(dense, vectors)
    matrices = twirl_states(dense, vectors[:, :, None] * vectors.conj()[:, None])
    assert matrices.coordinates() == pytest.approx(expected.coordinates(), abs=1e-12)

    kernel = expected.kernel(expected)
    assert states.kernel(take(states, np.array([4, 0]))) == pytest.approx(kernel[:, [4, 0]])
    assert states.coordinates() @ states.coordinates().T == pytest.approx(kernel)
    assert states.purity() == pytest.approx(kernel.diagonal())
    weights = rng.standard_normal((9, 2))
    sums = states.weighted_sums(weights)
    assert own.coordinates(sums) == pytest.approx(weights.T @ states.coordinates(), abs=1e-12)
    operators = dense.operators(from_spin_blocks(dense, to_spin_blocks(own, sums)))
    values = np.einsum("ni,kij,nj->nk", vectors.conj(), operators, vectors).real
    assert states.expectations(sums) == pytest.approx(values)


@pytest.mark.parametrize("qubits", [1, 5, 40])
def test_depolarising_shrinks_the_bloch_vectors(qubits):
    vectors = np.random.default_rng(0).uniform(-0.57, 0.57, (2, qubits, 3))
    clean, noisy = (
        spin_coordinates(eq.Dataset.from_bloch(length * vectors, [0, 1]).inputs.spin_blocks())
        for length in (1, 0.6)
    )
    assert depolarise(clean, qubits, 0.6) == pytest.approx(noisy, abs=1e-12)
    assert depolarise(clean, qubits, 0.6, adjoint=True) @ clean.T == pytest.approx(clean @ noisy.T)
