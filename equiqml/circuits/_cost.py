"""The size of a circuit, from the shape of its dilation alone."""

import dataclasses

import numpy as np

from equiqml.circuits._dilation import Dilation
from groups import TooLargeError, require_memory

MAX_PROGRAM_GATES = 300_000
MAX_DENSE_BYTES = 2**28


@dataclasses.dataclass(frozen=True)
class CircuitCost:
    """The size of a circuit. All but `program_gates` count what one shot runs.

    Attributes:
        wires: The qubits, ancillas included.
        depth: The longest chain of operations that must follow each other.
        gates: All gates. Methods "unitary" and "channel" have one, on every wire.
        cnots: The CNOTs among them, or None if the method does not decompose.
        measurements: Mid-circuit measurements and resets.
        program_gates: The gates of all branches together.
    """

    wires: int
    depth: int
    gates: int
    cnots: int | None
    measurements: int
    program_gates: int

    def __str__(self) -> str:
        if self.cnots is None:
            return f"{self.wires} wires, one dense operation"
        text = (
            f"{self.wires} wires, depth {self.depth:,}, {self.gates:,} gates ({self.cnots:,} CNOT)"
        )
        if self.measurements:
            text += (
                f" and {self.measurements} mid-circuit measurement{'s' * (self.measurements > 1)}"
                f" per shot, {self.program_gates:,} gates in all branches"
            )
        return text


def estimate(dilation: Dilation, method: str) -> CircuitCost:
    """Upper bounds. The wires are exact, and so are the CNOTs unless the target has structure."""
    if method == "channel" and not dilation.is_measurement:
        return CircuitCost(max(dilation.qubits_in, dilation.qubits_out), 1, 1, None, 0, 1)
    if method in ("unitary", "channel"):
        return CircuitCost(dilation.width, 1, 1, None, 0, 1)
    measured = dilation.measured_rounds if method == "dynamic" else 0
    rounds = [
        _round(dilation, index, measured)
        for index in range(dilation.width - dilation.qubits_in + 1)
    ]
    cnots, gates = map(sum, zip(*rounds, strict=True))
    program = sum(size << min(index, measured) for index, (_, size) in enumerate(rounds))
    copies = measured if dilation.is_measurement else 0
    measurements = measured + min(copies, dilation.qubits_in)
    # Between two CNOTs or measurements lies at most one layer of one-qubit gates.
    depth = min(gates + measurements, 2 * (cnots + measurements) + 1) + copies
    wires = dilation.dynamic_width if method == "dynamic" else dilation.width
    return CircuitCost(wires, depth, gates + copies, cnots, measurements, program + 2**copies - 1)


def require_buildable(dilation: Dilation, method: str, known: CircuitCost | None = None) -> None:
    """Raise `TooLargeError` if the circuit is past the limits."""
    cost = known or estimate(dilation, method)
    if cost.cnots is None:
        single = method == "unitary" or dilation.is_measurement
        require_memory(
            f'The circuit of method "{method}", on {cost.wires} wires,',
            4**cost.wires * (1 if single else dilation.operator_count),
            limit=MAX_DENSE_BYTES,
            remedy="Use fewer qubits. A model is smallest with `as_measurement=True`.",
        )
    elif cost.program_gates > MAX_PROGRAM_GATES:
        raise TooLargeError(
            f'The circuit of method "{method}" would need up to {cost}, over the limit of '
            f'{MAX_PROGRAM_GATES:,} gates. Use fewer qubits, or method "unitary" on a simulator.'
        )


def _round(dilation: Dilation, index: int, measured: int) -> tuple[int, int]:
    """CNOTs and gates of the unitary after `index` ancillas, and of the rotation of the next."""
    qubits, controls = dilation.qubits_in, max(index - measured, 0)
    unitary = _multiplexer(controls, qubits) if index else _exact_unitary(qubits)
    if index < dilation.width - qubits:
        return tuple((unitary + _multiplexer(controls + qubits, 1)).tolist())
    return (0, 0) if dilation.is_measurement else tuple(unitary.tolist())


def _multiplexer(controls: int, targets: int) -> np.ndarray:
    # It is 2^targets − 1 one-qubit multiplexers, whose rotations and CNOTs alternate.
    rotations = 2 ** (controls + targets - 1)
    return (2**targets - 1) * np.array([rotations - 1, 2 * rotations - 1], dtype=object)


def _exact_unitary(qubits: int) -> np.ndarray:
    if qubits <= 2:
        return np.array([0, 1] if qubits == 1 else [3, 10], dtype=object)
    multiplexed_rz = np.array([2 ** (qubits - 1), 2**qubits], dtype=object)
    later_factors = _multiplexer(1, qubits - 1) + _multiplexer(qubits - 1, 1)
    return later_factors + multiplexed_rz + 2 * _exact_unitary(qubits - 1)
