"""What every layer offers."""

import abc
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import equinox as eqx
import jax
import numpy as np

from equiqml._core import (
    SINGLE_PRECISION,
    Array,
    Record,
    assemble,
    double_precision,
    is_traced,
    namespace,
    record_kinds,
    widen,
)
from equiqml.algebra import Blocks, Commutant
from equiqml.channels import Channel
from equiqml.data import Fingerprints
from groups import LayerDecomposition, Representation, decompose, require_memory

# What a class may compute its own way. A subclass that replaces `pull_back` is another channel,
# so it inherits none of them.
_SHORTCUTS = (
    "push_forward",
    "to_choi",
    "frobenius_sq",
    "prefers_vectors",
    "as_program",
    "block_form",
    "commutants",
    "pull_back_blocks",
    "commutant_under",
    "weight_orbits",
    "model_kind",
    "tiling",
    "reachable_outcomes",
)


class BlockForm(Protocol):
    """A layer that is equivariant by construction, and works on the blocks of a commutant."""

    @property
    def irreps(self) -> LayerDecomposition: ...

    @property
    def blocks(self) -> tuple[Array, ...]: ...

    @property
    def commutants(self) -> tuple[Commutant, Commutant]: ...


@dataclasses.dataclass(frozen=True)
class _Memory:
    """Samples in a static field. All memories are equal, so training changes no kind of pytree."""

    samples: tuple[Fingerprints, ...] = dataclasses.field(default=(), compare=False)


class Tiling(NamedTuple):
    """A layer as `copies` of another side by side, after `drop` wires are discarded at each end."""

    layer: "AbstractLayer"
    copies: int = 1
    drop: int = 0


class AbstractLayer(eqx.Module):
    """A trainable channel φ from `qubits_in` to `qubits_out` qubits.

    A subclass needs its parameters as real arrays, those two sizes and `pull_back`, written with
    `jax.numpy`. Any value of the parameters must give a channel. It then trains, and gets every
    bound and export. Methods return float64 NumPy arrays on concrete values.

    >>> import jax.numpy as jnp
    >>> class Rotation(eq.AbstractLayer):
    ...     angle: np.ndarray
    ...     qubits_in = qubits_out = 1
    ...     def pull_back(self, effects):
    ...         c, s = jnp.cos(self.angle / 2), jnp.sin(self.angle / 2)
    ...         gate = jnp.array([[c, -s], [s, c]])
    ...         return gate.T @ effects @ gate
    >>> eq.Model([Rotation(np.array(np.pi))]).predict([[1, 0]])
    array([1])
    """

    # The layer's name in a model file. It never changes.
    record_kind: ClassVar[str]
    # True for an encoder, whose `push_forward` also takes each sample's features.
    reads_features: ClassVar[bool] = False
    # In the table of what combines, the kind of a model that begins with this layer.
    model_kind: ClassVar[str] = "layers"

    qubits_in: eqx.AbstractVar[int]
    qubits_out: eqx.AbstractVar[int]
    # What it was trained on, which goes with it through copies, pickles and `jax.tree.map`.
    _memory: _Memory = eqx.field(static=True, default=_Memory(), kw_only=True, repr=False)

    def __new__(cls, *args: Any, **options: Any) -> Self:
        layer = super().__new__(cls)
        vars(layer)["_memory"] = _Memory()  # A subclass's own `__init__` knows nothing of it.
        return layer

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("equiqml."):
            _adopt(cls)

    @property
    def rep_in(self) -> Representation | None:
        """The symmetry of the input register that the layer is built to respect, if any."""
        return None

    @property
    def rep_out(self) -> Representation | None:
        """How that symmetry acts on the output register."""
        return None

    @property
    def parameter_count(self) -> int:
        """The number of real parameters."""
        return sum(np.size(leaf) for leaf in jax.tree.leaves(self))

    @abc.abstractmethod
    def pull_back(self, effects: Array) -> Array:
        """φ†(M) for Hermitian operators: (K, d_out, d_out) to (K, d_in, d_in)."""

    def push_forward(self, states: Array) -> Array:
        """φ(ρ) for density matrices: (N, d_in, d_in) to (N, d_out, d_out)."""
        d_in, d_out = 2**self.qubits_in, 2**self.qubits_out
        choi = self.to_choi().reshape(d_in, d_out, d_in, d_out)
        return namespace(self, states).tensordot(widen(states), choi, axes=((1, 2), (0, 2)))

    def channel(self) -> Channel:
        """The layer at its present parameters, as a `Channel`."""
        return Channel.from_choi(self.to_choi(), dims=(2**self.qubits_in, 2**self.qubits_out))

    def to_choi(self) -> Array:
        """J, input factor first. Raises `TooLargeError` before taking too much memory."""
        d_in, d_out = 2**self.qubits_in, 2**self.qubits_out
        require_memory(f"The Choi matrix of {type(self).__name__}", (max(d_in, d_out) * d_out) ** 2)
        choi = pulled_units(self).transpose(3, 0, 2, 1).reshape(d_in * d_out, -1)
        if not is_traced(choi):
            Channel.from_choi(choi, dims=(d_in, d_out))  # the layer-wise bounds need a channel
        return choi

    def frobenius_sq(self) -> Array:
        """‖J − I/d_out‖_F² = Tr J² − d_in/d_out."""
        choi = self.to_choi()
        weights = choi - np.eye(len(choi)) / 2**self.qubits_out
        return (weights.real**2 + weights.imag**2).sum()

    def block_form(self) -> BlockForm | None:
        """The layer as blocks W_λ, if it is equivariant whatever its parameters."""
        return None

    @property
    def reachable_outcomes(self) -> int:
        """How many basis states of the output register can occur, from the first."""
        return 2**self.qubits_out

    @property
    def commutants(self) -> tuple[Commutant, Commutant]:
        """Spaces on the input and the output: it pulls the second back into the first."""
        return Commutant(self.qubits_in), Commutant(self.qubits_out)

    def pull_back_blocks(self, effects: Blocks) -> Blocks:
        """`pull_back`, on the blocks of `commutants`."""
        return (self.pull_back(effects[0][:, 0])[:, None],)

    def commutant_under(self, rep: Representation | None) -> Commutant:
        """All effects of a layer of this sort that commute with `rep`, or all of them."""
        return Commutant(self.qubits_in) if rep is None else Commutant.of(decompose(rep))

    def weight_orbits(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The PTM's W with one column for each orbit of input strings, and the orbits' exact sizes.

        None unless the PTM is constant on orbits that are known without it.
        """
        return None

    @property
    def tiling(self) -> Tiling:
        return Tiling(self)

    @property
    def parts(self) -> tuple["AbstractLayer", ...]:
        """The layer itself, and every layer within it."""
        return (self,)

    def between(self, before: "AbstractLayer | None", after: "AbstractLayer | None") -> Self:
        """The same layer, in its neighbours' representations and bases where it may choose."""
        return self

    def as_program(self) -> tuple[Any, Any] | None:
        """The engine's `Program` and its argument, if the layer is a quantum function."""
        return None

    def prefers_vectors(self, samples: int) -> bool:
        """Whether `vector_expectations` on this many state vectors is cheaper than `pull_back`."""
        return False

    def vector_expectations(self, effects: Array, vectors: Array) -> Array:
        """(N, K): ⟨ψ|φ†(M_k)|ψ⟩ for state vectors of shape (N, d_in)."""
        raise NotImplementedError

    def with_valid_parameters(self) -> Self:
        """The same layer, with parameters that training pushed out of range moved back."""
        return self

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        """The same architecture, with random parameters that owe nothing to the present ones.

        The certificate with a learned prior rests on that.
        """
        return jax.tree.map(lambda leaf: rng.standard_normal(np.shape(leaf)), self)

    @property
    def seen(self) -> list[Fingerprints]:
        """Every sample that this layer, or a layer within it, was trained on."""
        parts = jax.tree.leaves(vars(self), is_leaf=_is_layer)
        return [*self._memory.samples, *(s for p in filter(_is_layer, parts) for s in p.seen)]

    def having_seen(self, samples: tuple[Fingerprints, ...]) -> Self:
        """The same layer, known to depend on these samples and no others."""
        parts = jax.tree.map(
            lambda part: part.having_seen(samples) if _is_layer(part) else part,
            {name: part for name, part in vars(self).items() if _holds_layers(part)},
            is_leaf=_is_layer,
        )
        return assemble(type(self), **vars(self) | parts | {"_memory": _Memory(samples)})

    def to_record(self) -> Record:
        """Everything needed to rebuild the layer, except a user's own quantum functions."""
        raise NotImplementedError

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        """Undo `to_record`. A layer made from a user's function takes the next of `functions`."""
        raise NotImplementedError

    def tagged_record(self) -> Record:
        return {"kind": self.record_kind, "state": self.to_record()}

    @staticmethod
    def from_tagged_record(record: Record, functions: Iterator[Callable[..., Any]]) -> Any:
        return record_kinds(AbstractLayer)[record["kind"]].from_record(record["state"], functions)


def pulled_units(layer: AbstractLayer) -> Array:
    """φ†(|b⟩⟨a|) at [a, b]: (d_out, d_out, d_in, d_in)."""
    d_in, d_out = 2**layer.qubits_in, 2**layer.qubits_out
    # The H_ab = ½(1 + i)|a⟩⟨b| + h.c. are Hermitian, and |b⟩⟨a| = ½(1 + i)H_ab + ½(1 − i)H_ba.
    half = (1 + 1j) / 2 * np.eye(d_out**2).reshape(-1, d_out, d_out)
    pulled = layer.pull_back(half + half.conj().mT).reshape(d_out, d_out, d_in, d_in)
    return (1 + 1j) / 2 * pulled + (1 - 1j) / 2 * pulled.swapaxes(0, 1)


def _is_layer(part: Any) -> bool:
    return isinstance(part, AbstractLayer)


def _holds_layers(part: Any) -> bool:
    return any(map(_is_layer, jax.tree.leaves(part, is_leaf=_is_layer)))


def _adopt(cls: Any) -> None:
    """Spare a user's subclass the conventions that the library's own layers follow by hand."""
    for name, annotation in inspect.get_annotations(cls).items():
        value = vars(cls).get(name, dataclasses.MISSING)
        is_size = name in ("qubits_in", "qubits_out") and "ClassVar" not in str(annotation)
        is_setting = annotation in (int, bool, str, "int", "bool", "str")
        if (is_size or is_setting) and not isinstance(value, dataclasses.Field | property):
            setattr(cls, name, eqx.field(static=True, default=value))
    owner = next(base for base in cls.__mro__ if "pull_back" in vars(base))
    if owner.__module__.startswith("equiqml.") or (
        issubclass(owner, AbstractLayer) and owner != cls
    ):
        return
    cls.pull_back = _checked(owner.pull_back)
    for name in _SHORTCUTS:
        if name not in vars(cls):
            setattr(cls, name, vars(AbstractLayer)[name])
    # A subclass may hold more parameters than its parent knows of.
    if cls.with_fresh_parameters.__module__.startswith("equiqml.") and inspect.get_annotations(cls):
        cls.with_fresh_parameters = AbstractLayer.with_fresh_parameters


def _checked(pull_back: Callable[[Any, Array], Array]) -> Callable[[Any, Array], Array]:
    """A user's `pull_back` in double precision, refused if it is plainly no channel's."""

    @double_precision
    def evaluate(layer: AbstractLayer, effects: Array) -> Array:
        pulled = jax.numpy.asarray(pull_back(*jax.tree.map(jax.numpy.asarray, (layer, effects))))
        if pulled.shape != (expected := (len(effects), *(2**layer.qubits_in,) * 2)):
            raise ValueError(
                f"`{type(layer).__name__}.pull_back` must return the shape {expected}, "
                f"but gave {pulled.shape}."
            )
        return pulled

    @functools.wraps(pull_back)
    def checked(layer: AbstractLayer, effects: Array) -> Array:
        if not is_traced(layer, effects):
            image = evaluate(layer, np.eye(2**layer.qubits_out)[None])[0]
            if not (miss := np.abs(image - np.eye(len(image))).max()) < SINGLE_PRECISION:
                raise ValueError(
                    f"`{type(layer).__name__}.pull_back` is off the identity by {miss:.3g} on the "
                    "identity, so the layer does not preserve the trace. It must give Σ K† M K."
                )
        return evaluate(layer, effects)

    return checked


def require_channel(channel: Any) -> Channel:
    if not isinstance(channel, Channel):
        raise TypeError(
            f"`channel` must be a Channel, but got {type(channel).__name__}. "
            "Make one with `Channel.from_kraus` or `Channel.from_choi`."
        )
    return channel
