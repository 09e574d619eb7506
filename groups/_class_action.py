"""A group's action on the classes of a label."""

from typing import Any

import numpy as np
from scipy import sparse

from groups._generating_set import GeneratingSet
from groups._generators import label_each
from groups._hermitian import Hermitian
from groups._homomorphism import require_homomorphism
from groups._rotation_structure import unmatched_rotation
from groups._unitaries import WireUnitary, simplest_form


def read_class_action(name: str, group: GeneratingSet, class_action: Any) -> np.ndarray:
    """(generators, K): the permutation of each, with the identity for a Hermitian generator."""
    rows = [np.asarray(row) for row in label_each("class_action", class_action).values()]
    gates, total = len(group.gates), len(group.spelled)
    if not rows or len(rows) not in (gates, total) or any(row.ndim != 1 for row in rows):
        raise ValueError(
            f"`class_action` must be a list of {gates or total} permutations of the classes, such "
            f"as {[[1, 0] if gates else [0, 1]] * (gates or total)}, one for each generator of "
            f"{name}: {', '.join(group.spelled[: gates or total])}. It is {class_action!r:.60}."
        )
    identity = np.arange(len(rows[0]))
    if len(identity) < 2:
        raise ValueError(f"`class_action` needs two classes or more, but has {len(identity)}.")
    for index, row in enumerate(rows):
        if row.dtype.kind not in "iuf" or not np.array_equal(np.sort(row), identity):
            raise ValueError(
                f"`class_action[{index}]` = {row.tolist()!r:.60} is not a permutation of the "
                f"classes: it must hold each of the numbers 0 to {len(identity) - 1} once."
            )
        if index >= gates and not np.array_equal(row, identity):
            raise ValueError(
                f"`class_action[{index}]` moves the classes, but belongs to {group.spelled[index]}"
                ", and a continuous rotation cannot. Give it the identity."
            )
    return np.array(rows[:gates] + [identity] * len(group.axes), np.int64)


def class_images(name: str, group: GeneratingSet, action: np.ndarray) -> GeneratingSet:
    """|k⟩ → |action[k]⟩ on ⌈log₂ K⌉ qubits, if that keeps the group's relations."""
    classes = action.shape[1]
    qubits, moves = (classes - 1).bit_length(), action[: len(group.gates)]
    identity, spare = sparse.eye_array(2**qubits, dtype=complex).tocsr(), range(classes, 2**qubits)
    images = GeneratingSet(
        tuple(simplest_form(identity[:, [*move, *spare]]) for move in moves),
        (Hermitian(terms=np.zeros((qubits, 2, 2))),) * len(group.axes),
    )
    if not _follows_wires(group, moves):
        subject = "The permutations in `class_action`"
        require_homomorphism(name, group, images, subject)
    if cause := unmatched_rotation(group, images):
        raise ValueError(
            f"`class_action` is no action of {name}: {cause}, so it cannot move the classes. Give "
            "it the identity, or leave the rotations out of the group."
        )
    return images


def _follows_wires(group: GeneratingSet, moves: np.ndarray) -> bool:
    """Whether the classes move as the wires do, or by their sign. Either keeps every relation.

    That spares S_n its list of relations, which takes minutes on 100 wires.
    """
    wires = [gate.permutation for gate in group.gates if isinstance(gate, WireUnitary)]
    if not wires or len(wires) < len(moves):
        return False
    is_odd = [np.triu(np.greater.outer(images, images)).sum() % 2 for images in wires]
    return np.array_equal(moves, wires) or np.array_equal(moves, [[s, 1 - s] for s in is_odd])
