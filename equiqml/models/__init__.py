"""`Model`, its readouts, and what it remembers of its training."""

from equiqml.models._architectures import dynamic_pqc, equivariant_qcnn, qcnn
from equiqml.models._as_written import uncounted
from equiqml.models._base import (
    AbstractModel,
    AnyModel,
    losses,
    matched,
    remembering,
    require_concrete,
    require_model,
    require_predictor,
)
from equiqml.models._batches import AbstractBatch
from equiqml.models._equivariance import equivariance_error, group_average
from equiqml.models._model import Model
from equiqml.models._predictor import AbstractPredictor
from equiqml.models._qnode import QNodeModel, from_qnode
from equiqml.models._readout import ClassReadout, gaps, with_last
from equiqml.models._states_out import fidelities

__all__ = [
    "AbstractBatch",
    "AbstractModel",
    "AbstractPredictor",
    "AnyModel",
    "ClassReadout",
    "Model",
    "QNodeModel",
    "dynamic_pqc",
    "equivariance_error",
    "equivariant_qcnn",
    "fidelities",
    "from_qnode",
    "gaps",
    "group_average",
    "losses",
    "matched",
    "qcnn",
    "remembering",
    "require_concrete",
    "require_model",
    "require_predictor",
    "uncounted",
    "with_last",
]
