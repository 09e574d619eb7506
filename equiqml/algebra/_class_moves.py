"""Effects that move with the classes: M_{g·k} = R(g) M_k R(g)†.

Such a tuple is one operator u_o for each orbit O of classes, which commutes with the stabiliser
H_o of the orbit's first class. Where t_k takes that class to k,

    M_k = t_k u_o t_k† / √|O|,   Tr[M_k ρ] = Tr[u_o φ_k] / √|O|,   φ_k = T_{H_o}(t_k† ρ t_k),

and Σ_k ‖M_k‖² = Σ_o ‖u_o‖². The tuples that sum to zero form the space V.
"""

import abc
import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse

from equiqml._core import Array, namespace
from equiqml.algebra._commutant import Blocks, Commutant, adjoint, from_real_form
from equiqml.algebra._pauli_orbits import OrbitStates, PauliOrbits
from equiqml.algebra._twirled import (
    AbstractTwirledStates,
    AmplitudeStates,
    probes,
    take,
    twirl_states,
)
from groups import (
    ClassOrbit,
    Representation,
    class_orbits,
    decompose,
    fixing_classes,
    letter_moves,
    require_memory,
)

_ENTRIES_AT_ONCE = 2**23


@dataclasses.dataclass(frozen=True)
class AbstractMoves(abc.ABC):
    """The covariant tuples of operators in `space`, for a permutation of classes per generator."""

    space: Any
    rep: Representation
    action: tuple[tuple[int, ...], ...]

    @property
    def classes(self) -> int:
        return len(self.action[0])

    @functools.cached_property
    def orbits(self) -> list[ClassOrbit]:
        return class_orbits(self.rep, self.action)

    @functools.cached_property
    def parts(self) -> list[Commutant]:
        """Where each u_o lies."""
        return [self._invariants(orbit.stabiliser) for orbit in self.orbits]

    @functools.cached_property
    def fixing(self) -> Representation:
        """The part of the group that leaves every class alone."""
        return fixing_classes(self.rep, self.action)

    @functools.cached_property
    def dimension(self) -> int:
        """dim V = Σ_o p(H_o) − p(G)."""
        return sum(part.dimension for part in self.parts) - self._invariants(self.rep).dimension

    @functools.cached_property
    def places(self) -> np.ndarray:
        """(2, K): the orbit of each class, and its position there."""
        listed = [(k, o, i) for o, orbit in enumerate(self.orbits) for i, k in enumerate(orbit[0])]
        return np.array(sorted(listed)).T[1:]

    def folded(self, operators: Blocks) -> list[Blocks]:
        """The u_o of the covariant tuple that is nearest to these K operators."""
        (stacked,) = operators
        pairs = enumerate(list(orbit.classes) for orbit in self.orbits)
        return [self._gathered(o, stacked[own] / len(own) ** 0.5) for o, own in pairs]

    def unfolded(self, parts: Sequence[Blocks]) -> Blocks:
        """The K operators with these u_o."""
        each = [
            self._spread(o, u) / len(self.orbits[o].classes) ** 0.5 for o, u in enumerate(parts)
        ]
        order = np.concatenate([orbit.classes for orbit in self.orbits]).argsort()
        return (namespace(each).concatenate(each)[order],)

    def split(self, flat: Array) -> list[Blocks]:
        """The u_o, from one row (1, Σ p(H_o)) of their coordinates."""
        ends = np.cumsum([part.dimension for part in self.parts])[:-1]
        pieces = namespace(flat).split(flat, ends, axis=1)
        return [part.from_coordinates(one) for part, one in zip(self.parts, pieces, strict=True)]

    def coordinates(self, operators: Blocks) -> np.ndarray:
        """That row, for K covariant operators."""
        pairs = zip(self.parts, self.folded(operators), strict=True)
        return np.hstack([part.coordinates(one) for part, one in pairs])

    def centred(self, parts: Sequence[Blocks]) -> Blocks:
        """Those operators less their mean, which puts them in V, and without the last."""
        (operators,) = self.unfolded(parts)
        return ((operators - operators.mean(axis=0, keepdims=True))[:-1],)

    def features(self, states: AbstractTwirledStates) -> np.ndarray:
        """(N, K, Σ p(H_o)): the vectors whose products with the u_o are the scores."""
        ends = np.cumsum([part.dimension for part in self.parts])
        shape = len(states), self.classes, ends[-1]
        require_memory(f"The class features of {len(states)} states", np.prod(shape), itemsize=8)
        found = np.zeros(shape)
        for o, (orbit, end) in enumerate(zip(self.orbits, ends, strict=True)):
            found[:, orbit.classes, end - self.parts[o].dimension : end] = self._features(states, o)
        return found

    def gram(self, states: AbstractTwirledStates) -> np.ndarray:
        """(N, K, K): Γ_kl(x, x), the products of each state's own `features`."""
        count, classes = len(states), self.classes
        require_memory(f"The margins of {count} states", count * classes**2, itemsize=8)
        found = np.zeros((count, classes, classes))
        for o, orbit in enumerate(self.orbits):
            own = np.array(orbit.classes)
            step = max(1, _ENTRIES_AT_ONCE // (len(own) * self.parts[o].dimension))
            for rows in (slice(start, start + step) for start in range(0, count, step)):
                features = self._features(take(states, rows), o)
                found[rows, own[:, None], own[None]] = features @ features.mT
        return found

    def class_keys(self, states: AbstractTwirledStates) -> np.ndarray:
        """(N, K, 6): generic covariant scores. An element of the group only reorders a state's."""
        tuples = (self.unfolded(self.folded((one,))) for one in self._generic())
        return np.stack([states.expectations(each) for each in tuples], axis=2)

    def _features(self, states: AbstractTwirledStates, o: int) -> np.ndarray:
        size = len(self.orbits[o].classes)
        rows, members = np.indices((len(states), size)).reshape(2, -1)
        coordinates = self.seen(states, o, rows, members).coordinates()
        return coordinates.reshape(len(states), size, -1) / size**0.5

    @abc.abstractmethod
    def seen(
        self, states: AbstractTwirledStates, o: int, rows: np.ndarray, members: np.ndarray
    ) -> AbstractTwirledStates:
        """φ_k of these rows of `states`, each for the class at its position in orbit o."""

    @abc.abstractmethod
    def _invariants(self, rep: Representation) -> Commutant: ...

    @abc.abstractmethod
    def _gathered(self, o: int, operators: np.ndarray) -> Blocks:
        """Σ_k T(t_k† A_k t_k), over the classes of orbit o."""

    @abc.abstractmethod
    def _spread(self, o: int, part: Blocks) -> Array:
        """Each t_k u t_k†."""

    @abc.abstractmethod
    def _generic(self) -> Any:
        """Six tuples of K operators. Stored keys rest on them."""


class _DenseMoves(AbstractMoves):
    """Each effect is a matrix."""

    def seen(self, states: Any, o: int, rows: np.ndarray, members: np.ndarray) -> Any:
        dim = self.rep.dim
        if isinstance(states, AmplitudeStates):
            given = states.amplitudes[0][rows, 0]
        else:
            require_memory(f"{len(rows)} moved density matrices", len(rows) * dim**2)
            given = from_real_form(states.vectors[rows].reshape(-1, dim, dim))
        moved = np.empty(given.shape, complex)
        for member in np.unique(members):
            own = members == member
            moved[own] = self._carried(o, member, given[own], back=True)
        return twirl_states(self.parts[o], moved if moved.imag.any() else moved.real.copy())

    def _invariants(self, rep: Representation) -> Commutant:
        return Commutant.of(decompose(rep))

    def _gathered(self, o: int, operators: np.ndarray) -> Blocks:
        total = sum(self._carried(o, i, one, back=True) for i, one in enumerate(operators))
        return self.parts[o].blocks(total)

    def _spread(self, o: int, part: Blocks) -> Array:
        first, size = self.parts[o].operators(part), len(self.orbits[o].classes)
        return np.stack([self._carried(o, i, first) for i in range(size)])

    def _generic(self) -> Any:
        vectors = probes("classes", self.classes * self.rep.dim).T
        return (v @ adjoint(v) for v in vectors.reshape(len(vectors), self.classes, 1, -1, 1))

    def _carried(self, o: int, member: int, items: np.ndarray, back: bool = False) -> np.ndarray:
        """t v for (N, d) vectors, or t A t† for (N, d, d) Hermitian operators."""

        def times(rows: np.ndarray) -> np.ndarray:
            columns = rows.reshape(-1, self.rep.dim).T
            return self.orbits[o].carried(member, columns, back=back).T.reshape(rows.shape)

        return times(items) if items.ndim == 2 else times(adjoint(times(items.mT))).mT


class _PauliMoves(AbstractMoves):
    """Each effect is a sum of Pauli strings, which the group only permutes and negates."""

    def seen(self, states: Any, o: int, rows: np.ndarray, members: np.ndarray) -> Any:
        vectors = np.empty((len(rows), self.parts[o].dimension))
        for member in np.unique(members):
            own = members == member
            vectors[own] = states.vectors[rows[own]] @ self._matrices[o][member]
        return OrbitStates(vectors=vectors, commutant=self.parts[o])

    def _invariants(self, rep: Representation) -> Commutant:
        return self.space.with_symmetry(rep)

    def _gathered(self, o: int, operators: np.ndarray) -> Blocks:
        sources, factors = self._tables[o]
        weights = (factors * operators).ravel()
        return (np.bincount(sources.ravel(), weights, self.parts[o].dimension)[None],)

    def _spread(self, o: int, part: Blocks) -> Array:
        sources, factors = self._tables[o]
        return part[0][0][sources] * factors

    def _generic(self) -> Any:
        generic = probes("classes", self.classes * self.space.dimension).real.T
        return generic.reshape(len(generic), self.classes, -1)

    @functools.cached_property
    def _tables(self) -> list[tuple[np.ndarray, ...]]:
        """For each orbit of classes, (|O|, p): where in u_o a coefficient is, and its factor."""
        require_memory(
            f"{self.classes} effects of {self.space.dimension} Pauli orbits each",
            2 * self.classes * self.space.dimension,
            remedy="Lower `max_weight`.",
        )
        tables = []
        for orbit, part in zip(self.orbits, self.parts, strict=True):
            moves = letter_moves(orbit.carriers) or ()
            each = [self.space.orbits.sources(part.orbits, move) for move in moves]  # type: ignore[attr-defined]
            tables.append(tuple(map(np.array, zip(*each, strict=True))))
        return tables

    @functools.cached_property
    def _matrices(self) -> list[list[Any]]:
        own = np.arange(size := self.space.dimension)
        return [
            [
                scipy.sparse.csc_array((factors, (own, sources)), (size, part.dimension))
                for sources, factors in zip(*table, strict=True)
            ]
            for table, part in zip(self._tables, self.parts, strict=True)
        ]


def class_moves(space: Commutant, rep: Representation, action: Any) -> AbstractMoves | None:
    """For all operators, or Pauli orbits of a part that fixes the classes. None if none moves."""
    action = np.asarray(action)
    if (action == np.arange(action.shape[1])[None]).all():
        return None
    kind = _PauliMoves if isinstance(space, PauliOrbits) else _DenseMoves
    return kind(space, rep, tuple(map(tuple, action.tolist())))
