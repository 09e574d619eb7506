"""The rank follows the dtype, and the bound stays true and no weaker."""

import jax.numpy as jnp
import numpy as np
import pytest

import equiqml as eq
from tests.koopman.networks import Tensor, evaluate, norm

bound = eq.koopman.bound
OPTIONS = {"activation": "leaky_relu", "slope": 0.5, "domain": (-1, 1), "samples": 1}
NARROW = [
    np.float32,
    np.float16,
    jnp.bfloat16,
    lambda matrix: list(np.float32(matrix)),
    lambda matrix: Tensor(np.float32(matrix)),
]


def factors(size, rank, seed=0):
    return np.random.default_rng(seed).normal(size=(2, size, rank))


@pytest.mark.parametrize("narrow", NARROW)
def test_rounding_does_not_raise_the_rank(narrow):
    left, right = factors(8, 2)
    exact, rounded = (bound([w], None, **OPTIONS) for w in (left @ right.T, narrow(left @ right.T)))
    assert (rounded.layers[0].rank, rounded.theorem) == (2, "Theorem 18")
    assert rounded.log_printed == pytest.approx(exact.log_printed, abs=0.01)
    with pytest.raises(ValueError, match="singular"):
        eq.koopman.Affine(narrow(left @ right.T), np.zeros(8))


@pytest.mark.parametrize(("size", "rank"), [(3, 1), (4, 2), (8, 2), (8, 6), (128, 100)])
def test_a_product_taken_in_float32(size, rank):
    for seed in range(20):
        left, right = np.float32(factors(size, rank, seed))
        assert bound([left @ right.T], None, **OPTIONS).layers[0].rank == rank


def test_a_float32_filter():
    taps = np.float32([0.1, 0.2, -0.3])  # their sum, at frequency 0, is only rounding
    assert bound([eq.koopman.Convolution(taps, 4)], None, **OPTIONS).layers[0].rank == 3


@pytest.mark.parametrize("narrow", NARROW)
def test_a_wide_orthogonal_matrix_keeps_its_rank(narrow):
    weight = narrow(np.linalg.qr(factors(200, 200)[0])[0])
    assert bound([weight], None, **OPTIONS).layers[0].kind == "invertible"


def test_a_badly_scaled_layer_keeps_its_bound():
    weights = [np.diag([1e8, 1.0]), np.eye(2)]
    exact, rounded = (bound(list(map(t, weights)), None, **OPTIONS) for t in (np.array, np.float32))
    assert (rounded.sound, rounded.winner) == (exact.sound, "chain")
    assert eq.koopman.Affine(np.float32(weights[0]), [0, 0]).weight[1, 1] == 1


def test_the_chain_covers_the_norm_of_the_matrix_as_stored():
    rng = np.random.default_rng(1)
    for seed in range(30):
        left, right = factors(2, 1, seed)
        weight = (30 * left @ right.T).astype(jnp.bfloat16)
        network = {"biases": [rng.normal(size=2)], **OPTIONS}
        stored = [weight.astype(float)]
        true = norm(lambda x, w=stored, n=network: evaluate(x, w, **n), (-1, 1), 2, 200)
        result = bound([weight], **network)
        assert result.layers[0].rank == 1
        assert true <= np.exp(result.log_chain)
