"""A group, given by generators."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from groups import _display, _generators
from groups._class_action import class_images, read_class_action
from groups._generating_set import GeneratingSet
from groups._hermitian import Hermitian
from groups._homomorphism import read_images, require_homomorphism
from groups._limits import TooLargeError
from groups._representation import Representation
from groups._rotation_structure import unmatched_rotation
from groups._tolerances import NEGLIGIBLE
from groups._unitaries import Unitary, WireUnitary, unitary_from_record, wire_permutations
from groups._value import AbstractValue, Record
from groups._warn import SymmetryWarning, warn

_MAX_NAME = 60
# On more wires, the order of a group of permutations can take seconds.
_MAX_COMPARED_WIRES = 24


class Group(AbstractValue):
    """The group that some unitaries generate, up to global phases.

    Two groups are equal when they have the same generators in the same order. `a * b` is the group
    that the generators of both generate, such as `su2(6) * cyclic(6)`.

    Args:
        generators: Permutations (wire i goes to wire `p[i]`), Pauli strings, unitary matrices,
            SymPy permutations or PennyLane operators on wires numbered from 0, freely mixed.
        hermitian: Generators H of continuous rotations exp(itH): Hermitian matrices, PennyLane
            observables, or Pauli strings with weights such as `{"ZI": 1, "IZ": 1}`.
        qubits: The size of the register, where PennyLane operators leave its last wires alone.
        name: What to call the group in tables. By default it is named by its generators.

    Examples:
        >>> eq.Group(["XXXX", [1, 2, 3, 0]])
        Group(⟨XXXX, (0 1 2 3)⟩ on 4 qubits)
        >>> eq.Group(["XXXX", [1, 2, 3, 0]]).order
        8
    """

    _discrete: tuple[Unitary, ...]
    _continuous: tuple[Hermitian, ...]
    _name: str | None

    def __init__(
        self,
        generators: Iterable[Any] = (),
        *,
        hermitian: Iterable[Any] = (),
        qubits: int | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(name, str | None):
            raise TypeError(f"`name` must be a string, but got {name!r}.")
        gates = _generators.label_each("generators", generators)
        axes = _generators.label_each("hermitian", hermitian)
        if not gates and not axes:
            raise ValueError(
                "`generators` is empty. For the trivial group, pass one identity such as 'III'."
            )
        size = _generators.register_size(gates | axes, qubits)
        discrete = {key: _generators.read_unitary(key, item, size) for key, item in gates.items()}
        continuous = {k: _generators.read_hermitian(k, item, size) for k, item in axes.items()}
        dim = _generators.common_dim({**discrete, **continuous}, qubits)
        if dim < 2 or dim & (dim - 1):
            raise ValueError(
                f"The generators have side {dim}, but a matrix on n ≥ 1 qubits has side 2^n."
            )
        for label, axis in continuous.items():
            if axis.terms is not None and not axis.terms.any():
                warn(
                    f"`{label}` generates nothing, as entries below {NEGLIGIBLE:g} count as zero. "
                    "Give it in units in which they are about 1.",
                    SymmetryWarning,
                )
        self._set(
            _discrete=tuple(discrete.values()), _continuous=tuple(continuous.values()), _name=name
        )

    @classmethod
    def _of(
        cls, discrete: Sequence[Unitary], continuous: Sequence[Hermitian], name: str | None
    ) -> "Group":
        group = cls.__new__(cls)
        group._set(_discrete=tuple(discrete), _continuous=tuple(continuous), _name=name)
        return group

    @property
    def qubits(self) -> int:
        """The size of the register that the generators act on."""
        return self._generating_set.dim.bit_length() - 1

    @property
    def name(self) -> str:
        """A name such as 'S8', or else the generators."""
        if self._name is not None:
            return self._name
        spelled = self._generating_set.spelled
        listed = ", ".join(spelled)
        count = f"{len(spelled)} generator{'s' * (len(spelled) > 1)}"
        return f"⟨{listed if len(listed) <= _MAX_NAME else count}⟩"

    @property
    def title(self) -> str:
        """What reports call it: its name, or its order where the generators have no spelling."""
        if not re.search(r"⟨[^⟩]*(\d×\d|one-qubit gates|\d generator)", self.name):
            return self.name
        try:
            order = self.order
        except TooLargeError:
            return "a group of unknown order"
        return "a continuous group" if order == math.inf else f"a group of order {order}"

    @property
    def order(self) -> int | float:
        """The number of elements up to global phases, or `math.inf` for a continuous group.

        It raises `TooLargeError` where unitaries seem to generate an infinite group.
        """
        rotations = self._unitaries[len(self._discrete) :]
        if not all(rotation.is_phase for rotation in rotations):
            return math.inf
        return self._generating_set.order if self._discrete else 1

    def natural(self) -> Representation:
        """The action that the group was defined by."""
        return Representation(self, _images=self._unitaries)

    def trivial(self, qubits: int) -> Representation:
        """The action that leaves a register of `qubits` qubits alone."""
        identity = WireUnitary(range(_generators.check_qubits("qubits", qubits, minimum=0)))
        return Representation(self, _images=(identity,) * len(self._unitaries))

    def representation(
        self, images: "Iterable[Any] | Group", *, qubits: int | None = None
    ) -> Representation:
        """The action that sends each generator to its image, if that is a representation.

        Args:
            images: One for each generator, unitary ones first and Hermitian ones after them, in
                any form that `Group` takes. Matrices may have any side. A group stands for its
                generators. Phases are free, so the representation may be projective.
            qubits: The size of the register, as for `Group`.

        Examples:
            >>> eq.symmetric(4).representation(["Z", "Z"])  # the sign of a permutation
            Representation(S4 on 1 qubit)
            >>> eq.cyclic(3).representation([[1, 0]])
            Traceback (most recent call last):
            ValueError: `images` do not form a representation of C3: g0^3 is the identity ...
        """
        own = self._generating_set
        if isinstance(images, Group):
            given = images._generating_set
            _generators.common_dim({"images": given}, qubits)
        else:
            given = read_images(self.name, own, images, qubits)
        require_homomorphism(self.name, own, given)
        if cause := unmatched_rotation(own, given):
            warn(
                f"In {self.name}, {cause}, but its image is not that rotation's. The two will "
                "count as separate elements. Leave that generator out, or give it that image.",
                SymmetryWarning,
            )
        return Representation(self, _images=own.unitaries(given))

    def on_classes(self, class_action: Iterable[Any]) -> Representation:
        """The action on a label that moves with the group, for the output of a layer.

        Class k is basis state k of ⌈log₂ K⌉ qubits, and the spare basis states stay where they are.
        The result keeps `class_action` and `classes`.

        Args:
            class_action: For each unitary generator, the permutation p of the K classes that it
                makes: a sample of class k goes to one of class `p[k]`. A Hermitian generator fixes
                every class. It needs no entry, unless the group has no other generators.

        Examples:
            >>> eq.cyclic(5).on_classes([[1, 2, 3, 4, 0]])
            Representation(C5 on 3 qubits)
            >>> eq.cyclic(3).on_classes([[1, 0]])
            Traceback (most recent call last):
            ValueError: The permutations in `class_action` do not form a representation of C3: ...
        """
        own = self._generating_set
        action = read_class_action(self.name, own, class_action)
        images = own.unitaries(class_images(self.name, own, action))
        return Representation(self, _images=images, _class_action=action)

    def __mul__(self, other: "Group") -> "Group":
        if not isinstance(other, Group):
            return NotImplemented
        if other.qubits != self.qubits:
            raise ValueError(f"{self!r} and {other!r} must act on the same qubits to be combined.")
        product = Group._of(
            self._discrete + other._discrete,
            self._continuous + other._continuous,
            f"{self.name}·{other.name}",
        )
        for whole, part in ((self, other), (other, self)):
            if not part.natural().is_trivial and whole._is_all_of(product):
                warn(
                    f"The factors of a product act on the same wires, so {part.name} adds nothing "
                    f"to {whole.name}. Give factors on separate wires by their generators, as in "
                    "`read_group('(0 1), (2 3)')`.",
                    SymmetryWarning,
                )
                break
        return product

    def _is_all_of(self, larger: "Group") -> bool:
        """Whether a group with further generators is seen, at little cost, to be no larger."""
        if {*self._discrete, *self._continuous} == {*larger._discrete, *larger._continuous}:
            return True
        if not self._discrete or {*self._continuous} != {*larger._continuous}:
            return False
        if self.qubits > _MAX_COMPARED_WIRES or wire_permutations(larger._discrete) is None:
            return False
        return self._generating_set.order == larger._generating_set.order

    @cached_property
    def _generating_set(self) -> GeneratingSet:
        return GeneratingSet(self._discrete, self._continuous)

    @cached_property
    def _unitaries(self) -> tuple[Unitary, ...]:
        return self._generating_set.unitaries(self._generating_set)

    def _require_same(self, other: "Group") -> None:
        """Refuse another group, except a continuous one that only has another register."""
        if self == other:
            return
        times = [[generator.time for generator in group._continuous] for group in (self, other)]
        if not self._continuous or times[0] != times[1]:
            raise ValueError(
                f"The representations belong to different groups, {self!r} and {other!r}. Make "
                "both from one group, with `group.trivial(qubits)` or "
                "`group.representation(images)`."
            )
        subject = f"The generators of {other!r}"
        require_homomorphism(self.name, self._generating_set, other._generating_set, subject)

    def _identity(self) -> Any:
        return self._discrete, self._continuous

    def to_record(self) -> Record:
        return {
            "name": self._name,
            "generators": [generator.to_record() for generator in self._discrete],
            "hermitian": [generator.to_record() for generator in self._continuous],
        }

    @classmethod
    def from_record(cls, record: Record) -> "Group":
        discrete = [unitary_from_record(item) for item in record["generators"]]
        continuous = [Hermitian.from_record(item) for item in record["hermitian"]]
        return cls._of(discrete, continuous, record["name"])

    def __repr__(self) -> str:
        return f"Group({self.name} on {_generators.describe_dim(2**self.qubits)})"

    def _repr_html_(self) -> str:
        try:
            order = "continuous" if self.order == math.inf else f"of order {self.order}"
        except TooLargeError:
            order = "of unknown order"
        title = f"{self.name} on {_generators.describe_dim(2**self.qubits)}, {order}"
        rows = [(f"g{index}", text) for index, text in enumerate(self._generating_set.spelled)]
        return _display.html_table(title, ["generator", "action"], rows)
