"""A circuit as a list of gates, and the rewrites that shorten it.

All matrix entries sit in one flat array, and a gate holds only their positions. Adding controls,
padding with identities and tracing out an ancilla then rearrange integers in NumPy, and JAX sees a
few batched operations however long the circuit is.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from equiqml._core import Array, namespace

T = TypeVar("T")

# Every array of values begins with 0 and 1, so a matrix of zeros and ones is its own positions.
CONSTANTS = np.array([0.0, 1.0], np.float32)


class Gate(NamedTuple):
    """Kraus operators (count, D, D) on numbered wires, as positions in an array of values."""

    wires: tuple[int, ...]
    entries: np.ndarray

    @property
    def is_unitary(self) -> bool:
        return len(self.entries) == 1

    @property
    def is_shared(self) -> bool:
        """A negative position p stands for entry ~p of each sample's own values."""
        return bool(self.entries.min() >= 0)


class GateList(NamedTuple):
    """Gates in time order. Wires not in `inputs` start in |0⟩; those not in `outputs` are lost."""

    values: Array
    gates: list[Gate]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @classmethod
    def of_kraus(
        cls,
        gates: Sequence[tuple[tuple[int, ...], np.ndarray]],
        inputs: tuple[int, ...],
        outputs: tuple[int, ...],
    ) -> "GateList":
        """From the wires and the Kraus operators of each gate."""
        values, entries = store(CONSTANTS.astype(complex), [kraus for _, kraus in gates])
        return cls(values, list(map(Gate, (wires for wires, _ in gates), entries)), inputs, outputs)


class Structure(NamedTuple):
    """A `GateList` without its values, which can be hashed."""

    gates: tuple[tuple[tuple[int, ...], tuple[int, ...], bytes], ...]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    @classmethod
    def of(cls, circuit: GateList) -> "Structure":
        gates = tuple((on, at.shape, at.astype(np.int64).tobytes()) for on, at in circuit.gates)
        return cls(gates, circuit.inputs, circuit.outputs)

    def with_values(self, values: Array) -> GateList:
        gates = [Gate(on, np.frombuffer(at, np.int64).reshape(size)) for on, size, at in self.gates]
        return GateList(values, gates, self.inputs, self.outputs)


def group_by(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    """The items, gathered by key."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def store(values: Array, stacks: Sequence[Array]) -> tuple[Array, list[np.ndarray]]:
    """Append arrays to `values`, and give the positions of their entries."""
    starts = np.cumsum([len(values), *(stack.size for stack in stacks)])
    positions = [
        np.arange(start, start + stack.size, dtype=np.int32).reshape(stack.shape)
        for start, stack in zip(starts, stacks, strict=False)
    ]
    xp = namespace(values, stacks)
    return xp.concatenate([values, *(stack.ravel() for stack in stacks)]), positions


def fetch(values: Array, entries: np.ndarray) -> Array:
    """values[entries], as a slice where possible, whose gradient is cheaper."""
    if (np.diff(entries.ravel()) == 1).all():
        return values[entries.flat[0] : entries.flat[-1] + 1].reshape(entries.shape)
    return values[entries]


def matrices(values: Array, gates: Sequence[Gate]) -> list[Array]:
    """The Kraus operators of each gate."""
    found: dict[int, Array] = {}
    for members in group_by(range(len(gates)), lambda i: gates[i].entries.shape):
        stack = fetch(values, np.stack([gates[i].entries for i in members]))
        found.update(zip(members, namespace(stack).unstack(stack), strict=True))
    return [found[i] for i in range(len(gates))]


def sample_matrices(
    values: Array,
    sample_values: Array,
    gates: Sequence[Gate],
    convert: Callable[[Array], Array] = lambda kraus: kraus,
) -> list[Array]:
    """For each gate that is not shared, its Kraus operators (N, count, D, D) or their `convert`."""
    xp, found = namespace(values, sample_values), dict[int, Array]()
    for members in group_by(range(len(gates)), lambda i: gates[i].entries.shape):
        at = np.stack([gates[i].entries for i in members])[..., None]
        shared = (values if at.max() > 1 else CONSTANTS)[at.clip(0)]
        stack = xp.where(at < 0, sample_values.T[(~at[..., 0]).clip(0)], shared)
        found.update(zip(members, xp.unstack(convert(xp.moveaxis(stack, -1, 1))), strict=True))
    return [found[i] for i in range(len(gates))]


def chain(
    circuits: Sequence[GateList], sample_values: Sequence[Array] = ()
) -> tuple[GateList, Array]:
    """Each circuit on the outputs of the one before, and their sample values side by side."""
    sample_values = sample_values or [np.zeros((1, 0))] * len(circuits)
    values = namespace([each.values for each in circuits]).concatenate([c.values for c in circuits])
    fresh = itertools.count()
    inputs = outputs = tuple(next(fresh) for _ in circuits[0].inputs)
    gates, shared, own = [], 0, len(values)
    for circuit, columns in zip(circuits, sample_values, strict=True):
        number = defaultdict(fresh.__next__, zip(circuit.inputs, outputs, strict=True))
        size = len(circuit.values)
        for wires, entries in circuit.gates:
            shift = np.where(entries < size, shared * (entries > 1), own - size)
            gates.append(Gate(tuple(number[wire] for wire in wires), entries + shift))
        outputs = tuple(number[wire] for wire in circuit.outputs)
        shared, own = shared + size, own + columns.shape[1]
    side_by_side = namespace(sample_values).concatenate(sample_values, axis=1)
    return GateList(values, gates, inputs, outputs), side_by_side


def light_cone(circuit: GateList) -> GateList:
    """Drop the gates that cannot reach an output."""
    reached, gates = set(circuit.outputs), []
    for gate in reversed(circuit.gates):
        if not reached.isdisjoint(gate.wires):
            reached.update(gate.wires)
            gates.append(gate)
    return circuit._replace(gates=gates[::-1])


def absorb_ancillas(circuit: GateList) -> GateList:
    """Replace an ancilla that only one gate touches by the Kraus operators ⟨b|U|0⟩."""
    uses = Counter(wire for gate in circuit.gates for wire in gate.wires)
    uses.update(circuit.inputs + circuit.outputs)

    def absorbed(gate: Gate) -> Gate:
        wires, entries = list(gate.wires), gate.entries
        for wire in [wire for wire in wires if uses[wire] == 1]:
            above, half = 2 ** wires.index(wire), entries.shape[-1] // 2
            split = entries.reshape(-1, *(above, 2, half // above) * 2)[..., 0, :]
            entries = np.moveaxis(split, 2, 0).reshape(-1, half, half)
            wires.remove(wire)
        return Gate(tuple(wires), entries)

    return circuit._replace(gates=[absorbed(gate) for gate in circuit.gates])


def fuse(circuit: GateList, width: int, base: int = 2) -> GateList:
    """Multiply neighbouring one-matrix gates into blocks of up to `width` wires of size `base`."""
    blocks = gather_blocks(circuit.gates, width)
    gates = [block[0] for block in blocks]
    chains = {
        i: np.stack([padded(gate, all_wires(block), base) for gate in block])
        for i, block in enumerate(blocks)
        if len(block) > 1
    }
    # Blocks that share all their gates, as in a convolution, are multiplied once.
    copies = group_by(chains, lambda i: (chains[i].shape, chains[i].tobytes()))
    groups = group_by(copies, lambda same: chains[same[0]].shape[1:])
    products = [_multiply(circuit.values, [chains[same[0]] for same in group]) for group in groups]
    values, positions = store(circuit.values, products)
    for group, stack in zip(groups, positions, strict=True):
        for same, entries in zip(group, stack, strict=True):
            for i in same:
                gates[i] = Gate(all_wires(blocks[i]), entries[None])
    return circuit._replace(values=values, gates=gates)


def all_wires(gates: Iterable[Gate]) -> tuple[int, ...]:
    return tuple(sorted({wire for gate in gates for wire in gate.wires}))


def gather_blocks(gates: Sequence[Gate], width: int) -> list[list[Gate]]:
    """Gather the gates into blocks, moving a gate only past gates on other wires."""
    blocks: list[list[Gate]] = []
    spans: list[set[int]] = []
    last: dict[int, int] = {}

    def fits(index: int, gate: Gate, wires: set[int]) -> bool:
        may_fuse = all(each.is_unitary and each.is_shared for each in (gate, blocks[index][0]))
        return may_fuse and len(spans[index] | wires) <= width

    for gate in gates:
        before = sorted({last[wire] for wire in gate.wires if wire in last})
        if before and fits(before[-1], gate, set(gate.wires)):
            target = before.pop()
        else:
            target = len(blocks)
            blocks.append([])
            spans.append(set())
        spans[target].update(gate.wires)
        for index in before:
            if fits(index, gate, spans[target]) and all(last[w] == index for w in spans[index]):
                blocks[target] += blocks[index]
                blocks[index] = []
                spans[target] |= spans[index]
                last.update(dict.fromkeys(spans[index], target))
        blocks[target].append(gate)
        last.update(dict.fromkeys(gate.wires, target))
    return [block for block in blocks if block]


def diagonal_runs(gates: Sequence[Gate], width: int) -> Iterator[list[Gate]]:
    """Each gate by itself, but diagonal ones, which commute, in runs on up to `width` wires."""
    runs: list[tuple[set[int], list[Gate]]] = []
    for gate in gates:
        on, (entries,) = set(gate.wires), gate.entries
        if np.count_nonzero(entries) > np.count_nonzero(entries.diagonal()):
            yield from (run for wires, run in runs if wires & on)
            runs = [each for each in runs if not each[0] & on]
            yield [gate]
            continue
        if (found := next((each for each in runs if len(each[0] | on) <= width), None)) is None:
            runs.append(found := (set(), []))
        found[0].update(on)
        found[1].append(gate)
    yield from (run for _, run in runs)


def padded(gate: Gate, wires: tuple[int, ...], base: int) -> np.ndarray:
    """The entries of gate ⊗ identity, with its wires in the order of `wires`."""
    if gate.wires == wires:
        return gate.entries[0]
    order = [*gate.wires, *(wire for wire in wires if wire not in gate.wires)]
    identity = np.eye(base ** (len(wires) - len(gate.wires)), dtype=np.int32)
    padded = np.kron(gate.entries[0], identity)
    axes = np.arange(len(padded)).reshape((base,) * len(wires))
    states = axes.transpose([order.index(wire) for wire in wires]).ravel()
    return padded[states[:, None], states]


def _multiply(values: Array, chains: list[np.ndarray]) -> Array:
    """The product of each chain, last matrix leftmost, by rounds of batched pairwise products."""
    identity = np.eye(len(chains[0][0]), dtype=np.int32)
    # The identity rides along at the end of the stack, as the partner of an odd matrix out.
    factors = np.concatenate([*chains, identity[None]])
    lengths = [len(chain) for chain in chains]
    earlier, later, lengths = _pairs(lengths)
    stack = values[factors[later]] @ values[factors[earlier]]
    while max(lengths) > 1:
        earlier, later, lengths = _pairs(lengths)
        stack = stack[later] @ stack[earlier]
    return stack[:-1]


def _pairs(lengths: list[int]) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The two factors of each product in one round, and the chains' lengths after it."""
    identity, start, order = sum(lengths), 0, []
    for length in lengths:
        order += [*range(start, start + length), *[identity] * (length % 2)]
        start += length
    earlier, later = np.reshape([*order, identity, identity], (-1, 2)).T
    return earlier, later, [(length + 1) // 2 for length in lengths]
