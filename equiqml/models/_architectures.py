"""Ready-made models: the equivariant QCNN, and the dynamic PQC and QCNN of arXiv 2603.22964."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from equiqml._core import Array, check_count, namespace
from equiqml.layers import EquivariantLayer, TiledLayer, dynamic_pqc_layer, qcnn_layer
from equiqml.models._model import Model
from groups import Group, ModelWarning, Representation, representation_of, tiled, warn

_WIDEST_CELL = 4


def equivariant_qcnn(
    cell: Group | Representation | None,
    *,
    classes: int = 2,
    seed: int = 0,
    ring: bool = False,
    mirror: bool = False,
) -> Model:
    """A network for chains of any length, whose weights are shared along the chain.

    One equivariant channel pools each two neighbouring unit cells into one, and a second reads two
    pooled cells. A cell of one site is taken twice over, since a single spin holds nothing that is
    invariant. Cells of three or four sites are read without pooling, so that a window has at most
    8 wires.

    Args:
        cell: The symmetry of one unit cell, such as `su2(2)`, `u1(2)` or `Group(["XI", "IX"])`.
            The labels must not change under a shift by one cell. None is no symmetry on two sites.
        classes: The number of classes.
        seed: Fixes the random start.
        ring: As in `Model`.
        mirror: As in `Model`.

    >>> network = eq.equivariant_qcnn(eq.su2(2))
    >>> network.qubits_in, network.stride, network.parameter_count
    (8, 2, 188)
    """
    rep = representation_of(Group(["II"], name="no symmetry") if cell is None else cell, "cell")
    if (sites := rep.qubits) > _WIDEST_CELL:
        raise ValueError(
            f"`cell` acts on {sites} sites, but a unit cell may have at most {_WIDEST_CELL}. Give "
            "the symmetry of one cell, such as `su2(2)`, and not that of the whole chain."
        )
    unit, seed = tiled(rep, 2 if sites == 1 else 1), check_count("seed", seed, 0)
    pair, outcome = (
        tiled(unit, 2),
        rep.group.trivial((check_count("classes", classes, 2) - 1).bit_length()),
    )
    pooling = [TiledLayer(EquivariantLayer(pair, unit, seed=2 * seed), 2)] if sites <= 2 else []
    readout = EquivariantLayer(pair, outcome, seed=2 * seed + 1)
    return Model([*pooling, readout], classes, stride=sites, ring=ring, mirror=mirror)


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
    return Model([dynamic_pqc_layer(qubits, params, readout)], classes)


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
        layers.append(qcnn_layer(width, own))
    return Model(layers, classes)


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
        warn(
            "`seed` has no effect, since `params` gives every angle. Pass one or the other.",
            ModelWarning,
        )
    if not isinstance(params, Mapping):
        raise TypeError(f"`params` must be a dict of arrays with the shapes {shapes}.")
    arrays = {name: namespace(value).asarray(value) for name, value in params.items()}
    if (found := {name: array.shape for name, array in arrays.items()}) != shapes:
        raise ValueError(f"`params` must have the shapes {shapes}, but has {found}.")
    return arrays
