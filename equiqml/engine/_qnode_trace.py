"""The ways to make a QNode a JAX function of its parameters and a batch of samples.

PennyLane is loaded with this module, so import it inside a function.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import scipy.linalg
from jax.experimental import checkify

from equiqml._core import Array, is_traced
from equiqml.engine._dependence import Dependence
from equiqml.engine._gates import GateList
from equiqml.engine._interception import Rewrite
from equiqml.engine._labels import Wires, wires_of
from equiqml.engine._lock import using_pennylane
from equiqml.engine._powers import has_traced_values, unknowns
from equiqml.engine._qnode_call import Call, measured_wires
from equiqml.engine._reading import prepared_state, to_sample_circuit
from equiqml.engine._recording import Recording, as_the_device_runs, read_tape, record
from equiqml.engine._samples import QUICK_COMPILATION, sample_expectations
from equiqml.engine._symbols import symbols
from groups import require_memory

# An observable on more wires is measured term by term.
_WIDEST_SUM = 2
_CHUNK_ROWS, _CHUNK_ENTRIES, _CHUNK_STATES = 128, 2**16, 2**18
# Filling in a few matrices takes less time than optimising the code that does it.
_UNOPTIMISED = {"xla_backend_optimization_level": 0}
# Part of the key of `jax.jit`, so that the user's own compiled functions keep their own QNodes.
_REWRITTEN, _TRACES = jax.make_user_context(None), itertools.count()


def _as_traced(array: Array) -> Array:
    return array


# Symbols compile faster and pass through NumPy's functions. JAX's own tracers pass through JAX's.
STAND_INS = (symbols, _as_traced)


@dataclasses.dataclass(frozen=True, eq=False)
class Trace:
    """A function of the parameters and a batch of samples that JAX can transform.

    Attributes:
        outputs: Gives (N, M).
        clamped: Gives the concrete samples for which JAX moved an index into range.
        is_one_circuit: Whether the outputs are expectation values of the QNode's tape.
        clips: Whether training keeps noise probabilities in range.
        is_slow: Whether it runs on PennyLane's simulator.
    """

    outputs: Callable[[dict, Array], Array]
    clamped: Callable[[dict, Array], Sequence[int]]
    is_one_circuit: bool = False
    clips: bool = False
    is_slow: bool = False


class _Measured(NamedTuple):
    """Gates without values. The outputs are the observables' expectations, times `weights`."""

    circuit: GateList
    observables: list[tuple[tuple[int, ...], np.ndarray | None]]
    weights: np.ndarray
    # How many outputs each measurement has.
    widths: list[int]

    @classmethod
    def of(
        cls, recording: Recording, device: Any, clip: bool, reads_sample: Callable[[Any], bool]
    ) -> tuple["_Measured", tuple[Array, Array, Array]]:
        """Also the shared values, the sample's own values and its first state."""
        used = tuple(dict.fromkeys([*recording.mentioned, *_all_wires(recording.measurements)]))
        wires = [measured_wires(each, used, device) for each in recording.measurements]
        keep = tuple(dict.fromkeys(wire for each in wires for wire in each))
        inputs, vector = _take_start(recording, reads_sample)
        circuit, values = to_sample_circuit(recording, inputs, keep, clip, reads_sample)
        number = dict(zip(keep, circuit.outputs, strict=True))
        terms, weights = zip(*map(_terms, recording.measurements, wires), strict=True)
        observables = [(tuple(map(number.__getitem__, on)), m) for each in terms for on, m in each]
        widths = [each.shape[1] for each in weights]
        measured = cls(
            circuit._replace(values=None), observables, scipy.linalg.block_diag(*weights), widths
        )
        return measured, (circuit.values, values, vector)

    def outputs(self, shared: Array, values: Array, vectors: Array) -> Array:
        circuit, starts = (
            self.circuit._replace(values=shared),
            vectors if self.circuit.inputs else None,
        )
        return sample_expectations(circuit, values, self.observables, starts) @ self.weights


def ways_to_trace(call: Call, params: dict, x: Array) -> list[Callable[[], Trace]]:
    """Fastest first."""
    # A symbol adds as a number does, where booleans do not.
    for_x = STAND_INS[x.dtype == bool :]
    circuits = itertools.product(STAND_INS, for_x) if call.is_qnode else ()
    return [
        *(functools.partial(_as_circuit, call, params, x, *stand_ins) for stand_ins in circuits),
        functools.partial(_on_our_simulator, call, params, x),
        functools.partial(_on_pennylane, call, params, x),
    ]


def _as_circuit(call: Call, params: dict, x: Array, for_params: Any, for_x: Any) -> Trace:
    """One circuit for all samples, whose matrices are functions of the arguments."""
    found: list[tuple[_Measured, bool]] = []

    @using_pennylane()
    def read(params: dict, x: Array, clip: bool) -> tuple[Array, Array, Array]:
        def reads_sample(operation: Any) -> bool:
            # Only what depends on the sample is traced by `vmap`.
            return any(type(tracer) is type(x) for tracer in unknowns(operation))

        run = functools.partial(record, call.qnode)
        with jax.numpy_rank_promotion("allow"):
            recording = call.apply(run, jax.tree.map(for_params, params), for_x(x))
        if recording.remarks:
            raise ValueError("Its device adds noise or transforms of its own.")
        measured, arrays = _Measured.of(recording, call.qnode.device, clip, reads_sample)
        noise = [
            each for each, _ in recording.instructions if isinstance(each, qml.operation.Channel)
        ]
        found.append((measured, any(map(has_traced_values, noise))))
        return arrays

    def for_all(function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.vmap(function, (None, 0), (None, 0, 0))

    def traced(clip: bool) -> Callable[..., Any]:
        # Traced for one sample, so that another number of samples does not run the QNode again.
        @jax.jit
        def for_one(params: dict, x: Array) -> tuple[Array, Array, Array]:
            shared, values, vectors = for_all(functools.partial(read, clip=clip))(params, x[None])
            return shared, values[0], vectors[0]

        jax.eval_shape(for_one, params, x)
        return for_one

    training = traced(clip=True)
    measured, clips = found[0]
    # What is reported is never clipped: a probability that is out of range gives NaN.
    reported = traced(clip=False) if clips else training
    rows = _CHUNK_ENTRIES // x.size
    arrays = _in_chunks(jax.jit(for_all(training)), for_all(reported), rows, _UNOPTIMISED)

    clamped = (lambda *_: ()) if for_x is symbols else _clamped(reported, params, x)
    return Trace(
        lambda *given: measured.outputs(*arrays(*given)), clamped, is_one_circuit=True, clips=clips
    )


def _on_our_simulator(call: Call, params: dict, x: Array) -> Trace:
    dependence = Dependence()

    def rewrite(qnode: Any) -> Any:
        return _simulated(call.exact(qnode), qnode.device, dependence)

    jax.eval_shape(jax.vmap(_for_one(call, rewrite), (None, 0)), params, x[None])
    dependence.settled = True
    return _as_function(call, params, x, rewrite)


def _on_pennylane(call: Call, params: dict, x: Array) -> Trace:
    def rewrite(qnode: Any) -> Any:
        # Lightning is called on the host, and has first derivatives at most.
        if qnode.device.name.startswith("lightning."):
            device = qml.device("default.qubit", wires=qnode.device.wires)
            qnode = qml.set_shots(qnode, None).update(
                device=device, diff_method="best", device_vjp=False
            )
        return call.judged(qnode)

    return dataclasses.replace(_as_function(call, params, x, rewrite), is_slow=True)


@qml.transform
def _simulated(tape: Any, device: Any, dependence: Dependence) -> Any:
    recording = read_tape(as_the_device_runs(tape, device), Recording())
    reads_sample = dependence.test_for([operation for operation, _ in recording.instructions])
    measured, (shared, values, vector) = _Measured.of(recording, device, False, reads_sample)
    row = jnp.asarray(measured.outputs(shared, values[None], vector[None])[0])
    parts = jnp.split(row, np.cumsum(measured.widths)[:-1])
    results = tuple(part if len(part) > 1 else part[0] for part in parts)
    return [], lambda _: results if len(results) > 1 else results[0]


def _for_one(call: Call, rewrite: Rewrite) -> Callable[[dict, Array], Array]:
    """The function as JAX traces it, with each of its QNodes rewritten."""
    key = next(_TRACES)

    @jax.jit
    def for_one(params: dict, x: Array) -> Array:
        with _REWRITTEN(key), jax.numpy_rank_promotion("allow"):
            return jnp.real(call.result(params, x, rewrite))

    return for_one


def _as_function(call: Call, params: dict, x: Array, rewrite: Rewrite) -> Trace:
    for_one = _for_one(call, rewrite)

    def for_all(params: dict, inputs: Array) -> tuple[None, Array]:
        return None, jax.vmap(for_one, (None, 0))(params, inputs)

    jax.eval_shape(for_one, params, x)
    rows = _CHUNK_STATES // max(call.observed.entries, x.size)
    run = _in_chunks(jax.jit(for_all), for_all, rows, {})
    return Trace(lambda *given: run(*given)[1], _clamped(for_one, params, x))


def _clamped(for_one: Callable[..., Any], params: dict, x: Array) -> Callable[..., Sequence[int]]:
    """Finds the samples that index an array out of range. XLA drops the rest of the work."""

    def is_clamped(params: dict, x: Array) -> Array:
        error, _ = checkify.checkify(for_one, checkify.index_checks)(params, x)
        return jnp.any(jnp.array([f.any() for f in jax.tree.leaves(error) if f.dtype == bool]))

    is_sample = [False] * len(jax.tree.leaves(params)) + [True]
    if not _has_computed_index(jax.make_jaxpr(for_one)(params, x).jaxpr, is_sample):
        return lambda *_: ()
    run = _in_chunks(
        None,
        lambda *given: (None, jax.vmap(is_clamped, (None, 0))(*given)),
        _CHUNK_ENTRIES // x.size,
        _UNOPTIMISED,
    )
    return lambda params, inputs: np.flatnonzero(run(params, inputs)[1]).tolist()


def _has_computed_index(jaxpr: Any, varies: list[bool]) -> bool:
    """Whether an index may depend on the inputs of the jaxpr that vary."""
    varying = {id(var) for var, flag in zip(jaxpr.invars, varies, strict=True) if flag}
    for step in jaxpr.eqns:
        flags = [id(var) in varying for var in step.invars]
        if not any(flags):
            continue
        varying.update(map(id, step.outvars))
        if step.primitive.name in ("gather", "dynamic_slice") and any(flags[1:]):
            return True
        for inner in jax.extend.core.jaxprs_in_params(step.params):
            is_call = step.primitive.name == "jit"
            if _has_computed_index(inner, flags if is_call else [True] * len(inner.invars)):
                return True
    return False


def _in_chunks(
    traced: Any, concrete: Callable[..., Any], rows: int, options: dict
) -> Callable[..., Any]:
    """Concrete samples go in chunks of one size, so that one compilation serves any number.

    Both functions give something that the samples share, and then arrays with a row for each.
    """
    quick = jax.jit(concrete, compiler_options=QUICK_COMPILATION | options)
    size = int(np.clip(rows, 1, _CHUNK_ROWS))

    def run(params: dict, inputs: Array) -> tuple[Array, ...]:
        if is_traced(params, inputs):
            return traced(params, inputs)
        count = len(inputs)
        chunks = np.arange(-(-count // size) * size).reshape(-1, size) % count
        shared, *own = zip(*jax.device_get([quick(params, inputs[r]) for r in chunks]), strict=True)
        return shared[0], *(np.concatenate(parts)[:count] for parts in own)

    return run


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
