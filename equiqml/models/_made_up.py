"""Made-up samples, on which `load` checks a function. A model file holds no real ones."""

import dataclasses
import itertools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from equiqml._core import SINGLE_PRECISION, private_stream

_MOST, _FEWEST, _ENTRIES = 96, 4, 2**16
_SIZES = (*range(1, 17), 32, 64, 128, 256)
# A value that so many rows share is a category, and tells nothing about any one of them.
_CATEGORY = 3
# Each run of so many samples has one from each of as many parts of every entry's range.
_PARTS = 16
_SORTED_ROWS = 1024


@dataclasses.dataclass(frozen=True)
class MadeUp:
    """All are equal, so that models of one QNode stay one kind of pytree."""

    samples: np.ndarray = dataclasses.field(compare=False, repr=False)

    @classmethod
    def like(cls, inputs: np.ndarray) -> Self:
        """Of the same shape and type, with each entry drawn on its own from about its range."""
        rng, flat = private_stream("made-up samples"), inputs.reshape(len(inputs), -1)
        count = int(np.clip(_ENTRIES // flat.shape[1], _FEWEST, _MOST))
        drawn = _drawn(flat.real, count, rng)
        drawn = drawn + 1j * _drawn(flat.imag, count, rng) if np.iscomplexobj(flat) else drawn
        drawn, some = drawn.reshape(count, *inputs.shape[1:]), inputs[:_FEWEST] + 0.0
        is_square = inputs.ndim == 3 and inputs.shape[1] == inputs.shape[2]
        rules: list[Any] = [_hermitian, _density, _unitary] if is_square else []
        rules += [_unit_norm, _unit_sum] if flat.shape[1] > 1 else []
        with np.errstate(all="ignore"):
            for rule in rules if inputs.dtype.kind in "fc" else rules[:is_square]:
                if np.allclose(rule(some), some, 0, SINGLE_PRECISION):
                    drawn = rule(drawn)
        return cls(drawn[np.isfinite(drawn.reshape(count, -1)).all(1)].astype(inputs.dtype))


def of_any_shape() -> Iterator[np.ndarray]:
    """Samples of growing size, for a model that has met no data: floats, and then bits."""
    for is_float, axes, size in itertools.product((True, False), (0, 1, 2), _SIZES):
        drawn = private_stream("made-up samples").uniform(-1, 1, (16, *(size,) * axes))
        # Positive unit vectors serve as angles, probabilities and amplitudes.
        drawn[:4] = _unit_norm(abs(drawn[:4])) if drawn[0].size > 1 else abs(drawn[:4])
        drawn[8:12], drawn[12:] = drawn[8:12] > 0, 4 * drawn[12:]
        yield drawn if is_float else (drawn > drawn.mean()).astype(int)


def _drawn(columns: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    columns = columns.astype(float, copy=False)
    low, high = columns.min(0), columns.max(0)
    at_low, at_high = columns == low, columns == high
    is_flag = (at_low | at_high).all(0) & (np.minimum(at_low.sum(0), at_high.sum(0)) >= _CATEGORY)
    is_whole = (columns == np.round(columns)).all(0)
    # The ends are blurred, since each is some row's own entry.
    width = np.maximum(high - low, np.maximum(np.abs(low), np.abs(high)) / 4096)
    step = 2 ** np.floor(np.log2(np.where(width > 0, width, 1)) - 3)
    ends = np.round(np.stack([low, high]) / step[None]) * step[None]
    parts = min(count, _PARTS)
    runs = rng.random((-(-count // parts), parts, len(low))).argsort(axis=1)
    shares = (runs.reshape(-1, len(low))[:count] + rng.random((count, len(low)))) / parts
    drawn = ends[:1] + shares * (ends[1:] - ends[:1] + is_whole[None])
    if len(columns) >= _CATEGORY:
        is_typical = np.arange(count) // parts % 2 == 1
        drawn[is_typical] = _typical(columns, shares[is_typical], rng)
    drawn = np.where(is_whole[None], np.floor(drawn), drawn)
    return np.where(is_flag[None], np.where(shares < 0.5, low[None], high[None]), drawn)


def _typical(columns: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Entries about these quantiles, which find the bulk of a skewed column and its categories.

    Each lies between two that are a tenth of the rows apart, so it is real only if many share it.
    """
    ordered = np.sort(columns[rng.permutation(len(columns))[:_SORTED_ROWS]], axis=0)
    apart = max(_CATEGORY - 1, len(ordered) // 10)
    places = (shares * (len(ordered) - apart)).astype(int)
    low, high = (np.take_along_axis(ordered, places + step, axis=0) for step in (0, apart))
    return low + rng.random(shares.shape) * (high - low)


def _hermitian(matrices: np.ndarray) -> np.ndarray:
    return np.triu(matrices, 1) + np.triu(matrices, 1).conj().mT + np.triu(np.tril(matrices.real))


def _density(matrices: np.ndarray) -> np.ndarray:
    weights, vectors = np.linalg.eigh(matrices)
    return vectors * _unit_sum(np.abs(weights))[:, None] @ vectors.conj().mT


def _unitary(matrices: np.ndarray) -> np.ndarray:
    left, _, right = np.linalg.svd(matrices)
    return left @ right


def _unit_norm(samples: np.ndarray) -> np.ndarray:
    return samples / np.sqrt(_totals(np.abs(samples) ** 2))


def _unit_sum(samples: np.ndarray) -> np.ndarray:
    return samples / _totals(samples)


def _totals(samples: np.ndarray) -> np.ndarray:
    return samples.sum(tuple(range(1, samples.ndim)), keepdims=True)
