"""How a group acts on one register."""

from functools import cached_property
from typing import Any

import numpy as np

from groups import _display, _matrices
from groups._alternating import full_order
from groups._decomposition import Decomposition
from groups._generators import describe_dim, read_operators
from groups._irrep_tables import swap_and_cycle
from groups._layer_decomposition import LayerDecomposition, split, split_product
from groups._limits import require_memory
from groups._unitaries import (
    Unitary,
    WireUnitary,
    tensor_product,
    unitary_from_record,
    wire_permutations,
)
from groups._value import KINDS, AbstractValue, Record, read_only

# A `Group`, which makes its representations and so is defined after them.
AnyGroup = Any


class Representation(AbstractValue):
    """A unitary R(g) for each generator g of a group, with R(g)R(h) = R(gh) up to a phase.

    Make one with `Group.natural`, `Group.trivial`, `Group.representation` or `Group.on_classes`.

    Attributes:
        group: The group that acts.
        class_action: If it came from `on_classes`, the permutation of the classes that each
            generator makes, of shape (generators, classes). Otherwise None.

    Examples:
        >>> eq.symmetric(3).natural()
        Representation(S3 on 3 qubits)
    """

    group: AnyGroup
    class_action: np.ndarray | None = None
    _images: tuple[Unitary, ...]
    # A tensor product keeps its two factors in place of images.
    _factors: tuple["Representation", ...]

    def __init__(
        self,
        group: AnyGroup,
        *,
        _images: tuple[Unitary, ...] = (),
        _factors: tuple["Representation", ...] = (),
        _class_action: np.ndarray | None = None,
    ) -> None:
        if not _images and not _factors:
            raise TypeError("Make a representation with `group.representation(images)`.")
        self._set(group=group, _images=_images, _factors=_factors)
        if _class_action is not None:
            self._set(class_action=read_only(_class_action, np.int64))

    @property
    def classes(self) -> int | None:
        """The number of classes, if it came from `on_classes`."""
        return None if self.class_action is None else self.class_action.shape[1]

    @property
    def dim(self) -> int:
        """The side of the matrices."""
        if self._factors:
            return self._factors[0].dim * self._factors[1].dim
        return self._images[0].dim

    @property
    def qubits(self) -> int:
        """The size of the register. It is an error if `dim` is not a power of two."""
        qubits = self.dim.bit_length() - 1
        if self.dim != 2**qubits:
            raise ValueError(
                f"The representation has dimension {self.dim}, which is not a power of two, so it "
                "does not act on qubits. Pad its matrices with an identity block."
            )
        return qubits

    @cached_property
    def is_trivial(self) -> bool:
        """Whether every element acts as a phase."""
        if self._factors:
            return all(factor.is_trivial for factor in self._factors)
        return all(image.is_phase for image in self._images)

    @property
    def matrices(self) -> tuple[np.ndarray, ...]:
        """One unitary of shape (dim, dim) for each generator.

        A Hermitian generator H gives exp(itH), at an angle t whose multiples are dense among all
        angles. So whatever commutes with these matrices commutes with the whole group.
        """
        require_memory(f"The matrices of {self!r}", len(self.group._unitaries) * self.dim**2)
        return tuple(read_only(_matrices.dense(image.matrix())) for image in self._unitaries)

    @property
    def wire_permutations(self) -> tuple[np.ndarray, ...] | None:
        """For each generator, the p that sends wire i to `p[i]`. None if any does more than that.

        Examples:
            >>> eq.cyclic(4).natural().wire_permutations
            (array([1, 2, 3, 0]),)
        """
        return wire_permutations(self._unitaries)

    @cached_property
    def monomials(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Sources and phases, each (generators, dim), with (R v)[i] = phases[i] v[sources[i]].

        None unless each generator only moves wires, and flips them or changes their phases.
        """
        if not all(isinstance(u, WireUnitary) and u.width == 1 for u in self._unitaries):
            return None
        matrices = [u.matrix() for u in self._unitaries]
        return read_only([m.indices for m in matrices], int), read_only([m.data for m in matrices])

    @cached_property
    def has_spin_blocks(self) -> bool:
        """Whether the invariant operators are those of S_n on the wires, one block for each spin.

        Any generators of S_n have them, and so do those of A_n, from five wires on.
        """
        if self._factors or self.is_trivial or (moves := self.wire_permutations) is None:
            return False
        return np.array_equal(moves, swap_and_cycle(self.qubits)) or bool(full_order(moves))

    def conj(self) -> "Representation":
        """The complex conjugate, g ↦ conj(R(g))."""
        return Representation(
            self.group,
            _images=tuple(image.conj() for image in self._images),
            _factors=tuple(factor.conj() for factor in self._factors),
            _class_action=self.class_action,
        )

    def tensor(self, other: "Representation") -> "Representation":
        """g ↦ R(g) ⊗ other(g). No matrix is built, so the product may be very large."""
        check_representation("other", other)
        self.group._require_same(other.group)
        return Representation(self.group, _factors=(self, other))

    def twirl(self, operator: Any) -> np.ndarray:
        """The average of R(g) A R(g)† over the group, for A of shape (..., dim, dim).

        Examples:
            >>> swap = eq.symmetric(2).natural()
            >>> swap.twirl(np.diag([0, 1, 0, 0])).real.diagonal().round(3).tolist()
            [0.0, 0.5, 0.5, 0.0]
        """
        require_memory(f"Twirling over {self._title}", 4 * self.dim**2, limit=2**31)
        operators = read_operators("operator", operator, self.dim)
        irreps, result = split(self), np.empty(operators.shape, dtype=complex)
        for index in np.ndindex(operators.shape[:-2]):  # one at a time, to save memory
            (result[index],) = irreps.operators_of_blocks(
                irreps.twirled_blocks(operators[index][None])
            )
        return result

    @cached_property
    def _unitaries(self) -> tuple[Unitary, ...]:
        if not self._factors:
            return self._images
        left, right = self._factors
        return tuple(map(tensor_product, left._unitaries, right._unitaries))

    def _identity(self) -> Any:
        action = () if self.class_action is None else (self.class_action,)
        return self.group, self._images, self._factors, *action

    def to_record(self) -> Record:
        if self._factors:
            return {"factors": [factor.to_record() for factor in self._factors]}
        return {
            "group": self.group.to_record(),
            "images": [image.to_record() for image in self._images],
        } | ({} if self.class_action is None else {"class_action": self.class_action})

    @classmethod
    def from_record(cls, record: Record) -> "Representation":
        if "factors" in record:
            factors = tuple(map(cls.from_record, record["factors"]))
            return cls(factors[0].group, _factors=factors)
        images = tuple(map(unitary_from_record, record["images"]))
        group = KINDS["Group"].from_record(record["group"])
        return cls(group, _images=images, _class_action=record.get("class_action"))

    @property
    def _names(self) -> tuple[Any, ...]:
        """What equality leaves out. A cache whose results show a name needs this in its key."""
        return self.group.name, *(factor._names for factor in self._factors)

    @property
    def _title(self) -> str:
        acting = " acting trivially" * self.is_trivial
        return f"{self.group.name}{acting} on {describe_dim(self.dim)}"

    def __repr__(self) -> str:
        return f"Representation({self._title})"

    def _repr_html_(self) -> str:
        parts = self._factors or (self,)
        header = ["generator", *(f"image on {describe_dim(part.dim)}" for part in parts)]
        images = [map(_display.spell, part._unitaries) for part in parts]
        rows = zip(self.group._generating_set.spelled, *images, strict=True)
        return _display.html_table(self._title, header, rows)


def check_representation(name: str, value: Any) -> None:
    """Refuse anything but a `Representation`."""
    if not isinstance(value, Representation):
        hint = " Use `group.natural()`." * hasattr(value, "natural")
        raise TypeError(f"`{name}` must be a Representation, but got {value!r:.80}.{hint}")


def representation_of(symmetry: Any, name: str = "symmetry") -> Representation:
    """A representation as it is, or the action that a group was defined by."""
    if isinstance(symmetry, KINDS["Group"]):
        return symmetry.natural()
    if not isinstance(symmetry, Representation):
        hint = " `read_group` makes a group from its name." * isinstance(symmetry, str)
        raise TypeError(
            f"`{name}` must be a Group or a Representation, but got {symmetry!r:.80}.{hint}"
        )
    return symmetry


def decompose(rep: Representation | AnyGroup) -> Decomposition:
    """Split a representation into complex irreps, from its generators alone.

    A group stands for its `natural` representation.

    `symmetric`, `u1`, `su2` and trivial actions get their table from a formula, at any size. Their
    basis is built only when asked for, as is that of a tensor product, which is split factor by
    factor. The latest results are kept, so asking again for an equal representation costs nothing.

    Examples:
        >>> eq.decompose(eq.symmetric(4).natural())
        S4 on 4 qubits: 3 irreps, commutant of dimension 35
        irrep  dimension  multiplicity
            0          1             5
            1          2             1
            2          3             3
    """
    return split(representation_of(rep, "rep"))


def decompose_layer(rep_in: Representation, rep_out: Representation) -> LayerDecomposition:
    """Decompose conj(rep_in) ⊗ rep_out, on which an equivariant channel's Choi matrix lives."""
    check_representation("rep_in", rep_in)
    check_representation("rep_out", rep_out)
    return split_product(rep_in, rep_out, (rep_in._names, rep_out._names))
