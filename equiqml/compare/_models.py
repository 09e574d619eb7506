"""Which two models a comparison trains. Sizes and the kind of input decide, and never a value."""

import math
from collections.abc import Sequence
from typing import Any

from equiqml._core import check_count
from equiqml.data import Dataset
from equiqml.layers import ChannelLayer
from equiqml.learners import default_model, usual_weight
from equiqml.models import Model, equivariant_qcnn
from groups import MAX_ARRAY_BYTES, Group, Representation, cyclic, representation_of, unit_cell

# A step of descent on a general channel costs d³, which is minutes of training beyond this.
_GENERAL_QUBITS = 9
_ROUNDED_QUBITS = 12
# Learners hold many vectors of the features' length, however few the samples are.
_LEAST_ROWS = 1000
# A cell of two sites lets bonds alternate, and one of a single site fits every length.
_CELL_SITES = (2, 3, 4, 1)


def equivariant_model(
    data: Dataset,
    group: Group | Representation,
    seed: int,
    max_weight: int | None = None,
    hidden: Sequence[int] = (),
    class_action: Any = None,
) -> Model:
    """That of `default_model`, but for targets none with too many parameters to round."""
    if not isinstance(data, Dataset):
        raise TypeError(f"`data` must be a Dataset, but got {type(data).__name__}.")
    rep = representation_of(group, "group")
    data.require_two_classes()
    if not data.classes and data.qubits > _ROUNDED_QUBITS and rep.has_spin_blocks:
        max_weight = max_weight or usual_weight(data, rep)
    hidden = tuple(check_count("hidden", qubits) for qubits in hidden)
    options: dict[str, Any] = {"max_weight": max_weight, "hidden": hidden, "seed": seed}
    return default_model(data, rep, class_action=class_action, **options)


def network_model(data: Dataset, rep: Representation, seed: int) -> Model:
    """`equivariant_qcnn`, for a group that is given on the whole chain."""
    if data.labels is None:
        raise ValueError(
            "`network` is for labels. Use `learn(data, model=equivariant_qcnn(cell))`."
        )
    cell = unit_cell(rep, _CELL_SITES)
    if cell is None or rep.qubits != data.qubits:
        raise ValueError(
            f"`network` needs a group that acts alike on each unit cell of the {data.qubits} sites "
            f"and moves no wire, such as SU2 or U1, but got {rep.group.name}."
        )
    data.require_two_classes()
    return equivariant_qcnn(cell, classes=data.classes, seed=seed)


def general_network(ours: Model, seed: int) -> Model:
    """The network `ours` without symmetry."""
    cell = cyclic(1).trivial(ours.stride or 1)
    return equivariant_qcnn(cell, classes=ours.classes, seed=seed)


def general_model(data: Dataset, ours: Model, samples: int, seed: int) -> Model | None:
    """`ours` without symmetry, for up to `samples` at once. None if even weight 1 is too large.

    A Kraus rank of d_in already gives every measurement. A `PauliReadout` gets the weight of `ours`
    where it fits, and else the highest that does.
    """
    qubits, (first, *later) = ours.qubits_in, ours.layers
    if ours.stride or (qubits <= _GENERAL_QUBITS and data.inputs.kind != "shadows"):
        layer = ChannelLayer(qubits, first.qubits_out, seed=seed, rank=2**qubits)
        return Model([layer, *later], ours.classes, stride=ours.stride)
    weight = weight_of(ours) or usual_weight(data, cyclic(1).trivial(qubits))
    while weight and 8 * max(samples, _LEAST_ROWS) * _strings(qubits, weight) > MAX_ARRAY_BYTES:
        weight -= 1
    hidden = tuple(layer.qubits_in for layer in later)
    return (
        default_model(data, None, max_weight=weight, hidden=hidden, seed=seed) if weight else None
    )


def weight_of(model: Any) -> int | None:
    """The most wires on which a string of its `PauliReadout` acts, if it has one."""
    return model.commutant.orbits.max_weight if model.can("pauli plan") else None


def _strings(qubits: int, weight: int) -> int:
    return sum(math.comb(qubits, w) * 3**w for w in range(weight + 1))
