import functools
import json
from pathlib import Path

import jax
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

REFERENCE = json.loads(Path(__file__).with_name("architectures.json").read_text())
BUILDERS = {"dynamic-pqc": eq.dynamic_pqc, "qcnn": eq.qcnn}


@functools.cache
def cluster_terms():
    words = [{0: "Z"}, {0: "X", 1: "X"}, {0: "X", 1: "Z", 2: "X"}]
    return [
        sum(
            qml.pauli.PauliWord({(i + w) % 6: p for w, p in word.items()}).to_mat(range(6)).real
            for i in range(6)
        )
        for word in words
    ]


def ground_state(j1, j2):
    field, pair, triple = cluster_terms()
    even = np.flatnonzero(np.bitwise_count(np.arange(64)) % 2 == 0)
    state = np.zeros(64)
    state[even] = np.linalg.eigh((field - j1 * pair - j2 * triple)[np.ix_(even, even)])[1][:, 0]
    return state


def ptm_beta(layer):
    return np.abs(layer.channel().ptm[1:]).sum() / 4 + 0.5**0.5


@pytest.mark.parametrize(("name", "scale"), [("dynamic-pqc", 4**6), ("qcnn", 1)])
def test_six_qubits_match_the_reference(name, scale):
    case = REFERENCE[name]
    model = BUILDERS[name](6, params=case["parameters"])
    states = np.array([ground_state(*point) for point in case["points"]])
    densities = states[:, :, None] * states[:, None]
    for inputs in (states, densities):
        assert model.probabilities(inputs) == pytest.approx(
            np.array(case["probabilities"]), abs=1e-9
        )
    norms = [np.sqrt(layer.frobenius_sq() / scale) for layer in model.layers]
    assert norms == pytest.approx(case["frobenius_norms"], abs=1e-9)


def test_other_conv_pairs_give_the_published_beta():
    case = REFERENCE["qcnn"]
    layer = eq.qcnn(6, params=case["parameters"]).layers[1]
    assert ptm_beta(layer) == pytest.approx(case["beta"], abs=1e-9)
    published = layer.with_conv_pairs([(0, 1), (1, 2), (0, 1)])
    assert ptm_beta(published) == pytest.approx(case["published_beta"], abs=1e-9)


def test_dynamic_pqc_norm_has_the_closed_form_at_fifty_qubits():
    (layer,) = eq.dynamic_pqc(50, seed=1).layers
    theta, phi, psi = np.moveaxis(layer.params["dyn"], 2, 0)
    s1, s2 = (np.sin(theta) * np.sin(phi)) ** 2
    purities = 1 - (s1 + s2) / 2 + s1 * s2 * (1 + np.cos(psi[0] - psi[1]) ** 2) / 4
    assert layer.frobenius_sq() == pytest.approx(4.0**50 * purities.prod() - 1, rel=1e-11)


def test_depolarising_dynamic_pqc_has_no_weight():
    half = np.pi / 2
    dyn = np.broadcast_to([[[half, half, half]], [[half, half, 0]]], (2, 5, 3))
    (layer,) = eq.dynamic_pqc(5, params={"dyn": dyn, "conv": np.ones(15)}).layers
    assert 0 <= layer.frobenius_sq() < 1e-28


def test_plain_qcnn_norm_is_fixed_by_its_size():
    model = eq.qcnn(32, classes=2, dynamic=False, seed=3)
    assert [layer.qubits_out for layer in model.layers] == [16, 8, 4, 2, 1]
    for layer in model.layers:
        d_in, d_out = 2.0**layer.qubits_in, 2.0**layer.qubits_out
        assert layer.frobenius_sq() == pytest.approx(d_in * d_out - d_in / d_out)


@pytest.mark.parametrize("name", BUILDERS)
def test_layers_are_their_pennylane_circuits(name):
    for layer in BUILDERS[name](3, classes=2, seed=2).layers:
        qfunc = functools.partial(layer.qfunc, layer.params)
        expected = eq.Channel.from_pennylane(qfunc, layer.wires, layer.keep)
        assert np.allclose(layer.channel().choi, expected.choi, atol=1e-12)
        assert layer.frobenius_sq() == pytest.approx((expected.ptm[1:] ** 2).sum())


@pytest.mark.parametrize("name", BUILDERS)
def test_records_need_no_function(name):
    for layer in BUILDERS[name](5, seed=4).layers:
        loaded = type(layer).from_record(layer.to_record(), iter(()))
        assert jax.tree.structure(loaded) == jax.tree.structure(layer)
        assert loaded.frobenius_sq() == layer.frobenius_sq()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: eq.dynamic_pqc(1), "qubits"),
        (lambda: eq.dynamic_pqc(2, classes=5), "3 output qubits"),
        (lambda: eq.qcnn(2), "2 output qubits"),
        (lambda: eq.qcnn(4, params={"conv": np.zeros(15)}), "shapes"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize("build", [eq.dynamic_pqc, eq.qcnn])
def test_a_seed_beside_params_is_warned_of(build):
    params = build(2, classes=2).layers[0].params
    if build is eq.qcnn:
        params = {"conv": [params["conv"]], "pool": [params["pool"]], "dyn1": params["dyn"][0]}
    with pytest.warns(UserWarning, match="`seed` has no effect"):
        build(2, classes=2, params=params, seed=1)
