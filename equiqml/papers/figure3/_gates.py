"""The gates of a `CircuitLayer`, read from its quantum function and written to a tape."""

import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from equiqml.algebra import choi_to_ptm, kraus_to_choi
from equiqml.layers import CircuitLayer
from equiqml.papers.figure3._tape import ONE, ZERO, Tape

# The entries of a rotation, controlled or not, and of its PTM are sums of these waves.
_FREQUENCIES = (0.5, 1.0)


class Gate(NamedTuple):
    """A gate whose angle, if it has one, is `scale` times a parameter."""

    kind: type
    wires: tuple[int, ...]  # controls first; ancillas are negative
    parameters: tuple[int, ...] = ()  # one, or one for each lane
    scale: float = 0.0


class Block(NamedTuple):
    """Neighbouring gates on two wires, or on one wire and an ancilla that no other block uses."""

    gates: tuple[Gate, ...]

    @property
    def span(self) -> list[int]:
        return list(dict.fromkeys(wire for gate in self.gates for wire in gate.wires))

    @property
    def wires(self) -> list[int]:
        return [wire for wire in self.span if wire >= 0]


def read_blocks(layer: CircuitLayer, inputs: Sequence[int]) -> list[Block]:
    """The blocks of a layer on the wires `inputs`. Each parameter must hold its own index."""
    wires = dict(zip(layer.wires, inputs, strict=True))
    # With every parameter at 1 an angle shows its scale, and at index + 1 also its index.
    at_one = _elementary(layer, jax.tree.map(np.ones_like, layer.params), wires)
    at_index = _elementary(layer, jax.tree.map(lambda leaf: leaf + 1, layer.params), wires)
    blocks: list[Block] = []
    for (gate, scales), (_, angles) in zip(at_one, at_index, strict=True):
        if scales:
            gate = gate._replace(
                parameters=(round(angles[0] / scales[0]) - 1,), scale=float(scales[0])
            )
        if blocks and _belongs(gate, blocks[-1]):
            blocks[-1] = Block((*blocks[-1].gates, gate))
        else:
            blocks.append(Block((gate,)))
    return blocks


def gate_matrix(tape: Tape, gate: Gate, *, ptm: bool) -> np.ndarray:
    """The gate's PTM, or else its unitary in the form of `realified`."""
    weights = _fourier_weights(gate.kind, len(gate.wires), ptm)
    waves = [
        tape.wave(gate.parameters, gate.scale * frequency)
        if weights[..., 1 + 2 * i : 3 + 2 * i].any()
        else np.full(2, ZERO)
        for i, frequency in enumerate(_FREQUENCIES)
    ]
    return tape.combine(weights, np.append(ONE, waves))


def realified(matrices: np.ndarray) -> np.ndarray:
    """Complex matrices as real ones that act on (real part, imaginary part)."""
    return np.block([[matrices.real, -matrices.imag], [matrices.imag, matrices.real]])


def _belongs(gate: Gate, block: Block) -> bool:
    """A repeated first parameter starts a block, so that a shared gate is built only once."""
    repeats = gate.parameters and gate.parameters == block.gates[0].parameters
    return len({*block.span, *gate.wires}) <= 2 and not repeats


def _elementary(
    layer: CircuitLayer, params: Any, inputs: Mapping[Hashable, int]
) -> Iterator[tuple[Gate, Sequence[float]]]:
    """Gates of at most one angle. A measured ancilla becomes the control of what depends on it."""
    import pennylane as qml

    wires, measured, ancillas = dict(inputs), {}, 0
    for operation in qml.tape.make_qscript(layer.qfunc)(params).operations:
        for label in operation.wires:
            if label not in wires:
                wires[label] = ancillas = ancillas - 1
        if isinstance(operation, qml.ops.MidMeasure):
            measured[operation] = wires.pop(operation.wires[0])
            continue
        controls = []
        if isinstance(operation, qml.ops.Conditional):
            controls = [measured[outcome] for outcome in operation.meas_val.measurements]
            operation = operation.base
        elif isinstance(operation, qml.ops.Controlled):
            controls = [wires[label] for label in operation.control_wires]
            operation = operation.base
        for part in operation.decomposition() if len(operation.data) > 1 else [operation]:
            acts_on = (*controls, *(wires[label] for label in part.wires))
            yield Gate(type(part), acts_on), part.data


@functools.cache
def _fourier_weights(kind: Any, qubits: int, ptm: bool) -> np.ndarray:
    """Weights w with matrix(θ) = w · (1, cos θ/2, sin θ/2, cos θ, sin θ), found by sampling."""
    count = 1 + 2 * len(_FREQUENCIES)
    angles = 4 * np.pi * np.arange(count) / count
    samples = []
    for angle in angles:
        target = kind.compute_matrix(*[angle] * kind.num_params)
        unitary = np.eye(2**qubits, dtype=complex)
        unitary[-len(target) :, -len(target) :] = target
        dims = unitary.shape
        samples.append(
            choi_to_ptm(kraus_to_choi(unitary[None]), dims) if ptm else realified(unitary)
        )
    waves = [wave(frequency * angles) for frequency in _FREQUENCIES for wave in (np.cos, np.sin)]
    weights = np.stack(samples, axis=-1) @ np.linalg.inv([np.ones(count), *waves])
    return weights.round(12) + 0.0  # exact zeros and ones, which the tape exploits
