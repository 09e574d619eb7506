"""The training loop of both MNIST experiments: cross-entropy, Adam, batches of 100, float32."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from equiqml._core import Array
from equiqml.papers.koopman._mnist import Digits, Mnist

# A weight and a bias for each layer.
Layers = list[tuple[Array, Array]]

# Takes the layers and what it kept from the last step. Gives a term of the loss and what to keep.
Regulariser = Callable[[Layers, Any], tuple[Array, Any]]

_BATCH = 100
_OPTIMISER = optax.adam(1e-3)
# One test costs the dense network as much as an epoch does.
_TESTS = 10


class Classifier(NamedTuple):
    """How to start a classifier (layers and regulariser's state), apply and regularise it."""

    start: Callable[[np.random.Generator], tuple[Layers, Any]]
    logits: Callable[[Layers, Array], Array]
    regularisers: dict[str, Regulariser]


def no_regulariser(layers: Layers, state: Any) -> tuple[Array, Any]:
    return 0.0, state


def train_classifier(
    network: Classifier, regulariser: Regulariser, mnist: Mnist, seed: int, epochs: int
) -> list[dict[str, float]]:
    """Accuracy at up to ten epochs. The seed fixes the split, the start and the batches."""
    rng = np.random.default_rng(seed)
    train, test = mnist.split(rng)
    tested = set(np.ceil(np.arange(1, _TESTS + 1) * epochs / _TESTS))
    rows = []
    with jax.enable_x64(False):
        layers, state = jax.device_put(network.start(rng))
        moments = _OPTIMISER.init(layers)
        for epoch in range(1, epochs + 1):
            for batch in rng.permutation(len(train.labels)).reshape(-1, _BATCH):
                layers, moments, state = _step(
                    network.logits, regulariser, layers, moments, state, train.take(batch)
                )
            if epoch in tested:
                rows.append({"epoch": epoch, "test_accuracy": _accuracy(network, layers, test)})
    return rows


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=(2, 3))
def _step(
    logits: Callable[[Layers, Array], Array],
    regulariser: Regulariser,
    layers: Layers,
    moments: Any,
    state: Any,
    batch: Digits,
) -> tuple[Any, Any, Any]:
    def loss(layers: Layers) -> tuple[Array, Any]:
        scores = logits(layers, batch.images / 255)
        term, kept = regulariser(layers, state)
        fit = optax.softmax_cross_entropy_with_integer_labels(scores, batch.labels)
        return fit.mean() + term, kept

    gradient, state = jax.grad(loss, has_aux=True)(layers)
    updates, moments = _OPTIMISER.update(gradient, moments)
    return optax.apply_updates(layers, updates), moments, state


def _accuracy(network: Classifier, layers: Layers, test: Digits) -> float:
    logits = jax.jit(network.logits)
    chunks = np.split(test.images, range(500, len(test.labels), 500))
    scores = np.concatenate([logits(layers, chunk / np.float32(255)) for chunk in chunks])
    if not np.isfinite(scores).all():
        raise FloatingPointError("Training diverged: the network's outputs are not finite.")
    return float(np.mean(scores.argmax(axis=1) == test.labels))
