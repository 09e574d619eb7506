"""A model's circuit with the gates that it was written with."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from equiqml import engine
from equiqml._core import ROUNDING
from equiqml.circuits._builder import Builder
from equiqml.circuits._circuit import Circuit
from equiqml.circuits._dilation import dilate, of_channel
from equiqml.circuits._multiplexers import exact_ry
from equiqml.circuits._sequence import GateStack, ry
from equiqml.models import Model
from groups import require_memory

_WIDEST_EIGENBASIS = 6


def has_parts(layer: Any) -> bool:
    """Whether it has gates of its own, or is made of copies."""
    return layer.as_program() is not None or layer.tiling.layer is not layer


def layered_circuit(model: Model, method: str, as_measurement: bool | None, x: Any) -> Circuit:
    """Layers without parts are synthesised; the last of them together, as one measurement."""
    builder = Builder()
    inputs = wires = [builder.fresh() for _ in range(model.qubits_in)]
    for index, layer in enumerate(model.layers):
        later = model.layers[index:]
        if as_measurement is None and model.classes and not any(map(has_parts, later)):
            wires = builder.synthesise(dilate(Model(later, model.classes), "gates", True), wires)
            break
        wires = _apply(builder, layer, wires, x)
    return builder.finish(method, inputs, wires)


def _apply(builder: Builder, layer: Any, wires: list[int], x: Any) -> list[int]:
    tile, copies, drop = layer.tiling
    if tile is not layer:
        alone, size = Builder(), tile.qubits_in
        inputs = [alone.fresh() for _ in range(size)]
        one = alone.finish("gates", inputs, _apply(alone, tile, inputs, x))
        starts = range(drop, drop + copies * size, size)
        return [out for start in starts for out in builder.append(one, wires[start : start + size])]
    if (found := layer.as_program()) is None:
        return builder.synthesise(of_channel(layer.channel()), wires)
    program, argument = found
    where = builder.register(program.wires, wires)
    with engine.using_pennylane(), jax.enable_x64(True):
        builder.apply(
            program.qfunc, np.asarray(x, float) if layer.reads_features else argument, where
        )
    return [where[label] for label in program.keep]


def qnode_circuit(model: Any, method: str, x: Any) -> Circuit:
    """The QNode on one sample, rotated so that all its outputs are read from the same bits."""
    import pennylane as qml

    model.outputs(np.asarray(x)[None])  # refuses what the model does not take
    tape, builder = model.program.tape(model.params, x), Builder()
    if not model.program.is_tape_exact(model.params, x):
        raise ValueError(
            "The QNode's device or transforms change its result, so it has no circuit."
        )
    where, everything = builder.register(), model.program.default_wires(tape)
    with engine.using_pennylane(), jax.enable_x64(True):
        rotations, labels, values = _readout(tape.measurements, everything)
        gates = [*tape.operations, *rotations]
        builder.apply(lambda gates: [*map(qml.apply, gates)], gates, where)
    wires, values = [where[label] for label in labels], np.asarray(model.calibrated(values))
    if values.shape[1] == 1:
        wires, values = _as_class(builder, wires, values[:, 0])
    return dataclasses.replace(builder.finish(method, (), wires), outcome_values=values)


def _as_class(builder: Builder, wires: list[int], values: np.ndarray) -> tuple[list[int], Any]:
    """Bring a single output onto one wire, which reads 1 with the chance (1 + output)/2.

    Values beyond ±1, or a table too long for that, are only ordered like the classes.
    """
    low, high = values.min(), values.max()
    bits = np.indices((2,) * len(wires)).reshape(len(wires), -1)
    flipping = ~np.isclose(values[2 ** np.arange(len(wires))[::-1]], values[0], 0, ROUNDING)
    odd = bits[flipping].sum(axis=0) % 2
    is_parity = np.allclose(values, np.where(odd, low + high - values[0], values[0]), 0, ROUNDING)
    is_bounded = max(-low, high) <= 1 + ROUNDING and len(wires) <= _WIDEST_EIGENBASIS
    gates = GateStack()
    if flipping.any() and is_parity and (not is_bounded or high - low > 2 - ROUNDING):
        *controls, target = np.array(wires)[flipping].tolist()
        gates.single(ry(np.pi * (values[0] > low)), target)
        for control in controls:
            gates.cnot(control, target)
    elif is_bounded:
        target, low, high = builder.fresh(), -1.0, 1.0
        exact_ry(gates, np.arccos(-values.clip(-1, 1)), tuple(wires), target)
    else:
        return wires, values[:, None]
    builder.operations += gates.finish()
    return [target], np.array([[low], [high]])


def _readout(measurements: list[Any], everything: Any) -> tuple[list[Any], list[Any], np.ndarray]:
    """The change of basis, the wires to measure, and what each outcome adds to each output."""
    import pennylane as qml

    labels = list(dict.fromkeys(w for each in measurements for w in each.wires or everything))
    require_memory("The table of outcomes", 4 ** len(labels), itemsize=1)
    bits = dict(zip(labels, np.indices((2,) * len(labels)).reshape(len(labels), -1), strict=True))
    bases: dict[Any, Any] = {}
    rotations = []

    def outcome(wires: Any, basis: Any) -> np.ndarray:
        if any(bases.setdefault(wire, basis) != basis for wire in wires):
            raise ValueError(
                f"The QNode measures wires {list(wires)} in two bases, which takes several "
                "circuits. Export a QNode for each basis."
            )
        return np.ravel_multi_index([bits[wire] for wire in wires], (2,) * len(wires))

    def sign(word: Any) -> np.ndarray:
        flips = sum((outcome([wire], letter) for wire, letter in word.items()), 0 * bits[labels[0]])
        return (-1.0) ** flips

    def columns(measurement: Any) -> Iterator[np.ndarray]:
        observable, wires = measurement.obs, measurement.wires or everything
        is_probs = isinstance(measurement, qml.measurements.ProbabilityMP)
        if is_probs and observable is None and measurement.mv is None:
            yield from np.arange(2 ** len(wires))[:, None] == outcome(wires, "Z")[None]
        elif not isinstance(measurement, qml.measurements.ExpectationMP) or observable is None:
            raise ValueError(f"The QNode returns {measurement}, which is no mean over shots.")
        elif (words := observable.pauli_rep) is not None and (
            len(measurements) > 1 or len(wires) > _WIDEST_EIGENBASIS or _has_one_basis(words)
        ):
            yield np.asarray(sum(np.real(weight) * sign(word) for word, weight in words.items()))
        elif np.count_nonzero(m := np.asarray(qml.matrix(observable))) == np.count_nonzero(
            m.diagonal()
        ):
            yield m.diagonal().real[outcome(wires, "Z")]
        else:
            energies, vectors = np.linalg.eigh(m)
            rotations.append(qml.QubitUnitary(vectors.conj().T, wires))
            yield energies[outcome(wires, len(rotations))]

    values = np.array([column for each in measurements for column in columns(each)], float).T
    for wire, basis in bases.items():
        if basis in ("X", "Y"):
            rotations += getattr(qml, basis)([wire]).diagonalizing_gates()
    return rotations, labels, values


def _has_one_basis(words: Any) -> bool:
    letters = {item for word in words for item in word.items()}
    return len(letters) == len(dict(letters))
