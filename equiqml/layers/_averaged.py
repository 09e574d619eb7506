"""Layers averaged over a group."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np

from equiqml._core import Array, Record, assemble, namespace, widen
from equiqml.algebra import Blocks, Commutant
from equiqml.layers._layer import AbstractLayer
from groups import Representation, decompose


class AveragedLayer(AbstractLayer):
    """ρ ↦ the mean over g of φ(R(g) ρ R(g)†), where φ is `layers` in sequence.

    With `on_classes`, the output is measured too, and class g·k is then turned back into k.
    """

    record_kind: ClassVar[str] = "averaged"

    qubits_in: int = eqx.field(static=True)
    qubits_out: int = eqx.field(static=True)
    layers: tuple[AbstractLayer, ...]
    rep: Representation = eqx.field(static=True)
    on_classes: Any = eqx.field(static=True)

    def __init__(self, layers: tuple[AbstractLayer, ...], rep: Any, on_classes: Any) -> None:
        self.layers, self.rep, self.on_classes = layers, rep, on_classes
        self.qubits_in = layers[0].qubits_in
        self.qubits_out = on_classes.qubits if on_classes else layers[-1].qubits_out

    @property
    def rep_in(self) -> Representation:
        return self.rep

    @property
    def rep_out(self) -> Representation:
        return self.on_classes or self.rep.group.trivial(self.qubits_out)

    @property
    def parameter_count(self) -> int:
        return sum(layer.parameter_count for layer in self.layers)

    @property
    def reachable_outcomes(self) -> int:
        return self.on_classes.classes if self.on_classes else self.layers[-1].reachable_outcomes

    @property
    def parts(self) -> tuple[AbstractLayer, ...]:
        return self, *(part for layer in self.layers for part in layer.parts)

    @property
    def commutants(self) -> tuple[Commutant, Commutant]:
        space = Commutant(self.qubits_in) if self.on_classes else Commutant.of(decompose(self.rep))
        return space, Commutant(self.qubits_out)

    def pull_back(self, effects: Array) -> Array:
        effects = widen(effects)
        if self.on_classes is None:
            return self.commutants[0].operators(self.pull_back_blocks((effects[:, None],)))
        classes, d_in, d_out = self.on_classes.classes, 2**self.qubits_in, 2**self.qubits_out
        outcomes = np.arange(2 ** self.layers[-1].qubits_out) % classes
        own = self._pulled(
            (outcomes[None] == np.arange(d_out)[:, None])[:, :, None] * np.eye(len(outcomes))[None]
        )
        # Σ M_k ⊗ |k⟩⟨k| is invariant exactly when the effects are covariant.
        xp, space = (
            namespace(own, effects),
            Commutant.of(decompose(self.rep.tensor(self.on_classes))),
        )
        joint = xp.einsum("kij,kl->ikjl", own, np.eye(d_out)).reshape(1, d_in * d_out, -1)
        twirled = space.operators(space.blocks(joint)).reshape(d_in, d_out, d_in, d_out)
        return xp.einsum("nk,ijk->nij", effects.diagonal(0, 1, 2), twirled.diagonal(0, 1, 3))

    def pull_back_blocks(self, effects: Blocks) -> Blocks:
        if self.on_classes is not None:
            return super().pull_back_blocks(effects)
        return self.commutants[0].blocks(self._pulled(effects[0][:, 0]))

    def with_valid_parameters(self) -> Self:
        return self._with_layers(layer.with_valid_parameters() for layer in self.layers)

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        return self._with_layers(layer.with_fresh_parameters(rng) for layer in self.layers)

    def __repr__(self) -> str:
        return f"AveragedLayer({self.rep.group.name}: {', '.join(map(repr, self.layers))})"

    def to_record(self) -> Record:
        return {
            "layers": [layer.tagged_record() for layer in self.layers],
            "reps": [rep and rep.to_record() for rep in (self.rep, self.on_classes)],
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        layers = tuple(AbstractLayer.from_tagged_record(one, functions) for one in record["layers"])
        return cls(layers, *(rep and Representation.from_record(rep) for rep in record["reps"]))

    def _pulled(self, effects: Array) -> Array:
        return functools.reduce(lambda m, layer: layer.pull_back(m), self.layers[::-1], effects)

    def _with_layers(self, layers: Iterator[AbstractLayer]) -> Self:
        return assemble(type(self), **vars(self) | {"layers": tuple(layers)})
