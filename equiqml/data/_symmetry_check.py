"""Warnings for labels that no model with this symmetry could fit.

An invariant model sees only the twirl of a state, and two twirls are equal just when a few random
invariant observables agree on them. So states are sorted by those values, not compared in pairs.
"""

import math
from typing import Any

import numpy as np
import scipy.optimize

from equiqml._core import private_stream
from equiqml.algebra import Commutant, adjoint, damping_map, pauli_orbits, take
from equiqml.data._dataset import Dataset
from equiqml.data._fingerprints import Fingerprints, class_keys
from groups import Representation, SymmetryWarning, letter_moves, warn

# The observables' values are of order 1; this admits states rounded to single precision.
_RESOLUTION = 2e-6
# The label noise assumed where no state repeats, and the number of repeats that it is worth.
_PRIOR_NOISE, _PRIOR_WEIGHT = 0.1, 10
# Disagreement below this share is never called a contradiction.
_NEGLIGIBLE = 0.05
# A model is near chance from this share of the error of the best constant answer.
_NEAR_CHANCE = 0.5
# Class means are taken over so many rows, of whole matrices or of strings on two wires.
_ROWS, _DENSE_QUBITS, _PAIRED_QUBITS = 2000, 8, 50
_MATRIX_ENTRIES = 2**24
_DAMPING, _STANDARD_ERRORS = 0.6, 4.5
_MOVING = "pass `class_action` (--class-action): for each generator, where it takes each class"


def warn_if_labels_contradict(data: Dataset, commutant: Commutant) -> None:
    """Warn if states with one twirl differ in label far more often than identical states do."""
    if commutant.symmetry is None or data.labels is None:
        return
    rows, labels = Fingerprints.of("", commutant, data.inputs), data.labels
    twirls = _refine(np.zeros(len(data), dtype=np.int64), rows.keys["twirled"])
    if commutant.moves:  # Labels that move as they should have the same keys.
        labels = _refine(twirls, class_keys(data.inputs, commutant)[np.arange(len(data)), labels])
    states = _refine(twirls, rows.keys["plain"])
    twirl_mates, twirl_clashes = _mates_and_clashes(twirls, labels)
    copies, copy_clashes = _mates_and_clashes(states, labels)
    related = _shares(twirl_clashes - copy_clashes, twirl_mates - copies)
    if np.count_nonzero(related) < _NEGLIGIBLE * len(data):
        return
    if related.mean() > _noise_ceiling(_shares(copy_clashes, copies)) + _NEGLIGIBLE:
        first = int(np.argmax(twirl_clashes > copy_clashes))
        clashing = (labels != labels[first]) & (states != states[first])
        second = int(np.argmax(clashing & (twirls == twirls[first])))
        fault = "states that it cannot tell apart differ in label"
        remedy = f"No invariant model fits both. Try a smaller group, or if labels move, {_MOVING}."
        if commutant.moves:
            fault = "labels fail to move as `class_action` says"
            remedy = "Entry k of a permutation is the class to which its generator takes class k."
        warn(
            f"The labels contradict the symmetry {commutant.symmetry.group.name}: {fault} "
            f"{related.mean():.0%} of the time, as samples {first} and {second} do (counting from "
            f"0). {remedy}",
            SymmetryWarning,
        )


def warn_if_labels_move(data: Dataset, commutant: Commutant, error: float) -> None:
    """Warn if an invariant model has this `error`, near chance, because its group moves the labels.

    Half of the rows give the mean state of each class. If a generator permutes those means, then
    on the other half they fit the permuted labels, and fit them better than the labels as they are.
    """
    rep, labels = commutant.symmetry, data.labels
    if rep is None or commutant.moves or labels is None:
        return
    if error < _NEAR_CHANCE * (1 - np.bincount(labels).max() / len(labels)):
        return
    rows = private_stream("moving labels", 0, data.digest).permutation(len(data))[:_ROWS]
    if rep.qubits <= _DENSE_QUBITS and data.inputs[:1].vectors() is None:
        rows = rows[: _MATRIX_ENTRIES // rep.dim**2]
    classes = np.unique(labels[rows], return_inverse=True)[1]
    first, second = np.array_split(np.arange(len(rows)), 2)
    members = np.eye(classes.max() + 1)[classes[first]]
    weights = members / members.sum(axis=0, keepdims=True).clip(1)
    weights -= weights.mean(axis=1, keepdims=True)
    if (found := _moved_scores(data.inputs[rows], rep, weights)) is None:
        return
    still, *moved = (scores - scores.mean(axis=0, keepdims=True) for scores in found)
    own = still[second, classes[second]].mean()
    for scores in moved:
        sources = scipy.optimize.linear_sum_assignment(-weights.T @ scores[first])[1]
        fits = scores[second, sources[classes[second]]]
        gains = fits - scores[second, classes[second]]
        noise = _STANDARD_ERRORS * gains.std() / len(gains) ** 0.5 + _RESOLUTION * abs(still).max()
        if gains.mean() > noise and fits.mean() > own / 2 > _RESOLUTION**2:
            warn(
                f"The model is near chance, and the labels seem to move with {rep.group.name}, "
                f"which no invariant model can follow. If they do, {_MOVING}. For a model of your "
                "own, end its last layer in `group.on_classes(class_action)`.",
                SymmetryWarning,
            )
            return


def _moved_scores(inputs: Any, rep: Representation, weights: np.ndarray) -> list[Any] | None:
    """The overlaps (N, K) with weighted sums of the first states, and with each image of those."""
    qubits, moves, space = rep.qubits, letter_moves(rep), Commutant(rep.qubits)
    if qubits > _DENSE_QUBITS or inputs.snapshots:
        if moves is None:
            return None
        space = pauli_orbits(rep.group.trivial(qubits), 1 + (1 < qubits <= _PAIRED_QUBITS))
    states = inputs.twirled(space)
    (sums,) = damping_map(space, _DAMPING)(take(states, slice(len(weights))).weighted_sums(weights))
    if strings := getattr(space, "orbits", None):
        tables = (strings.sources(strings, move) for move in moves or ())
        images = [sums[:, sources] * signs[None] for sources, signs in tables]
    else:
        images = [unitary @ sums @ adjoint(unitary) for unitary in rep.matrices]
    return [states.expectations((operators,)) for operators in (sums, *images)]


def _refine(parts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Split numbered parts of the sample wherever a column of `values` has a gap."""
    for column in values.T:
        order = np.lexsort((column, parts))
        starts = (np.diff(parts[order]) != 0) | (np.diff(column[order]) > _RESOLUTION)
        parts = np.empty_like(parts)
        parts[order] = np.concatenate([[0], np.cumsum(starts)])
    return parts


def _mates_and_clashes(parts: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each sample, how many others share its part, and how many of those have another label."""
    sizes = np.bincount(parts)[parts]
    _, kinds, alike = np.unique(
        parts * (labels.max() + 1) + labels, return_inverse=True, return_counts=True
    )
    return sizes - 1, sizes - alike[kinds]


def _shares(clashes: np.ndarray, mates: np.ndarray) -> np.ndarray:
    return clashes[mates > 0] / mates[mates > 0]


def _noise_ceiling(shares: np.ndarray) -> float:
    """How often identical states differ in label, plus two standard errors."""
    weight = len(shares) + _PRIOR_WEIGHT
    noise = (shares.sum() + _PRIOR_NOISE * _PRIOR_WEIGHT) / weight
    return float(noise + 2 * math.sqrt(noise * (1 - noise) / weight))
