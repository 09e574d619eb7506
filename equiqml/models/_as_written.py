"""What a user's own circuits hold besides a model's parameters, and a bound must not drop."""

from typing import Any

import jax


def uncounted(model: Any) -> str | None:
    """Why a certificate would miss numbers that a model or a layer reads, or None."""
    return next(filter(None, (program.uncounted() for program in _programs(model))), None)


def written_shots(model: Any) -> int | None:
    """The shots that the model's QNodes were written with."""
    found = {shots for program in _programs(model) for shots in program.shots}
    if not any(found):
        return None
    shots = found.pop()
    if found or shots.has_partitioned_shots:
        raise ValueError(
            "The model's QNodes have several numbers of shots, so no bound covers it as written. "
            "Give them all one number with `qml.set_shots`, or None for exact values."
        )
    return shots.total_shots


def _programs(model: Any) -> list[Any]:
    def holds_one(part: Any) -> bool:
        return hasattr(part, "program")

    return [part.program for part in jax.tree.leaves(model, is_leaf=holds_one) if holds_one(part)]
