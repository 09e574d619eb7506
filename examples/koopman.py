"""Koopman bounds for a small trained network, and an exact Rademacher complexity on qubits."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import optax

import equiqml as eq

SAMPLES = 200
NETWORK = {"activation": "leaky_relu", "slope": 0.5, "domain": (-1, 1)}


@jax.jit(static_argnames="steps")
def train(x, y, strength, steps):
    """Fit exp(−‖W₂ σ(W₁x)‖²) to y, with the Koopman penalty at the given strength."""
    optimiser = optax.adam(0.02)

    def loss(weights):
        hidden = jax.nn.leaky_relu(x @ weights[0].T, NETWORK["slope"])
        output = jnp.exp(-((hidden @ weights[1].T) ** 2).sum(axis=1))
        penalty = jax.nn.softplus(eq.koopman.penalty(weights, None, **NETWORK))
        return ((output - y) ** 2).mean() + strength * penalty

    def step(_, carry):
        updates, state = optimiser.update(jax.grad(loss)(carry[0]), carry[1])
        return optax.apply_updates(carry[0], updates), state

    start = [jnp.eye(2), jnp.eye(2)]
    return jax.lax.fori_loop(0, steps, step, (start, optimiser.init(start)))[0]


def main(steps=1000, plot="koopman-condition.png"):
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (SAMPLES, 2))
    y = np.exp(-8 * x[:, 0] ** 2 - x[:, 1] ** 2)

    results = []
    for strength in (0.0, 0.05):
        weights = train(x, y, strength, steps)
        results.append(eq.koopman.bound(weights, None, samples=SAMPLES, **NETWORK))
        print(f"Penalty strength {strength}\n{results[-1]}\n")
    eq.koopman.plot_against_condition(weights, None, samples=SAMPLES, **NETWORK).savefig(plot)

    # The same theory for a finite group on qubits, where the complexity can be enumerated.
    states = eq.datasets.graph_connectivity(3, samples=12, seed=0).states
    mixing = np.linalg.qr(rng.normal(size=(8, 8)))[0]
    group = eq.Group([[1, 2, 0], [1, 0, 2], "XXX", "ZZZ"])
    model = eq.koopman.GroupModel(group.natural(), [mixing], v=np.eye(8)[1])
    exact, bound = model.rademacher(states), model.bound(len(states))
    rounded_up = math.ceil(1000 * bound) / 1000
    print(f"{group.name}: exact Rademacher complexity {exact:.3f}, sound bound {rounded_up}")
    return *results, exact, bound


if __name__ == "__main__":
    main()
