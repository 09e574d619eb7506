"""The call for the layer-wise certificate."""

from typing import Any

from equiqml.bounds.certificates._certification import Request
from equiqml.bounds.certificates._certify import model_certificate
from equiqml.bounds.layerwise._certificate import Layerwise, LayerwiseCertificate
from equiqml.data import Dataset
from equiqml.models import require_concrete, require_predictor
from groups import Group, Representation


def layerwise_certificate(
    model: Any,
    data: Dataset,
    formalism: str = "equivariant",
    *,
    delta: float = 0.05,
    symmetry: bool | Group | Representation = True,
) -> LayerwiseCertificate:
    """Bound the true error by how far each block of each layer is from the depolarising channel.

    It has the structure of Theorems 4 and 6 of arXiv 2603.22964, but needs thousands of samples
    where those need trillions. It holds for all trained values at once, so `fit(model, data,
    "layerwise")` may minimise it. The architecture and the arguments must be chosen without looking
    at the data: to quote the better formalism, halve `delta`.

    Args:
        model: A classifier of any depth. Its encoders, in a QNode too, must have no trained
            parameter, and those that follow a trained gate must be unitary.
        data: Its training data.
        formalism: "ptm" pays for every entry of each layer's Pauli transfer matrix. "equivariant"
            pays only for the blocks that the symmetry leaves, in each layer that has one.
        delta: The probability, over the sample, that the bound fails.
        symmetry: True for the one that the layers declare, or a symmetry of the input for layers
            that declare none, as in `layerwise_bound`.

    >>> data = eq.datasets.graph_connectivity(4, samples=500, seed=0)
    >>> group = eq.symmetric(4)
    >>> model = eq.fit(eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))]), data)
    >>> bound = eq.layerwise_certificate(model, data)
    >>> bound.risk < 0.25, [term.block for term in bound.terms]
    (True, ['bias', 'spin 2', 'spin 1', 'spin 0'])
    """
    require_predictor(model).require(
        "layerwise certificate", data if isinstance(data, Dataset) else None
    )
    model = require_concrete(model)
    request = Request(0, delta, symmetry, None, None).checked()  # type: ignore[arg-type]
    found: Any = model_certificate(
        model.with_fields(certification=Layerwise(formalism)), data, request
    )
    return found
