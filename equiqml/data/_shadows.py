"""Classical shadows: records of single-qubit measurements in random Pauli bases."""

import dataclasses
from typing import Any, NoReturn, Self

import numpy as np

from equiqml.algebra import product_spin_blocks, shadow_expectations, shadow_sums, shadow_windows
from equiqml.data._compact import AbstractCompactInputs
from equiqml.data._inputs import projected
from equiqml.data._product import product_matrices
from equiqml.data._rows import RowError, detached, numeric_rows
from groups import require_memory


@dataclasses.dataclass(frozen=True, eq=False)
class Shadows(AbstractCompactInputs):
    """Outcomes and bases (N, snapshots, n). Each estimates a Bloch vector as ±3 on its axis."""

    bits: np.ndarray
    recipes: np.ndarray
    noun = "shadows"
    kind = "shadows"
    holds_states = False

    @classmethod
    def checked(cls, bits: Any, recipes: Any) -> Self:
        bits = _records("bits", bits, 2, "an outcome is 0 or 1. Is it an eigenvalue, or a recipe?")
        recipes = _records("recipes", recipes, 3, "a basis is 0, 1 or 2, for X, Y or Z.")
        if len(bits) != len(recipes):
            raise ValueError(f"`bits` has {len(bits)} rows, but `recipes` has {len(recipes)}.")
        shape = bits[0].shape
        for row, (outcomes, bases) in enumerate(zip(bits, recipes, strict=True)):
            if outcomes.shape != shape:
                fault = f"has shape {outcomes.shape}, but the first has {shape}."
                raise RowError("bits", row, fault)
            if bases.shape != shape:
                raise RowError("recipes", row, f"has shape {bases.shape}, but its bits {shape}.")
        return cls(np.array(bits), np.array(recipes))

    @property
    def qubits(self) -> int:
        return self.bits.shape[2]

    @property
    def snapshots(self) -> int:
        return self.bits.shape[1]

    @property
    def _is_pure(self) -> bool:
        return False

    def __str__(self) -> str:
        return f"{len(self)} shadows of {self.snapshots} snapshots on {self.qubits} qubits"

    def dense(self) -> NoReturn:
        raise ValueError(
            "Classical shadows are records of measurements, and hold no states. They serve a "
            "`PauliReadout` and its certificate."
        )

    def keys(self) -> np.ndarray:
        return projected((2 * self.recipes + self.bits).view(np.int8) * 2 - 5)

    def spin_blocks(self) -> list[np.ndarray]:
        means = [self._mean(row, product_spin_blocks, self.qubits**3) for row in range(len(self))]
        return [np.array(blocks) for blocks in zip(*means, strict=True)]

    def averaged_windows(self, starts: np.ndarray, width: int) -> np.ndarray:
        return shadow_windows(self.bits, self.recipes, starts, width)

    def pauli_sums(self, max_weight: int) -> np.ndarray:
        return shadow_sums(self.bits, self.recipes, max_weight)

    def _expectations(self, wires: np.ndarray, letters: np.ndarray) -> np.ndarray:
        return shadow_expectations(self.bits, self.recipes, wires, letters)

    def _description(self) -> dict[str, np.ndarray]:
        return {"bits": self.bits, "recipes": self.recipes}

    def _build(self) -> np.ndarray:
        """The unbiased estimates of the density matrices, which need not be positive."""
        require_memory(f"An estimate of a state on {self.qubits} qubits", 2 * self._entries)
        means = [
            self._mean(row, lambda bloch: [product_matrices(bloch)], self._entries)[0]
            for row in range(len(self))
        ]
        return np.array(means)

    def _twirlable(self, part: Self) -> np.ndarray:
        return part._build()

    def _mean(self, row: int, features: Any, size: int) -> list[np.ndarray]:
        """The mean over one sample's snapshots of some arrays, of about this size each."""
        bloch = np.eye(3)[self.recipes[row]] * (3 - 6.0 * self.bits[row, ..., None])
        sums: Any = None
        for part in np.array_split(bloch, min(len(bloch), 1 + len(bloch) * size // 2**20)):
            new = [array.sum(axis=0) / len(bloch) for array in features(part)]
            sums = new if sums is None else [a + b for a, b in zip(sums, new, strict=True)]
        return sums


def _records(name: str, records: Any, values: int, rule: str) -> list[np.ndarray]:
    """Each sample's (snapshots, n) in bytes, checked one at a time to keep the copies small."""
    records = detached(records)
    if not np.iterable(records) or len(records := list(records)) == 0:
        raise ValueError(f"`{name}` must hold an array (snapshots, n) for each sample.")
    checked = []
    for row, record in enumerate(records):
        try:
            array = numeric_rows(name, [detached(record)], least_axes=1)[0]
        except RowError as error:
            raise RowError(name, row, error.fault) from None
        if array.ndim != 2:
            fault = f"has shape {array.shape}, not (snapshots, n). Put a single sample in a list."
            raise RowError(name, row, fault)
        if (wrong := array[~np.isin(array, range(values))]).size:
            raise RowError(name, row, f"holds {wrong[0]:g}, but {rule}")
        checked.append(array.astype(np.uint8))
    return checked
