"""Which two models a comparison trains. Sizes and the kind of input decide, and never a value."""

import contextlib
import math

from equiqml.data import Dataset, require_two_classes
from equiqml.layers import ChannelLayer, EquivariantLayer, PauliReadout
from equiqml.models import Model
from groups import MAX_ARRAY_BYTES, Group, TooLargeError

# A step of a general channel costs d³, which is minutes of training beyond this.
_GENERAL_QUBITS = 9
# Beyond it a full layer takes hours, but for S_n, where only rounding its parameters would.
_DENSE_QUBITS = 12
# A weight above 2 is taken while it has no more strings than this: 3 up to 20 qubits.
_MOST_STRINGS = 35_000
# Learners hold many vectors of the features' length, however few the samples are.
_LEAST_ROWS = 1000


def equivariant_model(
    data: Dataset, group: Group, seed: int, max_weight: int | None = None
) -> Model:
    """One layer to the fewest qubits that tell the classes apart: a full one, if in reach."""
    if not isinstance(data, Dataset) or not isinstance(group, Group):
        given = f"{type(data).__name__} and {type(group).__name__}"
        raise TypeError(f"`data` and `group` must be a Dataset and a Group, but got {given}.")
    require_two_classes(data)
    if group.qubits != data.qubits:
        raise ValueError(
            f"The group {group.name} acts on {group.qubits} qubits, "
            f"but the states have {data.qubits}."
        )
    rep, inputs = group.natural(), data.inputs
    permutes = rep.wire_permutations is not None
    in_blocks = rep.has_spin_blocks and data.classes and data.qubits <= inputs.spin_qubits
    in_reach = data.qubits <= _DENSE_QUBITS or in_blocks or not permutes
    if max_weight is None and inputs.holds_states and in_reach:
        with contextlib.suppress(*[TooLargeError] * permutes):
            layer = EquivariantLayer(rep, group.trivial(_qubits_out(data)), seed=seed)
            return Model([layer], data.classes)
    if max_weight is None:
        unlisted = rep.has_spin_blocks and inputs[:1].pauli_sums(1) is not None
        highest = min(inputs.usual_weight, data.qubits)
        max_weight = highest if unlisted else _listed_weight(data.qubits, highest)
    return Model([PauliReadout(rep, max_weight, classes=_outcomes(data), seed=seed)], data.classes)


def general_model(data: Dataset, ours: Model, samples: int, seed: int) -> Model | None:
    """The rival without symmetry, for up to `samples` at once. None if even weight 1 is too large.

    A Kraus rank of d_in already gives every measurement. A `PauliReadout` gets the weight of `ours`
    where it fits, and else the highest that does.
    """
    qubits, inputs = data.qubits, data.inputs
    if qubits <= _GENERAL_QUBITS and inputs.holds_states:
        layer = ChannelLayer(qubits, _qubits_out(data), seed=seed, rank=2**qubits)
        return Model([layer], data.classes)
    weight = weight_of(ours) or _listed_weight(qubits, inputs.usual_weight)
    while weight and 8 * max(samples, _LEAST_ROWS) * _strings(qubits, weight) > MAX_ARRAY_BYTES:
        weight -= 1
    if not weight:
        return None
    rep = ours.layers[0].rep_in
    assert rep is not None
    alone = rep.group.trivial(qubits)
    return Model([PauliReadout(alone, weight, classes=_outcomes(data), seed=seed)], data.classes)


def weight_of(model: Model) -> int | None:
    """The most wires on which a string of its `PauliReadout` acts, if it has one."""
    return model.commutant.orbits.max_weight if model.can("pauli plan") else None  # type: ignore[attr-defined]


def _listed_weight(qubits: int, highest: int) -> int:
    return max(w for w in range(highest + 1) if w <= 2 or _strings(qubits, w) <= _MOST_STRINGS)


def _strings(qubits: int, weight: int) -> int:
    return sum(math.comb(qubits, w) * 3**w for w in range(weight + 1))


def _qubits_out(data: Dataset) -> int:
    return ((data.classes or 2) - 1).bit_length()


def _outcomes(data: Dataset) -> int:
    return data.classes or 2
