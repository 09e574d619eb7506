"""The trainable equivariant channel."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np
from numpy.typing import ArrayLike

from equiqml._core import Array, Record, assemble, check_count, namespace, widen
from equiqml.algebra import (
    Blocks,
    Commutant,
    adjoint,
    from_paulis,
    pauli_coefficients,
    to_spin_blocks,
)
from equiqml.channels import Channel
from equiqml.layers import _factors
from equiqml.layers._block_checks import choi_blocks, require_trace_preserving, roots_of_blocks
from equiqml.layers._block_layout import BlockLayout, block_layout
from equiqml.layers._layer import AbstractLayer, require_channel
from groups import (
    LayerDecomposition,
    Representation,
    decompose_layer,
    representation_of,
    require_memory,
    sectors,
)


class EquivariantLayer(AbstractLayer):
    """A channel that commutes with a symmetry: J = ⊕ I_d ⊗ (I/d_out + W_λ).

    The λ are the complex irreps of conj(`rep_in`) ⊗ `rep_out`. The layer starts as a random
    channel drawn from `seed`, and is a valid equivariant channel for any value of its parameters.
    `rank` caps the rank of each block of J, which saves time and memory when blocks are large.

    >>> group = eq.symmetric(4)
    >>> layer = eq.EquivariantLayer(group.natural(), group.trivial(1), seed=0)
    >>> sorted(len(block) for block in layer.blocks), layer.parameter_count
    ([2, 6, 10], 140)
    """

    record_kind: ClassVar[str] = "equivariant"

    parameters: tuple[tuple[Array, ...], ...]
    _layout: BlockLayout = eqx.field(static=True)

    def __init__(
        self,
        rep_in: Representation,
        rep_out: Representation,
        *,
        seed: int = 0,
        rank: int | None = None,
    ) -> None:
        rng = np.random.default_rng(check_count("seed", seed, 0))
        self._layout = _checked_layout(rep_in, rep_out, rank)
        self.parameters = _draw(self._layout, rng)

    @classmethod
    def from_blocks(
        cls, blocks: Sequence[ArrayLike], rep_in: Representation, rep_out: Representation
    ) -> Self:
        """The layer with exactly these W_λ, in the order and basis of `.irreps`.

        Training does not raise the rank of a block of J.
        """
        layout = _checked_layout(rep_in, rep_out, None)
        return assemble(cls, parameters=_parameters_of(blocks, layout), _layout=layout)

    @classmethod
    def from_channel(
        cls, channel: Channel, rep_in: Representation, rep_out: Representation
    ) -> Self:
        """The layer that is exactly `channel`, which must be equivariant."""
        layout = _checked_layout(rep_in, rep_out, None)
        return cls.from_blocks(choi_blocks(require_channel(channel), layout), rep_in, rep_out)

    @property
    def irreps(self) -> LayerDecomposition:
        """The isotypic decomposition of conj(`rep_in`) ⊗ `rep_out`."""
        return self._layout.irreps

    @property
    def rep_in(self) -> Representation:
        return self.irreps.input.rep

    @property
    def rep_out(self) -> Representation:
        return self.irreps.output.rep

    @property  # type: ignore[misc]
    def qubits_in(self) -> int:  # type: ignore[override]
        return self._layout.input.qubits

    @property  # type: ignore[misc]
    def qubits_out(self) -> int:  # type: ignore[override]
        return self._layout.output.qubits

    @property
    def parameter_count(self) -> int:
        """Ξ = Σ m_λ², the real entries of the blocks before trace preservation."""
        return self.irreps.commutant_dim

    @property
    def blocks(self) -> tuple[Array, ...]:
        """The Hermitian W_λ, each m_λ × m_λ. Their entries depend on the basis of `.irreps`."""
        require_memory("The blocks of this layer", self.parameter_count)
        d_out = 2**self.qubits_out
        return tuple(root @ adjoint(root) - np.eye(len(root)) / d_out for root in self._roots())

    @property
    def commutants(self) -> tuple[Commutant, Commutant]:
        """Those of the input and of the output register."""
        return self._layout.input, self._layout.output

    @property
    def has_full_rank(self) -> bool:
        return self._layout.columns == self.irreps.multiplicities

    def measuring(self, centred: Sequence[np.ndarray]) -> Self:
        """The like layer that measures M_k, and writes an outcome of class k.

        `centred` holds the (K, m, m) blocks of M_k − I/K for each irrep of the input, or the whole
        matrices if the group acts on the output.
        """
        classes, outcomes = len(centred[0]), 2**self.qubits_out
        owners = np.arange(outcomes) % classes
        shares = 1 / np.bincount(owners)[owners, None, None]
        if self.rep_out.classes and not self.rep_out.is_trivial:
            shares = (np.arange(outcomes) < classes).astype(np.float64)[:, None, None]
        # The Choi matrix has one block for each outcome.
        chois = [shares * (c + np.eye(c.shape[1])[None] / classes)[owners].conj() for c in centred]
        if self.rep_out.is_trivial:
            spread = (np.einsum("bac,be->abce", one, np.eye(outcomes)) for one in chois)
            chois = [one.reshape(len(one) * outcomes, -1) for one in spread]
            chois = [chois[mu] for ((mu, _, _),) in self.irreps.pairs]
        else:
            basis = self.irreps.basis.reshape(-1, outcomes, len(self.irreps.basis)).swapaxes(0, 1)
            table = sectors(self.irreps.dims, self.irreps.multiplicities)
            copies = (basis[:, :, own.start : own.start + m] for own, _, m in table)
            chois = [np.tensordot(u.conj(), chois[0] @ u, ([0, 1], [0, 1])) for u in copies]
        blocks = [choi - np.eye(len(choi)) / outcomes for choi in chois]
        parameters = _parameters_of(blocks, self._layout)
        return assemble(type(self), **vars(self) | {"parameters": parameters})

    def block_form(self) -> Self:
        return self

    def pull_back(self, effects: Array) -> Array:
        effects = widen(effects)
        source, target = self._layout.input, self._layout.output
        if self.rep_out.is_trivial:
            blocks = target.blocks(effects)
            return source.operators(_factors.pull_back_blocks(self._factors(), source, blocks))
        if len(effects) > 1 and _factors.known_diagonal(effects[:, None]):
            # A readout only adds up the effects of the single outcomes.
            rows = (self.irreps.output.basis[None] @ kraus for kraus in self._kraus_batches())
            outcomes = sum(adjoint(row.swapaxes(0, 1)) @ row.swapaxes(0, 1) for row in rows)
            weights = effects.diagonal(axis1=1, axis2=2)
            return source.rotate_back(namespace(outcomes).tensordot(weights, outcomes, 1))
        rotated = target.rotate(effects)
        pulled = 0
        for kraus in self._kraus_batches():
            images = (rotated[:, None] @ kraus[None]).reshape(len(effects), -1, kraus.shape[-1])
            pulled = pulled + adjoint(kraus.reshape(1, -1, kraus.shape[-1])) @ images
        return source.rotate_back(pulled)

    def __repr__(self) -> str:
        return (
            f"EquivariantLayer({self.rep_in.group.name}, {self.qubits_in} → {self.qubits_out} "
            f"qubits, {len(self.irreps.dims)} blocks, {self.parameter_count} parameters)"
        )

    def pull_back_blocks(self, effects: Blocks) -> Blocks:
        return _factors.pull_back_blocks(self._factors(), self._layout.input, effects)

    def weight_orbits(self) -> tuple[np.ndarray, np.ndarray] | None:
        source, target = self.commutants
        if not source.is_spin or target.decomposition is not None:
            return None
        d_out = 2**self.qubits_out
        require_memory(
            f"The PTM of a {self.qubits_in} → {self.qubits_out} qubit layer, orbit by orbit",
            d_out**2 * max(2 * (self.qubits_in + 1) ** 3, d_out**2),
        )
        pulled = self.pull_back_blocks(target.blocks(from_paulis(d_out * np.eye(d_out**2))[1:]))
        coefficients, sizes = pauli_coefficients(to_spin_blocks(source, pulled))
        return coefficients * (2.0**self.qubits_in / d_out) ** 0.5, np.array(sizes, object)

    def _factors(self) -> _factors.Factors:
        return [
            [
                self._layout.masked(_factors.from_parameters(part), s, t)
                for t, part in enumerate(row)
            ]
            for s, row in enumerate(self.parameters)
        ]

    def _roots(self) -> list[Array]:
        return self._layout.gather(_factors.normalised(self._factors(), self._layout.input))

    def _kraus_batches(self) -> Iterator[Array]:
        require_memory(
            f"The Kraus operators of this {self.qubits_in}→{self.qubits_out} layer",
            4 ** (self.qubits_in + self.qubits_out),
            remedy="A model whose readout commutes with the symmetry trains without them.",
        )
        return self._layout.kraus_batches(self._roots())

    def to_choi(self) -> Array:
        batches = self._kraus_batches()
        basis_in, basis_out = self.irreps.input.basis, self.irreps.output.basis
        choi = 0
        for kraus in batches:
            vectors = (basis_out @ kraus @ adjoint(basis_in)).swapaxes(1, 2).reshape(len(kraus), -1)
            choi = choi + vectors.T @ vectors.conj()
        return choi

    def frobenius_sq(self) -> Array:
        pairs = zip(self.irreps.dims, self.blocks, strict=True)
        return sum(float(d) * (block.real**2 + block.imag**2).sum() for d, block in pairs)

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        return assemble(type(self), **vars(self) | {"parameters": _draw(self._layout, rng)})

    def to_record(self) -> Record:
        # The B_λ are stored, not the padded arrays, so that the file outlives this layout.
        roots = self._layout.gather(self._factors(), scaled=False)
        return {"irreps": self.irreps.to_record(), "rank": self._layout.rank, "roots": roots}

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        layout = block_layout(LayerDecomposition.from_record(record["irreps"]), record["rank"])
        factors = layout.scatter(record["roots"], scaled=False)
        parameters = tuple(tuple(map(_factors.to_parameters, row)) for row in factors)
        return assemble(cls, parameters=parameters, _layout=layout)


def _checked_layout(
    rep_in: Representation, rep_out: Representation, rank: int | None
) -> BlockLayout:
    rep_in, rep_out = representation_of(rep_in, "rep_in"), representation_of(rep_out, "rep_out")
    for name, rep in (("rep_in", rep_in), ("rep_out", rep_out)):
        if rep.dim < 2 or rep.dim & (rep.dim - 1):
            raise ValueError(f"`{name}` must act on qubits, but it has dimension {rep.dim}.")
    rank = None if rank is None else check_count("rank", rank)
    layout = block_layout(decompose_layer(rep_in, rep_out), rank)
    require_memory(
        f"The {layout.irreps.commutant_dim} parameters of this layer",
        layout.entries,
        remedy="Use a larger group, fewer output qubits or a smaller `rank`.",
    )
    lengths = layout.widths @ layout.output.multiplicities
    if rank is not None:
        _factors.require_rank(rank, max(layout.input.multiplicities / lengths))
    return layout


def _parameters_of(
    blocks: Sequence[ArrayLike], layout: BlockLayout
) -> tuple[tuple[np.ndarray, ...], ...]:
    roots, tolerance = roots_of_blocks(blocks, layout)
    factors = layout.scatter(roots)
    require_trace_preserving(factors, layout, tolerance)
    # Entries of order 1, like those of a random layer, so that one learning rate suits both.
    lengths = layout.widths @ layout.output.multiplicities
    scales = [np.sqrt(2 * lengths[list(stack.irreps)]) for stack in layout.input.stacks]
    return tuple(
        tuple(_factors.to_parameters(scale.reshape(-1, 1, 1, 1, 1) * factor) for factor in row)
        for scale, row in zip(scales, factors, strict=True)
    )


def _draw(layout: BlockLayout, rng: np.random.Generator) -> tuple[tuple[np.ndarray, ...], ...]:
    return tuple(
        tuple(layout.masked(rng.standard_normal((2, *shape)), s, t) for t, shape in enumerate(row))
        for s, row in enumerate(layout.shapes)
    )
