"""Operators and gates in the Pauli basis, where both are real."""

import functools
from typing import NamedTuple

import numpy as np

from equiqml._core import Array, namespace
from equiqml.algebra import from_paulis, to_paulis
from equiqml.engine._gates import (
    CONSTANTS,
    Gate,
    GateList,
    absorb_ancillas,
    fetch,
    fuse,
    group_by,
    light_cone,
    matrices,
    sample_matrices,
    store,
)

# Past this many wires a gate's PTM costs more than its Kraus operators.
_WIDEST_PTM = 3


class Step(NamedTuple):
    """A real or complex matrix on some wires, or else Kraus operators (count, D, D).

    If it `is_own`, a first axis holds one of those for each sample.
    """

    wires: tuple[int, ...]
    matrix: Array
    is_own: bool = False

    @property
    def is_kraus(self) -> bool:
        return self.matrix.ndim - self.is_own == 3


def pauli_steps(circuit: GateList, sample_values: Array = None) -> list[Step]:
    """The circuit as few PTMs as possible, with Kraus operators for the gates too wide for one."""
    circuit = absorb_ancillas(fuse(light_cone(circuit), 2))
    gates = list(circuit.gates)
    narrow = [i for i, gate in enumerate(gates) if gate.is_shared and _is_narrow(gate)]
    groups = group_by(narrow, lambda i: gates[i].entries.shape)
    stacks = [np.stack([gates[i].entries for i in members]) for members in groups]
    values, positions = store(CONSTANTS, [_ptms(fetch(circuit.values, s)) for s in stacks])
    for members, stack in zip(groups, positions, strict=True):
        for i, entries in zip(members, stack, strict=True):
            gates[i] = Gate(gates[i].wires, entries[None])
    values, gates, *_ = fuse(circuit._replace(values=values, gates=gates), 2, base=4)
    ptms = iter(matrices(values, [gate for gate in gates if gate.is_shared and _is_narrow(gate)]))
    own = [gate for gate in gates if not gate.is_shared]
    each = iter(sample_matrices(circuit.values, sample_values, own, _ptms_if_narrow))

    def matrix(gate: Gate) -> Array:
        if not gate.is_shared:
            return next(each)
        return next(ptms)[0] if _is_narrow(gate) else fetch(circuit.values, gate.entries)

    return [Step(gate.wires, matrix(gate), not gate.is_shared) for gate in gates]


def apply_kraus(kraus: Array, traces: Array) -> Array:
    """Σ K H K† for operators given, and returned, as columns of Pauli traces."""
    xp = namespace(kraus, traces)
    half = xp.tensordot(from_paulis(traces), kraus.conj(), (2, 2))
    return to_paulis(xp.tensordot(kraus, half, ((0, 2), (2, 1))).transpose(1, 0, 2))


def _is_narrow(gate: Gate) -> bool:
    return len(gate.wires) <= _WIDEST_PTM


@functools.cache
def _pauli_strings(dim: int) -> np.ndarray:
    """The flattened σ_P, one per row."""
    return from_paulis(dim * np.eye(dim**2)).reshape(dim**2, -1).astype(np.complex64)


def _ptms_if_narrow(kraus: Array) -> Array:
    """For (gates, N, count, D, D)."""
    if kraus.shape[-1] > 2**_WIDEST_PTM:
        return kraus
    found = _ptms(kraus.reshape(-1, *kraus.shape[2:]))
    return found.reshape(*kraus.shape[:2], *found.shape[1:])


def _ptms(kraus: Array) -> Array:
    """The PTMs of a stack of channels (gates, count, D, D)."""
    dim = kraus.shape[-1]
    products = kraus[:, :, :, None, :, None] * kraus.conj()[:, :, None, :, None, :]
    strings = _pauli_strings(dim)
    return (strings.conj() @ products.sum(1).reshape(-1, dim**2, dim**2) @ strings.T).real / dim
