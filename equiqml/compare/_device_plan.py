"""The plan that a comparison ends with. Sizes and the kind of group decide, and never a value."""

import contextlib
import dataclasses
from typing import Any

from equiqml._core import confidence, is_vacuous, rounded_up
from equiqml.bounds import HoldoutBound
from equiqml.data import Dataset, split
from equiqml.devices import MeasurementPlan, fit_measurement, measurement_plan
from equiqml.guarantees import holdout_bound
from equiqml.report import BoundComparison
from groups import BoundWarning, Representation, warn

# Under a group smaller than S_n, a plan scores every string of bits.
_SCORED_QUBITS = 10


def device_plan(
    lead: BoundComparison, data: Dataset, test: Dataset | None, rep: Representation, seed: int
) -> dict[str, Any]:
    """The fields `plan` and `plan_bound`, for the shots and the δ of the report's first model."""
    if lead.shots is None:
        return {}
    # A trained plan is for labels that stay put.
    is_full = not (lead.model.can("pauli plan") or lead.model.commutant.moves)
    if is_full and rep.wire_permutations and (rep.has_spin_blocks or data.qubits <= _SCORED_QUBITS):
        # The samples may be too many for it, or half of them too few.
        with contextlib.suppress(ValueError):
            train, held = (
                split(data, 0.5, seed=seed, symmetry=rep) if test is None else (data, test)
            )
            plan = fit_measurement(train, rep, shots=lead.shots)
            return {"plan": plan, "plan_bound": holdout_bound(plan, held, lead.delta, seed=seed)}
    found: dict[str, Any] = {}
    try:
        plan = measurement_plan(lead.model, lead.shots)
        found = {"plan": plan} if plan.circuits else {}
        if plan.kind == "vote":
            found["plan_bound"] = lead.device
        elif test is not None:
            found["plan_bound"] = holdout_bound(plan, test, lead.delta, seed=seed)
    except ValueError as error:
        warn(
            f"There is no {'guarantee for the ' * bool(found)}plan for a device. {error}",
            BoundWarning,
        )
    return found


def plan_note(plan: MeasurementPlan | None, bound: Any) -> str:
    if plan is None:
        return ""
    source = "of the first model" if plan.model else "trained for these shots"
    note = f"Plan for a device, {source}: {plan.size}."
    if bound is None:
        return f"{note} Only the counts of fresh samples can bound it."
    name = "hold-out bound" if isinstance(bound, HoldoutBound) else "certificate"
    return (
        f"{note} With probability at least {confidence(bound.delta)}, its error without noise is "
        f"at most {rounded_up(bound.risk)} by its {name}"
        f"{', which is vacuous' * is_vacuous(bound.risk, plan.classes)}."
    )


def plan_values(plan: MeasurementPlan | None, bound: Any) -> dict[str, Any] | None:
    if plan is None:
        return None
    return {
        "kind": plan.measurement.record_kind,
        "shots": list(plan.shots),
        "cost": dataclasses.asdict(plan.cost),
        "risk": bound and bound.risk,
        "bound": bound and bound.to_dict(),
        "summary": plan_note(plan, bound),
    }
