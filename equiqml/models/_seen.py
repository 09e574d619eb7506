"""Fingerprints of the rows that a model was trained on, which are no test data for it."""

import dataclasses
import weakref
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from equiqml.data._overlap import probes, state_keys
from equiqml.models._commutant import Commutant, adjoint
from equiqml.models._twirled import AbstractTwirledStates, twirl_states


@dataclasses.dataclass(frozen=True, eq=False)
class SeenRows:
    """One sample, as a few numbers for each row that agree wherever two rows do.

    Attributes:
        role: "training" or "unlabelled".
        digest: The `Dataset.digest` of labelled data.
        keys: Under "plain", the keys of the states, or "with features" for re-uploaded samples.
            Under "twirled", keys that also agree on states which the model's symmetry cannot
            tell apart. Files of format 1 have none.
    """

    role: str
    digest: str | None
    keys: dict[str, np.ndarray]

    @classmethod
    def of(
        cls,
        role: str,
        commutant: Commutant,
        states: np.ndarray,
        features: np.ndarray | None = None,
        digest: str | None = None,
    ) -> Self:
        keys = {"plain": state_keys(states)}
        if features is not None:
            projections = features @ probes("features", features.shape[1]).real
            keys = {"with features": np.hstack([keys["plain"], projections])}
        elif commutant.decomposition is not None:
            keys["twirled"] = twirl_keys(twirl_states(commutant, states))
        return cls(role, digest, keys)

    def views(self, other: "SeenRows") -> list[tuple[np.ndarray, np.ndarray]]:
        """The keys of both samples, in each form that both have."""
        return [(keys, other.keys[name]) for name, keys in self.keys.items() if name in other.keys]


def twirl_keys(states: AbstractTwirledStates) -> np.ndarray:
    """Keys that a group element does not change, since it does not make a state a new draw."""
    commutant = states.commutant
    vectors = [
        probes(f"irrep {irrep}", m).T[:, :, None]
        for irrep, m in enumerate(commutant.multiplicities)
    ]
    return states.expectations(commutant.stack([vector @ adjoint(vector) for vector in vectors]))


def merged(samples: Iterable[SeenRows]) -> tuple[SeenRows, ...]:
    """Each sample once, however often it was trained on."""
    distinct: dict[Any, SeenRows] = {}
    for sample in samples:
        distinct.setdefault((sample.digest, *map(np.ndarray.tobytes, sample.keys.values())), sample)
    return tuple(distinct.values())


# A trained layer carries what it has seen into any new model. That cannot be a field of the layer,
# since fitted and unfitted layers must stay one kind of pytree.
_BY_LAYER: dict[int, tuple[SeenRows, ...]] = {}


def mark_layer(layer: object, samples: tuple[SeenRows, ...]) -> None:
    if id(layer) not in _BY_LAYER:
        weakref.finalize(layer, _BY_LAYER.pop, id(layer))
    _BY_LAYER[id(layer)] = samples


def seen_by_layer(layer: object) -> tuple[SeenRows, ...]:
    return _BY_LAYER.get(id(layer), ())
