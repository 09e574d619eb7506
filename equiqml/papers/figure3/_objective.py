"""An architecture's training objective, written to a sheet with one training state in each lane."""

from typing import Any, NamedTuple

import numpy as np

from equiqml.bounds import dimensions, gain
from equiqml.datasets import cluster_basis
from equiqml.papers.figure3._blocks import Block, read_blocks
from equiqml.papers.figure3._matrices import ptm_steps, pull_back
from equiqml.papers.figure3._models import indexed_model, measured_model
from equiqml.papers.figure3._settings import QUBITS
from equiqml.papers.figure3._sheet import LANES, ONE, ZERO, Opcode, Sheet
from equiqml.papers.figure3._simulation import Expectation, expectation

# Row y holds the two coefficients of Z in the projector (I ± Z)/2 ⊗ (I ± Z)/2 on class y.
PROJECTORS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) / 2


class Objective(NamedTuple):
    """Addresses: the mean of `value` over the lanes is that of (1 − f_y)², plus λ × regulariser."""

    value: np.ndarray
    probability: Expectation
    projector: np.ndarray  # takes a row of PROJECTORS
    strength: np.ndarray  # takes λ


def write_objective(sheet: Sheet, architecture: str, mode: str) -> Objective:
    """Record the objective, from the quantum functions of the architecture's own layers."""
    model = indexed_model(architecture)
    blocks, circuit = read_blocks(sheet, model.layers, model.parameter_count)
    projector, strength = sheet.allocate(2), sheet.allocate()
    factors = {
        wire: np.array([sheet.constant(0.5), ZERO, ZERO, z])
        for wire, z in zip(circuit.outputs[-2:], projector, strict=True)
    }
    probability = expectation(sheet, blocks, factors, cluster_basis())
    miss = sheet.combine(np.array([1, -1]), [ONE, probability.value])
    if architecture == "qcnn":
        regulariser = _beta(sheet, measured_model(architecture, mode))
    else:
        regulariser = _process_norm(sheet, blocks, published=mode == "published")
    value = sheet.dot([miss, strength], [miss, regulariser])
    return Objective(value, probability, projector, strength)


def _beta(sheet: Sheet, model: Any) -> np.ndarray:
    """β = μ_1 μ_2 ‖W_2‖ + μ_2, as the mean over the lanes, among which W_2's rows are shared."""
    blocks, (*_, wires, outputs) = read_blocks(sheet, model.layers[1:], model.parameter_count)
    rows = np.diag(np.arange(16) > 0).reshape(16, -1, LANES)
    scaled = pull_back(sheet, sheet.lane_constant(rows), outputs, ptm_steps(sheet, blocks), wires)
    moduli = sheet.apply(Opcode.ABS, scaled)  # of μ_2 W_2
    first, second = (gain(dimensions(layer), "ptm") for layer in model.layers)
    total = sheet.dot(moduli, np.full(moduli.shape, ONE))
    return sheet.combine(np.array([first * LANES, second]), [total, ONE])


def _process_norm(sheet: Sheet, blocks: list[Block], *, published: bool) -> np.ndarray:
    """‖W‖_F of the dynamic PQC, from each wire's PTM T and ‖χ_i‖_F² = ‖T‖_F²/4.

    As published it is ‖χ‖_F, and the gradient has the wrong sign where it comes from Im χ.
    """
    product = np.array(ONE)
    for _, ptm in ptm_steps(sheet, [block for block in blocks if len(block.wires) == 1]):
        terms, weights = [sheet.dot(ptm, ptm)], [1 / 4]
        if published:
            skew = sheet.combine(np.array([1, -1]), [ptm, ptm.T])
            imaginary = sheet.dot(skew, skew)  # 16 ‖Im χ_i‖_F²
            terms += [imaginary, sheet.apply(Opcode.HOLD, imaginary)]
            weights += [-1 / 8, 1 / 8]
        product = sheet.dot(product, sheet.combine(np.array(weights), terms))
    depolarising = 0 if published else 4.0**-QUBITS
    return sheet.apply(Opcode.SQRT, sheet.combine(np.array([1, -depolarising]), [product, ONE]))
