"""The plan that runs a model."""

from typing import Any

import numpy as np

from equiqml._core import check_choice, check_count
from equiqml.circuits import METHODS, Chain, spin_effects
from equiqml.devices._chain import ChainAverages
from equiqml.devices._each_sample import EachSample
from equiqml.devices._measurement import AbstractMeasurement
from equiqml.devices._pauli_bases import PauliBases, readout_space
from equiqml.devices._pauli_directions import collective_averages
from equiqml.devices._plan import MeasurementPlan
from equiqml.devices._spin_measurement import averaged_eigenvalues
from equiqml.devices._vote import vote_of
from equiqml.models import Model, require_concrete
from groups import Representation

# NumPy counts simulated shots in 64 bits.
_MOST_SHOTS = 2**62


def measurement_plan(
    model: Any,
    shots: int,
    *,
    method: str | None = None,
    twirl: Representation | None = None,
    length: int | None = None,
) -> MeasurementPlan:
    """The majority vote of a model's circuit, which is what `certify(..., shots=shots)` bounds.

    For a `PauliReadout` it is, by default, the mean of each string, measured with no CNOTs. For a
    model with a stride it is the mean over all windows, many of which are read in each shot.

    Args:
        model: A classifier of layers that does not re-upload its data, or a QNode. For a QNode,
            `plan.at(x)` has the circuits of the sample x, one for each basis of each call.
        shots: The shots for each prediction.
        method: "gates" (the default vote) or "dynamic", as in `to_pennylane`. For a model that is
            invariant under S_n, "schur" averages the eigenvalues of its effects in place of a
            vote. That needs fewer shots, and only `holdout_bound` covers it.
        twirl: A symmetry, of which a random element is to precede every shot. A certificate
            that counts on a symmetry which noise or the model breaks is about this plan.
        length: For a model with a stride, the sites of the chain. By default those of training.

    >>> eq.measurement_plan(eq.Model([eq.ChannelLayer(2, 1, seed=0)]), 3).decide([[1, 0, 1]])
    1
    """
    (model := require_concrete(model)).require("plan")
    shots = check_shots(shots)
    if not model.can("circuit"):
        if method or twirl or length:
            raise ValueError("A QNode's plan keeps its gates. Leave out all but `shots`.")
        return _of_qnode(model, shots)
    if chain := Chain.of(model, length):
        if twirl is not None:
            raise ValueError("`twirl` belongs to a vote, and the plan of a chain takes none.")
        rows = ChainAverages(
            model, chain.length, check_choice("method", method or "gates", METHODS)
        )
        return _plan(model, rows, *rows.planned(shots))
    if method is None and model.can("pauli plan"):
        return _averages(model, shots, twirl)
    method = "gates" if method is None else method
    if check_choice("method", method, (*METHODS, "schur")) == "schur":
        if twirl is not None:
            raise ValueError('`twirl` belongs to a vote, not to the method "schur".')
        if model.qubits_in < 2 or (effects := spin_effects(model)) is None:
            raise ValueError('The method "schur" needs a model that is invariant under S_n.')
        measurement, counts, scores = averaged_eigenvalues(effects, shots)
        return _plan(model, measurement, counts, scores)
    return _plan(model, vote_of(model, twirl, method), [shots], [np.eye(model.classes)])


def _of_qnode(model: Any, shots: int) -> MeasurementPlan:
    if model.classes is None:
        raise ValueError("The QNode has met no labels. Show it some: `fit(model, data, steps=0)`.")
    measurement = EachSample(model)
    measurement.at(model.example(), shots)  # refuses what has no circuit
    return _plan(model, measurement, [shots], [np.eye(model.classes)])


def _averages(model: Model, shots: int, twirl: Representation | None) -> MeasurementPlan:
    if twirl is not None:
        raise ValueError("`twirl` belongs to a vote. For that of a PauliReadout, name a `method`.")
    measurement: AbstractMeasurement
    if readout_space(model).orbits.is_full:
        measurement, counts, scores = collective_averages(model, shots)
    else:
        measurement = bases = PauliBases.covering(model, shots)
        counts, scores = bases.shots, np.tile(np.eye(model.classes), (len(bases), 1, 1))
    return _plan(model, measurement, counts, scores)


def _plan(
    model: Model, measurement: AbstractMeasurement, shots: Any, scores: Any
) -> MeasurementPlan:
    counts, made_for = tuple(map(int, shots)), model.certification
    return MeasurementPlan(
        measurement, counts, [*scores], model.schema, model, certification=made_for
    )


def check_shots(shots: int) -> int:
    if (shots := check_count("shots", shots)) > _MOST_SHOTS:
        raise ValueError(f"`shots` is {shots}, but a plan can count at most 2⁶².")
    return shots
