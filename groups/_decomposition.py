"""The isotypic decomposition of a representation."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from groups import _block_basis, _display
from groups._block_basis import BlockBasis, Blocks
from groups._irrep_tables import symmetric_table
from groups._isotypic_basis import isotypic_basis
from groups._limits import TooLargeError, format_bytes, require_memory
from groups._matrices import adjoint
from groups._value import KINDS, AbstractValue, Record

# A `Representation`, whose twirl rests on this file.
AnyRepresentation = Any

IRREP_HEADER = ["irrep", "dimension", "multiplicity"]
_MAX_ROWS = 40


def sectors(dims: Sequence[int], multiplicities: Sequence[int]) -> list[tuple[slice, int, int]]:
    """The columns of the isotypic basis that each irrep takes, with its d and m."""
    table = list(zip(dims, multiplicities, strict=True))
    ends = itertools.accumulate(d * m for d, m in table)
    return [(slice(end - d * m, end), d, m) for end, (d, m) in zip(ends, table, strict=True)]


class Decomposition(AbstractValue):
    """basis† R(g) basis = ⊕ ρ_λ(g) ⊗ I_m, over the complex irreps λ that occur in R.

    Dimensions and multiplicities are unique. The basis is a choice, and always the same one.
    Methods with `xp` compute in that array library, such as `jax.numpy`, and write U for the basis.

    Attributes:
        rep: The representation R.
        dims: The dimension d of each irrep, in rising order.
        multiplicities: How many times m each irrep occurs.
    """

    rep: AnyRepresentation
    dims: tuple[int, ...]
    multiplicities: tuple[int, ...]
    in_spin_basis = False

    def __init__(
        self,
        rep: AnyRepresentation,
        dims: Sequence[int],
        multiplicities: Sequence[int],
        blocks: BlockBasis | None = None,
    ) -> None:
        self._set(rep=rep, dims=tuple(dims), multiplicities=tuple(multiplicities))
        if blocks is not None:
            self._set(_blocks=blocks)

    @property
    def commutant_dim(self) -> int:
        """Σ m², the dimension of the space of operators that commute with R."""
        return sum(m * m for m in self.multiplicities)

    @cached_property
    def basis(self) -> np.ndarray:
        """The unitary of shape (dim, dim). Its columns run over λ, then i < d, then a < m."""
        remedy = "`dims`, `multiplicities` and layers do not need it."
        require_memory(f"The basis of {self.rep._title}", self.rep.dim**2, remedy=remedy)
        basis = self._dense_basis()
        basis.flags.writeable = False
        return basis

    def _dense_basis(self) -> np.ndarray:
        return _block_basis.take_columns(self._blocks, np.arange(self.rep.dim))

    @cached_property
    def _blocks(self) -> BlockBasis:
        """The basis, where the table came without it."""
        return isotypic_basis(self.rep._title, self.rep._unitaries)[2]

    def to_isotypic(self, vectors: np.ndarray) -> np.ndarray:
        """Take each row v of an (n, dim) array to basis† v."""
        return _block_basis.times_conjugate(np.asarray(vectors), self._blocks)

    def from_isotypic(self, vectors: np.ndarray) -> np.ndarray:
        """Undo `to_isotypic`."""
        return _block_basis.times_conjugate(np.asarray(vectors), _block_basis.adjoint(self._blocks))

    def amplitudes(self, vectors: Any, xp: Any = np) -> list[Any]:
        """U† v for (N, dim) vectors, as one (N, d, m) array for each irrep."""
        rotated = self.to_isotypic(vectors) if xp is np else vectors @ self.basis.conj()
        return [rotated[:, own].reshape(-1, d, m) for own, d, m in self._sectors]

    def in_basis(self, operators: Any, xp: Any = np) -> Any:
        """U† A U, for (K, dim, dim) operators."""
        if xp is np:
            return _conjugated(np.asarray(operators), self._blocks)
        return adjoint(self.basis) @ operators @ self.basis

    def twirled_blocks(self, operators: Any, xp: Any = np) -> list[Any]:
        """The A_λ of (K, dim, dim) operators, as one (K, m, m) array for each irrep.

        By Schur's lemma the twirl of A is U (⊕ I_d ⊗ A_λ) U†, where A_λ is the partial trace
        Tr_d / d of irrep λ's diagonal block of U† A U.
        """
        rotated = self.in_basis(operators, xp)
        return [
            xp.einsum("kiaib->kab", rotated[:, own, own].reshape(-1, d, m, d, m)) / d
            for own, d, m in self._sectors
        ]

    def operators_of_blocks(self, blocks: Sequence[Any], xp: Any = np) -> Any:
        """The (K, dim, dim) operators U (⊕ I_d ⊗ A_λ) U†."""
        count, dim = len(blocks[0]), self.rep.dim
        pairs = zip(self._sectors, blocks, strict=True)
        if xp is np and self._blocks[-1].rows.shape[1] < dim:
            summed = np.zeros((count, dim, dim), dtype=complex)
            for (own, d, _), block in pairs:
                summed[:, own, own] = np.kron(np.eye(d), block)
            return _conjugated(summed, _block_basis.adjoint(self._blocks))
        # With U as one matrix, the blocks save one of the two large products.
        columns = [
            (self.basis[:, own].reshape(dim * d, m) @ block).reshape(count, dim, d * m)
            for (own, d, m), block in pairs
        ]
        return xp.concatenate(columns, axis=-1) @ adjoint(self.basis)

    @cached_property
    def _sectors(self) -> list[tuple[slice, int, int]]:
        return sectors(self.dims, self.multiplicities)

    def _irrep_columns(self, irrep: int) -> np.ndarray:
        """One irrep's columns of the basis, with shape (dim, d, m)."""
        columns, d, m = self._sectors[irrep]
        return self.basis[:, columns].reshape(-1, d, m)

    @cached_property
    def _irreps(self) -> list[np.ndarray]:
        """The matrices ρ_λ(g) of each irrep, of shape (generators, d, d)."""
        blocks, irreps = self._blocks, []
        for columns, _, m in self._sectors:
            copy = _block_basis.take_columns(blocks, np.arange(columns.start, columns.stop, m))
            irreps.append(np.array([copy.conj().T @ u.apply(copy) for u in self.rep._unitaries]))
        return irreps

    def _identity(self) -> Any:
        try:
            return self.rep, self.to_record()
        except TooLargeError:  # There is no basis to differ in.
            return self.rep, None

    def __hash__(self) -> int:
        return hash(self.rep)

    def to_record(self) -> Record:
        return {
            "dims": list(self.dims),
            "multiplicities": list(self.multiplicities),
            "blocks": [blocks._asdict() for blocks in self._blocks],
        }

    @classmethod
    def from_record(cls, record: Record, rep: Any = None) -> "Decomposition":
        if "couplings" in record:
            return KINDS["LayerDecomposition"].from_record(record)
        if record.get("basis") == "spin":
            if not rep.has_spin_blocks:
                raise ValueError(f"The saved basis does not fit {rep!r}.")
            return SpinDecomposition(rep)
        blocks = tuple(Blocks.from_record(item) for item in record["blocks"])
        found = Decomposition(rep, record["dims"], record["multiplicities"], blocks)
        if not rep.dim == found._sectors[-1][0].stop == sum(item.rows.size for item in blocks):
            raise ValueError(f"The saved basis does not fit {rep!r}.")
        return found

    def _table(self) -> tuple[str, list[str], list[Any]]:
        count = f"{len(self.dims)} irrep{'s' * (len(self.dims) > 1)}"
        title = f"{self.rep._title}: {count}, commutant of dimension {self.commutant_dim}"
        rows: list[Any] = list(zip(range(_MAX_ROWS), self.dims, self.multiplicities, strict=False))
        return title, IRREP_HEADER, rows + [("…",) * 3] * (len(self.dims) > _MAX_ROWS)

    def __repr__(self) -> str:
        return _display.text_table(*self._table())

    def _repr_html_(self) -> str:
        return _display.html_table(*self._table())


class SpinDecomposition(Decomposition):
    """That of S_n on many qubits, in the basis of total spin, which is never built.

    The irrep of multiplicity n + 1 − 2t has spin n/2 − t, and its copy a has t + a ones.
    """

    in_spin_basis = True

    def __init__(self, rep: AnyRepresentation) -> None:
        super().__init__(rep, *symmetric_table(rep.qubits))

    @property
    def _blocks(self) -> NoReturn:  # type: ignore[override]
        raise TooLargeError(
            f"The basis of {self.rep._title} would need {format_bytes(16 * self.rep.dim**2)}. At "
            "this size, use an `EquivariantLayer` onto invariant qubits, `group.trivial(qubits)`."
        )

    def to_record(self) -> Record:
        return {"basis": "spin"}


def _conjugated(operators: np.ndarray, basis: BlockBasis) -> np.ndarray:
    """U† A U."""
    half = _block_basis.times_conjugate(operators.swapaxes(-1, -2), basis)
    return _block_basis.times_conjugate(adjoint(half), basis).conj()
