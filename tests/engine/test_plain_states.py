"""The back end in plain JAX, which serves a GPU and noisy circuits, against PennyLane."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml import engine
from equiqml.engine import _back_ends
from equiqml.engine._gates import Gate
from equiqml.engine._small_products import small_products
from tests.engine.test_compiled_states import plain_states, random_circuit

WEIGHTS, INPUTS = np.array([0.3, 0.8, -0.5]), np.linspace(-1, 2, 6).reshape(3, 2)


@pytest.fixture
def without_kernel(monkeypatch):
    monkeypatch.setattr(_back_ends, "knows_xla", lambda: False)


@pytest.mark.parametrize(("seed", "wires"), [(0, 2), (1, 5)])
def test_states_and_cotangents_are_those_of_one_gate_at_a_time(seed, wires, without_kernel):
    circuit, own, vectors, _ = random_circuit(seed, wires, 12)
    circuit = circuit._replace(outputs=tuple(range(wires)))

    def derivatives(states, free, own, vectors):
        def function(free, *samples):
            return states(circuit._replace(values=jnp.append(np.arange(2), free)), *samples)

        found, pull = jax.vjp(function, free, own, vectors)
        return found, *pull(jnp.sin(found))

    with jax.enable_x64(True):
        ours, theirs = (
            jax.jit(derivatives, static_argnums=0)(states, circuit.values[2:], own, vectors)
            for states in (_back_ends.simulated, plain_states)
        )
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize("seed", range(12))
def test_density_matrices_agree_with_the_vectors_of_a_purification(seed):
    wires = 2 + seed % 4
    circuit, own, vectors, _ = random_circuit(seed, wires, 16)
    cnot = np.eye(4, dtype=int)[None, [0, 1, 3, 2]]
    dephasing = Gate((0,), np.array([[[1, 0], [0, 0]], [[0, 0], [0, 1]]]))
    read = [((w,), np.array([[0.3, 1j], [-1j, 0.5]])) for w in range(seed % 2, wires)]
    mixed, pure = (
        engine.sample_expectations(
            circuit._replace(gates=[*circuit.gates[:8], gate, *circuit.gates[8:]]),
            own,
            [*read, ((1, 0), None)],
            vectors,
        )
        for gate in (dephasing, Gate((0, wires), cnot))
    )
    np.testing.assert_allclose(mixed, pure, atol=1e-12)


def circuit_with(noise):
    @qml.qnode(qml.device("default.mixed" if noise else "default.qubit"))
    def circuit(x, weights):
        for wire in range(2):
            qml.RX(x[wire], wire)
            qml.RY(weights[wire], wire)
        qml.CNOT([0, 1])
        if noise:
            qml.AmplitudeDamping(noise, 1)
        qml.RX(x[0] * weights[2], 1)
        return qml.expval(qml.Y(1) + qml.X(0) @ qml.Z(1))

    return circuit


@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_function_that_differentiates_its_qnode_has_pennylanes_gradient(noise, without_kernel):
    circuit = circuit_with(noise)

    def forces(x, weights):
        return jax.grad(circuit)(x, weights)

    model = eq.from_qnode(forces, {"weights": WEIGHTS})

    def ours(weights):
        return eqx.tree_at(lambda each: each.params["weights"], model, weights).outputs(INPUTS)

    with jax.enable_x64(True):
        found, expected = (
            jax.jit(jax.grad(lambda w, f=f: jnp.sin(f(w)).sum()))(WEIGHTS)
            for f in (ours, lambda w: jax.vmap(forces, (0, None))(INPUTS, w))
        )
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_a_function_shares_the_gates_that_do_not_read_the_sample(wrap, monkeypatch):
    circuit, widths = circuit_with(0), []
    launch = _back_ends._on_kernel

    def watched(run, job, values, own, *rest):
        widths.append(own.shape[1])
        return launch(run, job, values, own, *rest)

    monkeypatch.setattr(_back_ends, "_on_kernel", watched)
    function = wrap(lambda x, weights: 2 * circuit(x, weights))
    eq.from_qnode(function, {"weights": WEIGHTS}).outputs(INPUTS)
    assert set(widths) == {3 * 2}  # each of the three RX has two distinct entries


def test_small_products_have_the_derivatives_of_an_einsum():
    left, right = (np.random.default_rng(0).normal(size=(3, size, 5)) for size in (2, 4))

    def curvature(product):
        return jax.hessian(lambda x, y: jnp.sin(product(x, y)).sum(), (0, 1))

    with jax.enable_x64(True):
        found, expected = (
            jax.tree.leaves(jax.jit(curvature(product))(left, right))
            for product in (small_products, lambda x, y: jnp.einsum("krn,kcn->rcn", x, y))
        )
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)
