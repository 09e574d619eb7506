"""The spaces on which the layer-wise certificate counts each layer's W.

They follow from the architecture alone, as the proof needs: nothing here reads a trained value.
"""

import dataclasses
import functools
from typing import Any

import numpy as np

from equiqml._core import Array, check_choice, is_traced, namespace
from equiqml.algebra import Blocks, Commutant, CoordinateStates, by_chunks
from equiqml.bounds.layerwise._formalisms import WORKING_COPIES, dimensions
from equiqml.bounds.layerwise._layer_symmetry import layer_representations
from equiqml.layers import AbstractLayer
from equiqml.models import Model, with_last
from groups import MAX_ARRAY_BYTES, Representation, decompose, require_memory


@dataclasses.dataclass(frozen=True)
class Stage:
    """One trainable layer.

    Attributes:
        position: Its place in `model.layers`.
        encoders: The places of the encoders just before it.
        counted: The operators on its input that the bound pays for.
        own: A part of them in which its rows lie, and are computed.
        target: The operators on its output whose traceless parts are its rows. None stands for the
            class projectors.
        rows: D, the dimension of those traceless parts.
        read_rows: How many of the rows are set apart as those that the readout sees, or 0.
    """

    position: int
    encoders: tuple[int, ...]
    counted: Commutant
    own: Commutant
    target: Commutant | None
    rows: int
    read_rows: int

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """(M,): the entries of one row in each block."""
        return np.array([size for _, size in blocks_of(self.counted)], float)

    @functools.cached_property
    def units(self) -> np.ndarray:
        """(1 or 2, M): the choices for the unit of σ in each block, 1 and the root of d_μ."""
        dims = np.array([d for d, _ in blocks_of(self.counted)], float)
        return np.array([np.ones_like(dims), np.sqrt(dims)][: 1 + (np.ptp(dims) > 0)])

    def pulled_rows(self, model: Model) -> Blocks:
        """The layer's adjoint on each of its rows, as blocks of `own`."""
        layer = model.layers[self.position]
        d_in, d_out = dimensions(layer)
        space = self.target or Commutant(layer.qubits_out)
        source, output = layer.commutants
        # Many dense rows are cheaper to read off the Choi matrix.
        is_dense = source == Commutant(layer.qubits_in) and layer.block_form() is None
        if self.own == source and not is_dense and _fixes(output, self.target, model):
            return layer.pull_back_blocks(converted(_rows(self.target, model), space, output))
        if self.target == Commutant(layer.qubits_out):
            units = layer.to_choi().reshape(d_in, d_out, d_in, d_out).transpose(3, 1, 2, 0)
            trace = np.multiply.outer(np.eye(d_out), np.eye(d_in)) / d_out
            images = (hermitian_parts(units, 0, 1) - trace).reshape(-1, d_in, d_in)
        elif is_traced(layer):
            images = layer.pull_back(space.operators(_rows(self.target, model)))
        else:
            operators = space.operators(_rows(self.target, model))
            images = by_chunks(operators, (d_in * d_out) ** 2 // 16, layer.pull_back)
        if not is_traced(images) and self.own.decomposition and not self.own.contains(images):
            raise ValueError(
                f"`layers[{self.position}]` does not commute with "
                f"{self.own.decomposition.rep.group.name}: it is off by "
                f"{self.own.relative_distance(images):.3g} of its norm. Use a symmetry that it "
                'has, or the formalism "ptm".'
            )
        return self.own.blocks(images)


def stages_of(model: Model, formalism: str, symmetry: bool | Representation) -> tuple[Stage, ...]:
    """From the last layer back, since a layer's rows are what the next one reads."""
    check_choice("formalism", formalism, ("equivariant", "ptm"))
    places = [place for place, layer in enumerate(model.layers) if not layer.reads_features]
    if not places:
        raise ValueError("`model` has only encoders. A bound needs at least one trainable layer.")
    layers = [model.layers[place] for place in places]
    pairs: list[Any] = [(layer.rep_in, layer.rep_out) for layer in layers]
    if formalism == "ptm" or not symmetry:
        pairs = [(None, None)] * len(layers)
    elif isinstance(symmetry, Representation):
        pairs = layer_representations(layers, model.on_input(symmetry))

    stages: list[Stage] = []
    is_encoded = places[-1] < len(model.layers) - 1
    target = Commutant(model.qubits_out) if is_encoded else None
    for place, before, pair in zip(places[::-1], [-1, *places][-2::-1], pairs[::-1], strict=True):
        layer = model.layers[place]
        counted, own = _input_spaces(model, layer, pair, target, is_first=before < 0)
        rows = model.classes - 1 if target is None else target.dimension - 1
        # Turning these rows into each other changes nothing, if the next layer treats all alike.
        may_turn = target is not None and not is_encoded and len(blocks_of(target)) == 1
        read_rows = (model.classes - 1) * (may_turn and model.classes <= rows)
        require_memory(
            f"The {rows} rows of the {layer.qubits_in} → {layer.qubits_out} qubit layer",
            (rows + 1) * (own if before < 0 else counted).dimension,
            limit=MAX_ARRAY_BYTES // WORKING_COPIES,
            remedy="Equivariant layers need no such matrix in the equivariant formalism, nor does "
            "a first one onto a few invariant qubits in either.",
        )
        encoders = tuple(range(before + 1, place))
        stages.insert(0, Stage(place, encoders, counted, own, target, rows, read_rows))
        is_encoded |= bool(encoders)
        target = Commutant(layer.qubits_in) if encoders else counted
    return tuple(stages)


def blocks_of(space: Commutant) -> list[tuple[int, int]]:
    """The d_μ and the entries m_μ² of each block, in the order of the coordinates."""
    is_split = len(space.segments) > 1
    return [(space.dims[mu] if is_split else 1, size) for mu, size in space.segments]


def converted(blocks: Blocks, source: Commutant, space: Commutant) -> Blocks:
    """The part in `space` of operators that are given as blocks of `source`."""
    return blocks if source == space else space.blocks(source.operators(blocks))


def hermitian_parts(forms: Array, first: int, second: int) -> Array:
    """The linear map that undoes `real_form`, on these two axes."""
    return (1 + 1j) / 2 * forms + (1 - 1j) / 2 * namespace(forms).swapaxes(forms, first, second)


def class_rows(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The diagonals (K, d) of the classes' effects, and a basis (K − 1, d) of what is traceless."""
    centred = model.readout.observables(model.qubits_out).diagonal(axis1=1, axis2=2)
    projectors = with_last(centred, axis=0) + 1 / model.classes
    return projectors, np.linalg.qr((projectors - projectors.mean(1, keepdims=True))[:-1].T)[0].T


def _rows(target: Commutant | None, model: Model) -> Blocks:
    """Traceless operators E_a with Σ_a ⟨E_a, X⟩² = ‖X‖² on the layer's rows."""
    if target is None:
        diagonals = class_rows(model)[1]
        return ((diagonals[:, :, None] * np.eye(diagonals.shape[1])[None])[:, None],)
    identity, unit = target.identity, np.eye(target.dimension)
    frame = unit - np.outer(identity, identity) / (identity @ identity)
    return CoordinateStates(vectors=frame, commutant=target).weighted_sums(unit)


def _input_spaces(
    model: Model, layer: AbstractLayer, pair: Any, target: Commutant | None, is_first: bool
) -> tuple[Commutant, Commutant]:
    """`counted` and `own`. Only the first layer's may have another norm than Frobenius's."""
    (rep_in, rep_out), (source, output) = pair, layer.commutants
    everything = Commutant(layer.qubits_in)
    is_native = (is_first or layer.block_form() is not None) and _fixes(output, target, model)
    own = source if is_native else everything
    if is_native and own.decomposition is not None and own.decomposition.rep == rep_in:
        return own, own
    is_fixed = rep_in and rep_out and _fixes(_commutant(rep_out), target, model)
    rep = rep_in if is_fixed and not rep_in.is_trivial else None
    counted = layer.commutant_under(rep) if is_first else _commutant(rep) if rep else everything
    return counted, counted if rep else own


def _commutant(rep: Representation) -> Commutant:
    return Commutant(rep.qubits) if rep.is_trivial else Commutant.of(decompose(rep))


def _fixes(output: Commutant, target: Commutant | None, model: Model) -> bool:
    """Whether the group fixes every row. It is not enough that it maps rows to rows."""
    if output.decomposition is None or output == target:
        return True
    if target is not None and target.dimension > output.dimension:
        return False
    return output.contains((target or Commutant(output.qubits)).operators(_rows(target, model)))
