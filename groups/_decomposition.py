"""The isotypic decomposition of a representation."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from groups import _block_basis, _display
from groups._block_basis import BlockBasis, Blocks
from groups._isotypic_basis import isotypic_basis
from groups._limits import require_memory
from groups._representation import Representation, check_representation
from groups._value import AbstractValue, Record

CACHE_SIZE = 32
IRREP_HEADER = ["irrep", "dimension", "multiplicity"]
_MAX_ROWS = 40


class Decomposition(AbstractValue):
    """basis† R(g) basis = ⊕ ρ_λ(g) ⊗ I_m, over the complex irreps λ that occur in R.

    Dimensions and multiplicities are unique. The basis is a choice, and always the same one.

    Attributes:
        rep: The representation R.
        dims: The dimension d of each irrep, in rising order.
        multiplicities: How many times m each irrep occurs.
    """

    rep: Representation
    dims: tuple[int, ...]
    multiplicities: tuple[int, ...]
    _blocks: BlockBasis

    def __init__(
        self,
        rep: Representation,
        dims: Sequence[int],
        multiplicities: Sequence[int],
        blocks: BlockBasis,
    ) -> None:
        self._set(rep=rep, dims=tuple(dims), multiplicities=tuple(multiplicities), _blocks=blocks)

    @property
    def commutant_dim(self) -> int:
        """Σ m², the dimension of the space of operators that commute with R."""
        return sum(m * m for m in self.multiplicities)

    @cached_property
    def basis(self) -> np.ndarray:
        """The unitary of shape (dim, dim). Its columns run over λ, then i < d, then a < m."""
        self._require_basis()
        basis = _block_basis.take_columns(self._blocks, np.arange(self.rep.dim))
        basis.flags.writeable = False
        return basis

    def _require_basis(self) -> None:
        remedy = "`dims`, `multiplicities` and layers do not need it."
        require_memory(f"The basis of {self.rep._title}", self.rep.dim**2, remedy=remedy)

    def to_isotypic(self, vectors: np.ndarray) -> np.ndarray:
        """Take each row v of an (n, dim) array to basis† v."""
        return _block_basis.times_conjugate(np.asarray(vectors), self._blocks)

    @cached_property
    def _starts(self) -> list[int]:
        """The first column of each irrep, and then `dim`."""
        return np.cumsum([0, *np.multiply(self.dims, self.multiplicities)]).tolist()

    def _irrep_columns(self, irrep: int) -> np.ndarray:
        """One irrep's columns of the basis, with shape (dim, d, m)."""
        columns = self.basis[:, self._starts[irrep] : self._starts[irrep + 1]]
        return columns.reshape(len(columns), self.dims[irrep], -1)

    @cached_property
    def _irreps(self) -> list[np.ndarray]:
        """The matrices ρ_λ(g) of each irrep, of shape (generators, d, d)."""
        starts, irreps = self._starts, []
        for start, stop, step in zip(starts[:-1], starts[1:], self.multiplicities, strict=True):
            copy = _block_basis.take_columns(self._blocks, np.arange(start, stop, step))
            irreps.append(np.array([copy.conj().T @ u.apply(copy) for u in self.rep._unitaries]))
        return irreps

    def _identity(self) -> Any:
        return self.rep, self.to_record()

    def to_record(self) -> Record:
        return {
            "dims": list(self.dims),
            "multiplicities": list(self.multiplicities),
            "blocks": [blocks._asdict() for blocks in self._blocks],
        }

    @classmethod
    def from_record(cls, record: Record, rep: Any = None) -> "Decomposition":
        if "couplings" in record:
            from groups._layer_decomposition import LayerDecomposition

            return LayerDecomposition.from_record(record)
        blocks = tuple(Blocks.from_record(item) for item in record["blocks"])
        found = Decomposition(rep, record["dims"], record["multiplicities"], blocks)
        if not rep.dim == found._starts[-1] == sum(item.rows.size for item in blocks):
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


def decompose(rep: Representation) -> Decomposition:
    """Split a representation into complex irreps, from its generators alone.

    A tensor product is split factor by factor, and its basis is built only when asked for. The
    latest results are kept, so asking again for an equal representation costs nothing.

    Examples:
        >>> eq.decompose(eq.symmetric(4).natural())
        S4 on 4 qubits: 3 irreps, commutant of dimension 35
        irrep  dimension  multiplicity
            0          1             5
            1          2             1
            2          3             3
    """
    check_representation("rep", rep)
    if rep._factors:
        from groups._layer_decomposition import decompose_layer

        return decompose_layer(rep._factors[0].conj(), rep._factors[1])
    return _decompose(rep, rep._names)


@lru_cache(maxsize=CACHE_SIZE)
def _decompose(rep: Representation, _names: Any) -> Decomposition:
    return Decomposition(rep, *isotypic_basis(rep))
