"""The CPU time of `symmetries_of` on Hamiltonians of about 100 qubits."""

import itertools
import time

import numpy as np
import pennylane as qml

import equiqml as eq


def main() -> None:
    rng, pairs = np.random.default_rng(0), list(itertools.combinations(range(100), 2))
    field, torus = [qml.X(wire) for wire in range(100)], {"boundary_condition": True}
    hamiltonians = {
        "Heisenberg torus": qml.spin.heisenberg("square", [10, 10], **torus),
        "Ising torus": qml.spin.transverse_ising("square", [10, 10], **torus),
        "Kitaev honeycomb": qml.spin.kitaev([7, 7], [1.0, 0.7, 0.4], **torus),
        "Hubbard chain": qml.spin.fermi_hubbard("chain", [50], **torus),
        "all pairs alike": qml.sum(*field, *(qml.Z(i) @ qml.Z(j) for i, j in pairs)),
        "spin glass": qml.sum(*field, *(rng.normal() * qml.Z(i) @ qml.Z(j) for i, j in pairs)),
        "central spin": qml.sum(*field, *(qml.Z(0) @ qml.Z(j) for j in range(1, 100))),
    }
    for name, hamiltonian in hamiltonians.items():
        start = time.process_time()
        group = eq.symmetries_of(hamiltonian)
        print(f"{name:>18} {time.process_time() - start:5.2f} s  {group!r}", flush=True)


if __name__ == "__main__":
    main()
