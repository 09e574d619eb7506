"""Rounding a trained model to the grid that gives it the best certificate."""

import contextlib
import dataclasses
import math
from typing import Any, NamedTuple

import jax
import numpy as np

from equiqml._core import Array, double_precision, progress_bar
from equiqml.data import Dataset
from equiqml.learners._rounded import (
    MOST_BITS,
    TIE,
    Rounded,
    RoundedCertificate,
    grid_units,
    wrapped,
)
from equiqml.models import (
    AbstractBatch,
    AbstractModel,
    AnyModel,
    gaps,
    losses,
    matched,
    remembering,
    require_concrete,
)
from equiqml.training import Tuner, check_trainable

# The search is for this δ. The certificate holds at any.
_DELTA = 0.05
# Small circuits stick in local minima. Large steps look for a better one, until the training loss
# is at most this share of what the parameters cost.
_SHAKES, _WORTH_SHAKING = 6, 0.25
_PENALTIES = (2, 8)
# Tuning tries this many bits fewer than plain rounding does best with.
_BITS_SAVED = (1, 2)
_SWEEPS = 2
_MOST_MOVES = 1000


class _Candidate(NamedTuple):
    integers: np.ndarray
    certificate: RoundedCertificate

    @property
    def rank(self) -> tuple[float, float]:
        """The least bound. Among vacuous ones that is a useless model, so the least N instead."""
        found = self.certificate
        return (found.samples_needed or math.inf) if found.vacuous else 0, found.risk


def quantise(
    model: AnyModel,
    data: Dataset,
    *,
    tune: bool = True,
    scale: float | None = None,
    progress: bool = True,
) -> AnyModel:
    """The model with every fitted number on a grid, so that `certify` can count its bits.

    The certificate is for the model that is returned, so use, save and export that one. Further
    training voids it. The circuit, its encoding and `scale` must be chosen without looking at the
    data, while the training that led to `model` may be of any kind.

    Args:
        model: Any trained model. Each parameter costs about 4 nats, so few are better.
        data: Its training data.
        tune: Whether to train on while rounding, towards fewer bits and more zeros. Without it,
            the parameters are only rounded, to the best of 1 to 12 bits.
        scale: For targets: the certificate bounds the mean of min(1, (residual / scale)²).
        progress: Whether to draw a progress bar, in a terminal or a notebook.
    """
    model, data = matched(require_concrete(model), data)
    model.require("rounded", data)
    scale = data.checked_scale(scale)
    check_trainable(model)
    if not jax.tree.leaves(model):
        raise ValueError("`model` has no parameters to round. Use `holdout_bound`.")
    search = _Search(model, data, scale, is_compiled=tune)
    start = model.flattened() / search.units
    plain = search.round(start)
    if tune:
        _tune(search, plain.certificate, start, progress)
    for candidate in sorted(search.found, key=lambda one: one.rank):
        grid = Rounded(candidate.certificate.bits, scale)
        rounded = model.unflattened(candidate.integers * grid.steps(model))
        if _is_valid(rounded, data):
            schema = model.schema or model.schema_of(data, None)
            return remembering(rounded, schema, grid, [*model.seen, model.fingerprints(data)])
    raise ValueError("No rounding of the parameters gives a valid circuit. Use `holdout_bound`.")


def _tune(search: "_Search", plain: RoundedCertificate, start: np.ndarray, progress: bool) -> None:
    tuner = Tuner.of(search.model, search.data, search.scale, search.units, search.scores)
    least, enough = search.losses(start).mean(), _WORTH_SHAKING * plain.length / plain.samples
    # A lower minimum may be too sharp for a coarse grid, so the given one is tuned as well.
    starts = [start]
    with progress_bar("Rounding", _SHAKES + len(_PENALTIES) + 1, show=progress) as advance:
        for _ in range(_SHAKES):
            if (
                least > enough
                and (loss := search.losses(trial := tuner.shaken(starts[0])).mean()) < least
            ):
                least, starts = loss, [trial, start]
            advance(1)
        for penalty in _PENALTIES:
            for values in starts:
                sparse = search.unwound(tuner.sparsened(values, penalty))
                bits = search.round(sparse).certificate.bits
                for fewer in {max(bits - saved, 2) for saved in _BITS_SAVED}:
                    search.add(search.unwound(tuner.onto_grid(sparse, fewer)), fewer)
            advance(1)
        search.sweep(min(search.found, key=lambda one: one.rank))
        advance(1)


@dataclasses.dataclass
class _Search:
    """The grid models that were tried. Values are in the units of `grid_units`."""

    model: AbstractModel
    data: Dataset
    scale: float | None
    is_compiled: bool
    found: list[_Candidate] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self.units = grid_units(self.model, self.scale)
        self.batch = self.model.prepare(self.data.inputs, self.data.features)
        # A bad sample is refused here, and not in a compiled step.
        self.shape = self.model.scores(self.batch).shape

    def scores(self, values: np.ndarray) -> np.ndarray:
        model = self.model.unflattened(values * self.units)
        if self.is_compiled:
            return _compiled_scores(model, self.batch)
        with contextlib.suppress(ValueError), np.errstate(all="ignore"):
            return model.scores(self.batch)
        return np.full(self.shape, np.nan)

    def losses(self, values: np.ndarray) -> np.ndarray:
        if self.scale is None:
            return ~(gaps(self.scores(values), self.data.labels).min(axis=1) > TIE)
        return losses(self.scores(values), self.data.targets, self.scale)

    def add(self, values: np.ndarray, bits: int) -> _Candidate:
        step = 2 * np.pi / 2**bits
        integers = np.round(values / step) + 0.0
        wrong = self.losses(integers * step)
        settings = {"classes": self.model.classes, "delta": _DELTA, "scale": self.scale}
        self.found.append(
            _Candidate(integers, RoundedCertificate.of(integers, bits, wrong, **settings))
        )
        return self.found[-1]

    def round(self, values: np.ndarray) -> _Candidate:
        """Try every number of bits, and give the best."""
        values, tried = self.unwound(values), []
        for bits in range(1, MOST_BITS + 1):
            step = 2 * np.pi / 2**bits
            integers = np.round(values / step)
            # Just below π rounds to π, which for an angle is −π.
            inside = np.where(np.abs(values) <= np.pi, wrapped(integers, bits), integers)
            tried.append(self.add(inside * step, bits))
            if (inside != integers).any():
                tried.append(self.add(values, bits))
        return min(tried, key=lambda one: one.rank)

    def unwound(self, values: np.ndarray) -> np.ndarray:
        """The same model, with each parameter that has a period of 2π or 4π moved next to 0."""
        outside = np.flatnonzero((values >= np.pi) | (values < -np.pi))
        if not len(outside):
            return values
        reference = self.scores(values)

        def moved(values: np.ndarray, which: np.ndarray, half: float) -> np.ndarray:
            trial = values.copy()
            trial[which] = (trial[which] + half) % (2 * half) - half
            if (trial == values).all() or np.allclose(self.scores(trial), reference, 0, 1e-9):
                return trial
            if len(which) == 1:
                return moved(values, which, 2 * np.pi) if half == np.pi else values
            for part in np.array_split(which, 2):
                values = moved(values, part, half)
            return values

        return moved(values, outside, np.pi)

    def sweep(self, best: _Candidate) -> None:
        """Move each integer that is not zero by ±1 or to 0, wherever that lowers the bound."""
        bits, most = best.certificate.bits, len(self.found) + _MOST_MOVES
        for index in np.tile(np.arange(len(best.integers)), _SWEEPS):
            if (now := best.integers[index]) and len(self.found) < most:
                for move in {0, now - 1, now + 1}:
                    integers = best.integers.copy()
                    integers[index] = move
                    trial = self.add(integers * (2 * np.pi / 2**bits), bits)
                    best = min(best, trial, key=lambda one: one.rank)


def _is_valid(model: Any, data: Dataset) -> bool:
    """Rounding may take a noise probability out of range, or make a layer's factor singular."""
    with contextlib.suppress(ValueError), np.errstate(all="ignore"):
        finite = np.isfinite(model.scores(model.prepare(data.inputs, data.features))).all()
        return finite and (model.with_valid_parameters().flattened() == model.flattened()).all()
    return False


@double_precision
@jax.jit
def _compiled_scores(model: AbstractModel, batch: AbstractBatch) -> Array:
    return model.scores(batch)
