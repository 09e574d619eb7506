"""A measurement of low-weight Pauli strings, for registers of any size."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np
import scipy.linalg

from equiqml._core import Array, Record, check_count, namespace, widen
from equiqml.algebra import Blocks, Commutant, PauliOrbits, class_moves, pauli_orbits
from equiqml.layers._layer import AbstractLayer
from groups import (
    Group,
    Representation,
    TooLargeError,
    fixing_classes,
    representation_of,
    require_memory,
)

# Beyond it, the features of S_n magnify rounding by more than 3⁸.
_MAX_WEIGHT = 16
# Only the direction of the parameters counts, and Adam turns short ones sooner.
_START = 0.1


class PauliReadout(AbstractLayer):
    """Measures the effects M_c = I/K + Σ_k a_ck P̄_k, and puts out the class c.

    P̄_k is the mean of one orbit of Pauli strings on at most `max_weight` wires, and P̄_0 = I. The
    a_ck sum to zero over the classes, and are scaled down until Σ_k |a_ck| ≤ 1/K, which makes the
    effects valid and changes no prediction. As a model's first layer it needs no state vectors,
    and takes classical shadows too. Given the ⟨P̄_k⟩, it is a classical linear model.

    Args:
        rep: A group of wire permutations and Pauli strings, such as `dihedral(50)`. Each string
            enters its mean with the sign that the group gives it. For no symmetry, pass any
            group's `trivial(qubits)`.
        max_weight: The most wires on which a string may act.
        classes: K. By default 2, or those of `class_action`.
        class_action: For labels that move with the group, as in `Group.on_classes`. The orbits are
            then those of the part that fixes every class, and the rest ties the classes' weights.
        seed: Fixes the random start.

    >>> eq.PauliReadout(eq.dihedral(8).natural(), 2)
    PauliReadout(D8 on 8 qubits, 28 orbits of weight ≤ 2 → 2 classes)
    """

    record_kind: ClassVar[str] = "pauli-readout"
    model_kind: ClassVar[str] = "pauli"

    # (K − 1, p): coefficients in `space`, before they are scaled down. Where the classes move, one
    # row holds the free ones.
    parameters: Array
    space: PauliOrbits = eqx.field(static=True)
    _moves: Any = eqx.field(static=True, default=None)
    _on_classes: Representation | None = eqx.field(static=True, default=None)

    def __init__(
        self,
        rep: Group | Representation,
        max_weight: int,
        *,
        classes: int | None = None,
        class_action: Iterable[Any] | None = None,
        seed: int = 0,
    ) -> None:
        rep = representation_of(rep, "rep")
        max_weight = check_count("max_weight", max_weight)
        if max_weight > rep.qubits:
            raise ValueError(f"`max_weight` is {max_weight}, but `rep` has {rep.qubits} qubits.")
        if max_weight > _MAX_WEIGHT:
            raise TooLargeError(
                f"`max_weight` is {max_weight}, over the limit of {_MAX_WEIGHT}. For strings of "
                "every weight, use an EquivariantLayer."
            )
        output = None if class_action is None else rep.group.on_classes(class_action)
        if output is not None and classes not in (None, output.classes):
            raise ValueError(f"`classes` is {classes}, but `class_action` has {output.classes}.")
        classes = (
            output.classes
            if output
            else check_count("classes", 2 if classes is None else classes, 2)
        )
        if output is None or output.is_trivial:
            self.space, self._moves, self._on_classes = pauli_orbits(rep, max_weight), None, None
            shape = classes - 1, self.space.dimension
        else:
            self.space = pauli_orbits(fixing_classes(rep, output.class_action), max_weight)
            self._moves = class_moves(self.space, rep, output.class_action)
            self._on_classes, shape = output, (1, sum(p.dimension for p in self._moves.parts))
        require_memory(f"A readout of {classes} classes", shape[0] * shape[1], itemsize=8)
        rng = np.random.default_rng(check_count("seed", seed, 0))
        self.parameters = _START * rng.standard_normal(shape)

    @property  # type: ignore[misc]
    def qubits_in(self) -> int:  # type: ignore[override]
        return self.space.qubits

    @property  # type: ignore[misc]
    def qubits_out(self) -> int:  # type: ignore[override]
        return (self.reachable_outcomes - 1).bit_length()

    @property
    def reachable_outcomes(self) -> int:
        return self._moves.classes if self._moves else len(self.parameters) + 1

    @property
    def rep_in(self) -> Representation:
        return (self._moves or self.space.orbits).rep

    @property
    def rep_out(self) -> Representation:
        return self._on_classes or self.rep_in.group.trivial(self.qubits_out)

    def terms(self) -> dict[str, np.ndarray]:
        """The a_ck, one for each class, under the first string of orbit k, such as "Z0 Z1"."""
        weights = self._centred() * self.space.scales[None]
        return dict(zip(self.space.orbits.names(), weights.T, strict=True))

    def measuring(self, centred: Sequence[np.ndarray]) -> Self:
        """The layer whose M_c − I/K have these coefficients: one array (K, p)."""
        free = self._moves.coordinates(tuple(centred)) if self._moves else centred[0][:-1]
        return eqx.tree_at(lambda layer: layer.parameters, self, free)

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        fresh = _START * rng.standard_normal(self.parameters.shape)
        return eqx.tree_at(lambda layer: layer.parameters, self, fresh)

    @property
    def commutants(self) -> tuple[Commutant, Commutant]:
        return self.space, Commutant(self.qubits_out)

    def commutant_under(self, rep: Representation | None) -> PauliOrbits:
        own = self.rep_in
        if rep is None or (rep.is_trivial and rep.dim == own.dim):
            alone = own if own.is_trivial else own.group.trivial(self.qubits_in)
            return self.space.with_symmetry(alone)
        if rep not in (own, self.space.orbits.rep):
            raise ValueError(
                f"A PauliReadout is certified with its own symmetry, {own!r}, or with "
                f"`symmetry=False`, but got {rep!r}."
            )
        return self.space

    def pull_back_blocks(self, effects: Blocks) -> Blocks:
        return self._coefficients(effects[0][:, 0])

    def weight_orbits(self) -> tuple[np.ndarray, np.ndarray]:
        # The output is diagonal, so only the rows of Z strings count.
        d_out, orbits = 2**self.qubits_out, self.space.orbits
        diagonal = scipy.linalg.hadamard(d_out)[1:, :, None] * np.eye(d_out)[None]
        each = self.space.scales / orbits.sizes * (2.0**self.qubits_in / d_out) ** 0.5
        return self._coefficients(diagonal)[0] * each[None], orbits.exact_sizes

    def _coefficients(self, effects: Array) -> Blocks:
        values = widen(effects).diagonal(0, 1, 2)[:, : self.reachable_outcomes].real
        constant = values.mean(axis=1, keepdims=True) * np.eye(1, self.space.dimension)
        return (values @ self._centred() + constant / self.space.unit,)

    def pull_back(self, effects: Array) -> Array:
        return self.space.operators(self._coefficients(effects))

    def frobenius_sq(self) -> Array:
        outcomes = np.eye(2**self.qubits_out)
        centred = self._coefficients((outcomes - 1 / len(outcomes))[:, :, None] * outcomes[None])
        return 2.0**self.qubits_in * self.space.unit**2 * self.space.norm_sq(centred)

    def __repr__(self) -> str:
        name = "no symmetry" if self.rep_in.is_trivial else self.rep_in.group.name
        return (
            f"PauliReadout({name} on {self.qubits_in} qubits, {self.space.dimension} orbits of "
            f"weight ≤ {self.space.orbits.max_weight} → {self.reachable_outcomes} classes"
            f"{' that move' * bool(self._moves)})"
        )

    def _centred(self) -> Array:
        """(K, p): the coefficients of M_c − I/K."""
        parameters, xp = widen(self.parameters), namespace(self)
        if self._moves:
            (parameters,) = self._moves.centred(self._moves.split(parameters))
        weights = xp.concatenate([parameters, -parameters.sum(axis=0, keepdims=True)])
        return weights / xp.maximum(1, self.reachable_outcomes * self.space.reach(weights).max())

    def to_record(self) -> Record:
        return {
            "rep": self.rep_in.to_record(),
            "max_weight": self.space.orbits.max_weight,
            "parameters": widen(self.parameters),
            "class_action": self.rep_out.class_action,
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        parameters = record["parameters"]
        rep = Representation.from_record(record["rep"])
        action = record.get("class_action")
        classes = len(parameters) + 1 if action is None else None
        layer = cls(rep, record["max_weight"], classes=classes, class_action=action)
        if parameters.shape != layer.parameters.shape:
            raise ValueError(f"Weights of shape {parameters.shape} do not fit {layer!r}.")
        return eqx.tree_at(lambda one: one.parameters, layer, parameters)
