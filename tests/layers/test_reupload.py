import numpy as np
import pennylane as qml
import pytest

import equiqml as eq

FEATURES = np.random.default_rng(0).random((4, 3))
BLANK = np.tile(np.eye(4)[0], (4, 1))


def encode(x):
    qml.AngleEmbedding(x[:2], wires=["a", "b"], rotation="Y")
    qml.BitFlip(x[2], "b")


def entangle(params):
    qml.IsingXX(params, ["a", "b"])


ENCODER = eq.Reupload(encode, ["a", "b"])
MODEL = eq.Model([ENCODER, eq.CircuitLayer(entangle, 0.7, ["a", "b"]), ENCODER])


def test_model_agrees_with_default_mixed():
    @qml.qnode(qml.device("default.mixed"))
    def simulate(x):
        encode(x)
        entangle(0.7)
        encode(x)
        return qml.probs(["a", "b"])

    expected = [simulate(x) for x in FEATURES]
    assert np.allclose(MODEL.probabilities(BLANK, FEATURES), expected, atol=1e-12)


def test_load_takes_the_functions_and_checks_them(tmp_path):
    eq.save(MODEL, tmp_path / "model")
    loaded = eq.load(tmp_path / "model", [encode, entangle, encode])
    expected = MODEL.probabilities(BLANK, FEATURES)
    assert np.array_equal(loaded.probabilities(BLANK, FEATURES), expected)
    with pytest.raises(ValueError, match="differ by"):
        eq.load(tmp_path / "model", [lambda x: qml.RY(x[0], "a"), entangle, encode])


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (None, "features"),
        (FEATURES[:, :2], "has 2 columns"),
        (FEATURES[:3], "one row for each state"),
        (FEATURES + np.eye(4)[:, 2:3], "Row 2 .* interval"),
    ],
)
def test_unusable_features_are_refused(features, message):
    with pytest.raises(ValueError, match=message):
        ENCODER.push_forward(BLANK[:, :, None] * BLANK[:, None], features)


def test_an_encoder_has_no_parameters_and_no_single_channel():
    assert ENCODER.parameter_count == 0
    with pytest.raises(ValueError, match="different channel for each sample"):
        ENCODER.channel()


def test_a_row_that_only_pennylane_refuses_is_named():
    def encoder(bits):
        qml.BasisState(bits, "ancilla")
        qml.CNOT(["ancilla", 0])

    model = eq.Model([eq.Reupload(encoder, [0]), eq.ChannelLayer(1, 1, seed=0)])
    with pytest.raises(ValueError, match="Row 1"):
        model.predict([[1, 0]] * 3, [[0], [2], [1]])
