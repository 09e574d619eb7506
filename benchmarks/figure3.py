"""One training run of Figure 3, against a tuned PennyLane version on the same core.

A run is the data, 200 steps of Adam, both losses and the complexity. Compilation is excluded.
"""

import functools
import os
import time
from collections.abc import Callable

import numpy as np

# Before JAX starts its threads: a second, busy core can slow PennyLane tenfold.
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

from _figure3_pennylane import pennylane_run

from equiqml.papers.figure3._run import train_once

# Two seeds of the paper's own runs, and how closely two correct versions agree on each.
CASES = {"dynamic-pqc": (8404, 1e-9), "qcnn": (572, 1e-2)}
ROUNDS = 20


def cpu_seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def main() -> None:
    print(f"{'architecture':<14}{'equiqml (ms)':>14}{'PennyLane (ms)':>16}{'ratio':>8}")
    for architecture, (seed, tolerance) in CASES.items():
        ours = functools.partial(train_once, seed, architecture=architecture, mode="published")
        theirs = functools.partial(pennylane_run, architecture, seed)
        row = ours()
        expected = [row[name] for name in ("train_loss", "test_loss", "complexity")]
        np.testing.assert_allclose(theirs(), expected, rtol=tolerance)
        rounds = [
            (min(cpu_seconds(ours) for _ in range(5)), cpu_seconds(theirs)) for _ in range(ROUNDS)
        ]
        fast, slow = 1000 * np.min(rounds, axis=0)
        print(f"{architecture:<14}{fast:>14.1f}{slow:>16.0f}{slow / fast:>7.0f}×")


if __name__ == "__main__":
    main()
