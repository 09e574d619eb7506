"""Expectation values of a circuit whose gates differ from sample to sample."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from equiqml._core import Array, is_traced, namespace, widen_leaves
from equiqml.algebra import by_chunks, from_paulis
from equiqml.engine._back_ends import simulated, suits_kernel
from equiqml.engine._gates import GateList, all_wires, group_by, light_cone
from equiqml.engine._sample_states import ReadEntry, by_outcome, parities
from equiqml.engine.compiled._processor import CORES
from groups import require_memory

Observable = tuple[Sequence[int], Array | None]

# XLA's older code generator takes a third less time, and the kernel does the heavy work anyway.
QUICK_COMPILATION = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": CORES,
}

# Past this many, as with an ancilla for each measurement, only density matrices can be smaller.
_WIDEST_VECTOR = 22
# Past this many entries, or visits of the whole state to sum them, whole states are faster.
_MOST_READINGS, _MOST_VISITS = 1024, 32
# A density matrix on more wires is kept whole only if one observable needs it.
_WIDEST_MIXED = 10


def sample_expectations(
    circuit: GateList,
    sample_values: Array,
    observables: Sequence[Observable],
    vectors: Array | None = None,
) -> Array:
    """The observables' expectation values for each sample, side by side: (N, M).

    `circuit.values` (V,) is shared, and a position p ≥ V means `sample_values[n, p − V]`. An
    observable is (wires, matrix), (wires, diagonal), or (wires, None) for the probabilities of all
    outcomes. `vectors` (N, d) start on `circuit.inputs`; every other wire starts in |0⟩.
    """
    if vectors is None:
        circuit, vectors = circuit._replace(inputs=()), np.ones((len(sample_values), 1))
    values, matrices, samples = widen_leaves(
        (circuit.values, [matrix for _, matrix in observables], (sample_values, vectors))
    )
    observables = [(tuple(on), m) for (on, _), m in zip(observables, matrices, strict=True)]
    read = tuple({wire for wires, _ in observables for wire in wires})
    circuit = light_cone(circuit._replace(values=values, outputs=read))
    wires = tuple(sorted({*read, *circuit.inputs, *all_wires(circuit.gates)}))
    is_pure = len(wires) <= _WIDEST_VECTOR and all(gate.is_unitary for gate in circuit.gates)

    if is_pure and suits_kernel(circuit, *samples) and (read_out := _as_readings(observables)):
        readings, weights = read_out
        entries = simulated(circuit._replace(outputs=wires), *samples, readings)
        return entries.real @ weights.real - entries.imag @ weights.imag

    def evaluate(samples: tuple[Array, Array]) -> Array:
        if not is_pure:
            return _by_density_matrices(circuit, observables, *samples)
        require_memory(
            f"{len(samples[0])} states of {len(wires)} wires",
            len(samples[0]) << len(wires),
            remedy="Use a smaller `batch_size`.",
        )
        return _measured(simulated(circuit._replace(outputs=wires), *samples), wires, observables)

    if is_traced(values, matrices):
        return evaluate(samples)
    entries = 2 ** len(wires) if is_pure else 4 ** min(len(wires), _WIDEST_MIXED)
    return by_chunks(samples, entries, evaluate)


def _as_readings(observables: list[Any]) -> tuple[list[ReadEntry], np.ndarray] | None:
    """Entries of reduced states, and the weights whose products with them have the real parts."""
    if is_traced(observables):
        return None
    terms, outputs = [], 0
    for on, matrix in observables:
        if np.ndim(matrix) == 1 and on and (matrix == matrix[parities(len(on))]).all():
            terms += [(ReadEntry(on, i, i, parity=len(on)), outputs, matrix[i]) for i in (0, 1)]
        elif (2 ** len(on) if matrix is None else np.count_nonzero(matrix)) > _MOST_READINGS:
            return None
        elif matrix is None:
            terms += [(ReadEntry(on, i, i), outputs + i, 1) for i in range(2 ** len(on))]
        elif matrix.ndim == 1:
            terms += [(ReadEntry(on, i, i), outputs, x) for i, x in enumerate(matrix) if x]
        else:
            # Re Σ M_ji ρ_ij, where ρ_ji is the conjugate of ρ_ij.
            upper = np.triu(matrix.T) + np.triu(matrix.conj(), 1)
            places = np.argwhere(upper).tolist()
            terms += [(ReadEntry(on, i, j), outputs, upper[i, j]) for i, j in places]
        outputs += 2 ** len(on) if matrix is None else 1
    rows = {reading: row for row, reading in enumerate(sorted({term[0] for term in terms}))}
    visits = sum(2.0 ** -len(reading.wires) for reading in rows)
    if not rows or len(rows) > _MOST_READINGS or visits > _MOST_VISITS:
        return None
    weights = np.zeros((len(rows), outputs), complex)
    for reading, output, weight in terms:
        weights[rows[reading], output] = weight
    return list(rows), weights


def _reduced_states(circuit: GateList, read: list[tuple[int, ...]], *samples: Array) -> list[Array]:
    """The states on each set of wires, from one run unless their own light cones are cheaper."""

    def cost(part: GateList) -> int:
        return len(part.gates) * 4 ** len({*part.inputs, *all_wires(part.gates)})

    parts = [light_cone(circuit._replace(outputs=on)) for on in read]
    if len(circuit.outputs) > _WIDEST_MIXED or sum(map(cost, parts)) <= cost(circuit):
        return [from_paulis(simulated(part, *samples, is_pure=False).real.T) for part in parts]
    traces = simulated(circuit, *samples, is_pure=False).real.T
    places = np.arange(len(traces)).reshape((4,) * len(circuit.outputs))

    def strings(on: tuple[int, ...]) -> np.ndarray:
        """Those with the identity on every other wire."""
        last = np.moveaxis(places, [*map(circuit.outputs.index, on)], range(-len(on), 0))
        return last.ravel()[: 4 ** len(on)]

    return [from_paulis(traces[strings(on)]) for on in read]


def _measured(states: Array, wires: tuple[int, ...], observables: list[Any]) -> Array:
    xp = namespace(states, observables)
    positions = np.arange(states.shape[1]).reshape((2,) * len(wires))
    probabilities = states.real**2 + states.imag**2

    def table(on: Sequence[int]) -> np.ndarray:
        """The basis states, with a row for each outcome on these wires."""
        axes = [wires.index(wire) for wire in on]
        return np.moveaxis(positions, axes, range(len(on))).reshape(2 ** len(on), -1)

    def kind(i: int) -> Any:
        on, matrix = observables[i]
        return i if matrix is None else "diagonal" if matrix.ndim == 1 else on

    columns: dict[int, Array] = {}
    for members in group_by(range(len(observables)), kind):
        on, matrix = observables[members[0]]
        if matrix is None:
            columns[members[0]] = by_outcome(probabilities, wires, on).sum(2)
            continue
        alike = [observables[i] for i in members]
        if matrix.ndim == 1:
            # One product serves all diagonals, whatever their wires.
            spread = [
                d.real[table(w).argsort(None) // (positions.size // len(d))] for w, d in alike
            ]
            found = probabilities @ namespace(spread).stack(spread, 1)
        else:
            ket = by_outcome(states, wires, on)
            images = xp.tensordot(xp.stack([each for _, each in alike]), ket, (2, 1))
            found = (ket.conj().swapaxes(0, 1)[None] * images).real.sum((1, 3)).T
        if len(members) == len(observables):
            return found
        columns.update(zip(members, xp.split(found, len(members), 1), strict=True))
    return xp.concatenate([columns[i] for i in sorted(columns)], 1)


def _by_density_matrices(
    circuit: GateList, observables: list[Any], sample_values: Array, vectors: Array
) -> Array:
    read = [*dict.fromkeys(on for on, _ in observables)]
    reduced = _reduced_states(circuit, read, sample_values, vectors)
    xp, columns = namespace(reduced, observables), []
    for on, matrix in observables:
        states = reduced[read.index(on)]
        if matrix is None or matrix.ndim == 1:
            diagonals = states.diagonal(0, 1, 2)
            columns.append(diagonals if matrix is None else diagonals @ matrix[:, None])
        else:
            columns.append(xp.tensordot(states, matrix.T)[:, None])
    return xp.concatenate(columns, 1).real
