"""The certificate of what a device measures: a model's circuit, with noise or after a twirl.

Those effects are again a measurement, and the PAC-Bayes bound holds for all measurements at once.
"""

import dataclasses
from typing import Any

from equiqml.algebra import Blocks, Commutant
from equiqml.bounds.certificates._certification import Request, conditions
from equiqml.bounds.certificates._pac_bayes import Certificate, PacBayes
from equiqml.data import Dataset
from equiqml.devices import MeasurementPlan, Vote
from groups import decompose, warn


@dataclasses.dataclass(frozen=True)
class _Effects:
    """As much of a model as the certificate reads."""

    commutant: Commutant
    blocks: Blocks

    reuploads = False
    low_weight_space = None

    @property
    def qubits_in(self) -> int:
        return self.commutant.qubits

    def centred_effects(self) -> Blocks:
        return self.blocks


def plan_vote(plan: MeasurementPlan, request: Request, noise: Any) -> tuple[Any, Request]:
    """The plan's vote, and the request with its shots."""
    if not plan.measurement.is_vote:
        raise ValueError(
            "The certificate covers a model's majority vote, and this plan adds up scores. Bound "
            "it on fresh samples, with `holdout_bound` or `HoldoutBound.from_predictions`."
        )
    if request.symmetry is not True and (plan.twirl is not None or noise is not None):
        raise ValueError("The plan's `twirl` is the symmetry that counts, so leave out `symmetry`.")
    return plan.measurement, request._replace(shots=plan.checked_shots(request.shots))


def device_certificate(vote: Vote, data: Dataset, request: Request, noise: Any) -> Certificate:
    if request.scale is not None:
        raise ValueError("`scale` belongs to real-valued targets, and a device's vote has classes.")
    if (own := vote.model.certification) is not None:
        warn(
            f"The model's own certificate ({own}) does not cover noise or a twirl, so this is the "
            "PAC-Bayes certificate. `holdout_bound` may be far tighter."
        )
    effects, twirl = vote.centred_effects(noise), vote.twirl
    commutant = Commutant(vote.qubits) if twirl is None else Commutant.of(decompose(twirl))
    measured: Any = _Effects(commutant, commutant.blocks(effects))
    found = PacBayes().certify(measured, data, request._replace(symmetry=twirl or False))
    words = conditions(
        "" if noise is None else "the given noise", twirl.group.title if twirl else None
    )
    return dataclasses.replace(found, device=words)
