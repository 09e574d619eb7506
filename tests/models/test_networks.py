"""Tiled layers, and models that average over the windows of a chain."""

import functools
import math

import jax
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

SWAP = np.eye(4)[[0, 2, 1, 3]]
GATE = (np.eye(4) + 1j * SWAP) / np.sqrt(2)
SINGLET = np.array([0, 1, -1, 0]) / np.sqrt(2)
Z2Z2 = eq.Group(["XI", "IX"])


def spins(count):
    return eq.su2(count).natural()


def block(kraus, rep_out):
    return eq.EquivariantLayer.from_channel(eq.Channel.from_kraus(kraus), spins(2), rep_out)


CONV = block([GATE], spins(2))
POOL = block([GATE[::2], GATE[1::2]], spins(1))
TRIPLETS = np.linalg.eigh(SWAP)[1].T[1:]
READ = block(
    [np.outer([1, 0], SINGLET), *(np.outer([0, 1], row) for row in TRIPLETS)], eq.su2(2).trivial(1)
)
PAIRS = [eq.TiledLayer(CONV, 3), eq.TiledLayer(POOL, 2, drop=1), READ]


def kron(*factors):
    return functools.reduce(np.kron, factors)


def random_chains(count, sites, bond=3, seed=0):
    """Tensors in no particular gauge, and the same states as vectors."""
    rng, chains, vectors = np.random.default_rng(seed), [], []
    bonds = [1, *[bond] * (sites - 1), 1]
    for _ in range(count):
        chain = [
            rng.normal(size=(*s, 2)) @ [1, 1j]
            for s in zip(bonds[:-1], [2] * sites, bonds[1:], strict=True)
        ]
        vector = functools.reduce(lambda a, b: np.tensordot(a, b, 1), chain).ravel()
        chains.append([chain[0] / np.linalg.norm(vector), *chain[1:]])
        vectors.append(vector / np.linalg.norm(vector))
    return chains, np.array(vectors)


def by_hand(model, matrices):
    """The mean of the window's probabilities over PennyLane's reduced states."""
    length, width = len(matrices[0]).bit_length() - 1, model.qubits_in
    starts = range(0, length if model.ring else length - width + 1, model.stride)
    windows = [[(start + k) % length for k in range(width)] for start in starts]
    windows += [wires[::-1] for wires in windows] * model.mirror
    effects = eq.Model(model.layers).effects()
    reduced = np.mean([qml.math.reduce_dm(matrices, wires) for wires in windows], axis=0)
    return np.einsum("kij,nji->nk", effects, reduced).real


def test_singlets_on_the_even_and_on_the_odd_bonds():
    model = eq.Model(PAIRS, stride=2)
    states = [kron(*[SINGLET] * 4), kron([1, 0], *[SINGLET] * 3, [0, 1])]
    np.testing.assert_allclose(model.probabilities(states)[:, 0], [7 / 16, 19 / 64], atol=1e-12)
    assert np.sum(abs(model.effects() - np.eye(64) / 2) ** 2) == pytest.approx(32)
    certificate = eq.certify(model, eq.Dataset(states, [0, 1]))
    assert (certificate.symmetry, certificate.dimension) == ("SU(2)", 132)


@pytest.mark.parametrize(
    ("stride", "mirror", "expected"), [(6, False, 1 / 8), (2, False, 5 / 48), (2, True, 3 / 16)]
)
def test_a_ring_of_bloch_vectors(stride, mirror, expected):
    model = eq.Model([eq.TiledLayer(POOL, 2), READ], stride=stride, ring=True, mirror=mirror)
    data = eq.Dataset.from_bloch(np.eye(3)[None, [0, 1, 2, 2, 1, 2]], [0])
    for samples in (data, data.states):
        assert model.probabilities(samples)[0, 0] == pytest.approx(expected)


def test_a_tiled_layer_is_the_tensor_product_of_its_copies():
    layer = eq.ChannelLayer(2, 1, seed=3)
    kraus, ends = layer.channel().kraus, np.eye(2)[:, None]
    expected = eq.Channel.from_kraus(
        [kron(a, k, m, b) for a in ends for k in kraus for m in kraus for b in ends]
    )
    tiled = eq.TiledLayer(layer, 2, drop=1)
    np.testing.assert_allclose(tiled.channel().choi, expected.choi, atol=1e-12)
    assert tiled.frobenius_sq() == pytest.approx(np.sum(abs(expected.choi - np.eye(256) / 4) ** 2))
    assert tiled.parameter_count == layer.parameter_count
    assert PAIRS[1].frobenius_sq() == pytest.approx(240)


def test_discarded_wires_carry_the_symmetry_of_a_further_copy():
    layer = eq.TiledLayer(eq.EquivariantLayer(Z2Z2, Z2Z2), 1, drop=1)
    expected = eq.Group(["IXIX", "XIXI"]).natural().matrices
    np.testing.assert_allclose(layer.rep_in.matrices, expected)
    swapped = eq.TiledLayer(eq.EquivariantLayer(eq.symmetric(2), eq.symmetric(2)), 1, drop=1)
    assert swapped.rep_in.wire_permutations[0].tolist() == [0, 2, 1, 3]


@pytest.mark.parametrize("ring", [False, True])
@pytest.mark.parametrize(("stride", "width"), [(1, 4), (2, 3), (1, 6), (3, 1)])
def test_every_kind_of_chain_gives_the_mean_over_its_reduced_states(ring, stride, width):
    model = eq.Model([eq.ChannelLayer(width, 1)], stride=stride, ring=ring, mirror=stride == 2)
    chains, vectors = random_chains(2, 6)
    matrices = vectors[:, :, None] * vectors[:, None].conj()
    for samples in (eq.Dataset.from_mps(chains, [0, 1]), vectors, matrices):
        np.testing.assert_allclose(model.probabilities(samples), by_hand(model, matrices), 0, 1e-12)
    bloch = np.random.default_rng(1).uniform(-0.5, 0.5, (2, 6, 3))
    product = eq.Dataset.from_bloch(bloch, [0, 1])
    np.testing.assert_allclose(
        model.probabilities(product), by_hand(model, product.states), 0, 1e-12
    )


def test_shadows_give_pennylanes_estimate():
    model = eq.Model([eq.ChannelLayer(3, 1)], stride=1, ring=True)
    rng = np.random.default_rng(0)
    bits, recipes = rng.integers(2, size=(2, 9, 5)), rng.integers(3, size=(2, 9, 5))
    records = (qml.ClassicalShadow(*record) for record in zip(bits, recipes, strict=True))
    expected = by_hand(model, np.array([one.global_snapshots().mean(axis=0) for one in records]))
    margins = model.margins(eq.Dataset.from_shadows(bits, recipes, [0, 0]))
    np.testing.assert_allclose(margins, expected[:, 0] - expected[:, 1], atol=1e-12)


@pytest.mark.parametrize(
    ("cell", "whole", "parameters"),
    [
        (eq.su2(2), eq.su2(10), 188),
        (eq.su2(1), eq.su2(10), 188),
        (eq.u1(2), eq.u1(10), math.comb(12, 6) + 4 * math.comb(8, 4)),
        (Z2Z2, eq.Group(["XI" * 5, "IX" * 5]), 1280),
        (None, eq.Group(["I" * 10]), 4096 + 1024),
    ],
)
def test_the_ready_made_network_is_invariant_on_a_ring(cell, whole, parameters):
    network = eq.equivariant_qcnn(cell, ring=True, seed=1)
    (vector,) = random_chains(1, 10)[1]
    shifted = vector.reshape(4, -1).T.ravel()
    found = network.probabilities(
        [vector, shifted, *(u @ vector for u in whole.natural().matrices)]
    )
    np.testing.assert_allclose(found, np.tile(found[0], (len(found), 1)), atol=1e-12)
    expected = by_hand(network, np.outer(vector, vector.conj())[None])
    np.testing.assert_allclose(found[:1], expected, atol=1e-12)
    assert network.parameter_count == parameters


def dimers(count, sites, seed):
    """Pairs of nearly opposite spins, on the even bonds or on the odd ones."""
    rng = np.random.default_rng(seed)
    labels, axes = rng.integers(2, size=count), rng.normal(size=(count, sites // 2 + 1, 1, 3))
    bloch = (axes * np.array([[1], [-1]])).reshape(count, -1, 3)
    bloch = np.where(labels[:, None, None], bloch[:, 1:-1], bloch[:, :-2])
    bloch = bloch + 0.2 * rng.normal(size=bloch.shape)
    return eq.Dataset.from_bloch(bloch / np.linalg.norm(bloch, axis=2, keepdims=True), labels)


def test_a_network_trains_is_certified_saved_and_predicts_at_another_length(tmp_path):
    conv = eq.EquivariantLayer(spins(2), spins(2))
    layers = [eq.TiledLayer(conv, 2), eq.EquivariantLayer(spins(4), eq.su2(4).trivial(1))]
    data = dimers(300, 24, seed=0)
    model = eq.fit(eq.Model(layers, stride=2), data, prior_fraction=0.5, steps=100)
    certificate = eq.certify(model, data)
    assert certificate.risk < 0.1
    assert certificate.dimension == 14
    assert eq.holdout_bound(model, dimers(200, 100, seed=1)).errors == 0
    with pytest.raises(ValueError, match="fresh"):
        eq.holdout_bound(model, data[::-1])
    eq.save(model, tmp_path / "network")
    loaded = eq.load(tmp_path / "network")
    assert repr(loaded) == repr(model)
    assert eq.certify(loaded, data).risk == pytest.approx(certificate.risk)
    assert jax.tree.structure(loaded.layers) == jax.tree.structure(model.layers)


def test_what_a_network_cannot_read_is_refused():
    with pytest.raises(ValueError, match="windows of 6 wires, but the chains have 4"):
        eq.Model(PAIRS, stride=2).predict(np.eye(16))
    with pytest.raises(ValueError, match="stride that divides"):
        eq.Model(PAIRS, stride=2, ring=True).predict(np.eye(128)[:1])
    with pytest.raises(ValueError, match="need a `stride`"):
        eq.Model(PAIRS, ring=True)
    with pytest.raises(ValueError, match="not that of the whole chain"):
        eq.equivariant_qcnn(eq.su2(64))
    with pytest.raises(eq.TooLargeError, match="stride"):
        eq.TiledLayer(CONV, 32).pull_back(np.eye(2)[None])


def test_the_layerwise_terms_of_a_tiled_layer_come_from_one_copy():
    settings = {"samples": 100, "margin": 0.1, "margin_loss": 0.0}
    ptm, ours = (eq.layerwise_bound(eq.Model(PAIRS), f, **settings) for f in ("ptm", "equivariant"))
    assert (ptm.norms[1], ptm.sparsity[1], ours.norms[1]) == pytest.approx((192, 168, 120))
    assert ours.sparsity == (208012, 1430, 8)
    tiled = eq.TiledLayer(eq.EquivariantLayer(spins(1), spins(1), seed=2), 3, drop=1)
    dense = eq.ChannelLayer.from_channel(tiled.channel())
    found, expected = (eq.Model([eq.ChannelLayer(1, 5), layer]) for layer in (tiled, dense))
    for formalism in ("ptm", "equivariant"):
        assert eq.complexity(found, formalism) == pytest.approx(eq.complexity(expected, formalism))
    found, expected = (eq.layerwise_bound(model, "ptm", **settings) for model in (found, expected))
    assert found.sparsity == expected.sparsity
    assert found.printed == pytest.approx(expected.printed)


def test_a_group_that_shrinks_under_pooling_counts_with_what_survives():
    ring, halved = eq.cyclic(4), eq.Group([[2, 3, 0, 1]])
    pooled = halved.representation([[1, 0]])
    layers = [(ring, ring), (halved, pooled), (pooled, halved.trivial(1))]
    model = eq.Model([eq.EquivariantLayer(*reps) for reps in layers])
    data = eq.Dataset(random_chains(20, 4)[1], np.arange(20) % 2)
    found, expected = (eq.certify(model, data, symmetry=s) for s in (True, halved.natural()))
    assert found.dimension == expected.dimension == 10**2 + 6**2
    assert found.purity == pytest.approx(expected.purity)
    bound = eq.compare_bounds(model, data).layerwise["equivariant"]
    assert bound.sparsity == tuple(layer.parameter_count for layer in model.layers)


@pytest.mark.parametrize("symmetry", [eq.su2(2), eq.su2(24), eq.u1(24)])
def test_a_long_chain_gets_a_window_of_cells(symmetry):
    model = eq.pick_to_learn(data := dimers(200, 24, seed=0), symmetry)
    assert (model.qubits_in, model.stride) == (6, 2)
    assert eq.certify(model, data).risk < 0.15
    assert eq.holdout_bound(model, dimers(100, 40, seed=1)).errors <= 2


def test_the_example_learns_from_dmrg_states_and_transfers_to_longer_chains():
    pytest.importorskip("tenpy")
    from examples import networks

    assert networks.main(sites=8, samples=14, tests=2, steps=200) == 0


def test_a_part_of_the_windows_has_the_same_features_whether_or_not_they_are_shared():
    model, rows = eq.Model([eq.ChannelLayer(2, 1)], stride=2), [5, 0, 3]
    expected = model.margins(dimers(6, 8, seed=0)[rows])
    windows = model.aligned(dimers(6, 8, seed=0))
    alone = model.margins(windows[rows])
    model.margins(windows)
    np.testing.assert_allclose([alone, model.margins(windows[rows])], [expected] * 2, atol=1e-12)
