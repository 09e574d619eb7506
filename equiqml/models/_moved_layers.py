"""A model of layers under a group's action."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from equiqml.data import Dataset, DenseStates, as_inputs, encode_features
from equiqml.layers import AveragedLayer
from equiqml.models._actions import Action


def layer_outputs_under(model: Any, action: Action, samples: Any) -> Iterator[np.ndarray]:
    """The outputs (N, M) on the samples, and then on their images under each generator."""
    inputs = as_inputs(samples)
    features, encoding = (
        (samples.features, samples.encoding) if isinstance(samples, Dataset) else (None, None)
    )
    is_reuploaded = not model.can("effects")

    def outputs(inputs: Any, features: Any) -> np.ndarray:
        read = model.predict if model.classes is None else model.probabilities
        return read(inputs, features if is_reuploaded else None).reshape(len(inputs), -1)

    yield outputs(inputs, features)
    for generator in range(action.generators):
        moves_features = features is not None and (is_reuploaded or action.functions)
        moved = action.moved(generator, features) if moves_features else None
        if action.functions and encoding and features is not None:
            yield outputs(encode_features(moved, encoding), moved)
        elif action.functions and not is_reuploaded:
            yield outputs(as_inputs(action.moved(generator, inputs.dense())), None)
        else:
            _check_wires(action, inputs.qubits)
            if (moves := action.rep.wire_permutations) is not None:
                yield outputs(inputs.permuted(np.argsort(moves[generator])), moved)
            else:
                yield outputs(DenseStates(action.moved_states(generator, inputs.dense())), moved)


def averaged_layers(model: Any, action: Action) -> tuple[AveragedLayer]:
    """The one layer of the model's average."""
    if action.functions or not model.can("effects"):
        raise ValueError(
            "Layers are averaged over the group's action on states, which leaves no room for "
            "`input_action` or re-uploaded features. Give that action as "
            "`group.representation(matrices)`, or write the model as a QNode for `from_qnode`."
        )
    _check_wires(action, model.qubits_in)
    if action.on_classes and action.on_classes.classes != model.classes:
        raise ValueError(
            f"`class_action` permutes {action.on_classes.classes} classes, but the model has "
            f"{model.classes or 'real-valued targets'}."
        )
    return (AveragedLayer(model.layers, action.rep, action.on_classes),)


def _check_wires(action: Action, qubits: int) -> None:
    if action.rep.qubits != qubits:
        raise ValueError(f"`symmetry` acts on {action.rep.qubits} wires, but there are {qubits}.")
