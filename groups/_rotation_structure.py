"""A group as rotations, of a plane or of space, times a finite group."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from groups import _matrices
from groups._brackets import LieAlgebra, inner, norm, spacing
from groups._generating_set import GeneratingSet
from groups._hermitian import Hermitian
from groups._matrices import Matrix
from groups._tolerances import MAX_DEFECT
from groups._unitaries import Unitary, WireUnitary

# On larger registers, a unitary generator that is also a rotation stays an element of its own.
_MAX_COMPARED_DIM = 2**10


class RotationStructure(NamedTuple):
    """Each generator of a group as exp(i turn · S) times an element of a finite group.

    S is nothing, one charge, or the three components of a spin, with [S_x, S_y] = i S_z. The finite
    group commutes with a spin, and keeps or reverses a charge.

    Attributes:
        turns: Shape (generators, len(S)).
        parts: For each generator, its finite element's place in `finite`, or None for the identity.
        finite: Unitaries that stand for the finite group's generators.
        reverses: Whether each of them reverses the charge.
    """

    turns: np.ndarray
    parts: list[int | None]
    finite: list[Unitary]
    reverses: list[bool]


def structure(title: str, group: GeneratingSet) -> RotationStructure:
    """Refuse a group whose rotations are neither SO(2) nor SO(3)."""
    compared = bool(group.axes) and group.dim <= _MAX_COMPARED_DIM
    algebra = LieAlgebra(group, whole=compared)
    frame = _lie_basis(title, group, algebra)
    turns: list[np.ndarray] = []
    parts: list[int | None] = []
    kept: list[int] = []
    for index, gate in enumerate(algebra.gates):
        # Earlier generators may leave only a rotation of this one.
        rests = {None: gate} | {k: gate @ algebra.gates[g].conj().T for k, g in enumerate(kept)}
        known = ((k, _as_rotation(rest, frame)) for k, rest in rests.items() if compared and frame)
        part, turn = next((item for item in known if item[1] is not None), (len(kept), None))
        kept += [index] * (turn is None)
        if len(frame) == 3:
            turn = _spin_turn(gate, frame)
        turns.append(np.zeros(len(frame)) if turn is None else turn)
        parts.append(part)
    for axis, generator in zip(algebra.axes, group.axes, strict=True):
        turns.append(generator.time * _coordinates(axis, frame))
        parts.append(None)
    reverses = [len(frame) == 1 and _action(algebra.gates[k], frame)[0, 0] < 0 for k in kept]
    return RotationStructure(np.array(turns), parts, [group.gates[k] for k in kept], reverses)


def unmatched_rotation(group: GeneratingSet, images: GeneratingSet) -> str:
    """A unitary generator that is a rotation about a Hermitian one, while its image is not."""
    if not group.axes or max(group.dim, images.dim) > _MAX_COMPARED_DIM:
        return ""
    for index, (gate, image) in enumerate(zip(group.gates, images.gates, strict=True)):
        for place, (axis, axis_image) in enumerate(zip(group.axes, images.axes, strict=True)):
            moves_wires = isinstance(gate, WireUnitary) and (np.diff(gate.permutation) != 1).any()
            if (moves_wires and axis.terms is not None) or (step := spacing(axis)) is None:
                continue
            if (turn := _as_rotation(gate.matrix(), [axis.matrix() / step])) is not None:
                expected = axis_image.rotation(turn[0] / step).matrix()
                if abs((expected.conj() * image.matrix()).sum()) < (1 - MAX_DEFECT) * image.dim:
                    return f"g{index} is a rotation about g{len(group.gates) + place}"
    return ""


def _lie_basis(title: str, group: GeneratingSet, algebra: LieAlgebra) -> list[Matrix]:
    """S, as matrices of `algebra`."""
    basis: list[Matrix] = []
    scales = [norm(axis) or 1.0 for axis in algebra.axes]
    queue = [axis / scale for axis, scale in zip(algebra.axes, scales, strict=True)]
    for element in queue:
        for known in basis:
            element = element - inner(known, element) * known
        if len(basis) < 4 and (size := norm(element)) > MAX_DEFECT:
            basis.append(element / size)
            queue += algebra.neighbours(basis[-1], scales)
    if not basis:
        return []
    if len(basis) == 1:
        first = next(k for k, axis in enumerate(algebra.axes) if norm(axis) > 0)
        if unit := _unit(group.axes[first]):
            return [algebra.axes[first] / unit]
        cause = "have frequencies that are not whole multiples of one frequency"
    else:
        x, y = basis[:2]
        z = -1j * (x @ y - y @ x)
        if len(basis) == 3 and (size := norm(z)) > MAX_DEFECT:
            return [x / size, y / size, z / size**2]
        cause = (
            "span a Lie algebra of dimension 4 or more"
            if len(basis) > 3
            else f"are {len(basis)} independent ones that commute"
        )
    raise ValueError(
        f"The rotations of {title} {cause}. Only one SO(2) or one SO(3) can be converted."
    )


def _unit(axis: Hermitian) -> float | None:
    """What counts as frequency 1: the number 1 itself, if the gaps are whole numbers."""
    step = spacing(axis)
    return 1.0 if step and abs(step - round(step)) < MAX_DEFECT * step else step


def _coordinates(element: Matrix, frame: list[Matrix]) -> np.ndarray:
    return np.array([inner(s, element) / inner(s, s) for s in frame])


def _action(gate: Matrix, frame: list[Matrix]) -> np.ndarray:
    return np.array([_coordinates(gate @ s @ gate.conj().T, frame) for s in frame]).T


def _spin_turn(gate: Matrix, frame: list[Matrix]) -> np.ndarray:
    """The turn that moves the spin as the gate does. exp(i r · S) turns it by −r."""
    return -Rotation.from_matrix(_action(gate, frame)).as_rotvec()


def _as_rotation(gate: Matrix, frame: list[Matrix]) -> np.ndarray | None:
    """The turn for which exp(i turn · S) is the gate up to a phase, if there is one."""
    direction = _spin_turn(gate, frame) if len(frame) == 3 else np.ones(1)
    axis = sum(weight * s for weight, s in zip(direction, frame, strict=True))
    values, vectors = np.linalg.eigh(_matrices.dense(axis))
    phases = (vectors.conj() * (gate @ vectors)).sum(axis=0)
    angles = np.ones(1)
    if len(frame) == 1:
        width = round(values[-1] - values[0])
        angles = (np.angle(phases[-1] * phases[0].conj()) + 2 * np.pi * np.arange(width)) / width
    for angle in angles:
        if abs(phases @ np.exp(-1j * angle * values)) > (1 - MAX_DEFECT) * len(values):
            return angle * direction
    return None
