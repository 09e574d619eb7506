"""A few numbers for each row of a sample, by which to recognise it later."""

import dataclasses
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from equiqml.algebra import Commutant, probes
from equiqml.data._inputs import AbstractInputs


@dataclasses.dataclass(frozen=True, eq=False)
class Fingerprints:
    """The keys of one sample's rows, which agree wherever two rows do.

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
        commutant: Commutant | None,
        inputs: AbstractInputs,
        features: np.ndarray | None = None,
        digest: str | None = None,
    ) -> Self:
        keys = {"plain": inputs.keys()}
        if features is not None:
            projections = features @ probes("features", features.shape[1]).real
            keys = {"with features": np.hstack([keys["plain"], projections])}
        elif commutant is not None and commutant.decomposition is not None:
            keys["twirled"] = inputs.twirled(commutant).keys()
        return cls(role, digest, keys)

    def views(self, other: "Fingerprints") -> list[tuple[np.ndarray, np.ndarray]]:
        """The keys of both samples, in each form that both have."""
        return [(keys, other.keys[name]) for name, keys in self.keys.items() if name in other.keys]


def distinct(samples: Iterable[Fingerprints]) -> tuple[Fingerprints, ...]:
    """Each sample once, however often it was trained on."""
    found: dict[Any, Fingerprints] = {}
    for sample in samples:
        found.setdefault((sample.digest, *map(np.ndarray.tobytes, sample.keys.values())), sample)
    return tuple(found.values())
