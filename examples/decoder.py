"""A decoder for the five-qubit code, which learns all 16 errors from samples of five of them.

The shift of the wires and the turn X → Z → Y on every wire keep the code, and take each
one-qubit error to every other. So the label, which error it was, moves with the group.
"""

import functools

import numpy as np

import equiqml as eq

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def string(letters: list[int]) -> np.ndarray:
    return functools.reduce(np.kron, PAULIS[letters])


# Class 0 is no error, and class 1 + 3w + a is X, Y or Z (a = 0, 1, 2) on wire w.
pairs = [(wire, letter) for wire in range(5) for letter in range(3)]
errors = [np.eye(32), *(string([(a + 1) * (v == w) for v in range(5)]) for w, a in pairs)]
checks = [np.eye(32) + string(list(np.roll([1, 3, 3, 1, 0], k))) for k in range(4)]
code = np.linalg.eigh(functools.reduce(np.matmul, checks))[1][:, -2:]

turn = np.diag([1, 1j]) @ np.array([[1, 1], [1, -1]]) / np.sqrt(2)
group = eq.Group([[1, 2, 3, 4, 0], functools.reduce(np.kron, [turn] * 5)], name="C5×C3")
class_action = [
    [0, *(1 + 3 * ((w + 1) % 5) + a for w, a in pairs)],
    [0, *(1 + 3 * w + (a - 1) % 3 for w, a in pairs)],
]


def damaged(samples: int, classes: int, seed: int) -> eq.Dataset:
    """Random code words after one of the first errors, with a little noise on every amplitude."""
    rng = np.random.default_rng(seed)
    labels, words = rng.integers(classes, size=samples), rng.normal(size=(samples, 2, 2)) @ [1, 1j]
    words /= np.linalg.norm(words, axis=1, keepdims=True)
    states = np.einsum("nij,nj->ni", np.array(errors)[labels], words @ code.T)
    states += rng.normal(0, 0.05, (samples, 32, 2)) @ [1, 1j]
    return eq.Dataset(states / np.linalg.norm(states, axis=1, keepdims=True), labels)


few, test = damaged(100, 5, seed=0), damaged(1000, 16, seed=1)
for name, model in {
    "with the group": eq.pick_to_learn(few, group, class_action=class_action),
    "without": eq.pick_to_learn(few),
}.items():
    print(
        f"Test error on all 16 classes, {name}: {(model.predict(test) != test.labels).mean():.3f}"
    )

# A guarantee is about the distribution that was sampled, so this one draws from all classes.
data = damaged(1000, 16, seed=2)
print(eq.certify(eq.pick_to_learn(data, group, class_action=class_action), data))
print(eq.learn(data, group, class_action=class_action).bound)
