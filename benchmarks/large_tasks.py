"""Invariant models on large registers, from 2000 samples: `python benchmarks/large_tasks.py TASK`.

TASK is clouds, lmg or connectivity. Each takes a process of its own, so that the peak is its own.
"""

import math
import resource
import sys
import time
from functools import partial

import equiqml as eq

# The sampler, the qubits, and the numbers of test and of unlabelled samples.
TASKS = {
    "clouds": (partial(eq.datasets.rod_or_disc, tilt=math.pi / 2), 100, 1000, 500),
    "lmg": (eq.datasets.lmg_phases, 100, 2000, 0),
    "connectivity": (
        partial(eq.datasets.graph_connectivity, edge_probability=0.16),
        20,
        4000,
        2000,
    ),
}


def main(task: str) -> None:
    start = time.perf_counter()
    draw, qubits, tested, unlabelled = TASKS[task]
    train, test = draw(qubits, samples=2000, seed=0), draw(qubits, samples=tested, seed=1)
    others = draw(qubits, samples=unlabelled, seed=2) if unlabelled else None
    group = eq.symmetric(qubits)
    model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))])
    model = eq.fit(model, train, unlabelled=others)
    print(eq.certify(model, train, unlabelled=others), eq.holdout_bound(model, test), sep="\n")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    seconds = time.perf_counter() - start
    print(f"Test error {model.losses(test).mean():.4f}, {seconds:.0f} s, {peak:.1f} GB")
    if task == "connectivity":
        none_isolated = test.inputs.adjacency.any(axis=1).all(axis=1)
        print(f"The isolated-vertex rule errs on {(none_isolated != test.labels).mean():.4f}")

    start = time.perf_counter()
    picked = eq.pick_to_learn(train, group.natural())
    print(eq.certify(picked, train), eq.holdout_bound(picked, test), sep="\n")
    print(f"Test error {picked.losses(test).mean():.4f}, {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
