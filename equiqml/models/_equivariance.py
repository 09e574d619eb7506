"""Testing a model for a symmetry, and enforcing one."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from equiqml.models._actions import Action
from equiqml.models._base import AnyModel, require_concrete, require_model
from groups import Group, Representation

InputAction = Callable[[Any], Any] | Sequence[Callable[[Any], Any]] | None


def equivariance_error(
    model: Any,
    data: Any,
    symmetry: Group | Representation,
    *,
    input_action: InputAction = None,
    class_action: Iterable[Any] | None = None,
) -> float:
    """The largest |f_{g·k}(g x) − f_k(x)| over the samples x, the outputs k and the generators g.

    It tests the whole model, with its encoding. The outputs are a QNode's `outputs`, and for
    layers the probabilities or the predicted values. An equivariant model gives about 1e-15.

    Args:
        model: Any model.
        data: A `Dataset`, or an array of samples.
        symmetry: The group.
        input_action: For each generator, a function that gives the image of one sample. By default
            samples move as the n wires do: both axes of an (n, n) matrix, else a first axis of n,
            else n entries in any shape. A state vector or density matrix gets the group's matrices.
        class_action: For each generator, the permutation p of the classes: a sample of class k
            goes to one of class `p[k]`. For targets it permutes the outputs, and `[1, 0]` negates
            a single output. By default the outputs stay.

    >>> import pennylane as qml
    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit(x, w):
    ...     qml.RY(w * (x[0] - x[1]), 0)
    ...     return qml.expval(qml.X(0))
    >>> model, swap = eq.from_qnode(circuit, {"w": np.pi / 2}), eq.symmetric(2)
    >>> round(eq.equivariance_error(model, [[1.0, 0.0]], swap), 9)
    2.0
    >>> round(eq.equivariance_error(model, [[1.0, 0.0]], swap, class_action=[[1, 0]]), 9)
    0.0
    """
    action = Action.of(symmetry, input_action, class_action)
    before, *images = require_concrete(model).outputs_under(action, data)
    return max(
        float(np.abs(action.moved_back(g, after) - before).max()) for g, after in enumerate(images)
    )


def group_average(
    model: AnyModel,
    symmetry: Group | Representation,
    *,
    input_action: InputAction = None,
    class_action: Iterable[Any] | None = None,
) -> AnyModel:
    """The model whose output k is the mean of f_{g·k}(g x) over the group.

    It has the same parameters, is equivariant whatever they are, and trains and is certified like
    any other. The arguments are those of `equivariance_error`. A QNode runs once for each element,
    so its group must be finite. Choose the group before you see the data.

    >>> model = eq.group_average(eq.Model([eq.ChannelLayer(2, 1, seed=0)]), eq.symmetric(2))
    >>> eq.equivariance_error(model, np.eye(4), eq.symmetric(2)) < 1e-12
    True
    """
    averaged = require_model(model).averaged(Action.of(symmetry, input_action, class_action))
    return averaged.with_fields(certification=None)
