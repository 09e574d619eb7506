"""The objectives for target states."""

from typing import Any, ClassVar, Self

import numpy as np

from equiqml._core import Array
from equiqml.algebra import take
from equiqml.data import Dataset
from equiqml.layers import fidelity_blocks
from equiqml.models import AbstractBatch, Model, fidelities
from equiqml.training._descent import AbstractObjective, Scalars, Settings


class Infidelity(AbstractObjective):
    """The mean of 1 − Tr[Π φ(ρ)]."""

    name: ClassVar[str] = "infidelity"

    batch: AbstractBatch
    targets: Array

    @classmethod
    def serves(cls, model: Model, data: Dataset) -> bool:
        return data.target_states is not None

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        size = min(len(data), settings.batch_size)
        return cls(model.prepare(data.inputs, data.features, size), data.target_states)

    def subset(self, rows: Any) -> Self:
        return take(self, rows)

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        return 1 - weights @ fidelities(model.scores(self.batch), self.targets)


class BlockInfidelity(AbstractObjective):
    """The same for one equivariant layer, from sums over all rows, so that no step reads them."""

    name: ClassVar[str] = "infidelity"
    weighs: ClassVar[bool] = False

    blocks: list[Array]

    @classmethod
    def serves(cls, model: Model, data: Dataset) -> bool:
        is_one_layer = data.target_states is not None and len(model.layers) == 1
        return is_one_layer and model.layers[0].block_form() is not None

    @classmethod
    def of(cls, model: Model, data: Dataset, settings: Settings) -> Self:
        layer: Any = model.layers[0]
        mean = np.full((1, len(data)), 1 / len(data))
        return cls(
            [own for (own,) in fidelity_blocks(layer.irreps, data.inputs, data.target_states, mean)]
        )

    def subset(self, rows: Any) -> Self:
        return self

    def __call__(self, model: Model, scalars: Scalars, weights: Array, progress: Array) -> Array:
        layer: Any = model.layers[0]
        return 1 - sum(
            ((block * own.T).sum() + own.trace() / 2**layer.qubits_out).real
            for block, own in zip(layer.blocks, self.blocks, strict=True)
        )
