"""Layers in sequence, then a measurement."""

import html
import itertools
import weakref
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from equiqml._core import Array, assemble, check_count, is_traced, warn, widen
from equiqml.algebra import Blocks, Commutant
from equiqml.data import (
    AbstractInputs,
    Dataset,
    DenseStates,
    Fingerprints,
    Names,
    as_inputs,
    check_features,
    distinct,
)
from equiqml.layers import AbstractLayer, BlockForm
from equiqml.models._batches import AbstractBatch, ReuploadBatch, TwirledBatch, VectorBatch
from equiqml.models._readout import AbstractReadout, ClassReadout, gaps, is_invariant, with_last
from equiqml.models._schema import Schema
from groups import require_memory

# A trained layer carries what it has seen into any new model. That cannot be a field of the layer,
# since fitted and unfitted layers must stay one kind of pytree.
_SEEN_BY_LAYER: dict[int, tuple[Fingerprints, ...]] = {}


class Model(eqx.Module):
    """A classifier: f_k(ρ) = Tr[Π_k φ_L(… φ_1(ρ))].

    The last register is measured in the computational basis, and outcome b is class
    b mod `classes`. By default every outcome is a class of its own.

    >>> group = eq.cyclic(4)
    >>> model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(2))], classes=3)
    >>> model.probabilities(np.eye(16)[:5]).shape
    (5, 3)
    """

    layers: tuple[AbstractLayer, ...]
    classes: int = eqx.field(static=True)
    schema: Schema | None = eqx.field(static=True)
    # The certificate that the model was made for, if it is not the default one.
    certification: Any = eqx.field(static=True)

    def __init__(self, layers: Iterable[AbstractLayer], classes: int | None = None) -> None:
        self.layers = _checked_layers(layers)
        outcomes = 2 ** self.layers[-1].qubits_out
        self.classes = outcomes if classes is None else check_count("classes", classes, 2)
        if self.classes > outcomes:
            raise ValueError(
                f"{self.classes} classes need {(self.classes - 1).bit_length()} output qubits, "
                f"but the last layer has {self.layers[-1].qubits_out}."
            )
        self.schema = self.certification = None

    @property
    def qubits_in(self) -> int:
        return self.layers[0].qubits_in

    @property
    def qubits_out(self) -> int:
        return self.layers[-1].qubits_out

    @property
    def parameter_count(self) -> int:
        return sum(layer.parameter_count for layer in self.layers)

    @property
    def class_names(self) -> Names:
        """The words that labelled the training data, if any."""
        return self.schema.class_names if self.schema else None

    @property
    def reuploads(self) -> bool:
        """Whether the data enters again between the layers."""
        return any(layer.reads_features for layer in self.layers)

    def effects(self) -> Array:
        """(K, d, d): the readout pulled back through every layer, so f_k(ρ) = Tr[M_k ρ]."""
        dim = 2**self.qubits_in
        require_memory(f"The effects of a model on {self.qubits_in} qubits", self.classes * dim**2)
        centred = self.commutant.operators(self.centred_effects())
        return with_last(centred, axis=0) + np.eye(dim)[None] / self.classes

    def probabilities(self, states: Any, features: Any = None) -> Array:
        """(N, K), for state vectors (N, d), density matrices (N, d, d) or a `Dataset`.

        A re-uploading model also needs the `features`, of shape (N, F).
        """
        values = self._checked_scores(states, features) + 1 / self.classes
        return values if is_traced(values) else values.clip(0, 1)

    def predict(self, states: Any, features: Any = None) -> Array:
        """(N,): the likeliest class of each state, as a word if the model was trained on words."""
        numbers = self.readout.predictions(self._checked_scores(states, features))
        if self.class_names is None or is_traced(numbers):
            return numbers
        return np.array(self.class_names)[numbers]

    def margins(self, data: Dataset) -> Array:
        """(N,): f_y − max over k ≠ y of f_k. A sample is misclassified when this is at most 0."""
        data = self.aligned(data)
        if not is_traced(self):
            require_concrete(self)
        return gaps(self.scores(self.prepare(data.inputs, data.features)), data.labels).min(axis=1)

    def __repr__(self) -> str:
        facts = [f"{self.qubits_in} qubits → {self.classes} classes"]
        facts.append(f"{self.parameter_count} parameters")
        if self.certification is not None:
            facts.append(str(self.certification))
        return "\n  ".join([f"Model({', '.join(facts)})", *map(repr, self.layers)])

    def _repr_html_(self) -> str:
        title, *layers = map(html.escape, repr(self).split("\n  "))
        items = "".join(f"<li><code>{layer}</code></li>" for layer in layers)
        return f"<b>{title}</b><ol>{items}</ol>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        renamed = {"_schema": "schema", "_prior": "certification"}  # in earlier releases' pickles
        vars(self).update({renamed.get(name, name): value for name, value in state.items()})
        self._mark_layers(self.seen)

    # The rest serves the other packages, and is no part of the public interface.

    @property
    def readout(self) -> AbstractReadout:
        return ClassReadout(self.classes)

    @property
    def trainable_layers(self) -> tuple[AbstractLayer, ...]:
        return tuple(layer for layer in self.layers if not layer.reads_features)

    @property
    def commutant(self) -> Commutant:
        """Where the effects lie, whatever the parameters."""
        chain = self._block_layers()
        return chain[0].commutants[0] if chain else Commutant(self.qubits_in)

    def centred_effects(self) -> Blocks:
        """M_k − I/K for k < K − 1, as blocks of `commutant`."""
        if self.reuploads:
            raise ValueError(
                "A re-uploading model has no fixed effects: its circuit changes with each sample."
            )
        chain = self._block_layers()
        effects = self.pulled_readout(len(chain))
        blocks = (chain[-1].commutants[1] if chain else self.commutant).blocks(effects)
        for layer in reversed(chain):
            blocks = layer.pull_back_blocks(blocks)
        return blocks

    def pulled_readout(self, depth: int) -> Array:
        """The readout's observables as they act after the first `depth` layers."""
        effects = self.readout.observables(self.qubits_out)
        for layer in reversed(self.layers[depth:]):
            effects = layer.pull_back(effects)
        return effects

    def prepare(
        self, inputs: AbstractInputs, features: Array | None, batch: int | None = None
    ) -> AbstractBatch:
        """The samples in the form that `scores` reads fastest, `batch` at a time."""
        if self.reuploads:
            if features is None:
                raise ValueError(
                    "A re-uploading model needs each sample's `features`, "
                    "as in `Dataset(states, labels, features=X)`."
                )
            return ReuploadBatch(inputs.dense(), features)
        vectors = inputs.vectors()
        if vectors is not None and self.layers[0].prefers_vectors(batch or len(inputs)):
            return VectorBatch(vectors)
        return TwirledBatch(inputs.twirled(self.commutant))

    def scores(self, batch: AbstractBatch) -> Array:
        """(N, K): f_k − 1/K."""
        return self.readout.scores(batch.expectations(self))

    def aligned(self, data: Dataset, name: str = "data") -> Dataset:
        """`data` with this model's class numbers, once it is known to fit the model."""
        if not isinstance(data, Dataset):
            raise TypeError(
                f"`{name}` must be a Dataset(states, labels), but got {type(data).__name__}."
            )
        if data.qubits != self.qubits_in:
            raise ValueError(
                f"`{name}` holds states of {data.qubits} qubits, "
                f"but the model takes {self.qubits_in}."
            )
        data = self.schema.aligned(data) if self.schema else data
        if data.classes > self.classes:
            raise ValueError(
                f"`{name}` has labels for {data.classes} classes (0 to {data.classes - 1}), "
                f"but the model has {self.classes} classes."
            )
        return data

    @property
    def seen(self) -> tuple[Fingerprints, ...]:
        """Every sample that the parameters are known to depend on."""
        samples = [one for layer in self.layers for one in _SEEN_BY_LAYER.get(id(layer), ())]
        if self.schema is not None:
            samples += self.schema.seen
            if all(sample.digest != self.schema.data_digest for sample in samples):
                samples.append(Fingerprints("training", self.schema.data_digest, {}))
        return distinct(samples)

    def fingerprints(self, data: Dataset) -> Fingerprints:
        features = data.features if self.reuploads else None
        return Fingerprints.of("training", self.commutant, data.inputs, features, data.digest)

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        return self._with(layers=tuple(layer.with_fresh_parameters(rng) for layer in self.layers))

    def with_valid_parameters(self) -> Self:
        return self._with(layers=tuple(layer.with_valid_parameters() for layer in self.layers))

    def remembering(
        self, schema: Schema | None, certification: Any, seen: Iterable[Fingerprints] = ()
    ) -> Self:
        samples = distinct(seen)
        self._mark_layers(samples)
        schema = schema and replace(schema, seen=samples)
        return self._with(schema=schema, certification=certification)

    def _with(self, **fields: Any) -> Self:
        return assemble(type(self), **vars(self) | fields)

    def _mark_layers(self, samples: tuple[Fingerprints, ...]) -> None:
        for layer in self.layers if samples else ():
            weakref.finalize(layer, _SEEN_BY_LAYER.pop, id(layer), None)
            _SEEN_BY_LAYER[id(layer)] = samples

    def _block_layers(self) -> list[BlockForm]:
        """The first layers, as far as the effects they receive are invariant by construction."""
        chain: list[BlockForm] = []
        for layer in () if self.reuploads else self.layers:
            form = layer.block_form()
            if form is None or (chain and chain[-1].commutants[1] != form.commutants[0]):
                break
            chain.append(form)
        if len(chain) == len(self.layers) and is_invariant(self.readout, chain[-1].commutants[1]):
            return chain
        while chain and chain[-1].commutants[1].decomposition is not None:
            chain.pop()
        return chain

    def _checked_scores(self, states: Any, features: Any) -> Array:
        if not is_traced(self):
            require_concrete(self)
        if features is not None and not self.reuploads:
            warn("`features` has no effect: the model re-uploads nothing.")
        if isinstance(states, Dataset):
            if self.schema is not None:
                self.schema.check_inputs(states)
            features = states.features if features is None else features
        dim = 2**self.qubits_in
        if not is_traced(states):
            inputs = as_inputs(states, self.qubits_in)
        elif states.shape[1:] in ((dim,), (dim, dim)):
            inputs = DenseStates(widen(states))
        else:
            raise ValueError(
                f"`states` must have shape (N, {dim}) or (N, {dim}, {dim}), not {states.shape}."
            )
        if features is not None and not is_traced(features):
            features = check_features(features)
        if features is not None and len(features) != len(inputs):
            raise ValueError(f"`features` has {len(features)} rows for {len(inputs)} states.")
        return self.scores(self.prepare(inputs, features))


def require_model(model: Any) -> Model:
    if not isinstance(model, Model):
        remedy = " Wrap it: `Model([layer])`." if isinstance(model, AbstractLayer) else ""
        raise TypeError(f"`model` must be a Model, but got {type(model).__name__}.{remedy}")
    return model


def require_concrete(model: Any) -> Model:
    """A model whose parameters are finite numbers, as every reported value needs."""
    if is_traced(require_model(model)):
        raise TypeError(
            "Bounds need concrete parameters, so they cannot run under jax.jit or jax.grad. "
            "To train on one, use `fit` or `complexity`."
        )
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(model)):
        raise ValueError("`model` has parameters that are NaN or infinite.")
    return model


def _checked_layers(layers: Iterable[AbstractLayer]) -> tuple[AbstractLayer, ...]:
    if not isinstance(layers, Iterable):
        raise TypeError(f"`layers` must be a list of layers, but got {type(layers).__name__}.")
    layers = tuple(layers)
    if not layers:
        raise ValueError("`layers` must hold at least one layer.")
    for index, layer in enumerate(layers):
        if not isinstance(layer, AbstractLayer):
            raise TypeError(
                f"`layers[{index}]` must be a layer, but got {type(layer).__name__}. "
                "`ChannelLayer.from_channel` turns a Channel into one."
            )
    for index, (first, second) in enumerate(itertools.pairwise(layers)):
        if first.qubits_out != second.qubits_in:
            raise ValueError(
                f"`layers[{index}]` puts out {first.qubits_out} qubits, "
                f"but `layers[{index + 1}]` takes {second.qubits_in}."
            )
    return layers
