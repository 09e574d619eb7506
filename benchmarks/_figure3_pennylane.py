"""A run of Figure 3, as published, in tuned PennyLane.

It uses default.mixed under jit, vmap and scan. Each shared gate is one matrix built once per step,
neighbouring channels are merged, and QNodes are chained so that finished wires are dropped.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

from equiqml.datasets._cluster import cluster_states
from equiqml.papers.figure3._settings import ARCHITECTURES, LEARNING_RATE, STEPS, draw_run

Array = Any
Parameters = dict[str, Array]

PAULIS = np.array([qml.matrix(pauli(0)) for pauli in (qml.I, qml.X, qml.Y, qml.Z)])
PAIR_PAULIS = np.array([np.kron(a, b) for a in PAULIS for b in PAULIS])
CNOT_DOWN, CNOT_UP = np.eye(4)[[0, 1, 3, 2]], np.eye(4)[[0, 3, 2, 1]]


def rot(angles: Array) -> Array:
    return qml.Rot.compute_matrix(*angles)


def conv(p: Array) -> Array:
    rz, ry = qml.RZ.compute_matrix, qml.RY.compute_matrix
    core = CNOT_UP @ jnp.kron(jnp.eye(2), ry(p[8])) @ CNOT_DOWN @ jnp.kron(rz(p[6]), ry(p[7]))
    outer = jax.vmap(rot)(jnp.concatenate([p[:6], p[9:]]).reshape(4, 3))
    return jnp.kron(outer[2], outer[3]) @ core @ CNOT_UP @ jnp.kron(outer[0], outer[1])


def pool(p: Array) -> Array:
    return jnp.kron(jnp.eye(2), np.diag([1, 0])) + jnp.kron(rot(p), np.diag([0, 1]))


@jax.vmap
def dyn(p: Array) -> Array:
    theta, phi, psi = p
    turn = rot((-psi, 2 * phi, psi))
    return jnp.stack([jnp.cos(theta / 2) * jnp.eye(2), jnp.sin(theta / 2) * turn])


def double_dyn(p: Array) -> Array:
    return jnp.einsum("wiab,wjbc->wijac", dyn(p[1]), dyn(p[0])).reshape(-1, 4, 2, 2)


def pooled_pairs(p: Parameters) -> Array:
    """The Kraus operators of each pair's two dynamic operations and its pooling."""
    local = dyn(p["dyn1"])
    pairs = jnp.einsum("wiab,wjcd->wijacbd", local[::2], local[1::2]).reshape(3, 4, 4, 4)
    return jnp.einsum("ab,wibc->wiac", pool(p["pool"][0]), pairs)


def ptm(kraus: Array) -> Array:
    paulis = PAULIS if kraus.shape[-1] == 2 else PAIR_PAULIS
    images = jnp.einsum("kij,bjl,kml->bim", kraus, paulis, kraus.conj())
    return jnp.einsum("ami,bim->ab", paulis, images).real / kraus.shape[-1]


def qnode(wires: Any, device: str = "default.mixed") -> Callable[..., Any]:
    return qml.qnode(qml.device(device, wires=wires), interface="jax", diff_method="backprop")


def dynamic_pqc(p: Parameters, states: Array) -> Array:
    channels, gate = double_dyn(p["dyn"]), conv(p["conv"])

    def pair(a: int) -> None:
        for wire in (a, a + 1):
            qml.QubitChannel(list(channels[wire]), wire)
        qml.QubitUnitary(gate, [a, a + 1])

    @qnode(range(6))
    def left(state: Array) -> Any:
        qml.StatePrep(state, range(6))
        pair(0)
        return qml.density_matrix(range(1, 6))

    @qnode(range(1, 6))
    def right(rho: Array) -> Any:
        qml.QubitDensityMatrix(rho, range(1, 6))
        pair(4)
        return qml.density_matrix(range(1, 5))

    @qnode(range(1, 5))
    def middle(rho: Array) -> Any:
        qml.QubitDensityMatrix(rho, range(1, 5))
        pair(2)
        qml.QubitUnitary(gate, [1, 2])
        qml.QubitUnitary(gate, [3, 4])
        return qml.probs([2, 3])

    return jax.vmap(lambda state: middle(right(left(state))))(states)


def qcnn(p: Parameters, states: Array) -> Array:
    first, second = jax.vmap(conv)(p["conv"])
    pairs, channels, pooling = pooled_pairs(p), double_dyn(p["dyn2"]), pool(p["pool"][1])

    @qnode(range(6), "default.qubit")
    def convolve(state: Array) -> Any:
        qml.StatePrep(state, range(6))
        for a in (0, 2, 4, 1, 3, 5):
            qml.QubitUnitary(first, [a, (a + 1) % 6])
        return qml.state()

    def pool_pair(state: Array, wires: list[int], a: int) -> Any:
        (qml.StatePrep if state.ndim == 1 else qml.QubitDensityMatrix)(state, wires)
        qml.QubitChannel(list(pairs[a // 2]), [a, a + 1])
        return qml.density_matrix([wire for wire in wires if wire != a + 1])

    @qnode([0, 2, 4])
    def last_layer(rho: Array) -> Any:
        qml.QubitDensityMatrix(rho, [0, 2, 4])
        for wires in ([0, 2], [2, 4], [4, 0]):
            qml.QubitUnitary(second, wires)
        for i in range(3):
            qml.QubitChannel(list(channels[i]), 2 * i)
        for wire in (0, 2):
            qml.QubitUnitary(pooling, [wire, 4])
        return qml.probs([0, 2])

    def circuit(state: Array) -> Array:
        state, wires = convolve(state), list(range(6))
        for a in (0, 2, 4):
            state = qnode(wires)(pool_pair)(state, wires, a)
            wires = [wire for wire in wires if wire != a + 1]
        return last_layer(state)

    return jax.vmap(circuit)(states)


def dynamic_pqc_terms(p: Parameters) -> tuple[Array, Array]:
    """The regulariser and the complexity."""
    ptms = jax.vmap(ptm)(double_dyn(p["dyn"]))
    norms, imaginary = (ptms**2).sum((1, 2)) / 4, ((ptms - ptms.mT) ** 2).sum((1, 2)) / 16
    flipped = norms - 2 * imaginary + 2 * jax.lax.stop_gradient(imaginary)
    return jnp.sqrt(flipped).prod(), jnp.sqrt(norms.prod() - 4.0**-6)


def qcnn_terms(p: Parameters) -> tuple[Array, Array]:
    """The regulariser and the complexity."""
    gate, pooling = (
        ptm(u[None]).reshape(4, 4, 4, 4) for u in (conv(p["conv"][1]), pool(p["pool"][1]))
    )
    rows = jnp.einsum("ybz,xzac->xyabc", pooling[:, 0], pooling)
    rows = jnp.einsum("xyabc,ai,bj,ck->xyijk", rows, *jax.vmap(ptm)(double_dyn(p["dyn2"])))
    for pattern in ("xyabc,abij->xyijc", "xyabc,bcjk->xyajk", "xyabc,abij->xyijc"):
        rows = jnp.einsum(pattern, rows, gate)
    weights = np.sqrt(2) * rows.reshape(16, 64)[1:]
    beta = abs(weights).sum() / 4 + np.sqrt(0.5)
    first_layer = (2 * jax.vmap(ptm)(pooled_pairs(p))[:, ::4] ** 2).sum((1, 2)).prod() - 8
    return beta, beta * jnp.sqrt(first_layer + (weights**2).sum())


MODELS = {"dynamic-pqc": (dynamic_pqc, dynamic_pqc_terms), "qcnn": (qcnn, qcnn_terms)}


@functools.partial(jax.jit, static_argnums=0)
def _train(architecture: str, start: Parameters, strength: float, train: Any, test: Any) -> Any:
    circuit, terms = MODELS[architecture]

    def loss(p: Parameters, states: Array, labels: Array) -> Array:
        return ((1 - circuit(p, states)[np.arange(len(states)), labels]) ** 2).mean()

    def step(carry: Any, t: Array) -> Any:
        p, mean, square = carry
        gradient = jax.grad(lambda p: loss(p, *train) + strength * terms(p)[0])(p)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g**2, square, gradient)
        size = LEARNING_RATE * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        p = jax.tree.map(lambda x, m, v: x - size * m / (jnp.sqrt(v) + 1e-8), p, mean, square)
        return (p, mean, square), None

    zeros = jax.tree.map(jnp.zeros_like, start)
    (p, _, _), _ = jax.lax.scan(step, (start, zeros, zeros), jnp.arange(1, STEPS + 1))
    states, labels = (jnp.concatenate(parts) for parts in zip(train, test, strict=True))
    losses = jax.lax.map(lambda x: loss(p, *x), (states.reshape(-1, 8, 64), labels.reshape(-1, 8)))
    return losses[0], losses[1:].mean(), terms(p)[1]


def pennylane_run(architecture: str, seed: int) -> list[float]:
    """The training loss, the test loss and the complexity."""
    draw = draw_run(architecture, "published", seed)
    data = [(cluster_states(points.couplings), points.labels) for points in (draw.train, draw.test)]
    start = ARCHITECTURES[architecture].named(draw.parameters)
    with jax.enable_x64(True):
        return [float(value) for value in _train(architecture, start, draw.strength, *data)]
