"""A user's QNode, with its encoding inside, as a model."""

import contextlib
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import equinox as eqx
import numpy as np

from equiqml._core import ACCUMULATED, Array, Record, assemble, is_traced
from equiqml.data import AbstractInputs, ClassicalInputs, Dataset, Fingerprints
from equiqml.engine import QNodeProgram
from equiqml.layers import (
    AbstractLayer,
    check_fingerprint,
    checked_parameters,
    function_name,
    next_function,
    pack,
    unpack,
)
from equiqml.models._actions import Action
from equiqml.models._base import AbstractModel, require_concrete
from equiqml.models._batches import AbstractBatch
from equiqml.models._made_up import MadeUp, of_any_shape
from equiqml.models._measured import first_encoded, layers_of
from equiqml.models._model import Model
from equiqml.models._readout import (
    AbstractReadout,
    OutputReadout,
    SeveralLabels,
    ValueReadout,
    squeezed,
)

_PROBES = 32
# An output that keeps its sign at so many random weights, on so many samples, never changes it.
_SIGN_DRAWS, _SIGN_ROWS = 32, 32


class InputBatch(AbstractBatch):
    """Samples that a QNode encodes itself. For an averaged model, their orbits (N, |G|, ...)."""

    inputs: Array

    def expectations(self, model: Any) -> Array:
        return self.outputs(model, lambda inputs: model.program.outputs(model.params, inputs))

    def outputs(self, model: Any, run: Callable[[Array], Array]) -> Array:
        """(N, M): what `run` gives for an array of samples, averaged as the model is."""
        if model._action is None:
            return run(self.inputs)
        count, order, *shape = self.inputs.shape
        found = run(self.inputs.swapaxes(0, 1).reshape(count * order, *shape))
        return model._action.averaged(found.reshape(order, count, -1))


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
    _made_up: MadeUp | None = eqx.field(static=True)
    # What `group_average` averages it over.
    _action: Action | None = eqx.field(static=True)

    def outputs(self, data: Any) -> Array:
        """What the QNode returns, times `gain` plus `bias`: (N,) for one output, else (N, M).

        `data` is a `Dataset` or an array of samples. Of a `Dataset` of states, the QNode receives
        the `features` if there are any, and else the states.
        """
        return squeezed(self._outputs(self.samples_of(data)))

    def predict(self, data: Any) -> Array:
        """(N,): each sample's class, spelled as the labels were, or for targets the outputs."""
        model, scores = self._scores(data)
        if self.schema is None and isinstance(data, Dataset) and data.answers is not None:
            schema = model.schema_of(data.numbered_for(model.classes), None)
            model = model.with_fields(schema=schema)
        return model._predictions(scores)

    def probabilities(self, data: Any) -> Array:
        """(N, K): those of `qml.probs`; (1 ∓ output)/2 for one output; else their softmax."""
        model, scores = self._scores(data)
        return model.readout.probabilities(scores)

    def __repr__(self) -> str:
        facts = [function_name(self.program.function), f"{self.parameter_count} parameters"]
        if self._action is not None:
            facts.append(f"averaged over {self._action.rep.group.name}")
        if self.certification is not None:
            facts.append(str(self.certification))
        return f"QNodeModel({', '.join(facts)})"

    # The rest serves the other packages, and is no part of the public interface.

    @property
    def kind(self) -> str:
        return "qnode"

    @property  # type: ignore[misc]
    def classes(self) -> int | None:  # type: ignore[override]
        return self._readout and self._readout.classes  # type: ignore[return-value]

    @property
    def readout(self) -> Any:
        return self._readout

    @property
    def trainable_layers(self) -> tuple[AbstractLayer, ...]:
        if is_traced(self):
            raise ValueError("A QNode has no layers to regularise. Train it on another objective.")
        self.require("layerwise")
        model, factor = self._layered(self.example()[None])
        if factor != 1:
            raise ValueError(
                "The QNode's outputs are no probabilities, so its margins must be scaled down for "
                "a layer-wise bound. `compare_bounds` does that."
            )
        return model.trainable_layers

    def layered(self, data: Dataset) -> tuple[Model, float]:
        self.require("layerwise", data)
        return self._reading(data)._layered(self.samples_of(data))

    def layer_inputs(self, data: Dataset) -> Dataset:
        inputs = self.samples_of(data)
        return first_encoded(self.program.split(self.params, inputs[0]), inputs, data)

    def prepare(
        self, inputs: AbstractInputs, features: Array | None, batch: int | None = None
    ) -> InputBatch:
        return self._batch(inputs.values() if features is None else features)

    def scores(self, batch: Any) -> Array:
        return self.readout.scores(batch.outputs(self, self._own_outputs))

    def samples_of(self, data: Any) -> Array:
        """What the function is given, a row at a time."""
        if is_traced(data):
            return data
        data = self.schema.conformed(data) if self.schema else data
        if isinstance(data, Dataset):
            return data.inputs.values() if data.features is None else data.features
        return ClassicalInputs.checked(data).array

    def images(self, x: Any) -> tuple[np.ndarray, np.ndarray]:
        """The samples that run for x, and (|G|, M, M): what each one's outputs add to the mean."""
        inputs = np.asarray(x)[None]
        width = self._width(inputs)
        if self._action is None:
            return inputs, np.eye(width)[None]
        matrices = self._action.matrices(width)
        return self._action.orbits(inputs)[0], matrices / len(matrices)

    @property
    def why_not_one_circuit(self) -> str | None:
        if self._action is not None:
            name = self._action.rep.group.name
            return f"The model is an average over {name}, so it is not one circuit."
        if not self.program.is_qnode:
            return "The model is a function around QNodes, so it is not one circuit."
        return None

    def example(self) -> np.ndarray:
        """A made-up sample that the QNode takes."""
        return self._probes(1)[0][0]

    def outputs_under(self, action: Action, samples: Any) -> Iterator[np.ndarray]:
        inputs, own = self.samples_of(samples), self._action
        if own is not None and own.rep == action.rep and action.functions is None:
            action = dataclasses.replace(action, functions=own.functions)
        yield self._outputs(inputs)
        for generator in range(action.generators):
            yield self._outputs(action.moved(generator, inputs))

    def averaged(self, action: Action) -> Self:
        if self._action is not None:
            raise ValueError(
                "The model is averaged already. Average the original once, over the group of all "
                "the generators."
            )
        action.require_finite()
        return self.with_fields(_action=action)

    def scores_on(self, execute: Callable[[Any], Any], with_noise: Any, data: Any) -> np.ndarray:
        """The scores, where each circuit goes through the transform `with_noise` to `execute`."""
        model = self._adapted(inputs := self.samples_of(data), data)

        def run(inputs: np.ndarray) -> np.ndarray:
            return model.calibrated(
                self.program.outputs_on(execute, with_noise, self.params, inputs)
            )

        return model.readout.scores(self._batch(inputs).outputs(self, run))

    def fingerprints(self, data: Dataset) -> Fingerprints:
        inputs = ClassicalInputs(self.samples_of(data))
        rows = Fingerprints.of("training", None, inputs, digest=data.digest)
        if self._action is None:
            return rows
        images = self._action.orbits(inputs.array).swapaxes(0, 1)
        least = np.min([ClassicalInputs(each).keys() for each in images], axis=0)
        return dataclasses.replace(rows, keys=rows.keys | {"averaged": least})

    def with_valid_parameters(self) -> Self:
        return self.with_fields(params=self.program.into_range(self.params))

    def to_record(self) -> Record:
        examples, fingerprint = self._probes(_PROBES)
        fixed: Record = dict.fromkeys(self.program.fixed)
        for name, value in self.program.fixed.items():
            with contextlib.suppress(TypeError):  # then `load` needs it bound to the function
                fixed[name] = pack(value)
        state = {
            "function": function_name(self.program.function),
            "arguments": pack({name: self.params[name] for name in self.program.names}),
            "fixed": fixed,
            "declared": sorted(self.program.declared),
            "examples": examples,
            "fingerprint": fingerprint,
            "labels": self._readout.labels if self._readout else 1,
            "action": self._action and self._action.to_record(),
        }
        return {"qnode": state}

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        state = record["qnode"]
        function, params = next_function(functions, state), unpack(state["arguments"], functions)
        stored = state.get("fixed", {})
        if lacking := [
            k for k in stored if not stored[k] and k not in getattr(function, "keywords", ())
        ]:
            raise ValueError(
                f"A model file cannot hold the fixed argument {lacking[0]!r}. Pass "
                f"`functools.partial(function, {lacking[0]}=...)` to `load`."
            )
        fixed = {name: unpack(value, functions) for name, value in stored.items() if value}
        model: Any = from_qnode(
            function, params, fixed=fixed, bias=record["bias"], gain=record["gain"]
        )
        program = QNodeProgram(function, tuple(params), fixed, frozenset(state.get("declared", ())))
        found = np.array([row for _, row in program.answers(model.params, state["examples"])])
        check_fingerprint(
            found if found.shape == state["fingerprint"].shape else np.array(np.inf), state
        )
        # Older files hold real samples, which must not be passed on.
        made_up = (
            MadeUp(state["examples"]) if "declared" in state else MadeUp.like(state["examples"])
        )
        model = model.with_fields(program=program, _made_up=made_up)
        if state.get("action"):
            model = model.averaged(Action.from_record(state["action"], functions))
        if record["schema"] is None:
            return model
        return model._with_readout(
            state["examples"], record["classes"] is None, state.get("labels", 1)
        )

    def _reading(self, data: Dataset) -> Self:
        if self.schema is not None:
            return self
        model = self._adapted(inputs := self.samples_of(data), data)
        if (
            data.labels is not None
            and data.labels.min() < data.labels.max()
            and not is_traced(self)
        ):
            model._require_both_signs(inputs)
        return model.with_fields(_made_up=MadeUp.like(inputs))

    def _outputs(self, inputs: Array) -> Array:
        self._width(inputs)
        return self._batch(inputs).outputs(self, self._own_outputs)

    def _own_outputs(self, inputs: Array) -> Array:
        return self.calibrated(self.program.outputs(self.params, inputs))

    def _batch(self, inputs: Array) -> InputBatch:
        return InputBatch(inputs if self._action is None else self._action.orbits(inputs))

    def _width(self, inputs: Array) -> int:
        """The number of outputs, once `gain` and `bias` are known to fit it."""
        model = self if is_traced(self) else require_concrete(self)
        width = self.program.width(model.params, inputs)
        for name, value in {"gain": self.gain, "bias": self.bias}.items():
            if value is not None and value.size not in (1, width):
                raise ValueError(
                    f"`{name}` has {value.size} entries for the QNode's {width} outputs."
                )
        return width

    def _scores(self, data: Any) -> tuple[Self, Array]:
        model = self._adapted(inputs := self.samples_of(data), data)
        return model, model.readout.scores(model._outputs(inputs))

    def _adapted(self, inputs: Array, data: Any = None) -> Self:
        if self.schema is not None:
            return self
        for_targets, labels = getattr(data, "targets", None), getattr(data, "labels", ())
        return self._with_readout(inputs, for_targets is not None, *np.shape(labels)[1:])

    def _with_readout(self, inputs: Array, for_targets: bool, labels: int = 1) -> Self:
        count = self._width(inputs)
        if for_targets:
            return self.with_fields(_readout=ValueReadout(count))
        is_plain = self.gain is None and self.bias is None and not is_traced(self, inputs)
        is_distribution = is_plain and self.program.returns_probabilities(self.params, inputs[0])
        bias = self.bias
        if bias is not None and bias.size < count:  # one offset for all would change no class
            bias = bias.reshape(1) + np.zeros(count)
        readout = (
            SeveralLabels.of(labels, count) if labels > 1 else OutputReadout(count, is_distribution)
        )
        return self.with_fields(_readout=readout, bias=bias)

    def _require_both_signs(self, inputs: np.ndarray) -> None:
        """A single output is cut at 0, which one that lies in [0, 1] never crosses."""
        is_moved = self._action is not None and self._action.on_classes is not None
        if (
            self.bias is not None
            or is_moved
            or getattr(self.readout, "each", self.readout).outputs > 1
        ):
            return
        some = inputs[:: -(-len(inputs) // _SIGN_ROWS)]
        low, high = np.inf, -np.inf
        for found in itertools.chain(
            self.program.at_random_weights(self.params, some, _SIGN_DRAWS),
            (self.program.outputs(self.params, inputs) for _ in range(1)),
        ):
            low, high = min(low, found.min()), max(high, found.max())
            if low < -ACCUMULATED and high > ACCUMULATED:
                return
        if high - low > ACCUMULATED:
            raise ValueError(
                f"One output means class 1 where it is positive, but the QNode's stays between "
                f"{low:.2f} and {high:.2f} whatever the weights. To cut it in the middle, pass "
                f"`bias={-(low + high) / 2:.1g}` to `from_qnode`. That offset is then trained."
                + " For one-hot rows, pass `labels.argmax(axis=1)`."
                * (found.shape[1] > 1)
            )

    def _layered(self, inputs: np.ndarray) -> tuple[Model, float]:
        if why := self.why_not_one_circuit:
            raise ValueError(f"{why} Its certificate is `certify(quantise(model, data), data)`.")
        if isinstance(parts := self.program.split(self.params, inputs[0]), str):
            raise ValueError(parts)
        model = self._adapted(inputs)
        layers, factor = layers_of(model, parts, inputs[0])
        return Model(layers, model.classes), factor

    def _probes(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Up to so many made-up samples that the QNode takes, and its outputs on them."""
        samples = self._made_up.samples if self._made_up else self._of_unknown_shape()
        taken = list(itertools.islice(self.program.answers(self.params, samples), count))
        if not taken:
            raise ValueError(
                "The QNode takes none of the samples that were made up to check it. If the model "
                "has met no data, show it some with `model = fit(model, data, steps=0)`."
            )
        rows, outputs = zip(*taken, strict=True)
        return samples[list(rows)], np.array(outputs)

    def _of_unknown_shape(self) -> np.ndarray:
        found, wires = np.empty(0), None
        for drawn in of_any_shape():
            used = self.program.wires_for(self.params, drawn[0])
            # The largest sample tests the most, as long as the circuit does not grow with it.
            if wires is not None and not (used == wires and drawn.size > found.size):
                break
            if used is not None:
                found, wires = drawn, used
        return found


def from_qnode(
    function: Any,
    params: Mapping[str, Any],
    *,
    fixed: Mapping[str, Any] | None = None,
    bias: Any = None,
    gain: Any = None,
) -> QNodeModel:
    """A model from a PennyLane QNode that encodes its samples itself, or a function around some.

    One output means class 1 where it is positive, and several mean the largest. For real-valued
    targets the outputs are the predictions. A model that was trained elsewhere needs no `fit`.

    Args:
        function: A QNode that returns `qml.expval`, several of them, or `qml.probs`; or any JAX
            function that calls QNodes. The one required argument that is in neither `params` nor
            `fixed` takes a sample, or a batch of them.
        params: The trained arguments by name: arrays from NumPy, JAX, `pennylane.numpy` or torch,
            Equinox modules, or containers of them. It may be a `TorchLayer`.
        fixed: By name, what was chosen before the data: further arguments, such as an observable,
            and arrays that the function reads from defaults, closures or globals.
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
    if not isinstance(fixed, Mapping | None):
        raise TypeError(
            f"`fixed` must map names to values, as `params` does, but got {fixed!r:.60}."
        )
    return assemble(
        QNodeModel,
        program=QNodeProgram(function, tuple(params), dict(fixed or {})),
        params={k: checked_parameters(f"params[{k!r}]", value) for k, value in params.items()},
        gain=None if gain is None else checked_parameters("gain", gain),
        bias=None if bias is None else checked_parameters("bias", bias),
        schema=None,
        certification=None,
        _readout=None,
        _made_up=None,
        _action=None,
    )
