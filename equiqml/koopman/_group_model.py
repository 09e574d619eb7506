"""The deep model of Section 3 of arXiv 2509.21895, for a representation on qubits."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import equinox as eqx
import numpy as np

from equiqml._core import SINGLE_PRECISION, check_count, private_stream
from equiqml.koopman._arrays import read_array, read_list, read_rows, read_shaped
from equiqml.koopman._enumeration import has_every_phase, orbit, require_listable
from groups import (
    ModelWarning,
    Representation,
    TooLargeError,
    representation_of,
    require_memory,
    warn,
)

_MAX_SUMS = 2**32
_SUMS_AT_ONCE = 2**22


class GroupModel(eqx.Module):
    """f(g) = R(g_1) A_1 R(g_2) … A_{L−1} R(g_L) v, read out as F(g, x) = Re⟨f(g), p_x⟩.

    The parameters g are L matrices of the representation, such as entries of `elements()`. F is
    an amplitude and not a probability, so global phases count: the model's group is the set of all
    products of `rep.matrices`, which has 64 members for the Pauli strings on two qubits.

    Args:
        rep: how the group acts.
        operators: the L − 1 fixed matrices A_l, each of shape (dim, dim).
        v: a vector of shape (dim,).

    >>> model = eq.koopman.GroupModel(eq.Group(["X", "Z"]).natural(), [], [1, 0])
    >>> model.rademacher(np.eye(2)), round(model.bound(samples=2), 4)
    (0.5, 0.7071)
    """

    rep: Representation = eqx.field(static=True)
    operators: tuple[np.ndarray, ...]
    v: np.ndarray

    def __init__(self, rep: Representation, operators: Sequence[Any], v: Any) -> None:
        rep = representation_of(rep, "rep")
        self.rep = rep
        self.operators = tuple(
            read_shaped(f"operators[{index}]", operator, (rep.dim, rep.dim), complex)
            for index, operator in enumerate(read_list("operators", operators))
        )
        self.v = read_shaped("v", v, (rep.dim,), complex)

    @property
    def depth(self) -> int:
        """L, the number of group elements that the model takes."""
        return len(self.operators) + 1

    def elements(self) -> np.ndarray:
        """A finite group's matrices, of shape (order, dim, dim), with the identity first.

        Where the generators give infinitely many global phases, one matrix stands for them all.
        """
        require_listable(self.rep, 1, self.rep.dim**2)
        return orbit(self.rep, np.eye(self.rep.dim)[None], up_to_phase=has_every_phase(self.rep))

    def vector(self, g: Any) -> np.ndarray:
        """f(g), of shape (dim,), for `g` of shape (L, dim, dim)."""
        unitaries = read_shaped("g", g, (self.depth, self.rep.dim, self.rep.dim), complex)
        identity = np.eye(self.rep.dim)
        if not np.allclose(
            unitaries.conj().mT @ unitaries, identity, rtol=0, atol=SINGLE_PRECISION
        ):
            raise ValueError("`g` must hold unitary matrices, such as entries of `elements()`.")
        vector = unitaries[-1] @ self.v
        for unitary, operator in zip(unitaries[-2::-1], self.operators[::-1], strict=True):
            vector = unitary @ (operator @ vector)
        return vector

    def __call__(self, g: Any, probes: Any) -> np.ndarray:
        """F(g, x) for `probes` of shape (S, dim): unit vectors, such as a dataset's states."""
        return (self._read_probes(probes) @ self.vector(g).conj()).real

    def kernel(self, g: Any, h: Any) -> complex:
        """k(g, h) = ⟨f(g), f(h)⟩, conjugate-linear in the first."""
        return complex(np.vdot(self.vector(g), self.vector(h)))

    def gram(self, parameters: Sequence[Any]) -> np.ndarray:
        """The matrix of k(g, h) over all g and h in `parameters`."""
        stack = read_array("parameters", read_list("parameters", parameters), complex)
        require_memory("The Gram matrix", len(stack) ** 2)
        vectors = np.array([self.vector(g) for g in stack])
        return vectors.conj() @ vectors.T

    def bound(self, samples: int) -> float:
        """Theorem 11: ‖v‖ Π‖A_l‖/√S, for any group and any S unit probes. It is sound."""
        norms = (np.linalg.norm(array, 2) for array in (self.v, *self.operators))
        return float(math.prod(norms)) / math.sqrt(check_count("samples", samples))

    def rademacher(self, probes: Any, *, draws: int | None = None, seed: int = 0) -> float:
        """E_ε max_g Σ_s ε_s F(g, x_s)/S for a finite group, with the maximum taken over every g.

        Args:
            probes: S unit vectors, of shape (S, dim).
            draws: average over this many random sign vectors ε, which gives an estimate. By
                default all 2^S are used, which is exact.
            seed: fixes the draws.
        """
        probes = self._read_probes(probes)
        count = 2 ** len(probes) if draws is None else check_count("draws", draws)
        if draws is None and seed != 0:
            warn("`seed` has no effect without `draws`: the value is exact.", ModelWarning)
        overlaps, every_phase = self._overlaps(probes)
        if count * overlaps.shape[1] > _MAX_SUMS:
            raise TooLargeError(
                f"2^{math.log2(count):.0f} sign vectors for each of {overlaps.shape[1]} outputs "
                f"are too many. Estimate with `draws` of at most {_MAX_SUMS // overlaps.shape[1]}."
            )
        # Probes made of `default_rng(seed)`'s signs must not meet the same signs again.
        number = int(np.random.default_rng(seed).integers(2**63))
        rng = None if draws is None else private_stream("Rademacher signs", number)
        total = 0.0
        for signs in _signs(len(probes), count, _SUMS_AT_ONCE // max(overlaps.shape) + 1, rng):
            sums = abs(signs @ overlaps) if every_phase else signs @ overlaps
            total += sums.max(axis=1).sum()
        return float(total / count / len(probes))

    def _overlaps(self, probes: np.ndarray) -> tuple[np.ndarray, bool]:
        """F for each probe and each distinct f(g), or the amplitudes if every phase is free."""
        require_listable(self.rep, self.depth, self.rep.dim)
        every_phase = has_every_phase(self.rep)
        vectors, scale = np.ones((1, 1, 1)), 1.0
        for operator in (self.v[:, None], *self.operators[::-1]):
            vectors = operator @ vectors
            largest = abs(vectors).max() or 1.0
            vectors = orbit(self.rep, vectors / largest, up_to_phase=every_phase)
            scale *= largest
        require_memory("The model's outputs", len(probes) * len(vectors))
        overlaps = scale * probes @ vectors[..., 0].conj().T
        return (overlaps if every_phase else overlaps.real.copy()), every_phase

    def _read_probes(self, probes: Any) -> np.ndarray:
        probes = read_rows("probes", probes, self.rep.dim, complex)
        norms = np.linalg.norm(probes, axis=1)
        if abs(norms[row := abs(norms - 1).argmax()] - 1) > SINGLE_PRECISION:
            raise ValueError(
                f"`probes` must be unit vectors, but row {row} has norm {norms[row]:.6g}. "
                "Divide each row by its norm."
            )
        return probes / norms[:, None]


def _signs(
    samples: int, count: int, chunk: int, rng: np.random.Generator | None
) -> Iterator[np.ndarray]:
    """`count` rows of ±1, random or else in binary order, `chunk` at a time."""
    for start in range(0, count, chunk):
        rows = np.arange(start, min(start + chunk, count))
        if rng is None:
            yield 1.0 - 2 * (rows[:, None] >> np.arange(samples) & 1)
        else:
            yield rng.choice([-1.0, 1.0], (len(rows), samples))
