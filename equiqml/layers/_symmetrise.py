"""Shallow equivariant circuits, by twirling the generators of a gate set."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from equiqml._core import Array, check_count
from equiqml.layers._circuit_layer import BuiltLayer
from equiqml.layers._pauli_sums import PauliSum, is_parallel, rotate, twirled
from groups import (
    Group,
    ModelWarning,
    Representation,
    SymmetryWarning,
    label_each,
    representation_of,
    warn,
)


def symmetrised_ansatz(
    rep: Group | Representation,
    generators: Iterable[Any],
    *,
    depth: int = 1,
    keep: Iterable[int] = (),
    readout: Iterable[Any] = (),
    seed: int = 0,
) -> "SymmetrisedLayer":
    """An equivariant `CircuitLayer`: `depth` rounds of exp(−iθH/2), for each twirled generator H.

    Twirled terms that commute become one Pauli rotation each. Those that do not become their exact
    exponential, one matrix on their wires. A generator whose twirl vanishes, or repeats an earlier
    one, is left out, with a warning unless it only repeats the gate just before it.

    With `keep` or `readout` the output is invariant, so `certify` can use the symmetry. With
    neither, every wire is kept and `rep` acts on the output too, ready for an `EquivariantLayer`.

    Args:
        rep: The symmetry of the wires 0, 1, ….
        generators: Pauli strings such as "ZZI", weighted sums such as {"XXI": 1, "YYI": 1}, or
            PennyLane observables.
        depth: The number of rounds, each with angles of its own.
        keep: Output wires, which the group must leave alone.
        readout: Observables in the same forms, each twirled and read onto an output wire of its
            own, after those of `keep`. That wire gives 0 with probability ⟨1 + sin(πO/2)⟩/2, where
            O is scaled so that its absolute weights sum to 1. An offset and the factor π/2 train.
        seed: Draws the angles, uniformly from [0, 1).

    >>> layer = eq.symmetrised_ansatz(eq.cyclic(3).natural(), ["XII", "ZZI"], readout=["ZII"])
    >>> layer
    SymmetrisedLayer(3 → 1 qubits, 4 parameters)
    >>> list(layer.generators[1])
    ['ZZI', 'ZIZ', 'IZZ']
    """
    rep = representation_of(rep, "rep")
    depth, rng = check_count("depth", depth), np.random.default_rng(check_count("seed", seed, 0))
    ansatz = _Ansatz(rep.qubits, _distinct_twirls(rep, generators), _observables(rep, readout))
    params = {"angles": rng.random((depth, len(ansatz.generators)))}
    if ansatz.observables:
        params["readout"] = np.zeros((len(ansatz.observables), 2))
    outputs = [*_invariant_wires(rep, keep), *ansatz.ancillas]
    rep_out = rep.group.trivial(len(outputs)) if outputs else rep
    wires, kept = range(rep.qubits), outputs or None
    return SymmetrisedLayer(ansatz, params, wires, kept, rep_in=rep, rep_out=rep_out)  # type: ignore[arg-type, call-arg]


@dataclasses.dataclass(frozen=True)
class _Ansatz:
    qubits: int
    generators: tuple[PauliSum, ...]
    observables: tuple[PauliSum, ...]

    @property
    def ancillas(self) -> range:
        return range(self.qubits, self.qubits + len(self.observables))

    def __call__(self, params: Mapping[str, Array]) -> None:
        import pennylane as qml

        wires = range(self.qubits)
        for angles in params["angles"]:
            for angle, generator in zip(angles, self.generators, strict=True):
                rotate(angle, generator, wires)
        for ancilla, observable, (offset, gain) in zip(
            self.ancillas, self.observables, params.get("readout", ()), strict=True
        ):
            qml.RY(np.pi / 2 + offset, ancilla)
            coupling = tuple((word + "Y", weight) for word, weight in observable)
            scale = sum(abs(weight) for _, weight in observable)
            rotate(-(np.pi / 2 + gain) / scale, coupling, [*wires, ancilla])


class SymmetrisedLayer(BuiltLayer):
    """What `symmetrised_ansatz` builds."""

    record_kind: ClassVar[str] = "symmetrised"
    _function: ClassVar[Callable[..., Any]] = _Ansatz

    @property
    def generators(self) -> list[dict[str, float]]:
        """The twirled generators as Pauli strings with weights, one for each angle of a round."""
        ansatz: Any = self.qfunc
        return [dict(generator) for generator in ansatz.generators]


def _distinct_twirls(rep: Representation, generators: Iterable[Any]) -> tuple[PauliSum, ...]:
    distinct: list[PauliSum] = []
    left_out = []
    for label, generator in label_each("generators", generators).items():
        terms = twirled(rep, label, generator)
        if terms and not any(is_parallel(terms, earlier) for earlier in distinct):
            distinct.append(terms)
        elif not (terms and is_parallel(terms, distinct[-1])):
            left_out.append(f"`{label}`")
    if not distinct:
        raise ValueError(
            f"No operator in `generators` survives the twirl over {rep.group.name}, so the circuit "
            "would have no gates. Add generators on two wires, such as ZZ."
        )
    if left_out:
        warn(
            f"The circuit has no gate for {', '.join(left_out)}: the twirl over {rep.group.name} "
            "vanishes or repeats an earlier one. To repeat gates, raise `depth`.",
            SymmetryWarning,
        )
    return tuple(distinct)


def _observables(rep: Representation, readout: Iterable[Any]) -> tuple[PauliSum, ...]:
    twirls = {
        name: twirled(rep, name, item) for name, item in label_each("readout", readout).items()
    }
    for label, terms in twirls.items():
        if not terms:
            raise ValueError(
                f"`{label}` twirls to a multiple of the identity over {rep.group.name}, so it "
                "would tell no states apart. Choose an observable with an invariant part."
            )
    return tuple(twirls.values())


def _invariant_wires(rep: Representation, keep: Iterable[int]) -> list[int]:
    if isinstance(keep, set | frozenset) and len(keep) > 1:
        warn(
            "`keep` is a set, but the order of the output wires matters. Pass a list.", ModelWarning
        )
    wires = [check_count(label, wire, 0) for label, wire in label_each("keep", keep).items()]
    for wire in wires:
        if wire >= rep.qubits:
            raise ValueError(f"`keep` names wire {wire}, but `rep` has {rep.qubits} wires.")
        for letter in "XZ":
            word = ("I" * wire + letter).ljust(rep.qubits, "I")
            if not is_parallel(twirled(rep, "keep", word), ((word, 1.0),)):
                raise ValueError(
                    f"`keep` names wire {wire}, on which {rep.group.name} acts, so the output "
                    "would not be invariant. Use `readout`, or keep every wire and add an "
                    "EquivariantLayer."
                )
    return wires
