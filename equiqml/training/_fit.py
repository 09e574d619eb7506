"""Training a model."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from equiqml._core import check_choice, check_count, check_interval
from equiqml.bounds import Request
from equiqml.data import (
    Dataset,
    Fingerprints,
    independent,
    list_names,
    warn_if_labels_contradict,
    warn_if_labels_move,
)
from equiqml.models import AbstractModel, AnyModel, Model, matched, remembering, require_model
from equiqml.training._certificate import CertificateLoss
from equiqml.training._descent import Schedule, Settings
from equiqml.training._prior import fit_with_prior
from equiqml.training._table import objective_class
from groups import ModelWarning, Representation, warn

_FULL_BATCH_LIMIT = 8192
_VALUES = ("probabilities", "outputs")
_OUT_OF_REACH = 1.25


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
    delta: float = 0.05,
    regularisation: float = 0.001,
    symmetry: bool | Representation = True,
    norm: str | None = None,
    formalism: str | None = None,
    objective_takes: str = "probabilities",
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
        steps: The number of updates. A learned prior has 1000 before them, and takes no setting
            but `seed`, so all the others stay free to tune.
        learning_rate: The first step size. It decays to 0 along a cosine.
        batch_size: The samples in each step. By default all of them, up to 8192.
        seed: Fixes the minibatches, and the split and starting point of a learned prior.
        margin: The margin to train for: by default 0 for the certificate and 0.1 for "margin".
        delta: The failure probability of the certificate.
        regularisation: The strength of the complexity term of "margin".
        symmetry: What the certificate will count on, as in `certify`.
        norm: The norm that the certificate will use, as in `certify`. Where that tries both, so
            does training, with `steps` updates for each.
        formalism: The form of the bound that "layerwise" trains on: "equivariant" or "ptm".
        objective_takes: What a function gets as its first argument, for classes. "probabilities"
            is `model.probabilities`, which for a QNode of several expectation values is their
            softmax. "outputs" is `model.outputs`: what the QNode returns, times gain plus bias.
        progress: Whether to draw a progress bar, in a terminal or a notebook.
        callback: Called with the loss of each step; `losses.append` keeps the training curve.
    """
    model = require_model(model)
    names, seen = model.class_names, list(model.seen)
    # What only a `Model` has is reached only for one.
    current: Any
    current, data = matched(remembering(model, None, None), data, training=True)
    if names and data.class_names and set(data.class_names) <= set(names):
        data = data.with_class_names(names)  # so that each output keeps its class
    data.require_two_classes()
    check_trainable(current)
    kind = objective_class(objective, current, data)
    objective = kind.name or objective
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
        rng=np.random.default_rng(seed),
        progress=progress,
        callback=callback,
    )
    if objective != "certificate" and (unlabelled is not None or prior_fraction):
        remedy = (
            f"so they need `objective='certificate'`, not {objective!r}."
            if CertificateLoss.serves(current, data)
            else "which is for layers that classify one encoded state. Leave them out. "
            "`learn(data, model=model)` gives this model a guarantee from a split of its own."
        )
        raise ValueError(
            f"`unlabelled` and `prior_fraction` tighten the PAC-Bayes certificate, {remedy}"
        )
    request = Request(margin or 0, delta, symmetry, unlabelled, None, norm=norm).checked()
    settings = Settings(
        objective=objective,
        batch_size=schedule.batch_size,
        margin=None if margin is None else request.margin,
        delta=request.delta,
        regularisation=check_interval("regularisation", regularisation, 0, np.inf, "[)"),
        symmetry=request.symmetry,
        unlabelled=unlabelled,
        norm=request.norm,
        formalism=formalism,
        objective_takes=check_choice("objective_takes", objective_takes, _VALUES),
    )
    _warn_of_unread(settings, kind.reads)
    data = independent(data, current.commutant) if prior_fraction else data
    rows = current.fingerprints(data)
    if current.can("effects"):
        warn_if_labels_contradict(data, current.commutant)

    prior = None
    if prior_fraction:
        current, prior = fit_with_prior(current, data, settings, prior_fraction, schedule, seed)
        seen = []  # the parameters were drawn afresh
    else:
        current = kind.train(current, data, settings, schedule)
    if schedule.steps or prior:
        scores = current.scores(current.prepare(data.inputs, data.features))
        if data.labels is not None:
            _warn_of_lost_classes(scores, data, objective)
            if current.can("effects"):
                error = (scores.argmax(axis=1) != data.labels).mean()
                warn_if_labels_move(data, current.commutant, error)
        elif data.targets is not None and current.gain is None:
            _warn_of_reach(current, scores, data)
        seen.append(rows)
        if unlabelled is not None:
            seen.append(
                Fingerprints.of("unlabelled", current.commutant, current.inputs_of(unlabelled))
            )
    return remembering(current, current.schema_of(data, seed), prior, seen)


def check_trainable(model: AbstractModel) -> None:
    for path, leaf in jax.tree.leaves_with_path(model):
        if np.asarray(leaf).dtype.kind != "f":
            raise TypeError(
                f"`model{jax.tree_util.keystr(path)}` must hold real parameters, but holds "
                f"{np.asarray(leaf).dtype}. Split a complex array into two real ones, and mark a "
                "constant with `equinox.field(static=True)`."
            )


def _warn_of_unread(settings: Settings, read: tuple[str, ...]) -> None:
    given = settings._replace(margin=settings.margin or None, unlabelled=None)
    defaults = Settings(settings.objective, settings.batch_size)
    for name, default in defaults._asdict().items():
        if name not in read and getattr(given, name) != default:
            warn(f"`{name}` has no effect on the objective {settings.objective!r}.", ModelWarning)


def _warn_of_reach(model: Model, scores: np.ndarray, data: Dataset) -> None:
    bias = 0 if model.bias is None else model.bias.reshape(1, -1)
    beyond = (np.abs(data.targets.reshape(scores.shape) - bias) > _OUT_OF_REACH).mean()
    if beyond > 0.1 and np.abs(scores - bias).max() <= 1 + 1e-9:
        warn(
            f"The QNode's outputs stay within ±1, but {beyond:.0%} of the targets lie well beyond. "
            "Pass `gain=1.0` and `bias=0.0` to `from_qnode`, to train a factor and an offset.",
            ModelWarning,
        )


def _warn_of_lost_classes(scores: np.ndarray, data: Dataset, objective: Any) -> None:
    if lost := np.setdiff1d(data.labels, scores.argmax(axis=-1)).tolist():
        names = data.class_names
        listed = list_names(names[k] for k in lost) if names else list_names(lost)
        remedy = (
            'Even "logistic" loses it: try more steps, a smaller group or another encoding.'
            if objective == "logistic"
            else 'For accuracy alone, train with the objective "logistic".'
        )
        warn(
            f"The trained model never predicts class {listed} on its own training data. {remedy}",
            ModelWarning,
        )
