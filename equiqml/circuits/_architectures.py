"""The dynamic PQC and the QCNN of arXiv 2603.22964, on any number of qubits."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from equiqml._checks import check_count
from equiqml._precision import Array, namespace
from equiqml.channels._warn import warn
from equiqml.circuits._built_layer import BuiltLayer
from equiqml.models import _circuit_engine as engine
from equiqml.models._circuit_gates import Circuit
from equiqml.models._circuit_layer import CircuitLayer
from equiqml.models._model import Model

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


def dynamic_pqc(
    qubits: int, *, classes: int = 4, params: Mapping[str, Any] | None = None, seed: int = 0
) -> Model:
    """The dynamic PQC: two dynamic operations on each wire, then a brick wall of one shared gate.

    A dynamic operation measures an ancilla that RX(θ) prepared, and on outcome 1 turns the wire by
    Rot(−ψ, 2φ, ψ). The model is one `CircuitLayer` from `qubits` to `qubits`, and reads the class
    from the middle wires. Its Frobenius norm takes time linear in `qubits`.

    Args:
        qubits: The number of wires.
        classes: The number of classes.
        params: "dyn", of shape (2, qubits, 3), holds (θ, φ, ψ); "conv", of shape (15,), the gate.
        seed: Draws the angles, uniformly from [0, 1), if `params` is not given.

    >>> eq.dynamic_pqc(6).layers[0]
    DynamicPQCLayer(6 → 6 qubits, 51 parameters)
    """
    qubits = check_count("qubits", qubits, 2)
    readout = _readout_qubits(classes, qubits)
    params = _parameters({"dyn": (2, qubits, 3), "conv": (15,)}, params, seed)
    read = range((qubits - readout) // 2, (qubits + readout) // 2)
    # Outcome b is class b mod K, so the wires that are read go last.
    keep = [*(wire for wire in range(qubits) if wire not in read), *read]
    return Model([DynamicPQCLayer(_DynamicPQC(qubits), params, range(qubits), keep)], classes)


def qcnn(
    qubits: int,
    *,
    classes: int = 4,
    dynamic: bool = True,
    params: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Model:
    """The QCNN: layers of convolution, dynamic operations and pooling, each halving the register.

    A layer applies one shared two-qubit gate around the ring, then dynamic operations as in
    `dynamic_pqc` (one a wire in the first layer, two in later ones), then pools. Layers are added
    while enough wires remain to tell the classes apart: 6 → 3 → 2 for four classes.

    Args:
        qubits: The number of wires.
        classes: The number of classes.
        dynamic: Without dynamic operations, each layer is a unitary and a partial trace, and has
            ‖W‖_F² = d_in d_out − d_in/d_out whatever its parameters.
        params: For L layers, "conv" (L, 15) and "pool" (L, 3); if `dynamic`, also "dyn1"
            (qubits, 3), and "dyn2", "dyn3", … of shape (2, that layer's input qubits, 3).
        seed: Draws the angles, uniformly from [0, 1), if `params` is not given.

    >>> [(layer.qubits_in, layer.qubits_out) for layer in eq.qcnn(6).layers]
    [(6, 3), (3, 2)]
    """
    qubits = check_count("qubits", qubits, 2)
    widths = _qcnn_widths(qubits, _readout_qubits(classes, (qubits + 1) // 2))
    shapes: dict[str, tuple[int, ...]] = {"conv": (len(widths), 15), "pool": (len(widths), 3)}
    for depth, width in enumerate(widths if dynamic else (), 1):
        shapes[f"dyn{depth}"] = (width, 3) if depth == 1 else (2, width, 3)
    params = _parameters(shapes, params, seed)
    layers = []
    for depth, width in enumerate(widths):
        own = {"conv": params["conv"][depth], "pool": params["pool"][depth]}
        if dynamic:
            own["dyn"] = params[f"dyn{depth + 1}"].reshape(-1, width, 3)
        ring = _brick_wall(width) + (((width - 1, 0),) if width > 2 else ())
        dropped = {control for _, control in _pools(width)}
        keep = [wire for wire in range(width) if wire not in dropped]
        layers.append(QCNNLayer(_QCNNBlock(width, ring), own, range(width), keep))
    return Model(layers, classes)


@dataclasses.dataclass(frozen=True)
class _DynamicPQC:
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

    _kind: ClassVar[str] = "dynamic-pqc"
    _function: ClassVar[Callable[..., Any]] = _DynamicPQC

    __init__ = CircuitLayer.__init__

    def _wire_ptms(self) -> Array:
        """The PTM of the two dynamic operations on each wire: (qubits, 4, 4)."""
        return self._evaluate(_wire_ptms)


class QCNNLayer(BuiltLayer):
    """One layer of `qcnn`."""

    _kind: ClassVar[str] = "qcnn"
    _function: ClassVar[Callable[..., Any]] = _QCNNBlock

    __init__ = CircuitLayer.__init__

    def _with_conv_pairs(self, pairs: Sequence[Sequence[int]]) -> "QCNNLayer":
        """The same parameters, with the shared gate on other pairs of the layer's own wires."""
        block = _QCNNBlock(self.qubits_in, tuple((a, b) for a, b in pairs))
        return QCNNLayer(block, self.params, self.wires, self.keep)


def _wire_ptms(circuit: Circuit) -> Array:
    parts = engine.factors(engine.without_outer_unitaries(circuit))
    return namespace(parts).stack(parts)


def _readout_qubits(classes: int, available: int) -> int:
    needed = (check_count("classes", classes, 2) - 1).bit_length()
    if needed > available:
        raise ValueError(
            f"{classes} classes need {needed} output qubits, but this circuit has {available}. "
            "Use more `qubits` or fewer `classes`."
        )
    return needed


def _qcnn_widths(qubits: int, readout: int) -> list[int]:
    """The input qubits of each layer."""
    half = (qubits + 1) // 2
    return [qubits, *_qcnn_widths(half, readout)] if qubits > half >= readout else []


def _parameters(
    shapes: Mapping[str, tuple[int, ...]], params: Mapping[str, Any] | None, seed: int
) -> dict[str, Array]:
    seed = check_count("seed", seed, 0)
    if params is None:
        rng = np.random.default_rng(seed)
        return {name: rng.random(shape) for name, shape in shapes.items()}
    if seed:
        warn("`seed` has no effect, since `params` gives every angle. Pass one or the other.")
    if not isinstance(params, Mapping):
        raise TypeError(f"`params` must be a dict of arrays with the shapes {shapes}.")
    arrays = {name: namespace(value).asarray(value) for name, value in params.items()}
    if (found := {name: array.shape for name, array in arrays.items()}) != shapes:
        raise ValueError(f"`params` must have the shapes {shapes}, but has {found}.")
    return arrays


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
