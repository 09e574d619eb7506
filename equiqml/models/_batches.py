"""Samples in the form that a model reads fastest. The first axis of every leaf counts them."""

import abc
from typing import Any

import equinox as eqx
import numpy as np

from equiqml._core import Array, is_traced, namespace
from equiqml.algebra import AbstractTwirledStates, by_chunks, density_matrices
from equiqml.layers import chain_expectations


class AbstractBatch(eqx.Module):
    @abc.abstractmethod
    def expectations(self, model: Any) -> Array:
        """(N, R): those of the observables of the model's readout."""


class TwirledBatch(AbstractBatch):
    """States reduced to what the model's effects can see."""

    states: AbstractTwirledStates

    def expectations(self, model: Any) -> Array:
        return self.states.expectations(model.centred_effects())


class VectorBatch(AbstractBatch):
    """State vectors, for a first layer that is cheaper to simulate than to pull back."""

    vectors: Array

    def expectations(self, model: Any) -> Array:
        return model.layers[0].vector_expectations(model.pulled_readout(1), self.vectors)


class ChainBatch(AbstractBatch):
    """State vectors, for the first `depth` layers run as one circuit."""

    vectors: Array
    features: Array | None
    depth: int = eqx.field(static=True)

    def expectations(self, model: Any) -> Array:
        layers, effects = model.layers[: self.depth], model.pulled_readout(self.depth)
        found = chain_expectations(layers, effects, self.vectors, self.features)
        if self.features is None or is_traced(found) or np.isfinite(found).all():
            return found
        return ReuploadBatch(self.vectors, self.features).expectations(model)  # names the row


class ReuploadBatch(AbstractBatch):
    """States that go forward as far as the last encoder."""

    states: Array
    features: Array

    def expectations(self, model: Any) -> Array:
        depth = 1 + max(i for i, layer in enumerate(model.layers) if layer.reads_features)
        effects = model.pulled_readout(depth)

        def forward(part: ReuploadBatch) -> Array:
            states = density_matrices(part.states)
            for layer in model.layers[:depth]:
                states = layer.push_forward(states, *[part.features] * layer.reads_features)
            return namespace(states, effects).einsum("nij,kji->nk", states, effects).real

        if is_traced(model):
            return forward(self)
        return by_chunks(self, 4 ** max(layer.qubits_in for layer in model.layers), forward)
