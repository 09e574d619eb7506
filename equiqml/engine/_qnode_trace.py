"""A QNode as one circuit for all samples, whose matrices are functions of its arguments.

PennyLane is loaded with this module, so import it inside a function.
"""

import dataclasses
import functools
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import scipy.linalg

from equiqml._core import Array, is_traced
from equiqml.engine._gates import GateList
from equiqml.engine._labels import Wires, plain, wires_of
from equiqml.engine._powers import unknowns
from equiqml.engine._qnode_call import Call
from equiqml.engine._reading import prepared_state, to_sample_circuit
from equiqml.engine._recording import Recording, record
from equiqml.engine._samples import QUICK_COMPILATION
from equiqml.engine._symbols import symbols
from groups import require_memory

# An observable on more wires is measured term by term.
_WIDEST_SUM = 2
_CHUNK_ROWS, _CHUNK_ENTRIES = 128, 2**16
# Filling in a few matrices takes less time than optimising the code that does it.
_UNOPTIMISED = {"xla_backend_optimization_level": 0}


def _as_traced(array: Array) -> Array:
    return array


# Symbols compile faster and pass through NumPy's functions. JAX's own tracers pass through JAX's.
STAND_INS = (symbols, _as_traced)


@dataclasses.dataclass(frozen=True, eq=False)
class Trace:
    """`arrays(params, inputs)` gives the shared values, each sample's values and its start.

    The QNode's outputs are the expectations of `observables`, times `weights`.
    """

    arrays: Callable[[dict, Array], tuple[Array, Array, Array]]
    circuit: GateList
    observables: list[tuple[tuple[int, ...], np.ndarray | None]]
    weights: np.ndarray


def traces(call: Call, params: dict, x: Array) -> Iterator[Trace | Exception]:
    """Each way to trace the QNode, fastest first, or why it failed."""
    for stand_ins in itertools.product(STAND_INS, repeat=2):
        try:
            with warnings.catch_warnings(action="ignore"):
                trace = _trace(call, params, x, *stand_ins)
        except Exception as error:  # user code refuses unknown numbers in any number of ways
            yield error
        else:
            yield trace


def measured_wires(measurement: Any, used: Wires, device: Any) -> Wires:
    """A measurement that names no wires reads all, in the order that PennyLane's simulators use."""
    numbered = tuple(range(len(used)))
    everything = plain(tuple(device.wires or ())) or (numbered if {*used} == {*numbered} else used)
    return wires_of(measurement) or everything


def _trace(call: Call, params: dict, x: Array, for_params: Any, for_x: Any) -> Trace:
    found: list[tuple[GateList, Any, Any]] = []

    def read(params: dict, x: Array) -> tuple[Array, Array, Array]:
        def reads_sample(operation: Any) -> bool:
            # Only what depends on the sample is traced by `vmap`.
            return any(type(tracer) is type(x) for tracer in unknowns(operation))

        run = functools.partial(record, call.qnode)
        recording = call.apply(run, jax.tree.map(for_params, params), for_x(x))
        if recording.remarks:
            raise ValueError("Its device adds noise or transforms of its own.")
        used = tuple(dict.fromkeys([*recording.mentioned, *_all_wires(recording.measurements)]))
        wires = [measured_wires(each, used, call.qnode.device) for each in recording.measurements]
        keep = tuple(dict.fromkeys(wire for each in wires for wire in each))
        inputs, vector = _take_start(recording, reads_sample)
        circuit, values = to_sample_circuit(recording, inputs, keep, True, reads_sample)
        number = dict(zip(keep, circuit.outputs, strict=True))
        parts = list(map(_terms, recording.measurements, wires))
        observables = [(tuple(map(number.get, on)), m) for terms, _ in parts for on, m in terms]
        weights = scipy.linalg.block_diag(*(weights for _, weights in parts))
        found.append((circuit._replace(values=None), observables, weights))
        return circuit.values, values, vector

    def for_all(function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.vmap(function, (None, 0), (None, 0, 0))

    # Traced for one sample, so that another number of samples does not run the QNode again.
    @jax.jit
    def for_one(params: dict, x: Array) -> tuple[Array, Array, Array]:
        shared, values, vectors = for_all(read)(params, x[None])
        return shared, values[0], vectors[0]

    jax.eval_shape(for_one, params, x)
    return Trace(_in_chunks(for_all(for_one)), *found[0])


def _in_chunks(function: Callable[..., Any]) -> Callable[..., Any]:
    """Concrete samples go in chunks of one size, so that one compilation serves any number."""
    traced = jax.jit(function)
    quick = jax.jit(function, compiler_options=QUICK_COMPILATION | _UNOPTIMISED)

    def arrays(params: dict, inputs: Array) -> tuple[Array, Array, Array]:
        if is_traced(params, inputs):
            return traced(params, inputs)
        count, size = len(inputs), int(np.clip(_CHUNK_ENTRIES // inputs[0].size, 1, _CHUNK_ROWS))
        rows = np.arange(-(-count // size) * size).reshape(-1, size) % count
        shared, *own = zip(*jax.device_get([quick(params, inputs[r]) for r in rows]), strict=True)
        values, vectors = (np.concatenate(parts)[:count] for parts in own)
        return shared[0], values, vectors

    return arrays


def _all_wires(measurements: list[Any]) -> Iterator[Any]:
    return (wire for each in measurements for wire in wires_of(each))


def _take_start(recording: Recording, reads_sample: Callable[[Any], bool]) -> tuple[Wires, Array]:
    """Take out a first `StatePrep`, whose matrix would be far larger than its state."""
    for index, (position, operation, wires, is_direct) in enumerate(recording.preparations):
        before = {wire for earlier in recording.instructions[:position] for wire in earlier.wires}
        is_start = isinstance(operation, qml.StatePrep) and is_direct and before.isdisjoint(wires)
        if is_start and (reads_sample(operation) or len(wires) > _WIDEST_SUM):
            del recording.instructions[position]
            recording.preparations[index:] = [
                later._replace(position=later.position - 1)
                for later in recording.preparations[index + 1 :]
            ]
            return wires, prepared_state(operation)
    return (), jnp.ones(1, complex)


def _terms(measurement: Any, wires: Wires) -> tuple[list[tuple[Wires, Any]], np.ndarray]:
    """What to measure, and the matrix that takes those columns to the measurement's own."""
    observable = measurement.obs
    if isinstance(measurement, qml.measurements.ProbabilityMP):
        if observable is None and measurement.mv is None:
            require_memory("The outcomes of `qml.probs`", 4 ** len(wires), itemsize=8)
            return [(wires, None)], np.eye(2 ** len(wires))
    elif isinstance(measurement, qml.measurements.ExpectationMP) and observable is not None:
        if any(True for _ in unknowns(observable)):
            raise ValueError("Its observable depends on its arguments.")
        weights, terms = [1.0], [observable]
        if len(wires) > _WIDEST_SUM and isinstance(observable, qml.ops.Sum | qml.ops.SProd):
            weights, terms = observable.terms()
        with jax.core.eval_context():
            matrices = [_matrix(term, wires[:1]) for term in terms]
        return matrices, np.real(np.array(weights, complex))[:, None]
    raise ValueError(f"It returns {type(measurement).__name__.removesuffix('MP')} of this kind.")


def _matrix(observable: Any, default: Wires) -> tuple[Wires, np.ndarray]:
    """The observable's wires, and its matrix or only its diagonal."""
    if not (wires := wires_of(observable)):
        return default, np.ones(2) * np.real(qml.matrix(observable, wire_order=[0])[0, 0])
    if observable.pauli_rep is not None:
        matrix = observable.pauli_rep.to_mat(observable.wires, format="csr")
    elif observable.has_matrix:
        matrix = scipy.sparse.csr_array(np.asarray(observable.matrix(), complex))
    else:
        matrix = observable.sparse_matrix()
    if matrix.count_nonzero() == np.count_nonzero(diagonal := matrix.diagonal()):
        return wires, diagonal.real.astype(float)
    require_memory(f"The matrix of an observable on {len(wires)} wires", 4 ** len(wires))
    return wires, matrix.toarray().astype(complex)
