"""What an exported circuit measures on a noisy device."""

from typing import Any, NamedTuple

import numpy as np

from equiqml import engine
from equiqml.algebra import Commutant, adjoint
from equiqml.circuits import Circuit
from equiqml.data import AbstractInputs
from equiqml.devices._noise_rules import readout_noise, require_reach, with_gate_noise
from groups import TooLargeError

# Each observable is carried through the circuit as 4^(live wires) numbers.
_OBSERVABLES_AT_ONCE = 8


class QubitNoise(NamedTuple):
    """ρ ↦ (1 − λ)ρ + λ I/2 on each input qubit, and a flip of each bit that is read."""

    depolarising: float = 0.0
    readout_error: float = 0.0

    def __str__(self) -> str:
        words = zip(self, ("depolarising", "readout error"), strict=True)
        return " and ".join(f"{100 * rate:.10g}% {name}" for rate, name in words if rate)

    @property
    def flip(self) -> float:
        """What both come to where each wire is measured by itself."""
        return (1 - (1 - self.depolarising) * (1 - 2 * self.readout_error)) / 2


def noisy_effects(
    circuit: Circuit, noise: Any, observables: np.ndarray, *, is_read: bool = True
) -> np.ndarray:
    """(R, d, d): observables on the output wires, pulled back through the noisy circuit."""
    operations = (read_out if is_read else _with_noise)(circuit, noise)
    return _pulled_back(_for_engine(operations, circuit), observables)


def noisy_chances(circuit: Circuit, noise: Any, inputs: AbstractInputs) -> np.ndarray:
    """(N, 2^bits): the chance of each bit string."""
    noisy, dim = _for_engine(read_out(circuit, noise), circuit), 2 ** len(circuit.output_wires)
    parts = []
    for start in range(0, dim, _OBSERVABLES_AT_ONCE):
        strings = np.eye(min(_OBSERVABLES_AT_ONCE, dim), dim, start)
        effects = _pulled_back(noisy, strings[:, :, None] * strings[:, None])
        parts.append(dense_expectations(effects, inputs))
    return np.hstack(parts)


def noisy_readings(circuit: Circuit, noise: Any) -> np.ndarray | None:
    """(n, 4) for a circuit of one-qubit gates, or None if the noise couples its wires.

    The two effects on a qubit commute. So they come to a direction (θ, φ), and then the chances
    that a 0 and that a 1 is misread.
    """
    operations = [op for op in read_out(circuit, noise) if op.wires]
    if any(len(op.wires) > 1 or op.wires[0] not in circuit.wires for op in operations):
        return None
    effects = np.tile(np.diag([1 + 0j, 0]), (len(circuit.wires), 1, 1))
    for operation in reversed(operations):
        kraus, wire = _kraus(operation), operation.wires[0]
        effects[wire] = (adjoint(kraus) @ effects[wire] @ kraus).sum(axis=0)
    (top, bottom), across = effects.diagonal(axis1=1, axis2=2).real.T, effects[:, 1, 0]
    mean, height = (top + bottom) / 2, (top - bottom) / 2
    radius = np.hypot(height, abs(across))
    flips = np.clip([1 - mean - radius, mean - radius], 0, 1)
    return np.column_stack([np.arctan2(abs(across), height), np.angle(across), *flips])


def dense_expectations(observables: np.ndarray, inputs: AbstractInputs) -> np.ndarray:
    """(N, R), for observables (R, d, d)."""
    everything = Commutant(inputs.qubits)
    return inputs.twirled(everything).expectations(everything.blocks(observables))


def read_out(circuit: Circuit, noise: Any) -> list[Any]:
    """The circuit's operations, with the noise of its gates and of its readout among them."""
    import pennylane as qml

    if any(gate.name in ("measure", "reset") for gate in circuit.gates):
        raise ValueError('`noise` cannot follow mid-circuit measurements. Use the method "gates".')
    operations = _with_noise(circuit, noise)
    if noise.model_map and len(operations) == len(circuit.gates):
        require_reach(noise, circuit.wires)
    with engine.using_pennylane():
        # A device's samples, counts and probabilities are one readout, whichever the model names.
        kinds = [kind(wires=circuit.output_wires) for kind in (qml.sample, qml.counts, qml.probs)]
        return operations + readout_noise(kinds, noise)


def _with_noise(circuit: Circuit, noise: Any) -> list[Any]:
    import pennylane as qml

    return with_gate_noise(qml.tape.make_qscript(circuit)().operations, noise)


def _kraus(operation: Any) -> np.ndarray:
    import pennylane as qml

    is_channel = isinstance(operation, qml.operation.Channel)
    with engine.using_pennylane():
        kraus = operation.kraus_matrices() if is_channel else [qml.matrix(operation)]
    return np.array(kraus, complex)


def _for_engine(operations: list[Any], circuit: Circuit) -> engine.GateList:
    # What acts on no wire is a global phase. Noise may bring in wires of its own, in |0⟩.
    acting = [operation for operation in operations if operation.wires]
    numbers = {wire: wire for wire in circuit.wires}
    for wire in (wire for operation in acting for wire in operation.wires):
        numbers.setdefault(wire, max(circuit.wires) + len(numbers))
    gates = [(tuple(numbers[wire] for wire in each.wires), _kraus(each)) for each in acting]
    return engine.GateList.of_kraus(gates, circuit.input_wires, circuit.output_wires)


def _pulled_back(circuit: engine.GateList, observables: np.ndarray) -> np.ndarray:
    try:
        return engine.pull_back(circuit, observables)
    except TooLargeError as error:
        raise TooLargeError(
            f"`noise` cannot be simulated on a circuit of {len(circuit.inputs)} input qubits. "
            "Run it on a device or a sampling simulator, and use `HoldoutBound.from_predictions`."
        ) from error
