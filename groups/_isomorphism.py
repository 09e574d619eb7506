"""Isomorphisms between small finite groups, found one generator at a time."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from groups._limits import TooLargeError

MAX_GUESSES = 100_000


class CayleyTable(NamedTuple):
    """A listed group: `products[a, b]` is the number of ab."""

    products: np.ndarray
    identity: int
    generators: list[int]

    @classmethod
    def of(cls, steps: Sequence[np.ndarray], identity: int) -> "CayleyTable":
        """From how each generator permutes the elements, multiplying on the left."""
        products = np.full((len(steps[0]),) * 2, -1)
        products[identity] = np.arange(len(products))
        reached = [identity]
        for index in reached:
            for step in steps:
                if products[step[index], 0] < 0:
                    products[step[index]] = step[products[index]]
                    reached.append(step[index])
        return cls(products, identity, [int(step[identity]) for step in steps])

    @property
    def orders(self) -> np.ndarray:
        everything = np.arange(len(self.products))
        orders, power = np.zeros_like(everything), everything
        for exponent in everything + 1:
            orders[(power == self.identity) & (orders == 0)] = exponent
            power = self.products[everything, power]
        return orders


def listed(identity: Hashable, moves: Sequence[Callable]) -> tuple[list, CayleyTable]:
    """The elements that multiplying by the generators reaches, and their table."""
    elements, numbers, rows = [identity], {identity: 0}, []
    for element in elements:
        products = [move(element) for move in moves]
        for product in products:
            if numbers.setdefault(product, len(elements)) == len(elements):
                elements.append(product)
        rows.append([numbers[product] for product in products])
    return elements, CayleyTable.of(list(np.array(rows).T), 0)


def isomorphism(source: CayleyTable, target: CayleyTable, allowed: np.ndarray) -> list[int] | None:
    """Images of the source's generators, or None if there is no isomorphism.

    Generator k may go to element e where `allowed[k, e]`. The target's generators are tried first.
    """
    ours, theirs = source.orders, target.orders
    if sorted(ours) != sorted(theirs):
        return None
    allowed = allowed & (ours[source.generators, None] == theirs)
    guesses = itertools.count()

    def extend(images: list[int], choices: list[list[int]]) -> Iterator[list[int]]:
        if next(guesses) > MAX_GUESSES:
            raise TooLargeError(
                f"The search for an isomorphism gave up after {MAX_GUESSES} guesses, so there may "
                "be one. Give the group by generators that match escnn's, in the same order."
            )
        if (mapped := _embedding(source, target, images)) is None:
            return
        # A generator that the earlier ones generate leaves no choice.
        while len(images) < len(choices) and source.generators[len(images)] in mapped:
            forced = mapped[source.generators[len(images)]]
            if forced not in choices[len(images)]:
                return
            images = [*images, forced]
        if len(images) == len(choices):
            yield images
            return
        for image in choices[len(images)]:
            yield from extend([*images, image], choices)

    every = [np.flatnonzero(row).tolist() for row in allowed]
    own = [[e] * (e in row) for e, row in zip(target.generators, every, strict=False)]
    attempts = [own, every] if len(target.generators) == len(every) else [every]
    return next((found for choices in attempts for found in extend([], choices)), None)


def _embedding(
    source: CayleyTable, target: CayleyTable, images: list[int]
) -> dict[int, int] | None:
    """The one-to-one homomorphism that gives the first generators these images, if any does."""
    mapped, reached = {source.identity: target.identity}, [source.identity]
    pairs = dict.fromkeys(zip(source.generators, images, strict=False))
    for element in reached:
        for generator, image in pairs:
            product = int(source.products[generator, element])
            wanted = int(target.products[image, mapped[element]])
            if product not in mapped:
                reached.append(product)
            if mapped.setdefault(product, wanted) != wanted:
                return None
    return mapped if len(set(mapped.values())) == len(mapped) else None
