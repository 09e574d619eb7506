"""The channel of a quantum function, as the contraction of a tensor network.

Each stretch of wire between two operations is a leg, and so is each measurement's outcome. One
copy of the network gives Kraus operators, whose number multiplies with every noise channel and
measurement. Two copies, ket and bra, give the Choi matrix: there an outcome is summed over after
its last use, which merges its branches. Either can be swept from the input or from the output.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from equiqml.algebra import kraus_to_choi
from equiqml.channels._network import Legs, Network, Tensor
from equiqml.engine import Step, Wires, record, settle_wires, to_step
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
    recording = record(qfunc)
    inputs, outputs = settle_wires(recording, wires, keep)
    d_in, d_out = dims = 2 ** len(inputs), 2 ** len(outputs)
    kets = _connect(list(map(to_step, recording.instructions)), inputs, outputs)
    single = Network(kets.tensors, kets.environment + kets.outputs + kets.inputs)
    network = _cheapest_sweep(single, _doubled(kets))
    if network.output != single.output:
        return dims, {"choi": network.contract().reshape(d_in * d_out, -1)}
    kraus = network.contract().reshape(-1, d_out, d_in)
    kraus = kraus[kraus.any(axis=(1, 2))]
    return dims, {"kraus": kraus} if len(kraus) <= d_in * d_out else {"choi": kraus_to_choi(kraus)}


def _connect(steps: list[Step], inputs: Wires, outputs: Wires) -> _Kets:
    fresh_legs = itertools.count()
    ends: dict[Hashable, Hashable] = {wire: next(fresh_legs) for wire in inputs}
    input_legs = tuple(ends.values())
    used = {wire for step in steps for wire in step.wires}
    idle = [wire for wire in dict.fromkeys(inputs + outputs) if wire not in used]
    tensors = []
    # Legs that belong to no wire: measurements' outcomes, and the indices of noise operators.
    classical: dict[Any, int] = {}
    for position, step in enumerate([*steps, *(Step(np.eye(2)[None], (w,)) for w in idle)]):
        for wire in step.wires:
            if wire not in ends:
                ends[wire] = next(fresh_legs)
                tensors.append(Tensor(np.array([1, 0]), (ends[wire],)))
        noisy = step.kraus.shape[-3] > 1
        labels = (*step.measurements, position) if noisy else step.measurements
        indices = [classical.setdefault(label, next(fresh_legs)) for label in labels]
        before = [ends[wire] for wire in step.wires]
        ends.update(zip(step.wires, fresh_legs, strict=False))
        legs = (*indices, *(ends[wire] for wire in step.wires), *before)
        shape = step.kraus.shape[: len(labels)] + (2,) * (2 * len(step.wires))
        tensors.append(Tensor(step.kraus.reshape(shape), legs))
    discarded = [leg for wire, leg in ends.items() if wire not in outputs]
    output_legs = tuple(ends[wire] for wire in outputs)
    return _Kets(tensors, input_legs, output_legs, (*classical.values(), *discarded))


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
