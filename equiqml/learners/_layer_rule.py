"""The one rule that gives data and a symmetry their layer. Sizes decide, and never a value."""

import contextlib
import math

from equiqml.data import Dataset
from equiqml.layers import AbstractLayer, ChannelLayer, EquivariantLayer, PauliReadout
from equiqml.models import Model
from groups import Group, Representation, TooLargeError, cyclic, representation_of

# Beyond these a full layer takes hours, but for S_n.
_GENERAL_QUBITS, _EQUIVARIANT_QUBITS = 10, 12
# A weight above 2 is taken while it has no more strings than this: 3 up to 20 qubits.
_MOST_STRINGS = 35_000


def default_model(
    data: Dataset,
    symmetry: Group | Representation | None,
    *,
    max_weight: int | None = None,
    hidden: tuple[int, ...] = (),
    seed: int = 0,
) -> Model:
    """One layer, onto the fewest invariant qubits that can hold the answers.

    It is a full one where that is in reach, and else a `PauliReadout`, which `max_weight` also asks
    for. With `hidden`, it leads to general layers from invariant registers of those sizes.
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"`data` must be a Dataset(states, labels), but got {type(data).__name__}.")
    rep = None if symmetry is None else representation_of(symmetry)
    if rep is not None and rep.dim != 2**data.qubits:
        raise ValueError(
            f"The group {rep.group.name} acts on {rep.qubits} qubits, "
            f"but the states have {data.qubits}."
        )
    outcomes = max(data.classes, 2) if data.targets is None else 2 ** data.targets[0].size
    sizes = [*hidden, (outcomes - 1).bit_length()]
    first = _full_layer(data, rep, sizes[0], seed) if max_weight is None else None
    if first is None:
        rep = rep or cyclic(1).trivial(data.qubits)
        weight = _usual_weight(data, rep) if max_weight is None else max_weight
        first = PauliReadout(rep, weight, classes=2 ** sizes[0] if hidden else outcomes, seed=seed)
    later = [ChannelLayer(*sizes[i : i + 2], seed=seed + i + 1) for i in range(len(hidden))]
    return Model([first, *later], outcomes)


def _full_layer(
    data: Dataset, rep: Representation | None, qubits_out: int, seed: int
) -> AbstractLayer | None:
    qubits, inputs = data.qubits, data.inputs
    if rep is None or rep.is_trivial:
        in_reach = inputs.holds_states and qubits <= _GENERAL_QUBITS
    elif rep.wire_permutations is None:  # No readout could take its place.
        return EquivariantLayer(rep, rep.group.trivial(qubits_out), seed=seed)
    else:
        most = max(_EQUIVARIANT_QUBITS, rep.has_spin_blocks * inputs.spin_qubits)
        in_reach = inputs.holds_states and qubits <= most
    with contextlib.suppress(TooLargeError):
        if in_reach and rep is None:
            return ChannelLayer(qubits, qubits_out, seed=seed)
        if in_reach and rep is not None:
            return EquivariantLayer(rep, rep.group.trivial(qubits_out), seed=seed)
    return None


def _usual_weight(data: Dataset, rep: Representation) -> int:
    highest = min(data.inputs.usual_weight, data.qubits)
    if rep.has_spin_blocks and data.inputs[:1].pauli_sums(1) is not None:
        return highest  # The strings are never listed.
    counts = [math.comb(data.qubits, weight) * 3**weight for weight in range(highest + 1)]
    return max(w for w in range(highest + 1) if w <= 2 or sum(counts[: w + 1]) <= _MOST_STRINGS)
