"""The general trainable channel."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import numpy as np

from equiqml._core import Array, Record, assemble, check_count, widen
from equiqml.algebra import Commutant, adjoint
from equiqml.channels import Channel
from equiqml.layers import _factors
from equiqml.layers._layer import AbstractLayer, require_channel
from groups import require_memory


class ChannelLayer(AbstractLayer):
    """Any channel from `qubits_in` to `qubits_out` qubits: the rival without symmetry.

    It starts as a random channel drawn from `seed`. `rank` caps its Kraus rank, which saves time
    and memory; a rank of d_in already gives every measurement of the input.

    >>> eq.ChannelLayer(2, 1, seed=0).channel().choi.shape
    (8, 8)
    """

    record_kind: ClassVar[str] = "channel"

    parameters: Array
    qubits_in: int = eqx.field(static=True)
    qubits_out: int = eqx.field(static=True)

    def __init__(
        self, qubits_in: int, qubits_out: int, *, seed: int = 0, rank: int | None = None
    ) -> None:
        self.qubits_in = check_count("qubits_in", qubits_in)
        self.qubits_out = check_count("qubits_out", qubits_out)
        d_in, d_out = 2**self.qubits_in, 2**self.qubits_out
        rank = d_in * d_out if rank is None else min(check_count("rank", rank), d_in * d_out)
        require_memory(
            f"A general {qubits_in}→{qubits_out} layer",
            d_in * d_out * rank,
            remedy="Use an EquivariantLayer, a CircuitLayer, fewer qubits or a smaller `rank`.",
        )
        _factors.require_rank(rank, d_in / (d_out * rank))
        rng = np.random.default_rng(check_count("seed", seed, 0))
        self.parameters = rng.standard_normal((2, d_in, d_out, rank))

    @classmethod
    def from_channel(cls, channel: Channel) -> Self:
        """The layer that is exactly `channel`. Training does not raise its Kraus rank."""
        d_in, d_out = require_channel(channel).dims
        # Entries of order 1, like those of a random layer, so that one learning rate suits both.
        scale = math.sqrt(2 * d_in) * d_out
        factor = scale * _factors.positive_root(channel.choi).conj().reshape(d_in, d_out, -1)
        return cls.from_record({"parameters": _factors.to_parameters(factor)}, iter(()))

    @property
    def parameter_count(self) -> int:
        """(d_in d_out)², the real entries of the Choi matrix before trace preservation."""
        return 4 ** (self.qubits_in + self.qubits_out)

    def measuring(self, centred: Sequence[np.ndarray]) -> Self:
        """The like layer that measures M_k, from one array (K, d, d) of M_k − I/K."""
        ((classes, side, _),), outcomes = map(np.shape, centred), 2**self.qubits_out
        owners = np.arange(outcomes) % classes
        shares = 1 / np.bincount(owners)[owners, None, None]
        effects = shares * (centred[0] + np.eye(side)[None] / classes)[owners]
        values, vectors = np.linalg.eigh(effects)
        roots = vectors * np.sqrt(values.clip(0))[:, None]
        # Σ_b roots[b] ⊗ |b⟩⟨b|, with the axes (input, outcome, column).
        factor = np.einsum("bac,be->abce", roots, np.eye(outcomes)).reshape(side, outcomes, -1)
        factor = factor * (2 * side) ** 0.5 * outcomes
        return self.from_record({"parameters": _factors.to_parameters(factor)}, iter(()))

    def pull_back(self, effects: Array) -> Array:
        blocks = (widen(effects)[:, None],)
        return _factors.pull_back_blocks(self._factors(), Commutant(self.qubits_in), blocks)[0][
            :, 0
        ]

    def __repr__(self) -> str:
        size = f"{self.qubits_in} → {self.qubits_out} qubits"
        return f"ChannelLayer({size}, {self.parameter_count} parameters)"

    def _factors(self) -> _factors.Factors:
        return [[_factors.from_parameters(self.parameters)[None, :, None]]]

    def to_choi(self) -> Array:
        size = f"{self.qubits_in}→{self.qubits_out}"
        require_memory(f"The Choi matrix of a {size} layer", self.parameter_count)
        factor = _factors.normalised(self._factors(), Commutant(self.qubits_in))[0][0]
        vectors = factor.conj().reshape(-1, factor.shape[-1])
        return vectors @ adjoint(vectors)

    def to_record(self) -> Record:
        return {"parameters": widen(self.parameters)}

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        parameters = record["parameters"]
        qubits_in, qubits_out = (size.bit_length() - 1 for size in parameters.shape[1:3])
        return assemble(cls, parameters=parameters, qubits_in=qubits_in, qubits_out=qubits_out)
