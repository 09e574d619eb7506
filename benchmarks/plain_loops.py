"""The models of examples/qnodes.py, trained by `fit` and by a plain PennyLane loop.

The loop is `jax.jit(jax.grad(...))` on `default.qubit`, with the same start, data, minibatches
and cosine decay. It gets the best of two losses and two learning rates, chosen on the test data.
One start in many ends in a local minimum, so a few draws cannot tell two loops apart.

Usage: python benchmarks/plain_loops.py [task ...]
"""

import inspect
import itertools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.stats

import equiqml as eq

sys.path.insert(0, str(Path(__file__).parents[1]))
from examples import qnodes


def shallow_tic_tac_toe(rng: np.random.Generator) -> tuple:
    return qnodes.tic_tac_toe(rng, depth=2)


DRAWS, RATES, SHARPNESS = 30, (0.05, 0.2), 8
STEPS, BATCH = qnodes.STEPS, qnodes.BATCH
SAMPLES = qnodes.SAMPLES | {shallow_tic_tac_toe: qnodes.SAMPLES[qnodes.tic_tac_toe]}
# On nine wires the plain loops take minutes for each draw.
FEWER_DRAWS = {qnodes.tic_tac_toe: 5, shallow_tic_tac_toe: 5}


def batch_function(task: Callable, function: Callable, arguments: dict) -> Callable:
    """From all the parameters and a batch to the outputs (N, M)."""
    given = arguments["params"] | arguments.get("fixed", {})
    names = list(inspect.signature(function).parameters)

    def call(params: dict, x: jax.Array) -> Any:
        values = given | params
        return function(*(values.get(name, x) for name in names))

    def row(params: dict, x: jax.Array) -> jax.Array:
        return jnp.concatenate([jnp.ravel(part) for part in jax.tree.leaves(call(params, x))])

    def outputs(trained: tuple, inputs: jax.Array) -> jax.Array:
        params, gain, bias = trained
        is_batched = task is qnodes.dressed_circuit
        found = call(params, inputs) if is_batched else jax.vmap(row, (None, 0))(params, inputs)
        return found if gain is None else gain * found + bias

    return outputs


def plain_loop(outputs: Callable, data: eq.Dataset) -> Callable:
    """The compiled step, which takes the choice of the loss as an argument."""
    is_signed = data.targets is None and data.classes == 2

    def loss(trained: tuple, inputs: jax.Array, answers: jax.Array, is_square: bool) -> jax.Array:
        found = outputs(trained, inputs)
        if data.targets is not None:
            return ((found - answers) ** 2).mean()
        if is_signed and found.size == answers.size:
            margins = found * (2 * answers.reshape(found.shape) - 1)
            square, logistic = (1 - margins) ** 2, jax.nn.softplus(-SHARPNESS * margins)
        else:
            square = (found - (2 * jax.nn.one_hot(answers, data.classes) - 1)) ** 2
            logistic = optax.softmax_cross_entropy_with_integer_labels(SHARPNESS * found, answers)
        return jnp.where(is_square, square.mean(), logistic.mean())

    @jax.jit
    def step(
        trained: tuple,
        state: Any,
        inputs: jax.Array,
        answers: jax.Array,
        is_square: bool,
        rate: float,
    ) -> tuple:
        way, state = optax.scale_by_adam().update(
            jax.grad(loss)(trained, inputs, answers, is_square), state
        )
        return jax.tree.map(lambda value, change: value - rate * change, trained, way), state

    return step


def mean_loss(found: np.ndarray, test: eq.Dataset, scale: float | None) -> float:
    if scale is not None:
        return np.minimum(((found - test.targets) / scale) ** 2, 1).mean()
    if found.size == test.labels.size:
        return ((found.reshape(test.labels.shape) > 0) != test.labels).mean()
    return (found.argmax(axis=1) != test.labels).mean()


def measure(task: Callable) -> None:
    scale, step, ours, theirs = qnodes.SCALES.get(task), None, [], []
    for seed in range(FEWER_DRAWS.get(task, DRAWS)):
        function, arguments, draw = task(np.random.default_rng(seed))
        train, test = draw(SAMPLES[task]), draw(1000)
        model = qnodes.trained(task, function, arguments, train)
        ours.append(model.losses(test, scale).mean())

        if step is None:  # the function is the same for every seed, and is compiled once
            outputs = batch_function(task, function, arguments)
            step, evaluate = plain_loop(outputs, train), jax.jit(outputs)
        first = arguments["params"], arguments.get("gain"), arguments.get("bias")
        first = jax.tree.map(lambda leaf: np.array(leaf, float), first)
        theirs.append([])
        for is_square, rate in itertools.product((True, False)[: 1 + (scale is None)], RATES):
            trained, state = first, optax.scale_by_adam().init(first)
            rng, count = np.random.default_rng(0), len(train)  # which draws the batches of `fit`
            for pace in optax.cosine_decay_schedule(rate, STEPS)(np.arange(STEPS)).tolist():
                rows = rng.choice(count, min(BATCH, count), replace=False)
                batch = train.inputs.array[rows], train.answers[rows]
                trained, state = step(trained, state, *batch, is_square, pace)
            theirs[-1].append(
                mean_loss(np.asarray(evaluate(trained, test.inputs.array)), test, scale)
            )
    best = np.array(theirs)[:, np.mean(theirs, axis=0).argmin()]
    lead = np.array(ours) - best
    print(
        f"| {task.__name__} | {len(ours)} | {np.mean(ours):.3f} | {best.mean():.3f} | "
        f"{lead.mean():+.3f} ± {scipy.stats.sem(lead):.3f} | "
        f"{np.round(np.mean(theirs, axis=0), 3)} |",
        flush=True,
    )


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print("| task | draws | `fit` | best plain loop | difference ± standard error | each loop |")
    for task in SAMPLES:
        if task.__name__ in (sys.argv[1:] or [task.__name__]):
            measure(task)
