"""The library's own models for Figure 3, and their complexity by the library's own bounds."""

import functools
import math
from typing import Any

import jax
import numpy as np

from equiqml._core import Array
from equiqml.bounds import complexity, dimensions
from equiqml.models import Model, dynamic_pqc, qcnn
from equiqml.papers.figure3._settings import ARCHITECTURES, CLASSES, QUBITS

# The code behind the paper repeats the first pair where the ring should close, but only inside β.
_PUBLISHED_PAIRS = ((0, 1), (1, 2), (0, 1))


@functools.cache
def indexed_model(architecture: str) -> Model:
    """The model in which every parameter holds its own position in the vector of parameters."""
    spec = ARCHITECTURES[architecture]
    build: Any = qcnn if architecture == "qcnn" else dynamic_pqc
    return build(QUBITS, classes=CLASSES, params=spec.named(np.arange(spec.parameter_count)))


@functools.cache
def measured_model(architecture: str, mode: str) -> Model:
    """The indexed model whose complexity is reported, and regularised."""
    model: Any = indexed_model(architecture)
    if (architecture, mode) == ("qcnn", "published"):
        first, second = model.layers
        return Model([first, second.with_conv_pairs(_PUBLISHED_PAIRS)], CLASSES)
    return model


def with_parameters(indexed: Any, parameters: Array) -> Any:
    """An indexed model, or a part of one, at the given vector of parameters."""
    return jax.tree.map(lambda positions: parameters[positions.astype(int)], indexed)


def complexity_terms(architecture: str, mode: str, parameters: np.ndarray) -> dict[str, float]:
    """β, F, β√F and, for the QCNN, the variant of Figure F.1."""
    model = with_parameters(measured_model(architecture, mode), parameters)
    with jax.enable_x64(True):
        terms = _compiled_terms(model, ARCHITECTURES[architecture].formalism)
        return {name: float(value) for name, value in terms.items()}


# Compiled, because otherwise every call would read the layers' quantum functions again.
@functools.partial(jax.jit, static_argnums=1)
def _compiled_terms(model: Model, formalism: str) -> dict[str, Array]:
    beta, frobenius_sq, value = complexity(model, formalism)
    terms = {"beta": beta, "frobenius_sq": frobenius_sq, "complexity": value}
    if formalism == "ptm":
        rescaled = sum(x.frobenius_sq() / math.prod(dimensions(x)) for x in model.layers)
        terms["rescaled_complexity"] = beta * rescaled**0.5
    return terms
