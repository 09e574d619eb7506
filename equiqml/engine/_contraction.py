"""Carrying a tensor through a circuit, step by step, on only the wires that are live."""

import functools
import math
from collections import deque
from collections.abc import Collection, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from equiqml._core import Array, is_traced, namespace
from equiqml.engine._paulis import Step, apply_kraus
from equiqml.engine._small_products import small_products
from groups import require_memory

# A gradient keeps the tensor of every step.
_MAX_GRADIENT_BYTES = 2**32
# Up to so many entries for each sample, XLA takes longer to start its product than to compute it.
_SMALL_PRODUCT = 16


class Tensor(NamedTuple):
    """An array with a name for each axis. A wire's axis is named by its number."""

    array: Array
    axes: tuple[Hashable, ...]

    @classmethod
    def of_columns(cls, columns: Array, wires: Sequence[int], base: int) -> "Tensor":
        """With an axis of size `base` for each wire, and the axis "batch" for the columns."""
        return cls(columns.reshape((base,) * len(wires) + (-1,)), (*wires, "batch"))

    def join(self, other: "Tensor") -> "Tensor":
        """Sum over the axes that both have. If both have "batch", each sample has its own sum."""
        kept = ["batch"] * ("batch" in self.axes and "batch" in other.axes)
        summed = [axis for axis in self.axes if axis in other.axes and axis not in kept]
        rows, columns = ([a for a in side.axes if a not in summed + kept] for side in (self, other))
        sizes = dict(zip(self.axes + other.axes, self.array.shape + other.array.shape, strict=True))

        def grouped(side: Tensor, *groups: Sequence[Hashable]) -> Array:
            array = side.ordered([axis for group in groups for axis in group])
            return array.reshape([math.prod(map(sizes.__getitem__, group)) for group in groups])

        entries = math.prod(sizes[axis] for axis in rows + columns)
        require_memory(
            "Simulating the circuit",
            entries * math.prod(map(sizes.__getitem__, kept)),
            itemsize=16 if np.iscomplexobj(other.array) else 8,
            remedy="Use fewer wires, or measure each ancilla soon after preparing it.",
        )
        axes = (*rows, *columns, *kept)
        if not kept:
            # As a plain matrix product, the gradient needs no transposition of its own.
            product = grouped(self, rows, summed) @ grouped(other, summed, columns)
        elif is_traced(self.array, other.array) and entries <= _SMALL_PRODUCT:
            factors = grouped(self, summed, rows, kept), grouped(other, summed, columns, kept)
            product = small_products(*factors)
        else:
            axes = (*kept, *rows, *columns)
            product = grouped(self, kept, rows, summed) @ grouped(other, kept, summed, columns)
        return Tensor(product.reshape([sizes[axis] for axis in axes]), axes)

    def capped(self, axis: Hashable, cap: np.ndarray) -> "Tensor":
        """Contract one axis with a vector of zeros and ones."""
        position = self.axes.index(axis)
        first, *others = (self.array[(slice(None),) * position + (i,)] for i in np.flatnonzero(cap))
        return Tensor(sum(others, first), self.axes[:position] + self.axes[position + 1 :])

    def renamed(self, names: dict) -> "Tensor":
        return Tensor(self.array, tuple(names.get(axis, axis) for axis in self.axes))

    def ordered(self, axes: Sequence[Hashable]) -> Array:
        """The array with `axes` first, and the other axes after them."""
        rest = [axis for axis in self.axes if axis not in axes]
        return self.array.transpose([self.axes.index(axis) for axis in (*axes, *rest)])


class Ends(NamedTuple):
    """What happens to a wire when the first step meets it, and after the last.

    A wire that the tensor lacks is fed `opening`; or, if it is in `free`, gets an axis
    ("free", wire). A wire that is not in `wanted` ends in `closing`.
    """

    opening: np.ndarray
    closing: np.ndarray
    wanted: Sequence[int]
    free: Collection[int] = ()


def run_steps(tensor: Tensor, steps: Sequence[Step], ends: Ends) -> Tensor:
    """Apply the steps. The result has an axis for each wanted wire, and for no other wire."""
    touched = {wire for step in steps for wire in step.wires}
    live = {axis for axis in tensor.axes if isinstance(axis, int)}
    idle = sorted((live | set(ends.free)) - touched - set(ends.wanted))
    tensor = _closed(_opened(tensor, idle, ends), idle, ends)
    kept = 0
    for step, finished in _schedule(steps, live, ends):
        if is_traced(step.matrix):
            # A wide gate also keeps a complex copy for each Kraus operator.
            copies = 2 + 2 * step.matrix.shape[-3] if step.is_kraus else 1
            kept += copies * tensor.array.size * tensor.array.dtype.itemsize
        if step.is_kraus:
            tensor = _closed(_apply_kraus(_opened(tensor, step.wires, ends), step), finished, ends)
        else:
            tensor = _apply_matrix(tensor, step, finished, ends)
    if kept > _MAX_GRADIENT_BYTES:
        tensor = tensor._replace(array=_without_gradient(kept, tensor.array))
    return _opened(tensor, ends.wanted, ends)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _without_gradient(size: int, array: Array) -> Array:
    """The array. Asking for its gradient is refused while tracing, before any memory is taken."""
    return array


@_without_gradient.defjvp
def _refuse_gradient(size: int, *_: Any) -> Any:
    remedy = "Use fewer wires or gates. Without noise, a small `batch_size` also helps."
    require_memory(
        "The circuit's gradient", size, itemsize=1, limit=_MAX_GRADIENT_BYTES, remedy=remedy
    )


def _schedule(
    steps: Sequence[Step], live: set[int], ends: Ends
) -> Iterator[tuple[Step, list[int]]]:
    """Each step with the wires it finishes. Of those ready, the one that adds least goes first."""
    waiting: dict[int, deque[int]] = {}
    for index, step in enumerate(steps):
        for wire in step.wires:
            waiting.setdefault(wire, deque()).append(index)

    def finished(index: int) -> list[int]:
        return [w for w in steps[index].wires if len(waiting[w]) == 1 and w not in ends.wanted]

    def growth(index: int) -> tuple[int, int]:
        added = sum(1 + (w in ends.free) for w in steps[index].wires if w not in live)
        # Among steps that grow the tensor, the circuit's own order keeps ancillas short-lived.
        return min(added - len(finished(index)), 1), index

    for _ in steps:
        heads = {queue[0] for queue in waiting.values() if queue}
        ready = [i for i in heads if all(waiting[wire][0] == i for wire in steps[i].wires)]
        index = min(ready, key=growth)
        yield steps[index], finished(index)
        live = live.union(steps[index].wires)
        for wire in steps[index].wires:
            waiting[wire].popleft()


def _apply_matrix(tensor: Tensor, step: Step, finished: list[int], ends: Ends) -> Tensor:
    """The ends of wires are folded into the small matrix, so the tensor never holds them."""
    after = {("after", wire): wire for wire in step.wires}
    shape = step.matrix.shape[:-2] + (len(ends.opening),) * (2 * len(step.wires))
    matrix = Tensor(step.matrix.reshape(shape), (*["batch"] * step.is_own, *after, *step.wires))
    for wire in step.wires:
        if wire in finished:
            matrix = matrix.capped(("after", wire), ends.closing)
        if wire not in tensor.axes and wire in ends.free:
            matrix = matrix.renamed({wire: ("free", wire)})
        elif wire not in tensor.axes:
            matrix = matrix.capped(wire, ends.opening)
    return matrix.join(tensor).renamed(after)


def _apply_kraus(tensor: Tensor, step: Step) -> Tensor:
    require_memory("Applying a wide gate", step.matrix.shape[-3] * tensor.array.size)
    first = (*["batch"] * step.is_own, *step.wires)
    array = tensor.ordered(first)
    traces = array.reshape(*step.matrix.shape[:-3], 4 ** len(step.wires), -1)
    vectorize = namespace(step.matrix, traces).vectorize
    apply = vectorize(apply_kraus, signature="(k,d,d),(p,c)->(p,c)") if step.is_own else apply_kraus
    rest = (axis for axis in tensor.axes if axis not in first)
    return Tensor(apply(step.matrix, traces).reshape(array.shape), (*first, *rest))


def _opened(tensor: Tensor, wires: Sequence[int], ends: Ends) -> Tensor:
    for wire in wires:
        if wire not in tensor.axes and wire in ends.free:
            tensor = Tensor(np.eye(4, dtype=np.float32), (wire, ("free", wire))).join(tensor)
        elif wire not in tensor.axes:
            tensor = Tensor(ends.opening, (wire,)).join(tensor)
    return tensor


def _closed(tensor: Tensor, wires: Sequence[int], ends: Ends) -> Tensor:
    for wire in wires:
        tensor = tensor.capped(wire, ends.closing)
    return tensor
