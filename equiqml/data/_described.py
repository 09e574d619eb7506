"""Samples from the named arrays that `AbstractInputs.arrays` gives."""

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from equiqml.data._dicke import DickeStates
from equiqml.data._graph_states import GraphStates
from equiqml.data._inputs import AbstractInputs, as_inputs
from equiqml.data._labels import list_names
from equiqml.data._mps import MatrixProductStates
from equiqml.data._product import ProductStates, encode_features
from equiqml.data._shadows import Shadows

# What may stand in place of `states`, by the name of its first array.
_KINDS: dict[str, Callable[..., AbstractInputs]] = {
    "bloch": lambda bloch: ProductStates.checked(bloch),
    "angles": lambda angles: encode_features(angles, "angle"),
    "dicke": lambda dicke: DickeStates.checked(dicke),
    "graphs": GraphStates.checked,
    "bits": Shadows.checked,
    "mps_0": lambda **sites: MatrixProductStates.checked(zip(*sites.values(), strict=True)),
}


def described_inputs(
    held: Sequence[str], read: Callable[[str], np.ndarray]
) -> tuple[AbstractInputs, list[str]]:
    """The samples among the arrays `held`, and the names of those that gave them."""

    def described(kind: str) -> tuple[AbstractInputs, list[str]]:
        names = {
            "bits": ["bits", "recipes"],
            "graphs": [name for name in ("graphs", "edge_angles", "node_angles") if name in held],
            "mps_0": [f"mps_{i}" for i in range(sum(name.startswith("mps_") for name in held))],
        }.get(kind, [kind])
        return _KINDS[kind](**{name: read(name) for name in names}), names

    kinds = [kind for kind in _KINDS if kind in held]
    if kinds and "states" not in held:
        if len(kinds) > 1:
            raise ValueError(f"Any of {list_names(kinds)} could hold the samples. Keep only one.")
        return described(kinds[0])
    states = as_inputs(read("states"))
    # Older archives hold both. A description serves if it says the same.
    with contextlib.suppress(ValueError, TypeError):
        for inputs, used in map(described, kinds):
            if np.array_equal(inputs.dense(), states.dense()):
                return inputs, [*used, "states"]
    return states, ["states"]
