"""A classical model with the right features, on the built-in tasks whose inputs are classical.

python benchmarks/classical.py [DRAWS]
"""

import sys

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import equiqml as eq
from equiqml._core import rounded_up

SAMPLES = 2000


def laplacian_eigenvalues(draw: int) -> tuple[np.ndarray, np.ndarray]:
    data = eq.datasets.graph_connectivity(8, samples=SAMPLES, seed=draw)
    adjacency = data.inputs.adjacency.astype(float)
    return np.linalg.eigvalsh(adjacency.sum(axis=2)[:, None] * np.eye(8) - adjacency), data.labels


def covariance_eigenvalues(draw: int) -> tuple[np.ndarray, np.ndarray]:
    data = eq.datasets.rod_or_disc(100, samples=SAMPLES, seed=draw)
    points = data.inputs.bloch
    return np.linalg.eigvalsh(points.mT @ points / 100), data.labels


def holdout_risk(features: np.ndarray, labels: np.ndarray) -> float:
    """Half of the samples train and half are held out, as in `learn`."""
    half = SAMPLES // 2
    tree = DecisionTreeClassifier(random_state=0).fit(features[:half], labels[:half])
    return eq.HoldoutBound.from_predictions(tree.predict(features[half:]), labels[half:]).risk


def main(draws: int = 10) -> None:
    print("| features | hold-out bound, mean | most |\n|---|---|---|")
    for task in (laplacian_eigenvalues, covariance_eigenvalues):
        risks = [holdout_risk(*task(draw)) for draw in range(draws)]
        print(f"| {task.__name__} | {rounded_up(np.mean(risks))} | {rounded_up(max(risks))} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
