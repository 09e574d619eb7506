"""The layer-wise bounds of S_n layers, with no PTM."""

import math

import numpy as np
import pytest

import equiqml as eq
from equiqml.algebra._spin_states import from_spin_blocks
from equiqml.bounds.layerwise import _layer_terms

SETTINGS = {"samples": 1000, "margin": 0.1, "margin_loss": 0.0}


def random_layer(qubits, outputs=1):
    group = eq.symmetric(qubits)
    return eq.EquivariantLayer(group.natural(), group.trivial(outputs), seed=1)


def magnetisation(qubits):
    """The layer that measures (I ± ΣZ/n)/2."""
    layer, signs = random_layer(qubits), np.array([1, -1])[:, None, None]
    heights = [np.arange(m)[::-1] - (m - 1) / 2 for m in range(qubits + 1, 0, -2)]
    commutant = layer.commutants[0]
    blocks = from_spin_blocks(commutant, [signs * np.diag(h / qubits)[None] for h in heights])
    return layer.measuring(commutant.unstack(blocks))


@pytest.mark.parametrize("make", [random_layer, magnetisation, lambda n: random_layer(n, 2)])
@pytest.mark.parametrize("qubits", [4, 5])
def test_orbits_give_the_bound_of_the_dense_ptm(make, qubits, monkeypatch):
    model = eq.Model([make(qubits)])
    dense = eq.layerwise_bound(model, "ptm", **SETTINGS)
    monkeypatch.setattr(_layer_terms, "_orbits_if_needed", lambda layer, _: layer.weight_orbits())
    orbits = eq.layerwise_bound(model, "ptm", **SETTINGS)
    assert orbits.sparsity == dense.sparsity
    for name in ("norms", "frobenius_sq", "printed", "sound_kl"):
        assert getattr(orbits, name) == pytest.approx(getattr(dense, name), rel=1e-10)


@pytest.mark.parametrize("qubits", [16, 60])
def test_a_sparse_layer_stays_sparse_until_rounding_decides(qubits):
    model = eq.Model([magnetisation(qubits)])
    ptm, equivariant = (eq.layerwise_bound(model, f, **SETTINGS) for f in ("ptm", "equivariant"))
    assert ptm.sparsity == ((qubits,) if qubits == 16 else (3 * 4**qubits,))
    assert ptm.counts_every_entry == ("every entry" in str(ptm)) == (qubits == 60)
    assert equivariant.sparsity == (4 * math.comb(qubits + 3, 3),)
    for bound in ptm, equivariant:
        assert bound.frobenius_sq == pytest.approx(2**qubits / (2 * qubits))
        assert 1 < bound.printed < math.inf
        assert bound.sound > 0.99
