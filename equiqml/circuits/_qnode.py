"""A QNode's circuits for one sample: its own gates, and a change of basis for its outputs."""

import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from equiqml import engine
from equiqml._core import ROUNDING
from equiqml.circuits._builder import Builder
from equiqml.circuits._circuit import Circuit
from equiqml.circuits._multiplexers import exact_ry
from equiqml.circuits._sequence import GateStack, ry
from groups import require_memory

_WIDEST_EIGENBASIS = 6


class Basis(NamedTuple):
    """PennyLane's gates, the wires to read, and (outcomes, outputs): what each outcome adds."""

    gates: list[Any]
    wires: list[Any]
    values: np.ndarray

    def circuit(self) -> Circuit:
        builder, wires = self.built()
        return builder.finish("gates", (), wires)

    def built(self) -> tuple[Builder, list[int]]:
        import pennylane as qml

        builder = Builder()
        where = builder.register()
        with engine.using_pennylane(), jax.enable_x64(True):
            builder.apply(lambda gates: [*map(qml.apply, gates)], self.gates, where)
        return builder, [where[label] for label in self.wires]


class _Term(NamedTuple):
    """Part of the outputs from `first` on: a row of `values` for each outcome of its wires.

    `axes` says in which basis each wire is read, and `turns` takes the wires there.
    """

    axes: dict[Any, Any]
    first: int
    values: np.ndarray
    turns: dict[Any, list[Any]]


def qnode_circuit(model: Any, method: str, x: Any) -> Circuit:
    """The one circuit from whose bits all outputs are read."""
    if why := model.why_not_one_circuit:
        raise ValueError(
            f"{why} A classifier's circuits are in `measurement_plan(model, shots).at(x)`. To run "
            "the function itself, give it `model.params`."
        )
    basis, *others = qnode_bases(model, x)
    if others:
        raise ValueError(
            f"The QNode measures in {1 + len(others)} bases, which takes as many circuits. They "
            "are in `measurement_plan(model, shots).at(x)`."
        )
    builder, wires = basis.built()
    values = np.asarray(model.calibrated(basis.values))
    if values.shape[1] == 1:
        wires, values = _as_class(builder, wires, values[:, 0])
    return dataclasses.replace(builder.finish(method, (), wires), outcome_values=values)


def qnode_bases(model: Any, x: Any) -> list[Basis]:
    """Few bases, whose mean values add up to the QNode's outputs."""
    # This also refuses a sample that the model does not take.
    if not model.program.is_tape_exact(model.params, x):
        raise ValueError(
            "The QNode's device or transforms change its result, so it has no circuit."
        )
    tape = model.program.tape(model.params, x)
    bases = tape_bases(tape, model.program.default_wires(tape))
    if bases[0].values.shape[1] != model.program.width(model.params, np.asarray(x)[None]):
        raise ValueError("The QNode's device reads other wires than its gates show. Name them.")
    return bases


def tape_bases(tape: Any, everything: Any = ()) -> list[Basis]:
    """The same for a tape. A measurement that names no wires reads `everything`."""
    with engine.using_pennylane(), jax.enable_x64(True):
        terms = list(_terms(tape.measurements, everything))
    groups: list[tuple[dict, list[_Term]]] = []
    for term in terms:
        fits = (g for g in groups if all(g[0].get(w, a) == a for w, a in term.axes.items()))
        if (group := next(fits, None)) is None:
            groups.append(group := ({}, []))
        group[0].update(term.axes)
        group[1].append(term)
    width = max(term.first + term.values.shape[1] for term in terms)
    return [
        _basis(tape.operations, [*axes] or [*tape.wires[:1]], members, width)
        for axes, members in groups
    ]


def _basis(gates: list[Any], wires: list[Any], terms: list[_Term], width: int) -> Basis:
    require_memory("The table of outcomes", 4 ** len(wires), itemsize=1)
    bits = dict(zip(wires, np.indices((2,) * len(wires)).reshape(len(wires), -1), strict=True))
    values = np.zeros((2 ** len(wires), width))
    for term in terms:
        outcomes = sum(bits[wire] << place for place, wire in enumerate(reversed(term.axes)))
        values[:, term.first : term.first + term.values.shape[1]] += term.values[
            np.atleast_1d(outcomes)
        ]
    turns = {wire: turn for term in terms for wire, turn in term.turns.items()}
    return Basis([*gates, *(gate for turn in turns.values() for gate in turn)], wires, values)


def _terms(measurements: list[Any], everything: Any) -> Iterator[_Term]:
    import pennylane as qml

    first = 0
    for measurement in measurements:
        observable, wires = measurement.obs, measurement.wires or everything
        along_z = dict.fromkeys(wires, "Z")
        is_probs = isinstance(measurement, qml.measurements.ProbabilityMP)
        if is_probs and observable is None and measurement.mv is None:
            require_memory("The table of outcomes", 4 ** len(wires), itemsize=1)
            yield _Term(along_z, first, np.eye(2 ** len(wires), dtype=bool), {})
        elif not isinstance(measurement, qml.measurements.ExpectationMP) or observable is None:
            raise ValueError(f"The QNode returns {measurement}, which is no mean over shots.")
        elif (words := observable.pauli_rep) and (
            len(measurements) > 1 or len(wires) > _WIDEST_EIGENBASIS or _has_one_basis(words)
        ):
            for word, weight in words.items():
                turns = {w: getattr(qml, a)([w]).diagonalizing_gates() for w, a in word.items()}
                signs = (-1.0) ** np.bitwise_count(np.arange(2 ** len(word)))
                yield _Term(dict(word), first, np.real(weight) * signs[:, None], turns)
        elif np.count_nonzero(m := np.asarray(qml.matrix(observable))) == np.count_nonzero(
            m.diagonal()
        ):
            yield _Term(along_z, first, m.diagonal().real[:, None], {})
        else:
            energies, vectors = np.linalg.eigh(m)
            turns = {wires[0]: [qml.QubitUnitary(vectors.conj().T, wires)]}
            yield _Term(dict.fromkeys(wires, first), first, energies[:, None], turns)
        first += 2 ** len(wires) if is_probs else 1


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


def _has_one_basis(words: Any) -> bool:
    letters = {item for word in words for item in word.items()}
    return len(letters) == len(dict(letters))
