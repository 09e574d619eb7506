"""Saving and loading models. docs/saving.md describes the format."""

import dataclasses
import os
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from equiqml._random import private_stream
from equiqml.data._encodings import ENCODINGS
from equiqml.models._archive import read_archive, write_archive
from equiqml.models._commutant import adjoint
from equiqml.models._layer import AbstractLayer, Record, assemble
from equiqml.models._memory import LearnedPrior, Schema
from equiqml.models._model import Model, require_model
from equiqml.models._seen import SeenRows


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write `model` to one file, whole: bases, parameters, class names, encoding and prior.

    A user's own quantum functions are not stored. If saving fails, an existing file is kept.
    A subclass is saved as its parent, and refused if that would change what it computes.
    """
    _check_subclass(require_model(model), Model)
    for layer in model.layers:
        _check_subclass(layer, next(c for c in type(layer).__mro__ if "_kind" in vars(c)))
    record = {
        "classes": model.classes,
        "schema": model._schema and model._schema.to_record(),
        "prior": model._prior and model._prior.to_record(),
        "seen": [dataclasses.asdict(sample) for sample in model._seen],
        "layers": [{"kind": layer._kind, "state": layer._to_record()} for layer in model.layers],
    }
    write_archive(record, Path(path))


def _check_subclass(part: Any, parent: type[Any]) -> None:
    if type(part) is parent:
        return
    plain = assemble(parent, **{f.name: getattr(part, f.name) for f in dataclasses.fields(parent)})
    loss = f"A file holds no code, so this {type(part).__name__} would load as a {parent.__name__}"
    if not all(np.allclose(*pair, rtol=0, atol=1e-12) for pair in _outputs(part, plain)):
        raise TypeError(
            f"{loss}, which computes something else. Save its channels instead, with "
            "`ChannelLayer.from_channel(layer.channel())`, or pickle the model."
        )
    warnings.warn(
        f"{loss}. That gives the same outputs, but has none of its additions.", stacklevel=3
    )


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
        if part.reuploads and (replaced("probabilities") or replaced("predict")):
            yield 0, 1  # without the features, nothing shows them to be equal
        elif not part.reuploads:
            yield part.probabilities(states), plain.probabilities(states)
            yield np.array_equal(part.predict(states), plain.predict(states)), True
    elif part._reads_features:
        yield replaced("push_forward"), False
    else:
        effect = projector(part.qubits_out)
        yield part.pull_back(effect), plain.pull_back(effect)
        if replaced("push_forward") or replaced("channel") or replaced("_choi"):
            state = projector(part.qubits_in)
            yield part.push_forward(state), plain.push_forward(state)
            yield part.channel().choi, plain.channel().choi


def load(
    path: str | os.PathLike[str],
    functions: Callable[..., Any] | Iterable[Callable[..., Any]] = (),
) -> Model:
    """Read a model that `save` wrote.

    Args:
        path: The file.
        functions: The quantum function of each layer that was made from one of yours, in the order
            of the layers. Each is checked against the saved channel.
    """
    record = read_archive(Path(path))
    try:
        model = _model_from(record, [functions] if callable(functions) else list(functions))
    except (KeyError, IndexError) as error:
        raise ValueError(f"{path} is damaged: its manifest lacks {error}.") from error
    if (fault := _inconsistency(model)) is not None:
        raise ValueError(f"{path} is damaged: {fault}.")
    return model


def _model_from(record: Record, functions: list[Callable[..., Any]]) -> Model:
    kinds, remaining = _layer_kinds(AbstractLayer), iter(functions)
    layers = [
        kinds[layer["kind"]]._from_record(layer["state"], remaining) for layer in record["layers"]
    ]
    if unused := len(list(remaining)):
        raise ValueError(
            f"`functions` has {len(functions)} entries, "
            f"but the model needs {len(functions) - unused}."
        )
    return Model(layers, record["classes"])._remembering(
        record["schema"] and Schema.from_record(record["schema"]),
        record["prior"] and LearnedPrior.from_record(record["prior"]),
        [SeenRows(one["role"], one["digest"], one["keys"]) for one in _seen_records(record)],
    )


def _seen_records(record: Record) -> list[Record]:
    return record["seen"] if record["version"] > 1 else []


def _inconsistency(model: Model) -> str | None:
    """What the parts of a file disagree on, which would otherwise fail at the model's first use."""
    schema, prior = model._schema, model._prior
    if schema is not None:
        names = schema.class_names
        if names is not None and not len(names) == len(set(names)) == model.classes:
            return f"it has {len(set(names))} class names for {model.classes} classes"
        if schema.encoding not in (None, *ENCODINGS):
            return f"its encoding {schema.encoding!r} is unknown"
    if prior is not None:
        shapes = [(model.classes - 1, m, m) for m in model._commutant.multiplicities]
        if [np.shape(block) for block in prior.effects] != shapes or np.ndim(prior.rows) != 1:
            return "its learned prior does not fit its layers"
    for sample in model._seen:
        if sample.role not in ("training", "unlabelled") or any(
            np.ndim(keys) != 2 for keys in sample.keys.values()
        ):
            return "its record of the training rows is unreadable"
    return None


def _layer_kinds(base: Any) -> dict[str, type[AbstractLayer]]:
    kinds = {base._kind: base} if "_kind" in vars(base) else {}
    for subclass in base.__subclasses__():
        kinds |= _layer_kinds(subclass)
    return kinds
