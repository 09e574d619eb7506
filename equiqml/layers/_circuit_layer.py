"""A user's parameterised quantum function as a layer."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np

from equiqml._core import Array, Record, assemble, widen
from equiqml.algebra import ptm_to_choi
from equiqml.engine import Program
from equiqml.layers import _circuit_records as records
from equiqml.layers._circuit_chain import chain_expectations, is_cheaper_on_vectors, trimmed
from equiqml.layers._layer import AbstractLayer
from equiqml.layers._parameters import checked_parameters
from groups import Group, Representation, representation_of

_DRAWS = 50


class AbstractProgramLayer(AbstractLayer):
    """A layer made from a quantum function."""

    qubits_in: int = eqx.field(static=True)
    qubits_out: int = eqx.field(static=True)
    program: Program = eqx.field(static=True)

    @property
    def qfunc(self) -> Callable[[Any], Any]:
        """The quantum function, which a QNode can call."""
        return self.program.qfunc

    @property
    def wires(self) -> tuple[Hashable, ...]:
        """The labels of the input wires."""
        return self.program.wires

    def as_program(self) -> tuple[Program, Any] | None:
        # A subclass with a `push_forward` of its own may be another channel.
        if self.reads_features and not self.push_forward.__module__.startswith("equiqml."):
            return None
        return self.program.current(), None if self.reads_features else self.params  # type: ignore[attr-defined]


class CircuitLayer(AbstractProgramLayer):
    """The channel of a PennyLane quantum function `qfunc(params)`, with `params` trainable.

    The function may use templates, noise channels, mid-circuit measurements and `qml.cond`.
    Compute with `params` through `jax.numpy` or `qml.math`, so that JAX can trace it.

    Args:
        qfunc: Applies the gates. It may be a QNode.
        params: An array of real numbers, or a pytree of such arrays.
        wires: The input wires, most significant first. Any other wire starts in |0⟩.
        keep: The output wires, most significant first. The rest are discarded. By default they are
            those that `qfunc` measures, as in `return qml.expval(qml.Z(0))`, or else `wires`.
        fixed: By name, the arrays that `qfunc` reads from defaults, closures or globals and that
            were chosen before the data. A certificate that counts parameters asks for that.
        rep_in: A symmetry that the circuit respects, as it acts on `wires`. Every bound verifies
            that before it counts on it.
        rep_out: How it acts on `keep`: by default as on `wires` if they are as many, and else
            trivially.

    >>> import pennylane as qml
    >>> def pool(params):
    ...     qml.IsingXX(params[0], ["a", "b"])
    ...     qml.cond(qml.measure("a"), qml.RY)(params[1], "b")
    >>> eq.CircuitLayer(pool, [0.3, 0.7], wires=["a", "b"], keep=["b"])
    CircuitLayer(pool, 2 → 1 qubits, 2 parameters)
    """

    record_kind: ClassVar[str] = "circuit"

    params: Any
    _reps: tuple[Representation, ...] = eqx.field(static=True, default=())

    def __init__(
        self,
        qfunc: Callable[[Any], Any],
        params: Any,
        wires: Iterable[Hashable],
        keep: Iterable[Hashable] | None = None,
        *,
        fixed: Mapping[str, Any] | None = None,
        rep_in: Group | Representation | None = None,
        rep_out: Group | Representation | None = None,
    ) -> None:
        self.params = checked_parameters("params", params)
        self.program = _read(qfunc, self.params, wires, keep, strict=True).declaring(fixed)
        self.qubits_in, self.qubits_out = len(self.wires), len(self.keep)
        self._reps = _checked_reps(rep_in, rep_out, self.qubits_in, self.qubits_out)

    @property
    def rep_in(self) -> Representation | None:
        return self._reps[0] if self._reps else None

    @property
    def rep_out(self) -> Representation | None:
        return self._reps[1] if self._reps else None

    @property
    def keep(self) -> tuple[Hashable, ...]:
        """The labels of the output wires."""
        return self.program.keep

    def pull_back(self, effects: Array) -> Array:
        effects, read = trimmed(check_operators("effects", effects, self.qubits_out))
        return self.program.pull_back(self.params, effects, read)

    def push_forward(self, states: Array) -> Array:
        return self.program.push_forward(
            self.params, check_operators("states", states, self.qubits_in)
        )

    def __repr__(self) -> str:
        return f"CircuitLayer({records.function_name(self.qfunc)}, {self._summary()})"

    def _summary(self) -> str:
        return f"{self.qubits_in} → {self.qubits_out} qubits, {self.parameter_count} parameters"

    def prefers_vectors(self, samples: int) -> bool:
        """Whether to simulate this many state vectors rather than pull the effects back."""
        wires = self.program.unitary_wires
        return wires is not None and is_cheaper_on_vectors(samples, wires, self.qubits_in)

    def vector_expectations(self, effects: Array, vectors: Array) -> Array:
        """⟨ψ|φ†(M_k)|ψ⟩ for (N, d_in) state vectors, where `prefers_vectors` holds."""
        return chain_expectations([self], effects, vectors)

    def to_choi(self) -> Array:
        return ptm_to_choi(self.program.ptm(self.params), (2**self.qubits_in, 2**self.qubits_out))

    def frobenius_sq(self) -> Array:
        return self.program.frobenius_sq(self.params)

    def _with_params(self, params: Any) -> Self:
        return jax.tree.unflatten(jax.tree.structure(self), jax.tree.leaves(params))

    def with_valid_parameters(self) -> Self:
        """The same layer, with any noise probability that training took out of range put back."""
        params = self.program.into_range(self.params)
        return self if params is self.params else self._with_params(params)

    def with_fresh_parameters(self, rng: np.random.Generator) -> Self:
        for _ in range(_DRAWS):
            drawn = jax.tree.map(lambda leaf: rng.random(np.shape(leaf)), self.params)
            layer = self._with_params(drawn).with_valid_parameters()
            if (fault := self.program.fault(layer.params)) is None:
                return layer
        raise ValueError(
            f"Fresh parameters are needed, but {_DRAWS} random draws gave no valid channel: "
            f"{fault} Write the function so that any real parameters are valid."
        )

    def _fingerprint(self) -> np.ndarray:
        effect, vectors = records.probes(self.qubits_in, self.qubits_out)
        if self.prefers_vectors(len(vectors)):
            return self.vector_expectations(effect, vectors)[:, 0]
        return (vectors.conj() @ self.pull_back(effect)[0] * vectors).sum(1).real

    def to_record(self) -> Record:
        return {
            "function": records.function_name(self.qfunc),
            "arguments": records.pack([self.params, self.wires, self.keep]),
            "fingerprint": self._fingerprint(),
            "declared": sorted(self.program.declared),
            "reps": [rep.to_record() for rep in self._reps],
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        qfunc = records.next_function(functions, record)
        params, wires, keep = records.unpack(record["arguments"])
        params = checked_parameters("params", params)
        # A saved model must open, so what can be a warning is one.
        program = _read(qfunc, params, wires, keep, strict=False)
        program = program.declaring(None, record.get("declared", ()))
        sizes = {"qubits_in": len(wires), "qubits_out": len(keep)}
        reps = tuple(map(Representation.from_record, record.get("reps", ())))
        layer = assemble(cls, params=params, program=program, _reps=reps, **sizes)
        records.check_fingerprint(layer._fingerprint(), record)
        return layer


class BuiltLayer(CircuitLayer):
    """A layer whose quantum function is a frozen dataclass of plain values, of type `_function`."""

    record_kind: ClassVar[str] = "built-circuit"
    _function: ClassVar[Callable[..., Any]]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._summary()})"

    def to_record(self) -> Record:
        function: Any = self.qfunc
        return {
            "structure": records.pack(dataclasses.astuple(function)),
            "arguments": records.pack([self.params, self.wires, self.keep]),
            "reps": [rep.to_record() for rep in self._reps],
        }

    @classmethod
    def from_record(cls, record: Record, functions: Iterator[Callable[..., Any]]) -> Self:
        function = cls._function(*records.unpack(record["structure"]))
        reps = map(Representation.from_record, record.get("reps", ()))
        declared = dict(zip(("rep_in", "rep_out"), reps, strict=False))
        return cls(function, *records.unpack(record["arguments"]), **declared)  # type: ignore[arg-type]


def check_operators(name: str, operators: Array, qubits: int) -> Array:
    operators, dim = widen(operators), 2**qubits
    if operators.shape[1:] != (dim, dim) or len(operators) == 0:
        raise ValueError(
            f"`{name}` must be a stack of {dim}×{dim} matrices, but has shape {operators.shape}."
        )
    return operators


def _checked_reps(
    rep_in: Any, rep_out: Any, qubits_in: int, qubits_out: int
) -> tuple[Representation, ...]:
    if rep_in is None:
        if rep_out is not None:
            raise ValueError("`rep_out` needs `rep_in`, the same group's action on `wires`.")
        return ()
    rep_in = representation_of(rep_in, "rep_in")
    usual = rep_in if qubits_in == qubits_out else rep_in.group.trivial(qubits_out)
    rep_out = usual if rep_out is None else representation_of(rep_out, "rep_out")
    for name, rep, qubits in (("rep_in", rep_in, qubits_in), ("rep_out", rep_out, qubits_out)):
        if rep.dim != 2**qubits:
            raise ValueError(f"`{name}` is {rep!r}, but the circuit has {qubits} wires there.")
    rep_in.tensor(rep_out)  # refuses two different groups
    return rep_in, rep_out


def _read(qfunc: Any, params: Any, wires: Any, keep: Any, strict: bool) -> Program:
    try:
        return Program.read(qfunc, params, wires, keep, strict)
    except LookupError as error:
        raise ValueError(f"`qfunc` reads more than `params` holds: {error!r}.") from error
