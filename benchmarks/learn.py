"""`learn` beside the other routes to a guarantee, on 2000 samples of each built-in task.

python benchmarks/learn.py [DRAWS] [TASKS, such as connectivity,lmg] [ROUTES] [FIRST SEED]

Times are CPU seconds from the data to the bound. They leave out the first draw, which compiles.
The constants of `learn` were chosen on seeds from 100 on.
"""

import sys
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

import equiqml as eq

SAMPLES = 2000


def noisy_graphs(*, samples: int, seed: int) -> eq.Dataset:
    data = eq.datasets.graph_connectivity(8, samples=samples, seed=seed)
    return eq.Dataset(data.inputs, data.labels ^ flips(samples, seed))


def noisy_angles(*, samples: int, seed: int) -> eq.Dataset:
    angles = np.random.default_rng(seed).uniform(0, np.pi, (samples, 4))
    labels = (np.cos(angles).sum(axis=1) > 0) ^ flips(samples, seed)
    return eq.Dataset.from_features(angles, labels.astype(int), encoding="angle")


def flips(samples: int, seed: int) -> np.ndarray:
    return np.random.default_rng(500 + seed).random(samples) < 0.05


# The sampler, the group, and the weight of the `PauliReadout` that shadows need.
TASKS: dict[str, tuple[Callable[..., eq.Dataset], eq.Group, int | None]] = {
    "connectivity": (partial(eq.datasets.graph_connectivity, 8), eq.symmetric(8), None),
    "cluster": (partial(eq.datasets.cluster_phases, 6), eq.dihedral(6), None),
    "tic-tac-toe": (eq.datasets.tic_tac_toe, eq.datasets.tic_tac_toe_group(), None),
    "heisenberg": (partial(eq.datasets.heisenberg_dimers, 7), eq.su2(7), None),
    "rod-or-disc": (partial(eq.datasets.rod_or_disc, 30), eq.symmetric(30), None),
    "lmg": (partial(eq.datasets.lmg_phases, 50), eq.symmetric(50), None),
    "ising-shadows": (partial(eq.datasets.ising_shadows, 8), eq.dihedral(8), 2),
    "noisy-graphs": (noisy_graphs, eq.symmetric(8), None),
    "noisy-angles": (noisy_angles, eq.symmetric(4), None),
}


def layer(data: eq.Dataset, group: eq.Group, weight: int | None) -> eq.Model:
    if weight:
        return eq.Model([eq.PauliReadout(group.natural(), weight, classes=data.classes)])
    output = group.trivial((data.classes - 1).bit_length())
    return eq.Model([eq.EquivariantLayer(group.natural(), output)], data.classes)


def picked(data: eq.Dataset, group: eq.Group, weight: int | None, **options: float) -> float:
    model = eq.pick_to_learn(data, group.natural(), max_weight=weight, **options)
    return eq.certify(model, data).risk


def fitted(data: eq.Dataset, group: eq.Group, weight: int | None, **options: float) -> float:
    return eq.certify(eq.fit(layer(data, group, weight), data, **options), data).risk


def logistic(data: eq.Dataset, group: eq.Group, weight: int | None) -> float:
    model = eq.fit(layer(data, group, weight), data[: SAMPLES // 2], "logistic")
    return eq.holdout_bound(model, data[SAMPLES // 2 :]).risk


ROUTES: dict[str, Callable[..., float]] = {
    "learn": lambda data, group, _: eq.learn(data, group).bound.risk,
    "picking": picked,
    "pretrained": partial(picked, pretrain=0.5),
    "pretrained-holdout": partial(picked, pretrain=0.5, max_picks=0),
    "logistic-holdout": logistic,
    "prior": partial(fitted, prior_fraction=0.5),
    "pac-bayes": fitted,
}


def run(task: str, route: str, seed: int) -> tuple[float, float]:
    draw, group, weight = TASKS[task]
    data = draw(samples=SAMPLES, seed=seed)
    start = time.process_time()
    return ROUTES[route](data, group, weight), time.process_time() - start


def main(
    draws: str = "10",
    tasks: str = ",".join(TASKS),
    routes: str = ",".join(ROUTES),
    first: str = "0",
) -> None:
    warnings.simplefilter("ignore")
    print("| task | route | mean bound | its standard error | median time (s) |")
    print("|---|---|---|---|---|")
    for task in tasks.split(","):
        for route in routes.split(","):
            seeds = range(int(first), int(first) + int(draws))
            risks, seconds = np.transpose([run(task, route, seed) for seed in seeds])
            error = risks.std(ddof=1) / len(risks) ** 0.5
            cells = f"{risks.mean():.4f} | {error:.4f} | {np.median(seconds[1:]):.2f}"
            print(f"| {task} | {route} | {cells} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
