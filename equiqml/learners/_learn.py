"""The one call for the usual job."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from equiqml._core import ACCUMULATED, check_choice, check_count, check_interval, private_stream
from equiqml.data import (
    Dataset,
    independent,
    split_rows,
    warn_if_labels_contradict,
    warn_if_labels_move,
)
from equiqml.devices import measurement_plan
from equiqml.guarantees import certify
from equiqml.learners._held_out import HeldOut
from equiqml.learners._layer_rule import default_model
from equiqml.learners._learned import Candidate, Learned
from equiqml.learners._optimal_channel import channel_model
from equiqml.learners._routes import METHODS, Task, Trained, spread_of, trained_model, trained_plans
from equiqml.models import equivariance_error, group_average, matched, remembering, require_concrete
from groups import Group, Representation, acts_alike, representation_of

Symmetry = Group | Representation | None

_TEST_SHARE = 0.5
# A model that encodes its own samples is tested for a symmetry on so many training rows.
_PROBED_ROWS = 64


def learn(
    data: Dataset,
    symmetry: Symmetry | Sequence[Symmetry] = None,
    *,
    class_action: Any = None,
    model: Any = None,
    shots: int | None = None,
    scale: float | None = None,
    delta: float = 0.05,
    seed: int = 0,
    method: str | None = None,
    steps: int = 1000,
    progress: bool = True,
) -> Learned:
    """Train a model on a random half of `data`, and bound its true error on the other half.

    The layer follows from the sizes alone, and the learner tunes itself on the training rows. Where
    several candidates are compared on the held-out rows, each gets an equal share of `delta`.

    Args:
        data: Independent samples, with labels, real-valued targets or target states.
        symmetry: A `Group` or a `Representation` that leaves the answers alone, or None. Given a
            list of them, it trains a model for each and returns the one with the lowest bound.
            For target states, a tuple is the pair (rep_in, rep_out) of `optimal_channel`.
        class_action: For labels that move with the group: for each generator, the permutation p
            such that it takes a sample of class k to one of class `p[k]`. For a list of groups, a
            list with such an action, or None, for each.
        model: An architecture, or a model from `from_qnode`, to train in place of the usual layer.
            Layers start afresh. A QNode starts from its own parameters, unless those were fitted
            or fit the data already. If they lead to little more than a constant answer, random
            starts are tried too. If it lacks `symmetry`, its `group_average` is trained.
        shots: Train a plan for a device, with so many shots for each prediction, and bound that.
        scale: For targets, bound the mean of min(1, (residual / scale)²). By default it is the
            standard deviation of the training targets.
        delta: The probability, over the sample, that the bound fails.
        seed: Fixes the split and the start. It must not be picked for its result.
        method: With `shots`: "local" or "schur", as in `fit_measurement`, or "model" for
            `measurement_plan`. By default those that suit the group are compared.
        steps: The updates of a model that is trained by gradient descent.
        progress: Whether those draw a progress bar, in a terminal or a notebook.

    >>> data = eq.datasets.graph_connectivity(4, samples=500, seed=0)
    >>> result = eq.learn(data, eq.symmetric(4))
    >>> result.bound.risk < 0.02, result.predict(data[:5]).shape
    (True, (5,))
    """
    delta, seed = check_interval("delta", delta, 0, 1), check_count("seed", seed, 0)
    if model is None and _is_of_pairs(data) and type(symmetry) is tuple and len(symmetry) == 2:
        model, symmetry = channel_model(data, *symmetry), None
    steps, reps = check_count("steps", steps), _representations(symmetry)
    shots = None if shots is None else check_count("shots", shots)
    if method is not None and check_choice("method", method, METHODS) and shots is None:
        raise ValueError("`method` is that of a plan for a device, so it needs `shots`.")
    # All are built first, so that what is too large, or does not combine, is refused before work.
    actions = _actions(class_action, symmetry)
    starts = [_start(data, *each, model, seed) for each in zip(reps, actions, strict=True)]
    encodes = model is not None and not require_concrete(model).can("effects")
    pairs = _audited(starts, data, None if encodes else shots)
    data = pairs[0][1]
    if scale is not None:
        data.checked_scale(scale)
    train, _ = split_rows(data, _TEST_SHARE, seed)
    data.require_two_classes()
    if encodes:
        own, probed = require_concrete(model), data[train[:_PROBED_ROWS]]
        starts = [_with_symmetry(own, *each, probed) for each in zip(reps, actions, strict=True)]
        pairs = _audited(starts, data, shots)
        if shots is not None:
            for start, _ in pairs:
                measurement_plan(start, shots, method=None if method == "model" else method)

    tried: list[tuple[Task, Trained]] = []
    for (start, rows), rep in zip(pairs, reps, strict=True):
        task = Task(start, rows, train, rep, model, steps, seed, progress)
        exact = trained_model(task)
        found = [exact] if shots is None else trained_plans(task, exact, shots, method)
        tried += [(task, each) for each in found]
    notes = []
    if scale is None and data.targets is not None:
        scale = spread_of(data.targets[train])
        notes.append(f"The scale {scale:g} is the standard deviation of the training targets.")
    return _best(tried, scale, delta, notes)


def _representations(symmetry: Any) -> list[Representation | None]:
    listed = symmetry if isinstance(symmetry, list | tuple) else [symmetry]
    if not listed:
        raise ValueError("`symmetry` lists no group. For no symmetry, pass None.")
    return [None if each is None else representation_of(each) for each in listed]


def _actions(class_action: Any, symmetry: Any) -> list[Any]:
    if not isinstance(symmetry, list | tuple):
        return [class_action]
    if class_action is None:
        return [None] * len(symmetry)
    actions = list(class_action)
    if len(actions) != len(symmetry) or any(a is not None and np.ndim(a) != 2 for a in actions):
        raise ValueError(
            f"`symmetry` lists {len(symmetry)} groups, so `class_action` must list as many "
            "actions: for each group its generators' permutations, or None."
        )
    return actions


def _is_of_pairs(data: Any) -> bool:
    return getattr(data, "target_states", None) is not None


def _start(data: Dataset, rep: Representation | None, action: Any, model: Any, seed: int) -> Any:
    if model is None and action is None and _is_of_pairs(data):
        return channel_model(data, rep, None)
    if model is None or (rep is None and action is not None):  # The second is refused there.
        return default_model(data, rep, class_action=action, seed=seed)
    model = require_concrete(model)
    if rep is None:
        return model
    if not model.can("effects"):  # This serves the audit, and `_with_symmetry` then decides.
        with contextlib.suppress(ValueError):
            return group_average(model, rep, class_action=action)
        return model
    if model.stride and rep.wire_permutations and rep.qubits == data.qubits > model.qubits_in:
        # Shifts and reflections of the chain come from the windows, and not from the layers.
        bloch = private_stream("generic chains").normal(size=(2, data.qubits, 3))
        bloch /= np.linalg.norm(bloch, axis=2, keepdims=True)
        return _with_symmetry(model, rep, action, Dataset.from_bloch(bloch, [0, 1]))
    # A later layer may break the symmetry of the first.
    output_moves = _is_of_pairs(data) or model.commutant.moves
    own = model.layers[0].rep_in if output_moves else model.surviving_symmetry()
    if own is None or not acts_alike(own, model.on_input(rep)):
        if _is_of_pairs(data):
            raise ValueError(
                f"`model` is not built for {rep.group.name}, and its average would hold the output "
                "still. Build it of `EquivariantLayer(rep_in, rep_out)`, or leave out `model` or "
                "`symmetry`."
            )
        return group_average(model, rep, class_action=action)
    if action is not None:
        asked, moves = rep.group.on_classes(action), model.commutant.moves
        if not (np.array_equal(asked.class_action, moves.action) if moves else asked.is_trivial):
            raise ValueError(
                "The classes of `model` do not move as `class_action` says. End its last layer in "
                "`group.on_classes(class_action)`, or leave `model` out."
            )
    return model


def _with_symmetry(model: Any, rep: Representation | None, action: Any, rows: Any) -> Any:
    """The model if its form has the symmetry, since an average runs many circuits."""
    if rep is None:
        return model
    rng = private_stream("generic parameters")
    tried = [model.with_fresh_parameters(rng), model.with_fresh_parameters(rng), model]
    if all(equivariance_error(m, rows, rep, class_action=action) < ACCUMULATED for m in tried):
        return model
    return group_average(model, rep, class_action=action)


def _audited_space(model: Any) -> Any:
    if model.gives_states:
        return model.layers[0].commutants[0]
    return model.commutant if model.can("effects") else None


def _audited(starts: list[Any], data: Dataset, shots: int | None) -> list[tuple[Any, Dataset]]:
    """Each model, with its view of the rows that are independent under every one of the groups."""
    pairs = [matched(remembering(start, None, None), data, training=True) for start in starts]
    for model, rows in pairs:
        if shots is not None:
            model.require("plan", rows)
            model.require("shots", rows)
        commutant = _audited_space(model)
        if len(pairs) == 1 and commutant:
            warn_if_labels_contradict(rows, commutant)
        kept = independent(rows, commutant)
        if kept is not rows:
            return _audited(starts, kept, shots)
    return pairs


def _best(
    tried: list[tuple[Task, Trained]], scale: float | None, delta: float, notes: list[str]
) -> Learned:
    finished = [_remembering(*each, len(tried), scale) for each in tried]
    bounds: list[Any] = [
        certify(plan or model, task.data, delta=delta)
        for (task, _), (model, plan) in zip(tried, finished, strict=True)
    ]
    # Among equal bounds, the smallest model is the likeliest to be right on new samples.
    best = min(range(len(tried)), key=lambda i: (bounds[i].risk, finished[i][0].parameter_count))
    candidates = tuple(
        Candidate(
            symmetry=bound.symmetry or "none",
            parameters=int(trained.model.parameter_count),
            method=trained.method,
            error=bound.errors / bound.samples,
            risk=bound.risk,
            chosen=index == best,
        )
        for index, ((_, trained), bound) in enumerate(zip(tried, bounds, strict=True))
    )
    (task, trained), (model, plan) = tried[best], finished[best]
    if model.can("effects"):
        warn_if_labels_move(task.data, model.commutant, candidates[best].error)
    return Learned(model, plan, bounds[best], (*_choices(task, trained), *notes), candidates)


def _remembering(
    task: Task, trained: Trained, candidates: int, scale: float | None
) -> tuple[Any, Any]:
    """The model and the plan, which know their split, and count all of the data as seen."""
    model, plan, data = trained.model, trained.plan, task.data
    rep = task.symmetry or getattr(_audited_space(model), "symmetry", None)
    fields = {"test_share": _TEST_SHARE, "seed": task.seed, "candidates": candidates}
    held_out = HeldOut.of(model, data, scale=scale, symmetry=rep and rep.group.title, **fields)
    model = remembering(
        model, model.schema_of(data, task.seed), held_out, [model.fingerprints(data)]
    )
    if plan is None or plan.model is not None:
        return model, plan and replace(plan, model=model).with_memory(model.schema, held_out)
    return model, plan.with_memory(replace(model.schema, seen=(plan.fingerprints(data),)), held_out)


def _choices(task: Task, trained: Trained) -> list[str]:
    if task.given is not None:
        under = f", invariant under {task.symmetry.group.title}" if task.symmetry else ""
        sentences = [f"The model is yours{under}, trained by {trained.how}."]
    else:
        layers = ", ".join(map(repr, trained.model.layers))
        sentences = [f"The sizes alone chose {layers}. It was trained by {trained.how}."]
    if trained.plan is not None:
        source = "the model's own" if trained.plan.model else "trained by itself, beside the model"
        sentences.append(f"The plan is {source}, and its bound is for a device without noise.")
    return sentences
