"""Layers in sequence, then a measurement."""

import dataclasses
import html
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

import equinox as eqx
import jax
import numpy as np

from equiqml._core import ROUNDING, Array, Record, check_count, is_traced, private_stream, widen
from equiqml.algebra import Blocks, Commutant, class_moves
from equiqml.channels import Channel
from equiqml.data import (
    AbstractInputs,
    Dataset,
    DenseStates,
    Fingerprints,
    Window,
    as_inputs,
    check_features,
    distinct,
)
from equiqml.layers import AbstractLayer, ChannelLayer, vector_depth
from equiqml.models._actions import Action
from equiqml.models._base import AbstractModel, require_concrete
from equiqml.models._batches import (
    AbstractBatch,
    ChainBatch,
    ReuploadBatch,
    TwirledBatch,
    VectorBatch,
)
from equiqml.models._moved_layers import averaged_layers, layer_outputs_under
from equiqml.models._readout import (
    AbstractReadout,
    ClassReadout,
    ValueReadout,
    is_invariant,
    with_last,
)
from equiqml.models._states_out import StateReadout, forward_batch
from equiqml.models._ties import Ties
from groups import (
    ModelWarning,
    Representation,
    action_on_outcomes,
    acts_alike,
    require_memory,
    stabiliser,
    tiled,
    unit_cell,
    warn,
)

# The largest output on which an action on the classes is looked for, where none was given.
_MOST_OUTCOMES = 256


class Model(AbstractModel):
    """A classifier: f_k(ρ) = Tr[Π_k φ_L(… φ_1(ρ))].

    The last register is measured in the computational basis, and outcome b is class
    b mod `classes`. By default every outcome is a class of its own. Fitted to real-valued targets,
    it predicts `gain` ⟨Z⟩ + `bias` instead, on one of the last wires for each target. Outputs
    that the symmetry exchanges share their gain and bias, and one that it negates has no bias.

    If the last layer's output is `group.on_classes(...)`, its classes are the model's, and they
    share the outcomes beyond the last equally. The probabilities then move as the classes do.

    With a `stride`, the model takes chains of any length. Its layers read one window of
    neighbouring wires, and f_k is averaged over the windows that start at multiples of `stride`.

    Args:
        layers: The channels, from first to last.
        classes: K.
        stride: The length of the chain's unit cell.
        ring: Whether windows go on from the last wire to the first.
        mirror: Whether each window is also read backwards.

    >>> group = eq.cyclic(4)
    >>> model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(2))], classes=3)
    >>> model.probabilities(np.eye(16)[:5]).shape
    (5, 3)
    """

    layers: tuple[AbstractLayer, ...]
    classes: Any = eqx.field(static=True)
    stride: int | None = eqx.field(static=True)
    ring: bool = eqx.field(static=True)
    mirror: bool = eqx.field(static=True)
    _ties: Ties | None = eqx.field(static=True)
    # Where the layers declare that their group permutes the classes.
    _moves: Any = eqx.field(static=True)

    def __init__(
        self,
        layers: Iterable[AbstractLayer],
        classes: int | None = None,
        *,
        stride: int | None = None,
        ring: bool = False,
        mirror: bool = False,
    ) -> None:
        self.layers = _checked_layers(layers)
        self.stride = None if stride is None else check_count("stride", stride)
        self.ring, self.mirror = bool(ring), bool(mirror)
        if stride is None and (ring or mirror):
            raise ValueError("`ring` and `mirror` say where windows lie, so they need a `stride`.")
        if stride is not None and self.reuploads:
            raise ValueError("A re-uploading model reads a whole register, so leave out `stride`.")
        outcomes = self.layers[-1].reachable_outcomes
        self.classes = (
            self._usual_classes if classes is None else check_count("classes", classes, 2)
        )
        if self._shares_spare and self.classes != self._usual_classes:
            raise ValueError(
                f"`classes` is {classes}, but the last layer's group permutes "
                f"{self._usual_classes}. Leave `classes` out."
            )
        if outcomes < self.classes <= 2**self.qubits_out:
            raise ValueError(f"`classes` is {classes}, but the last layer tells {outcomes} apart.")
        if self.classes > outcomes:
            raise ValueError(
                f"{self.classes} classes need {(self.classes - 1).bit_length()} output qubits, "
                f"but the last layer has {self.layers[-1].qubits_out}."
            )
        self.gain = self.bias = self.schema = self.certification = self._ties = None
        self._moves = _declared_moves(self.layers, self.classes)

    @property
    def qubits_in(self) -> int:
        return self.layers[0].qubits_in

    @property
    def qubits_out(self) -> int:
        return self.layers[-1].qubits_out

    @property
    def parameter_count(self) -> int:
        own = sum(np.size(leaf) for leaf in jax.tree.leaves((self.gain, self.bias)))
        return own + sum(layer.parameter_count for layer in self.layers)

    @property
    def reuploads(self) -> bool:
        """Whether the data enters again between the layers."""
        return any(layer.reads_features for layer in self.layers)

    def effects(self) -> Array:
        """(K, d, d): the readout pulled back through every layer, so f_k(ρ) = Tr[M_k ρ]."""
        if self.classes is None:
            raise ValueError(
                "A model of real-valued targets or target states has no class effects."
            )
        dim = 2**self.qubits_in
        require_memory(f"The effects of a model on {self.qubits_in} qubits", self.classes * dim**2)
        return with_last(self.centred_operators(), axis=0) + np.eye(dim)[None] / self.classes

    def probabilities(self, states: Any, features: Any = None) -> Array:
        """(N, K), for state vectors (N, d), density matrices (N, d, d) or a `Dataset`.

        A re-uploading model also needs the `features`, of shape (N, F).
        """
        values = self.readout.probabilities(self._checked_scores(states, features))
        if is_traced(values):
            return values
        # Estimates from shadows may be negative. Cutting those off keeps the likeliest class.
        excess = -values.clip(None, 0).sum(axis=1, keepdims=True)
        return (values.clip(0) / (1 + excess)).clip(0, 1)

    def predict(self, states: Any, features: Any = None) -> Array:
        """(N,): the likeliest class of each state, spelled as the labels were, or its targets."""
        return self._predictions(self._checked_scores(states, features))

    def output_states(self, states: Any, features: Any = None) -> Array:
        """(N, d_out, d_out): the density matrix that the last layer puts out for each state.

        For a model that was fitted to `target_states`, `predict` gives the same.
        """
        channel = self._as_channel()
        return channel.readout.predictions(channel._checked_scores(states, features))

    def __repr__(self) -> str:
        values = f"states on {self.qubits_out}" if self.gives_states else "real values"
        answers = values if self.classes is None else f"{self.classes} classes"
        facts = [f"{self.qubits_in} qubits → {answers}"]
        if self.stride is not None:
            chain = "a ring" if self.ring else "an open chain"
            facts.append(f"at stride {self.stride} along {chain}{' and its mirror' * self.mirror}")
        facts.append(f"{self.parameter_count} parameters")
        if self.certification is not None:
            facts.append(str(self.certification))
        return "\n  ".join([f"Model({', '.join(facts)})", *map(repr, self.layers)])

    def _repr_html_(self) -> str:
        title, *layers = map(html.escape, repr(self).split("\n  "))
        items = "".join(f"<li><code>{layer}</code></li>" for layer in layers)
        return f"<b>{title}</b><ol>{items}</ol>"

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_moves=None)
        renamed = {"_schema": "schema", "_prior": "certification"}  # in earlier releases' pickles
        vars(self).update(gain=None, bias=None, _ties=None, stride=None, ring=False, mirror=False)
        vars(self).update({renamed.get(name, name): value for name, value in state.items()})
        vars(self).update(layers=self._marked(self.seen).layers)

    # The rest serves the other packages, and is no part of the public interface.

    @property
    def kind(self) -> str:
        if self.stride is not None:
            return "network"
        return "reupload" if self.reuploads else self.layers[0].model_kind

    @property
    def readout(self) -> AbstractReadout:
        if self.classes is not None:
            return ClassReadout(self.classes, self._shares_spare)
        return StateReadout(self.qubits_out) if self.bias is None else ValueReadout(self.bias.size)

    @property
    def gives_states(self) -> bool:
        return self.classes is None and self.bias is None

    @property
    def outcomes(self) -> int | None:
        return 2**self.qubits_out if self.gives_states else self.classes

    def _as_channel(self) -> Self:
        return self.with_fields(classes=None, gain=None, bias=None, _ties=None)

    @property
    def _usual_classes(self) -> int:
        last = self.layers[-1]
        return getattr(last.rep_out, "classes", None) or last.reachable_outcomes

    @property
    def _shares_spare(self) -> bool:
        rep = self.layers[-1].rep_out
        return rep is not None and rep.classes is not None and not rep.is_trivial

    @property
    def has_fixed_classes(self) -> bool:
        return self._shares_spare

    def without_spare(self) -> "Model":
        """The same probabilities, from layers whose outcome b is class b mod K."""
        outcomes, classes = self.layers[-1].reachable_outcomes, self.classes
        if not self._shares_spare or classes in (None, outcomes):
            return self
        states = np.eye(outcomes)
        drawn = [np.outer(k, b) / classes**0.5 for b in states[classes:] for k in states[:classes]]
        sharing = Channel.from_kraus([states[:classes].T @ states[:classes], *drawn])
        layers = (*self.layers, ChannelLayer.from_channel(sharing))
        return self.with_fields(layers=layers, _moves=None)

    @property
    def trainable_layers(self) -> tuple[AbstractLayer, ...]:
        return tuple(layer for layer in self.layers if not layer.reads_features)

    @property
    def commutant(self) -> Commutant:
        """Where the effects lie, whatever the parameters."""
        chain = self._block_layers()
        each = chain[0].commutants[0] if chain else Commutant(self.qubits_in)
        return each.with_moves(self._moves if self.classes else None)

    def commutant_under(self, rep: Representation | None) -> Commutant:
        """The space that a certificate covers if it counts on `rep`, or on no symmetry.

        Unless that is `commutant` or has no symmetry, the effects need not lie in it.
        """
        own = self.commutant
        is_own = rep is not None and own.symmetry == rep
        return own if is_own else self.layers[0].commutant_under(rep)

    def inputs_of(self, samples: Any) -> AbstractInputs:
        """A `Dataset` or an array of states, checked, as the first layer receives them."""
        samples = self._conformed(samples)
        if self.stride is None:
            return as_inputs(samples, self.qubits_in)
        return self._window.over(as_inputs(samples))

    @property
    def window(self) -> Self:
        """The model of one window, without the stride."""
        return self.with_fields(stride=None, ring=False, mirror=False)

    def window_starts(self, length: int) -> np.ndarray:
        """The first wire of each window that is averaged, on a chain of this length."""
        return self._window.starts(length)

    @property
    def _window(self) -> Window:
        return Window(self.qubits_in, self.stride or 1, self.ring, self.mirror)

    def on_input(self, rep: Representation) -> Representation:
        """`rep` on the wires of the first layer, if it was given for a cell or a whole chain."""
        if self.stride is None or rep.dim == 2**self.qubits_in or self.qubits_in % self.stride:
            return rep
        cell = unit_cell(rep, [self.stride])
        return rep if cell is None else tiled(cell, self.qubits_in // self.stride)

    def surviving_symmetry(self) -> Representation | None:
        """As much of the first layer's symmetry as each effect keeps, whatever the parameters."""
        if moves := self.commutant.moves:
            return None if moves.fixing.is_trivial else moves.fixing
        rep = self.layers[0].rep_in
        if rep is None or rep.is_trivial:
            return rep
        if self.commutant.symmetry or self.can("pauli plan"):
            return self.commutant.symmetry
        # Fresh parameters decide, since the trained ones would make the choice depend on the data.
        generic = self.with_fresh_parameters(private_stream("generic parameters"))
        return stabiliser(rep, generic.centred_operators())

    def _conformed(self, samples: Any) -> Any:
        return self.schema.conformed(samples) if self.schema else samples

    def centred_effects(self) -> Blocks:
        """M_k − I/K for k < K − 1, as blocks of `commutant`."""
        self.require("effects")
        chain = self._block_layers()
        effects = self.pulled_readout(len(chain))
        blocks = (chain[-1].commutants[1] if chain else self.commutant).blocks(effects)
        for layer in reversed(chain):
            blocks = layer.pull_back_blocks(blocks)
        return blocks

    def centred_operators(self) -> Array:
        """The same as matrices, (K − 1, d, d)."""
        return self.commutant.operators(self.centred_effects())

    def pulled_readout(self, depth: int) -> Array:
        """The readout's observables as they act after the first `depth` layers."""
        effects = self.readout.observables(self.qubits_out)
        for layer in reversed(self.layers[depth:]):
            effects = layer.pull_back(effects)
        return effects

    def prepare(
        self, inputs: AbstractInputs, features: Array | None, batch: int | None = None
    ) -> AbstractBatch:
        if self.reuploads and features is None:
            raise ValueError(
                "A re-uploading model needs each sample's `features`, "
                "as in `Dataset(states, labels, features=X)`."
            )
        features = features if self.reuploads else None
        if self.gives_states and (forward := forward_batch(self.layers, inputs)):
            return forward
        vectors, size = inputs.vectors(), batch or len(inputs)
        if vectors is not None and (depth := vector_depth(self.layers, size, features)):
            return ChainBatch(vectors, features, depth)
        if self.reuploads:
            return ReuploadBatch(_states_or_estimates(inputs), features)
        if vectors is not None and self.layers[0].prefers_vectors(size):
            return VectorBatch(vectors)
        return TwirledBatch(inputs.twirled(self.commutant))

    def layered(self, data: Dataset) -> tuple[Self, float]:
        self.require("layerwise certificate", data)
        return self, 1.0

    def calibrated(self, values: Array) -> Array:
        if self._ties is None:
            return super().calibrated(values)
        gain, bias = self._ties.applied(self.gain, self.bias)
        return values * gain[None] + bias[None]

    def _reading(self, data: Dataset) -> Self:
        if data.target_states is not None and self.schema is None:
            return self._as_channel()
        if data.targets is None or self.schema is not None or self.classes is None:
            return self
        if (count := data.targets[0].size) > self.qubits_out:
            raise ValueError(
                f"{count} targets need as many output qubits, but the last layer has "
                f"{self.qubits_out}."
            )
        if self.classes != self._usual_classes:
            warn(
                "The model's `classes` has no effect, since the data has real-valued targets.",
                ModelWarning,
            )
        rep, ties = self.layers[-1].rep_out, None
        if rep is not None and not rep.is_trivial:
            ties = Ties.of(rep, ValueReadout(count).observables(self.qubits_out))
        return self.with_fields(classes=None, gain=np.ones(count), bias=np.zeros(count), _ties=ties)

    def aligned(self, data: Dataset, name: str = "data") -> Dataset:
        data = super().aligned(data, name)
        if self.stride is not None:
            return data.with_inputs(self._window.over(data.inputs))
        if data.qubits != self.qubits_in:
            raise ValueError(
                f"`{name}` holds states of {data.qubits} qubits, "
                f"but the model takes {self.qubits_in}."
            )
        return data

    @property
    def seen(self) -> tuple[Fingerprints, ...]:
        samples = [one for layer in self.layers for one in layer.seen]
        return distinct([*samples, *super().seen])

    def fingerprints(self, data: Dataset) -> Fingerprints:
        features = data.features if self.reuploads else None
        commutant = self.layers[0].commutants[0] if self.gives_states else self.commutant
        return Fingerprints.of("training", commutant, data.inputs, features, data.digest)

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        layers = tuple(layer.with_fresh_parameters(rng) for layer in self.layers)
        return self._uncalibrated().with_fields(layers=layers)

    def outputs_under(self, action: Action, samples: Any) -> Iterator[np.ndarray]:
        return layer_outputs_under(self, action, self._conformed(samples))

    def averaged(self, action: Action) -> Self:
        if not self.mirror:  # A mirrored window would meet each cell's action in reverse.
            action = dataclasses.replace(action, rep=self.on_input(action.rep))
        return self.with_fields(layers=averaged_layers(self, action))

    def with_valid_parameters(self) -> Self:
        layers = tuple(layer.with_valid_parameters() for layer in self.layers)
        given: Any = self.gain, self.bias
        gain, bias = given
        # Tied values stay as they are, bit for bit, since they may lie on a grid.
        if self._ties and not np.allclose(tied := self._ties.applied(*given), given, ROUNDING, 0):
            gain, bias = tied
        return self.with_fields(layers=layers, gain=gain, bias=bias)

    def to_record(self) -> Record:
        return {
            "layers": [layer.tagged_record() for layer in self.layers],
            "windows": {"stride": self.stride, "ring": self.ring, "mirror": self.mirror},
            "ties": self._ties and np.array(dataclasses.astuple(self._ties)),
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        layers = [AbstractLayer.from_tagged_record(one, functions) for one in record["layers"]]
        model = cls(layers, record["classes"], **record.get("windows", {}))
        own = {name: record[name] for name in ("classes", "gain", "bias")}
        ties = None if record.get("ties") is None else Ties.from_arrays(*record["ties"])
        return model.with_fields(**own, _ties=ties)

    def _marked(self, samples: tuple[Fingerprints, ...]) -> Self:
        return self.with_fields(layers=tuple(layer.having_seen(samples) for layer in self.layers))

    def _block_layers(self) -> list[AbstractLayer]:
        """The first layers, as far as the effects that each receives surely lie in its space."""
        chain: list[AbstractLayer] = []
        for layer in () if self.reuploads else self.layers:
            if chain and chain[-1].commutants[1] != layer.commutants[0]:
                break
            chain.append(layer)
        while chain and (last := chain[-1].commutants[1]).decomposition is not None:
            if len(chain) == len(self.layers) and is_invariant(self.readout, last):
                break
            chain.pop()
        return chain

    def _checked_scores(self, states: Any, features: Any) -> Array:
        if not is_traced(self):
            require_concrete(self)
        if features is not None and not self.reuploads:
            warn("`features` has no effect: the model re-uploads nothing.", ModelWarning)
        if self.schema is not None:
            features = self.schema.conformed(features)
        states = self._conformed(states)
        if isinstance(states, Dataset):
            features = states.features if features is None else features
        dim = 2**self.qubits_in
        if not is_traced(states):
            inputs = self.inputs_of(states)
        elif self.stride is not None:
            raise TypeError(
                "Windows are averaged outside JAX, so the chains cannot be traced. Let the "
                "function that you transform close over them."
            )
        elif states.shape[1:] in ((dim,), (dim, dim)):
            inputs = DenseStates(widen(states))
        else:
            raise ValueError(
                f"`states` must have shape (N, {dim}) or (N, {dim}, {dim}), not {states.shape}."
            )
        if self.schema is not None:
            self.schema.check_length(inputs)
        if features is not None and not is_traced(features):
            features = check_features(features)
        if features is not None and len(features) != len(inputs):
            raise ValueError(f"`features` has {len(features)} rows for {len(inputs)} states.")
        return self.scores(self.prepare(inputs, features))


def _states_or_estimates(inputs: AbstractInputs) -> Array:
    """The output is linear in the state, so the estimate from a shadow serves as well."""
    if inputs.snapshots is None:
        return inputs.dense()
    return Window(inputs.qubits, 1, False, False).over(inputs).dense()


def _declared_moves(layers: tuple[AbstractLayer, ...], classes: int) -> Any:
    """How the effects move, if one group acts on every register and permutes the classes."""
    reps: list[Any] = [rep for layer in layers for rep in (layer.rep_in, layer.rep_out)]
    if any(rep is None or rep.is_trivial for rep in reps):
        return None
    if not all(map(acts_alike, reps[1::2], reps[2::2])):
        return None
    action = reps[-1].class_action
    if action is None and reps[-1].dim <= _MOST_OUTCOMES:
        action = action_on_outcomes(reps[-1], np.arange(reps[-1].dim) % classes)
    # A first layer that keeps to a part of all operators, as a `PauliReadout` does, stands alone.
    space, everything = layers[0].commutant_under(None), Commutant(layers[0].qubits_in)
    if action is None or (space != everything and len(layers) > 1):
        return None
    return class_moves(space if space == everything else layers[0].commutants[0], reps[0], action)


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
    joined: list[AbstractLayer] = []
    for layer, after in itertools.zip_longest(layers, layers[1:]):
        joined.append(layer.between(joined[-1] if joined else None, after))
    return tuple(joined)
