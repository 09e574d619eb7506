"""A circuit's Kraus operators or Choi matrix, as the contraction of a tensor network.

Each stretch of wire is a leg, which runs on through the gates that it only controls. One
copy of the network gives Kraus operators, whose number multiplies with every noise channel and
measurement. Two copies, ket and bra, give the Choi matrix: there an outcome is summed over after
its last use, which merges its branches.
"""

import itertools
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import opt_einsum

from equiqml.algebra import kraus_to_choi
from equiqml.engine._gates import GateList, fuse, matrices
from groups import require_memory

Legs = tuple[int, ...]
Operand = tuple[np.ndarray, Legs]

# A contraction holds about three arrays of its largest size.
_MAX_BYTES = 2**29
# A small gate's two copies are multiplied first, which halves the passes through the product.
_MAX_FUSED_ENTRIES = 64


class _Kets(NamedTuple):
    """One copy of the network. `environment` has the legs that number the Kraus operators."""

    operands: list[Operand]
    inputs: Legs
    outputs: Legs
    environment: Legs


def read_channel(
    qfunc: Callable[[], Any], wires: Any, keep: Any
) -> tuple[tuple[int, int], dict[str, np.ndarray]]:
    """(d_in, d_out), and the channel's "kraus" or "choi", whichever is cheaper to compute."""
    from equiqml.engine._interface import end_wires
    from equiqml.engine._reading import outline, to_circuit
    from equiqml.engine._recording import record
    from equiqml.engine._variables import Variables

    recording = record(qfunc)
    ends = end_wires(recording, wires, keep)
    circuit = to_circuit(recording, *ends, clip=False)
    again = lambda: outline(to_circuit(record(qfunc), *ends, clip=False))  # noqa: E731
    Variables.of(qfunc).require_repeatable(again, first=outline(circuit))
    d_in, d_out = dims = 2 ** len(circuit.inputs), 2 ** len(circuit.outputs)
    kets = _connect(fuse(circuit, 2))
    single = kets.operands, kets.environment + kets.outputs + kets.inputs
    array, legs = _cheapest(single, _doubled(kets)) if kets.environment else _cheapest(single)
    if legs != single[1]:
        return dims, {"choi": array.reshape(d_in * d_out, -1)}
    kraus = array.reshape(-1, d_out, d_in)
    kraus = kraus[kraus.any(axis=(1, 2))]
    return dims, {"kraus": kraus} if len(kraus) <= d_in * d_out else {"choi": kraus_to_choi(kraus)}


def _connect(circuit: GateList) -> _Kets:
    fresh = itertools.count()
    ends = {wire: next(fresh) for wire in circuit.inputs}
    inputs, noise = tuple(ends.values()), []
    tensors: list[Operand] = []
    used = {wire for gate in circuit.gates for wire in gate.wires}
    idle = [(wire,) for wire in {*circuit.inputs, *circuit.outputs} - used]
    operators = matrices(circuit.values, circuit.gates) + [np.eye(2)[None]] * len(idle)
    for wires, kraus in zip([g.wires for g in circuit.gates] + idle, operators, strict=True):
        for wire in wires:
            if wire not in ends:
                ends[wire] = next(fresh)
                tensors.append((np.array([1, 0]), (ends[wire],)))
        array, before = kraus.reshape(-1, *(2,) * (2 * len(wires))), [ends[w] for w in wires]
        for axis, wire in enumerate(wires, 1):
            blocks = np.moveaxis(array, (axis, axis + len(wires)), (0, 1))
            if ends[wire] in inputs or blocks[0, 1].any() or blocks[1, 0].any():
                ends[wire] = next(fresh)
        # The first leg numbers a noise channel's operators.
        legs = [next(fresh), *(ends[wire] for wire in wires), *before]
        kept = tuple(dict.fromkeys(legs[len(kraus) == 1 :]))
        noise += legs[: len(kraus) > 1]
        array = np.einsum(array, list(map(legs.index, legs)), list(map(legs.index, kept)))
        tensors.append((array, kept))
    discarded = [leg for wire, leg in ends.items() if wire not in circuit.outputs]
    return _Kets(tensors, inputs, tuple(ends[w] for w in circuit.outputs), (*noise, *discarded))


def _doubled(kets: _Kets) -> tuple[list[Operand], Legs]:
    """The network of the Choi matrix. Ket and bra share the environment, which traces it out."""
    environment, operands = set(kets.environment), []
    uses = Counter(leg for _, legs in kets.operands for leg in legs)
    for ket, legs in kets.operands:
        bra = tuple(leg if leg in environment else ~leg for leg in legs)
        pair = [(ket, legs), (ket.conj(), bra)]
        if ket.size <= _MAX_FUSED_ENTRIES:
            both = tuple(leg for leg in {*legs, *bra} if leg not in environment or uses[leg] > 1)
            pair = [(opt_einsum.contract(*pair[0], *pair[1], both), both)]
        operands += pair
    rows = kets.inputs + kets.outputs
    return operands, (*rows, *(~leg for leg in rows))


def _cheapest(*networks: tuple[list[Operand], Legs]) -> Operand:
    """One of the networks, contracted gate by gate from its cheaper end."""
    options = []
    for (operands, output), way in itertools.product(networks, (1, -1)):
        # Each product goes to the end of the list, where the next operand meets it.
        path = [(0,), *((0, last) for last in range(len(operands) - 1, 0, -1))]
        _, cost = opt_einsum.contract_path(
            *itertools.chain(*operands[::way]), output, optimize=path
        )
        options.append((cost, [array for array, _ in operands[::way]], output))
    require_memory(
        "Reading the channel of `qfunc`",
        min(cost.largest_intermediate for cost, *_ in options),
        limit=_MAX_BYTES,
        remedy="Use fewer wires, keep fewer, or read the circuit in parts and join them by `then`.",
    )
    feasible = [each for each in options if 16 * each[0].largest_intermediate <= _MAX_BYTES]
    cost, arrays, output = min(feasible, key=lambda each: sum(each[0].size_list))
    # Where a leg runs on through a gate, NumPy uses BLAS and `opt_einsum.contract` does not.
    for (positions, _, formula, *_), size in zip(
        cost.contraction_list, cost.size_list, strict=True
    ):
        formula = opt_einsum.parser.convert_to_valid_einsum_chars(formula)
        arrays.append(np.einsum(formula, *map(arrays.pop, positions), optimize=size > 256))
    return arrays[0].astype(complex, copy=False), output
