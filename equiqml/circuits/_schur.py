"""Measurements that commute with S_n, at polynomial cost: the Schur circuit.

Two counters take in the qubits one at a time: h, the ones so far, and t = n/2 − spin. An invariant
effect then acts on the h counter alone, as the block that t picks. The wires are the outcome's,
then t's, then h's, then the input's.
"""

import math
from typing import NamedTuple

import numpy as np

from equiqml._core import ACCUMULATED, private_stream
from equiqml.algebra import Commutant, adjoint, spin_copy, spin_sides, to_spin_blocks
from equiqml.circuits._circuit import Circuit, CircuitGate
from equiqml.circuits._dilation import effect_roots
from equiqml.circuits._multiplexers import Wires, exact_ry, multiplexed_rz, multiplexer
from equiqml.circuits._sequence import HADAMARD, GateStack, rz
from equiqml.circuits._synthesis import split_isometry
from equiqml.models import Model, with_last

# Up to here a model without a declared symmetry is searched for one. Its effects are dense.
_DENSE_QUBITS = 9


class Registers(NamedTuple):
    outcome: Wires
    t: Wires
    h: Wires
    inputs: Wires

    @classmethod
    def of(cls, qubits: int, outcome_bits: int = 0, *, holds_t: bool = True) -> "Registers":
        sizes = [outcome_bits, (qubits // 2).bit_length() * holds_t, qubits.bit_length(), qubits]
        ends = np.cumsum(sizes).tolist()
        return cls(*(tuple(range(end - size, end)) for size, end in zip(sizes, ends, strict=True)))

    def circuit(self, method: str, outputs: Wires, gates: list[CircuitGate]) -> Circuit:
        wires = tuple(range(self.inputs[-1] + 1))
        return Circuit(method, wires, self.inputs, outputs, tuple(gates))

    def spin_circuit(self, bases: list[np.ndarray] | None = None) -> Circuit:
        """Reads t. With `bases` it reads h too, and h = t + a means column a of `bases[t]`."""
        gates = _transform(self)
        if bases is None:
            return self.circuit("gates", self.t, gates)
        gates += _up_to_phases(self.counter_unitaries(bases), self.t, self.h)[0]
        return self.circuit("gates", self.t + self.h, gates)

    def counter_unitaries(self, bases: list[np.ndarray]) -> np.ndarray:
        """What `spin_circuit` applies to the h counter for each value of the t counter."""
        qubits = len(self.inputs)
        unitaries = np.tile(np.eye(2 ** len(self.h), dtype=complex), (2 ** len(self.t), 1, 1))
        for t, basis in enumerate(bases):
            unitaries[t, t : qubits + 1 - t, t : qubits + 1 - t] = adjoint(basis)
        return _without_singlet(unitaries, qubits)


def vote_circuit(blocks: list[np.ndarray], method: str) -> Circuit:
    """The measurement whose K effects have these blocks (K, side, side), by either method."""
    classes, qubits = len(blocks[0]), blocks[0].shape[1] - 1
    wires = Registers.of(qubits, (classes - 1).bit_length(), holds_t=method == "gates")
    dim = 2 ** len(wires.h)
    effects = np.zeros(
        (2 ** (qubits // 2).bit_length(), 2 ** len(wires.outcome), dim, dim), complex
    )
    effects[:, 0] = np.eye(dim)
    for t, block in enumerate(blocks):
        if block.shape[1] == 1:
            effects[t, :classes] = block * np.eye(dim)
        else:
            effects[t, :classes, t : qubits + 1 - t, t : qubits + 1 - t] = block
    isometries = np.array([effect_roots(each).reshape(-1, dim) for each in effects])
    if method == "gates":
        gates = _transform(wires) + _measurement(isometries, wires)
    else:
        gates = _measured_transform(wires)
        for t in range(len(blocks)):
            gates += _when(t, _measurement(isometries[t : t + 1], wires))
    return wires.circuit(method, wires.outcome, gates)


def spin_effects(model: Model) -> list[np.ndarray] | None:
    """The blocks (K, side, side) of a model's effects, if they commute with S_n."""
    qubits, commutant = model.qubits_in, model.commutant
    if commutant.in_spin_basis:
        spins = to_spin_blocks(commutant, model.centred_effects())
        return [with_last(b, axis=0) + np.eye(b.shape[1])[None] / model.classes for b in spins]
    is_readout = model.can("pauli plan")
    if qubits > _DENSE_QUBITS and (is_readout or commutant.dimension > math.comb(qubits + 3, 3)):
        return None
    effects = model.centred_effects()
    if is_readout:  # Pauli orbits have no blocks of irreps.
        commutant, operators = Commutant(qubits), commutant.operators(effects)
        effects = commutant.blocks(operators)
    own = commutant.unstack(effects)

    def between(vectors: np.ndarray) -> np.ndarray:
        parts = commutant.amplitudes(vectors.reshape(len(vectors), -1))
        terms = [
            np.einsum("aim,kmn,bin->kab", part.conj(), block, part, optimize=True)
            for part, block in zip(parts, own, strict=True)
        ]
        return np.sum(terms, axis=0)

    # Between standard normal vectors, an operator's entries have the size of its Frobenius norm,
    # which bounds the error of every probability.
    probes = private_stream("invariance probes").standard_normal((4,) + (2,) * qubits)
    for moved in (probes.swapaxes(1, 2), np.moveaxis(probes, 1, -1)):
        if not np.abs(between(moved) - between(probes)).max() < ACCUMULATED:
            return None
    blocks = []
    for t, side in enumerate(spin_sides(qubits)):
        centred = between(spin_copy(qubits, t))
        blocks.append(
            np.array([*centred, -centred.sum(axis=0)]) + np.eye(side)[None] / model.classes
        )
    return blocks


def _transform(wires: Registers) -> list[CircuitGate]:
    sequence = GateStack()
    for k, qubit in reversed(list(enumerate(wires.inputs))):
        h, t = _in_use(wires.h, k + 1), _in_use(wires.t, k // 2)
        _add(sequence, qubit, _in_use(wires.t, (k + 1) // 2))
        exact_ry(sequence, _coupling_angles(k, 2 ** len(t), 2 ** len(h)), t + h, qubit)
        _add(sequence, qubit, h)
    return sequence.finish()


def _measured_transform(wires: Registers) -> list[CircuitGate]:
    """Each qubit is measured in place of being added to t, which is then the number of ones."""
    gates: list[CircuitGate] = []
    for k, qubit in enumerate(wires.inputs):
        h, sequence = _in_use(wires.h, k + 1), GateStack()
        _add(sequence, qubit, h)
        gates += sequence.finish()
        for t, angles in enumerate(_coupling_angles(k, k // 2 + 1, 2 ** len(h))):
            sequence = GateStack()
            exact_ry(sequence, angles, h, qubit)
            gates += _when(t if k > 1 else None, sequence.finish())
        gates += [CircuitGate("measure", (qubit,))] * (k > 0)
    return gates


def _coupling_angles(k: int, ts: int, hs: int) -> np.ndarray:
    """[t, h]: the Clebsch–Gordan rotation that leaves qubit k in |1⟩ where it lowers the spin."""
    t, h = np.ogrid[:ts, :hs]
    return -2 * np.arcsin(np.sqrt(((h - t) / np.maximum(k + 1 - 2 * t, 1)).clip(0, 1)))


def _measurement(isometries: np.ndarray, wires: Registers) -> list[CircuitGate]:
    """The rounds of `gate_circuit`, built from their start, since no phase may be left before."""
    gates, controls = [], wires.t
    for ancilla in wires.outcome:
        halves, angles, unitaries = map(
            np.array, zip(*map(split_isometry, isometries), strict=True)
        )
        # Where every effect is a number, any unitary serves.
        wanted = _without_singlet(unitaries, len(wires.inputs)) if wires.t else unitaries
        turn, applied = _up_to_phases(wanted, controls, wires.h)
        sequence = GateStack()
        exact_ry(sequence, angles, controls + wires.h, ancilla)
        gates += turn + sequence.finish()
        rest = halves @ (unitaries @ adjoint(applied))[:, None]
        isometries, controls = rest.reshape(-1, *rest.shape[2:]), (*controls, ancilla)
    return gates


def _without_singlet(unitaries: np.ndarray, qubits: int) -> np.ndarray:
    """Ignore t's top bit if only t = n/2 sets it: that block is a number, so h may be anything."""
    first = unitaries[: len(unitaries) // 2]
    return np.concatenate([first, first]) if qubits.bit_count() == 1 else unitaries


def _up_to_phases(
    unitaries: np.ndarray, controls: Wires, targets: Wires
) -> tuple[list[CircuitGate], np.ndarray]:
    """Gates for unitaries[c] and then some diagonal, and the matrices that they come to."""
    half = len(unitaries) // 2
    if half and np.array_equal(unitaries[:half], unitaries[half:]):
        gates, applied = _up_to_phases(unitaries[:half], controls[1:], targets)
        return gates, np.concatenate([applied, applied])
    sequence = GateStack()
    owed = multiplexer(sequence, adjoint(unitaries), controls, targets)
    undone = [
        gate._replace(parameters=tuple(-angle for angle in reversed(gate.parameters)))
        for gate in reversed(sequence.finish())
    ]
    return undone, owed[..., None] * unitaries


def _add(sequence: GateStack, qubit: int, counter: Wires) -> None:
    """Add a qubit to a counter of L bits, between Fourier transforms: 2L² CNOTs."""
    if len(counter) == 1:
        sequence.cnot(qubit, counter[0])
        return
    fourier = [
        (other, wire, math.pi / 2**distance)
        for index, wire in enumerate(counter)
        for distance, other in enumerate(counter[index:])
    ]
    shift = [(qubit, wire, math.pi / 2**index) for index, wire in enumerate(reversed(counter))]
    inverse = [(control, wire, -angle) for control, wire, angle in reversed(fourier)]
    for control, wire, angle in reversed(fourier + shift + inverse):
        if control == wire:
            sequence.single(HADAMARD, wire)
        else:
            sequence.single(rz(angle / 2), control)
            multiplexed_rz(sequence, np.array([0, angle]), (control,), wire)


def _in_use(counter: Wires, largest: int) -> Wires:
    return counter[len(counter) - largest.bit_length() :]


def _when(ones: int | None, gates: list[CircuitGate]) -> list[CircuitGate]:
    return [gate._replace(ones=ones) for gate in gates]
