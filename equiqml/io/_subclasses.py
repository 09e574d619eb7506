"""Whether a user's subclass survives a model file, which holds no code."""

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np

from equiqml._core import ROUNDING, assemble, private_stream
from equiqml.algebra import adjoint
from equiqml.models import AbstractModel, Model
from groups import ModelWarning, warn

_REMEDY = (
    "Save its channels instead, with `ChannelLayer.from_channel(layer.channel())`, or pickle the "
    "model."
)


def check_savable(model: AbstractModel) -> None:
    if not isinstance(model, Model):  # `from_qnode` makes no subclass
        return
    _check_subclass(model, Model)
    for layer in (part for whole in model.layers for part in whole.parts):
        parent = next((c for c in type(layer).__mro__ if "record_kind" in vars(c)), None)
        if parent is None:
            name = type(layer).__name__
            raise TypeError(f"A file holds no code, so it cannot hold a {name}. {_REMEDY}")
        _check_subclass(layer, parent)


def _check_subclass(part: Any, parent: type[Any]) -> None:
    if type(part) is parent:
        return
    plain = assemble(parent, **{f.name: getattr(part, f.name) for f in dataclasses.fields(parent)})
    loss = f"A file holds no code, so this {type(part).__name__} would load as a {parent.__name__}"
    if not all(np.allclose(*pair, rtol=0, atol=ROUNDING) for pair in _outputs(part, plain)):
        raise TypeError(f"{loss}, which computes something else. {_REMEDY}")
    warn(f"{loss}. That gives the same outputs, but has none of its additions.", ModelWarning)


def _outputs(part: Any, plain: Any) -> Iterable[tuple[Any, Any]]:
    """What a subclass and its parent give, from each method that the subclass replaces."""
    rng = private_stream("subclass check")

    def vectors(qubits: int, count: int) -> np.ndarray:
        drawn = rng.standard_normal((count, 2 ** (qubits + 1))).view(complex)
        return drawn / np.linalg.norm(drawn, axis=1, keepdims=True)

    def projector(qubits: int) -> np.ndarray:
        return adjoint(row := vectors(qubits, 1)[:, None]) @ row

    def replaced(name: str) -> bool:
        return getattr(type(part), name) is not getattr(type(plain), name)

    if isinstance(part, Model):
        states = vectors(part.qubits_in, 64)
        if not part.can("effects") and (replaced("probabilities") or replaced("predict")):
            yield 0, 1  # without the features, nothing shows them to be equal
        elif part.can("effects"):
            if part.classes:
                yield part.probabilities(states), plain.probabilities(states)
            yield np.array_equal(part.predict(states), plain.predict(states)), True
    elif part.reads_features:
        yield replaced("push_forward"), False
    else:
        effect = projector(part.qubits_out)
        yield part.pull_back(effect), plain.pull_back(effect)
        if replaced("push_forward") or replaced("channel") or replaced("to_choi"):
            state = projector(part.qubits_in)
            yield part.push_forward(state), plain.push_forward(state)
            yield part.channel().choi, plain.channel().choi
