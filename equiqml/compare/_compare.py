"""The main job: an equivariant model and a general one, trained on the same data."""

import contextlib
import dataclasses
import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from equiqml._core import Document, bound_text
from equiqml.bounds import AbstractCertificate, HoldoutBound
from equiqml.circuits import to_pennylane
from equiqml.compare._channels import channel_reports
from equiqml.compare._compare_folder import require_same_problem, write_comparison
from equiqml.compare._device_plan import device_plan, plan_note, plan_values
from equiqml.compare._models import (
    equivariant_model,
    general_model,
    general_network,
    network_model,
    weight_of,
)
from equiqml.data import Dataset, independent
from equiqml.devices import MeasurementPlan
from equiqml.engine import using_pennylane
from equiqml.learners import pick_to_learn, quantise
from equiqml.models import Model
from equiqml.report import (
    AbstractComparison,
    BoundComparison,
    checked_report_inputs,
    compare_bounds,
    effect,
    short_report,
    verdict,
)
from equiqml.training import fit
from groups import Group, ModelWarning, Representation, TooLargeError, representation_of, warn

_GENERAL_STEPS = 150
# From 8 qubits on, those steps take most of the run, and compression makes the better rival.
_LARGE_QUBITS, _LARGE_STEPS = 8, 75
# Pre-training takes half of the samples, up to this many: on noisy labels its cost is cubic.
_PRETRAIN_ROWS = 1000
_GENERAL_RATE = 0.3
_PTM_STEPS = 400
# On more qubits no tuning brings the PTM's certificate within reach of any sample.
_TUNED_QUBITS = 12
_CIRCUIT_TOLERANCE = 1e-8
_SIMULATED_QUBITS = 14
_LEARNERS = (
    "The compression models learn from as few samples as they can, the others by gradient descent."
)


@dataclasses.dataclass(frozen=True, repr=False)
class ModelComparison(AbstractComparison):
    """The result of `compare_models`.

    Attributes:
        equivariant: The bounds of the equivariant model from `fit`, which is their `.model`.
        general: The same for the general model, or None if no rival fits into memory.
        circuit_error: The largest difference between the probabilities of the equivariant model
            and of its PennyLane circuit, or None for a `PauliReadout` or too large a circuit.
        objective: What the equivariant model was trained on.
        training_samples: The data on which alone a compression or a learned prior is certified.
        compression: The bounds of the models from `pick_to_learn`, as "equivariant" and "general".
        plan: With `shots`, a plan for a device. Under a group of wire permutations it has no CNOTs.
        plan_bound: Its guarantee without noise: a hold-out bound, or for a vote the certificate.
        tuned_for_ptm: The bounds of the equivariant architecture when it is trained on the PTM form
            of the layer-wise certificate, so that this rival has every advantage.
    """

    equivariant: BoundComparison
    general: BoundComparison | None
    circuit_error: float | None
    objective: str
    training_samples: Dataset | None = None
    compression: dict[str, BoundComparison] = dataclasses.field(default_factory=dict)
    plan: MeasurementPlan | None = None
    plan_bound: HoldoutBound | AbstractCertificate | None = None
    tuned_for_ptm: BoundComparison | None = None

    @property
    def reports(self) -> dict[str, BoundComparison]:
        picked = {f"{side} compression": report for side, report in self.compression.items()}
        rival = {} if self.general is None else {"general": self.general}
        return {**picked, "equivariant": self.equivariant, **rival}

    @property
    def _layered(self) -> dict[str, BoundComparison]:
        """The models that were trained by descent."""
        models = {"tuned for the PTM": self.tuned_for_ptm, "general": self.general}
        return {"equivariant": self.equivariant} | {k: v for k, v in models.items() if v}

    @property
    def verdict(self) -> str:
        """One sentence on what is guaranteed."""
        # Always of the first model. Nothing is picked for its value, so δ need not be shared.
        name, report = next(iter(self.reports.items()))
        return verdict(report, name)

    @property
    def symmetry(self) -> str:
        """What the symmetry bought, against the best certificate of a general model."""
        risks = {name: r.guarantees["certificate"] or 1.0 for name, r in self.reports.items()}
        rivals = [risk for name, risk in risks.items() if name.startswith("general")]
        if not rivals:
            return "No general model is trained, since its features would not fit into memory."
        lead, classes = next(iter(risks.values())), self.equivariant.model.outcomes
        # All are quoted, since the best of them alone would hold only at a multiple of δ.
        ours, *theirs = (bound_text(risk, classes) for risk in (lead, *rivals))
        verb = effect(lead, min(rivals), classes)
        return (
            f"Symmetry {verb}: the certificate is {ours}, against {' and '.join(theirs)} without."
        )

    @property
    def readouts(self) -> str:
        """Which of the models are a `PauliReadout` in place of a full layer, if any."""
        ours, theirs = (side and weight_of(side.model) for side in (self.equivariant, self.general))
        what = "a PauliReadout of the Pauli strings of weight ≤"
        if ours and theirs:
            other = "" if ours == theirs else f", of weight ≤ {theirs} since more would not fit"
            return (
                f"The equivariant model is {what} {ours}, and the general one is the "
                f"PauliReadout without a symmetry{other}."
            )
        if theirs:
            return (
                "A general channel is too large, so the general model is the PauliReadout without "
                f"a symmetry, which sees only the Pauli strings of weight ≤ {theirs}."
            )
        return f"The equivariant model is {what} {ours}." if ours else ""

    def save(
        self, folder: str | os.PathLike[str], *, keep: Sequence[Path] = (), force: bool = False
    ) -> None:
        """Write the models, the plot, and the long report as JSON, Markdown and LaTeX.

        They replace the whole of an earlier comparison in `folder`, but for the files in `keep`.
        One of other data or of another group is replaced only with `force`.
        """
        if not force:
            made = self.equivariant.provenance
            require_same_problem(Path(folder), made.data_sha256, made.group)
        write_comparison(self, self.training_samples, Path(folder), keep, self.plan)

    def to_dict(self) -> dict[str, Any]:
        def side(name: str, report: BoundComparison) -> dict[str, Any]:
            picked = self.compression.get(name)
            more = {"compression": picked and picked.to_dict()}
            return report.to_dict() | more | {"max_weight": weight_of(report.model)}

        return {
            "equivariant": side("equivariant", self.equivariant),
            "general": self.general and side("general", self.general),
            "tuned_for_ptm": self.tuned_for_ptm and self.tuned_for_ptm.to_dict(),
            "symmetry": f"{self.symmetry} {self.readouts}".strip(),
            "circuit_error": self.circuit_error,
            "objective": self.objective,
            "verdict": self.verdict,
            "plan": plan_values(self.plan, self.plan_bound),
            "provenance": dataclasses.asdict(self.equivariant.provenance),
        }

    def _document(self) -> Document:
        notes = [self.symmetry, self.readouts or _LEARNERS * bool(self.compression)]
        certificate = self.equivariant.certificate
        if self.objective == "certificate" and certificate and certificate.vacuous:
            notes.append(
                "Descent on a vacuous certificate can cost accuracy: try the logistic objective."
            )
        closing = [_circuit_note(self.circuit_error).strip(), "`--details` shows every term."]
        parts = short_report("Two models", self.reports, self._layered, notes, closing)
        return [*parts, *filter(None, [plan_note(self.plan, self.plan_bound)])]


def compare_models(
    data: Dataset,
    group: Group | Representation,
    test: Dataset | None = None,
    *,
    class_action: Any = None,
    objective: str | None = None,
    unlabelled: Any = None,
    prior_fraction: float = 0,
    steps: int = 1000,
    hidden: Sequence[int] = (),
    network: bool = False,
    max_weight: int | None = None,
    margin: float | None = None,
    delta: float = 0.05,
    shots: int | None = None,
    scale: float | None = None,
    seed: int = 0,
    progress: bool = True,
) -> ModelComparison:
    """Train an equivariant and a general layer, by `pick_to_learn` and by `fit`, and bound all.

    Both compression models have the same settings, which no argument but `seed` changes.
    `objective`, `unlabelled`, `prior_fraction` and `steps` go to `fit` for the equivariant model;
    `margin`, `delta` and `shots` go to `compare_bounds`. The general model trains on the
    logistic loss, since on its own certificate it often stays near chance.

    `class_action` is for labels that move with the group, as in `learn`.

    `hidden` lists the qubits of registers between the input and the output, on which the group does
    nothing. The models from `fit` then have a layer more for each, and by default the equivariant
    one trains on its layer-wise certificate.

    With `network`, the models from `fit` are `equivariant_qcnn` with and without the symmetry, on
    open chains, and by default train on the logistic loss.

    Where a full layer is too large, and on shadows, a `PauliReadout` takes its place, with a weight
    that follows from the sizes. `max_weight` asks for an equivariant one of that weight.

    For real-valued targets there is no compression. Both models train on the squared error, and
    are rounded by `quantise`; `scale` is that of their clipped loss. For target states both come
    from `optimal_channel`, and the group acts on the output as it does by default there.
    """
    rep = representation_of(group, "group")
    if getattr(data, "target_states", None) is not None:
        unused = {"hidden": hidden, "max_weight": max_weight, "margin": margin, "shots": shots}
        unused |= {"unlabelled": unlabelled is not None, "prior_fraction": prior_fraction}
        unused |= {"class_action": class_action is not None, "network": network}
        unused |= {"scale": scale, "objective": objective not in (None, "infidelity")}
        return ModelComparison(
            *channel_reports(data, group, test, delta, **unused), None, "infidelity"
        )
    if network and (hidden or max_weight is not None or class_action is not None):
        raise ValueError("`network` takes none of `hidden`, `max_weight` and `class_action`.")
    if network:
        start = model = network_model(data, rep, seed)
    else:
        start = model = equivariant_model(data, rep, seed, max_weight, hidden, class_action)
    data = independent(
        data, model.commutant if model.commutant.moves and not model.stride else group
    )
    is_plain = unlabelled is None and not prior_fraction
    default = "layerwise" if is_plain and len(model.layers) > 1 else "certificate"
    default = "logistic" if is_plain and network else default
    objective = objective or (default if data.classes else "squared_error")
    scale = model.scale_for(data, scale)

    def bounds(model: Model, unlabelled: Any = None) -> BoundComparison:
        model = model if data.classes else quantise(model, data, scale=scale, progress=progress)
        return compare_bounds(model, data, test, margin, delta, unlabelled=unlabelled, shots=shots)

    # A bad setting is refused before the training, not after it.
    checked_report_inputs(model, data, test, margin, delta, unlabelled, shots)
    options: dict[str, Any] = {"seed": seed, "progress": progress}
    if objective in ("certificate", "layerwise"):
        options["delta"] = delta
    model = fit(model, data, objective, unlabelled, prior_fraction, steps=steps, **options)
    samples = max(len(data), len(test or ()))
    rival = general_network(model, seed) if network else general_model(data, model, samples, seed)
    general = bounds(_fit_general(rival, data, steps, seed, progress)) if rival else None
    equivariant = bounds(model, unlabelled=unlabelled)
    tuned = None
    if "ptm" in equivariant.layerwise_certificates and model.qubits_in <= _TUNED_QUBITS:
        options |= {"delta": delta, "steps": min(steps, _PTM_STEPS), "formalism": "ptm"}
        with _naming("The model tuned for the PTM"):
            tuned = bounds(fit(start, data, "layerwise", **options))
    sides: dict[str, Any] = {"equivariant": (rep, weight_of(model), class_action)}
    sides |= {"general": (None, weight_of(rival), None)} if rival else {}
    compression = {}
    for side, (symmetry, *settings) in sides.items() if data.classes else ():
        try:
            compression[side] = bounds(compressed_model(data, symmetry, seed, *settings))
        except TooLargeError as error:
            warn(f"There is no {side} compression model. {error}", ModelWarning)
    plan = device_plan(compression.get("equivariant", equivariant), data, test, rep, seed)
    return ModelComparison(
        equivariant,
        general,
        _circuit_error(equivariant.model),
        objective,
        data,
        compression,
        **plan,
        tuned_for_ptm=tuned,
    )


def compressed_model(
    data: Dataset,
    symmetry: Representation | None,
    seed: int,
    max_weight: int | None = None,
    class_action: Any = None,
) -> Model:
    pretrain = min(0.5, _PRETRAIN_ROWS / len(data))
    return pick_to_learn(
        data,
        symmetry,
        class_action=class_action,
        pretrain=pretrain,
        max_weight=max_weight,
        seed=seed,
    )


def _fit_general(model: Model, data: Dataset, steps: int, seed: int, progress: bool) -> Model:
    objective = "logistic" if data.classes else "squared_error"
    most = _GENERAL_STEPS if model.qubits_in < _LARGE_QUBITS else _LARGE_STEPS
    options: dict[str, Any] = {"learning_rate": _GENERAL_RATE, "seed": seed, "progress": progress}
    with _naming("The general model"):
        return fit(model, data, objective, steps=min(steps, most), **options)


@contextlib.contextmanager
def _naming(model: str) -> Iterator[None]:
    """Say whose warnings these are, or the user would take them for the equivariant model's."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        warn(f"{model}: {warning.message}", warning.category)  # type: ignore[arg-type]


def _circuit_error(model: Model) -> float | None:
    if model.qubits_in > _SIMULATED_QUBITS or weight_of(model) or model.stride:
        return None
    import pennylane as qml

    model = Model(model.layers, model.classes)  # for targets, without the gain and the bias
    try:
        circuit = to_pennylane(model)
    except TooLargeError:
        return None

    def simulate(state: np.ndarray) -> Any:
        qml.StatePrep(state, wires=circuit.input_wires)
        circuit()
        return qml.probs(wires=circuit.output_wires)

    # Generic states test every direction, which the data may not.
    states = np.random.default_rng(0).standard_normal((4, 2**model.qubits_in, 2)) @ [1, 1j]
    states /= np.linalg.norm(states, axis=1, keepdims=True)
    with using_pennylane():
        outcomes = np.array([qml.QNode(simulate, qml.device("default.qubit"))(s) for s in states])
    folding = np.arange(outcomes.shape[1])[:, None] % model.classes == np.arange(model.classes)
    return float(np.abs(outcomes @ folding - model.probabilities(states)).max())


def _circuit_note(error: float | None) -> str:
    if error is None:
        return "No circuit was simulated. "
    agreement = "matches it to" if error <= _CIRCUIT_TOLERANCE else "DIFFERS from it by"
    return f"The equivariant model's PennyLane circuit {agreement} {error:.0e} on default.qubit. "
