"""Contracting a tensor network in a given order, with its cost known beforehand."""

import math
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

Legs = tuple[Hashable, ...]


class Tensor(NamedTuple):
    """An array with a label on each axis. Any number of tensors may share a label."""

    array: np.ndarray
    legs: Legs


class Network(NamedTuple):
    """A product of tensors, summed over every leg that is not in `output`."""

    tensors: Sequence[Tensor]
    output: Legs

    def sizes(self) -> list[int]:
        """The number of entries in each partial product."""
        dims = {
            leg: dim
            for array, legs in self.tensors
            for leg, dim in zip(legs, array.shape, strict=True)
        }
        return [math.prod(dims[leg] for leg in legs) for legs in self._open_legs()]

    def contract(self) -> np.ndarray:
        """Multiply the tensors in order, summing over each leg as soon as nothing else has it."""
        product = Tensor(np.ones((), complex), ())
        for tensor, legs in zip(self.tensors, self._open_legs(), strict=True):
            axis = {leg: i for i, leg in enumerate(dict.fromkeys(product.legs + tensor.legs))}
            left, right, result = (
                [axis[leg] for leg in each] for each in (product.legs, tensor.legs, legs)
            )
            large = product.array.size > 256
            array = np.einsum(product.array, left, tensor.array, right, result, optimize=large)
            product = Tensor(array, legs)
        return product.array.transpose([product.legs.index(leg) for leg in self.output])

    def _open_legs(self) -> Iterator[Legs]:
        last_use = {leg: step for step, tensor in enumerate(self.tensors) for leg in tensor.legs}
        last_use.update(dict.fromkeys(self.output, len(self.tensors)))
        legs: Legs = ()
        for step, tensor in enumerate(self.tensors):
            legs = tuple(leg for leg in dict.fromkeys(tensor.legs + legs) if last_use[leg] > step)
            yield legs
