"""Which gates of a function's QNodes depend on the sample.

Within the user's own `jit` or `grad` a tracer does not show that, so `vmap` is asked. A wrong
answer only costs time. PennyLane is loaded with this module, so import it inside a function.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from equiqml.engine._powers import unknowns


class Dependence:
    """It learns while the function is traced under a `vmap` over samples, until it is `settled`."""

    def __init__(self) -> None:
        self.settled = False
        # For each sequence of gates, the places of the traced numbers that varied in any call.
        self._varying: dict[Hashable, set[int]] = defaultdict(set)

    def test_for(self, operations: Sequence[Any]) -> Callable[[Any], bool]:
        """Whether an operation of this circuit, or a part of one, may read the sample."""
        numbers = [number for operation in operations for number in unknowns(operation)]
        varying = self._varying[tuple((each.name, each.wires) for each in operations)]

        def note(_: int, is_batched: Sequence[bool], *__: Any) -> tuple[Any, bool]:
            varying.update(place for place, flag in enumerate(is_batched) if flag)
            return jnp.zeros(()), False

        if not self.settled:
            probe = jax.custom_batching.custom_vmap(lambda *_: jnp.zeros(()))
            probe.def_vmap(note)
            probe(*jax.lax.stop_gradient(numbers))
        shared = {id(number): number for i, number in enumerate(numbers) if i not in varying}
        return lambda operation: any(id(number) not in shared for number in unknowns(operation))
