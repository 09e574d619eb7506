"""A circuit's Kraus operators or Choi matrix, as the contraction of a tensor network.

Each stretch of wire is a leg, which runs on through the gates that it only controls. One
copy of the network gives Kraus operators, whose number multiplies with every noise channel and
measurement. Two copies, ket and bra, give the Choi matrix: there an outcome is summed over after
its last use, which merges its branches. Either can be swept from the input or from the output.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from equiqml.algebra import kraus_to_choi
from equiqml.engine._gates import Circuit, matrices
from equiqml.engine._network import Legs, Network, Tensor
from groups import require_memory

# A sweep holds about three arrays of its largest size.
_MAX_BYTES = 2**29
# A small gate's two copies are multiplied first, which halves the passes through the product.
_MAX_FUSED_ENTRIES = 64


class _Kets(NamedTuple):
    """One copy of the network. `environment` has the legs that number the Kraus operators."""

    tensors: list[Tensor]
    inputs: Legs
    outputs: Legs
    environment: Legs


def read_channel(
    qfunc: Callable[[], Any], wires: Any, keep: Any
) -> tuple[tuple[int, int], dict[str, np.ndarray]]:
    """(d_in, d_out), and the channel's "kraus" or "choi", whichever is cheaper to compute."""
    from equiqml.engine._interface import end_wires
    from equiqml.engine._reading import to_circuit
    from equiqml.engine._tape import record

    recording = record(qfunc)
    circuit = to_circuit(recording, *end_wires(recording, wires, keep), clip=False)
    d_in, d_out = dims = 2 ** len(circuit.inputs), 2 ** len(circuit.outputs)
    kets = _connect(circuit)
    single = Network(kets.tensors, kets.environment + kets.outputs + kets.inputs)
    network = _cheapest_sweep(single, _doubled(kets))
    if network.output != single.output:
        return dims, {"choi": network.contract().reshape(d_in * d_out, -1)}
    kraus = network.contract().reshape(-1, d_out, d_in)
    kraus = kraus[kraus.any(axis=(1, 2))]
    return dims, {"kraus": kraus} if len(kraus) <= d_in * d_out else {"choi": kraus_to_choi(kraus)}


def _connect(circuit: Circuit) -> _Kets:
    fresh = itertools.count()
    ends = {wire: next(fresh) for wire in circuit.inputs}
    inputs, tensors, noise = tuple(ends.values()), [], []
    used = {wire for gate in circuit.gates for wire in gate.wires}
    idle = [(wire,) for wire in {*circuit.inputs, *circuit.outputs} - used]
    operators = matrices(circuit.values, circuit.gates) + [np.eye(2)[None]] * len(idle)
    for wires, kraus in zip([g.wires for g in circuit.gates] + idle, operators, strict=True):
        for wire in wires:
            if wire not in ends:
                ends[wire] = next(fresh)
                tensors.append(Tensor(np.array([1, 0]), (ends[wire],)))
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
        tensors.append(Tensor(array, kept))
    discarded = [leg for wire, leg in ends.items() if wire not in circuit.outputs]
    return _Kets(tensors, inputs, tuple(ends[w] for w in circuit.outputs), (*noise, *discarded))


def _doubled(kets: _Kets) -> Network:
    """The network of the Choi matrix. Ket and bra share the environment, which traces it out."""
    environment = set(kets.environment)

    def bra_legs(legs: Iterable[Hashable]) -> Legs:
        return tuple(leg if leg in environment else ("bra", leg) for leg in legs)

    last_use = {leg: tensor for tensor in kets.tensors for leg in tensor.legs}
    first_use = {leg: tensor for tensor in reversed(kets.tensors) for leg in tensor.legs}
    private = {leg for leg in environment if first_use[leg] is last_use[leg]}
    tensors = []
    for ket in kets.tensors:
        pair = [ket, Tensor(ket.array.conj(), bra_legs(ket.legs))]
        if ket.array.size <= _MAX_FUSED_ENTRIES:
            both = dict.fromkeys(ket.legs + pair[1].legs)
            legs = tuple(leg for leg in both if leg not in private)
            pair = [Tensor(Network(pair, legs).contract(), legs)]
        tensors += pair
    rows = kets.inputs + kets.outputs
    return Network(tensors, rows + bra_legs(rows))


def _cheapest_sweep(*networks: Network) -> Network:
    sweeps = [Network(n.tensors[::way], n.output) for n in networks for way in (1, -1)]
    sized = [(sweep.sizes(), sweep) for sweep in sweeps]
    require_memory(
        "Reading the channel of `qfunc`",
        min(max(sizes, default=1) for sizes, _ in sized),
        limit=_MAX_BYTES,
        remedy="Use fewer wires, keep fewer, or read the circuit in parts and join them by `then`.",
    )
    feasible = [each for each in sized if 16 * max(each[0], default=1) <= _MAX_BYTES]
    return min(feasible, key=lambda each: sum(each[0]))[1]
