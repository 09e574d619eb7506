"""Training a layer's effects in fewer coordinates than its parameters have.

The certificate and the logistic loss see the effects through their scores and their norm alone, so
the best effects are sums of twirled states. On 100 qubits that is 2000 numbers in place of 176,851.
Effects that move with the classes are one operator for each orbit of classes.
"""

import dataclasses
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np

from equiqml._core import ROUNDING, Array, namespace
from equiqml.algebra import AbstractTwirledStates, Blocks, CoordinateStates, take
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


class _ClassViews(eqx.Module):
    """Stands in for the states: each class's own view of them, in a space of covariant effects."""

    views: tuple[AbstractTwirledStates, ...]
    moves: Any = eqx.field(static=True)
    commutant: ClassVar[_Span] = _Span()

    @classmethod
    def of(cls, states: AbstractTwirledStates) -> Self:
        moves, rows = states.commutant.moves, np.arange(len(states))
        views = (moves.seen(states, o, rows, 0 * rows + member) for o, member in moves.places.T)
        return cls(tuple(views), moves)

    def expectations(self, blocks: Blocks) -> Array:
        # The weight counts the one row twice, as it does for two classes.
        parts, orbits = self.moves.split(2**0.5 * blocks[0]), self.moves.places[0]
        each = [view.expectations(parts[o]) for view, o in zip(self.views, orbits, strict=True)]
        scores = namespace(each).hstack(each) / np.sqrt(np.bincount(orbits))[None, orbits]
        return (scores - scores.mean(axis=1, keepdims=True))[:, :-1]


class _SpanModel(eqx.Module):
    """Stands in for the model: the coordinates of its centred effects."""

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
    states, effects = objective.smooth.states, model.centred_effects()
    span = _covariant_span if model.commutant.moves else _span_of_states
    seen, start, effects_at = span(states, effects, schedule.rng)
    start = start if start.any() else np.ones_like(start)
    # The losses ignore the scale, and from unit length Adam turns the effects soonest.
    surrogate: Any = _SpanModel(start / np.linalg.norm(start), model.readout)
    surrogate = descend(surrogate, objective.changed(states=seen), count, schedule, label)

    sums = model.commutant.unstack(effects_at(surrogate.effects))
    centred = [with_last(block, axis=0) for block in sums]
    scale = -model.classes * min(np.linalg.eigvalsh(block).min() for block in centred) or 1.0
    layer = model.layers[0].measuring([block / scale for block in centred])  # type: ignore[attr-defined]
    return model.with_fields(layers=(layer,))


def _span_of_states(states: Any, effects: Blocks, rng: np.random.Generator) -> tuple[Any, ...]:
    """The states and the effects in the coordinates of the span, and the way back."""
    if len(states) <= _MOST_STATES:
        spanning = states
    else:
        spanning = take(states, np.sort(rng.choice(len(states), _MOST_STATES, replace=False)))
    kernel = spanning.kernel(spanning)
    # Purities may differ by many orders of magnitude, and no state should be lost to rounding.
    lengths = np.sqrt(kernel.diagonal())[:, None]
    values, vectors = np.linalg.eigh(kernel / lengths / lengths.T)
    kept = values > ROUNDING * values[-1]
    mixtures = vectors[:, kept] / np.sqrt(values[kept]) / lengths
    projections = (kernel if spanning is states else states.kernel(spanning)) @ mixtures
    seen = CoordinateStates(vectors=projections, commutant=_Span())  # type: ignore[arg-type]
    start = spanning.expectations(effects).T @ mixtures
    return seen, start, lambda found: spanning.weighted_sums(mixtures @ found.T)


def _covariant_span(states: Any, effects: Blocks, _: np.random.Generator) -> tuple[Any, ...]:
    """The same, for the coordinates of covariant effects."""
    moves = states.commutant.moves
    start = moves.coordinates((with_last(effects[0], axis=0),))
    # Where V is empty, all that is left of the effects is rounding.
    return (
        _ClassViews.of(states),
        start,
        lambda u: moves.centred(moves.split(u * bool(moves.dimension))),
    )
