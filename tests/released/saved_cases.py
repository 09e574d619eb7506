"""The calls that made the files beside this one, on the release that names their folder."""

import functools

import numpy as np
import pandas as pd

import equiqml as eq
from equiqml.sklearn import EquivariantClassifier

# From no random stream, since a learned prior is tied to the bits of its data.
ANGLES = (np.arange(360).reshape(120, 3) ** 2 % 31) / 10
WORDS = np.where(ANGLES.sum(axis=1) > 4.5, "steep", "flat")
THIRDS = np.digitize(ANGLES.sum(axis=1), [3.5, 5.5])
BASIS = np.arange(120) * 5 % 8
HEAVY = np.array([int(index).bit_count() > 1 for index in BASIS])


def classifiers():
    """For each name, an unfitted classifier and what to fit it on."""
    make = functools.partial(EquivariantClassifier, encoding="angle", steps=40)
    table = pd.DataFrame(ANGLES, columns=["a", "b", "c"])
    return {
        "named": (make("S3"), table, WORDS),
        "group": (make(eq.Group(["XXX", "ZZI"])), ANGLES, THIRDS),
        "representation": (make(eq.cyclic(3).natural(), objective="logistic"), ANGLES, WORDS),
        "continuous": (make(eq.u1(3) * eq.cyclic(3)), ANGLES, WORDS),
        "general": (make(encoding="amplitude"), ANGLES + 1, WORDS),
        "prior": (make("S3", encoding=None, prior_fraction=0.5), np.eye(8)[BASIS], HEAVY),
    }


def run(item, scale, data, group):
    return {"item": repr(type(item)), "values": (scale * np.arange(3), 1j, None, np.float32(0.1))}


def own_sweep(checkpoint):
    data = eq.Dataset(np.eye(8)[BASIS], HEAVY)
    function = functools.partial(run, scale=0.5, data=data, group=eq.dihedral(3))
    items = [0, "a", (1, 2.5), {"k": np.arange(2)}, eq.symmetric(3), eq.su2(2).natural(), data]
    return eq.sweep(function, items, checkpoint=checkpoint, settings={"rate": 0.1})


def symmetry(out):
    options = {"qubits": 4, "samples": [40], "depths": [1], "runs": 1, "steps": 5}
    return eq.reproduce_symmetry(["connectivity"], out=out, **options)


def figure3(out):
    return eq.reproduce_figure3("qcnn", runs=4, out=out)


def koopman(out):
    return eq.reproduce_koopman(["regression"], runs=2, epochs=2, out=out)
