"""Learning a channel: recover a qubit from five noisy copies, with a symmetry and without."""

import functools

import numpy as np

import equiqml as eq


def noisy_copies(samples, seed, copies=5):
    """Each copy of a random qubit is replaced by the orthogonal state with probability 0.2."""
    rng = np.random.default_rng(seed)
    qubits = rng.standard_normal((samples, 2, 2)) @ [1, 1j]
    qubits /= np.linalg.norm(qubits, axis=1, keepdims=True)
    both = np.stack([qubits, qubits[:, ::-1].conj() * [[1, -1]]], axis=1)
    flips = (rng.random((samples, copies)) < 0.2).astype(int)
    states = [functools.reduce(np.kron, own[which]) for own, which in zip(both, flips, strict=True)]
    return eq.Dataset(states, target_states=qubits)


def main(samples=2000, copies=5):
    train, test = (noisy_copies(samples, seed, copies) for seed in (0, 1))
    # A turn of all copies turns the answer with them, and their order does not matter.
    report = eq.compare_models(train, eq.su2(copies) * eq.symmetric(copies), test)
    print(report)
    return report


if __name__ == "__main__":
    main()
