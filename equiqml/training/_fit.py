"""Training a model."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from equiqml._core import check_count, check_interval, private_stream
from equiqml.bounds import LearnedPrior, Unrounded, certify, check_norm, check_symmetry
from equiqml.data import (
    Dataset,
    Fingerprints,
    as_inputs,
    list_names,
    require_two_classes,
    reusing_twirls,
    warn_if_labels_contradict,
)
from equiqml.models import AbstractModel, AnyModel, Model, require_model
from equiqml.training._descent import Schedule, descend
from equiqml.training._objectives import (
    CertificateLoss,
    Settings,
    default_objective,
    objective_class,
)
from equiqml.training._span import descend_in_span, fit_in_span, trains_in_span
from groups import Representation, warn

_FULL_BATCH_LIMIT = 8192
_DEFAULT_DELTA = 0.05
_DEFAULT_REGULARISATION = 0.001
# The final model must stay near its prior, since their distance is what the certificate pays for.
_FINE_TUNING = 0.01
# The share of δ for the exact binomial bound on a learned prior. The grid has the rest.
_BINOMIAL_SHARE = 0.5
# In standard deviations of the targets.
_FIRST_GAIN = 4
_OUT_OF_REACH = 1.25


@reusing_twirls
def fit(
    model: AnyModel,
    data: Dataset,
    objective: str | Callable[[Any, Any], Any] | None = None,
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
    norm: str | None = None,
    progress: bool = True,
    callback: Callable[[float], Any] | None = None,
) -> AnyModel:
    """Train `model` on `data` with Adam, and return the trained copy.

    Args:
        model: The starting point. With a learned prior only its architecture is used.
        data: The training data, with at least two classes or with real-valued targets.
        objective: "certificate"; "cross_entropy", the mean of −ln f_y; "logistic", a logistic loss
            on the margin relative to the norm of the effects, which is often the most accurate;
            "margin", a hinge loss plus `regularisation` times β√F of arXiv 2603.22964; or a
            function `objective(probabilities, labels)` of arrays (N, K) and (N,), written with
            `jax.numpy`, that returns the number to minimise. Targets take "squared_error", or a
            function `objective(predictions, targets)`. The default is "squared_error" for targets,
            "logistic" for a QNode or a re-uploading model, and else "certificate".
        unlabelled: States drawn independently of `data`, to train for the certificate with shaped
            noise. Pass them to `certify` too.
        prior_fraction: The share of the samples, picked at random, on which a prior is trained
            first. The model remembers it, and `certify` counts only the other samples. The result
            is the prior itself if that has the lower certificate.
        steps: The number of updates, and as many again for a learned prior.
        learning_rate: The first step size. It decays to 0 along a cosine.
        batch_size: The samples in each step. By default all of them, up to 8192.
        seed: Fixes the minibatches, and the split and starting point of a learned prior.
        margin: The margin to train for: by default 0 for the certificate and 0.1 for "margin".
        delta: The failure probability of the certificate.
        regularisation: The strength of the complexity term of "margin".
        symmetry: What the certificate will count on, as in `certify`.
        norm: The norm that the certificate will use, as in `certify`. Where that tries both, so
            does training, with `steps` updates for each.
        progress: Whether to draw a progress bar, in a terminal or a notebook.
        callback: Called with the loss of each step; `losses.append` keeps the training curve.
    """
    names, seen = require_model(model).class_names, list(model.seen)
    # What only a `Model` has is reached only for one.
    current: Any = model.remembering(None, None)
    data = current.aligned(data)
    had_gain, current = current.gain is not None, current.adapted(data)
    if names and data.class_names and set(data.class_names) <= set(names):
        data = data.with_class_names(names)  # so that each output keeps its class
    require_two_classes(data)
    check_trainable(current)
    objective = default_objective(current) if objective is None else objective
    kind = objective_class(objective, current)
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
    if objective == "certificate" and not current.is_linear_classifier:
        raise ValueError(f"Train this model on another objective. {Unrounded.advice}")
    if objective != "certificate" and (unlabelled is not None or prior_fraction):
        raise ValueError(
            "`unlabelled` and `prior_fraction` tighten the certificate, so they need "
            f"`objective='certificate'`, not {objective!r}."
        )
    settings = Settings(
        objective=objective,
        batch_size=schedule.batch_size,
        margin=None if margin is None else check_interval("margin", margin, 0, 1, "[]"),
        delta=check_interval("delta", delta, 0, 1),
        regularisation=check_interval("regularisation", regularisation, 0, np.inf, "[)"),
        symmetry=check_symmetry(symmetry),
        unlabelled=unlabelled,
        norm=check_norm(norm),
    )
    _warn_of_unread(settings, kind.reads)
    rows = current.fingerprints(data)
    if current.classes and "twirled" in rows.keys:
        warn_if_labels_contradict(data, rows, current.commutant.decomposition.rep.group.name)

    prior = None
    if prior_fraction:
        current, prior = _fit_with_prior(current, data, settings, prior_fraction, schedule, seed)
        seen = []  # the parameters were drawn afresh
    elif schedule.steps and trains_in_span(current, settings):
        current = fit_in_span(current, data, settings, schedule)
    else:
        chosen = kind.of(current, data, settings)
        if not current.is_linear_classifier:  # a bad sample is refused here, and not in a step
            current.scores(current.prepare(data.inputs, data.features))
        if schedule.steps and data.targets is not None:
            current = _calibrated_start(current, data, is_new=not had_gain)
        current = descend(chosen.to_training(current), chosen, len(data), schedule, "Training")
        current = chosen.from_training(current)
    if schedule.steps:
        scores = current.scores(current.prepare(data.inputs, data.features))
        if data.targets is None:
            _warn_of_lost_classes(scores, data, objective)
        elif current.gain is None:
            _warn_of_reach(current, scores, data)
        seen.append(rows)
        if unlabelled is not None:
            seen.append(Fingerprints.of("unlabelled", current.commutant, as_inputs(unlabelled)))
    return current.remembering(current.schema_of(data, seed), prior, seen)


def check_trainable(model: AbstractModel) -> None:
    for path, leaf in jax.tree.leaves_with_path(model):
        if np.asarray(leaf).dtype.kind != "f":
            raise TypeError(
                f"`model{jax.tree_util.keystr(path)}` must hold real parameters, but holds "
                f"{np.asarray(leaf).dtype}. Split a complex array into two real ones, and mark a "
                "constant with `equinox.field(static=True)`."
            )


def _warn_of_unread(settings: Settings, read: tuple[str, ...]) -> None:
    given = {
        "margin": bool(settings.margin),
        "delta": settings.delta != _DEFAULT_DELTA,
        "regularisation": settings.regularisation != _DEFAULT_REGULARISATION,
        "symmetry": settings.symmetry is not True,
        "norm": settings.norm is not None,
    }
    for name in given:
        if given[name] and name not in read:
            warn(f"`{name}` has no effect on the objective {settings.objective!r}.")


def _calibrated_start(model: Model, data: Dataset, is_new: bool) -> Model:
    """A new gain that spans the targets, and the bias that is right on average."""
    targets = data.targets.reshape(len(data), -1)
    if model.gain is not None and is_new:
        model = model.with_fields(gain=_FIRST_GAIN * targets.std(axis=0))
    if model.bias is None:
        return model
    misses = targets - model.scores(model.prepare(data.inputs, data.features))
    shift = misses.mean(axis=0) if model.bias.size > 1 else misses.mean()
    return model.with_fields(bias=np.asarray(model.bias + shift))


def _warn_of_reach(model: Model, scores: np.ndarray, data: Dataset) -> None:
    bias = 0 if model.bias is None else model.bias.reshape(1, -1)
    beyond = (np.abs(data.targets.reshape(scores.shape) - bias) > _OUT_OF_REACH).mean()
    if beyond > 0.1 and np.abs(scores - bias).max() <= 1 + 1e-9:
        warn(
            f"The QNode's outputs stay within ±1, but {beyond:.0%} of the targets lie well beyond. "
            "Pass `gain=1.0` and `bias=0.0` to `from_qnode`, to train a factor and an offset."
        )


def _warn_of_lost_classes(scores: np.ndarray, data: Dataset, objective: Any) -> None:
    if lost := np.setdiff1d(data.labels, scores.argmax(axis=1)).tolist():
        names = data.class_names
        listed = list_names(names[k] for k in lost) if names else list_names(lost)
        remedy = (
            'Even "logistic" loses it: try more steps, a smaller group or another encoding.'
            if objective == "logistic"
            else 'For accuracy alone, train with the objective "logistic".'
        )
        warn(f"The trained model never predicts class {listed} on its own training data. {remedy}")


def _fit_with_prior(
    model: Model,
    data: Dataset,
    settings: Settings,
    fraction: float,
    schedule: Schedule,
    seed: int,
) -> tuple[Model, LearnedPrior]:
    loss = CertificateLoss.of(model, data, settings)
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
    start = model.with_fresh_parameters(schedule.rng)
    in_span = trains_in_span(model, settings)
    learn = descend_in_span if in_span and schedule.steps else descend
    prior_model = learn(start, first, count, schedule, "Training the prior")
    centre = prior_model.centred_effects()
    effects = tuple(model.commutant.unstack(centre))
    prior = LearnedPrior(effects, rows, seed, data.digest, _BINOMIAL_SHARE)
    if in_span:  # The span has no scale of its own, by which to stay near the prior.
        return prior_model, prior

    second = dataclasses.replace(loss, centre=centre, samples=float(len(data) - count), warm_up=0.0)
    gentle = dataclasses.replace(schedule, learning_rate=_FINE_TUNING * schedule.learning_rate)
    tuned = descend(prior_model, second, len(data), gentle, "Training")

    def risk(candidate: Model) -> float:
        request = settings.margin or 0, settings.delta, settings.symmetry, settings.unlabelled
        return certify(candidate.remembering(None, prior), data, *request, norm=settings.norm).risk

    # One event of probability 1 − δ covers both models, so the choice costs nothing more.
    return min(tuned, prior_model, key=risk) if schedule.steps else tuned, prior
