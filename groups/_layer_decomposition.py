"""The decomposition of conj(in) ⊗ out, in two stages and without its basis."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from groups._block_basis import BlockBasis, Blocks
from groups._couplings import Coupling, Couplings, couple
from groups._decomposition import AnyRepresentation, Decomposition, SpinDecomposition
from groups._irrep_tables import closed_form_table
from groups._isotypic_basis import isotypic_basis
from groups._limits import TooLargeError, require_memory
from groups._matrices import require_eigenproblem
from groups._schur_weyl import is_schur_weyl, schur_weyl_couplings, schur_weyl_split
from groups._splitting import WORDS, retry_until_generic
from groups._unitaries import tolerance
from groups._value import KINDS, Record, read_only

MAX_IRREP_PAIRS = 2**18
_CACHE_SIZE = 32
# From here on, a layer of S_n onto invariant qubits takes the spin basis. A numerical one would
# take many minutes, and on one more qubit it is out of reach.
_SPIN_QUBITS = 14


class LayerDecomposition(Decomposition):
    """The decomposition of conj(in) ⊗ out, held as those of its factors and their couplings.

    The multiplicity index of irrep λ runs over `couplings[λ]`, then (t, a, b). Column
    (λ, k, (μ, ν, t, a, b)) of the basis is Σ_ij C[i,j,k,t] conj(U_in)[:, μia] ⊗ U_out[:, νjb].

    Attributes:
        input: The decomposition of the input's representation, not conjugated.
        output: That of the output's.
    """

    input: Decomposition
    output: Decomposition

    def __init__(
        self, input: Decomposition, output: Decomposition, couplings: Couplings | None = None
    ) -> None:
        """`couplings` may be left out if the output only takes phases."""
        m_in, m_out = input.multiplicities, output.multiplicities
        if couplings is None:
            dims, multiplicities = input.dims, tuple(m * m_out[0] for m in m_in)
        else:
            self._set(couplings=couplings)
            dims = tuple(irrep[0].tensor.shape[2] for irrep in couplings)
            multiplicities = tuple(
                sum(tensor.shape[3] * m_in[mu] * m_out[nu] for mu, nu, tensor in irrep)
                for irrep in couplings
            )
        rep = type(input.rep)(input.rep.group, _factors=(input.rep.conj(), output.rep))
        self._set(input=input, output=output, rep=rep, dims=dims, multiplicities=multiplicities)

    @cached_property
    def couplings(self) -> Couplings:
        """For each λ, the pairs (μ, ν) that it occurs in, with their tensors C."""
        for factor in (self.input, self.output):
            _ = factor._blocks  # Couplings refer to the factors' bases, and share their limits.
        # The output only takes phases, so each irrep of the input gives one λ, in its own basis.
        tensors = {d: read_only(np.eye(d)[:, None, :, None]) for d in set(self.dims)}
        return tuple((Coupling(mu, 0, tensors[d]),) for mu, d in enumerate(self.dims))

    @cached_property
    def pairs(self) -> tuple[tuple[tuple[int, int, int], ...], ...]:
        """For each λ, the (μ, ν, copies) of its couplings. Those need a basis, and these do not."""
        if self.input.in_spin_basis:
            return tuple(((mu, 0, 1),) for mu in range(len(self.dims)))
        return tuple(
            tuple((mu, nu, tensor.shape[-1]) for mu, nu, tensor in irrep)
            for irrep in self.couplings
        )

    def _dense_basis(self) -> np.ndarray:
        basis = np.empty((self.rep.dim,) * 2, dtype=complex)
        for (own, _, _), irrep in zip(self._sectors, self.couplings, strict=True):
            columns = np.concatenate([self._columns(coupling) for coupling in irrep], axis=2)
            basis[:, own] = columns.reshape(len(basis), -1)
        return basis

    def _columns(self, coupling: Coupling) -> np.ndarray:
        left = self.input._irrep_columns(coupling.mu).conj()
        right = self.output._irrep_columns(coupling.nu)
        half = np.tensordot(left, coupling.tensor, axes=(1, 0))  # x a j k t
        columns = np.tensordot(half, right, axes=(2, 1)).transpose(0, 4, 2, 3, 1, 5)
        return columns.reshape(self.rep.dim, coupling.tensor.shape[2], -1)

    @property
    def _blocks(self) -> BlockBasis:  # type: ignore[override]
        entries = self.basis[None]
        everything = np.arange(self.rep.dim)[None]
        return (Blocks(everything, everything, entries),)

    def _identity(self) -> Any:
        try:
            return self.input, self.output, _pack(self.couplings)
        except TooLargeError:
            return self.input, self.output

    def to_record(self) -> Record:
        return {
            "rep_in": self.input.rep.to_record(),
            "rep_out": self.output.rep.to_record(),
            "input": self.input.to_record(),
            "output": self.output.to_record(),
            "couplings": None if self.input.in_spin_basis else _pack(self.couplings),
        }

    @classmethod
    def from_record(cls, record: Record, rep: Any = None) -> "LayerDecomposition":
        input, output = (
            Decomposition.from_record(
                record[side], KINDS["Representation"].from_record(record[rep])
            )
            for side, rep in (("input", "rep_in"), ("output", "rep_out"))
        )
        return cls(input, output, None if input.in_spin_basis else _unpack(record["couplings"]))


def split(rep: AnyRepresentation) -> Decomposition:
    """What `decompose` gives."""
    if not rep._factors:
        return _split_register(rep, rep._names)
    left, right = rep._factors
    return split_product(left.conj(), right, (left._names, right._names))


@lru_cache(maxsize=_CACHE_SIZE)
def _split_register(rep: AnyRepresentation, _names: Any) -> Decomposition:
    if rep.dim > 2**_SPIN_QUBITS and rep.has_spin_blocks:
        return SpinDecomposition(rep)
    if is_schur_weyl(rep._unitaries):
        return schur_weyl_split(rep)
    found = closed_form_table(rep._unitaries) or isotypic_basis(rep._title, rep._unitaries)
    return Decomposition(rep, *found)


@lru_cache(maxsize=_CACHE_SIZE)
def split_product(
    rep_in: AnyRepresentation, rep_out: AnyRepresentation, _names: Any
) -> LayerDecomposition:
    """What `decompose_layer` gives."""
    rep_in.group._require_same(rep_out.group)
    if rep_in.dim >= 2**_SPIN_QUBITS and rep_out.is_trivial and rep_in.has_spin_blocks:
        return LayerDecomposition(SpinDecomposition(rep_in), split(rep_out))
    input, output = split(rep_in), split(rep_out)
    if output.dims == (1,):
        return LayerDecomposition(input, output)
    if couplings := schur_weyl_couplings(input, output):
        return LayerDecomposition(input, output, couplings)
    what = f"Coupling {rep_in._title} to {rep_out._title}"
    _require_couplings(what, input.dims, output.dims, len(rep_in._unitaries))
    attempt = partial(couple, input._irreps, output._irreps)
    precision = tolerance(rep_in._unitaries + rep_out._unitaries)
    return LayerDecomposition(
        input, output, retry_until_generic(attempt, len(rep_in._unitaries), precision)
    )


def _require_couplings(
    what: str, dims_in: Sequence[int], dims_out: Sequence[int], generators: int
) -> None:
    require_eigenproblem(what, max(dims_in) * max(dims_out))
    require_memory(what, sum(d * d for d in dims_in) * sum(d * d for d in dims_out))
    require_memory(what, (generators + WORDS) * (max(dims_in) ** 2 + sum(d * d for d in dims_out)))
    if (pairs := len(dims_in) * len(dims_out)) > MAX_IRREP_PAIRS:
        raise TooLargeError(
            f"{what} would need {pairs} pairs of irreps, over the limit of {MAX_IRREP_PAIRS}. "
            "Use fewer output qubits."
        )


def _pack(couplings: Couplings) -> Record:
    """Two arrays for all couplings, of which an abelian group has thousands."""
    flat = [(label, *coupling) for label, irrep in enumerate(couplings) for coupling in irrep]
    return {
        "index": np.array([(*key, *tensor.shape) for *key, tensor in flat], dtype=np.int64),
        "entries": np.concatenate([item[-1].ravel() for item in flat]),
    }


def _unpack(record: Record) -> Couplings:
    index, entries = np.asarray(record["index"]), read_only(record["entries"])
    chunks = np.split(entries, np.cumsum(index[:, 3:].prod(axis=1))[:-1])
    couplings: list[list[Coupling]] = [[] for _ in range(index[-1, 0] + 1)]
    for (label, mu, nu, *shape), chunk in zip(index.tolist(), chunks, strict=True):
        couplings[label].append(Coupling(mu, nu, chunk.reshape(shape)))
    return tuple(map(tuple, couplings))
