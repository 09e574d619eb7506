"""Certify a permutation-equivariant PennyLane circuit that tells connected graphs from the rest."""

import itertools

import numpy as np
import pennylane as qml

import equiqml as eq


def main(vertices=6, samples=1000, depth=4, steps=1000):
    def circuit(params):
        for x, y, zz, control in params:
            for wire in range(vertices):
                qml.RX(x, wire)
                qml.RY(y, wire)
            for pair in itertools.combinations(range(vertices), 2):
                qml.IsingZZ(zz, pair)
            for wire in range(vertices):
                qml.CRY(control, [wire, "answer"])

    params = np.random.default_rng(0).random((depth, 4))
    layer = eq.CircuitLayer(circuit, params, wires=range(vertices), keep=["answer"])
    data = eq.datasets.graph_connectivity(vertices, samples=samples, seed=0)
    symmetry = eq.symmetric(vertices).natural()
    model = eq.fit(eq.Model([layer]), data, symmetry=symmetry, steps=steps)

    certificates = [eq.certify(model, data, symmetry=choice) for choice in (symmetry, False)]
    print(f"training error {np.mean(model.predict(data) != data.labels):.3f}")
    print(*certificates, sep="\n")
    return [certificate.risk for certificate in certificates]


if __name__ == "__main__":
    main()
