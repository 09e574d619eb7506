"""A QNode's trained gates and its measurements as layers, for the layer-wise bounds."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from equiqml._core import ROUNDING, Array
from equiqml.data import Dataset
from equiqml.engine import using_pennylane
from equiqml.layers import AbstractLayer, CircuitLayer, Reupload
from groups import require_memory


class MeasuredLayer(AbstractLayer):
    """The circuit, then the measurement with these `effects`, whose outcome is the output."""

    circuit: CircuitLayer
    # The real and imaginary parts, (2, outcomes, d, d).
    effects: Array

    @property  # type: ignore[misc]
    def qubits_in(self) -> int:  # type: ignore[override]
        return self.circuit.qubits_in

    @property  # type: ignore[misc]
    def qubits_out(self) -> int:  # type: ignore[override]
        return (self.effects.shape[1] - 1).bit_length()

    def pull_back(self, effects: Array) -> Array:
        outcomes = self.effects[0] + 1j * self.effects[1]
        weights = effects.diagonal(0, 1, 2)[:, : len(outcomes)].real
        return np.tensordot(weights, self.circuit.pull_back(outcomes), 1)


def layers_of(model: Any, parts: Any, sample: np.ndarray) -> tuple[list[AbstractLayer], float]:
    """All that follows the first encoding, and the factor on its margins."""

    def reading_features(encode: Callable[[Any], None]) -> Callable[[Any], None]:
        def unflatten(features: Array) -> None:
            values = features[::2] + 1j * features[1::2] if np.iscomplexobj(sample) else features
            encode(values.reshape(sample.shape).astype(sample.dtype))

        return unflatten

    layers: list[AbstractLayer] = []
    for trained, encode in zip(parts.trained, parts.encoders[1:], strict=False):
        layers.append(CircuitLayer(trained, model.params, parts.wires))
        layers.append(Reupload(reading_features(encode), parts.wires))
    last, factor = _measured_layer(model, parts.trained[-1], parts.wires, parts.measurements)
    return [*layers, last], factor


def first_encoded(parts: Any, inputs: np.ndarray, data: Dataset) -> Dataset:
    """The samples as the layers of `layers_of` take them."""
    rows = np.ascontiguousarray(inputs.reshape(len(inputs), -1))
    features = rows.astype(np.result_type(rows, float)).view(float)
    return Dataset(
        parts.prepare(inputs), data.labels, features=features, class_names=range(data.classes)
    )


def _measured_layer(
    model: Any, trained: Callable[[Any], None], wires: Sequence[Hashable], measurements: list[Any]
) -> tuple[MeasuredLayer, float]:
    """The layer with f_k = 1/K + c·score_k, and c: the largest up to 1 that keeps f_k ≥ 0."""
    keep = list(dict.fromkeys(wire for each in measurements for wire in each.wires))
    dim, classes = 2 ** len(keep), model.classes
    require_memory(f"The QNode's observables on {len(keep)} wires", 4 * classes * dim**2)
    with using_pennylane():
        observables = np.concatenate([_observables(each, keep) for each in measurements])
    # The scores are affine in the outputs, so their operators follow from unit vectors.
    points = np.eye(len(observables) + 1, len(observables))
    scores = model.readout.scores(model.calibrated(points))
    scores = scores - scores.mean(axis=1, keepdims=True)
    centred = np.tensordot((scores[:-1] - scores[-1]).T, observables, 1)
    centred += np.multiply.outer(scores[-1], np.eye(dim))
    depth = -classes * np.linalg.eigvalsh(centred).min()
    factor = 1.0 if depth < 1 + ROUNDING else float(1 / depth)
    effects = np.eye(dim) / classes + factor * centred
    circuit = CircuitLayer(trained, model.params, wires, keep)
    parts = np.stack([effects.real, effects.imag])
    return MeasuredLayer(circuit=circuit, effects=parts), factor  # type: ignore[call-arg]


def _observables(measurement: Any, keep: list[Hashable]) -> np.ndarray:
    import pennylane as qml

    if isinstance(measurement, qml.measurements.ExpectationMP) and measurement.obs is not None:
        return np.array([qml.matrix(measurement.obs, wire_order=keep)], complex)
    if measurement.obs is not None or measurement.mv is not None:
        raise ValueError(f"The QNode returns {measurement}, which is not read as a fixed effect.")
    outcomes = np.eye(2 ** len(measurement.wires), dtype=complex)
    return np.array([qml.math.expand_matrix(np.diag(o), measurement.wires, keep) for o in outcomes])
