"""Calling a user's QNode, or a function that calls QNodes, through PennyLane itself.

That is the judge of every faster reading. PennyLane is loaded with this module, so import it
inside a function.
"""

import contextlib
import dataclasses
import functools
import gc
import inspect
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import jax
import numpy as np
import pennylane as qml

from equiqml._core import ACCUMULATED, Array
from equiqml.engine._execution import Execute, WithNoise, executed
from equiqml.engine._interception import Rewrite, as_only_device, rewriting
from equiqml.engine._labels import Wires, plain, wires_of
from equiqml.engine._lock import using_pennylane
from equiqml.engine._powers import has_traced_values
from equiqml.engine._recording import as_the_device_runs, in_double_precision
from groups import TooLargeError, require_memory

# For each wire, the entries of the state on PennyLane's devices that hold all of it.
_ENTRIES = {"default.mixed": 4, "default.qubit": 2, "reference.qubit": 2, "lightning.qubit": 2}
# Part of JAX's cache keys, or a trace of the exact QNodes would stand in for those with shots.
_IS_JUDGED = jax.make_user_context(None)


@dataclasses.dataclass
class Observed:
    """What the QNodes have shown so far: their shots, and the entries of the largest state."""

    shots: set[Any] = dataclasses.field(default_factory=set)
    entries: int = 1


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    """A function of `params` and one sample. With `is_batched`, it gets a batch of that one."""

    function: Any
    signature: inspect.Signature
    names: tuple[str, ...]
    sample_name: str
    fixed: Mapping[str, Any]
    is_batched: bool = False
    observed: Observed = dataclasses.field(default_factory=Observed)

    @classmethod
    def of(cls, function: Any, names: tuple[str, ...], fixed: Mapping[str, Any]) -> "Call":
        """Of `fixed`, it keeps those that name an argument."""
        if not callable(function):
            raise TypeError(
                "`function` must be a QNode or a function that calls QNodes, but got "
                f"{type(function).__name__}."
            )
        signature = inspect.signature(function)
        takes_any = any(p.kind == p.VAR_KEYWORD for p in signature.parameters.values())
        fixed = {name: v for name, v in fixed.items() if takes_any or name in signature.parameters}
        if twice := [name for name in names if name in fixed]:
            raise ValueError(f"{twice} cannot be both in `params` and in `fixed`.")
        return cls(
            _unwrapped(function), signature, names, _sample_name(signature, names, fixed), fixed
        )

    @property
    def is_qnode(self) -> bool:
        return isinstance(self.function, qml.QNode)

    @functools.cached_property
    def qnode(self) -> Any:
        """The QNode without shots, where the function is one."""
        if not self.is_qnode:
            raise ValueError("The model is a function around QNodes, so it is not one circuit.")
        return self.exact(self.function)

    def exact(self, qnode: Any) -> Any:
        """The QNode without shots, for any kind of array."""
        self.observed.shots.add(qnode.shots)
        changed = qnode.update(interface="auto", diff_method="best")
        if qnode.shots:
            changed = qml.set_shots(changed.update(mcm_method=None), None)
        return _without_batch(changed)

    def judged(self, qnode: Any) -> Any:
        """The exact QNode, which refuses a state that is too large."""
        defers = qnode.execute_kwargs["mcm_method"] != "tree-traversal"
        return _guarded(self.exact(qnode), qnode.device, self.observed, defers)

    def apply(self, function: Callable[..., Any], params: dict, x: Any) -> Any:
        """`function`, given the arguments. They go by position, as `jax.vmap` needs them."""
        given = {name: params[name] for name in self.names} | dict(self.fixed)
        given[self.sample_name] = _as_batch(x) if self.is_batched else x
        leading = []
        for p in self.signature.parameters.values():
            is_given = p.kind == p.POSITIONAL_OR_KEYWORD and p.name in given
            if not (is_given or p.kind == p.POSITIONAL_ONLY):
                break
            leading.append(given.pop(p.name, p.default))
        return function(*leading, **given)

    def tape(self, params: dict, x: Any, level: str = "user") -> Any:
        """What the QNode applies and measures, by default as its device runs it."""
        with using_pennylane():
            tape = self.apply(qml.workflow.construct_tape(self.qnode, level=level), params, x)
        return as_the_device_runs(tape, self.qnode.device) if level == "user" else tape

    def concretely(self, function: Callable[[dict, Any], Any], params: dict, x: Any) -> Any:
        """`function(params, x)` in double precision, on the first kind of array that it takes."""
        errors = []
        asks_for_jax = self.is_qnode and self.function.interface.startswith("jax")
        with (
            using_pennylane(),
            jax.enable_x64(True),
            jax.core.eval_context(),
            jax.numpy_rank_promotion("allow"),
            jax.disable_jit(not self.is_qnode),
            np.errstate(all="ignore"),
        ):
            for like in interfaces(*(("jax", "numpy") if asks_for_jax else ("numpy", "jax"))):
                try:
                    return _called(function, like, (params, x))
                except (TypeError, AttributeError) as error:
                    errors.append(error)
        raise errors[0]

    def parts(self, params: dict, x: Any, rewrite: Rewrite | None = None) -> list[Array]:
        """The arrays that the function returns when each of its QNodes is rewritten."""
        is_judged, rewrite = rewrite is None, rewrite or self.judged
        with using_pennylane():
            if self.is_qnode:
                return _leaves(self.apply(rewrite(self.function), params, x))
            with rewriting(rewrite), _IS_JUDGED(is_judged):
                return _leaves(self.apply(self.function, params, x))

    def result(self, params: dict, x: Any, rewrite: Rewrite | None = None) -> Array:
        """The outputs as one vector."""
        parts = self.parts(params, x, rewrite)
        return qml.math.concatenate([qml.math.reshape(part, (-1,)) for part in parts])

    def outputs(
        self,
        params: dict,
        inputs: Array,
        rows: Iterable[int] | None = None,
        rewrite: Rewrite | None = None,
    ) -> np.ndarray:
        """(rows, M), one sample at a time. One that gives no real numbers is refused."""
        found: list[np.ndarray] = []
        result = functools.partial(self.result, rewrite=rewrite)
        for row in range(len(inputs)) if rows is None else rows:
            with naming_row(row):
                values = np.asarray(self.concretely(result, params, inputs[row]))
                if not np.isfinite(values).all() or np.abs(values.imag).max() > ACCUMULATED:
                    raise ValueError(f"It returns {values}.")
                if found and values.shape != found[0].shape:
                    raise ValueError(f"It returns {len(values)} outputs, not {len(found[0])}.")
            found.append(values.real.astype(float))
        return np.array(found)

    def for_samples_like(self, params: dict, inputs: Array) -> "Call":
        """This call, or if the function was written for batches, the one that makes a batch."""
        with contextlib.suppress(Exception):
            if not self.is_qnode:
                self.concretely(self.parts, params, inputs[0])
                return self
            tape = self.concretely(functools.partial(self.tape, level="top"), params, inputs[0])
            if tape.batch_size in (None, 1):
                return self
        batched = dataclasses.replace(self, is_batched=True)
        for pair in (inputs[[0, -1]], inputs[[0, 0]]):  # the last sample may be a bad one
            with contextlib.suppress(ValueError):
                apart, together = batched.outputs(params, pair), self.outputs(params, pair[None])[0]
                if together.size == apart.size:
                    break
        else:
            return self
        if not np.allclose(np.sort(together), np.sort(apart, None), 0, ACCUMULATED):
            raise ValueError(
                "The function's output for a sample depends on the other samples of its batch, so "
                "it is no model of one sample. Fix such statistics beforehand, or train them."
            )
        return batched


@contextlib.contextmanager
def on_device(execute: Execute, with_noise: WithNoise | None = None) -> Iterator[Rewrite]:
    """The rewrite that hands each circuit to `execute`, one of a broadcast at a time."""
    apart = qml.transforms.broadcast_expand
    with as_only_device(execute) as watched:
        yield lambda qnode: _handed_over(apart(qnode), qnode.device, watched, with_noise)


def measured_wires(measurement: Any, used: Wires, device: Any) -> Wires:
    """A measurement that names no wires reads all, in the order that PennyLane's simulators use."""
    numbered = tuple(range(len(used)))
    everything = plain(tuple(device.wires or ())) or (numbered if {*used} == {*numbered} else used)
    return wires_of(measurement) or everything


@contextlib.contextmanager
def naming_row(row: int) -> Iterator[None]:
    try:
        yield
    except TooLargeError:
        raise
    except Exception as error:  # user code refuses a sample in any number of ways
        cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
        raise ValueError(f"The QNode fails on row {row} of the samples. {cause}") from error


def interfaces(*first: str) -> list[str]:
    return [*first, "torch"] if "torch" in sys.modules else list(first)


def copy_as(like: str, value: Any) -> Array:
    """A copy, since a QNode may write to its arguments."""
    array = np.array(value)
    array = array.astype(float) if array.dtype.kind == "f" else array
    return array[()] if like == "numpy" else qml.math.array(array, like=like)


def _called(function: Callable[..., Any], like: str, arguments: tuple) -> Any:
    copies = functools.partial(jax.tree.map, functools.partial(copy_as, like), arguments)
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        return function(*copies())
    # JAX 0.10 keeps a NumPy array in single precision while a function compiled in that holds it.
    jax.clear_caches()
    gc.collect()
    return function(*copies())


def _as_batch(x: Any) -> Array:
    return x[None] if hasattr(x, "__getitem__") else np.array([x], object)


def _leaves(result: Any) -> list[Array]:
    """In the user's order, where JAX would sort the keys of a dict."""
    parts = jax.tree.leaves(result, is_leaf=lambda node: isinstance(node, dict))
    leaves = [x for p in parts for x in (_leaves(list(p.values())) if isinstance(p, dict) else [p])]
    if not leaves or any(isinstance(each, qml.measurements.MeasurementProcess) for each in leaves):
        raise ValueError(
            "It returns no numbers. Make a QNode of a quantum function, with "
            "`qml.QNode(function, qml.device('default.qubit'))`."
        )
    return leaves


def _unwrapped(function: Any) -> Any:
    """The QNode that `jax.jit` or `partial` wraps, which is read faster; or else the function."""
    if isinstance(function, jax.stages.Wrapped) and hasattr(function, "__wrapped__"):
        inner = _unwrapped(function.__wrapped__)
        return inner if isinstance(inner, qml.QNode) else function
    if isinstance(function, functools.partial):
        inner = _unwrapped(function.func)
        if isinstance(inner, qml.QNode):
            return inner.update(
                func=functools.partial(inner.func, *function.args, **function.keywords)
            )
    return function


def _sample_name(
    signature: inspect.Signature, names: Collection[str], fixed: Collection[str]
) -> str:
    listed = signature.parameters.values()
    named = {p.name: p.default for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    unknown = [name for name in names if name not in named]
    if unknown and not any(p.kind == p.VAR_KEYWORD for p in listed):
        raise ValueError(f"`params` names {unknown}, but the QNode's arguments are {list(named)}.")
    rest = {name: default for name, default in named.items() if name not in {*names, *fixed}}
    required = [name for name, default in rest.items() if default is inspect.Parameter.empty]
    left = required or [name for name, default in rest.items() if default is None]
    if len(left) != 1:
        raise ValueError(
            f"One required argument of the QNode must be left to take a sample, but `params` "
            f"leaves {left or 'none'}. Name the trained arguments there, and the others in `fixed`."
        )
    return left[0]


def _first(results: Any) -> Any:
    return results[0]


@qml.transform
def _without_batch(tape: Any) -> Any:
    return qml.transforms.broadcast_expand(tape) if tape.batch_size == 1 else ([tape], _first)


@qml.transform
def _guarded(tape: Any, device: Any, observed: Observed, defers: bool) -> Any:
    """Concrete JAX arrays go through NumPy, since JAX would compile each step of the simulation."""
    reads_all = device.name != "default.qubit" or not all(each.wires for each in tape.measurements)
    wires, later = len(device.wires or tape.wires) if reads_all else len(tape.wires), set[Any]()
    for operation in reversed(tape.operations) if defers else ():
        if isinstance(operation, qml.ops.MidMeasure):
            wires += operation.reset or operation.wires[0] in later
        later.update(operation.wires)
    entries = _ENTRIES.get(device.name, 1) ** wires
    remedy = "Use fewer wires, or for a wide register a `Model` of layers."
    require_memory(f"The state of a QNode on {wires} wires", entries, remedy=remedy)
    observed.entries = max(observed.entries, entries)
    if any(map(has_traced_values, [*tape.operations, *(each.obs for each in tape.measurements)])):
        return [tape], _first
    numbers = tape.get_parameters(trainable_only=False)
    is_jax = any(isinstance(number, jax.Array) for number in numbers)
    converted = tape.copy(operations=list(map(in_double_precision, tape.operations)))
    return [converted], (lambda r: jax.tree.map(jax.numpy.asarray, r[0])) if is_jax else _first


@qml.transform
def _handed_over(tape: Any, device: Any, execute: Execute, with_noise: WithNoise | None) -> Any:
    tape = as_the_device_runs(tape, device)
    everything = measured_wires(qml.probs(), plain(tuple(tape.wires)), device)
    measurements = [
        qml.probs(wires=everything)
        if type(each) is qml.measurements.ProbabilityMP and not each.wires
        else each
        for each in tape.measurements
    ]
    tape = tape.copy(measurements=measurements)
    # The noise comes first, since a derivative may take a gate apart.
    tapes, finish = with_noise(tape) if with_noise else ([tape], _first)
    found = [executed(each, execute) for each in tapes]
    return [], lambda _: finish([tuple(each) if len(each) > 1 else each[0] for each in found])
