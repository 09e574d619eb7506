"""One qubit learns a disc by seeing each point again between its layers, and gets a bound."""

import numpy as np
import pennylane as qml

import equiqml as eq


def encode(x):
    qml.RY(2 * x[0], 0)
    qml.RZ(2 * x[1], 0)


def rotate(params):
    qml.Rot(*params, wires=0)


def points_in_a_disc(samples, rng):
    points = rng.uniform(-1, 1, (samples, 2))
    blank = np.tile([1, 0], (samples, 1))
    return eq.Dataset(blank, (points**2).sum(axis=1) < 2 / np.pi, features=points)


def main(depth=6, samples=2000, steps=500, margin=0.1):
    rng = np.random.default_rng(0)
    train, test = points_in_a_disc(samples, rng), points_in_a_disc(samples, rng)
    layers = []
    for _ in range(depth):
        layers += [eq.Reupload(encode, [0]), eq.CircuitLayer(rotate, rng.normal(size=3), [0])]
    model = eq.fit(eq.Model(layers), train, "cross_entropy", steps=steps)

    error = np.mean(model.predict(test) != test.labels)
    loss = np.mean(model.margins(train) <= margin)
    bound = eq.layerwise_bound(model, "ptm", samples=samples, margin=margin, margin_loss=loss)
    print("The paper's own bound:", bound, sep="\n")
    print(
        f"test error {error:.3f}", eq.certify(model, train), eq.holdout_bound(model, test), sep="\n"
    )
    return error, bound


if __name__ == "__main__":
    main()
