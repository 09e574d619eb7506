"""The main job: an equivariant model and a general one, trained on the same data."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from equiqml._core import Document, warn
from equiqml.compare._compare_folder import write_comparison
from equiqml.data import Dataset, require_two_classes
from equiqml.export import to_pennylane
from equiqml.layers import ChannelLayer, EquivariantLayer
from equiqml.models import Model
from equiqml.report import (
    ASSUMPTIONS,
    TERMS,
    AbstractComparison,
    BoundComparison,
    checked_report_inputs,
    compare_bounds,
    errors_table,
    layerwise_note,
    layerwise_table,
    setting,
    verdict,
)
from equiqml.training import fit
from groups import Group, TooLargeError

# A step of the general model costs d³, which is minutes of training beyond this.
GENERAL_QUBITS = 9
_GENERAL_STEPS = 150
_GENERAL_RATE = 0.3
_CIRCUIT_TOLERANCE = 1e-8


@dataclasses.dataclass(frozen=True, repr=False)
class ModelComparison(AbstractComparison):
    """The result of `compare_models`.

    Attributes:
        equivariant: The bounds of the equivariant model, which is their `.model`.
        general: The same for the general model, or None on more than 9 qubits.
        circuit_error: The largest difference between the probabilities of the equivariant model
            and of its PennyLane circuit, or None if the circuit is too large to build.
        objective: What the equivariant model was trained on.
        training_samples: With a learned prior, the data on which alone its certificate holds.
    """

    equivariant: BoundComparison
    general: BoundComparison | None
    circuit_error: float | None
    objective: str
    training_samples: Dataset | None = None

    @property
    def reports(self) -> dict[str, BoundComparison]:
        rival = {} if self.general is None else {"general": self.general}
        return {"equivariant": self.equivariant, **rival}

    @property
    def verdict(self) -> str:
        """One sentence on what is guaranteed."""
        return verdict(self.equivariant, "equivariant")

    def save(self, folder: str | os.PathLike[str], *, keep: Sequence[Path] = ()) -> None:
        """Write the models, the plot, and the long report as JSON, Markdown and LaTeX.

        They replace the whole of an earlier comparison in `folder`, but for the files in `keep`.
        """
        write_comparison(self, self.training_samples, Path(folder), keep)

    def to_dict(self) -> dict[str, Any]:
        return {
            "equivariant": self.equivariant.to_dict(),
            "general": self.general and self.general.to_dict(),
            "circuit_error": self.circuit_error,
            "objective": self.objective,
            "verdict": self.verdict,
            "provenance": dataclasses.asdict(self.equivariant.provenance),
        }

    def _document(self) -> Document:
        notes = [TERMS]
        certificate = self.equivariant.certificate
        if self.objective == "certificate" and certificate and certificate.vacuous:
            notes.append(
                "Training on a vacuous certificate can cost accuracy: try the logistic objective."
            )
        if self.general is None:
            notes.append(f"No general model is trained on more than {GENERAL_QUBITS} qubits.")
        parts = [
            self.verdict,
            errors_table(f"Two models: {setting(self.equivariant)}", self.reports),
            " ".join(notes),
            layerwise_table(self.equivariant, "equivariant"),
            layerwise_note(self.equivariant),
            f"{_circuit_note(self.circuit_error)} {ASSUMPTIONS}",
            "`--details`, or `details()` in Python, shows every term.",
        ]
        return [part for part in parts if part]


def compare_models(
    data: Dataset,
    group: Group,
    test: Dataset | None = None,
    *,
    objective: str = "certificate",
    unlabelled: Any = None,
    prior_fraction: float = 0,
    steps: int = 1000,
    margin: float | None = None,
    delta: float = 0.05,
    shots: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> ModelComparison:
    """Train one equivariant layer and one general layer on `data`, and bound both.

    `objective`, `unlabelled`, `prior_fraction` and `steps` go to `fit` for the equivariant model;
    `margin`, `delta` and `shots` go to `compare_bounds`. The general model trains on the
    logistic loss, since on its own certificate it often stays near chance.
    """
    model = equivariant_model(data, group, seed)
    bounds = functools.partial(
        compare_bounds, data=data, test=test, margin=margin, delta=delta, shots=shots
    )
    # A bad setting is refused before the training, not after it.
    checked_report_inputs(model, data, test, margin, delta, unlabelled, shots)
    options: dict[str, Any] = {"seed": seed, "progress": progress}
    if objective == "certificate":
        options["delta"] = delta
    model = fit(model, data, objective, unlabelled, prior_fraction, steps=steps, **options)
    general = None
    if data.qubits <= GENERAL_QUBITS:
        general = bounds(fit_general(data, min(steps, _GENERAL_STEPS), seed, progress))
    equivariant = bounds(model, unlabelled=unlabelled)
    samples = data if prior_fraction else None
    return ModelComparison(equivariant, general, _circuit_error(model), objective, samples)


def equivariant_model(data: Dataset, group: Group, seed: int) -> Model:
    """One layer from the data's register to the fewest qubits that tell its classes apart."""
    if not isinstance(data, Dataset) or not isinstance(group, Group):
        given = f"{type(data).__name__} and {type(group).__name__}"
        raise TypeError(f"`data` and `group` must be a Dataset and a Group, but got {given}.")
    require_two_classes(data)
    if group.qubits != data.qubits:
        raise ValueError(
            f"The group {group.name} acts on {group.qubits} qubits, "
            f"but the states have {data.qubits}."
        )
    output = group.trivial((data.classes - 1).bit_length())
    return Model([EquivariantLayer(group.natural(), output, seed=seed)], data.classes)


def fit_general(data: Dataset, steps: int, seed: int, progress: bool) -> Model:
    """The rival without symmetry. A Kraus rank of d_in already gives every measurement."""
    layer = ChannelLayer(
        data.qubits, (data.classes - 1).bit_length(), seed=seed, rank=2**data.qubits
    )
    options: dict[str, Any] = {"learning_rate": _GENERAL_RATE, "seed": seed, "progress": progress}
    with warnings.catch_warnings(record=True) as caught:
        model = fit(Model([layer], data.classes), data, "logistic", steps=steps, **options)
    for warning in caught:  # or the user would take it for one about the equivariant model
        warn(f"The general model: {warning.message}")
    return model


def _circuit_error(model: Model) -> float | None:
    import pennylane as qml

    try:
        circuit = to_pennylane(model)
    except TooLargeError:
        return None

    @qml.qnode(qml.device("default.qubit"))
    def simulate(state: np.ndarray) -> Any:
        qml.StatePrep(state, wires=circuit.input_wires)
        circuit()
        return qml.probs(wires=circuit.output_wires)

    # Generic states test every direction, which the data may not.
    states = np.random.default_rng(0).standard_normal((4, 2**model.qubits_in, 2)) @ [1, 1j]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    outcomes = np.array([simulate(state) for state in states])
    folding = np.arange(outcomes.shape[1])[:, None] % model.classes == np.arange(model.classes)
    return float(np.abs(outcomes @ folding - model.probabilities(states)).max())


def _circuit_note(error: float | None) -> str:
    if error is None:
        return "The equivariant model's PennyLane circuit is too large to build, and is unchecked."
    agreement = "matches it to" if error <= _CIRCUIT_TOLERANCE else "DIFFERS from it by"
    return f"The equivariant model's PennyLane circuit {agreement} {error:.0e} on default.qubit."
