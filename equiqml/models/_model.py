"""Layers in sequence, then a measurement."""

import html
import itertools
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypeAlias

import equinox as eqx
import jax
import numpy as np

from equiqml._checks import check_count
from equiqml._precision import Array, is_traced, namespace, widen
from equiqml.data._dataset import Dataset
from equiqml.data._encodings import check_features
from equiqml.data._labels import Names
from equiqml.data._states import check_states
from equiqml.models._commutant import Blocks, Commutant
from equiqml.models._equivariant import EquivariantLayer
from equiqml.models._layer import AbstractLayer, assemble
from equiqml.models._memory import LearnedPrior, Schema
from equiqml.models._readout import centred_readout, gaps, readout_is_invariant, with_last
from equiqml.models._seen import SeenRows, mark_layer, merged, seen_by_layer
from equiqml.models._twirled import AbstractTwirledStates, by_chunks, twirl_states
from groups._limits import require_memory


class RawStates(NamedTuple):
    """States that go forward through the first layers, for models that cannot use the twirl."""

    states: Array
    features: Array | None


Inputs: TypeAlias = AbstractTwirledStates | RawStates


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
    _schema: Schema | None = eqx.field(static=True)
    _prior: LearnedPrior | None = eqx.field(static=True)

    def __init__(self, layers: Iterable[AbstractLayer], classes: int | None = None) -> None:
        self.layers = _checked_layers(layers)
        outcomes = 2 ** self.layers[-1].qubits_out
        self.classes = outcomes if classes is None else check_count("classes", classes, 2)
        if self.classes > outcomes:
            raise ValueError(
                f"{self.classes} classes need {(self.classes - 1).bit_length()} output qubits, "
                f"but the last layer has {self.layers[-1].qubits_out}."
            )
        self._schema = self._prior = None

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
        return self._schema.class_names if self._schema else None

    @property
    def reuploads(self) -> bool:
        """Whether the data enters again between the layers."""
        return any(layer._reads_features for layer in self.layers)

    def effects(self) -> Array:
        """(K, d, d): the readout pulled back through every layer, so f_k(ρ) = Tr[M_k ρ]."""
        dim = 2**self.qubits_in
        require_memory(f"The effects of a model on {self.qubits_in} qubits", self.classes * dim**2)
        centred = self._commutant.operators(self._centred_effects())
        return with_last(centred, axis=0) + np.eye(dim)[None] / self.classes

    def probabilities(self, states: Any, features: Any = None) -> Array:
        """(N, K), for state vectors (N, d), density matrices (N, d, d) or a `Dataset`.

        A re-uploading model also needs the `features`, of shape (N, F).
        """
        values = self._scores(self._checked_inputs(states, features)) + 1 / self.classes
        return values if is_traced(values) else values.clip(0, 1)

    def predict(self, states: Any, features: Any = None) -> Array:
        """(N,): the likeliest class of each state, as a word if the model was trained on words."""
        numbers = self._scores(self._checked_inputs(states, features)).argmax(axis=1)
        if self.class_names is None or is_traced(numbers):
            return numbers
        return np.array(self.class_names)[numbers]

    def margins(self, data: Dataset) -> Array:
        """(N,): f_y − max over k ≠ y of f_k. A sample is misclassified when this is at most 0."""
        data = self._aligned(data)
        if not is_traced(self):
            require_concrete(self)
        return gaps(self._scores(self._inputs(data.states, data.features)), data.labels).min(axis=1)

    def __repr__(self) -> str:
        facts = [f"{self.qubits_in} qubits → {self.classes} classes"]
        facts.append(f"{self.parameter_count} parameters")
        if self._prior:
            facts.append(f"prior learned from {len(self._prior.rows)} samples")
        return "\n  ".join([f"Model({', '.join(facts)})", *map(repr, self.layers)])

    def _repr_html_(self) -> str:
        title, *layers = map(html.escape, repr(self).split("\n  "))
        items = "".join(f"<li><code>{layer}</code></li>" for layer in layers)
        return f"<b>{title}</b><ol>{items}</ol>"

    @property
    def _trainable_layers(self) -> tuple[AbstractLayer, ...]:
        return tuple(layer for layer in self.layers if not layer._reads_features)

    @property
    def _block_layers(self) -> list[EquivariantLayer]:
        """The first layers, as far as the effects they receive are invariant by construction."""
        chain: list[EquivariantLayer] = []
        for layer in () if self.reuploads else self.layers:
            if not isinstance(layer, EquivariantLayer):
                break
            if chain and chain[-1]._layout.output != layer._layout.input:
                break
            chain.append(layer)
        whole = len(chain) == len(self.layers)
        if whole and readout_is_invariant(chain[-1]._layout.output, self.classes):
            return chain
        while chain and not chain[-1].rep_out.is_trivial:
            chain.pop()
        return chain

    @property
    def _commutant(self) -> Commutant:
        """Where the effects lie, whatever the parameters."""
        chain = self._block_layers
        return chain[0]._layout.input if chain else Commutant(self.qubits_in)

    def _centred_effects(self) -> Blocks:
        """M_k − I/K for k < K − 1, as blocks of `_commutant`."""
        if self.reuploads:
            raise ValueError(
                "A re-uploading model has no fixed effects: its circuit changes with each sample."
            )
        chain = self._block_layers
        effects = self._pulled_readout(self.layers[len(chain) :])
        blocks = (chain[-1]._layout.output if chain else self._commutant).blocks(effects)
        for layer in reversed(chain):
            blocks = layer._pull_back_blocks(blocks)
        return blocks

    def _pulled_readout(self, layers: Sequence[AbstractLayer]) -> Array:
        effects = centred_readout(self.qubits_out, self.classes)
        for layer in reversed(layers):
            effects = layer.pull_back(effects)
        return effects

    def _inputs(self, states: Array, features: Array | None, batch: int | None = None) -> Inputs:
        """Checked states in the form that `_scores` reads fastest, `batch` at a time."""
        if self.reuploads:
            if features is None:
                raise ValueError(
                    "A re-uploading model needs each sample's `features`, "
                    "as in `Dataset(states, labels, features=X)`."
                )
            return RawStates(states, features)
        if states.ndim == 2 and self.layers[0]._prefers_vectors(batch or len(states)):
            return RawStates(states, None)
        return twirl_states(self._commutant, states)

    def _scores(self, inputs: Inputs) -> Array:
        """(N, K): f_k − 1/K."""
        if not isinstance(inputs, RawStates):
            partial = inputs.expectations(self._centred_effects())
        elif self.reuploads:
            partial = self._reuploaded_scores(inputs)
        else:
            effects = self._pulled_readout(self.layers[1:])
            partial = self.layers[0]._expectations(effects, inputs.states)
        return with_last(partial, axis=1)

    def _reuploaded_scores(self, inputs: RawStates) -> Array:
        depth = 1 + max(i for i, layer in enumerate(self.layers) if layer._reads_features)
        effects = self._pulled_readout(self.layers[depth:])

        def scores(part: RawStates) -> Array:
            states = part.states
            if states.ndim == 2:
                states = states[:, :, None] * states.conj()[:, None, :]
            for layer in self.layers[:depth]:
                extra = (part.features,) if layer._reads_features else ()
                states = layer.push_forward(states, *extra)
            return namespace(states, effects).einsum("nij,kji->nk", states, effects).real

        if is_traced(self):
            return scores(inputs)
        return by_chunks(inputs, 4 ** max(layer.qubits_in for layer in self.layers), scores)

    def _checked_inputs(self, states: Any, features: Any) -> Inputs:
        if not is_traced(self):
            require_concrete(self)
        if features is not None and not self.reuploads:
            warnings.warn("`features` has no effect: the model re-uploads nothing.", stacklevel=3)
        if isinstance(states, Dataset):
            if self._schema is not None:
                self._schema.check_inputs(states)
            states, features = states.states, states.features if features is None else features
        dim = 2**self.qubits_in
        if not is_traced(states):
            states = check_states(states, self.qubits_in)
        elif states.shape[1:] not in ((dim,), (dim, dim)):
            raise ValueError(
                f"`states` must have shape (N, {dim}) or (N, {dim}, {dim}), not {states.shape}."
            )
        if features is not None and not is_traced(features):
            features = check_features(features)
        if features is not None and len(features) != len(states):
            raise ValueError(f"`features` has {len(features)} rows for {len(states)} states.")
        return self._inputs(widen(states), features)

    def _aligned(self, data: Dataset, name: str = "data") -> Dataset:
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
        data = self._schema.aligned(data) if self._schema else data
        if data.classes > self.classes:
            raise ValueError(
                f"`{name}` has labels for {data.classes} classes (0 to {data.classes - 1}), "
                f"but the model has {self.classes} classes."
            )
        return data

    @property
    def _seen(self) -> tuple[SeenRows, ...]:
        """Every sample that the parameters are known to depend on."""
        samples = [sample for layer in self.layers for sample in seen_by_layer(layer)]
        if self._schema is not None:
            samples += self._schema.seen
            if all(sample.digest != self._schema.data_digest for sample in samples):
                samples.append(SeenRows("training", self._schema.data_digest, {}))
        return merged(samples)

    def _rows_of(self, data: Dataset) -> SeenRows:
        features = data.features if self.reuploads else None
        return SeenRows.of("training", self._commutant, data.states, features, data.digest)

    def _redrawn(self, rng: np.random.Generator) -> Self:
        return self._with(layers=tuple(layer._redrawn(rng) for layer in self.layers))

    def _remembering(
        self, schema: Schema | None, prior: LearnedPrior | None, seen: Iterable[SeenRows] = ()
    ) -> Self:
        samples = merged(seen)
        for layer in self.layers if samples else ():
            mark_layer(layer, samples)
        return self._with(_schema=schema and replace(schema, seen=samples), _prior=prior)

    def _with(self, **fields: Any) -> Self:
        return assemble(type(self), **vars(self) | fields)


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
