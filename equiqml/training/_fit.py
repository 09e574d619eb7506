"""Training a model."""

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from equiqml._checks import check_choice, check_count, check_interval
from equiqml._random import private_stream
from equiqml.bounds._certificate_symmetry import certified_commutant, check_symmetry
from equiqml.bounds._certificate_terms import noise_of
from equiqml.bounds._certificate_unlabelled import checked_unlabelled, unlabelled_states
from equiqml.data._dataset import Dataset, require_two_classes
from equiqml.data._labels import list_names
from equiqml.data._symmetry_check import warn_if_labels_contradict
from equiqml.models._equivariant import EquivariantLayer
from equiqml.models._memory import LearnedPrior, Schema
from equiqml.models._model import Model, require_model
from equiqml.models._seen import SeenRows
from equiqml.models._twirled import twirl_states
from equiqml.training import _objectives as objectives
from equiqml.training._descent import Schedule, descend
from groups import Representation

# The settings of `fit` that each objective reads.
OBJECTIVES = {
    "certificate": ("margin", "delta", "symmetry"),
    "cross_entropy": (),
    "logistic": ("margin", "symmetry"),
    "margin": ("margin", "regularisation"),
}

_FULL_BATCH_LIMIT = 8192
_DEFAULT_MARGIN = 0.1
_DEFAULT_DELTA = 0.05
_DEFAULT_REGULARISATION = 0.001
# The final model must stay near its prior, since their distance is what the certificate pays for.
_FINE_TUNING = 0.01


def fit(
    model: Model,
    data: Dataset,
    objective: str = "certificate",
    unlabelled: Any = None,
    prior_fraction: float = 0,
    *,
    steps: int = 1000,
    learning_rate: float = 0.02,
    batch_size: int | None = None,
    seed: int = 0,
    margin: float | None = None,
    delta: float = _DEFAULT_DELTA,
    regularisation: float = _DEFAULT_REGULARISATION,
    symmetry: bool | Representation = True,
    progress: bool = True,
    callback: Callable[[float], Any] | None = None,
) -> Model:
    """Train `model` on `data` with Adam, and return the trained copy.

    Args:
        model: The starting point. With a learned prior only its architecture is used.
        data: The training data, with at least two classes.
        objective: "certificate"; "cross_entropy", the mean of −ln f_y; "logistic", a logistic loss
            on the margin relative to the norm of the effects, which is often the most accurate;
            or "margin", a hinge loss plus `regularisation` times β√F of arXiv 2603.22964.
        unlabelled: States drawn independently of `data`, to train for the certificate with shaped
            noise. Pass them to `certify` too.
        prior_fraction: The share of the samples, picked at random, on which a prior is trained
            first. The model remembers it, and `certify` counts only the other samples.
        steps: The number of updates, and as many again for a learned prior.
        learning_rate: The first step size. It decays to 0 along a cosine.
        batch_size: The samples in each step. By default all of them, up to 8192.
        seed: Fixes the minibatches, and the split and starting point of a learned prior.
        margin: The margin to train for: by default 0 for the certificate and 0.1 for "margin".
        delta: The failure probability of the certificate.
        regularisation: The strength of the complexity term of "margin".
        symmetry: What the certificate will count on, as in `certify`.
        progress: Whether to draw a progress bar, in a terminal or a notebook.
        callback: Called with the loss of each step; `losses.append` keeps the training curve.
    """
    names, seen = require_model(model).class_names, list(model._seen)
    model = model._remembering(None, None)
    data = model._aligned(data)
    if names and data.class_names and set(data.class_names) <= set(names):
        data = data.with_class_names(names)  # so that each output keeps its class
    require_two_classes(data)
    check_choice("objective", objective, OBJECTIVES)
    prior_fraction = check_interval("prior_fraction", prior_fraction, 0, 1, "[)")
    seed = check_count("seed", seed, 0)
    if callback is not None and not callable(callback):
        raise TypeError(f"`callback` must be a function, but got {type(callback).__name__}.")
    schedule = Schedule(
        steps=check_count("steps", steps, 0),
        learning_rate=check_interval("learning_rate", learning_rate, 0, np.inf),
        batch_size=_FULL_BATCH_LIMIT
        if batch_size is None
        else check_count("batch_size", batch_size),
        rng=private_stream("learned prior", seed)
        if prior_fraction
        else np.random.default_rng(seed),
        progress=progress,
        callback=callback,
    )
    if objective != "certificate" and (unlabelled is not None or prior_fraction):
        raise ValueError(
            "`unlabelled` and `prior_fraction` tighten the certificate, so they need "
            f"`objective='certificate'`, not {objective!r}."
        )
    _check_settings(objective, margin, delta, regularisation, symmetry)
    decomposition = model._commutant.decomposition
    if decomposition is not None:
        warn_if_labels_contradict(data, decomposition.rep)

    prior = None
    loss: objectives.AbstractObjective
    if objective in ("certificate", "logistic"):
        loss = _noisy_loss(model, data, objective, unlabelled, symmetry, margin, delta)
    else:
        loss = _plain_loss(model, data, objective, schedule.batch_size, margin, regularisation)
    if prior_fraction:
        assert isinstance(loss, objectives.CertificateLoss)
        model, prior = _fit_with_prior(model, data, loss, prior_fraction, schedule, seed)
        seen = []  # the parameters were drawn afresh
    else:
        model = descend(model, loss, len(data), schedule, "Training")
    if schedule.steps:
        _warn_of_lost_classes(model, data, objective)
        seen.append(model._rows_of(data))
        if unlabelled is not None:
            states = unlabelled_states(unlabelled, data.qubits)
            seen.append(SeenRows.of("unlabelled", model._commutant, states))
    return model._remembering(Schema.of(data, model.classes, seed), prior, seen)


def _check_settings(
    objective: str,
    margin: float | None,
    delta: float,
    regularisation: float,
    symmetry: bool | Representation,
) -> None:
    """Refuse invalid values, and warn of valid ones that the objective does not read."""
    given = {
        "margin": margin is not None and check_interval("margin", margin, 0, 1, "[]") > 0,
        "delta": check_interval("delta", delta, 0, 1) != _DEFAULT_DELTA,
        "regularisation": check_interval("regularisation", regularisation, 0, np.inf, "[)")
        != _DEFAULT_REGULARISATION,
        "symmetry": check_symmetry(symmetry) is not True,
    }
    for name in given:
        if given[name] and name not in OBJECTIVES[objective]:
            warnings.warn(f"`{name}` has no effect on the objective {objective!r}.", stacklevel=3)


def _warn_of_lost_classes(model: Model, data: Dataset, objective: str) -> None:
    predicted = model._scores(model._inputs(data.states, data.features)).argmax(axis=1)
    if lost := np.setdiff1d(data.labels, predicted).tolist():
        names = (
            list_names(data.class_names[k] for k in lost) if data.class_names else str(lost)[1:-1]
        )
        remedy = (
            'Even "logistic" loses it: try more steps, a smaller group or another encoding.'
            if objective == "logistic"
            else 'For accuracy alone, train with the objective "logistic".'
        )
        warnings.warn(
            f"The trained model never predicts class {names} on its own training data. {remedy}",
            stacklevel=3,
        )


def _noisy_loss(
    model: Model,
    data: Dataset,
    objective: str,
    unlabelled: Any,
    symmetry: bool | Representation,
    margin: float | None,
    delta: float,
) -> objectives.AbstractObjective:
    commutant, own = certified_commutant(model, symmetry), model._commutant
    states = twirl_states(commutant, data.states)
    logistic = objectives.Logistic(
        states=states if commutant == own else twirl_states(own, data.states),
        labels=data.labels,
        purity=states.purity(),
        margin=check_interval("margin", margin or 0, 0, 1, "[)"),
    )
    if objective == "logistic":
        return logistic
    noise = noise_of(states, checked_unlabelled(unlabelled, data, states))
    return objectives.CertificateLoss(logistic, noise, samples=float(len(data)), delta=float(delta))


def _plain_loss(
    model: Model,
    data: Dataset,
    objective: str,
    batch_size: int,
    margin: float | None,
    regularisation: float,
) -> objectives.AbstractObjective:
    inputs = model._inputs(data.states, data.features, min(batch_size, len(data)))
    if objective == "cross_entropy":
        return objectives.CrossEntropy(inputs, data.labels)
    equivariant = all(isinstance(layer, EquivariantLayer) for layer in model._trainable_layers)
    return objectives.MarginLoss(
        inputs,
        data.labels,
        margin=check_interval("margin", _DEFAULT_MARGIN if margin is None else margin, 0, 1, "(]"),
        regularisation=float(regularisation),
        formalism="equivariant" if equivariant else "ptm",
    )


def _fit_with_prior(
    model: Model,
    data: Dataset,
    loss: objectives.CertificateLoss,
    fraction: float,
    schedule: Schedule,
    seed: int,
) -> tuple[Model, LearnedPrior]:
    count = round(fraction * len(data))
    if not 0 < count < len(data):
        raise ValueError(
            f"`prior_fraction` = {fraction:g} of {len(data)} samples leaves none for the prior, "
            "or none as evidence."
        )
    rows = np.sort(schedule.rng.permutation(len(data))[:count])
    # The prior has no KL to pay, so it trains for accuracy alone.
    first = loss.logistic.subset(rows)
    # The model passed in may have seen the evidence, so the prior starts from fresh parameters.
    start = model._redrawn(schedule.rng)
    prior_model = descend(start, first, count, schedule, "Training the prior")
    centre = prior_model._centred_effects()

    second = dataclasses.replace(loss, centre=centre, samples=float(len(data) - count), warm_up=0.0)
    gentle = dataclasses.replace(schedule, learning_rate=_FINE_TUNING * schedule.learning_rate)
    model = descend(prior_model, second, len(data), gentle, "Training")
    effects = tuple(model._commutant.unstack(centre))
    return model, LearnedPrior(effects, rows, seed, data.digest)
