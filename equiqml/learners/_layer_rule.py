"""The one rule that gives data and a symmetry their layer. Sizes decide, and never a value."""

import contextlib
import math
from collections.abc import Iterable
from typing import Any

from equiqml.data import Dataset
from equiqml.layers import AbstractLayer, ChannelLayer, EquivariantLayer, PauliReadout
from equiqml.models import Model
from groups import (
    Group,
    Representation,
    TooLargeError,
    cyclic,
    letter_moves,
    representation_of,
    tiled,
    unit_cell,
)

# Beyond these a full layer takes hours, but for S_n.
_GENERAL_QUBITS, _EQUIVARIANT_QUBITS = 10, 12
# A weight above 2 is taken while it has no more strings than this: 3 up to 20 qubits.
_MOST_STRINGS = 35_000
# Where the classes move, effects are whole matrices, at a cost of d_in³ d_out² = 2 to this power.
# A readout then has a weight for each class and string, and stays below so many.
_MOVING_COST, _MOST_WEIGHTS = 32, 10**6
# A chain is read through windows of whole cells. A cell of two sites lets bonds alternate.
_CELL_SITES, _WINDOW_SITES = (2, 3, 4), 6


def default_model(
    data: Dataset,
    symmetry: Group | Representation | None,
    *,
    class_action: Iterable[Any] | None = None,
    max_weight: int | None = None,
    hidden: tuple[int, ...] = (),
    seed: int = 0,
) -> Model:
    """One layer, onto the fewest qubits that hold the answers, and move as `class_action` says.

    It is a full one where that is in reach, and else a `PauliReadout`, which `max_weight` also asks
    for. On a long chain whose symmetry acts alike on each unit cell, or is given for one cell, it
    is a full layer on a window of cells. With `hidden`, it leads to general layers from
    invariant registers of those sizes.
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"`data` must be a Dataset(states, labels), but got {type(data).__name__}.")
    if data.labels is None and data.targets is None:
        raise ValueError(
            "`data` has neither labels nor real-valued targets to learn. For target states, use "
            "`learn` or `optimal_channel`."
        )
    rep = None if symmetry is None else representation_of(symmetry)
    cell = None if rep is None or max_weight is not None else _cell_of_chain(data, rep)
    if cell is None and rep is not None and rep.dim != 2**data.qubits:
        raise ValueError(
            f"The group {rep.group.name} acts on {rep.qubits} qubits, "
            f"but the states have {data.qubits}."
        )
    outcomes = max(data.classes, 2) if data.targets is None else 2 ** data.targets[0].size
    moving = None
    if class_action is not None:
        moving = _on_classes(data, rep, class_action, hidden)
        outcomes, moving = moving.classes or outcomes, None if moving.is_trivial else moving
    sizes = [*hidden, (outcomes - 1).bit_length()]
    first: AbstractLayer | None
    if cell is not None:
        window = tiled(cell, max(2, min(_WINDOW_SITES, data.qubits) // cell.qubits))
        first = EquivariantLayer(window, moving or cell.group.trivial(sizes[0]), seed=seed)
    else:
        first = _full_layer(data, rep, moving, sizes[0], seed) if max_weight is None else None
    if first is None:
        rep = rep or cyclic(1).trivial(data.qubits)
        weight = usual_weight(data, rep, moving) if max_weight is None else max_weight
        classes = 2 ** sizes[0] if hidden else outcomes
        action = None if moving is None else moving.class_action
        first = PauliReadout(rep, weight, classes=classes, class_action=action, seed=seed)
    later = [ChannelLayer(*sizes[i : i + 2], seed=seed + i + 1) for i in range(len(hidden))]
    return Model([first, *later], outcomes, stride=None if cell is None else cell.qubits)


def _on_classes(
    data: Dataset, rep: Representation | None, class_action: Any, hidden: tuple[int, ...]
) -> Representation:
    if rep is None or rep.is_trivial:
        raise ValueError(
            "`class_action` says how a group moves the labels, so it needs `symmetry`."
        )
    if data.labels is None:
        raise ValueError("`class_action` permutes classes, but the data has no labels.")
    if hidden:
        raise ValueError(
            "The group does nothing on `hidden` registers, so they cannot carry labels that move. "
            "Build the model of EquivariantLayers, the last onto `group.on_classes(class_action)`."
        )
    return rep.group.on_classes(class_action)


def _cell_of_chain(data: Dataset, rep: Representation) -> Representation | None:
    """The symmetry of one unit cell, if the data is best read as a chain of such cells."""
    if rep.is_trivial:
        return None
    if 2 * rep.qubits <= data.qubits and rep.qubits <= max(_CELL_SITES):
        return unit_cell(rep, [rep.qubits])
    is_long = rep.qubits == data.qubits > _EQUIVARIANT_QUBITS
    # Pauli strings alone do not say that the wires lie in a row, and a readout does not need it.
    is_chain = data.inputs.is_chain or letter_moves(rep) is None
    return unit_cell(rep, _CELL_SITES) if is_long and is_chain else None


def _full_layer(
    data: Dataset,
    rep: Representation | None,
    moving: Representation | None,
    qubits_out: int,
    seed: int,
) -> AbstractLayer | None:
    qubits, inputs = data.qubits, data.inputs
    if rep is None or rep.is_trivial:
        in_reach = inputs.kind == "states" and qubits <= _GENERAL_QUBITS
    elif letter_moves(rep) is None:  # No readout could take its place.
        if moving and 3 * qubits + 2 * qubits_out > _MOVING_COST + 3:
            raise TooLargeError(
                f"A layer from {qubits} qubits to {moving.classes} classes that move is too large, "
                f"and a PauliReadout cannot respect {rep.group.name}. Keep only the group's "
                "permutations and Pauli strings, or only the part that fixes the labels."
            )
        return EquivariantLayer(rep, moving or rep.group.trivial(qubits_out), seed=seed)
    elif moving:
        in_reach = inputs.kind == "states" and 3 * qubits + 2 * qubits_out <= _MOVING_COST
    else:
        most = max(_EQUIVARIANT_QUBITS, rep.has_spin_blocks * inputs.spin_qubits)
        in_reach = inputs.kind == "states" and qubits <= most
    with contextlib.suppress(TooLargeError):
        if in_reach and rep is None:
            return ChannelLayer(qubits, qubits_out, seed=seed)
        if in_reach and rep is not None:
            return EquivariantLayer(rep, moving or rep.group.trivial(qubits_out), seed=seed)
    return None


def usual_weight(data: Dataset, rep: Representation, moving: Representation | None = None) -> int:
    highest = min(data.inputs.usual_weight, data.qubits)
    if not moving and rep.has_spin_blocks and data.inputs[:1].pauli_sums(1) is not None:
        return highest  # The strings are never listed.
    counts = [math.comb(data.qubits, weight) * 3**weight for weight in range(highest + 1)]
    weights = [w for w in range(highest + 1) if w <= 2 or sum(counts[: w + 1]) <= _MOST_STRINGS]
    most = _MOST_WEIGHTS / moving.classes if moving and moving.classes else math.inf
    return max(w for w in weights if w <= 1 or sum(counts[: w + 1]) <= most)
