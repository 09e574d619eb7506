"""The linear part of a layer: a circular convolution, or a matrix, which is one over no axes."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np

from equiqml._core import Array, check_count, frozen, is_traced, map_matrices, namespace
from equiqml.koopman._arrays import foreign_gradient, precision_of, read_array
from equiqml.koopman._boxes import Box
from groups import require_memory

# A singular value below this share of the largest is lost in the error of a float64 SVD.
_RANK_TOLERANCE = 1e-12
_RIDGE = 1e-6


class Convolution(eqx.Module):
    """A circular convolution of stride 1, to stand in `weights` in place of a matrix.

    (θ * x)[o, p] = Σ_{i, j} θ[o, i, j] x[i, p − j], with positions taken modulo `shape`. Signals
    are flattened with the channel first. Any other convolution goes in as its dense matrix.

    Args:
        filter: θ, of shape (channels out, channels in, *taps), or just `taps` for one channel.
        shape: the signal's length along each axis, without the channels.
        pool: the side of the average pooling that follows the activation, or one for each axis.

    >>> layer = eq.koopman.Convolution([2.0, 1.0], shape=2)  # the matrix [[2, 1], [1, 2]]
    >>> result = eq.koopman.bound([layer], [0.0], activation="tanh", domain=(0, 1), samples=9)
    >>> round(float(np.exp(result.layers[0].log_determinant)), 9)
    3.0
    """

    filter: Array
    shape: tuple[int, ...] = eqx.field(static=True)
    pool: tuple[int, ...] = eqx.field(static=True)
    # The filter is a copy, so `penalty` could not otherwise tell that a gradient was cut off.
    _cut_off_from: str | None = eqx.field(static=True, default=None, repr=False)

    def __init__(
        self, filter: Any, shape: int | Sequence[int], pool: int | Sequence[int] = 1
    ) -> None:
        self.shape = tuple(check_count("shape", n) for n in np.ravel(shape).tolist())
        sides = np.ravel(pool).tolist() * (1 if np.ndim(pool) else len(self.shape))
        self.pool = tuple(check_count("pool", side) for side in sides)
        self._cut_off_from = foreign_gradient(filter)
        taps = read_array("filter", filter)
        if not is_traced(taps):
            taps = frozen(taps.astype(precision_of(filter)))
        self.filter = taps[None, None] if taps.ndim == len(self.shape) else taps
        if self.filter.ndim != len(self.shape) + 2 or any(
            np.greater(self.filter.shape[2:], self.shape)
        ):
            raise ValueError(
                f"`filter` has shape {taps.shape}, but must be (channels out, channels in, *taps) "
                f"or just `taps`, with taps that fit in a signal of shape {self.shape}."
            )
        if len(self.pool) != len(self.shape) or any(np.mod(self.shape, self.pool)):
            raise ValueError(f"`pool` {self.pool} must divide `shape` {self.shape}, axis by axis.")


class Spectrum(NamedTuple):
    """What the theorems need of a matrix's singular values."""

    rank: int
    log_pdet: float
    largest_dropped: float
    threshold: float


class Linear(NamedTuple):
    """x ↦ θ * x + bias, and the pooling that follows its activation. θ is (out, in, *taps)."""

    filter: Array
    bias: Array
    shape: tuple[int, ...] = ()
    pool: tuple[int, ...] = ()
    rounding: float = 0.0

    @property
    def width_in(self) -> int:
        return self.filter.shape[1] * math.prod(self.shape)

    @property
    def width_out(self) -> int:
        return self.filter.shape[0] * math.prod(self.shape)

    @property
    def width_pooled(self) -> int:
        return self.width_out // math.prod(self.pool)

    def image(self, box: Box) -> Box:
        """The smallest box around the image of `box`."""
        centre = self._apply(self.filter, box.high / 2 + box.low / 2) + self.bias
        radius = abs(self._apply(abs(self.filter), box.high / 2 - box.low / 2))
        return Box(centre - radius, centre + radius)

    def pooled(self, signal: Array) -> Array:
        blocks = [
            n
            for size, side in zip(self.shape, self.pool, strict=True)
            for n in (size // side, side)
        ]
        within = tuple(range(2, len(blocks) + 1, 2))
        return signal.reshape(-1, *blocks).mean(axis=within).ravel()

    def spectra(self) -> list[Spectrum]:
        """Without the singular values that rounding the entries can explain, then with them."""
        values = np.linalg.svd(self._by_frequency(self.filter), compute_uv=False)
        resolved = _RANK_TOLERANCE * values.max()
        # No singular value moves by more than the Frobenius norm of the entries' errors.
        errors = self.rounding * abs(self.filter).reshape(*self.filter.shape[:2], -1).sum(axis=2)
        spectra: dict[int, Spectrum] = {}
        for threshold in (max(resolved, np.hypot.reduce(errors, axis=None)), resolved):
            kept, dropped = values[values > threshold], values[values <= threshold]
            spectrum = Spectrum(len(kept), np.log(kept).sum(), dropped.max(initial=0), threshold)
            spectra[spectrum.rank] = spectrum
        return list(spectra.values())

    def bias_off_range(self, threshold: float) -> float:
        """‖b⊥‖, for the part of the bias that is orthogonal to the range."""
        left, values, _ = np.linalg.svd(self._by_frequency(self.filter), full_matrices=False)
        basis = left * (values > threshold)[:, None, :]
        bias = self._by_frequency(self.bias.reshape(-1, 1, *self.shape))
        rest = bias - basis @ (basis.conj().mT @ bias)
        # Rounding leaves a remainder even of a bias in the range, and it must not lower a bound.
        off_range = np.linalg.norm(rest) - _RANK_TOLERANCE * np.linalg.norm(bias)
        return float(np.fmax(off_range, 0) / math.sqrt(len(bias)))

    def smooth_log_pdet(self) -> Array:
        """½ ln det(G + 10⁻⁶·Id) for the smaller Gram matrix G, differentiable at any rank."""
        xp, blocks = namespace(self.filter), self._by_frequency(self.filter)
        tall = blocks if blocks.shape[1] >= blocks.shape[2] else blocks.mT
        count, _, size = tall.shape
        ridge = xp.broadcast_to(_RIDGE**0.5 * xp.eye(size, dtype=tall.dtype), (count, size, size))
        # This is the Cholesky factor. Forming G itself would round the ridge away in float32.
        stacked = xp.concatenate([tall, ridge], axis=1)
        factor = map_matrices(lambda matrix: xp.linalg.qr(matrix, mode="r"), stacked)
        return xp.log(abs(xp.diagonal(factor, axis1=1, axis2=2))).sum()

    def _by_frequency(self, array: Array) -> Array:
        """(a, b, *taps) to (frequencies, a, b). A convolution is block diagonal in this basis."""
        xp, (rows, columns) = namespace(array), array.shape[:2]
        if self.shape:
            require_memory("The filter's Fourier transform", rows * columns * math.prod(self.shape))
            array = xp.fft.fftn(array, self.shape, axes=tuple(range(2, array.ndim)))
        return xp.moveaxis(array.reshape(rows, columns, -1), -1, 0)

    def _apply(self, taps: Array, signal: Array) -> Array:
        if not self.shape:
            return taps @ signal
        modes = self._by_frequency(taps) @ self._by_frequency(signal.reshape(-1, 1, *self.shape))
        axes = tuple(range(1, len(self.shape) + 1))
        channels = modes[..., 0].T.reshape(-1, *self.shape)
        return namespace(modes).fft.ifftn(channels, axes=axes).real.ravel()
