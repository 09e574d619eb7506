"""The one call for every certificate."""

from typing import Any

from equiqml._core import check_count, check_interval
from equiqml.bounds.certificates._certification import (
    AbstractCertificate,
    AbstractCertification,
    Request,
)
from equiqml.bounds.certificates._pac_bayes import PacBayes
from equiqml.bounds.certificates._rounded import Unrounded
from equiqml.bounds.certificates._symmetry import check_symmetry
from equiqml.data import Dataset
from equiqml.models import AbstractModel, checked_scale, require_concrete
from groups import Representation


def certify(
    model: AbstractModel,
    data: Dataset,
    margin: float = 0,
    delta: float = 0.05,
    symmetry: bool | Representation = True,
    unlabelled: Any = None,
    shots: int | None = None,
    *,
    scale: float | None = None,
) -> AbstractCertificate:
    """Bound the true error of `model` from its own training data.

    The samples must be independent draws, and the encoding, the symmetry and these arguments
    must be chosen without looking at them. To take the best of L certificates, divide `delta` by L.

    Args:
        model: Any model. A QNode, a re-uploading model or one of real-valued targets must come
            from `quantise`. One with a learned prior needs the very
            data it was fitted on, and counts only the samples that the prior has not seen.
        data: The training data.
        margin: Count a sample as an error unless f_y exceeds every other f_k by more than this.
        delta: The probability, over the sample, that the bound fails.
        symmetry: True for the model's own, if its readout respects it; False to ignore it; or a
            `Representation` of the input register, with which the model must commute.
        unlabelled: States drawn independently of `data`, to shape the noise.
        shots: Bound the most frequent class in this many shots, instead of the exact model. With
            `margin=0` the margin is picked from a fixed list, which is paid for.
        scale: For targets, bound the mean of min(1, (residual / scale)²). By default it is the
            one that `quantise` was given.

    >>> data = eq.datasets.graph_connectivity(4, samples=500, seed=0)
    >>> group = eq.symmetric(4)
    >>> model = eq.fit(eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))]), data)
    >>> eq.certify(model, data).risk < 0.2
    True
    """
    request = checked_request(margin, delta, symmetry, unlabelled, shots)
    data = require_concrete(model).aligned(data)
    if scale is not None:
        request = request._replace(scale=checked_scale(scale, data))
    return certification_of(model.adapted(data)).certify(model, data, request)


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
