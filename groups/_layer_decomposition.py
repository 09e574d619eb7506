"""The decomposition of conj(in) ⊗ out, in two stages and without its basis."""

from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np

from groups._block_basis import BlockBasis, Blocks
from groups._couplings import Coupling, Couplings, couple, couple_to_phases
from groups._decomposition import CACHE_SIZE, Decomposition, decompose
from groups._limits import TooLargeError, require_memory
from groups._matrices import require_eigenproblem
from groups._representation import Representation, check_representation
from groups._splitting import WORDS, with_redraws
from groups._unitaries import tolerance
from groups._value import Record, read_only

MAX_IRREP_PAIRS = 2**18


class LayerDecomposition(Decomposition):
    """The decomposition of conj(in) ⊗ out, held as those of its factors and their couplings.

    The multiplicity index of irrep λ runs over `couplings[λ]`, then (t, a, b). Column
    (λ, k, (μ, ν, t, a, b)) of the basis is Σ_ij C[i,j,k,t] conj(U_in)[:, μia] ⊗ U_out[:, νjb].

    Attributes:
        input: The decomposition of the input's representation, not conjugated.
        output: That of the output's.
        couplings: For each λ, the pairs (μ, ν) that it occurs in, with their tensors C.
    """

    input: Decomposition
    output: Decomposition
    couplings: Couplings

    def __init__(self, input: Decomposition, output: Decomposition, couplings: Couplings) -> None:
        m_in, m_out = input.multiplicities, output.multiplicities
        self._set(
            input=input,
            output=output,
            couplings=couplings,
            rep=Representation(input.rep.group, _factors=(input.rep.conj(), output.rep)),
            dims=tuple(irrep[0].tensor.shape[2] for irrep in couplings),
            multiplicities=tuple(
                sum(tensor.shape[3] * m_in[mu] * m_out[nu] for mu, nu, tensor in irrep)
                for irrep in couplings
            ),
        )

    @cached_property
    def basis(self) -> np.ndarray:
        """The unitary of side d_in · d_out."""
        self._require_basis()
        dim = self.rep.dim
        basis = np.empty((dim, dim), dtype=complex)
        for start, d, m, irrep in zip(
            self._starts, self.dims, self.multiplicities, self.couplings, strict=False
        ):
            columns = np.concatenate([self._columns(coupling) for coupling in irrep], axis=2)
            basis[:, start : start + d * m] = columns.reshape(dim, d * m)
        basis.flags.writeable = False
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
        return self.input, self.output, _pack(self.couplings)

    def to_record(self) -> Record:
        return {
            "rep_in": self.input.rep.to_record(),
            "rep_out": self.output.rep.to_record(),
            "input": self.input.to_record(),
            "output": self.output.to_record(),
            "couplings": _pack(self.couplings),
        }

    @classmethod
    def from_record(cls, record: Record, rep: Any = None) -> "LayerDecomposition":
        rep_in, rep_out = (Representation.from_record(record[k]) for k in ("rep_in", "rep_out"))
        return cls(
            Decomposition.from_record(record["input"], rep_in),
            Decomposition.from_record(record["output"], rep_out),
            _unpack(record["couplings"]),
        )


def decompose_layer(rep_in: Representation, rep_out: Representation) -> LayerDecomposition:
    """Decompose conj(rep_in) ⊗ rep_out, on which an equivariant channel's Choi matrix lives."""
    check_representation("rep_in", rep_in)
    check_representation("rep_out", rep_out)
    return _decompose_layer(rep_in, rep_out, (rep_in._names, rep_out._names))


@lru_cache(maxsize=CACHE_SIZE)
def _decompose_layer(
    rep_in: Representation, rep_out: Representation, _names: Any
) -> LayerDecomposition:
    rep_in.group._require_same(rep_out.group)
    input, output = decompose(rep_in), decompose(rep_out)
    if output.dims == (1,):
        return LayerDecomposition(input, output, couple_to_phases(input.dims))
    what = f"Coupling {rep_in._title} to {rep_out._title}"
    _require_couplings(what, input.dims, output.dims, len(rep_in._unitaries))
    split = partial(couple, input._irreps, output._irreps)
    precision = tolerance(rep_in._unitaries + rep_out._unitaries)
    return LayerDecomposition(input, output, with_redraws(split, len(rep_in._unitaries), precision))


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
