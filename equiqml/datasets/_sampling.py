"""Independent draws for the built-in tasks."""

from collections.abc import Callable

import numpy as np

from equiqml._core import check_count
from groups import require_memory

BATCH = 4096


def start_task(
    qubits: int, samples: int, seed: int, entries: int | None = None
) -> tuple[int, np.random.Generator]:
    """Check a task's arguments and size, and return its number of samples and its generator.

    A sample is a state vector, or else takes so many real `entries`.
    """
    samples = check_count("samples", samples)
    what = f"{samples} {'samples' if entries else 'states'} on {qubits} qubits"
    size = samples * (entries or 2 ** min(qubits, 10_000))
    require_memory(what, size, itemsize=8, remedy="Use fewer of either.")
    return samples, np.random.default_rng(check_count("seed", seed, 0))


def draw_balanced(
    draw: Callable[[int], tuple[np.ndarray, np.ndarray]],
    classes: int,
    samples: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Pick each label uniformly, then its input by rejection from `draw(count)`.

    `draw` returns independent inputs and their labels. Each input is used at most once, so the
    samples are independent too.
    """
    labels = rng.integers(classes, size=samples)
    missing = np.bincount(labels, minlength=classes)
    kept: list[list[np.ndarray]] = [[] for _ in range(classes)]
    while missing.any():
        inputs, drawn = draw(BATCH)
        for label, pile in enumerate(kept):
            pile.append(inputs[drawn == label][: missing[label]])
            missing[label] -= len(pile[-1])
    by_label = np.concatenate([part for pile in kept for part in pile])
    return by_label[np.argsort(np.argsort(labels, kind="stable"))], labels
