"""Training a large S_n layer within the span of the training states.

The certificate and the logistic loss see the effects through their scores and their norm alone, so
the best effects are sums of twirled states. On 100 qubits that is 2000 numbers in place of 176,851.
"""

import dataclasses
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np

from equiqml._core import ROUNDING, Array
from equiqml.algebra import Blocks, CoordinateStates, take
from equiqml.models import Model, with_last
from equiqml.training._descent import Schedule, descend

# A larger sample is spanned by this many of its states, so that the cost stays linear in its size.
_MOST_STATES = 2048


@dataclasses.dataclass(frozen=True)
class _Span:
    """Stands in for the commutant. Its one block holds orthonormal coordinates."""

    def coordinates(self, blocks: Blocks) -> Array:
        return blocks[0]

    def norm_sq(self, blocks: Blocks) -> Array:
        return (blocks[0] ** 2).sum()


class _SpanModel(eqx.Module):
    """Stands in for the model: the (K − 1, r) coordinates of its centred effects."""

    effects: Array
    readout: Any = eqx.field(static=True)
    compiler_options: ClassVar[dict[str, Any]] = {}

    @property
    def classes(self) -> int:
        return self.readout.classes

    def centred_effects(self) -> Blocks:
        return (self.effects,)

    def with_valid_parameters(self) -> Self:
        return self


def descend_in_span(
    model: Model, objective: Any, count: int, schedule: Schedule, label: str
) -> Model:
    """What `descend` does, from the part of the model's effects that the states can see."""
    states = objective.states
    if count <= _MOST_STATES:
        spanning = states
    else:
        spanning = take(states, np.sort(schedule.rng.choice(count, _MOST_STATES, replace=False)))
    kernel = spanning.kernel(spanning)
    # Purities may differ by many orders of magnitude, and no state should be lost to rounding.
    lengths = np.sqrt(kernel.diagonal())[:, None]
    values, vectors = np.linalg.eigh(kernel / lengths / lengths.T)
    kept = values > ROUNDING * values[-1]
    mixtures = vectors[:, kept] / np.sqrt(values[kept]) / lengths
    projections = (kernel if spanning is states else states.kernel(spanning)) @ mixtures

    start = spanning.expectations(model.centred_effects()).T @ mixtures
    start = start if start.any() else np.ones_like(start)
    # The losses ignore the scale, and from unit length Adam turns the effects soonest.
    start = start / np.linalg.norm(start)
    seen = CoordinateStates(vectors=projections, commutant=_Span())  # type: ignore[arg-type]
    surrogate: Any = _SpanModel(start, model.readout)
    surrogate = descend(surrogate, objective.seeing(seen), count, schedule, label)

    sums = model.commutant.unstack(spanning.weighted_sums(mixtures @ surrogate.effects.T))
    centred = [with_last(block, axis=0) for block in sums]
    scale = -model.classes * min(np.linalg.eigvalsh(block).min() for block in centred) or 1.0
    layer = model.layers[0].measuring([block / scale for block in centred])  # type: ignore[attr-defined]
    return model.with_fields(layers=(layer,))
