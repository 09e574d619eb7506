"""One training run of Figure 3, from its seed to its row of the table."""

import functools
import time
from typing import Any

import numpy as np

from equiqml.papers.figure3._fast_path import fast_path
from equiqml.papers.figure3._models import complexity_terms
from equiqml.papers.figure3._settings import STEPS, TRAINING_STATES, draw_run


def train_once(
    seed: int, *, architecture: str, mode: str, regularise: bool = True, steps: int = STEPS
) -> dict[str, Any]:
    """Train one model, and give its losses, errors, gaps and complexity."""
    path, draw = fast_path(architecture, mode), draw_run(architecture, mode, seed)
    strength = draw.strength if regularise else 0.0
    parameters = path.train(draw.parameters, strength, draw.train, steps)

    couplings, labels = map(np.concatenate, zip(draw.train, draw.test, strict=True))
    probabilities = path.probabilities(parameters, couplings)
    losses = (1 - probabilities[np.arange(len(labels)), labels]) ** 2
    errors = probabilities.argmax(axis=1) != labels
    row = {"seed": seed, "lambda": strength}
    for name, values in (("loss", losses), ("error", errors)):
        train, test = float(values[:TRAINING_STATES].mean()), float(values[TRAINING_STATES:].mean())
        row |= {f"train_{name}": train, f"test_{name}": test, f"{name}_gap": abs(test - train)}
    return row | complexity_terms(architecture, mode, parameters)


def timed_run(seed: int, *, architecture: str, mode: str, regularise: bool) -> dict[str, Any]:
    """The row, and the seconds that it took once everything was compiled."""
    _warm_up(architecture, mode)
    start = time.perf_counter()
    row = train_once(seed, architecture=architecture, mode=mode, regularise=regularise)
    return {"row": row, "seconds": time.perf_counter() - start}


@functools.cache
def _warm_up(architecture: str, mode: str) -> None:
    train_once(0, architecture=architecture, mode=mode, steps=1)
