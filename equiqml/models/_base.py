"""What every model offers, whether it is made of layers or of a QNode."""

import abc
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Self, TypeVar

import equinox as eqx
import jax
import numpy as np

from equiqml import engine
from equiqml._core import Array, Record, assemble, is_traced, namespace
from equiqml.data import AbstractInputs, Dataset, Fingerprints, Schema, distinct
from equiqml.layers import AbstractLayer
from equiqml.models._actions import Action
from equiqml.models._as_written import written_shots
from equiqml.models._batches import AbstractBatch
from equiqml.models._predictor import AbstractPredictor
from equiqml.models._readout import AbstractReadout, gaps
from equiqml.models._states_out import fidelities

# What users may rely on. The library's other members serve its packages, and are not listed.
_PUBLIC = {
    *("predict", "probabilities", "outputs", "margins", "losses", "effects", "output_states"),
    *("layers", "params", "gain", "bias", "parameter_count", "classes", "class_names"),
    *("qubits_in", "qubits_out", "reuploads", "stride", "ring", "mirror"),
}


class AbstractModel(eqx.Module, AbstractPredictor):
    """Expectation values, times `gain` plus `bias` if it has them, read as a class or as values.

    Every fitted number is a leaf of the pytree, which is what `quantise` counts.
    """

    gain: Array | None
    bias: Array | None
    schema: Schema | None = eqx.field(static=True)
    # The certificate that the model was made for, if it is not the default one.
    certification: Any = eqx.field(static=True)
    shots = ()

    @property
    def parameter_count(self) -> int:
        return sum(np.size(leaf) for leaf in jax.tree.leaves(self))

    def margins(self, data: Dataset) -> Array:
        """(N,): f_y − max over k ≠ y of f_k. A sample is misclassified when this is at most 0."""
        scores, data = self._scored(data)
        if data.labels is None:
            raise ValueError("Margins belong to classes, but `data` has real-valued `targets`.")
        return gaps(scores, data.labels).min(axis=1)

    def losses(self, data: Dataset, scale: float | None = None) -> Array:
        """(N,): 1 for each error or tie and else 0, or for targets min(1, (residual / scale)²).

        For target states it is the infidelity, 1 − Tr[Π φ(ρ)].
        """
        scores, data = self._scored(data)
        if data.target_states is not None:
            data.checked_scale(scale)
            return (1 - fidelities(scores, data.target_states)).clip(0, 1)
        return losses(scores, data.answers, data.checked_scale(scale))

    def __dir__(self) -> list[str]:
        ours = [base for base in type(self).__mro__ if base.__module__.startswith("equiqml.")]
        helpers = {name for base in ours for name in vars(base) if name[0] != "_"} - _PUBLIC
        return [name for name in super().__dir__() if name not in helpers or name in vars(self)]

    # The rest serves the other packages, and is no part of the public interface.

    @property
    @abc.abstractmethod
    def readout(self) -> AbstractReadout: ...

    @property
    def own_shots(self) -> int | None:
        """The shots that its QNodes were written with."""
        return written_shots(self)

    @property
    def compiler_options(self) -> dict[str, Any]:
        """For `jax.jit` of a step. A circuit that runs for each sample takes long to optimise."""
        return {} if self.can("effects") else engine.QUICK_COMPILATION

    @property
    @abc.abstractmethod
    def trainable_layers(self) -> tuple[AbstractLayer, ...]: ...

    @abc.abstractmethod
    def layered(self, data: Dataset) -> tuple[Any, float]:
        """The `Model` whose layer-wise bounds hold for this one, and its margins over these.

        Raises `ValueError`, with the reason, if there is none.
        """

    def layer_inputs(self, data: Dataset) -> Dataset:
        """The aligned `data` as the model from `layered` takes it."""
        return data

    @abc.abstractmethod
    def _reading(self, data: Dataset) -> Self:
        """The model with the readout for the labels or targets of `data`, unless it was fitted."""

    @abc.abstractmethod
    def prepare(
        self, inputs: AbstractInputs, features: Array | None, batch: int | None = None
    ) -> AbstractBatch:
        """The samples in the form that `scores` reads fastest, `batch` at a time."""

    @abc.abstractmethod
    def outputs_under(self, action: Action, samples: Any) -> Iterator[np.ndarray]:
        """The outputs (N, M) on the samples, and then on their images under each generator."""

    @abc.abstractmethod
    def averaged(self, action: Action) -> Self:
        """The mean of the model over the group."""

    @abc.abstractmethod
    def with_valid_parameters(self) -> Self:
        """The same model, with parameters that training pushed out of range moved back."""

    @abc.abstractmethod
    def to_record(self) -> Record:
        """The entries of a model file that belong to this kind of model."""

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        """The same architecture, with random parameters that owe nothing to the present ones."""
        drawn = jax.tree.map(lambda leaf: rng.standard_normal(np.shape(leaf)), self)
        return drawn._uncalibrated().with_valid_parameters()

    def _uncalibrated(self) -> Self:
        gain, bias = jax.tree.map(np.ones_like, self.gain), jax.tree.map(np.zeros_like, self.bias)
        return self.with_fields(gain=gain, bias=bias)

    @property
    def has_fixed_classes(self) -> bool:
        """Whether the classes' numbers mean something before training, as when they move."""
        return False

    def calibrated(self, values: Array) -> Array:
        """(N, M): the values times `gain`, plus `bias`."""
        values = values if self.gain is None else values * self.gain.reshape(1, -1)
        return values if self.bias is None else values + self.bias.reshape(1, -1)

    def scores(self, batch: AbstractBatch) -> Array:
        """(N, K), which are f_k − 1/K for a `Model` of classes, or (N, M) for targets."""
        return self.readout.scores(self.calibrated(batch.expectations(self)))

    def aligned(self, data: Dataset, name: str = "data") -> Dataset:
        if not isinstance(data, Dataset):
            raise TypeError(
                f"`{name}` must be a Dataset(states, labels), but got {type(data).__name__}."
            )
        self.require("predict", data)
        model = self._reading(data)
        readout = model.readout
        given = _answers(data.classes, data.target_states is not None)
        if given != (own := _answers(readout.classes, model.gives_states)):
            raise ValueError(f"`{name}` has {given}, but the model was fitted to {own}.")
        data = self.schema.aligned(data) if self.schema else data.numbered_for(readout.classes)
        readout.check(data, name)
        return data

    @property
    def seen(self) -> tuple[Fingerprints, ...]:
        if self.schema is None:
            return ()
        known = any(sample.digest == self.schema.data_digest for sample in self.schema.seen)
        last = [] if known else [Fingerprints("training", self.schema.data_digest, {})]
        return distinct([*self.schema.seen, *last])

    def schema_of(self, data: Dataset, seed: int | None) -> Schema:
        """What the model would remember of `data`."""
        return Schema.of(data, self.classes, seed)

    def flattened(self) -> Array:
        """(P,): every fitted number."""
        xp = namespace(self)
        return xp.concatenate([xp.ravel(leaf) for leaf in jax.tree.leaves(self)], dtype=float)

    def unflattened(self, values: Array) -> Self:
        """The model with these values, in the order of `flattened`."""
        leaves, structure = jax.tree.flatten(self)
        parts = namespace(values).split(values, np.cumsum(list(map(np.size, leaves)))[:-1])
        shaped = [part.reshape(np.shape(leaf)) for part, leaf in zip(parts, leaves, strict=True)]
        return jax.tree.unflatten(structure, shaped)

    def with_fields(self, **fields: Any) -> Self:
        return assemble(type(self), **vars(self) | fields)

    def _marked(self, samples: tuple[Fingerprints, ...]) -> Self:
        """The model, with parts that carry these samples into any other model."""
        return self

    @property
    def _gives_values(self) -> bool:
        return self.readout is not None and self.classes is None

    def _scored(self, data: Dataset) -> tuple[Array, Dataset]:
        data = self.aligned(data)
        model = (self if is_traced(self) else require_concrete(self))._reading(data)
        return model.scores(model.prepare(data.inputs, data.features)), data

    def _predictions(self, scores: Array) -> Array:
        answers = self.readout.predictions(scores)
        return answers if is_traced(answers) else self.spelled(answers)


AnyModel = TypeVar("AnyModel", bound=AbstractModel)


def matched(
    model: AnyModel, data: Dataset, name: str = "data", *, training: bool = False
) -> tuple[AnyModel, Dataset]:
    """The model with the readout for the answers of `data`, and `data` as the model sees it.

    Only in `training` may a model without class names have more classes than the labels show.
    """
    model = require_model(model)
    is_open = model.schema is None and not model.has_fixed_classes
    if training and is_open and isinstance(data, Dataset):
        data = data.numbered_for(model._reading(data).classes, training=True)
    data = model.aligned(data, name)
    return model._reading(data), data


def remembering(
    model: AnyModel, schema: Schema | None, certification: Any, seen: Iterable[Fingerprints] = ()
) -> AnyModel:
    """The same model, with this memory of its training in place of its own."""
    samples = distinct(seen)
    schema = schema and replace(schema, seen=samples)
    return model._marked(samples).with_fields(schema=schema, certification=certification)


def losses(scores: np.ndarray, answers: np.ndarray, scale: float | None) -> np.ndarray:
    """Each sample's loss in [0, 1]. Several answers share it equally, and NaN costs the most."""
    if scale is None:
        margins = gaps(scores, answers).reshape(len(answers), answers[0].size, -1).min(axis=2)
        return 1.0 - (margins > 0).mean(axis=1)
    return np.fmin(((scores - answers.reshape(scores.shape)) / scale) ** 2, 1).mean(axis=1)


def _answers(classes: int | None, are_states: bool) -> str:
    return "class labels" if classes else "target states" if are_states else "real-valued targets"


def require_predictor(predictor: Any) -> Any:
    """A model or a plan. The result of `learn` stands for the one that its bound is about."""
    predictor = getattr(predictor, "predictor", predictor)
    return predictor if isinstance(predictor, AbstractPredictor) else require_model(predictor)


def require_model(model: Any) -> Any:
    """A model of layers or of a QNode. The result of `learn` stands for its model."""
    model = model.model if hasattr(model, "predictor") else model
    if not isinstance(model, AbstractModel):
        remedy = " Wrap it: `Model([layer])`." if isinstance(model, AbstractLayer) else ""
        remedy = " Wrap it: `from_qnode(qnode, params)`." if hasattr(model, "device") else remedy
        if isinstance(model, AbstractPredictor):
            remedy = " A plan has `circuits` and a `holdout_bound`. Pass the model behind it."
        raise TypeError(f"`model` must be a Model, but got {type(model).__name__}.{remedy}")
    return model


def require_concrete(model: Any) -> Any:
    """A model whose parameters are finite numbers, as every reported value needs."""
    if is_traced(model := require_model(model)):
        raise TypeError(
            "Bounds need concrete parameters, so they cannot run under jax.jit or jax.grad. "
            "To train on one, use `fit` or `complexity`."
        )
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(model)):
        raise ValueError("`model` has parameters that are NaN or infinite.")
    return model
