"""The static part of a circuit layer: a quantum function and its wires."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import Any, Self

import jax
import numpy as np

from equiqml._core import double_precision, is_traced
from equiqml.engine._gates import GateList, light_cone
from equiqml.engine._labels import read_labels


@dataclasses.dataclass(frozen=True)
class Program:
    """A quantum function of one argument, from the wires `wires` to the wires `keep`.

    `unitary_wires` is the size of the state vector that simulates it, or None if it is noisy.
    """

    qfunc: Callable[[Any], Any]
    wires: tuple[Hashable, ...]
    keep: tuple[Hashable, ...]
    unitary_wires: int | None = None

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
        return cls(qfunc, wires, keep)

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
            double_precision(found[0]._require_repeatable)(params)
        return found[0]

    def operations(self, argument: Any) -> list[Any]:
        """The PennyLane operations that the function applies."""
        from equiqml.engine._reading import trace

        return [operation for operation, _ in trace(self.qfunc, argument).instructions]

    def circuit(self, argument: Any, clip: bool = True) -> GateList:
        """The gates. Concrete values are checked; traced probabilities are clipped, or give NaN."""
        from equiqml.engine._reading import to_circuit, trace

        return to_circuit(trace(self.qfunc, argument), self.wires, self.keep, clip)

    def review(self, argument: Any) -> None:
        """Warn of what `read` would, for a function whose argument was not known until now."""
        from equiqml.engine._interface import end_wires
        from equiqml.engine._reading import trace

        end_wires(trace(self.qfunc, argument), self.wires, None, strict=False)

    def _require_repeatable(self, argument: Any) -> None:
        first, second = self.circuit(argument), self.circuit(argument)
        shapes = [(len(c.values), [gate.wires for gate in c.gates]) for c in (first, second)]
        if shapes[0] != shapes[1] or np.abs(first.values - second.values).max() > 1e-12:
            raise ValueError(
                "`qfunc` applies other gates at each call, so it is not one channel. Draw random "
                "numbers outside it, or model the randomness with a noise channel."
            )

    def fault(self, argument: Any) -> str | None:
        """Why a concrete argument gives no channel, or None if it gives one."""
        try:
            double_precision(lambda concrete: self.circuit(concrete).inputs)(argument)
        except ValueError as error:
            return str(error)
        return None
