"""The circuits that a function runs for one sample, and what it makes of their results."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np

from equiqml._core import DECOMPOSED, private_stream
from equiqml.devices._simulator import Simulator

_INSTEAD = "Run the function itself, and bound that with `holdout_bound(model, test, shots=100)`."


@dataclasses.dataclass(frozen=True)
class FunctionCircuits:
    """`tapes` are in the order of the calls, and `exact` has a list of arrays for each."""

    model: Any
    x: np.ndarray
    tapes: list[Any]
    exact: list[list[np.ndarray]]

    @classmethod
    def of(cls, model: Any, x: np.ndarray) -> Self:
        program, exact = model.program, dict[int, list[np.ndarray]]()

        def simulate(number: int, tape: Any) -> list[np.ndarray]:
            results = Simulator()(tape)
            exact[number] = [*map(np.asarray, results if isinstance(results, tuple) else [results])]
            return exact[number]

        expected = program.outputs(model.params, x[None])[0]
        tapes, outputs = program.run_through(simulate, model.params, x)
        if not np.allclose(outputs, expected, DECOMPOSED, DECOMPOSED):
            raise ValueError("A QNode's device changes its result, so the model has no circuits.")
        if not tapes:
            raise ValueError("The function calls no QNode on this sample, so it has no circuits.")
        found = cls(model, x, tapes, [exact[number] for number in range(len(tapes))])
        # A function that feeds one circuit's results to the next is refused before any is run.
        others = private_stream("other results").uniform(0.1, 0.9, found.width)
        found.outputs(others)
        return found

    @property
    def width(self) -> int:
        """How many numbers the circuits give together."""
        return sum(result.size for results in self.exact for result in results)

    def outputs(self, estimates: np.ndarray) -> np.ndarray:
        """(M,): what the function returns if its QNodes give these numbers, one after another."""
        numbers = iter(estimates)
        given = [
            [np.fromiter(numbers, float, each.size).reshape(each.shape) for each in results]
            for results in self.exact
        ]

        def answer(number: int, tape: Any) -> list[np.ndarray]:
            if self._outlines[number : number + 1] != [_outline(tape)]:
                raise ValueError(
                    "The function's circuits depend on the results of its earlier ones, so they "
                    f"cannot be planned in advance. {_INSTEAD}"
                )
            return given[number]

        return self.model.program.run_through(answer, self.model.params, self.x)[1]

    @functools.cached_property
    def _outlines(self) -> list[Any]:
        return list(map(_outline, self.tapes))


def _outline(tape: Any) -> list[Any]:
    operators = [*tape.operations, *(each.obs for each in tape.measurements if each.obs)]
    gates = [(each.name, each.wires, getattr(each, "z", None)) for each in operators]
    numbers = [np.asarray(number).tobytes() for each in operators for number in each.data]
    return [gates, numbers, [each.wires for each in tape.measurements]]
