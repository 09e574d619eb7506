"""The objectives that `fit` knows."""

from typing import Any

from equiqml._core import check_choice
from equiqml.data import Dataset
from equiqml.models import Model
from equiqml.training._certificate import CertificateLoss, Logistic
from equiqml.training._descent import AbstractObjective
from equiqml.training._infidelity import BlockInfidelity, Infidelity
from equiqml.training._layerwise import LayerwiseLoss
from equiqml.training._objectives import (
    BrierScore,
    CrossEntropy,
    FunctionObjective,
    MarginLoss,
    SharpenedLogistic,
    SquaredError,
    TargetFunctionObjective,
)

# Of those that serve a model and its data, the first is the default, and a name means its first.
OBJECTIVES: tuple[type[AbstractObjective], ...] = (
    CertificateLoss,
    Logistic,
    SharpenedLogistic,
    SquaredError,
    BlockInfidelity,
    Infidelity,
    BrierScore,
    CrossEntropy,
    MarginLoss,
    LayerwiseLoss,
    FunctionObjective,
    TargetFunctionObjective,
)


def objective_class(objective: Any, model: Model, data: Dataset) -> type[AbstractObjective]:
    """The class for a name or a function, or the default for None."""
    serving = [kind for kind in OBJECTIVES if kind.serves(model, data)]
    if objective is None:
        return serving[0]
    known = sorted({kind.name for kind in OBJECTIVES if kind.name})
    name = None if callable(objective) else check_choice("objective", objective, known)
    for kind in serving:
        if kind.name == name:
            return kind
    others = dict.fromkeys(repr(kind.name) if kind.name else "a function" for kind in serving)
    raise ValueError(
        f"The objective {objective!r} cannot train this model on {data!r}, which takes "
        f"{' or '.join(others)}. For a guarantee, call `learn(data, model=model)`, or `quantise` "
        "the trained model and `certify` that."
    )
