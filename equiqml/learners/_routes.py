"""The ways in which `learn` trains a model or a plan. None of them reads a held-out row."""

import contextlib
import dataclasses
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import optax

from equiqml._core import private_stream
from equiqml.data import Dataset
from equiqml.devices import MeasurementPlan, fit_measurement, measurement_plan, moves_of
from equiqml.layers import EquivariantLayer
from equiqml.learners._optimal_channel import optimal_channel
from equiqml.learners._regression import ridge_regression
from equiqml.learners._svm import DAMPING, Kernel, centred_effects, tuned_machine
from equiqml.models import losses, remembering, uncounted
from equiqml.training import fit
from groups import Representation, TooLargeError, cyclic

# Under a group smaller than S_n, a trained plan scores every string of bits.
_SCORED_QUBITS = 10
# Beyond it the Schur circuit has tens of thousands of CNOTs.
_SCHUR_QUBITS = 20
# Beyond it, damping spin blocks takes minutes.
_DAMPED_QUBITS = 50
_FRESH_STARTS = 3
# A circuit that keeps this share of a constant answer's loss is taken to be in a local minimum.
_STUCK = 0.8
# In nats for each row, which is about half a percent of errors.
_GOOD_ENOUGH = 0.03
METHODS = ("local", "schur", "model")


@dataclasses.dataclass(frozen=True)
class Task:
    """A model to train on some `rows` of `data`, which come in a random order.

    The kernel learners take row numbers, since the twirl of all of `data` is at hand already.
    """

    model: Any
    data: Dataset
    rows: np.ndarray
    symmetry: Representation | None
    # The user's own model as it came, or None if `model` is that of the layer rule.
    given: Any
    steps: int
    seed: int
    progress: bool

    @functools.cached_property
    def train(self) -> Dataset:
        return self.data[self.rows]

    @property
    def is_open(self) -> bool:
        """Whether the model is one layer that can measure any effects in its commutant."""
        return self.given is None and len(self.model.layers) == 1

    def kernel(self, damping: float = DAMPING) -> Kernel:
        return Kernel(self.data.inputs.twirled(self.model.commutant), damping)

    def measuring(self, centred: list[np.ndarray]) -> Any:
        return self.model.with_fields(layers=(self.model.layers[0].measuring(centred),))

    def fit(self, start: Any, objective: Any) -> Any:
        options: dict[str, Any] = {"steps": self.steps, "seed": self.seed}
        return fit(start, self.train, objective, progress=self.progress, **options)


class Trained(NamedTuple):
    """A model, perhaps a plan, and in words how they were made."""

    model: Any
    how: str
    plan: MeasurementPlan | None = None
    method: str | None = None


def trained_model(task: Task) -> Trained:
    """By the first route that serves the task."""
    return next(filter(None, (route(task) for route in ROUTES)))


def _by_margin(task: Task) -> Trained | None:
    if not task.is_open or task.data.labels is None:
        return None
    tuned = []
    # In spin blocks, damping costs far more than all the rest, so it is tried without first.
    for damping in (1, DAMPING) if task.model.commutant.in_spin_basis else (DAMPING,):
        kernel = task.kernel(damping)
        tuned.append(tuned_machine(kernel, task.data.labels, task.model.classes, task.rows))
        if tuned[-1][0].left_out_loss < _GOOD_ENOUGH or task.data.qubits > _DAMPED_QUBITS:
            break
    machine, used = min(tuned, key=lambda each: each[0].left_out_loss)
    model = task.measuring(centred_effects(task.model.commutant, machine.operators)[0])
    part = f", of which it kept {len(used)}" * (len(used) < len(task.rows))
    return Trained(model, f"a support vector machine, tuned on the training rows{part}")


def _by_regression(task: Task) -> Trained | None:
    if not task.is_open or task.data.targets is None:
        return None
    targets = task.data.targets[task.rows].reshape(len(task.rows), -1)
    kernel, units = task.kernel(), targets.std(axis=0) + (np.ptp(targets, axis=0) == 0)
    dimension = task.model.commutant.dimension
    rows, coefficients, offsets = ridge_regression(
        kernel, task.rows, targets / units[None], dimension
    )
    # Outcome b gets Σ_j z_j(b) W_j, so that ⟨Z⟩ on wire j is a multiple of Tr[W_j ρ].
    signs = task.model.readout.observables(len(units)).diagonal(0, 1, 2)
    operators = kernel.operators(rows, coefficients @ signs[:, :-1])
    centred, scale = centred_effects(task.model.commutant, operators)
    fields = {"gain": units * scale / signs.shape[1], "bias": units * offsets}
    how = "kernel ridge regression, tuned on the training rows"
    return Trained(task.measuring(centred).with_fields(**fields), how)


def _by_solver(task: Task) -> Trained | None:
    layers: Any = task.model.layers if task.model.gives_states and task.model.stride is None else ()
    if len(layers) != 1 or type(layers[0]) is not EquivariantLayer or not layers[0].has_full_rank:
        return None
    best = optimal_channel(task.train, layers[0].rep_in, layers[0].rep_out, tolerance=1e-6)
    return Trained(best.model, "`optimal_channel`, on the training rows")


def _by_descent(task: Task) -> Trained:
    objective = "logistic" if task.data.labels is not None else None
    how = f"{task.steps} steps of `fit`"
    if task.given is None:
        return Trained(task.fit(task.model, objective), how)
    attempts = []

    def attempt(start: Any) -> Any:
        with warnings.catch_warnings(record=True, action="always") as caught:
            attempts.append((task.fit(start, objective), caught))
        return attempts[-1][0]

    best, origin = _from_a_fair_start(task, attempt)
    # What went wrong from another start is nothing to warn of.
    for each in next(caught for model, caught in attempts if model is best):
        warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
    return Trained(best, f"{how}, from {origin}")


def _from_a_fair_start(task: Task, attempt: Callable[[Any], Any]) -> tuple[Any, str]:
    """The given parameters may have seen the held-out rows. Those of layers are random anyway."""
    model, rng = task.model, private_stream("start of learn", task.seed)
    is_fresh = model.can("effects") or bool(task.given.seen)
    trained = attempt(model.with_fresh_parameters(rng) if is_fresh else model)
    if (hidden := uncounted(model)) and _had_learned(model, trained, task.train):
        raise ValueError(f"The model fits the data before it is trained. {hidden}")
    if model.can("effects"):
        return trained, "a random start"
    if is_fresh or _had_learned(model, trained, task.train):
        tries, reason = [trained] * is_fresh, "may have seen the held-out rows"
    elif _training_loss(trained, task.train) > _STUCK * _constant_loss(trained, task.train):
        tries, reason = [trained], "led to little more than a constant answer"
    else:
        return trained, "the given parameters"
    tries += [attempt(model.with_fresh_parameters(rng)) for _ in range(_FRESH_STARTS - is_fresh)]
    best = min(tries, key=lambda one: _training_loss(one, task.train))
    if best is trained and not is_fresh:
        return best, f"the given parameters, since {_FRESH_STARTS} random starts did no better"
    return best, f"the best of {_FRESH_STARTS} random starts, since the given parameters {reason}"


ROUTES: tuple[Callable[[Task], Trained | None], ...] = (
    _by_margin,
    _by_regression,
    _by_solver,
    _by_descent,
)


def _had_learned(start: Any, trained: Any, train: Dataset) -> bool:
    """Whether the start was over half of the way from a constant answer to the trained model."""
    constant = _constant_loss(trained, train)
    before, after = (_training_loss(model, train) for model in (start, trained))
    return bool(before < min(constant, (constant + after) / 2))


def _constant_loss(model: Any, train: Dataset) -> float:
    if train.target_states is not None:
        return 1 - 1 / model.outcomes
    if train.labels is not None:
        return 1 - np.bincount(train.labels.ravel()).max() / train.labels.size
    centred = (train.targets - train.targets.mean(axis=0)[None]).reshape(len(train), -1)
    return losses(0 * centred, centred, spread_of(train.targets)).mean()


def _training_loss(model: Any, train: Dataset) -> float:
    return model.losses(train, None if train.targets is None else spread_of(train.targets)).mean()


def spread_of(targets: np.ndarray) -> float:
    """The targets' standard deviation, to two digits."""
    return float(f"{np.sqrt(targets.var(axis=0).mean()):.2g}") or 1.0


def trained_plans(task: Task, exact: Trained, shots: int, method: str | None) -> list[Trained]:
    """The plans to compare. Sizes and the kind of group decide which, unless `method` does."""
    if task.model.can("effects") and task.model.commutant.moves:
        if method not in (None, "model"):
            raise ValueError(
                f'The method "{method}" is for labels that stay put. Leave `method` out.'
            )
        return [_plan_of_model(task, exact, shots)]
    if method not in (None, "model"):
        return [_fitted_plan(task, exact, shots, method)]
    found = []
    for each in _usual_methods(task) if method is None else ():
        with contextlib.suppress(TooLargeError):
            found.append(_fitted_plan(task, exact, shots, each))
    return found or [_plan_of_model(task, exact, shots)]


def _usual_methods(task: Task) -> Iterator[str]:
    if not task.is_open or task.model.stride or task.model.can("pauli plan"):
        return
    rep, qubits = task.symmetry, task.data.qubits
    if rep is None or moves_of(rep) is not None:
        is_full = rep is not None and rep.has_spin_blocks
        yield from ["local"] * (is_full or qubits <= _SCORED_QUBITS)
        yield from ["schur"] * (is_full and qubits <= _SCHUR_QUBITS)


def _fitted_plan(task: Task, exact: Trained, shots: int, method: str) -> Trained:
    rep = task.symmetry or cyclic(1).trivial(task.data.qubits)
    plan = fit_measurement(task.train, rep, shots=shots, method=method)
    return exact._replace(plan=plan, method=method)


def _plan_of_model(task: Task, exact: Trained, shots: int) -> Trained:
    """A margin that exact probabilities resolve may be lost among the shots, so it trains on."""
    sharpness = min(shots, 10**4) ** 0.5

    def among_shots(probabilities: Any, labels: Any) -> Any:
        logits = sharpness * probabilities
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    model = task.fit(remembering(exact.model, None, None), among_shots)
    how = f"{exact.how}, and then {task.steps} steps towards margins that the shots resolve"
    return Trained(model, how, measurement_plan(model, shots), "model")
