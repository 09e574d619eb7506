"""The static part of a circuit layer: a quantum function and its wires."""

import contextlib
import dataclasses
import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, Self

import jax
import numpy as np

from equiqml._core import Array, double_precision, is_traced
from equiqml.engine._gates import GateList, light_cone
from equiqml.engine._labels import read_labels
from equiqml.engine._noise import into_range
from equiqml.engine._simulation import frobenius_sq, ptm, pull_back, push_forward


@dataclasses.dataclass(frozen=True)
class Program:
    """A quantum function of one argument, from the wires `wires` to the wires `keep`.

    Attributes:
        unitary_wires: The size of the state vector that simulates it, or None if it is noisy.
        declared: The digests of the floats that it reads and that were chosen before the data.
        contents: A hash of the variables that it reads. Compiled code is kept for equal programs.
    """

    qfunc: Callable[[Any], Any]
    wires: tuple[Hashable, ...]
    keep: tuple[Hashable, ...]
    unitary_wires: int | None = None
    declared: frozenset[str] = frozenset()
    contents: int = 0

    @classmethod
    def unread(cls, qfunc: Any, wires: Any, keep: Any = None) -> Self:
        """Check the function and the wire labels, without calling the function."""
        from equiqml.engine._recording import check_function

        check_function(qfunc)
        wires = read_labels("wires", wires)
        keep = wires if keep is None else keep
        if not wires or not keep:
            raise ValueError("`wires` and `keep` must each name at least one wire.")
        try:
            hash(qfunc)
        except TypeError:
            # JAX hashes the static part of a layer, and a partial hashes by identity.
            qfunc = functools.partial(qfunc)
        return cls(qfunc, wires, keep).current()

    @classmethod
    def read(cls, qfunc: Any, params: Any, wires: Any, keep: Any, strict: bool = True) -> Self:
        """Run the function once, and refuse it if it gives no channel at `params`."""
        from equiqml.engine._interface import end_wires
        from equiqml.engine._reading import to_circuit, trace

        found = []

        def run(argument: Any) -> None:
            recorded = trace(qfunc, argument)
            ends = end_wires(recorded, wires, keep, is_read=True, strict=strict)
            program = cls.unread(qfunc, *ends)
            circuit = light_cone(to_circuit(recorded, program.wires, program.keep, clip=True))
            used = set(circuit.inputs + circuit.outputs).union(*(g.wires for g in circuit.gates))
            unitary = all(gate.is_unitary for gate in circuit.gates)
            found.append(dataclasses.replace(program, unitary_wires=len(used) if unitary else None))

        if is_traced(params):
            jax.eval_shape(run, params)
        else:
            double_precision(run)(params)
            found[0].require_repeatable(params)
        return found[0]

    def declaring(self, fixed: Mapping[str, Any] | None, digests: Iterable[str] = ()) -> Self:
        """The program, with these variables declared as chosen before the data."""
        from equiqml.engine._variables import declared_by

        declared = declared_by(fixed or {}, self.qfunc, ()).union(digests)
        return dataclasses.replace(self, declared=declared)

    def current(self) -> Self:
        """The program with its variables as they are now."""
        return dataclasses.replace(self, contents=hash(tuple(self._variables().contents)))

    def uncounted(self) -> str | None:
        """Why a certificate that counts the argument would miss some numbers."""
        from equiqml.engine._variables import uncounted_message

        return uncounted_message(self._variables().undeclared(self.declared))

    @property
    def shots(self) -> set[Any]:
        """PennyLane's `Shots`, if the function is a QNode."""
        return {self.qfunc.shots} if hasattr(self.qfunc, "shots") else set()

    def pull_back(self, argument: Any, effects: Array, read: tuple[int, ...] | None) -> Array:
        """φ†(M), for effects on the outputs at the positions `read`, or on all."""
        return self._evaluate(pull_back, read, argument, effects)

    def push_forward(self, argument: Any, states: Array) -> Array:
        return self._evaluate(push_forward, None, argument, states)

    def push_forward_each(self, arguments: Array, states: Array) -> Array:
        """Row n of `arguments` on density matrix n. One that gives no channel gives NaN."""
        return double_precision(_push_forward_each)(self.current(), arguments, states)

    def ptm(self, argument: Any) -> Array:
        return self._evaluate(ptm, None, argument)

    def frobenius_sq(self, argument: Any) -> Array:
        return self._evaluate(frobenius_sq, None, argument)

    def into_range(self, argument: Any) -> Any:
        """The argument, with any noise probability that is out of range moved back."""
        from equiqml.engine._reading import trace

        if self.fault(argument) is None:
            return argument
        return into_range(functools.partial(trace, self.qfunc), argument)

    def circuit(self, argument: Any, clip: bool = True) -> GateList:
        """The gates. Concrete values are checked; traced probabilities are clipped, or give NaN."""
        from equiqml.engine._reading import to_circuit, trace

        return to_circuit(trace(self.qfunc, argument), self.wires, self.keep, clip)

    def review(self, argument: Any) -> None:
        """Warn of what `read` would, for a function whose argument was not known until now."""
        from equiqml.engine._interface import end_wires
        from equiqml.engine._reading import trace

        end_wires(trace(self.qfunc, argument), self.wires, None, strict=False)

    @double_precision
    def require_repeatable(self, argument: Any) -> None:
        """Refuse a random function. A zero in the argument could hide what it draws."""
        from equiqml.engine._reading import outline

        if self._is_built_in:
            return
        moved = jax.tree.map(lambda leaf: np.where(leaf == 0, 0.1, leaf), argument)

        def read() -> list[Any]:
            for each in (moved, argument):
                with contextlib.suppress(ValueError, LookupError):
                    return outline(self.circuit(each))
            return []

        self._variables().require_repeatable(read)

    def _evaluate(self, function: Callable[..., Array], read: Any, *arguments: Any) -> Array:
        # Under `jax.grad` alone PennyLane takes tracers for numbers, and fails to check them.
        if is_traced(arguments):
            return _evaluate_traced(function, self.current(), read, *arguments)
        return double_precision(_evaluate)(function, self, read, *arguments)

    @property
    def _is_built_in(self) -> bool:
        function = getattr(self.qfunc, "func", self.qfunc)
        return str(getattr(function, "__module__", "")).startswith("equiqml.")

    def _variables(self) -> Any:
        from equiqml.engine._variables import Variables

        if self._is_built_in:
            return Variables()
        with contextlib.suppress(TypeError, ValueError):
            return Variables.of(self.qfunc, list(inspect.signature(self.qfunc).parameters)[:1])
        return Variables.of(self.qfunc)

    def fault(self, argument: Any) -> str | None:
        """Why a concrete argument gives no channel, or None if it gives one."""
        try:
            double_precision(lambda concrete: self.circuit(concrete).inputs)(argument)
        except (ValueError, LookupError) as error:
            return str(error)
        return None

    def faulty_row(self, arguments: np.ndarray) -> int | None:
        """A trace checks no range, so this tries the rows with the least and the greatest entry."""
        rows = {int(arguments.min(axis=1).argmin()), int(arguments.max(axis=1).argmax())}
        return next((row for row in sorted(rows) if self.fault(arguments[row])), None)


def _evaluate(
    function: Callable[..., Array], program: Program, read: Any, argument: Any, *arrays: Array
) -> Array:
    circuit = program.circuit(argument)
    if read is not None:
        circuit = circuit._replace(outputs=tuple(circuit.outputs[i] for i in read))
    return function(circuit, *arrays)


_evaluate_traced = jax.jit(_evaluate, static_argnums=(0, 1, 2))


@functools.partial(jax.jit, static_argnums=0)
def _push_forward_each(program: Program, arguments: Array, states: Array) -> Array:
    def one(argument: Array, state: Array) -> Array:
        return push_forward(program.circuit(argument, clip=False), state[None])[0]

    return jax.vmap(one)(arguments, states)
