"""The task of telling the shape of a cloud of points."""

import math

import numpy as np

from equiqml._core import check_count, check_interval
from equiqml.data import Dataset
from equiqml.datasets._sampling import start_task

_CENTRINGS = 50


def rod_or_disc(
    points: int = 100, *, samples: int = 2000, seed: int = 0, tilt: float = math.pi / 2
) -> Dataset:
    """Clouds of unit vectors around a rod (class 0) or a disc (class 1), one qubit for each point.

    Normal points are squeezed across or along an axis, by a factor uniform on [0.1, 0.3]. The axis
    is uniform within the angle `tilt` of z, so by default it has any direction. The points are
    centred and normalised, and serve as Bloch vectors. The class is invariant under
    `symmetric(points)`.

    >>> eq.datasets.rod_or_disc(100, samples=10)
    Dataset(10 product states on 100 qubits, 2 classes)
    """
    points = check_count("points", points, 3)
    tilt = check_interval("tilt", tilt, 0, math.pi, "[]")
    samples, rng = start_task(points, samples, seed, 3 * points)
    labels = rng.integers(2, size=samples)
    squeeze = rng.uniform(0.1, 0.3, samples)[:, None, None]
    height = rng.uniform(math.cos(tilt), 1, samples)
    azimuth = rng.uniform(0, 2 * math.pi, samples)
    cloud = rng.normal(size=(samples, points, 3))
    radius = np.sqrt(1 - height**2)
    axis = np.stack([radius * np.cos(azimuth), radius * np.sin(azimuth), height], axis=1)[:, None]
    along = (cloud @ axis.mT) * axis
    across = cloud - along
    cloud = np.where(labels[:, None, None] == 0, along + squeeze * across, squeeze * along + across)
    # Independent points would average to one state, and so give both classes one mean score.
    for _ in range(_CENTRINGS):
        cloud -= cloud.mean(axis=1, keepdims=True)
        cloud /= np.linalg.norm(cloud, axis=2, keepdims=True)
    return Dataset.from_bloch(cloud, labels)
