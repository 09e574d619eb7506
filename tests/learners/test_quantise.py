import numpy as np
import pennylane as qml

import equiqml as eq
from equiqml.training._tuning import Tuner


@qml.qnode(qml.device("default.qubit"))
def threshold(x, weights):
    qml.RY(weights[0] * x + weights[1], 0)
    return qml.expval(qml.Z(0))


def test_the_given_model_is_tuned_beside_a_lower_minimum(monkeypatch):
    x = np.random.default_rng(0).uniform(-1, 1, 500)
    data = eq.Dataset.from_inputs(x, x > 0.3)
    given, perfect = (-1.0, 1.4), (-1.0, np.pi / 2 + 0.3)
    tuned, sparsened = set(), Tuner.sparsened

    def watched(tuner, values, strength):
        tuned.add(tuple(values))
        return sparsened(tuner, values, strength)

    monkeypatch.setattr(Tuner, "shaken", lambda *_: np.array(perfect))
    monkeypatch.setattr(Tuner, "sparsened", watched)
    model = eq.from_qnode(threshold, {"weights": list(given)})
    rounded = eq.quantise(model, data)
    assert tuned == {given, perfect}
    plain = eq.quantise(model, data, tune=False)
    assert eq.certify(rounded, data).risk < min(0.06, eq.certify(plain, data).risk)
