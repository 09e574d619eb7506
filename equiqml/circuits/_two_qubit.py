"""Any two-qubit unitary in at most three CNOTs, exact however weakly it entangles."""

import itertools
import math

import numpy as np

from equiqml._core import NEGLIGIBLE
from equiqml.circuits._sequence import HADAMARD, GateStack, ry, rz

# In this basis one-qubit gates are real, and XX, YY and ZZ are diagonal with the signs below.
_MAGIC = np.array([[1, 1j, 0, 0], [0, 0, 1j, 1], [0, 0, 1j, -1], [1, -1j, 0, 0]]) / math.sqrt(2)
_SIGNS = np.array([[1, -1, 1, -1], [-1, 1, 1, -1], [1, 1, -1, -1]])


def two_qubit_unitary(sequence: GateStack, unitary: np.ndarray, wires: tuple[int, ...]) -> None:
    """Put down U = (A ⊗ B) exp(i(x XX + y YY + z ZZ)) (C ⊗ D), up to a phase."""
    in_magic = _MAGIC.conj().T @ unitary @ _MAGIC
    right, angles = _cartan_factor(in_magic)
    left = in_magic @ right.T * np.exp(-1j * angles @ _SIGNS)
    _local(sequence, _MAGIC @ left @ _MAGIC.conj().T, wires)
    _interaction(sequence, angles, wires)
    _local(sequence, _MAGIC @ right @ _MAGIC.conj().T, wires)


def _cartan_factor(in_magic: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """C ⊗ D in the magic basis, and (x, y, z) with π/4 ≥ |x| ≥ |z| ≥ |y|."""
    symmetric = in_magic.T @ in_magic
    vectors = _real_eigenvectors(symmetric)
    halves = (
        np.angle(np.diag(vectors.T @ symmetric @ vectors) / np.sqrt(np.linalg.det(in_magic))) / 2
    )
    halves[0] -= halves.sum()
    # Permuting the eigenvectors permutes the angles, and a quarter turn is a one-qubit gate.
    orders = np.array(list(itertools.permutations(range(4))))
    angles = (halves[orders] @ _SIGNS.T / 4 + math.pi / 4) % (math.pi / 2) - math.pi / 4
    best = np.argmax(np.abs(angles) @ [2, 0, 1])
    right = vectors[:, orders[best]].T
    right[0] *= np.sign(np.linalg.det(right))
    return right, angles[best]


def _real_eigenvectors(symmetric: np.ndarray) -> np.ndarray:
    """Those of Re(e^(−it) S), which are a symmetric unitary's own unless t merges two of them."""
    phases = np.angle(np.linalg.eigvals(symmetric))
    merging = np.add.outer(phases, phases).ravel() / 2
    trials = np.linspace(0, math.pi, 16, endpoint=False)
    safest = trials[np.abs(np.sin(np.subtract.outer(trials, merging))).min(axis=1).argmax()]
    return np.linalg.eigh((np.exp(-1j * safest) * symmetric).real).eigenvectors


def _local(sequence: GateStack, product: np.ndarray, wires: tuple[int, ...]) -> None:
    """Put down A ⊗ B, whose entries rearrange to a matrix of rank one."""
    left, _, right = np.linalg.svd(product.reshape(2, 2, 2, 2).swapaxes(1, 2).reshape(4, 4))
    sequence.single(math.sqrt(2) * left[:, 0].reshape(2, 2), wires[0])
    sequence.single(math.sqrt(2) * right[0].reshape(2, 2), wires[1])


def _interaction(sequence: GateStack, angles: np.ndarray, wires: tuple[int, ...]) -> None:
    """Put down exp(i(x XX + y YY + z ZZ)), with as few CNOTs as its angles allow."""
    x, y, z = angles
    first, second = wires
    if abs(y) > NEGLIGIBLE:
        # The circuit of arXiv quant-ph/0308006.
        sequence.single(rz(math.pi / 2), first)
        sequence.cnot(second, first)
        sequence.single(ry(math.pi / 2 - 2 * y), second)
        sequence.cnot(first, second)
        sequence.single(rz(math.pi / 2 - 2 * z), first)
        sequence.single(ry(2 * x - math.pi / 2), second)
        sequence.cnot(second, first)
        sequence.single(rz(-math.pi / 2), second)
    elif abs(z) + abs(abs(x) - math.pi / 4) < NEGLIGIBLE:
        # exp(±iπ/4 ZZ) is a CZ with a phase gate on each wire.
        for wire in wires:
            sequence.single(HADAMARD @ rz(-2 * x), wire)
        sequence.cz(first, second)
        for wire in wires:
            sequence.single(HADAMARD, wire)
    elif abs(x) > NEGLIGIBLE:
        # A CNOT turns X ⊗ 1 into XX and 1 ⊗ Z into ZZ.
        sequence.cnot(first, second)
        sequence.single(HADAMARD @ rz(-2 * x) @ HADAMARD, first)
        sequence.single(rz(-2 * z), second)
        sequence.cnot(first, second)
