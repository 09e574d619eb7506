"""One loss-and-gradient step of a 6 → 3 → 1 model under S6, against plain JAX and PennyLane.

python benchmarks/training_step.py
"""

import functools
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

import equiqml as eq

SAMPLES = 1000
PENNYLANE_BATCH = 8


def seconds(step: Callable[[], Any], repeat: int) -> float:
    jax.block_until_ready(step())
    return min(timeit.repeat(lambda: jax.block_until_ready(step()), number=1, repeat=repeat))


def cross_entropy(probabilities: Any, labels: np.ndarray) -> Any:
    return -jnp.log(probabilities[np.arange(len(labels)), labels]).mean()


def padded_kraus(layer: eq.EquivariantLayer) -> np.ndarray:
    """Square Kraus operators, with the output on the last wires."""
    kraus = np.array(layer.channel().kraus)
    return np.pad(kraus, ((0, 0), (0, kraus.shape[2] - kraus.shape[1]), (0, 0)))


def pennylane_loss(operators: list[Any], states: Any, labels: np.ndarray) -> Any:
    """Each layer has a device of its own size, and its Kraus operators come ready-made."""

    @qml.qnode(qml.device("default.mixed", wires=6), interface="jax", diff_method="backprop")
    def first(state: Any) -> Any:
        qml.StatePrep(state, wires=range(6))
        qml.QubitChannel(list(operators[0]), wires=range(6))
        return qml.density_matrix(range(3, 6))

    @qml.qnode(qml.device("default.mixed", wires=3), interface="jax", diff_method="backprop")
    def second(state: Any) -> Any:
        qml.QubitDensityMatrix(state, wires=range(3))
        qml.QubitChannel(list(operators[1]), wires=range(3))
        return qml.density_matrix(2)

    probabilities = jax.vmap(lambda state: jnp.diag(second(first(state))).real)(states)
    return cross_entropy(probabilities, labels)


def dense_loss(operators: list[Any], states: Any, labels: np.ndarray) -> Any:
    """What a capable user would write: one effect pulled back through ready-made Kraus operators.

    It pays nothing for keeping the layers equivariant or trace preserving.
    """
    effect = jnp.diag(jnp.array([1.0, 0.0]))
    for kraus in reversed(operators):
        rows = kraus.reshape(-1, kraus.shape[2])
        effect = rows.conj().T @ (effect @ kraus).reshape(rows.shape)
    first = ((states @ effect.real) * states).sum(axis=1)  # graph states are real
    return cross_entropy(jnp.stack([first, 1 - first], axis=1), labels)


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    group = eq.symmetric(6)
    inner = group.trivial(3)
    layers = [
        eq.EquivariantLayer(group.natural(), inner, seed=0),
        eq.EquivariantLayer(inner, group.trivial(1), seed=1),
    ]
    model = jax.device_put(eq.Model(layers))
    data = eq.datasets.graph_connectivity(6, samples=SAMPLES, seed=0)

    def loss(model: eq.Model, states: Any, labels: np.ndarray = data.labels) -> Any:
        return cross_entropy(model.probabilities(states), labels)

    batch = data[:PENNYLANE_BATCH]
    theirs = jax.jit(jax.value_and_grad(functools.partial(pennylane_loss, labels=batch.labels)))
    arguments = jax.device_put(([*map(padded_kraus, layers)], batch.states.astype(complex)))
    np.testing.assert_allclose(theirs(*arguments)[0], loss(model, batch, batch.labels), atol=1e-9)
    peer = seconds(lambda: theirs(*arguments), repeat=3) * SAMPLES / PENNYLANE_BATCH

    twirled = jax.jit(jax.value_and_grad(lambda model: loss(model, data)))
    raw, states = jax.jit(jax.value_and_grad(loss)), jnp.asarray(data.states)
    dense = jax.jit(jax.value_and_grad(functools.partial(dense_loss, labels=data.labels)))
    operators = [jnp.asarray(np.array(layer.channel().kraus)) for layer in layers]
    np.testing.assert_allclose(dense(operators, states)[0], loss(model, data), atol=1e-9)
    plain = seconds(lambda: dense(operators, states), repeat=100)
    timings = {
        "equiqml, states twirled once (as in `fit`)": seconds(lambda: twirled(model), repeat=200),
        "equiqml, new states in each step": seconds(lambda: raw(model, states), repeat=200),
        "a dense pull-back in plain JAX": plain,
        f"default.mixed, {PENNYLANE_BATCH} states scaled to {SAMPLES}": peer,
    }
    print(f"On {jax.devices()[0].device_kind}, in float64:\n")
    print("| one step on 1000 states | time (ms) | against JAX | against PennyLane |")
    print("|---|---|---|---|")
    for name, time in timings.items():
        print(f"| {name} | {1e3 * time:,.2f} | {plain / time:,.3g}× | {peer / time:,.0f}× |")


if __name__ == "__main__":
    main()
