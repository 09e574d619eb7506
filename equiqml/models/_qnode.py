"""A user's QNode, with its encoding inside, as a model."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping
from numbers import Real
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from equiqml._core import Array, Record, assemble, is_traced, namespace
from equiqml.data import AbstractInputs, ClassicalInputs, Dataset, Fingerprints, detached
from equiqml.engine import QNodeProgram
from equiqml.layers import (
    AbstractLayer,
    check_fingerprint,
    function_name,
    next_function,
    pack,
    unpack,
)
from equiqml.models._base import AbstractModel, require_concrete
from equiqml.models._batches import InputBatch
from equiqml.models._measured import measured_layer
from equiqml.models._model import Model
from equiqml.models._readout import AbstractReadout, OutputReadout, ValueReadout, squeezed
from equiqml.models._schema import Schema

_EXAMPLES = 8
_PROBED_SIZES = (*range(1, 17), 32, 64, 128, 256)


class QNodeModel(AbstractModel):
    """The model that `from_qnode` makes.

    Attributes:
        params: The trained arguments by name, as NumPy arrays that the QNode takes.
        gain: What multiplies the QNode's outputs, or None.
        bias: What is then added to them, or None.
    """

    params: dict[str, Any]
    program: QNodeProgram = eqx.field(static=True)
    # Unknown until the model has met labels or targets.
    _readout: AbstractReadout | None = eqx.field(static=True)

    def outputs(self, data: Any) -> Array:
        """What the QNode returns, times `gain` plus `bias`: (N,) for one output, else (N, M).

        `data` is a `Dataset` or an array of samples. Of a `Dataset` of states, the QNode receives
        the `features` if there are any, and else the states.
        """
        return squeezed(self._outputs(self._inputs(data)))

    def predict(self, data: Any) -> Array:
        """(N,): each sample's class, spelled as the labels were, or for targets the outputs."""
        model, scores = self._scores(data)
        is_new = self.schema is None and isinstance(data, Dataset)
        names = (model.schema_of(data, None) if is_new else self).class_names
        return model._predictions(scores, names)

    def probabilities(self, data: Any) -> Array:
        """(N, K): those of `qml.probs`; (1 ∓ output)/2 for one output; else their softmax."""
        model, scores = self._scores(data)
        return model.readout.probabilities(scores)

    def __repr__(self) -> str:
        facts = [function_name(self.program.qnode), f"{self.parameter_count} parameters"]
        if self.certification is not None:
            facts.append(str(self.certification))
        return f"QNodeModel({', '.join(facts)})"

    # The rest serves the other packages, and is no part of the public interface.

    @property  # type: ignore[misc]
    def classes(self) -> int | None:  # type: ignore[override]
        return self._readout and self._readout.classes  # type: ignore[return-value]

    @property
    def readout(self) -> Any:
        return self._readout

    @property
    def reuploads(self) -> bool:
        return True

    @property
    def trainable_layers(self) -> tuple[AbstractLayer, ...]:
        if is_traced(self):
            raise ValueError("A QNode has no layers to regularise. Train it on another objective.")
        model, factor = self._layered(self._examples())
        if factor != 1:
            raise ValueError(
                "The QNode's outputs are no probabilities, so its margins must be scaled down for "
                "a layer-wise bound. `compare_bounds` does that."
            )
        return model.layers

    def layered(self, data: Dataset) -> tuple[Model, float]:
        return self.adapted(data)._layered(self._inputs(data))

    def adapted(self, data: Dataset) -> Self:
        return self._adapted(self._inputs(data), data.targets is not None)

    def prepare(
        self, inputs: AbstractInputs, features: Array | None, batch: int | None = None
    ) -> InputBatch:
        return InputBatch(inputs.values() if features is None else features)

    def fingerprints(self, data: Dataset) -> Fingerprints:
        inputs = ClassicalInputs(self._inputs(data))
        return Fingerprints.of("training", None, inputs, digest=data.digest)

    def with_valid_parameters(self) -> Self:
        return self

    def schema_of(self, data: Dataset, seed: int | None) -> Schema:
        examples = self._inputs(data)[:_EXAMPLES].copy()
        return dataclasses.replace(super().schema_of(data, seed), examples=examples)

    def to_record(self) -> Record:
        examples = self._examples()
        state = {
            "function": function_name(self.program.qnode),
            "arguments": pack(self.params),
            "examples": examples,
            "fingerprint": self.program.outputs(self.params, examples),
        }
        return {"qnode": state}

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        state = record["qnode"]
        qnode, params = next_function(functions, state), unpack(state["arguments"])
        model: Any = from_qnode(qnode, params, bias=record["bias"], gain=record["gain"])
        found = model.program.outputs(model.params, state["examples"])
        check_fingerprint(
            found if found.shape == state["fingerprint"].shape else np.array(np.inf), state
        )
        if record["schema"] is None:
            return model
        return model._adapted(state["examples"], record["classes"] is None)

    def _inputs(self, data: Any) -> Array:
        if not isinstance(data, Dataset):
            return data if is_traced(data) else ClassicalInputs.checked(data).array
        if self.schema is not None:
            self.schema.check_inputs(data)
        return self.prepare(data.inputs, data.features).inputs

    def _outputs(self, inputs: Array) -> Array:
        model = self if is_traced(self) else require_concrete(self)
        values = InputBatch(inputs).expectations(model)
        for name, value in {"gain": self.gain, "bias": self.bias}.items():
            if value is not None and value.size not in (1, values.shape[1]):
                raise ValueError(
                    f"`{name}` has {value.size} entries for the QNode's {values.shape[1]} outputs."
                )
        return self.calibrated(values)

    def _scores(self, data: Any) -> tuple[Self, Array]:
        inputs = self._inputs(data)
        model = self._adapted(inputs, getattr(data, "targets", None) is not None)
        return model, model.readout.scores(model._outputs(inputs))

    def _adapted(self, inputs: Array, for_targets: bool) -> Self:
        if self.schema is not None:
            return self
        count = self._outputs(inputs[:1]).shape[1]
        if for_targets:
            return self.with_fields(_readout=ValueReadout(count))
        is_plain = self.gain is None and self.bias is None and not is_traced(self, inputs)
        is_distribution = is_plain and self.program.returns_probabilities(self.params, inputs[0])
        bias = self.bias
        if bias is not None and bias.size < count:  # one offset for all would change no class
            bias = bias.reshape(1) + np.zeros(count)
        return self.with_fields(_readout=OutputReadout(count, is_distribution), bias=bias)

    def _layered(self, inputs: np.ndarray) -> tuple[Model, float]:
        if self._readout is not None and self.classes is None:
            raise ValueError("The layer-wise bounds are for classes, not for real-valued targets.")
        if isinstance(parts := self.program.split(self.params, inputs[0]), str):
            raise ValueError(parts)
        model = self._adapted(inputs, for_targets=False)
        layer, factor = measured_layer(model, *parts[1:])
        return Model([layer], model.classes), factor

    def _examples(self) -> np.ndarray:
        """Samples that the QNode takes: some that it was fitted on, or else made-up ones."""
        if self.schema is not None and self.schema.examples is not None:
            return self.schema.examples
        found, wires = None, set()
        for kind, axes, size in itertools.product((float, int), (0, 1, 2), _PROBED_SIZES):
            drawn = _made_up((size,) * axes, kind)
            try:
                gates = self.program.operations(self.params, drawn[0])
            except Exception:  # a QNode refuses a sample of the wrong shape in any number of ways
                gates = []
            used = {wire for gate in gates for wire in gate.wires}
            is_taken = gates and not any(gate.batch_size for gate in gates)
            # The largest sample tests the most, as long as the circuit does not grow with it.
            if found is not None and not (is_taken and used == wires and drawn.size > found.size):
                return found
            if is_taken:
                found, wires = drawn, used
        raise ValueError(
            "The model has met no data, and what its QNode takes as a sample could not be found. "
            "Show it some first, with `model = fit(model, data, steps=0)`."
        )


def _made_up(shape: tuple[int, ...], kind: type) -> np.ndarray:
    """Bits, or positive unit vectors, which serve as angles, probabilities and amplitudes."""
    drawn = np.random.default_rng(0).uniform(0.1, 1, (_EXAMPLES, *shape))
    if kind is int:
        return drawn.round().astype(int)
    return drawn / np.linalg.norm(drawn, axis=-1, keepdims=True) if drawn[0].size > 1 else drawn


def from_qnode(
    qnode: Any, params: Mapping[str, Any], *, bias: Any = None, gain: Any = None
) -> QNodeModel:
    """A model from a PennyLane QNode that encodes its samples itself.

    One output means class 1 where it is positive, and several mean the largest. For real-valued
    targets the outputs are the predictions. A model that was trained elsewhere needs no `fit`.

    Args:
        qnode: Returns `qml.expval`, several of them, or `qml.probs`. The one required argument
            that is not in `params` takes a single sample.
        params: The trained arguments by name, from NumPy, JAX, `pennylane.numpy` or torch. It may
            be a `TorchLayer`. Every fitted number must be here, and none in a global variable.
        bias: Starts a trained offset on the outputs.
        gain: Starts a trained factor on the outputs, for targets beyond their range.

    >>> import pennylane as qml
    >>> @qml.qnode(qml.device("default.qubit"))
    ... def circuit(x, weights):
    ...     qml.RY(weights[0] * x + weights[1], 0)
    ...     return qml.expval(qml.Z(0))
    >>> eq.from_qnode(circuit, {"weights": [2.0, 0.0]}).predict([0.1, 1.5])
    array([1, 0])
    """
    params = getattr(params, "qnode_weights", params)
    if not isinstance(params, Mapping) or not params:
        raise TypeError(
            "`params` must map the names of the QNode's trained arguments to their values, as in "
            f"{{'weights': weights}}, but got {params!r:.60}."
        )
    return assemble(
        QNodeModel,
        program=QNodeProgram(qnode, tuple(params)),
        params={name: _real(f"params[{name!r}]", value) for name, value in params.items()},
        gain=None if gain is None else _real("gain", gain),
        bias=None if bias is None else _real("bias", bias),
        schema=None,
        certification=None,
        _readout=None,
    )


def _real(name: str, tree: Any) -> Any:
    """A copy in float64. A nested list of numbers is one array."""

    def is_array(node: Any) -> bool:
        if not isinstance(node, list) or not all(isinstance(n, Real) or is_array(n) for n in node):
            return False
        return len(set(map(np.shape, node))) == 1

    def checked(leaf: Any) -> Array:
        array = namespace(leaf).asarray(detached(leaf))
        if array.dtype.kind not in "iuf":
            raise TypeError(f"`{name}` must hold real numbers, but holds {array.dtype.name}.")
        if not is_traced(array) and not np.isfinite(array).all():
            raise ValueError(f"`{name}` holds NaN or infinity. Every parameter must be finite.")
        return array if is_traced(array) else np.array(array, np.float64)

    return jax.tree.map(checked, tree, is_leaf=is_array)
