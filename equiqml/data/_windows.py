"""Chains as a model with a stride sees them: through one window, averaged over its positions."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from equiqml.algebra import AbstractTwirledStates, Commutant, reversed_wires
from equiqml.data._inputs import AbstractInputs, DenseStates
from groups import require_memory

_CHUNK_ENTRIES = 2**20


class Window(NamedTuple):
    """`width` neighbouring wires, from each multiple of `stride`."""

    width: int
    stride: int
    ring: bool
    mirror: bool

    def starts(self, length: int) -> np.ndarray:
        """The first wire of each window on a chain of this length."""
        if length < self.width:
            raise ValueError(
                f"The model reads windows of {self.width} wires, but the chains have {length}. "
                "Use a model with a narrower window, such as one layer on two unit cells."
            )
        if self.ring and length % self.stride:
            raise ValueError(
                f"A ring of {length} wires holds no whole number of steps of `stride` = "
                f"{self.stride}. Use a stride that divides its length, or `ring=False`."
            )
        return np.arange(0, length if self.ring else length - self.width + 1, self.stride)

    def over(self, inputs: AbstractInputs) -> "Windows":
        """The inputs through this window, whether or not they were seen through one already."""
        chains = inputs.chains if isinstance(inputs, Windows) else inputs
        self.starts(chains.qubits)
        return Windows(chains, self)


@dataclasses.dataclass(frozen=True, eq=False)
class Windows(AbstractInputs):
    """ρ̄ of each chain. A sample is still a whole chain, and is recognised as one."""

    chains: AbstractInputs
    window: Window

    def __post_init__(self) -> None:
        alike = "noun", "kind", "holds_states", "padded"
        vars(self).update({name: getattr(self.chains, name) for name in alike})

    @property
    def qubits(self) -> int:
        return self.window.width

    @property
    def snapshots(self) -> int | None:
        return self.chains.snapshots

    def __len__(self) -> int:
        return len(self.chains)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.chains[rows], self.window)

    def __str__(self) -> str:
        return str(self.chains)

    def update_digest(self, digest: Any) -> None:
        self.chains.update_digest(digest)

    def keys(self) -> np.ndarray:
        return self.chains.keys()

    def unordered_keys(self) -> np.ndarray:
        return self.chains.unordered_keys()

    @functools.cached_property
    def views(self) -> dict[str, np.ndarray]:
        return self.chains.views

    def dense(self) -> np.ndarray:
        require_memory(f"The windows of {self}", len(self) * 4**self.qubits)
        return np.concatenate([part.array for part in self._parts()])

    def twirled(self, commutant: Commutant) -> AbstractTwirledStates:
        key = self.window, commutant
        return self.chains._kept("windows", key, lambda: self._twirl_in_parts(commutant))

    def _twirl_in_parts(self, commutant: Commutant) -> AbstractTwirledStates:
        require_memory(
            f"The features of the windows of {self}",
            len(self) * commutant.dimension,
            itemsize=8,
            remedy="Use a symmetry, a narrower window or fewer samples.",
        )
        whole: Any = None
        done = 0
        for part in self._parts():
            twirled = part.twirled(commutant)
            if not done:
                whole = jax.tree.map(lambda rows: np.empty((len(self), rows.shape[1])), twirled)
            for target, rows in zip(*map(jax.tree.leaves, (whole, twirled)), strict=True):
                target[done : done + len(part)] = rows
            done += len(part)
        return whole

    def _parts(self) -> Iterator[DenseStates]:
        width, length = self.qubits, self.chains.qubits
        require_memory(f"A window of {width} wires", 8 * 4**width)
        # A short chain may be held, or built, as a vector.
        step = max(1, _CHUNK_ENTRIES // max(4**width, 2 ** min(length, 16)))
        for start in range(0, len(self), step):
            chains = self.chains[start : start + step]
            states = chains.averaged_windows(self.window.starts(length), width)
            if self.window.mirror:
                states = (states + reversed_wires(states)) / 2
            yield DenseStates(states)
