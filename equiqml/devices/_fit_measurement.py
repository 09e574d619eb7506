"""Training what a device measures, for its budget of shots."""

import dataclasses
import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
import scipy.sparse.linalg

from equiqml._core import Array, check_choice, check_interval
from equiqml.algebra import spin_blocks, spin_coordinates, spin_sides
from equiqml.data import Dataset, Schema
from equiqml.devices._collective import (
    collective_effects,
    depolarised,
    flipped_counts,
    spiral_directions,
)
from equiqml.devices._local import AXES, Collective, Wirewise, unit_vectors
from equiqml.devices._local_settings import Move, Setting, moves_of, telling_strings
from equiqml.devices._measurement import AbstractMeasurement, over_spin_blocks
from equiqml.devices._model_plan import check_shots
from equiqml.devices._noise import QubitNoise
from equiqml.devices._plan import MeasurementPlan, require_labelled
from equiqml.devices._scores import (
    Parameters,
    Trainer,
    first_scores,
    fit_tables,
    mixed_moments,
    pair_signs,
    rising,
    shares_of,
    with_whole_shots,
)
from equiqml.devices._spin_measurement import Schur
from groups import (
    Group,
    Representation,
    keeps_total_spin,
    representation_of,
    require_memory,
)

# The measurement, the shots of each circuit, and the scores.
Fitted = tuple[AbstractMeasurement, np.ndarray, np.ndarray]

_DIRECTIONS = np.concatenate([AXES, spiral_directions(21)])
# On more wires the directions stay fixed, since a step that moves them costs n⁴.
_MOST_STEERED = 12


def fit_measurement(
    data: Dataset,
    symmetry: Representation,
    *,
    shots: int,
    method: str = "local",
    depolarising: float = 0,
    readout_error: float = 0,
) -> MeasurementPlan:
    """Train an invariant plan for a device: its circuits, their shares of the shots, and its rule.

    Nothing is drawn at random. Bound its error with `holdout_bound`, on samples that it never saw.

    Args:
        data: The training data, with at least two classes.
        symmetry: How the group acts on the input, such as `symmetric(8).natural()`.
        shots: The shots for each prediction, over all circuits together.
        method: "local" turns each wire by itself, with no CNOT, and serves every group of wire
            permutations and Pauli strings. "schur" needs fewer shots and polynomially many CNOTs.
            It serves S_n; for a group that turns all wires alike, such as `su2(n)`, it reads the
            total spin alone.
        depolarising: λ, if each input qubit suffers ρ ↦ (1 − λ)ρ + λ I/2. It is 4/3 of the p of
            `qml.DepolarizingChannel`. The noise of the Schur circuit's gates is not modelled.
        readout_error: The chance that each bit is misread.

    >>> data = eq.datasets.graph_connectivity(4, samples=400, seed=0)
    >>> plan = eq.fit_measurement(data[:200], eq.symmetric(4).natural(), shots=300)
    >>> plan.cost.cnots, eq.holdout_bound(plan, data[200:]).risk < 0.05
    (0, True)
    """
    require_labelled(data, "data").require_two_classes()
    symmetry = representation_of(symmetry)
    if symmetry.dim != 2**data.qubits:
        raise ValueError(f"`symmetry` is {symmetry!r}, but the states have {data.qubits} qubits.")
    shots = check_shots(shots)
    noise = QubitNoise(
        check_interval("depolarising", depolarising, 0, 1, "[)"),
        check_interval("readout_error", readout_error, 0, 0.5, "[)"),
    )
    learn = _learner(check_choice("method", method, ("local", "schur")), symmetry)
    measurement, counts, scores = learn(data, moves_of(symmetry), shots, noise)
    scores = scores - scores.mean(axis=2, keepdims=True)
    scores /= np.abs(scores).max() or 1
    plan = MeasurementPlan(measurement, tuple(counts.tolist()), [*scores], None, None, noise)
    schema = Schema.of(data, data.classes, None)
    return dataclasses.replace(
        plan, schema=dataclasses.replace(schema, seen=(plan.fingerprints(data),))
    )


def _learner(method: str, symmetry: Representation) -> Any:
    moves, name = moves_of(symmetry), symmetry.group.title
    qubits, whole = symmetry.qubits, symmetry.has_spin_blocks
    if method == "local" and moves is not None:
        return _collective if whole else _collective_images if _is_uniform(moves) else _wirewise
    if symmetry.wire_permutations is None:
        if method == "schur" and keeps_total_spin(symmetry) and qubits > 1:
            return _total_spin
        raise ValueError(
            'The method "local" needs a group of wire permutations and Pauli strings, and "schur" '
            f"S_n or a group that turns all wires alike, but {name} does not suit {method!r}. Pass "
            "its subgroup of wire permutations, or train a model and take its `measurement_plan`."
        )
    if whole:
        return _schur
    raise ValueError(
        f'The method "schur" measures what all permutations of two or more wires leave alone, '
        f'which is less than {name} allows. Use "local", or pass `symmetric({qubits}).natural()`.'
    )


def _is_uniform(moves: list[Move]) -> bool:
    """Whether the generators are those of S_n, and Pauli strings with one letter on all wires."""
    flips = [move for move in moves if (move.signs < 0).any()]
    if any(np.ptp(signs, axis=0).any() or (np.diff(wires) != 1).any() for wires, signs in flips):
        return False
    return Group([wires.tolist() for wires, _ in moves]).order == math.factorial(
        len(moves[0].wires)
    )


def _collective(data: Dataset, _: Any, shots: int, noise: QubitNoise) -> Fitted:
    qubits, signs = data.qubits, pair_signs(data.classes)
    flips, sizes = flipped_counts(qubits, noise.flip, noise.flip), np.ones(len(_DIRECTIONS), int)
    first = list(Collective(qubits, _DIRECTIONS).chances(data.inputs, noise))
    if qubits > _MOST_STEERED:
        counts, tables = fit_tables(first, sizes, data.labels, data.classes, shots)
        used = counts > 0
        return Collective(qubits, _DIRECTIONS[used]), counts[used], np.array(tables)[used]
    starts = [first_scores(each, data.labels, data.classes) for each in first]
    scores, units = map(np.array, zip(*starts, strict=True))

    def moments(parameters: Parameters, features: Array) -> tuple[Array, Array]:
        leads = (units * parameters["scores"]) @ signs
        effects = collective_effects(qubits, parameters["directions"])
        powers = jnp.einsum("hg,slgc,lhp->pslc", flips, jnp.stack([leads, leads**2]), effects)
        shares = shares_of(parameters["roots"])
        means = jnp.tensordot(features, powers[:, 0], 1)
        squares = features @ jnp.tensordot(powers[:, 1], shares, (1, 0))
        return means.mT @ shares, squares - (means**2).mT @ shares

    trainer = Trainer(moments, _features(data, 0), data.labels, data.classes)
    start = {"scores": scores, "directions": _DIRECTIONS, "roots": np.ones(len(scores))}
    counts, found = with_whole_shots(trainer, start, shots, sizes)
    used = counts > 0
    measurement = Collective(qubits, found["directions"][used])
    return measurement, counts[used], (units * found["scores"])[used]


def _collective_images(data: Dataset, moves: list[Move], shots: int, noise: QubitNoise) -> Fitted:
    """The number of ones stands for one wire of n + 1 outcomes."""
    alike = [Move(np.zeros(1, int), signs[:1]) for _, signs in moves]
    settings = [Setting.of(u[None], alike, data.qubits + 1) for u in unit_vectors(_DIRECTIONS)]

    def measurement(directions: np.ndarray) -> Collective:
        return Collective(data.qubits, directions[:, 0])

    return _of_settings(measurement, [*filter(None, settings)], data, shots, noise)


def _wirewise(data: Dataset, moves: list[Move], shots: int, noise: QubitNoise) -> Fitted:
    def require_room(scores: int) -> None:
        require_memory(
            f"Training a plan on {len(data)} samples of {data.qubits} qubits",
            len(data) * scores,
            itemsize=8,
            remedy=f"Use fewer samples, or `symmetric({data.qubits})`, which suits any subgroup.",
        )

    require_room(2**data.qubits)
    starts = [np.tile(vector, (data.qubits, 1)) for vector in unit_vectors(_DIRECTIONS)]
    starts += [np.eye(3)[string] for string in telling_strings(data, moves, shots)]
    settings: list[Setting] = []
    for setting in filter(None, (Setting.of(start, moves) for start in starts)):
        settings.append(setting)
        require_room(sum(each.score_of.max() + 1 for each in settings))
    return _of_settings(functools.partial(Wirewise, data.qubits), settings, data, shots, noise)


def _of_settings(
    measurement: Any, settings: list[Setting], data: Dataset, shots: int, noise: QubitNoise
) -> Fitted:
    chances = [s.pooled(measurement(s.directions).chances(data.inputs, noise)) for s in settings]
    sizes = np.array([len(setting.directions) for setting in settings])
    counts, tables = fit_tables(chances, sizes, data.labels, data.classes, shots)
    used = np.repeat(counts > 0, sizes)
    directions = np.concatenate([setting.directions for setting in settings])
    scores = np.concatenate([t[s.score_of] for t, s in zip(tables, settings, strict=True)])
    return measurement(directions[used]), np.repeat(counts, sizes)[used], scores[used]


def _total_spin(data: Dataset, _: Any, shots: int, noise: QubitNoise) -> Fitted:
    return _scored(Schur(data.qubits, []), data, shots, noise)


def _schur(data: Dataset, _: Any, shots: int, noise: QubitNoise) -> Fitted:
    """Train invariant observables whose means score the classes, and measure in their bases."""
    qubits, classes = data.qubits, data.classes
    features = _features(data, noise.depolarising)
    # Two classes need only the difference of their observables.
    weights = np.array([[1.0, -1.0]]) / 2 if classes == 2 else np.eye(classes)
    factors = (weights @ pair_signs(classes))[:, None]

    def moments(parameters: Parameters, features: Array) -> tuple[Array, Array]:
        observables = parameters["observables"]
        squares = spin_coordinates([block @ block for block in spin_blocks(observables, qubits)])
        means, second = ((each @ features.T)[..., None] for each in (observables, squares))
        shares = jnp.full(len(weights), 1 / len(weights))
        return mixed_moments(shares, means * factors, second * factors**2)

    # Least squares starts every class off with some of its samples.
    targets = np.eye(classes)[data.labels] @ weights.T
    damping = np.linalg.norm(features) / np.sqrt(100 * features.shape[1])
    start = np.array([scipy.sparse.linalg.lsmr(features, each, damping)[0] for each in targets.T])
    trainer = Trainer(moments, features, data.labels, classes)
    observables = trainer.descend({"observables": start}, rising(shots, 10))["observables"]
    bases = [[np.linalg.eigh(b)[1] for b in spin_blocks(each, qubits)] for each in observables]
    return _scored(Schur(qubits, bases), data, shots, noise)


def _features(data: Dataset, depolarising: float) -> np.ndarray:
    require_memory(
        f"Training on the spin blocks of {len(data)} samples of {data.qubits} qubits",
        len(data) * sum(side**2 for side in spin_sides(data.qubits)),
        itemsize=8,
        remedy='Use the method "local", or `measurement_plan(model, shots, method="schur")`.',
    )
    return over_spin_blocks(data.inputs, lambda R: spin_coordinates(depolarised(R, depolarising)))


def _scored(measurement: Schur, data: Dataset, shots: int, noise: QubitNoise) -> Fitted:
    chances = list(measurement.chances(data.inputs, noise))
    sizes = np.ones(len(chances), dtype=int)
    counts, tables = fit_tables(chances, sizes, data.labels, data.classes, shots)
    bases = [each for each, count in zip(measurement.bases, counts, strict=False) if count]
    return Schur(data.qubits, bases), counts[counts > 0], np.array(tables)[counts > 0]
