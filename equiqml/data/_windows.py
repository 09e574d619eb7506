"""Chains as a model with a stride sees them: through one window, averaged over its positions."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from equiqml.algebra import AbstractTwirledStates, Commutant, take
from equiqml.data._compact import reversed_wires
from equiqml.data._inputs import AbstractInputs, DenseStates, as_inputs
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
        if isinstance(inputs, Windows):
            return inputs if inputs.window == self else self.over(inputs.chains)
        self.starts(inputs.qubits)
        return Windows(inputs, self)


@dataclasses.dataclass(frozen=True, eq=False)
class Windows(AbstractInputs):
    """ρ̄ of some `rows` of the chains in `source`. A sample is still a whole chain.

    The parts of a split share their source, which is large, and its features, which are slow.
    """

    source: AbstractInputs
    window: Window
    rows: slice | np.ndarray = dataclasses.field(default_factory=lambda: slice(None))

    def __post_init__(self) -> None:
        for name in ("noun", "kind", "is_chain", "padded"):
            vars(self)[name] = getattr(self.source, name)

    @property
    def chains(self) -> AbstractInputs:
        return self.source if isinstance(self.rows, slice) else self.source[self.rows]

    @property
    def qubits(self) -> int:
        return self.window.width

    @property
    def snapshots(self) -> int | None:
        return self.source.snapshots

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        return type(self)(self.source, self.window, self._numbers[rows])

    def __str__(self) -> str:
        return f"{len(self)} {self.noun} on {self.source.qubits} qubits"

    def update_digest(self, digest: Any) -> None:
        self.source.update_digest(digest)
        # A part is named by its rows, which spares a copy of them.
        digest.update(b"" if isinstance(self.rows, slice) else self.rows.tobytes())

    def keys(self) -> np.ndarray:
        return self.views["plain"]

    def unordered_keys(self) -> np.ndarray:
        return self.views[f"unordered {self.noun}"]

    @functools.cached_property
    def views(self) -> dict[str, np.ndarray]:
        return {name: keys[self.rows] for name, keys in self.source.views.items()}

    def alike(self, samples: Any) -> "Windows":
        return self.window.over(as_inputs(samples))

    def arrays(self) -> dict[str, np.ndarray]:
        return self.chains.arrays()

    def dense(self) -> np.ndarray:
        require_memory(f"The windows of {self}", len(self) * 4**self.qubits)
        return np.concatenate([part.array for part in self._parts()])

    def twirled(self, commutant: Commutant) -> AbstractTwirledStates:
        key = self.window, commutant
        shared = vars(self.source).get("_slots", {}).get("windows")
        if shared and shared[0] == key:
            return take(shared[1], self.rows)
        # A part computes only its own rows, and leaves what the source keeps alone.
        keeper = self.source if isinstance(self.rows, slice) else self
        return keeper._kept("windows", key, lambda: self._twirl_in_parts(commutant))

    @property
    def _numbers(self) -> np.ndarray:
        return np.arange(len(self.source))[self.rows]

    def _twirl_in_parts(self, commutant: Commutant) -> AbstractTwirledStates:
        count = len(self)
        require_memory(
            f"The features of the windows of {self}",
            count * commutant.dimension,
            itemsize=8,
            remedy="Use a symmetry, a narrower window or fewer samples.",
        )
        whole: Any = None
        done = 0
        for part in self._parts():
            twirled = part.twirled(commutant)
            if not done:
                whole = jax.tree.map(lambda rows: np.empty((count, rows.shape[1])), twirled)
            for target, rows in zip(*map(jax.tree.leaves, (whole, twirled)), strict=True):
                target[done : done + len(part)] = rows
            done += len(part)
        return whole

    def _parts(self) -> Iterator[DenseStates]:
        width, length = self.qubits, self.source.qubits
        require_memory(f"A window of {width} wires", 8 * 4**width)
        # A short chain may be held, or built, as a vector.
        step = max(1, _CHUNK_ENTRIES // max(4**width, 2 ** min(length, 16)))
        for start in range(0, len(self), step):
            chains = self.source[self._numbers[start : start + step]]
            states = chains.averaged_windows(self.window.starts(length), width)
            if self.window.mirror:
                states = (states + reversed_wires(states)) / 2
            yield DenseStates(states)
