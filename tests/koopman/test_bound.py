import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import equiqml as eq
from tests.koopman.networks import Tensor, convolution_matrix, evaluate, grid, norm

bound, Convolution = eq.koopman.bound, eq.koopman.Convolution
ACTIVATIONS = ["tanh", "sigmoid", "leaky_relu"]
OPTIONS = {"activation": "tanh", "domain": (-1, 1), "samples": 100}
GOOD = {"weights": [np.eye(2), np.ones((1, 2))], "biases": [np.zeros(2), np.zeros(1)], **OPTIONS}

# The reference cases and the random networks name a slope for every activation.
pytestmark = pytest.mark.filterwarnings("ignore:`slope` has no effect")


def test_reference_networks(reference):
    cases = [case for case in reference.values() if case["kind"] == "network"]
    assert len(cases) == 11
    for case in cases:
        result = bound(**case["args"])
        for name, value in case["expected"].items():
            assert getattr(result, name) == pytest.approx(value, rel=0, abs=1e-9), case["name"]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_reference_activation_norms(reference, activation):
    args, expected = (reference["activation_norms"][key] for key in ("args", "expected"))
    box = args["low"], args["high"]
    value = eq.koopman.log_activation_norm(activation, box, slope=args["slope"])
    assert value == pytest.approx(expected[f"log_{activation}"], abs=1e-10)


@pytest.mark.parametrize(
    ("name", "theorem", "winner"),
    [
        ("invertible_tanh", "Theorem 13", "chain"),
        ("tall_last_layer_3_3_6", "Theorem 14", "chain"),
        ("rank_deficient_last_layer", "Theorem 18", "chain"),
        ("tall_hidden_layer_takes_cap", "Theorem 14", "cap"),
    ],
)
def test_the_result_names_its_theorem_and_adds_up(reference, name, theorem, winner):
    args = reference[name]["args"]
    result = bound(**args)
    assert (result.theorem, result.winner) == (theorem, winner)
    common = result.log_head - math.log(args["samples"]) / 2
    assert result.log_printed == pytest.approx(common + sum(t.log_printed for t in result.layers))
    chain = common + result.log_probe + sum(t.log_sound for t in result.layers)
    assert result.log_chain == pytest.approx(chain)
    assert theorem in str(result)


def random_network(rng):
    widths = [rng.integers(1, 3), *rng.integers(1, 4, size=rng.integers(1, 4))]
    weights = [
        rng.normal(size=(b, a)) * 3 ** rng.uniform(-1, 2) for a, b in itertools.pairwise(widths)
    ]
    if rng.random() < 0.2:
        weights[-1] = np.outer(weights[-1][:, 0], weights[-1][0])
    low = rng.uniform(-1, 0, widths[0])
    return {
        "weights": weights,
        "biases": [rng.normal(size=width) / 2 for width in widths[1:]],
        "activation": str(rng.choice(ACTIVATIONS)),
        "slope": rng.uniform(0.2, 1.5),
        "domain": (low, low + 10 ** rng.uniform(-1.5, 0.5, widths[0])),
    }


def test_the_sound_form_covers_the_norm_found_by_quadrature():
    rng, chain_wins, printed_fails = np.random.default_rng(0), 0, 0
    for _ in range(300):
        network = random_network(rng)
        dim = network["weights"][0].shape[1]
        true = norm(
            lambda x, n=network: evaluate(x, **n), network["domain"], dim, [4000, 120][dim - 1]
        )
        result = bound(**network, samples=1)
        assert true <= result.sound * (1 + 1e-6)
        chain_wins += result.winner == "chain"
        printed_fails += true > result.printed * 1.01
    assert chain_wins > 30
    assert printed_fails > 0


@pytest.mark.parametrize("c", [2 * math.pi, 200.0])
def test_the_sound_form_covers_an_estimated_rademacher_complexity(c):
    rng, samples, ceiling = np.random.default_rng(1), 12, 0.25
    options = {"activation": "leaky_relu", "slope": 0.7, "domain": (-1, 1), "samples": samples}
    points, cell = grid((-1, 1), 1, 2000)
    probes = np.sqrt(c / np.pi) * np.exp(-c * (points - rng.uniform(-1, 1, samples)) ** 2)
    outputs, bounds = [], []
    for _ in range(400):
        weights, biases = rng.normal(size=(2, 1, 1)) * 3, rng.normal(size=(2, 1)) * 3
        network = {"weights": weights, "biases": biases, "scale": rng.choice([-1, 1]), **options}
        if bound(**network).sound <= ceiling:
            bounds.append(bound(**network, c=c).sound)
            outputs.append(evaluate(points, **network) @ probes * cell)
    signs = rng.choice([-1, 1], (2000, samples))
    estimate = (signs @ np.transpose(outputs)).max(axis=1).mean() / samples
    assert 0.2 * max(bounds) < estimate < max(bounds)


@pytest.mark.parametrize(
    ("taps", "shape"),
    [((1, 1, 3), (5,)), ((2, 2, 2, 3), (3, 4)), ((3, 2, 2), (4,)), ((1, 2, 2), (3,))],
)
@pytest.mark.parametrize("singular", [False, True])
def test_a_convolution_agrees_with_its_dense_matrix(taps, shape, singular):
    rng = np.random.default_rng(2)
    filters = [rng.normal(size=(taps[1], *taps[1:])), rng.normal(size=taps)]
    if singular:
        filters[1] -= filters[1].mean(axis=-1, keepdims=True)
    biases, size = [rng.normal(size=len(f)) for f in filters], math.prod(shape)
    options = OPTIONS | {"domain": (-rng.random(taps[1] * size), 0.5)}
    fast = bound([Convolution(f, shape) for f in filters], biases, **options)
    matrices = [convolution_matrix(f, shape) for f in filters]
    dense = bound(matrices, [np.repeat(b, size) for b in biases], **options)
    for ours, theirs in zip(fast.layers, dense.layers, strict=True):
        assert ours[1:3] == theirs[1:3]
        assert ours[3:] == pytest.approx(theirs[3:])


def test_pooling_agrees_with_its_matrix_as_a_layer():
    rng = np.random.default_rng(3)
    first, last = rng.normal(size=(1, 1, 2, 2)), rng.normal(size=(1, 1, 2, 1))
    pooling = np.kron(np.kron(np.eye(2), [[0.5, 0.5]]), [[1 / 3] * 3])
    options = OPTIONS | {"activation": "leaky_relu", "slope": 1.0, "head": "bounded"}
    options["domain"] = (-rng.random(12), rng.random(12))
    fast = bound(
        [Convolution(first, (4, 3), pool=(2, 3)), Convolution(last, (2, 1))], None, **options
    )
    matrices = [convolution_matrix(first, (4, 3)), pooling, convolution_matrix(last, (2, 1))]
    dense = bound(matrices, None, **options)
    assert fast.theorem == "Proposition 20"
    assert fast.log_head == pytest.approx(dense.log_head)
    assert fast.layers[0].log_sound == pytest.approx(sum(t.log_sound for t in dense.layers[:2]))


def test_a_pooled_network_is_covered_by_its_chain():
    rng = np.random.default_rng(4)
    for _ in range(20):
        taps, gain = rng.normal(size=(1, 1, 2)), rng.uniform(5, 30)
        result = bound([Convolution(taps, 2, pool=2), [[gain]]], None, **OPTIONS | {"samples": 1})

        def network(x, taps=taps, gain=gain):
            return np.exp(-((gain * np.tanh(x @ convolution_matrix(taps, (2,)).T).mean(1)) ** 2))

        assert norm(network, (-1, 1), 2, 200) <= math.exp(result.log_chain)


def test_a_singular_value_counted_as_zero_cannot_make_the_bound_false():
    # The second output reaches 0 at x = −½, so ‖f‖² = (π/2) / (10¹⁵ · 100).
    result = bound([np.diag([1e15, 100])], [[0, 50]], **OPTIONS | {"samples": 1})
    assert result.layers[0].rank == 1
    assert result.sound >= math.sqrt(math.pi / 2 / 1e17)


@pytest.mark.parametrize("head", ["gaussian", "bounded"])
def test_boxes_past_float64_leave_the_cap(head):
    options = OPTIONS | {"activation": "leaky_relu", "head": head}
    result = bound([1e100 * np.array([[1, -1], [0, 1]])] * 5 + [np.ones((1, 2))], None, **options)
    assert (result.printed, result.sound) == (math.inf, pytest.approx(0.2))


def test_a_wide_network_stays_finite_in_logs_and_is_called_vacuous():
    rng = np.random.default_rng(5)
    result = bound([rng.normal(size=(300, 400)), rng.normal(size=(10, 300))], None, **OPTIONS)
    assert 1000 < result.log_printed < math.inf
    assert result.vacuous
    assert "vacuous" in str(result)
    assert "vacuous" not in str(bound([3 * np.eye(2)], None, **OPTIONS))


def test_zero_weights_and_a_zero_head():
    assert bound([np.zeros((2, 2))], None, **OPTIONS).sound == pytest.approx(0.2)
    assert bound(**GOOD, scale=0, head="bounded").sound == 0


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, np.float32, jnp.array, jnp.bfloat16, np.int8, Tensor]
)
def test_every_kind_of_array_gives_the_same_float64(convert):
    converted = {name: [convert(a) for a in GOOD[name]] for name in ("weights", "biases")}
    assert bound(**GOOD | converted) == bound(**GOOD)
    assert all(array.flags.writeable for array in GOOD["weights"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"activation": "relu"}, "ReLU.*leaky_relu"),
        ({"activation": "gelu"}, "activation"),
        ({"head": "softmax"}, "head"),
        ({"weights": []}, "empty"),
        ({"weights": [np.eye(2), [[1, np.nan]]]}, r"weights\[1\].*finite"),
        ({"weights": [np.eye(2), [[1, 2, 3]]]}, r"weights\[1\]. takes 3 inputs"),
        ({"weights": [np.eye(2), [1, 2]]}, "matrix"),
        ({"weights": [[[1, 2], [3]], [[1, 2]]]}, "unequal"),
        ({"weights": [np.eye(2), Convolution([1], 2, pool=2)]}, "Pooling"),
        ({"weights": [np.eye(2), np.ma.masked_equal([[1, 2]], 2)]}, "masked"),
        ({"biases": [[0, 0]]}, "2 `weights` but 1 `biases`"),
        ({"biases": [[0], [0]]}, r"biases\[0\]"),
        ({"biases": [[0, np.inf], [0]]}, "finite"),
        ({"domain": (1, 1)}, "low < high"),
        ({"domain": ([0, 0, 0], 1)}, "one for each input"),
        ({"domain": (0, np.inf)}, "finite"),
        ({"domain": 1}, "pair"),
        ({"samples": 0}, "samples"),
        ({"slope": 0}, "slope"),
        ({"c": -1}, "`c`"),
        ({"scale": np.nan}, "scale"),
    ],
)
def test_bad_values(change, message):
    with pytest.raises(ValueError, match=message):
        bound(**GOOD | change)


@pytest.mark.parametrize("weights", [[[[1j]]], [[["1"]]], {"layer": [[1]]}, None])
def test_bad_types(weights):
    with pytest.raises(TypeError, match="weights"):
        bound(weights, None, **OPTIONS)


def test_tracing_points_to_the_penalty():
    with pytest.raises(TypeError, match="penalty"):
        jax.grad(lambda w: bound([w], None, **OPTIONS).log_sound)(jnp.eye(2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(([1, 2, 3], 2), "fit"), ((np.ones((2, 2)), 4), "filter"), (([1], 4, 3), "divide")],
)
def test_bad_convolutions(arguments, message):
    with pytest.raises(ValueError, match=message):
        Convolution(*arguments)
