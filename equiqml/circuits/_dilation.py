"""What a circuit has to do: apply an isometry, and leave the result on some of its wires.

Ancillas come first, so the input is always on the last wires.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from equiqml.algebra import renormalise
from equiqml.channels import Channel, fewest_kraus
from equiqml.models import AbstractModel, Model
from groups import require_memory

# A model keeps its output state by default if the dilation is sure to fit on this many wires,
# which a density-matrix simulator handles with ease.
_SMALL_DILATION_WIRES = 8
_SMALL_CHOI_ENTRIES = 4**10
# Beyond this, finding the Kraus operators takes minutes.
_MAX_COMPOSED_BYTES = 2**26


class Dilation(NamedTuple):
    """An isometry V, known by its shape until `operators` is called.

    For a channel, V stacks the Kraus operators and the output is on the last wires. For a
    measurement it stacks the √M_k, and the first wires spell k.
    """

    qubits_in: int
    qubits_out: int
    operator_count: int
    is_measurement: bool
    operators: Callable[[], np.ndarray]

    @property
    def width(self) -> int:
        """The qubits that V maps to, with its operators padded to a power of two."""
        register = self.qubits_in if self.is_measurement else self.qubits_out
        return (self.operator_count - 1).bit_length() + register

    @property
    def output_wires(self) -> range:
        """Where the output lies among the `width` wires."""
        first = 0 if self.is_measurement else self.width - self.qubits_out
        return range(first, first + self.qubits_out)

    @property
    def measured_rounds(self) -> int:
        """How many of the ancillas are not needed in the output, and can be measured instead."""
        if self.is_measurement:
            return self.qubits_out - 1
        return self.width - max(self.qubits_in, self.qubits_out)

    @property
    def dynamic_width(self) -> int:
        """The wires needed with feed-forward. A fresh output wire doubles as the ancilla."""
        return max(self.qubits_out, self.qubits_in + (self.width > self.qubits_in))

    def isometry(self) -> np.ndarray:
        """V, of shape (2^width, d_in)."""
        stacked = self.operators().reshape(-1, 2**self.qubits_in)
        return np.pad(stacked, ((0, 2**self.width - len(stacked)), (0, 0)))


def dilate(target: AbstractModel | Channel, method: str, as_measurement: bool | None) -> Dilation:
    """The dilation of a `Channel`, or of a `Model`'s measurement or composed channel."""
    if as_measurement not in (None, True, False):
        raise TypeError(f"`as_measurement` must be True, False or None, not {as_measurement!r}.")
    if isinstance(target, Channel):
        if as_measurement:
            raise ValueError("`as_measurement` needs a Model, since a Channel has no readout.")
        return of_channel(target)
    if not isinstance(target, Model):
        raise TypeError(
            f"`model_or_channel` must be a Model or a Channel, but got {type(target).__name__}. "
            "For one layer, pass `layer.channel()`."
        )
    if target.classes is None:  # the output wires give a value, so the state is needed
        if as_measurement:
            raise ValueError("`as_measurement` needs classes, but the model predicts values.")
        as_measurement = False
    if as_measurement is None:
        as_measurement = method in ("gates", "dynamic") or not _is_small(target)
    if not as_measurement:
        return of_channel(_composed(target.without_spare()))
    bits = (target.classes - 1).bit_length()
    return Dilation(
        target.qubits_in, bits, target.classes, True, lambda: effect_roots(target.effects())
    )


def of_channel(channel: Channel) -> Dilation:
    if 1 in channel.dims:
        raise ValueError(f"A circuit needs at least one qubit in and one out, but got {channel!r}.")
    kraus = renormalise(fewest_kraus(channel.kraus))
    return Dilation(channel.qubits_in, channel.qubits_out, len(kraus), False, lambda: kraus)


def _composed(model: Model) -> Channel:
    require_memory(
        "Composing the model's layers",
        _largest_choi(model),
        limit=_MAX_COMPOSED_BYTES,
        remedy="Pass `as_measurement=True`, which needs no Choi matrix.",
    )
    return functools.reduce(Channel.then, (layer.channel() for layer in model.layers))


def _is_small(model: Model) -> bool:
    wires = model.qubits_in + 2 * model.qubits_out
    return wires <= _SMALL_DILATION_WIRES and _largest_choi(model) <= _SMALL_CHOI_ENTRIES


def _largest_choi(model: Model) -> int:
    """The entries of the largest Choi matrix that composing the layers passes through."""
    return max(
        4 ** (max(model.qubits_in, layer.qubits_in) + layer.qubits_out) for layer in model.layers
    )


def effect_roots(effects: np.ndarray) -> np.ndarray:
    weights, vectors = np.linalg.eigh(effects)
    scaled = vectors * np.sqrt(weights.clip(0))[:, None]
    return renormalise((scaled @ vectors.conj().mT).astype(complex))
