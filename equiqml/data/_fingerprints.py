"""A few numbers for each row of a sample, by which to recognise it later."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np

from equiqml.algebra import Commutant, probes
from equiqml.data._inputs import AbstractInputs, sorted_keys


@dataclasses.dataclass(frozen=True, eq=False)
class Fingerprints:
    """The keys of one sample's rows, which agree wherever two rows do.

    Attributes:
        role: "training" or "unlabelled".
        digest: The `Dataset.digest` of labelled data.
        keys: An array (N, k) for each view of the rows. "plain" tells all states apart, and "with
            features" all re-uploaded samples. "twirled" agrees on states that the model's symmetry
            cannot tell apart, or only by moving their classes, and "unordered …" on those that
            differ in the order of their wires.
        is_withheld: Whether the `keys` are missing because the model was stored without them.
    """

    role: str
    digest: str | None
    keys: dict[str, np.ndarray]
    is_withheld: bool = False

    @classmethod
    def of(
        cls,
        role: str,
        commutant: Commutant | None,
        inputs: AbstractInputs,
        features: np.ndarray | None = None,
        digest: str | None = None,
    ) -> Self:
        keys = dict(inputs.views)
        if features is not None:
            plain, unordered = keys.values()
            own = features @ probes("features", features.shape[1]).real
            keys = {
                # Older files hold three keys of each, and views are compared from the left.
                "with features": np.hstack([plain[:, :3], own[:, :3], plain[:, 3:], own[:, 3:]]),
                f"unordered {inputs.noun} with features": unordered + sorted_keys(features),
            }
        elif commutant is not None and commutant.moves:
            scores = class_keys(inputs, commutant)
            mean = scores.mean(axis=1, keepdims=True)
            keys["twirled"] = (mean + abs(scores - mean)).mean(axis=1)
        elif commutant is not None and commutant.symmetry:
            keys["twirled"] = inputs.twirled(commutant).keys()
        return cls(role, digest, keys)

    def views(self, other: "Fingerprints") -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The keys of both samples, in each view that both have."""
        for name in filter(other.keys.__contains__, self.keys):
            width = min(sample.keys[name].shape[1] for sample in (self, other))
            yield self.keys[name][:, :width], other.keys[name][:, :width]


def class_keys(inputs: AbstractInputs, commutant: Commutant) -> np.ndarray:
    """(N, K, 6), where the classes move: keys that an element of the group only reorders."""
    moves = commutant.moves
    return inputs._kept("class keys", moves, lambda: moves.class_keys(inputs.twirled(commutant)))


def distinct(samples: Iterable[Fingerprints]) -> tuple[Fingerprints, ...]:
    """Each sample once, however often it was trained on."""
    found: dict[Any, Fingerprints] = {}
    for sample in samples:
        found.setdefault((sample.digest, *map(np.ndarray.tobytes, sample.keys.values())), sample)
    return tuple(found.values())
