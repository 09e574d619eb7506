"""Layers in sequence as one circuit on state vectors."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from equiqml import engine
from equiqml._core import Array, double_precision, is_traced, widen
from equiqml.engine import GateList, Program
from equiqml.layers._layer import AbstractLayer

# A pull-back takes about as long as this many amplitudes for each entry of an effect.
_AMPLITUDES_PER_ENTRY = 16


def vector_depth(layers: Sequence[AbstractLayer], samples: int, features: Array | None) -> int:
    """How many of the first layers are best run on state vectors. It leaves out no encoder."""
    depth, wires = 0, layers[0].qubits_in
    unitary_wires = functools.cache(lambda program: encoder_wires(program, features))
    for layer in layers:
        own = layer.as_program()
        width = own and (unitary_wires(own[0]) if layer.reads_features else own[0].unitary_wires)
        if not width or not is_cheaper_on_vectors(
            samples if features is None else 1, wires + width - layer.qubits_in, layers[0].qubits_in
        ):
            break
        depth, wires = depth + 1, wires + width - layer.qubits_in
    return 0 if any(layer.reads_features for layer in layers[depth:]) else depth


def is_cheaper_on_vectors(samples: int, wires: int, qubits_in: int) -> bool:
    return samples * 2**wires <= _AMPLITUDES_PER_ENTRY * 4**qubits_in


def chain_expectations(
    layers: Sequence[Any], effects: Array, vectors: Array, features: Array | None = None
) -> Array:
    """(N, K): the effects' expectation values after the layers that `vector_depth` counts."""
    effects, read = trimmed(widen(effects))
    if not is_traced(effects):
        diagonals = effects.diagonal(0, 1, 2)
        if np.count_nonzero(effects) == np.count_nonzero(diagonals):
            effects = diagonals.real
    programs, params = zip(*(layer.as_program() for layer in layers), strict=True)
    encoders = tuple(layer.reads_features for layer in layers)
    # Under `jax.grad` alone PennyLane takes tracers for numbers, and fails to check them.
    traced = is_traced(params, effects, vectors, features)
    evaluate = _traced_expectations if traced else double_precision(_expectations)
    return evaluate(programs, encoders, read, params, effects, widen(vectors), features)


def trimmed(effects: Array) -> tuple[Array, tuple[int, ...] | None]:
    """Concrete effects without the wires on which all are the identity, and the wires left."""
    if is_traced(effects):
        return effects, None
    read: list[int] = []
    for wire in range(effects.shape[1].bit_length() - 1):
        above, half = 2 ** len(read), effects.shape[1] // 2
        split = effects.reshape(-1, *(above, 2, half // above) * 2)
        (upper, right), (left, lower) = np.moveaxis(split, (2, 5), (0, 1))
        if right.any() or left.any() or (upper != lower).any():
            read.append(wire)
        else:
            effects = upper.reshape(-1, half, half)
    return effects, tuple(read)


def encoder_wires(program: Program, features: Array | None) -> int | None:
    """An encoder is read only once there are features. Density matrices report what goes wrong."""
    if features is None or is_traced(features) or program.faulty_row(features) is not None:
        return None
    try:
        return Program.read(
            program.qfunc, features[0], program.wires, program.keep, False
        ).unitary_wires
    except (LookupError, TypeError, ValueError):
        return None


def _expectations(
    programs: tuple[Program, ...],
    encoders: tuple[bool, ...],
    read: tuple[int, ...] | None,
    params: Any,
    effects: Array,
    vectors: Array,
    features: Array | None,
) -> Array:
    encoded = functools.cache(lambda program: _encoded(program, features))
    parts = [
        encoded(program) if is_encoder else (program.circuit(own), np.zeros((len(vectors), 0)))
        for program, is_encoder, own in zip(programs, encoders, params, strict=True)
    ]
    circuit, sample_values = engine.chain(*zip(*parts, strict=True))
    wires = circuit.outputs if read is None else tuple(circuit.outputs[i] for i in read)
    return engine.sample_expectations(
        circuit, sample_values, [(wires, e) for e in effects], vectors
    )


_traced_expectations = jax.jit(_expectations, static_argnums=(0, 1, 2))


def _encoded(program: Program, features: Array) -> tuple[GateList, Array]:
    """The encoder's gates, and each sample's values for all but the positions of 0 and 1."""
    structure, values = _read_encoder(program, features)
    return structure.circuit, values if is_traced(values) else np.asarray(values)


@jax.tree_util.register_static
class _Gates:
    def __init__(self, circuit: GateList) -> None:
        self.circuit = circuit._replace(values=np.arange(2.0))


@functools.partial(jax.jit, static_argnums=0)
def _read_encoder(program: Program, features: Array) -> tuple[_Gates, Array]:
    def read(row: Array) -> tuple[_Gates, Array]:
        circuit = program.circuit(row, clip=False)
        return _Gates(circuit), circuit.values[2:]

    return jax.vmap(read)(features)
