"""What the layer-wise certificate needs to know of a model and its sample.

JAX can trace it, so that training sees the very terms that are reported.
"""

import dataclasses
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import numpy as np

from equiqml._core import ROUNDING, Array, is_traced, namespace
from equiqml.algebra import AbstractTwirledStates, Commutant, by_chunks, density_matrices, real_form
from equiqml.bounds.layerwise._stages import (
    Stage,
    blocks_of,
    class_rows,
    converted,
    hermitian_parts,
)
from equiqml.data import AbstractInputs, Dataset, DenseStates
from equiqml.layers import AbstractLayer, encoder_wires
from equiqml.models import Model, gaps
from groups import require_memory

# Keeps c_j positive where a layer forgets its input.
_LEAST_SQUARE = 1e-100
# The most Pauli strings whose expectations are taken one by one, for the energy of a state.
_MOST_STRINGS = 2**15


class Samples(eqx.Module):
    """The data as the first layer meets it. The first axis of every leaf counts the rows."""

    states: AbstractTwirledStates
    # (N, M): ‖P_μ(ρ − I/d)‖², or more.
    energies: Array
    features: Array | None
    labels: Array

    @classmethod
    def of(cls, model: Model, stages: tuple[Stage, ...], data: Dataset) -> Self:
        first, inputs = stages[0], data.inputs
        encoders = [layer for layer in model.layers if layer.reads_features]
        if not all(_is_unitary(encoder, data.features) for encoder in encoders):
            raise ValueError(
                "The layer-wise certificate needs encoders that are unitary on their own wires, "
                "with no noise, measurement or ancilla. Use `quantise` or `holdout_bound`."
            )
        if first.encoders:
            require_memory(f"Encoding {inputs}", len(inputs) * 4**inputs.qubits)
            states = density_matrices(inputs.dense())
            inputs = DenseStates(_encoded(model, first.encoders, states, data.features))
        states = inputs.twirled(first.own)
        features = data.features if encoders else None
        return cls(states, _first_energies(first, inputs, states), features, data.labels)


class Weights(NamedTuple):
    """One rescaled layer. The first axis of `blocks` and `read` follows `Stage.units`."""

    bias: Array  # ‖b̂‖²
    blocks: Array  # (units, M): ‖Â P_μ‖_F²
    read: Array  # (units, M): the part of that in the rows that the readout sees
    frobenius_sq: Array
    operator_sq: Array
    energies: Array  # (N, M): ‖P_μ R h‖² of what comes in


@dataclasses.dataclass(frozen=True, eq=False)
class LayerEvidence:
    """The layers' weights, and the gaps f_y − f_k of shape (N, K − 1)."""

    stages: tuple[Stage, ...]
    layers: tuple[Weights, ...]
    gaps: Array
    # 1 where the noise on every gap is exactly normal, and else 2.
    kappa: int

    @classmethod
    def collect(cls, model: Model, stages: tuple[Stage, ...], samples: Samples) -> Self:
        pulled = [stage.pulled_rows(model) for stage in stages]
        spaces = [stages[0].own, *(stage.counted for stage in stages[1:])]
        matrices = [
            space.coordinates(converted(rows, stage.own, space))
            for stage, space, rows in zip(stages, spaces, pulled, strict=True)
        ]
        biases, linear = zip(*map(_centred, matrices, [s.identity for s in spaces]), strict=True)
        offsets, readout = _readout(model, stages[-1])
        trailing = tuple(range(stages[-1].position + 1, len(model.layers)))

        def forward(part: Samples) -> Array:
            hidden, columns = part.states.expectations(pulled[0]), []
            for stage, bias, matrix in zip(stages[1:], biases[1:], linear[1:], strict=True):
                hidden = _through(model, stage.encoders, hidden, part.features, stage.counted)
                columns.append(_by_block(hidden**2, stage.counted))
                hidden = bias[None] + hidden @ matrix.T
            hidden = _through(model, trailing, hidden, part.features, stages[-1].target)
            columns.append(gaps(offsets[None] + hidden @ readout.T, part.labels))
            return namespace(columns).concatenate(columns, axis=1)

        widest = max(stage.rows for stage in stages) + 1
        table = forward(samples) if is_traced(model) else by_chunks(samples, 4 * widest, forward)
        ends = np.cumsum([len(stage.sizes) for stage in stages[1:]], dtype=int)
        *energies, margins = namespace(table).split(table, ends, axis=1)
        energies.insert(0, samples.energies)

        # From the readout back: e_j for each class while it is the same for every sample, and c_j².
        layers: list[Weights] = []
        seen, square = None if trailing else readout, _gaps_sq(readout).max()
        for j, stage in reversed(list(enumerate(stages))):
            matrix = linear[j]
            operator_sq = _operator_sq(matrix) if j else 0.0
            earlier = None if seen is None else seen @ matrix
            before = (
                operator_sq * square + _LEAST_SQUARE if seen is None else _gaps_sq(earlier).max()
            )
            ratio = square / (before if j else 1.0)
            blocks, read = _block_weights(stage, spaces[j], matrix, seen)
            layers.insert(
                0,
                Weights(
                    bias=square * (biases[j] ** 2).sum(),
                    blocks=ratio * blocks,
                    read=ratio * read,
                    frobenius_sq=ratio * blocks[0].sum(),
                    operator_sq=ratio * operator_sq,
                    energies=energies[j] * (before if j else 1.0),
                ),
            )
            seen, square = None if stage.encoders else earlier, before

        is_fixed = len(stages) == 1 or not (trailing or any(s.encoders for s in stages[2:]))
        distances = _gaps_sq(readout)
        is_even = len(stages) == 1 and np.ptp(distances) < ROUNDING * distances.max()
        kappa = 1 if (model.classes == 2 and is_fixed) or is_even else 2
        return cls(stages, tuple(layers), margins, kappa)

    def subset(self, rows: Any) -> Self:
        layers = tuple(layer._replace(energies=layer.energies[rows]) for layer in self.layers)
        return dataclasses.replace(self, layers=layers, gaps=self.gaps[rows])


def _first_energies(stage: Stage, inputs: AbstractInputs, states: AbstractTwirledStates) -> Array:
    """Any fixed function of a sample that is at least its energy keeps the bound valid."""
    space = stage.counted
    if len(stage.sizes) > 1:
        mixed = (space.identity / (space.identity @ space.identity))[None]
        return by_chunks(
            states,
            space.dimension,
            lambda part: _by_block((part.coordinates() - mixed) ** 2, space),
        )
    if space == stage.own:
        purity = states.purity()
    elif space == Commutant(space.qubits):
        is_known = inputs.kind == "shadows" or (inputs.is_small and inputs.vectors() is None)
        purity = inputs.twirled(space).purity() if is_known else np.ones(len(inputs))
    elif space.dimension <= _MOST_STRINGS or inputs.kind == "shadows":
        rows = np.arange(len(inputs))
        purity = by_chunks(rows, space.dimension, lambda part: inputs[part].twirled(space).purity())
    else:  # The squared expectations of Pauli strings add up to at most 2ⁿ, and are at most 1.
        most = min(space.dimension, 2**space.qubits) / (stage.own.identity @ stage.own.identity)
        purity = np.full(len(inputs), most)
    return (purity * (1 + ROUNDING) - 1 / (stage.own.identity @ stage.own.identity))[:, None]


def _is_unitary(encoder: AbstractLayer, features: Array) -> bool:
    """Read off the gates, since it must hold for every sample, and not only for those at hand."""
    program = encoder.as_program()
    return program is not None and encoder_wires(program[0], features) == encoder.qubits_in


def _encoded(model: Model, encoders: tuple[int, ...], operators: Array, features: Array) -> Array:
    for place in encoders:
        operators = model.layers[place].push_forward(operators, features)  # type: ignore[call-arg]
    return operators


def _through(
    model: Model, encoders: tuple[int, ...], hidden: Array, features: Array, space: Any
) -> Array:
    """The coordinates in `space` after the encoders, which take those of all operators."""
    if not encoders:
        return hidden
    side = 2**space.qubits
    operators = hermitian_parts(hidden.reshape(-1, side, side), 1, 2)
    return space.coordinates(space.blocks(_encoded(model, encoders, operators, features)))


def _readout(model: Model, last: Stage) -> tuple[np.ndarray, np.ndarray]:
    """Each class's probability on I/d, and its traceless effect in the last layer's rows."""
    projectors, basis = class_rows(model)
    offsets = projectors.mean(axis=1)
    centred = projectors - offsets[:, None]
    if last.target is None:
        return offsets, centred @ basis.T
    return offsets, real_form(centred[:, :, None] * np.eye(centred.shape[1])[None])


def _centred(matrix: Array, identity: np.ndarray, metric: Any = 1.0) -> tuple[Array, Array]:
    """The multiple of the identity that is nearest to each row, and what is left of the rows."""
    multiples = matrix @ (metric * identity) / (identity @ (metric * identity))
    return multiples, matrix - multiples[:, None] * identity[None]


def _block_weights(
    stage: Stage, space: Commutant, matrix: Array, seen: Array | None
) -> tuple[Array, Array]:
    """`Weights.blocks` and `Weights.read`, before they are rescaled.

    Inputs are traceless, so a multiple of the identity may be added to each row. The best one
    depends on the unit of σ.
    """
    xp = namespace(matrix)
    choices = [matrix]
    for units in stage.units[1:]:
        metric = np.repeat(units**-2, stage.sizes.astype(int))
        choices.append(_centred(matrix, space.identity, metric)[1])

    def weights(rows: Array) -> Array:
        squares = (rows**2).sum(axis=0, keepdims=True)
        return _by_block(squares, space)[0] if len(stage.sizes) > 1 else squares.sum(axis=1)

    blocks = xp.stack([weights(rows) for rows in choices])
    if not stage.read_rows:
        return blocks, 0 * blocks
    # With the identity first, the other columns are traceless even if `seen` lacks rank.
    spanning = xp.concatenate([stage.target.identity[None], seen[:-1]])  # type: ignore[index, union-attr]
    basis = xp.linalg.qr(spanning.T)[0][:, 1:]
    return blocks, xp.stack([weights(basis.T @ rows) for rows in choices])


def _by_block(squares: Array, space: Commutant) -> Array:
    """(·, M): the sums of (·, p) over the coordinates of each block."""
    xp, ends = namespace(squares), np.cumsum([size for _, size in blocks_of(space)])
    return xp.stack([part.sum(axis=1) for part in xp.split(squares, ends[:-1], axis=1)], axis=1)


def _gaps_sq(effects: Array) -> Array:
    """‖e_y − e_k‖² for each pair of classes."""
    xp = namespace(effects)
    rest = (((effects[k + 1 :] - effects[k][None]) ** 2).sum(1) for k in range(len(effects) - 1))
    return xp.concatenate(list(rest)) + _LEAST_SQUARE


def _operator_sq(matrix: Array) -> Array:
    gram = matrix @ matrix.T if matrix.shape[0] <= matrix.shape[1] else matrix.T @ matrix
    if not is_traced(gram):
        return np.linalg.eigvalsh(gram)[-1]
    # At a fixed eigenvector the gradient is right, and finite at repeated eigenvalues.
    top = jax.numpy.linalg.eigh(jax.lax.stop_gradient(gram))[1][:, -1]
    return top @ gram @ top
