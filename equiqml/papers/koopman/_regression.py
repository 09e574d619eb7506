"""Figure 1(a): the generalisation gap of a 3-3-6 network against the paper's regulariser r."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from equiqml._core import Array, double_precision
from equiqml.koopman import log_tanh_norms
from equiqml.papers.koopman._starts import orthogonal

_TRAIN, _TEST, _BATCH = 1000, 10_000, 50
_RATE, _STRENGTH = 1e-3, 0.1

# W_1, W_2 and the head's scale w.
Parameters = tuple[Array, Array, Array]


def regulariser(parameters: Parameters) -> Array:
    """r = |w| Π cosh² m_i / (pdet W_1 pdet W_2)^½. The bound itself has cosh, not cosh²."""
    *weights, scale = parameters
    log_pdets = sum(jnp.linalg.slogdet(weight.T @ weight)[1] for weight in weights) / 2
    return abs(scale) * jnp.exp(2 * log_tanh_norms(weights) - log_pdets / 2)


def regression_run(seed: int, *, epochs: int) -> list[dict[str, Any]]:
    """One row for each epoch."""
    rng = np.random.default_rng(seed)
    train, test = (rng.uniform(-1, 1, (count, 3)) for count in (_TRAIN, _TEST))
    start = (orthogonal(rng, 3, 3), orthogonal(rng, 6, 3), np.ones(()))
    batches = np.array([rng.permutation(_TRAIN).reshape(-1, _BATCH) for _ in range(epochs)])
    history = double_precision(_train)(start, train, test, batches)
    return [
        {"seed": seed, "epoch": epoch + 1, **{k: float(v[epoch]) for k, v in history.items()}}
        for epoch in range(epochs)
    ]


def _squared_error(parameters: Parameters, x: Array) -> Array:
    first, second, scale = parameters
    output = scale * jnp.exp(-((jnp.tanh(x @ first.T) @ second.T) ** 2).sum(axis=1))
    return ((output - jnp.exp(-((2 * x - 1) ** 2).sum(axis=1))) ** 2).mean()


@jax.jit
def _train(start: Parameters, train: Array, test: Array, batches: Array) -> dict[str, Array]:
    def step(parameters: Parameters, rows: Array) -> tuple[Parameters, None]:
        loss = jax.grad(lambda p: _squared_error(p, train[rows]) + _STRENGTH * regulariser(p))
        return jax.tree.map(lambda p, g: p - _RATE * g, parameters, loss(parameters)), None

    def epoch(parameters: Parameters, batches: Array) -> tuple[Parameters, dict[str, Array]]:
        parameters, _ = jax.lax.scan(step, parameters, batches)
        seen, unseen = (_squared_error(parameters, x) for x in (train, test))
        measured = {"r": regulariser(parameters), "gap": abs(unseen - seen)}
        return parameters, measured | {"test_error": unseen, "scale": parameters[2]}

    return jax.lax.scan(epoch, start, batches)[1]
