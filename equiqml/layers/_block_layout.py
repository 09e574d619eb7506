"""Where the factors B_λ of an equivariant layer, J_λ = B_λ B_λ†, sit in its parameters.

The parameters are grouped by input irrep μ and output irrep ν, which is how the pull-back reads
them. For each copy of λ in the pair, the rows (μ, ν, copy, a, b) of B_λ fill a run of columns,
conjugated and scaled by √(d_λ / d_μ).
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from equiqml._core import Array, namespace
from equiqml.algebra import Commutant
from equiqml.layers._factors import Factors
from groups import LayerDecomposition


class _Run(NamedTuple):
    """One copy of an irrep λ within one pair (μ, ν)."""

    stack_in: int
    stack_out: int
    place: tuple[int | slice, ...]
    rows: slice
    weight: float


@dataclasses.dataclass(frozen=True)
class BlockLayout:
    """The arrangement for one decomposition, with at most `rank` columns in each B_λ."""

    irreps: LayerDecomposition
    rank: int | None
    # Equal groups may differ in name. Only the cache minds: their layers are one kind of pytree.
    names: tuple[str, ...] = dataclasses.field(default=(), compare=False)

    @functools.cached_property
    def input(self) -> Commutant:
        return Commutant.of(self.irreps.input)

    @functools.cached_property
    def output(self) -> Commutant:
        return Commutant.of(self.irreps.output)

    @functools.cached_property
    def columns(self) -> tuple[int, ...]:
        return tuple(min(m, self.rank or m) for m in self.irreps.multiplicities)

    @functools.cached_property
    def widths(self) -> np.ndarray:
        """(μ, ν): the columns that each pair fills."""
        widths = np.zeros((len(self.input.dims), len(self.output.dims)), dtype=int)
        for pairs, columns in zip(self.irreps.pairs, self.columns, strict=True):
            for mu, nu, copies in pairs:
                widths[mu, nu] += copies * columns
        return widths

    @functools.cached_property
    def shapes(self) -> tuple[tuple[tuple[int, ...], ...], ...]:
        """The shape of each factor, by input stack and then by output stack."""
        return tuple(
            tuple(
                (*s.mask.shape, *t.mask.shape, int(self.widths[np.ix_(s.irreps, t.irreps)].max()))
                for t in self.output.stacks
            )
            for s in self.input.stacks
        )

    @property
    def entries(self) -> int:
        return sum(math.prod(shape) for row in self.shapes for shape in row)

    def masked(self, factor: Array, stack_in: int, stack_out: int) -> Array:
        """The factor with zeros on its padding."""
        s, t = self.input.stacks[stack_in], self.output.stacks[stack_out]
        widths = self.widths[np.ix_(s.irreps, t.irreps)]
        masks = (
            s.mask[:, :, None, None, None] & t.mask[None, None, :, :, None],
            np.arange(factor.shape[-1]) < widths[:, None, :, None, None],
        )
        for mask in masks:
            factor = factor if mask.all() else namespace(factor).where(mask, factor, 0)
        return factor

    def gather(self, factors: Factors, *, scaled: bool = True) -> list[Array]:
        """The B_λ held in `factors`. Without `scaled`, entries are moved but not rounded."""

        def rows_of(run: _Run) -> Array:
            part = factors[run.stack_in][run.stack_out][run.place]
            return part.reshape(-1, part.shape[-1]).conj() / (run.weight if scaled else 1)

        return [namespace(factors).concatenate(list(map(rows_of, runs))) for runs in self._runs]

    def scatter(self, roots: Sequence[np.ndarray], *, scaled: bool = True) -> Factors:
        """Undo `gather`."""
        factors = [[np.zeros(shape, dtype=complex) for shape in row] for row in self.shapes]
        for runs, root in zip(self._runs, roots, strict=True):
            for run in runs:
                target = factors[run.stack_in][run.stack_out][run.place]
                weight = run.weight if scaled else 1
                target[...] = weight * root[run.rows].conj().reshape(target.shape)
        return factors

    def kraus_batches(self, roots: Sequence[Array]) -> Iterator[Array]:
        """K_λkc[νjb, μia] = Σ_t C[i,j,k,t] B_λ[μνtab, c], in batches (n, d_out, d_in)."""
        d_in, d_out = 2**self.input.qubits, 2**self.output.qubits
        for irrep, root in enumerate(roots):
            coefficients, rows = self._kraus_tables(irrep)
            batch = max(1, 2**22 // (d_in * d_out * max(coefficients.shape[1:])))
            for start in range(0, root.shape[1], batch):
                kraus = coefficients @ root[:, start : start + batch][rows]
                yield kraus.reshape(d_out * d_in, -1).T.reshape(-1, d_out, d_in)

    def _kraus_tables(self, irrep: int) -> tuple[np.ndarray, np.ndarray]:
        """For each entry of a Kraus operator, its C[k, t] and the rows of B_λ that they weigh."""
        couplings = self.irreps.couplings[irrep]
        copies = max(coupling.tensor.shape[-1] for coupling in couplings)
        sides = (2**self.output.qubits, 2**self.input.qubits)
        coefficients = np.zeros((*sides, self.irreps.dims[irrep], copies), dtype=complex)
        rows = np.zeros((*sides, copies), dtype=int)
        sectors_in, sectors_out = self.input.sectors(), self.output.sectors()
        start = 0
        for mu, nu, tensor in couplings:
            (columns, d_mu, m_mu), (lines, d_nu, m_nu) = sectors_in[mu], sectors_out[nu]
            count = tensor.shape[-1]
            spread = tensor.swapaxes(0, 1).repeat(m_nu, axis=0).repeat(m_mu, axis=1)
            coefficients[lines, columns, :, :count] = spread
            index = start + np.arange(count * m_mu * m_nu).reshape(count, m_mu, m_nu)
            rows[lines, columns, :count] = np.tile(index.T, (d_nu, d_mu, 1))
            start += index.size
        return coefficients.reshape(-1, *coefficients.shape[2:]), rows.reshape(-1, copies)

    @functools.cached_property
    def _runs(self) -> list[list[_Run]]:
        filled = np.zeros_like(self.widths)
        result: list[list[_Run]] = []
        irreps = self.irreps
        for pairs, d_lambda, columns in zip(irreps.pairs, irreps.dims, self.columns, strict=True):
            result.append([])
            row = 0
            for mu, nu, copies in pairs:
                (s, i), (t, j) = self.input.places[mu], self.output.places[nu]
                m_mu, m_nu = self.input.multiplicities[mu], self.output.multiplicities[nu]
                d_mu = self.input.dims[mu]
                for _ in range(copies):
                    start = int(filled[mu, nu])
                    place = (i, slice(m_mu), j, slice(m_nu), slice(start, start + columns))
                    rows = slice(row, row + m_mu * m_nu)
                    result[-1].append(_Run(s, t, place, rows, math.sqrt(d_lambda / d_mu)))
                    filled[mu, nu] += columns
                    row = rows.stop
        return result


_shared_layout = functools.lru_cache(maxsize=32)(BlockLayout)


def block_layout(irreps: LayerDecomposition, rank: int | None) -> BlockLayout:
    """One shared layout for equal layers, so that its tables are built once."""
    return _shared_layout(irreps, rank, (irreps.input.rep.group.name, irreps.output.rep.group.name))
