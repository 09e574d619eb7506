"""The guarantees on 2000 samples whose label is a wire, and so moves as the wires do.

python benchmarks/moving_labels.py [DRAWS] [TASKS, such as degree,ring]

Times are CPU seconds from the data to the bound. Constants were chosen on seeds from 100 on.
"""

import sys
import time
from functools import partial
from typing import Any

import numpy as np

import equiqml as eq

SAMPLES, TEST_SAMPLES = 2000, 10_000


def largest_degree(samples: int, seed: int, vertices: int = 7) -> eq.Dataset:
    """Graph states of G(n, ½) in which one vertex has the largest degree. It is the label."""
    edges = np.triu(np.random.default_rng(seed).random((4 * samples, vertices, vertices)) < 0.5, 1)
    graphs = edges + edges.mT
    degrees = np.sort(graphs.sum(axis=2))
    graphs = graphs[degrees[:, -1] > degrees[:, -2]][:samples]
    return eq.Dataset.from_graphs(graphs.astype(int), graphs.sum(axis=2).argmax(axis=1))


def turned_wire(samples: int, seed: int, wires: int = 5) -> eq.Dataset:
    """Each |0⟩ is turned about a random equatorial axis by N(0, 0.3²), but one by N(1.2, 0.2²)."""
    rng = np.random.default_rng(seed)
    labels, angles = rng.integers(wires, size=samples), rng.normal(0, 0.3, (samples, wires))
    angles[np.arange(samples), labels] = rng.normal(1.2, 0.2, samples)
    sideways = np.sin(angles) * np.exp(2j * np.pi * rng.random(angles.shape))
    return eq.Dataset.from_bloch(
        np.stack([sideways.real, sideways.imag, np.cos(angles)], 2), labels
    )


def picked(data: eq.Dataset, group: Any, action: Any, **options: Any) -> Any:
    return eq.pick_to_learn(data, group, class_action=action, **options)


def fitted(data: eq.Dataset, group: Any, action: Any) -> Any:
    return eq.fit(eq.Model([eq.EquivariantLayer(group, group.on_classes(action))]), data)


def learned(data: eq.Dataset, group: Any, action: Any) -> Any:
    return eq.learn(data, group, class_action=action)


ROUTES = {"compression": picked, "hold-out": learned, "PAC-Bayes": fitted}
LARGE = {"compression, weight 1": partial(picked, max_weight=1, pretrain=0.5), "hold-out": learned}
TASKS: dict[str, Any] = {
    "degree": (largest_degree, eq.symmetric(7), ROUTES),
    "ring": (turned_wire, eq.cyclic(5), ROUTES),
    "ring-no-group": (turned_wire, None, {"compression": picked, "hold-out": learned}),
    "ring-50": (partial(turned_wire, wires=50), eq.cyclic(50), LARGE),
}


def main(draws: str = "5", tasks: str = ",".join(TASKS)) -> None:
    print("| task | guarantee | bound | test error | seconds | longest |\n" + "|---" * 6 + "|")
    for task in tasks.split(","):
        draw, group, routes = TASKS[task]
        action = group and group.natural().wire_permutations
        test = draw(TEST_SAMPLES, 1000)
        for name, route in routes.items():
            rows = []
            for seed in range(int(draws)):
                data, start = draw(SAMPLES, seed), time.process_time()
                model = route(data, group, action)
                risk, seconds = eq.certify(model, data).risk, time.process_time() - start
                error = np.mean([model.losses(test[part::5]).mean() for part in range(5)])
                rows.append((risk, error, seconds))
            means, longest = np.mean(rows, axis=0), np.max(rows, axis=0)[2]
            figures = f"{means[0]:.4f} | {means[1]:.4f} | {means[2]:.1f} | {longest:.1f}"
            print(f"| {task} | {name} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
