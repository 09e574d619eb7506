import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import equiqml as eq


def _pairs():
    s4, c4, d4 = eq.symmetric(4), eq.cyclic(4), eq.dihedral(4)
    flip, pauli, spin = eq.Group(["XXX"]), eq.Group(["XX", "ZZ"]), eq.su2(3)
    s3, u1 = eq.symmetric(3), eq.u1(5)
    return {
        "S4 pooling": (s4.natural(), s4.trivial(1)),
        "S3 keeps the register": (s3.natural(), s3.natural()),
        "C4 complex irreps": (c4.natural(), c4.natural()),
        "D4 growing": (d4.trivial(1), d4.natural()),
        "spin flip": (flip.natural(), flip.representation(["X"])),
        "projective mismatch": (pauli.natural(), pauli.representation(["X", "Z"])),
        "SU(2)": (spin.natural(), spin.natural()),
        "U(1), several stacks": (u1.natural().tensor(u1.trivial(1)), u1.trivial(1)),
        "no symmetry": (s3.trivial(2), s3.trivial(1)),
    }


PAIRS = _pairs()
each_pair = pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS.keys())


def hermitian(rng, count, dim):
    matrices = rng.standard_normal((count, dim, dim, 2)) @ [1, 1j]
    return matrices + matrices.conj().swapaxes(1, 2)


def assert_equivariant_channel(layer):
    choi, d_in, d_out = layer.channel().choi, 2**layer.qubits_in, 2**layer.qubits_out
    assert np.linalg.eigvalsh(choi)[0] > -1e-12
    marginal = np.einsum("iaja->ij", choi.reshape(d_in, d_out, d_in, d_out))
    np.testing.assert_allclose(marginal, np.eye(d_in), atol=1e-12)
    for r_in, r_out in zip(layer.rep_in.matrices, layer.rep_out.matrices, strict=True):
        action = np.kron(r_in.conj(), r_out)
        np.testing.assert_allclose(action @ choi, choi @ action, atol=1e-10)


@each_pair
def test_the_blocks_rebuild_a_valid_equivariant_choi_matrix(pair):
    layer = eq.EquivariantLayer(*pair, seed=1)
    assert_equivariant_channel(layer)
    d_out, irreps = 2**layer.qubits_out, layer.irreps
    parts = [
        np.kron(np.eye(d), block + np.eye(len(block)) / d_out)
        for d, block in zip(irreps.dims, layer.blocks, strict=True)
    ]
    rebuilt = irreps.basis @ scipy.linalg.block_diag(*parts) @ irreps.basis.conj().T
    np.testing.assert_allclose(rebuilt, layer.channel().choi, atol=1e-10)


@given(st.sampled_from(sorted(PAIRS)), st.integers(0, 2**32), st.floats(1e-3, 1e3))
def test_any_parameters_give_a_valid_channel(name, seed, scale):
    rng = np.random.default_rng(seed)
    layer = eq.EquivariantLayer(*PAIRS[name])
    assert_equivariant_channel(jax.tree.map(lambda p: scale * rng.normal(size=p.shape), layer))


@each_pair
def test_pull_back_is_the_adjoint_of_the_kraus_map(pair):
    layer = eq.EquivariantLayer(*pair, seed=2)
    effects = hermitian(np.random.default_rng(0), 2, 2**layer.qubits_out)
    expected = sum(k.conj().T @ effects @ k for k in layer.channel().kraus)
    np.testing.assert_allclose(layer.pull_back(effects), expected, atol=1e-10)


@each_pair
def test_blocks_and_channels_round_trip(pair):
    layer = eq.EquivariantLayer(*pair, seed=3)
    from_blocks = eq.EquivariantLayer.from_blocks(layer.blocks, *pair)
    from_channel = eq.EquivariantLayer.from_channel(layer.channel(), *pair)
    for copy in (from_blocks, from_channel):
        np.testing.assert_allclose(copy.channel().choi, layer.channel().choi, atol=1e-12)


def test_a_rank_one_channel_is_kept_exactly():
    rep = eq.symmetric(3).natural()
    identity = eq.Channel.from_kraus([np.eye(8)])
    for layer in (
        eq.EquivariantLayer.from_channel(identity, rep, rep),
        eq.ChannelLayer.from_channel(identity),
    ):
        np.testing.assert_allclose(layer.channel().choi, identity.choi, atol=1e-13)


def test_rank_caps_the_blocks_and_keeps_the_channel_valid():
    layer = eq.EquivariantLayer(*PAIRS["S4 pooling"], rank=3)
    assert_equivariant_channel(layer)
    ranks = [np.linalg.matrix_rank(w + np.eye(len(w)) / 2, tol=1e-10) for w in layer.blocks]
    assert sorted(ranks) == [2, 3, 3]
    assert len(eq.ChannelLayer(3, 1, rank=5).channel().kraus) == 5
    with pytest.raises(ValueError, match="at least 3"):
        eq.EquivariantLayer(*PAIRS["S4 pooling"], rank=2)
    with pytest.raises(ValueError, match="at least 4"):
        eq.ChannelLayer(3, 1, rank=3)


def _depolarising(pair):
    zeros = [np.zeros_like(block) for block in eq.EquivariantLayer(*pair).blocks]
    return eq.EquivariantLayer.from_blocks(zeros, *pair)


@pytest.mark.parametrize(
    "layer",
    [
        _depolarising(PAIRS["S4 pooling"]),
        _depolarising(PAIRS["spin flip"]),
        eq.EquivariantLayer(*PAIRS["U(1), several stacks"]),
        eq.ChannelLayer.from_channel(eq.Channel.from_kraus([np.eye(4)[:2], np.eye(4)[2:]])),
    ],
    ids=["depolarising", "depolarising, general readout", "large blocks", "rank deficient"],
)
def test_gradients_match_finite_differences_at_degenerate_points(layer):
    rng = np.random.default_rng(0)
    model = eq.Model([layer])
    states = rng.standard_normal((3, 2**layer.qubits_in, 2)) @ [1, 1j]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    direction = jax.tree.map(lambda p: rng.standard_normal(p.shape), model)

    def loss(model):
        return (model.probabilities(states)[:, 0] ** 2).sum()

    def moved(step):
        return jax.tree.map(lambda p, d: p + step * d, model, direction)

    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(loss))(model)
        slope = sum(map(jnp.vdot, jax.tree.leaves(gradient), jax.tree.leaves(direction)))
    assert abs(float(slope)) > 1e-4
    assert float(slope) == pytest.approx((loss(moved(1e-5)) - loss(moved(-1e-5))) / 2e-5, abs=1e-7)


def test_bad_blocks_are_refused_by_cause():
    pair = PAIRS["S4 pooling"]
    zeros = [np.zeros_like(block) for block in eq.EquivariantLayer(*pair).blocks]

    def refused(first, message):
        with pytest.raises(ValueError, match=message):
            eq.EquivariantLayer.from_blocks([first, *zeros[1:]], *pair)

    size = len(zeros[0])
    refused(np.zeros((size + 1,) * 2), "shapes")
    refused(np.triu(np.ones((size, size))), "not Hermitian")
    refused(-np.eye(size), "not completely positive.*-0.5")
    refused(0.1 * np.eye(size), "not trace preserving.*0.2")
    refused(np.full((size, size), np.nan), "NaN")


def test_a_channel_that_breaks_the_symmetry_is_refused():
    group = eq.symmetric(2)
    keep_last = eq.Channel.from_kraus([np.eye(4)[:2], np.eye(4)[2:]])
    with pytest.raises(ValueError, match="not equivariant"):
        eq.EquivariantLayer.from_channel(keep_last, group.natural(), group.trivial(1))
    with pytest.raises(ValueError, match="takes 2 qubits to 1"):
        eq.EquivariantLayer.from_channel(keep_last, group.natural(), group.natural())


def test_a_group_stands_for_its_natural_representation():
    group = eq.cyclic(3)
    assert eq.EquivariantLayer(group, group.trivial(1)).rep_in == group.natural()
    with pytest.raises(TypeError, match="Representation"):
        eq.EquivariantLayer("C3", group.trivial(1))


def test_layers_past_the_limit_are_refused_with_their_size():
    with pytest.raises(eq.TooLargeError, match="64 GiB"):
        eq.ChannelLayer(8, 8)
    group = eq.Group(["I" * 8])
    with pytest.raises(eq.TooLargeError, match="GiB"):
        eq.EquivariantLayer(group.natural(), group.natural())
