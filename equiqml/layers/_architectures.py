"""The layers of the dynamic PQC and the QCNN of arXiv 2603.22964, on any number of qubits."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from equiqml._core import Array
from equiqml.layers._circuit_layer import BuiltLayer, CircuitLayer

Pairs = tuple[tuple[int, int], ...]

# The shared two-qubit gate in time order: (gate, which wires of the pair, which of the 15 angles).
CONV = (
    ("Rot", (0,), (0, 1, 2)),
    ("Rot", (1,), (3, 4, 5)),
    ("CNOT", (1, 0), ()),
    ("RZ", (0,), (6,)),
    ("RY", (1,), (7,)),
    ("CNOT", (0, 1), ()),
    ("RY", (1,), (8,)),
    ("CNOT", (1, 0), ()),
    ("Rot", (0,), (9, 10, 11)),
    ("Rot", (1,), (12, 13, 14)),
)


@dataclasses.dataclass(frozen=True)
class DynamicPQC:
    qubits: int

    @property
    def pairs(self) -> Pairs:
        return _brick_wall(self.qubits)

    def __call__(self, params: Mapping[str, Array]) -> None:
        _dynamic_operations(params["dyn"])
        _convolve(params["conv"], self.pairs)


@dataclasses.dataclass(frozen=True)
class _QCNNBlock:
    qubits: int
    pairs: Pairs

    @property
    def pools(self) -> Pairs:
        return _pools(self.qubits)

    def __call__(self, params: Mapping[str, Array]) -> None:
        import pennylane as qml

        _convolve(params["conv"], self.pairs)
        _dynamic_operations(params.get("dyn", ()))
        for target, control in self.pools:
            qml.CRot(*params["pool"], wires=[control, target])


class DynamicPQCLayer(BuiltLayer):
    """The one layer of `dynamic_pqc`."""

    record_kind: ClassVar[str] = "dynamic-pqc"
    _function: ClassVar[Callable[..., Any]] = DynamicPQC

    __init__ = CircuitLayer.__init__


class QCNNLayer(BuiltLayer):
    """One layer of `qcnn`."""

    record_kind: ClassVar[str] = "qcnn"
    _function: ClassVar[Callable[..., Any]] = _QCNNBlock

    __init__ = CircuitLayer.__init__

    def with_conv_pairs(self, pairs: Sequence[Sequence[int]]) -> "QCNNLayer":
        """The same parameters, with the shared gate on other pairs of the layer's own wires."""
        block = _QCNNBlock(self.qubits_in, tuple((a, b) for a, b in pairs))
        return QCNNLayer(block, self.params, self.wires, self.keep)


def dynamic_pqc_layer(width: int, params: Mapping[str, Array], readout: int) -> DynamicPQCLayer:
    read = range((width - readout) // 2, (width + readout) // 2)
    # Outcome b is class b mod K, so the middle wires, which are read, go last.
    keep = [*(wire for wire in range(width) if wire not in read), *read]
    return DynamicPQCLayer(DynamicPQC(width), params, range(width), keep)


def qcnn_layer(width: int, params: Mapping[str, Array]) -> QCNNLayer:
    ring = _brick_wall(width) + (((width - 1, 0),) if width > 2 else ())
    dropped = {control for _, control in _pools(width)}
    keep = [wire for wire in range(width) if wire not in dropped]
    return QCNNLayer(_QCNNBlock(width, ring), params, range(width), keep)


def _brick_wall(qubits: int) -> Pairs:
    return tuple((wire, wire + 1) for start in (0, 1) for wire in range(start, qubits - 1, 2))


def _pools(qubits: int) -> Pairs:
    """(target, discarded control). On an odd register the last wire controls the two before it."""
    paired = qubits - 3 * (qubits % 2)
    last = ((qubits - 3, qubits - 1), (qubits - 2, qubits - 1)) if qubits % 2 else ()
    return tuple((wire, wire + 1) for wire in range(0, paired, 2)) + last


def _convolve(angles: Array, pairs: Pairs) -> None:
    import pennylane as qml

    numbers = list(angles)
    for pair in pairs:
        for name, sides, used in CONV:
            getattr(qml, name)(*(numbers[i] for i in used), wires=[pair[side] for side in sides])


def _dynamic_operations(angles: Array) -> None:
    """`angles` has shape (rounds, wires, 3). One ancilla serves them all."""
    import pennylane as qml

    for one_round in angles:
        for wire, (theta, phi, psi) in enumerate(one_round):
            qml.RX(theta, "ancilla")
            outcome = qml.measure("ancilla", reset=True)
            qml.cond(outcome, qml.Rot)(-psi, 2 * phi, psi, wires=wire)
