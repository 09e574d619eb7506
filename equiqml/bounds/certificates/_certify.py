"""The one call for every certificate."""

from typing import Any

from equiqml._core import check_count, check_interval
from equiqml.bounds.certificates._averages import averaged_certificate, averaging_plan
from equiqml.bounds.certificates._certification import (
    AbstractCertificate,
    AbstractCertification,
    Request,
)
from equiqml.bounds.certificates._device import device_certificate, plan_vote
from equiqml.bounds.certificates._norms import check_norm
from equiqml.bounds.certificates._pac_bayes import PacBayes
from equiqml.bounds.certificates._rounded import Unrounded
from equiqml.bounds.certificates._symmetry import (
    BrokenSymmetryError,
    check_symmetry,
    device_symmetry,
)
from equiqml.data import Dataset
from equiqml.devices import MeasurementPlan, check_noise, vote_of
from equiqml.models import AbstractModel, checked_scale, require_concrete
from groups import Representation, warn


def certify(
    model: AbstractModel | MeasurementPlan,
    data: Dataset,
    margin: float = 0,
    delta: float = 0.05,
    symmetry: bool | Representation = True,
    unlabelled: Any = None,
    shots: int | None = None,
    *,
    scale: float | None = None,
    noise: Any = None,
    norm: str | None = None,
) -> AbstractCertificate:
    """Bound the true error of `model` from its own training data.

    The samples must be independent draws, and the encoding, the symmetry and these arguments
    must be chosen without looking at them. To take the best of L certificates, divide `delta` by L.

    Args:
        model: Any model. A QNode, a re-uploading model or one of real-valued targets must come
            from `quantise`. One with a learned prior needs the very
            data it was fitted on, and counts only the samples that the prior has not seen.
            A vote from `measurement_plan` is certified with its own shots and twirl.
        data: The training data.
        margin: Count a sample as an error unless f_y exceeds every other f_k by more than this.
        delta: The probability, over the sample, that the bound fails.
        symmetry: True for the model's own, if its readout respects it; False to ignore it; or a
            `Representation` of the input register, with which the model must commute. If it only
            nearly does, the bound is for a random element of the group before each shot.
        unlabelled: States drawn independently of `data`, to shape the noise.
        shots: Bound the most frequent class in this many shots, instead of the exact model. It
            holds for this one number. With a `margin` it is Hoeffding's form, for all numbers.
            For a `PauliReadout` it bounds `measurement_plan(model, shots)`, which takes no vote.
        scale: For targets, bound the mean of min(1, (residual / scale)²). By default it is the
            one that `quantise` was given.
        noise: A PennyLane `NoiseModel` for the circuit of `to_pennylane(model, "gates")`. Noise
            breaks a symmetry, so the bound is then for a random element before each shot, as
            `measurement_plan(model, shots, twirl=symmetry)` runs it.
        norm: "frobenius", or for S_n "block", which counts each spin's block once. By default an
            S_n layer on 14 qubits or more gets the better of the two, which is paid for.

    >>> data = eq.datasets.graph_connectivity(4, samples=500, seed=0)
    >>> group = eq.symmetric(4)
    >>> model = eq.fit(eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))]), data)
    >>> eq.certify(model, data).risk < 0.2
    True
    """
    request = checked_request(margin, delta, symmetry, unlabelled, shots)
    check_noise(noise)
    if (plan := averaging_plan(model, request.shots, noise)) is not None:
        return _of_averages(plan, data, request._replace(scale=scale), noise)
    vote = None
    if isinstance(model, MeasurementPlan):
        vote, request = plan_vote(model, request, noise)
        assert model.model is not None
        model = model.model
    data = require_concrete(model).aligned(data)
    if scale is not None:
        request = request._replace(scale=checked_scale(scale, data))
    _require_states(data, request.shots or noise)
    certification, request = certification_of(model.adapted(data)), request._replace(norm=norm)
    if check_norm(norm) and not certification.reads_norm:
        raise ValueError("This model's certificate measures no effects, so leave `norm` out.")
    if vote is None and noise is not None:
        vote = vote_of(model)
        vote = vote_of(model, device_symmetry(vote.model, request.symmetry))
    if vote is not None and (noise is not None or vote.twirl is not None):
        return device_certificate(vote, data, request, noise)
    try:
        return certification.certify(model, data, request)
    except BrokenSymmetryError as error:
        if error.twirl is None:
            raise
        twirl = error.twirl
    warn(
        "The model breaks the symmetry slightly, so the certificate is not for the model alone, "
        "but for `measurement_plan(model, shots, twirl=symmetry)`."
    )
    return device_certificate(vote_of(model, twirl), data, request, None)


def _of_averages(
    plan: MeasurementPlan, data: Dataset, request: Request, noise: Any
) -> AbstractCertificate:
    data = plan.aligned(data)
    checked_scale(request.scale, data)
    _require_states(data, plan)
    if noise is not None:
        raise ValueError(
            "The certificate of a PauliReadout's plan does not cover `noise`. Pass the noise to "
            "`holdout_bound`, or train and certify on shadows from the noisy device."
        )
    assert plan.model is not None
    return averaged_certificate(plan, certification_of(plan.model), data, request)


def _require_states(data: Dataset, device: Any) -> None:
    """Refuse to speak of a `device`'s shots or noise, if the data only estimates its states."""
    if device is not None and not data.inputs.holds_states:
        raise ValueError(
            f"`shots` and `noise` describe a device that measures states, but the data holds "
            f"{data.inputs}, which are measurements already. Leave them out."
        )


def checked_request(
    margin: float, delta: float, symmetry: bool | Representation, unlabelled: Any, shots: int | None
) -> Request:
    return Request(
        margin=check_interval("margin", margin, 0, 1, "[]"),
        delta=check_interval("delta", delta, 0, 1),
        symmetry=check_symmetry(symmetry),
        unlabelled=unlabelled,
        shots=None if shots is None else check_count("shots", shots),
    )


def certification_of(model: AbstractModel) -> AbstractCertification:
    return model.certification or (PacBayes() if model.is_linear_classifier else Unrounded())
