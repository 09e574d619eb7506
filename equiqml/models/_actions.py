"""How a group moves a model's samples and its outputs."""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import jax
import numpy as np

from equiqml._core import DECOMPOSED, SINGLE_PRECISION, Array, Record, is_traced, private_stream
from equiqml.layers import function_name, next_function
from groups import Representation, TooLargeError, representation_of, require_memory

_LARGEST_ORDER = 5040
_CHECKED_ROWS = 2


@dataclasses.dataclass(frozen=True)
class Action:
    """A group's action.

    Attributes:
        rep: On the wires.
        functions: On a sample, for each generator. None if samples move as the wires do.
        on_classes: On the classes, or None if they stay.
    """

    rep: Representation
    functions: tuple[Callable[[Any], Any], ...] | None
    on_classes: Any

    @classmethod
    def of(cls, symmetry: Any, input_action: Any, class_action: Any) -> Self:
        rep = representation_of(symmetry)
        functions = (input_action,) if callable(input_action) else input_action
        action = cls(
            rep,
            None if functions is None else _for_each(rep.group, functions),
            None
            if class_action is None
            else rep.group.on_classes(_for_each(rep.group, class_action)),
        )
        if action.functions is None:
            return action
        if not all(map(callable, action.functions)) or len(action.functions) != action.generators:
            raise ValueError(
                f"`input_action` must list a function of a sample for each of the "
                f"{action.generators} generators of {rep.group.name}, but got {input_action!r:.80}."
            )
        return action

    @property
    def generators(self) -> int:
        return len(self.rep.group.trivial(1).matrices)

    def moved(self, generator: int, samples: Array) -> Array:
        """The image of each sample, by `functions` or else by the samples' shape."""
        if self.functions is None:
            return self._moved_as_wires(generator, samples)
        if is_traced(samples):
            return jax.vmap(self.functions[generator])(samples)
        with jax.enable_x64(True), jax.core.eval_context():
            images = np.array([np.asarray(self.functions[generator](x.copy())) for x in samples])
        if images.shape != samples.shape:
            raise ValueError(
                f"`input_action[{generator}]` must keep a sample's shape {samples.shape[1:]}, but "
                f"gave {images.shape[1:]}."
            )
        return images

    def moved_states(self, generator: int, states: Array) -> Array:
        """R ψ for vectors (N, d), or R ρ R† for density matrices (N, d, d)."""
        if (monomials := self.rep.monomials) is None:
            matrix = self.rep.matrices[generator]
            matrix = matrix if matrix.imag.any() else matrix.real
            return states @ matrix.T if states.ndim == 2 else matrix @ states @ matrix.conj().T
        sources, phases = (each[generator] for each in monomials)
        phases = phases if phases.imag.any() else phases.real
        if states.ndim == 2:
            return states[:, sources] * phases[None]
        return states[:, sources][:, :, sources] * np.outer(phases, phases.conj())[None]

    def moved_back(self, generator: int, outputs: Array) -> Array:
        """The outputs (N, M) of the images, each where an equivariant model has it before."""
        if self.on_classes is None:
            return outputs
        images = self.on_classes.class_action[generator]
        if outputs.shape[1] == 1 and len(images) == 2:  # the sign is the class
            return outputs * (1 - 2 * int(images[0]))
        if outputs.shape[1] != len(images):
            raise ValueError(
                f"`class_action` permutes {len(images)} classes, but the model has "
                f"{outputs.shape[1]} outputs."
            )
        return outputs[:, images]

    def orbits(self, samples: Array) -> Array:
        """(N, |G|, ...): the samples' images under every element, the identity first."""
        steps, others = self._steps
        require_memory(
            f"The images of {len(samples)} samples under {self.rep.group.name}",
            (len(steps) + 1) * samples.size,
            remedy="Average over a subgroup, or pass fewer samples at a time.",
        )
        images = [samples]
        for source, generator in steps:
            images.append(self.moved(generator, images[source]))
        for source, generator, target in (
            others if self.functions and not is_traced(samples) else ()
        ):
            expected = images[target][:_CHECKED_ROWS]
            found = self.moved(generator, images[source][:_CHECKED_ROWS])
            if not np.allclose(
                found, expected, SINGLE_PRECISION, SINGLE_PRECISION * abs(expected + 0.0).max()
            ):
                raise ValueError(
                    f"`input_action` breaks the relations of {self.rep.group.name}, so it is no "
                    "action of that group. List the functions in the order of its generators."
                )
        return (jax.numpy if is_traced(samples) else np).stack(images, axis=1)

    def averaged(self, outputs: Array) -> Array:
        """(N, M): the mean of the outputs (|G|, N, M) on the `orbits`, each moved back."""
        if self.on_classes is None:
            return outputs.mean(axis=0)
        return (outputs @ self.matrices(outputs.shape[2])).mean(axis=0)

    def matrices(self, outputs: int) -> np.ndarray:
        """(|G|, M, M): moving back is linear, so each element's follows from the generators'."""
        matrices = [np.eye(outputs)]
        for source, generator in self._steps[0]:
            matrices.append(self.moved_back(generator, matrices[0]) @ matrices[source])
        return np.array(matrices)

    def require_finite(self) -> None:
        name, order = self.rep.group.name, self.rep.group.order
        if order == math.inf:
            raise ValueError(
                f"{name} is continuous, and a QNode is averaged element by element. Use a finite "
                "subgroup, or an `EquivariantLayer`."
            )
        if order > _LARGEST_ORDER:
            raise TooLargeError(
                f"{name} has {order} elements, and the QNode would run once for each, over the "
                f"limit of {_LARGEST_ORDER}. Use a subgroup, or share angles within the circuit."
            )

    def to_record(self) -> Record:
        return {
            "rep": self.rep.to_record(),
            "functions": self.functions and list(map(function_name, self.functions)),
            "classes": self.on_classes and self.on_classes.to_record(),
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        names = record["functions"]
        return cls(
            Representation.from_record(record["rep"]),
            names and tuple(next_function(functions, {"function": name}) for name in names),
            record["classes"] and Representation.from_record(record["classes"]),
        )

    def _moved_as_wires(self, generator: int, samples: Array) -> Array:
        shape, wires, moves = samples.shape[1:], self.rep.qubits, self.rep.wire_permutations
        if shape in [(2**wires,), (2**wires,) * 2]:
            return self.moved_states(generator, samples)
        if moves is not None:
            sources = np.argsort(moves[generator])
            if shape[:2] == (wires, wires):
                return samples[:, sources][:, :, sources]
            if shape[:1] == (wires,):
                return samples[:, sources]
            if math.prod(shape) == wires:
                return samples.reshape(-1, wires)[:, sources].reshape(samples.shape)
        why = "does more than permute wires" if moves is None else f"permutes {wires} wires"
        raise ValueError(
            f"{self.rep.group.name} {why}, which does not say how it moves a sample of shape "
            f"{shape}. Pass `input_action`, a function of a sample for each generator."
        )

    @functools.cached_property
    def _steps(self) -> tuple[list[tuple[int, int]], list[tuple[int, int, int]]]:
        """Each further element as (earlier element, generator), and all other products too."""
        self.require_finite()
        own = Action(self.rep.group.natural(), None, None)
        rng, moves = private_stream("group elements"), own.rep.wire_permutations
        # Only the identity leaves a generic sample where it is, and only phases a generic state.
        size = own.rep.dim if moves is None else own.rep.qubits
        start, witness = rng.standard_normal((2, size, 2)) @ [1, 1j] / np.sqrt(size)
        move = own.moved_states if moves is None else own.moved
        images, keys, steps, others = [start[None]], [abs(start @ witness)], [], []
        for source, image in enumerate(images):
            for generator in range(self.generators):
                key = abs((product := move(generator, image))[0] @ witness)
                near = np.flatnonzero(np.abs(np.array(keys) - key) < DECOMPOSED)
                same = [
                    i
                    for i in near
                    if np.isclose(abs(np.vdot(images[i], product)), np.vdot(start, start).real)
                ]
                if same:
                    others.append((source, generator, int(same[0])))
                else:
                    images.append(product)
                    keys.append(key)
                    steps.append((source, generator))
        return steps, others


def _for_each(group: Any, entries: Any) -> tuple:
    """A generator that is listed again, as the swap of S2 is as its cycle, needs no entry."""
    entries, moves = tuple(entries), [tuple(p) for p in group.natural().wire_permutations or ()]
    distinct = list(dict.fromkeys(moves))
    return (
        tuple(entries[distinct.index(p)] for p in moves)
        if len(entries) == len(distinct)
        else entries
    )
