"""`Model`, its readouts, and what it remembers of its training."""

from equiqml.models._architectures import dynamic_pqc, qcnn
from equiqml.models._batches import AbstractBatch
from equiqml.models._model import Model, require_concrete, require_model
from equiqml.models._readout import gaps, with_last
from equiqml.models._schema import Schema

__all__ = [
    "AbstractBatch",
    "Model",
    "Schema",
    "dynamic_pqc",
    "gaps",
    "qcnn",
    "require_concrete",
    "require_model",
    "with_last",
]
