"""The layer-wise certificate of tuned models, as means over draws, with what else was tried.

python benchmarks/layerwise.py [DRAWS] [N ...]
"""

import dataclasses
import itertools
import sys
import time
from collections.abc import Callable

import numpy as np
import pennylane as qml

import equiqml as eq
from equiqml.bounds.layerwise._noise import least_risk

GROUP = eq.symmetric(6)
# A fresh model, its training data and its test data.
Problem = tuple[eq.Model, eq.Dataset, eq.Dataset]


def connectivity(depth: int, samples: int, seed: int) -> Problem:
    widths = [*[2] * (depth - 1), 1]
    layers = [eq.EquivariantLayer(GROUP.natural(), GROUP.trivial(widths[0]), seed=seed)]
    layers += [eq.ChannelLayer(*pair, seed=seed + 1) for pair in itertools.pairwise(widths)]
    draws = (eq.datasets.graph_connectivity(6, samples=samples, seed=2 * seed + k) for k in (0, 1))
    return eq.Model(layers), *draws


def encode(x: np.ndarray) -> None:
    qml.RY(x[0], 0)
    qml.RY(x[1], 1)


def reuploading(depth: int, samples: int, seed: int) -> Problem:
    def draw(stream: int) -> eq.Dataset:
        x = np.random.default_rng([seed, stream]).uniform(-np.pi, np.pi, (samples, 2))
        labels = np.cos(depth * x[:, 0]) + np.cos(x[:, 1]) > 0
        return eq.Dataset(np.eye(4)[[0] * samples], labels.astype(int), features=x)

    encoder = eq.Reupload(encode, [0, 1])
    layers = [eq.ChannelLayer(2, 2 if j < depth - 1 else 1, seed=seed + j) for j in range(depth)]
    return eq.Model([one for layer in layers for one in (encoder, layer)]), draw(0), draw(1)


def with_one_width(bound: eq.LayerwiseCertificate) -> float:
    """The same model, with one width of the prior for all rows of a block."""
    evidence, delta = bound._evidence
    stages = tuple(dataclasses.replace(stage, read_rows=0) for stage in evidence.stages)
    return least_risk(dataclasses.replace(evidence, stages=stages), delta)[0]


def with_learned_prior(start: eq.Model, train: eq.Dataset) -> dict[str, float]:
    """A model of half of the samples as its own prior, and its hold-out bound, on the others."""
    first, rest = train[: len(train) // 2], train[len(train) // 2 :]
    model = eq.fit(start, first, "logistic", steps=300, progress=False)
    evidence, delta = eq.layerwise_certificate(model, rest)._evidence
    layers = tuple(
        one._replace(bias=0.0, blocks=0 * one.blocks, read=0 * one.read) for one in evidence.layers
    )
    stages = tuple(dataclasses.replace(stage, read_rows=0) for stage in evidence.stages)
    risk, _ = least_risk(dataclasses.replace(evidence, layers=layers, stages=stages), delta)
    return {"learned prior": risk, "its hold-out": eq.holdout_bound(model, rest).risk}


def measure(task: Callable[..., Problem], depth: int, samples: int, seed: int) -> dict[str, float]:
    start, train, test = task(depth, samples, seed)
    clock = time.process_time()
    model = eq.fit(start, train, "layerwise", seed=seed, progress=False)
    fitted = time.process_time()
    bound = eq.layerwise_certificate(model, train)
    seconds = {"s to fit": fitted - clock, "s to certify": time.process_time() - fitted}
    row = {
        "equivariant": bound.risk,
        "PTM": eq.layerwise_certificate(model, train, "ptm").risk,
        "certify": eq.certify(model, train).risk,
        "hold-out": eq.holdout_bound(model, test).risk,
        "test error": model.losses(test).mean(),
        "one width": with_one_width(bound),
    }
    return row | with_learned_prior(start, train) | seconds


def main(draws: int = 3, *sizes: int) -> None:
    cases = [(connectivity, 1), (connectivity, 2), (connectivity, 3), (reuploading, 2)]
    for samples, (task, depth) in itertools.product(sizes or (2000, 20_000), cases):
        rows = [measure(task, depth, samples, seed) for seed in range(draws)]
        means = ", ".join(f"{name} {np.mean([r[name] for r in rows]):.3g}" for name in rows[0])
        worst = max(row["equivariant"] for row in rows)
        print(
            f"{task.__name__}, {depth} layers, N = {samples}: {means}; worst {worst:.3g}",
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
