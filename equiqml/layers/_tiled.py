"""One small layer on neighbouring groups of wires, with shared weights."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np

from equiqml._core import Array, Record, assemble, check_count, namespace, widen
from equiqml.algebra import Blocks, Commutant, adjoint
from equiqml.layers._layer import AbstractLayer, Tiling, pulled_units
from groups import Decomposition, Representation, acts_alike, decompose, require_memory, tiled

# A wider layer is not split into irreps, which would take far longer than to build it.
_BLOCK_QUBITS = 10


@dataclasses.dataclass(frozen=True)
class _Register:
    """How the symmetry acts on one side, and the space of the effects there."""

    rep: Representation | None
    commutant: Commutant

    def to_record(self) -> Record:
        # The basis is stored, since a learned prior is written in it.
        irreps = self.commutant.decomposition
        return {"rep": self.rep and self.rep.to_record(), "irreps": irreps and irreps.to_record()}

    @classmethod
    def from_record(cls, record: Record, qubits: int) -> Self:
        rep = record["rep"] and Representation.from_record(record["rep"])
        irreps = record["irreps"] and Decomposition.from_record(record["irreps"], rep)
        return cls(rep, Commutant(qubits, irreps))


class TiledLayer(AbstractLayer):
    """φ ⊗ … ⊗ φ: `copies` of one layer side by side, after `drop` wires are discarded at each end.

    The copies share their parameters. The symmetry acts on each copy as it does on `layer`, and on
    the discarded wires as on those of a further copy.

    >>> pool = eq.EquivariantLayer(eq.su2(2).natural(), eq.su2(1).natural())
    >>> eq.TiledLayer(pool, 2, drop=1)
    TiledLayer(6 → 2 qubits: 2 × EquivariantLayer(SU(2), 2 → 1 qubits, 2 blocks, 5 parameters))
    """

    record_kind: ClassVar[str] = "tiled"

    layer: AbstractLayer
    copies: int = eqx.field(static=True)
    drop: int = eqx.field(static=True)
    _input: _Register = eqx.field(static=True)
    _output: _Register = eqx.field(static=True)

    def __init__(self, layer: AbstractLayer, copies: int, *, drop: int = 0) -> None:
        if not isinstance(layer, AbstractLayer):
            raise TypeError(f"`layer` must be a layer, but got {type(layer).__name__}.")
        if layer.reads_features:
            raise ValueError("An encoder cannot be tiled. Write one `Reupload` for all the wires.")
        self.layer, self.copies = layer, check_count("copies", copies)
        self.drop = check_count("drop", drop, 0)
        # A layer that only declares its symmetry is not trusted with blocks.
        in_blocks = layer.commutants[0].decomposition is not None
        in_blocks &= max(self.qubits_in, self.qubits_out) <= _BLOCK_QUBITS

        def register(own: Representation | None, qubits: int, margin: int) -> _Register:
            rep = own and tiled(own, self.copies, margin)
            space = Commutant.of(decompose(rep)) if rep and in_blocks else Commutant(qubits)
            return _Register(rep, space)

        self._input = register(layer.rep_in, self.qubits_in, self.drop)
        self._output = register(layer.rep_out, self.qubits_out, 0)

    @property  # type: ignore[misc]
    def qubits_in(self) -> int:  # type: ignore[override]
        return self.copies * self.layer.qubits_in + 2 * self.drop

    @property  # type: ignore[misc]
    def qubits_out(self) -> int:  # type: ignore[override]
        return self.copies * self.layer.qubits_out

    @property
    def rep_in(self) -> Representation | None:
        return self._input.rep

    @property
    def rep_out(self) -> Representation | None:
        return self._output.rep

    @property
    def parameter_count(self) -> int:
        """That of one copy."""
        return self.layer.parameter_count

    def pull_back(self, effects: Array) -> Array:
        count, effects = len(effects), widen(effects)
        require_memory(
            f"The effects of a layer on {self.qubits_in} qubits",
            count * 4**self.qubits_in,
            remedy="Tile only the wires that one readout sees, and give the model a `stride`.",
        )
        pulled = self.layer.pull_back(effects) if self.copies == 1 else self._on_each_copy(effects)
        if not self.drop:
            return pulled
        edge = np.eye(2**self.drop)
        padded = namespace(pulled).einsum("ab,kij,cd->kaicbjd", edge, pulled, edge)
        return padded.reshape(count, 2**self.qubits_in, -1)

    def frobenius_sq(self) -> Array:
        ratio = 2.0 ** (self.layer.qubits_in - self.layer.qubits_out)
        purity = (self.layer.frobenius_sq() + ratio) ** self.copies
        return 4.0**self.drop * (purity - ratio**self.copies)

    def __repr__(self) -> str:
        sizes = f"{self.qubits_in} → {self.qubits_out} qubits"
        return f"TiledLayer({sizes}: {self.copies} × {self.layer!r})"

    @property
    def tiling(self) -> Tiling:
        return Tiling(self.layer, self.copies, self.drop)

    @property
    def parts(self) -> tuple[AbstractLayer, ...]:
        return self, *self.layer.parts

    @property
    def commutants(self) -> tuple[Commutant, Commutant]:
        return self._input.commutant, self._output.commutant

    def pull_back_blocks(self, effects: Blocks) -> Blocks:
        source, target = self.commutants
        pulled = self.pull_back(target.operators(effects))
        if source.decomposition is None:
            return (pulled[:, None],)
        # The result is invariant, so one row of each irrep shows its block.
        basis = source.decomposition.basis
        rows = [basis[None, :, own.start : own.start + m] for own, _, m in source.sectors()]
        return source.stack([adjoint(row) @ (pulled @ row) for row in rows])

    def between(self, before: AbstractLayer | None, after: AbstractLayer | None) -> Self:
        def shared(own: _Register, rep: Representation | None, commutant: Commutant) -> _Register:
            if own.rep is None or rep is None or own == (other := _Register(rep, commutant)):
                return own
            if not acts_alike(own.rep, rep):
                return own
            spaces = own.commutant.decomposition, commutant.decomposition
            in_blocks = all(isinstance(space, Decomposition) for space in spaces)
            return other if in_blocks else _Register(rep, own.commutant)

        sides = {}
        if before is not None:
            sides["_input"] = shared(self._input, before.rep_out, before.commutants[1])
        if after is not None:
            sides["_output"] = shared(self._output, after.rep_in, after.commutants[0])
        return self._with(**sides)

    def with_valid_parameters(self) -> Self:
        return self._with(layer=self.layer.with_valid_parameters())

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        return self._with(layer=self.layer.with_fresh_parameters(rng))

    def to_record(self) -> Record:
        return {
            "layer": self.layer.tagged_record(),
            "copies": self.copies,
            "drop": self.drop,
            "input": self._input.to_record(),
            "output": self._output.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        inner = AbstractLayer.from_tagged_record(record["layer"], functions)
        layer = cls(inner, record["copies"], drop=record["drop"])
        return layer._with(
            _input=_Register.from_record(record["input"], layer.qubits_in),
            _output=_Register.from_record(record["output"], layer.qubits_out),
        )

    def _with(self, **fields: Any) -> Self:
        return assemble(type(self), **vars(self) | fields)

    def _on_each_copy(self, effects: Array) -> Array:
        units = pulled_units(self.layer)
        xp, (d_out, _, d_in, _) = namespace(effects, units), units.shape
        # The axes are (effect, row, column), and a copy that is done moves to the end of both.
        for _ in range(self.copies):
            rest = effects.shape[1] // d_out
            split = effects.reshape(-1, d_out, rest, d_out, rest)
            done = xp.tensordot(split, units, ((3, 1), (0, 1)))
            effects = done.transpose(0, 1, 3, 2, 4).reshape(-1, rest * d_in, rest * d_in)
        return effects
