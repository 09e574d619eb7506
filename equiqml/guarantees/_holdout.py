"""The one call for every hold-out bound."""

from typing import Any

from equiqml._core import check_count
from equiqml.bounds import HoldoutBound
from equiqml.data import Dataset
from equiqml.devices import MeasurementPlan, run_of
from equiqml.models import AbstractModel, require_predictor
from groups import BoundWarning, warn


def holdout_bound(
    model: AbstractModel | MeasurementPlan,
    test: Dataset,
    delta: float = 0.05,
    *,
    scale: float | None = None,
    shots: int | None = None,
    noise: Any = None,
    seed: int = 0,
) -> HoldoutBound:
    """The exact binomial (Clopper–Pearson) bound on the true error of any model or plan.

    `test` must be independent draws that played no part in training or in choosing the model.
    A tie counts as an error. The model remembers the rows of every `fit`. Test data that repeats
    them far more than chance allows is refused; where only a few do, they earn no credit.

    For real-valued targets it is Hoeffding's relative-entropy bound on the mean of
    min(1, (residual / `scale`)²). A rounded model remembers its `scale`.

    For a `MeasurementPlan`, one record of shots is simulated for each state.

    Args:
        model: A model, or a plan.
        test: The fresh samples.
        delta: The probability, over them and their records, that the bound fails.
        scale: For targets, the residual that counts as a total miss.
        shots: Bound a model at this many shots, as in `certify`.
        noise: A PennyLane `NoiseModel` for the exported circuits, in place of any noise that a
            plan was trained for. A model is then run as in `certify`, with a random element of its
            symmetry before each shot. A plan is run as it is. For a QNode it acts on its own gates.
        seed: Fixes the records. It must not be chosen for its result.
    """
    model = require_predictor(model)
    run = run_of(model, None if shots is None else check_count("shots", shots), noise)
    if seed and run.shots is None:
        warn("`seed` has no effect without `shots`, since nothing is drawn.", BoundWarning)
    return run.holdout(model.seen, test, delta, scale, seed)
