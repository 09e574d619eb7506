"""Pictures of a layer, of a model's margins and of its training."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from equiqml.data import Dataset
from equiqml.layers import AbstractLayer, EquivariantLayer
from equiqml.models import Model, require_model

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_PIXELS = 600


def plot_blocks(layer: EquivariantLayer) -> "Figure":
    """|J − I/d_out| in the isotypic basis: each W_λ, repeated d_λ times along the diagonal.

    This is Figure 2b of arXiv 2603.22964. White entries are zero by symmetry.
    """
    if not isinstance(layer, AbstractLayer) or (form := layer.block_form()) is None:
        raise TypeError(f"`layer` must be an EquivariantLayer, but got {type(layer).__name__}.")
    side = 2 ** (layer.qubits_in + layer.qubits_out)
    # A large matrix is sampled, never built.
    positions = np.arange(0, side, max(1, side // _PIXELS))
    image = np.full((len(positions),) * 2, np.nan)
    start, centres, labels = 0, [], []
    for d, block in zip(form.irreps.dims, form.blocks, strict=True):
        m = len(block)
        shown = np.flatnonzero((start <= positions) & (positions < start + d * m))
        copy, entry = np.divmod(positions[shown] - start, m)
        moduli = np.abs(block[np.ix_(entry, entry)])
        image[np.ix_(shown, shown)] = np.where(copy[:, None] == copy, moduli, np.nan)
        if d * m > side / 25:
            centres.append(start + d * m / 2)
            labels.append(f"d = {d}, m = {m}")
        start += d * m
    figure, axes = _figure(6.4, 5)
    drawn = axes.imshow(image, extent=(0, side, side, 0), interpolation="nearest", vmin=0)
    figure.colorbar(drawn, label="modulus of the entry of W")
    axes.set_yticks(centres, labels)
    axes.set_title(f"{layer.parameter_count} parameters in a {side} × {side} Choi matrix")
    return figure


def plot_margins(model: Model, data: Dataset, test: Dataset | None = None) -> "Figure":
    """A histogram of f_y − max over k ≠ y of f_k. Samples at or left of 0 are errors."""
    samples = {"training": data} | ({} if test is None else {"test": test})
    margins = {name: require_model(model).margins(part) for name, part in samples.items()}
    bins = np.histogram_bin_edges(np.concatenate(list(margins.values())), bins=50).tolist()
    figure, axes = _figure(6, 3.6)
    for name, values in margins.items():
        label = f"{name} (error {(values <= 0).mean():.3f})"
        axes.hist(
            values, bins, weights=np.full(len(values), 1 / len(values)), alpha=0.6, label=label
        )
    axes.axvline(0, color="black", linewidth=1)
    axes.set(xlabel="margin", ylabel="share of the samples")
    axes.legend()
    return figure


def plot_training(losses: Sequence[float]) -> "Figure":
    """The training curve, from the losses that `fit(..., callback=losses.append)` collected."""
    values = np.asarray(losses, dtype=float)
    if values.ndim != 1 or values.size == 0:
        raise ValueError("`losses` must be a list with one number for each step.")
    figure, axes = _figure(6, 3.6)
    axes.plot(np.arange(1, values.size + 1), values)
    axes.set(xlabel="step", ylabel="loss", yscale="log" if values.min() > 0 else "linear")
    return figure


def _figure(width: float, height: float) -> tuple["Figure", "Axes"]:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots()
