"""A learner whose certificate counts the samples that it needed."""

from typing import Any

import numpy as np

from equiqml._core import check_count, check_interval
from equiqml.data import Dataset, require_two_classes, warn_if_labels_contradict
from equiqml.layers import AbstractLayer, ChannelLayer, EquivariantLayer, PauliReadout
from equiqml.learners._compression import Compression
from equiqml.learners._picking import Recipe, pick
from equiqml.models import Model, Schema
from groups import Representation, check_representation, cyclic


def pick_to_learn(
    data: Dataset,
    symmetry: Representation | None = None,
    *,
    pretrain: float = 0,
    max_picks: int | None = None,
    damping: float = 0.6,
    max_weight: int | None = None,
    seed: int = 0,
) -> Model:
    """Train a model of one layer on as few rows of `data` as it takes to get the others right.

    `certify(model, data)` then bounds its true error by the number of those picks. The rows must
    be independent draws, repeats included, and these arguments must be chosen without looking at
    them. To take the best of L runs, divide `delta` by L.

    Args:
        data: The training data, with at least two classes.
        symmetry: How a group acts on the states, such as `group.natural()`. Without one, the
            layer is a general channel.
        pretrain: The share of the rows, drawn at random, that are learned first and do not count
            as evidence. Half usually tightens the certificate, above all on noisy labels.
        max_picks: Stop after this many picks, and count the rows that are still wrong. By default
            the best of a few caps is taken, and paid for. With 0, it is the hold-out bound.
        damping: The learner sees a Pauli string on w wires scaled by `damping`ʷ, so it prefers
            rules that involve few wires. With 1 it has no preference.
        max_weight: Learn a `PauliReadout` of strings on at most so many wires, which takes any
            group of wire permutations, or none, on large registers.
        seed: Fixes the rows for pre-training, and the order in which ties are picked.

    >>> data = eq.datasets.graph_connectivity(4, samples=500, seed=0)
    >>> model = eq.pick_to_learn(data, eq.symmetric(4).natural())
    >>> eq.certify(model, data).risk < 0.05
    True
    """
    if not isinstance(data, Dataset):
        raise TypeError(f"`data` must be a Dataset(states, labels), but got {type(data).__name__}.")
    if data.labels is None:
        raise ValueError(
            "`pick_to_learn` needs class labels. For targets, use `fit` and `quantise`."
        )
    require_two_classes(data)
    recipe = _checked_recipe(len(data), pretrain, max_picks, damping, seed)
    # Built first, so that a layer past the memory limit is refused before the work.
    blank = Model([_blank_layer(data, symmetry, max_weight)], data.classes)
    commutant, rows = blank.commutant, blank.fingerprints(data)
    if commutant.decomposition is not None:
        warn_if_labels_contradict(data, rows, commutant.decomposition.rep.group.name)
    stop = pick(commutant, data, data.classes, recipe)
    layer = _measuring(blank.layers[0], stop.effects(commutant))
    certification = Compression(recipe, tuple(stop.picks.tolist()), data.digest)
    schema = Schema.of(data, data.classes, recipe.seed)
    return Model([layer], data.classes).remembering(schema, certification, [rows])


def _checked_recipe(
    samples: int, pretrain: float, max_picks: int | None, damping: float, seed: int
) -> Recipe:
    pretrain = check_interval("pretrain", pretrain, 0, 1, "[)")
    count = round(pretrain * samples)
    if pretrain and not 0 < count < samples:
        raise ValueError(
            f"`pretrain` = {pretrain:g} of {samples} samples leaves none for pre-training, "
            "or none as evidence."
        )
    return Recipe(
        pretrain_rows=count,
        max_picks=None
        if max_picks is None
        else check_count("max_picks", max_picks, int(not count)),
        damping=check_interval("damping", damping, 0, 1, "(]"),
        seed=check_count("seed", seed, 0),
    )


def _blank_layer(
    data: Dataset, symmetry: Representation | None, max_weight: int | None
) -> AbstractLayer:
    qubits_out = (data.classes - 1).bit_length()
    if symmetry is None and max_weight is None:
        return ChannelLayer(data.qubits, qubits_out)
    symmetry = cyclic(1).trivial(data.qubits) if symmetry is None else symmetry
    check_representation("symmetry", symmetry)
    if symmetry.dim != 2**data.qubits:
        raise ValueError(
            f"`symmetry` acts on a space of dimension {symmetry.dim}, "
            f"but the states have {data.qubits} qubits."
        )
    if max_weight is not None:
        return PauliReadout(symmetry, max_weight, classes=data.classes)
    return EquivariantLayer(symmetry, symmetry.group.trivial(qubits_out))


def _measuring(blank: Any, centred: list[np.ndarray]) -> AbstractLayer:
    """The layer like `blank` that measures the effects and writes down the outcome."""
    if blank.rep_in is not None or blank.low_weight_space() is not None:
        return blank.measuring(centred)
    classes, outcomes = len(centred[0]), 2**blank.qubits_out
    owners = np.arange(outcomes) % classes
    shares = 1 / np.bincount(owners)[owners, None, None]
    (blocks,) = centred
    side = blocks.shape[1]
    values, vectors = np.linalg.eigh(shares * (blocks + np.eye(side)[None] / classes)[owners])
    roots = vectors * np.sqrt(values.clip(0))[:, None]
    # Σ_b roots[b] ⊗ |b⟩⟨b|, with the axes (input, outcome, column).
    factor = np.einsum("bac,be->abce", roots, np.eye(outcomes)).reshape(side, outcomes, -1)
    factor = factor * (2 * side) ** 0.5 * outcomes
    return ChannelLayer.from_record({"parameters": np.stack([factor.real, factor.imag])}, iter(()))
