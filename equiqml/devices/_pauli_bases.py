"""Sums of Pauli strings, measured with every wire in the X, Y or Z basis."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np

from equiqml._core import Record
from equiqml.algebra import PauliOrbits, by_chunks
from equiqml.circuits import Circuit
from equiqml.data import AbstractInputs
from equiqml.devices._local import AXES, Wirewise, unit_vectors
from equiqml.devices._measurement import AbstractAverages
from equiqml.devices._shares import ROUNDS, shared_shots
from equiqml.models import Model, with_last

# Up to here, records are simulated from the chance of every string of bits.
_DENSE_QUBITS = 16
_BITS_AT_ONCE = 2**22


class Terms(NamedTuple):
    """M_c − I/K = constant[c] I + Σ_s weights[s, c] P_s.

    P_s has `letters[s]` on `wires[s]`. A shorter string ends in the letter 0 on the wire n.
    """

    wires: np.ndarray
    letters: np.ndarray
    weights: np.ndarray
    constant: np.ndarray

    @classmethod
    def of(cls, model: Model) -> Self:
        orbits, means = readout_space(model).orbits, orbit_weights(model)
        parts = []
        for wires, letters, numbers, signs in orbits.strings():
            kept = np.count_nonzero(means, axis=1)[numbers] > 0
            padding = (0, 0), (0, orbits.max_weight - wires.shape[1])
            wires = np.pad(wires[kept], padding, constant_values=model.qubits_in)
            parts.append((wires, np.pad(letters[kept], padding), numbers[kept], signs[kept]))
        wires, letters, numbers, signs = map(np.concatenate, zip(*parts, strict=True))
        return cls(
            wires, letters, (means / orbits.sizes[:, None])[numbers] * signs[:, None], means[0]
        )

    def matching(self, basis: np.ndarray) -> np.ndarray:
        """The numbers of the strings that one basis (n,) measures."""
        rows, basis = np.arange(len(self.wires)), np.append(basis, 0)
        for wires, letters in zip(self.wires.T, self.letters.T, strict=True):
            rows = rows[basis[wires[rows]] == letters[rows]]
        return rows.astype(np.int32)


def readout_space(model: Model) -> PauliOrbits:
    """The orbits of a model that is known to begin with a `PauliReadout`."""
    return cast(PauliOrbits, model.commutant)


def orbit_weights(model: Model) -> np.ndarray:
    """(p, K): the weight of each orbit's mean string in M_c − I/K."""
    return with_last(model.centred_effects()[0].T, axis=1) * readout_space(model).scales[:, None]


@dataclasses.dataclass(frozen=True, eq=False)
class PauliBases(AbstractAverages):
    """Each string is estimated by its mean parity, over all shots of the circuits that measure it.

    `bases` is (circuits, n), with 1, 2, 3 for X, Y, Z. A tally is a share of the K totals.
    """

    record_kind: ClassVar[str] = "pauli-bases"

    model: Model
    bases: np.ndarray
    shots: np.ndarray

    @classmethod
    def covering(cls, model: Model, shots: int) -> Self:
        """Few bases, with the shots that make Σ weight² / (shots of the string) least."""
        terms = Terms.of(model)
        sizes = np.linalg.norm(terms.weights, axis=1)
        bases = _cover(terms, sizes, model.qubits_in)
        matches, shares = list(map(terms.matching, bases)), np.ones(len(bases))
        for _ in range(ROUNDS if len(bases) > 1 else 0):
            gains = (sizes / sizes.max() / _shots_of_strings(matches, shares, len(sizes))) ** 2
            shares *= np.sqrt([gains[rows].sum() for rows in matches])
            shares = np.maximum(shares / shares.sum(), 1 / shots)
        return cls(model, bases, shared_shots(shares, shots))

    @property
    def qubits(self) -> int:  # type: ignore[override]
        return self.model.qubits_in

    def __len__(self) -> int:
        return len(self.bases)

    def build(self) -> tuple[Circuit, ...]:
        return self._wirewise.circuits

    def tally(self, circuit: int, bits: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return counts @ self._shot_scores(circuit, bits)

    def spans(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        parts = (self._per_shot[rows] for rows in self._matches)
        return np.array([[2 * abs(p - one[:, None]).sum(axis=0) for one in p.T] for p in parts])

    def sampled_tallies(
        self, inputs: AbstractInputs, shots: Sequence[int], noise: Any, rng: np.random.Generator
    ) -> Iterator[np.ndarray]:
        readings = self._wirewise.readings(noise)
        apart = inputs.is_product and all(each is not None for each in readings)
        if apart and self.qubits > _DENSE_QUBITS // 2:
            wires, letters = np.indices((self.qubits, 3)).reshape(2, -1, 1)
            bloch = inputs.pauli_expectations(wires, letters + 1).reshape(len(inputs), -1, 3)
            for circuit, reading in enumerate(readings):
                yield self._of_products(circuit, _chances_of_one(bloch, reading), rng)
            return
        if inputs.kind == "shadows" or self.qubits > _DENSE_QUBITS:
            raise ValueError(
                f"This plan's shots can be simulated for states on up to {_DENSE_QUBITS} qubits, "
                f"and for product states under noise on single wires, but not for {inputs}. Run it "
                "on a device or a sampling simulator, and use `HoldoutBound.from_predictions`."
            )
        strings = np.indices((2,) * self.qubits, np.int8).reshape(self.qubits, -1).T
        for circuit, counts in enumerate(self._wirewise.sampled_tallies(inputs, shots, noise, rng)):
            yield self.tally(circuit, strings, counts)

    def rule(self) -> dict[str, Any]:
        terms = self._terms
        listed = zip(*(part.tolist() for part in terms[:3]), strict=True)
        return {
            "rule": "Start the totals at `constant`. For each term, take all shots of the circuits "
            "whose `bases` have its letters on its wires, and add its weights times the mean of "
            "(-1)^(ones on those wires). The first largest total wins.",
            "bases": ["".join("IXYZ"[letter] for letter in basis) for basis in self.bases],
            "constant": terms.constant.tolist(),
            "terms": [
                {
                    "wires": [wire for wire in wires if wire < self.qubits],
                    "letters": "".join("IXYZ"[letter] for letter in letters if letter),
                    "weights": weights,
                }
                for wires, letters, weights in listed
            ],
        }

    def to_record(self) -> Record:
        return {"bases": self.bases, "shots": self.shots}

    @classmethod
    def from_record(cls, record: Record, model: Any) -> Self:
        return cls(model, record["bases"], record["shots"])

    @functools.cached_property
    def _wirewise(self) -> Wirewise:
        return Wirewise(self.qubits, AXES[self.bases - 1])

    @functools.cached_property
    def _terms(self) -> Terms:
        return Terms.of(self.model)

    @functools.cached_property
    def _matches(self) -> list[np.ndarray]:
        return list(map(self._terms.matching, self.bases))

    @functools.cached_property
    def _per_shot(self) -> np.ndarray:
        """(S, K): what one even parity of each string adds to the totals."""
        weights = self._terms.weights
        return weights / _shots_of_strings(self._matches, self.shots, len(weights))[:, None]

    def _shot_scores(self, circuit: int, bits: np.ndarray) -> np.ndarray:
        """(R, K), for rows (R, n) of bits."""
        rows = self._matches[circuit]
        wires, weights = self._terms.wires[rows], self._per_shot[rows]

        def of_rows(bits: np.ndarray) -> np.ndarray:
            ones = np.zeros((self.qubits + 1, len(bits)), bool)
            ones[:-1] = bits.T
            return functools.reduce(np.bitwise_xor, (ones[each] for each in wires.T)).T @ weights

        even = weights.sum(axis=0) + self._terms.constant / self.shots.sum()
        return even[None] - 2 * by_chunks(bits, len(rows) + self.qubits, of_rows)

    def _of_products(self, circuit: int, ones: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(N, K), where each wire gives 1 with a chance (N, n) of its own."""
        shots, step = int(self.shots[circuit]), _BITS_AT_ONCE // self.qubits
        totals = np.zeros((len(ones), self.model.classes))
        for start in range(0, len(ones) * shots, step):
            owners = np.arange(start, min(start + step, len(ones) * shots)) // shots
            bits = rng.random((len(owners), self.qubits)) < ones[owners]
            np.add.at(totals, owners, self._shot_scores(circuit, bits))
        return totals


def _cover(terms: Terms, sizes: np.ndarray, qubits: int) -> np.ndarray:
    """(circuits, n). Each wire in turn takes the best letter, were the later ones random."""
    left = np.arange(len(sizes))
    bases: list[list] = []
    while len(left) or not bases:
        wires, letters = terms.wires[left], terms.letters[left]
        # The floor keeps the weakest strings from underflowing, so every basis measures a new one.
        gains = np.maximum(sizes[left] / sizes[left].max(initial=0), 1e-100)
        gains /= 3.0 ** np.count_nonzero(letters, axis=1)
        order = wires.ravel().astype(np.uint16).argsort(kind="stable")
        ends = np.cumsum(np.bincount(wires.ravel(), minlength=qubits))[:qubits]
        basis = []
        for places in np.split(order, ends)[:qubits]:
            rows, wanted = places // wires.shape[1], letters.ravel()[places]
            basis.append(3 - np.bincount(wanted, gains[rows], 4)[:0:-1].argmax())
            gains[rows] *= 3 * (wanted == basis[-1])
        bases.append(basis)
        left = left[gains == 0]
    return np.array(bases, np.int8)


def _shots_of_strings(matches: list[np.ndarray], shots: np.ndarray, strings: int) -> np.ndarray:
    total = np.zeros(strings)
    for rows, count in zip(matches, shots, strict=True):
        total[rows] += count
    return total


def _chances_of_one(bloch: np.ndarray, reading: np.ndarray) -> np.ndarray:
    """(N, n), from each wire's direction (θ, φ) and its chances to misread a 0 and a 1."""
    up, down = reading[:, 2:].T[:, None]
    one = (1 - np.einsum("swa,wa->sw", bloch, unit_vectors(reading[:, :2]))) / 2
    return one * (1 - down) + (1 - one) * up
