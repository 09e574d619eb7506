"""Cross-validated accuracy on MUTAG, beside a classical model of degree counts.

    python benchmarks/molecules.py FOLDER [REPEATS]

FOLDER holds MUTAG in the TU Dortmund format. The data is from Debnath et al., J. Med. Chem. 34(2),
1991, as graphs by Kriege and Mutzel, ICML 2012. Every learner runs with its defaults.
"""

import functools
import sys
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import equiqml as eq

QUBITS = 28
REP = eq.symmetric(QUBITS).natural()
# Aromatic, single, double and triple bonds turn by π/3 times their order.
BONDS = dict(enumerate(np.pi / 3 * np.array([1.5, 1, 2, 3])))
# Carbon stays |+⟩. Then come nitrogen, oxygen and the four halogens.
ATOMS = dict(enumerate(np.pi / 4 * np.array([2, 1, 3, 4, 4, 4, 4])))


def fitted(objective: str, weight: int, data: eq.Dataset) -> eq.Model:
    return eq.fit(eq.Model([eq.PauliReadout(REP, weight)]), data, objective, progress=False)


def picked(weight: int, data: eq.Dataset) -> eq.Model:
    return eq.pick_to_learn(data, REP, max_weight=weight)


LEARNERS = {
    "fit": functools.partial(fitted, "certificate"),
    'fit, "logistic"': functools.partial(fitted, "logistic"),
    "pick_to_learn": picked,
}


def show(name: str, correct: list[np.ndarray], certificate: str = "") -> None:
    """The mean over the repeats of the accuracy on all molecules, and its range."""
    repeats = np.concatenate(correct).reshape(len(correct) // 10, -1).mean(axis=1)
    spread = f"{repeats.min():.3f} to {repeats.max():.3f}"
    print(f"| {name} | {repeats.mean():.3f} | {spread} | {certificate} |", flush=True)


def main(folder: str, repeats: str = "5") -> None:
    warnings.filterwarnings("ignore", ".* is left out")
    plain = eq.read_dataset(folder, pad_to=QUBITS)
    angled = eq.read_dataset(folder, pad_to=QUBITS, edge_angles=BONDS, node_angles=ATOMS)
    labels = plain.labels
    splitter = RepeatedStratifiedKFold(n_splits=10, n_repeats=int(repeats), random_state=0)
    folds = list(splitter.split(labels, labels))
    print("| model | accuracy | range | certificate on all rows |\n|---|---|---|---|")

    # An atom of degree d shows in a string of weight d + 1. With angles, it shows in ⟨X⟩ already.
    for encoding, data, weight in (("bonds", plain, 4), ("angles", angled, 2)):
        for name, learn in LEARNERS.items():
            correct = []
            for train, test in folds:
                model = learn(weight, data[train])
                correct.append(model.margins(data)[test] > 0)
            risk = eq.certify(learn(weight, data), data).risk
            show(f"{encoding}, weight {weight}: {name}", correct, f"{risk:.3f}")

    degrees = plain.inputs.adjacency.sum(axis=2)
    counts = (degrees[:, :, None] == np.arange(degrees.max() + 1)).sum(axis=1)
    # The baseline tunes its penalty within each training fold.
    baseline = make_pipeline(StandardScaler(), LogisticRegressionCV())
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        correct = [
            baseline.fit(counts[train], labels[train]).predict(counts[test]) == labels[test]
            for train, test in folds
        ]
    show("logistic regression on degree counts", correct)
    show("the larger class", [labels[test] == np.bincount(labels).argmax() for _, test in folds])


if __name__ == "__main__":
    main(*sys.argv[1:])
