"""Random PennyLane circuits, which can be written with any wire labels."""

import jax.numpy as jnp
import numpy as np
import pennylane as qml
from scipy.stats import unitary_group

UNITARY = unitary_group.rvs(4, random_state=0)
MIXED = ["a", -1, ("q", 0), 7]
TENSORS, JAX_ARRAY = qml.numpy.array([2, 0, 3, 1]), jnp.array([3, 1, 0, 2])

# How the gates spell wire i, and how `wires` and `keep` do.
LABELS = {
    "int": (int, int),
    "numpy": (np.int64, np.int32),
    "tensor": (lambda i: TENSORS[i], lambda i: TENSORS[i]),
    "tensor gates": (lambda i: TENSORS[i], lambda i: int(TENSORS[i])),
    "tensor wires": (int, lambda i: qml.numpy.array(i, requires_grad=False)),
    "jax": (lambda i: JAX_ARRAY[i].item(), lambda i: JAX_ARRAY[i]),
    "string": ("dcab".__getitem__, lambda i: np.str_("dcab"[i])),
    "tuple": (lambda i: ("q", qml.numpy.array(i)), lambda i: ("q", i)),
    "negative": (lambda i: -i, lambda i: -i),
    "mixed": (MIXED.__getitem__, MIXED.__getitem__),
}

UNITARIES = [
    lambda p, w: qml.Rot(p, 1, 2 * p, w[:1]),
    lambda p, w: qml.U3(1, p, 2, w[:1]),
    lambda p, w: qml.CRot(2, p, 1, w[:2]),
    lambda p, w: qml.IsingXY(3 * p, w[:2]),
    lambda p, w: qml.SingleExcitationPlus(p, w[:2]),
    lambda p, w: qml.DoubleExcitation(p, w),
    lambda p, w: qml.PauliRot(p, "XYZX", w),
    lambda p, w: qml.CSWAP(w[:3]),
    lambda p, w: qml.MultiControlledX(w[:3], control_values=[0, 1]),
    lambda p, w: qml.QubitUnitary(UNITARY, w[:2]),
    lambda p, w: qml.QFT(w),
    lambda p, w: qml.BasicEntanglerLayers(p * np.array([[1, 2, 3]]), w[:3]),
    lambda p, w: qml.adjoint(qml.AngleEmbedding(p * np.array([1, 2]), w[:2], "Y")),
    lambda p, w: qml.ctrl(qml.IsingXX(p, w[:2]), w[2:], control_values=[1, 0]),
    lambda p, w: qml.ctrl(qml.StronglyEntanglingLayers(p * np.ones((1, 2, 3)), w[:2]), w[2:3]),
    lambda p, w: qml.pow(qml.CRY(p, w[:2]), 3),
    lambda p, w: qml.pow(qml.RX(p, w[:1]), 0.5),
    lambda p, w: qml.prod(qml.RY(p, w[:1]), qml.CZ(w[:2])),
    lambda p, w: qml.evolve(qml.X(w[:1]) @ qml.Y(w[1:2]), p),
]
NOISE = [
    lambda p, w: qml.AmplitudeDamping(p, w[:1]),
    lambda p, w: qml.DepolarizingChannel(p, w[:1]),
    lambda p, w: qml.PauliError("XY", p, w[:2]),
    lambda p, w: qml.ResetError(p / 2, 0.1, w[:1]),
]


def random_circuit(seed, label):
    """A function of an array of numbers in (0, 1), one for each gate, on four wires."""

    def qfunc(params):
        rng, outcomes = np.random.default_rng(seed), []
        for wire in range(4):
            qml.RY(0.4 + wire, [label(wire)])
        for step in range(len(params)):
            wires = [label(wire) for wire in rng.permutation(4).tolist()]
            gate = UNITARIES[rng.integers(len(UNITARIES))]
            if outcomes and rng.random() < 0.4:
                qml.cond(outcomes[-1], gate)(params[step], wires)
            else:
                gate(params[step], wires)
            if rng.random() < 0.25:
                NOISE[rng.integers(len(NOISE))](params[step], wires)
            if len(outcomes) < 2 and rng.random() < 0.2:
                outcomes.append(qml.measure(wires[:1], reset=bool(rng.integers(2))))

    return qfunc
