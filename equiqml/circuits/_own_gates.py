"""A model's circuit with the gates that it was written with."""

from typing import Any

import jax
import numpy as np

from equiqml import engine
from equiqml.circuits._builder import Builder
from equiqml.circuits._circuit import Circuit
from equiqml.circuits._dilation import dilate, of_channel
from equiqml.models import Model


def has_parts(layer: Any) -> bool:
    """Whether it has gates of its own, or is made of copies."""
    return layer.as_program() is not None or layer.tiling.layer is not layer


def layered_circuit(model: Model, method: str, as_measurement: bool | None, x: Any) -> Circuit:
    """Layers without parts are synthesised; the last of them together, as one measurement."""
    builder, model = Builder(), model.without_spare()
    inputs = wires = [builder.fresh() for _ in range(model.qubits_in)]
    for index, layer in enumerate(model.layers):
        later = model.layers[index:]
        if as_measurement is None and model.classes and not any(map(has_parts, later)):
            wires = builder.synthesise(dilate(Model(later, model.classes), "gates", True), wires)
            break
        wires = _apply(builder, layer, wires, x)
    return builder.finish(method, inputs, wires)


def _apply(builder: Builder, layer: Any, wires: list[int], x: Any) -> list[int]:
    tile, copies, drop = layer.tiling
    if tile is not layer:
        alone, size = Builder(), tile.qubits_in
        inputs = [alone.fresh() for _ in range(size)]
        one = alone.finish("gates", inputs, _apply(alone, tile, inputs, x))
        starts = range(drop, drop + copies * size, size)
        return [out for start in starts for out in builder.append(one, wires[start : start + size])]
    if (found := layer.as_program()) is None:
        return builder.synthesise(of_channel(layer.channel()), wires)
    program, argument = found
    where = builder.register(program.wires, wires)
    with engine.using_pennylane(), jax.enable_x64(True):
        builder.apply(
            program.qfunc, np.asarray(x, float) if layer.reads_features else argument, where
        )
    return [where[label] for label in program.keep]
