"""Unitaries, and unitaries chosen by control wires, as one-qubit gates and CNOTs.

A multiplexer applies blocks[c] when its controls spell c. It is far cheaper up to a diagonal
gate (arXiv quant-ph/0410066). So circuits are built from their end: each piece returns the
diagonal that it owes, and the piece before it takes that on.
"""

import numpy as np
import scipy.linalg

from equiqml._core import NEGLIGIBLE
from equiqml.circuits._sequence import HADAMARD, GateStack, ry, rz
from equiqml.circuits._two_qubit import two_qubit_unitary

Wires = tuple[int, ...]

# RY(θ) = B RZ(θ) B†.
_Z_TO_Y = np.diag([1, 1j]) @ HADAMARD


def multiplexer(
    sequence: GateStack, blocks: np.ndarray, controls: Wires, targets: Wires
) -> np.ndarray:
    """Put down G with blocks[c] = G_c diag(owed[c]), and return `owed`: (2^controls, 2^targets)."""
    if len(targets) == 1:
        return _one_qubit_multiplexer(sequence, blocks, controls, targets[0])
    rest = _all_but_first_factor(sequence, blocks, controls, targets)
    return multiplexer(sequence, rest, (*controls, targets[0]), targets[1:]).reshape(
        len(blocks), -1
    )


def multiplexed_ry(
    sequence: GateStack, angles: np.ndarray, owed: np.ndarray, controls: Wires, target: int
) -> np.ndarray:
    """Put down RY(angles[c, i]) and then the diagonal owed[c, bit, i], up to a new such diagonal.

    The controls spell (c, i), and `bit` is the target's.
    """
    owed = owed.reshape(len(angles), 2, -1).swapaxes(1, 2)
    blocks = (owed[..., None] * ry(angles)).reshape(-1, 2, 2)
    return multiplexer(sequence, blocks, controls, (target,)).reshape(owed.shape).swapaxes(1, 2)


def exact_unitary(sequence: GateStack, unitary: np.ndarray, wires: Wires) -> None:
    """Put down a unitary, owing nothing but its phase."""
    if len(wires) == 1:
        sequence.single(unitary, wires[0])
    elif len(wires) == 2:
        two_qubit_unitary(sequence, unitary, wires)
    else:
        # A ⊕ B = (1 ⊗ V)(D ⊕ D†)(1 ⊗ W), where A B† = V D² V† (arXiv quant-ph/0406176).
        upper, lower = _all_but_first_factor(sequence, unitary[None], (), wires)
        squares, vectors = scipy.linalg.schur(upper @ lower.conj().T, output="complex")
        phases = np.angle(np.diag(squares))
        exact_unitary(sequence, vectors, wires[1:])
        multiplexed_rz(sequence, -phases, wires[1:], wires[0])
        exact_unitary(
            sequence, np.exp(0.5j * phases)[:, None] * vectors.conj().T @ lower, wires[1:]
        )


def cosine_sine(unitary: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(L, θ, R) with U = (L₀ ⊕ L₁) RY(θ) (R₀ ⊕ R₁), where RY turns the first wire by θ_i."""
    half = len(unitary) // 2
    left, angles, right = scipy.linalg.cossin(unitary, half, half, separate=True)
    return np.array(left), 2 * angles, np.array(right)


def _all_but_first_factor(
    sequence: GateStack, blocks: np.ndarray, controls: Wires, targets: Wires
) -> np.ndarray:
    """Put down each block's L and RY, and return the R with what those owe."""
    left, angles, right = map(np.array, zip(*map(cosine_sine, blocks), strict=True))
    shape = (-1, *left.shape[2:])
    owed = multiplexer(sequence, left.reshape(shape), (*controls, targets[0]), targets[1:])
    owed = multiplexed_ry(sequence, angles, owed, controls + targets[1:], targets[0])
    return (owed[..., None] * right).reshape(shape)


def _one_qubit_multiplexer(
    sequence: GateStack, blocks: np.ndarray, controls: Wires, target: int
) -> np.ndarray:
    """At most 2^controls − 1 CNOTs."""
    if not controls:
        sequence.single(blocks[0], target)
        return np.ones((1, 2))
    off, on = blocks.reshape(2, -1, 2, 2)
    ratio = off.conj().mT @ on
    if np.abs(ratio[:, 0, 1]).max() < NEGLIGIBLE:
        owed = _one_qubit_multiplexer(sequence, off, controls[1:], target)
        return np.concatenate([owed, owed * ratio.diagonal(axis1=1, axis2=2)])
    # A diagonal r makes the ratio a reflection H = v Z v, so off = u v and on = u Z v r†.
    first = np.exp(-1j * np.angle(ratio[:, 0, 0]))
    determinant = ratio[:, 0, 0] * ratio[:, 1, 1] - ratio[:, 0, 1] * ratio[:, 1, 0]
    phases = np.stack([first, -np.exp(-1j * np.angle(first * determinant))], axis=1)
    mirror = _reflection_between_z_and(ratio[:, :, 0] * first[:, None])
    owed = _one_qubit_multiplexer(sequence, off @ mirror, controls[1:], target)
    sequence.cz(controls[0], target)
    owed = _one_qubit_multiplexer(sequence, owed[..., None] * mirror, controls[1:], target)
    return np.concatenate([owed, owed * phases.conj()])


def _reflection_between_z_and(columns: np.ndarray) -> np.ndarray:
    """v ∝ H + Z for the reflections H with these first columns, whose top entries are ≥ 0."""
    diagonal, lower = 1 + columns[:, 0].real, columns[:, 1]
    mirror = np.array([[diagonal, lower.conj()], [lower, -diagonal]])
    return (mirror / np.hypot(diagonal, np.abs(lower))).transpose(2, 0, 1)


def multiplexed_rz(sequence: GateStack, angles: np.ndarray, controls: Wires, target: int) -> None:
    """RZ(angles[c]), exactly. A Gray code visits each parity of the controls with one CNOT."""
    if np.ptp(angles) < NEGLIGIBLE:
        sequence.single(rz(angles[0]), target)
        return
    by_parity = scipy.linalg.hadamard(len(angles)) @ angles / len(angles)
    codes = [step ^ (step >> 1) for step in range(len(angles))]
    for code, following in zip(codes, [*codes[1:], 0], strict=True):
        sequence.single(rz(by_parity[code]), target)
        sequence.cnot(controls[-(code ^ following).bit_length()], target)


def exact_ry(sequence: GateStack, angles: np.ndarray, controls: Wires, target: int) -> None:
    """RY(angles[c]), owing nothing."""
    sequence.single(_Z_TO_Y, target)
    multiplexed_rz(sequence, angles.ravel(), controls, target)
    sequence.single(_Z_TO_Y.conj().T, target)
