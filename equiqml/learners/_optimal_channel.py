"""The best equivariant channel on some pairs of states."""

import dataclasses
from typing import Any

import numpy as np

from equiqml._core import AbstractResult, Document, check_count, check_interval
from equiqml.bounds import best_channel
from equiqml.data import Dataset
from equiqml.layers import EquivariantLayer, fidelity_blocks
from equiqml.models import Model, matched, remembering
from groups import Group, ModelWarning, Representation, cyclic, representation_of, resized, warn

Symmetry = Group | Representation | None


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class OptimalChannel(AbstractResult):
    """The result of `optimal_channel`. Every call that takes a model takes this too.

    Attributes:
        model: A model of one `EquivariantLayer`.
        fidelity: Its mean fidelity on the data.
        upper_bound: A mean fidelity that no equivariant channel exceeds on this data.
        steps: The steps that the solver took.
    """

    model: Model
    fidelity: float
    upper_bound: float
    steps: int

    @property
    def predictor(self) -> Model:
        return self.model

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "model"}

    def _document(self) -> Document:
        return [
            f"{self.model.layers[0]!r} has a mean fidelity of {self.fidelity:.10f} on this data. "
            f"No such channel gains more than {self.upper_bound - self.fidelity:.1e} on it. For "
            "new samples, use `certify` or `holdout_bound`."
        ]


def optimal_channel(
    data: Dataset,
    rep_in: Symmetry = None,
    rep_out: Symmetry = None,
    *,
    tolerance: float = 1e-9,
    max_steps: int = 5000,
) -> OptimalChannel:
    """The equivariant channel of the highest mean fidelity Tr[Π φ(ρ)], with a proof of that.

    It solves the semidefinite program in the layer's blocks, and draws nothing at random.

    Args:
        data: Input states, pure or mixed, with their `target_states`.
        rep_in: How the group acts on the input. Without it, all channels compete.
        rep_out: How it acts on the output. By default as on the input, or on a register of another
            size by what it does to every wire alike, with no permutation.
        tolerance: Stop once `upper_bound` is this close to `fidelity`.
        max_steps: Stop after so many steps, with a warning. `upper_bound` holds even then.

    >>> one_copy_to_two = eq.Dataset([[1, 0]], target_states=[[1, 0, 0, 0]])
    >>> round(eq.optimal_channel(one_copy_to_two, eq.su2(1), eq.su2(2)).fidelity, 8)
    0.66666667
    """
    tolerance = check_interval("tolerance", tolerance, 0, 1)
    max_steps = check_count("max_steps", max_steps)
    blank, data = matched(channel_model(data, rep_in, rep_out), data)
    layer: Any = blank.layers[0]
    mean = np.full((1, len(data)), 1 / len(data))
    objective = [
        own for (own,) in fidelity_blocks(layer.irreps, data.inputs, data.target_states, mean)
    ]
    found = best_channel(layer.irreps, objective, tolerance, max_steps)
    if (gap := found.upper_bound - found.value) > tolerance:
        warn(
            f"After {max_steps} steps, a channel may be better by {gap:.1e}. Raise `max_steps`.",
            ModelWarning,
        )
    blocks = [choi - np.eye(len(choi)) / 2**layer.qubits_out for choi in found.blocks]
    model = blank.with_fields(layers=(layer.from_blocks(blocks, layer.rep_in, layer.rep_out),))
    model = remembering(model, model.schema_of(data, None), None, [model.fingerprints(data)])
    return OptimalChannel(model, found.value, found.upper_bound, found.steps)


def channel_model(data: Dataset, rep_in: Symmetry, rep_out: Symmetry, seed: int = 0) -> Model:
    """One equivariant layer from the states of `data` to its target states."""
    if not isinstance(data, Dataset) or data.target_states is None:
        raise ValueError(
            "Learning a channel needs a `Dataset(states, target_states=...)`, but got "
            f"{data!r:.80}. For labels or real targets, use `learn`."
        )
    qubits_out = data.target_states.shape[1].bit_length() - 1
    output = None if rep_out is None else representation_of(rep_out, "rep_out")
    if rep_in is None:
        rep = (cyclic(1) if output is None else output.group).trivial(data.qubits)
    else:
        rep = representation_of(rep_in, "rep_in")
    if output is None and (output := resized(rep, qubits_out)) is None:
        raise ValueError(
            f"How {rep.group.name} acts on the output does not follow from the input. "
            "Give both, as in `optimal_channel(data, rep_in, rep_out)` or `learn(data, "
            "model=Model([EquivariantLayer(rep_in, rep_out)]))`."
        )
    for name, own, qubits in (("states", rep, data.qubits), ("target states", output, qubits_out)):
        if own.dim != 2**qubits:
            raise ValueError(
                f"{rep.group.name} acts on {own.qubits} qubits, but the {name} have {qubits}."
            )
    return Model([EquivariantLayer(rep, output, seed=seed)])
