"""A circuit's directional derivative as a circuit on one more wire, so that the kernel can run it.

With that wire at 0 the state is ψ, and at 1 it is ε dψ. A gate U that changes by dU becomes

    U      −ε U dU† U
    ε dU   U

which is unitary up to ε², as the kernel's gradient needs. With ε at the rounding error, every term
in ε² is lost in rounding, so the derivative is exact. Nothing is subtracted, as a difference would.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from equiqml._core import Array
from equiqml.engine._gates import CONSTANTS, Gate, GateList, group_by
from equiqml.engine._sample_states import ReadEntry

SHARED, OWN, VECTORS = range(3)


class Dual(NamedTuple):
    """What to simulate, and the function from its result to the derivative of the original one."""

    circuit: GateList
    sample_values: Array
    vectors: Array
    readings: list[ReadEntry]
    derivative: Callable[[Array], Array]


def dual_of(
    circuit: GateList,
    own: Array,
    vectors: Array,
    readings: Sequence[ReadEntry],
    tangents: Mapping[int, Array],
) -> Dual:
    """`tangents` has the change of some of the `SHARED` values, the `OWN` ones and the `VECTORS`.

    A gate's entries must be all shared or all its samples' own, but for 0 and 1.
    """
    size = jnp.max(jnp.stack([abs(each).max(initial=0) for each in tangents.values()]))
    step = jax.lax.stop_gradient(jnp.finfo(size.dtype).eps / jnp.where(size > 0, size, 1))
    wire, count = max(circuit.outputs) + 1, len(circuit.values)
    distinct = {entries.tobytes(): entries[0] for _, entries in circuit.gates}
    assert not any(
        at.max() >= count and ((at > 1) & (at < count)).any() for at in distinct.values()
    )
    shared_gates = {key: at for key, at in distinct.items() if at.max() < count}
    values = circuit.values[None]
    if SHARED in tangents:
        values, shared_gates = _doubled(values, step * tangents[SHARED][None], shared_gates)
    # While they are doubled, a sample's values begin with 0 and 1, as the shared ones do.
    own_gates = {k: _moved(at, 2 - count) for k, at in distinct.items() if k not in shared_gates}
    if OWN in tangents:
        front = jnp.broadcast_to(jnp.asarray(CONSTANTS, own.dtype), (len(own), 2))
        rows, changes = (jnp.concatenate([front, x], 1) for x in (own, step * tangents[OWN]))
        rows, own_gates = _doubled(rows, changes, own_gates)
        own = rows[:, 2:]
    blocks = shared_gates | {k: _moved(at, values.shape[1] - 2) for k, at in own_gates.items()}
    gates = [
        Gate((wire, *on) if (block := blocks[at.tobytes()]).size > at.size else on, block[None])
        for on, at in circuit.gates
    ]
    inputs = (wire, *circuit.inputs) if VECTORS in tangents else circuit.inputs
    if VECTORS in tangents:
        vectors = jnp.concatenate([vectors, step * tangents[VECTORS]], axis=1)

    def derivative(found: Array) -> Array:
        first, second = jnp.split(found, 2, axis=1)
        return (first + second if readings else second) / step

    # dρ = dψ ψ† + ψ dψ†.
    crossed = [
        ReadEntry((wire, *on), row + ket * side, column + (1 - ket) * side, parity)
        for ket in (0, 1)
        for on, row, column, parity in readings
        for side in [2 ** (len(on) - max(parity - 1, 0))]
    ]
    doubled = GateList(values[0], gates, inputs, (wire, *circuit.outputs))
    return Dual(doubled, own, vectors, crossed, derivative)


def _moved(positions: np.ndarray, by: int) -> np.ndarray:
    return np.where(positions > 1, positions + by, positions)


def _doubled(
    values: Array, changes: Array, gates: dict[bytes, np.ndarray]
) -> tuple[Array, dict[bytes, np.ndarray]]:
    """Rows of values with the new entries behind them, and the positions of each doubled gate."""
    parts, doubled = [values, changes], dict(gates)
    moving = [key for key, at in gates.items() if at.max() > 1]
    for keys in group_by(moving, lambda key: gates[key].shape):
        at = np.stack([gates[key] for key in keys])
        varies = at > 1
        unitary, change = values[:, at], jnp.where(varies[None], changes[:, at], 0)
        upper = -_product(_product(unitary, change.conj().mT), unitary)
        end = sum(part.shape[1] for part in parts)
        parts.append(jax.lax.stop_gradient(upper).reshape(len(values), -1))
        can_be_set = (at > 0) @ varies.mT @ (at > 0)
        above = can_be_set * (end + np.arange(at.size).reshape(at.shape))
        below = varies * (at + values.shape[1])
        doubled.update(zip(keys, np.block([[at, above], [below, at]]), strict=True))
    return jnp.concatenate(parts, axis=1), doubled


def _product(left: Array, right: Array) -> Array:
    """XLA takes far longer to start a matrix product this small than to sum it."""
    return (left[..., None] * right[..., None, :, :]).sum(-2)
