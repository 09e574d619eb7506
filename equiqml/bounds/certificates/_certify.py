"""The certificate of a model that runs as it is written."""

import dataclasses
from collections.abc import Callable
from typing import Any

from equiqml.bounds.certificates._certification import (
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    Request,
)
from equiqml.bounds.certificates._channel import ChannelBounds
from equiqml.bounds.certificates._effects import nearly_commuting_certificate
from equiqml.bounds.certificates._pac_bayes import PacBayes
from equiqml.bounds.certificates._symmetry import NearSymmetryError
from equiqml.bounds.layerwise._certificate import Layerwise
from equiqml.data import Dataset, fresh_rows, independent
from equiqml.models import AbstractModel, matched, require_concrete
from groups import Representation


def model_certificate(model: Any, data: Dataset, request: Request) -> AbstractCertificate:
    return audited(exact_certificate, model, data, request)


def audited(
    certify: Callable[[Any, Dataset, Request], Any], model: Any, data: Dataset, request: Request
) -> AbstractCertificate:
    """`certify` on the rows that count as evidence. Every certificate comes through here."""
    return dataclasses.replace(certify(*_evidence(model, data, request)), delta=request.delta)


def exact_certificate(model: Any, rows: Dataset, request: Request) -> AbstractCertificate:
    """For `rows` that are audited already."""
    try:
        return certification_of(model).certify(model, rows, request)
    except NearSymmetryError as error:
        return nearly_commuting_certificate(model, error.symmetry, rows, request)


def certificate_survey(model: Any, data: Dataset, request: Request) -> CertificateSet:
    """Every form of the certificate that a report shows."""
    model, rows, paid = _evidence(model, data, request)
    paid = paid._replace(shots=paid.shots or model.own_shots)
    forms, control, device, needed = certification_of(model).survey(model, rows, paid)

    def stated(found: Any) -> Any:
        return found and dataclasses.replace(found, delta=found.delta / paid.delta * request.delta)

    if paid.delta != request.delta:
        forms, control, device = tuple(map(stated, forms)), stated(control), stated(device)
    return CertificateSet(forms, control, device, needed)


def _evidence(model: Any, data: Dataset, request: Request) -> tuple[Any, Dataset, Request]:
    """The independent rows, and the δ that is left once the list of classes is paid for."""
    model, rows = matched(require_concrete(model), data)
    certification = certification_of(model)
    if request.scale is not None:
        rows.checked_scale(request.scale)
    if request.norm and not certification.reads_norm:
        raise ValueError("This model's certificate measures no effects, so leave `norm` out.")
    if request.shots:
        model.require("shots", rows)
    # Images under the model's own group are copies, whichever symmetry the bound counts on.
    if model.can("effects"):
        rows = independent(rows, model.commutant)
    else:
        rows, _ = fresh_rows(rows, (), model.fingerprints)
    if isinstance(request.symmetry, Representation):
        rows = independent(rows, request.symmetry)
    if data.classes_found and (copies := len(data) // len(rows)) > 1:
        data = data[data.labels.reshape(len(data), -1)[:, 0].argsort()[::copies]]
    delta = certification.delta_after_classes(model, data, request.delta)
    return model, rows, request._replace(delta=delta)


def certification_of(model: AbstractModel) -> AbstractCertification:
    if model.gives_states and model.certification is None:
        return ChannelBounds()
    is_layerwise = not model.can("pac-bayes") and model.can("layerwise objective")
    return model.certification or (Layerwise() if is_layerwise else PacBayes())
