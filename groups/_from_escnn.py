"""escnn's groups and representations as ours. Only generators cross, so escnn splits nothing."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from groups._families import cyclic, dihedral, su2, u1
from groups._group import Group
from groups._hermitian import logarithm
from groups._representation import Representation

# A rotation by this angle determines its generator up to frequency 300. Past that, it is scaled.
_SMALL_ANGLE = 0.01


class Generators(NamedTuple):
    """Elements of an escnn group, and its one-parameter subgroups as functions of the angle."""

    elements: list[Any]
    curves: list[Callable[[float], Any]]


# Larger cyclic and dihedral groups act on a few qubits, and not on a ring of wires.
_MAX_RING = 64


def from_escnn(source: Any, representation: Any = None) -> Group | Representation:
    """Convert an escnn group to a `Group`, or an escnn representation to a `Representation`.

    Cyclic and dihedral groups become `cyclic(N)` and `dihedral(N)`, SO(2) becomes `u1(1)` and
    SO(3) becomes `su2(1)`. All representations of one escnn group belong to one `Group`.

    A representation keeps its matrices and its size, which need not be a power of two. Over the
    complex numbers, n copies of a real irrep of size s are n copies of dimension s (type R), n
    copies each of a conjugate pair of dimension s/2 (type C), or 2n copies of dimension s/2 (H).

    Args:
        source: An `escnn.group.Group`, an `escnn.group.Representation`, or an `escnn.nn.FieldType`,
            which stands for the direct sum of its fields' representations.
        representation: With a group as `source`, one of its representations to convert.
    """
    escnn = import_escnn()
    source, representation = _fibre(source), _fibre(representation)
    if representation is not None:
        if not isinstance(representation, escnn.Representation) or representation.group != source:
            raise ValueError(f"{representation!r} is not an escnn representation of {source!r}.")
        source = representation
    if isinstance(source, escnn.Group):
        return _group(source)
    if not isinstance(source, escnn.Representation):
        hint = " Use its `fibergroup`." * hasattr(source, "fibergroup")
        raise TypeError(
            f"`source` must be an escnn group or representation, but got {source!r}.{hint}"
        )
    angle = _SMALL_ANGLE / (1 + _largest(source.irreps) // 300)
    gates, axes = _images(source, generators(source.group), angle)
    return _group(source.group).representation(gates + axes)


def import_escnn() -> Any:
    """The module `escnn.group`. A bare `import escnn` would hide a broken install."""
    try:
        import escnn.group
    except ImportError as error:
        raise ImportError(
            f"The bridge needs escnn, which failed to import ({error}). See the manual's page on "
            "escnn for how to install it."
        ) from error
    return escnn.group


def generators(group: Any) -> Generators:
    """What stands for the generators of `from_escnn(group)`, in their order."""
    escnn = import_escnn()
    if group.order() > 0:
        return Generators(list(group.generators) or [group.identity], [])
    if isinstance(group, escnn.SO2):
        return Generators([], [group.element])
    if isinstance(group, escnn.O2):
        return Generators([group.reflection], [lambda angle: group.element((0, angle))])
    if isinstance(group, escnn.SO3):
        # exp(itS) turns by −t.
        return Generators([], [partial(_turn, group, -axis) for axis in np.eye(3)])
    if isinstance(group, escnn.O3):
        rotations, include, _ = group.subgroup((False, "so3"))
        return Generators([group.inversion], _included(rotations, include).curves)
    if isinstance(group, escnn.DirectProductGroup):
        first, second = _included(group.G1, group.inclusion1), _included(group.G2, group.inclusion2)
        return Generators(first.elements + second.elements, first.curves + second.curves)
    raise ValueError(f"The generators of the continuous escnn group {group.name} are not known.")


def regular_permutation(elements: list[Any], element: Any) -> np.ndarray:
    """How multiplying by `element` on the left permutes a finite group's `elements`."""
    index = {other: position for position, other in enumerate(elements)}
    return np.array([index[element @ other] for other in elements])


def _fibre(source: Any) -> Any:
    is_field_type = hasattr(source, "gspace") and hasattr(source, "representations")
    return source.representation if is_field_type else source


def _largest(key: Any) -> int:
    """The largest number in irreps' nested ids, which no frequency exceeds."""
    if isinstance(key, tuple | list):
        return max(map(_largest, key), default=0)
    return key if isinstance(key, int) else 0


def _turn(group: Any, axis: np.ndarray, angle: float) -> Any:
    return group.element(angle * axis, "EV")


def _included(subgroup: Any, include: Callable[[Any], Any]) -> Generators:
    elements, curves = generators(subgroup)
    lifted = [partial(lambda curve, angle: include(curve(angle)), curve) for curve in curves]
    return Generators([include(element) for element in elements], [*lifted])


def _images(
    action: Callable[[Any], Any], source: Generators, angle: float = _SMALL_ANGLE
) -> tuple[list[Any], list[Any]]:
    """The unitaries of the elements, and the Hermitian generators of the curves."""
    axes = [logarithm(action(curve(angle)), angle) for curve in source.curves]
    return [action(element) for element in source.elements], axes


def _group(group: Any) -> Group:
    escnn, order = import_escnn(), group.order()
    if isinstance(group, escnn.CyclicGroup) and order <= _MAX_RING:
        return cyclic(order)
    if isinstance(group, escnn.DihedralGroup) and 3 <= order // 2 <= _MAX_RING:
        return dihedral(order // 2)
    if isinstance(group, escnn.SO2 | escnn.SO3):
        return u1(1) if isinstance(group, escnn.SO2) else su2(1)
    gates, axes = _images(partial(_on_qubits, group), generators(group))
    return Group(gates, hermitian=axes, name=group.name)


def _on_qubits(group: Any, element: Any) -> np.ndarray:
    """A faithful matrix beside an identity block, so that no element is a mere phase."""
    matrix = _faithful(group, element)
    return scipy.linalg.block_diag(matrix, np.eye(2 ** len(matrix).bit_length() - len(matrix)))


def _faithful(group: Any, element: Any) -> np.ndarray:
    if isinstance(group, import_escnn().DirectProductGroup):
        parts = map(_faithful, (group.G1, group.G2), group.split_element(element))
        return scipy.linalg.block_diag(*parts)
    if group.order() > 0:
        return np.eye(group.order())[:, regular_permutation(group.elements, element)]
    return group.standard_representation()(element)
