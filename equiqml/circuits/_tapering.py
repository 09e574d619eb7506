"""Cheaper gates for a channel or a measurement that Pauli strings leave alone.

If φ(PρP) = Qφ(ρ)Q, a Clifford circuit turns P into Z on one wire, and another makes Q diagonal.
Each Kraus operator can then be chosen to change the charge, from that wire's bit to the output's
parity, by a fixed λ. So the wire only controls the rest, and is left holding λ. Every such string
about halves the CNOTs. The strings are read off the operators, so any group that holds some counts.
"""

import numpy as np
import scipy.linalg

from equiqml._core import ROUNDING
from equiqml.algebra import renormalise
from equiqml.circuits._circuit import Circuit
from equiqml.circuits._dilation import Dilation
from equiqml.circuits._multiplexers import Wires, multiplexed_rz
from equiqml.circuits._sequence import HADAMARD, GateStack
from equiqml.circuits._synthesis import Rounds, gate_circuit

# The strings are searched among all 4ⁿ.
_MOST_QUBITS = 10
# Below this, the plain circuit is built too, since other structure may make it the cheaper one.
_QUICK_WIDTH = 7
_Y_TO_Z = HADAMARD @ np.diag([1, -1j])
_CNOT = np.eye(4)[[0, 1, 3, 2]]

# Gates, each a matrix with its wires.
Clifford = list[tuple[np.ndarray, Wires]]


def cheapest_circuit(dilation: Dilation) -> Circuit:
    """The dilation as `Rot` and `CNOT` gates, on its `width` wires."""
    tapered = _tapered(dilation)
    if tapered is not None and dilation.width > _QUICK_WIDTH:
        return tapered
    return min(filter(None, (gate_circuit(dilation), tapered)), key=lambda each: each.cost.cnots)  # type: ignore[arg-type,return-value]


def _tapered(dilation: Dilation) -> Circuit | None:
    """None if there is no string, or if it would take more wires."""
    inputs, outputs = dilation.qubits_in, 0 if dilation.is_measurement else dilation.qubits_out
    if inputs + outputs > _MOST_QUBITS or not (strings := _strings(dilation, inputs)):
        return None
    bits = np.array(strings)[..., None] >> np.arange(inputs + outputs)[None, None, ::-1] & 1
    first, pivots = _diagonalise(bits, range(outputs, outputs + inputs), alone=True)
    last, _ = _diagonalise(bits, range(outputs), alone=False)
    charges, pivots = bits[:, 1, :outputs], [pivot - outputs for pivot in pivots]
    first = [(gate, tuple(wire - outputs for wire in wires)) for gate, wires in first]
    order = [*pivots, *(wire for wire in range(inputs) if wire not in pivots)]
    turn = _matrix(first, inputs).reshape(*(2,) * inputs, -1).transpose(*order, inputs)
    turn = turn.reshape(2**inputs, -1)
    if dilation.is_measurement:
        isometries = _by_sector(turn[None] @ dilation.operators() @ turn.conj().T, len(pivots))
    else:
        isometries = _by_charge(
            _matrix(last, outputs) @ dilation.operators() @ turn.conj().T, charges
        )
    ancillas = (isometries.shape[1] // isometries.shape[2] - 1).bit_length()
    if ancillas + inputs != dilation.width:
        return None

    wires = tuple(range(dilation.width))
    register = tuple(ancillas + wire for wire in order)
    controls, rest = register[: len(pivots)], register[len(pivots) :]
    out = (*wires[:ancillas], *rest)[-outputs:] if outputs else wires[: dilation.qubits_out]
    gates = GateStack()
    _put(gates, [(gate.conj().T, on) for gate, on in reversed(last)], out)
    for string, wire in zip(*charges.nonzero(), strict=True):
        gates.cnot(out[wire], controls[string])
    rounds = Rounds(rest, controls + wires[:ancillas], dilation.is_measurement)
    phases = np.angle(rounds.controlled(gates, isometries, exact=False)).ravel()
    for known in reversed(range(inputs)):
        pairs = phases.reshape(-1, 2)
        multiplexed_rz(gates, pairs[:, 1] - pairs[:, 0], register[:known], register[known])
        phases = pairs.mean(axis=1)
    _put(gates, first, wires[ancillas:])
    return Circuit("gates", wires, wires[ancillas:], out, tuple(gates.finish()))


def _strings(dilation: Dilation, inputs: int) -> list[tuple[int, int]]:
    """Masks (x, z) of strings Q ⊗ P, whose Q commute, and whose P commute and are independent."""
    operators = dilation.operators()
    if not dilation.is_measurement:
        vectors = operators.reshape(len(operators), -1)
        operators = (vectors.T @ vectors.conj())[None]
    points = np.arange(side := operators.shape[1])
    signs = scipy.linalg.hadamard(side, float)
    # Row x and column z hold the weight of X^x Z^z. A symmetry commutes with all that occur.
    occurs = sum(
        abs(each[points[:, None] ^ points[None], points[None]] @ signs) for each in operators
    )
    occurs = occurs > ROUNDING * 2**inputs
    z, x = np.nonzero(signs @ occurs @ signs == occurs.sum())
    lightest = np.bitwise_count(x | z).argsort(kind="stable")
    x, z, mask = x[lightest], z[lightest], 2**inputs - 1
    found: list[tuple[int, int]] = []
    spanned = np.zeros(1, int)
    while len(found) < inputs - 1:
        codes = (x & mask) << inputs | z & mask
        if not (new := np.flatnonzero(~np.isin(codes, spanned))).size:
            break
        found.append((int(x[new[0]]), int(z[new[0]])))
        spanned = np.append(spanned, spanned ^ codes[new[0]])
        clash = x & found[-1][1] ^ z & found[-1][0]
        commutes = (np.bitwise_count(clash & mask) | np.bitwise_count(clash >> inputs)) % 2 == 0
        x, z = x[commutes], z[commutes]
    return found


def _diagonalise(bits: np.ndarray, wires: range, alone: bool) -> tuple[Clifford, list[int]]:
    """Gates that leave only Z on these wires, and each string's own wire if it is to be `alone`.

    `bits` is (strings, x or z, wires), and is kept up to date.
    """
    gates: Clifford = []
    pivots: list[int] = []
    x, z = bits[:, 0], bits[:, 1]
    for row in range(len(bits)):
        support = [wire for wire in wires if bits[row, :, wire].any() and wire not in pivots]
        for wire in support:
            if x[row, wire]:
                gates.append((_Y_TO_Z if z[row, wire] else HADAMARD, (wire,)))
                z[:, wire] ^= x[:, wire] * z[row, wire]
                bits[:, :, wire] = bits[:, ::-1, wire].copy()
        for wire in support[1:]:
            gates.append((_CNOT, (wire, support[0])))
            x[:, support[0]] ^= x[:, wire]
            z[:, wire] ^= z[:, support[0]]
        pivots += support[:1]
        if alone:
            later = np.flatnonzero(z[:, support[0]])
            bits[later[later != row]] ^= bits[row][None]
    return gates, pivots


def _by_sector(roots: np.ndarray, strings: int) -> np.ndarray:
    """The √M_k of each value of the controls, stacked."""
    classes, sectors = len(roots), 2**strings
    side = roots.shape[1] // sectors
    blocks = np.einsum("kpapb->pkab", roots.reshape(classes, sectors, side, sectors, side))
    spare = 2 ** (classes - 1).bit_length() - classes
    return np.pad(blocks, ((0, 0), (0, spare), (0, 0), (0, 0))).reshape(sectors, -1, side)


def _by_charge(kraus: np.ndarray, charges: np.ndarray) -> np.ndarray:
    """For each value of the controls, the isometry to (an operator of its charge, the output)."""
    (strings, outputs), (count, d_out, d_in) = charges.shape, kraus.shape
    sectors, states = 2**strings, np.indices((2,) * outputs).reshape(outputs, -1)
    parities = 2 ** np.arange(strings)[::-1] @ (charges @ states % 2)
    rows, partners = np.arange(d_out)[None], np.arange(sectors)[:, None] ^ parities[None]
    # Charge λ joins the output o to the sector λ + parity(o), and that sector has it for λ again.
    parts = kraus.reshape(count, d_out, sectors, -1)[:, rows, partners].swapaxes(0, 1)
    _, sizes, vectors = np.linalg.svd(parts.reshape(sectors, count, -1), full_matrices=False)
    rank = 2 ** int((sizes > ROUNDING).sum(axis=1).max() - 1).bit_length()
    fewest = (sizes[..., None] * vectors)[:, :rank]
    fewest = np.pad(fewest, ((0, 0), (0, rank - fewest.shape[1]), (0, 0)))
    joined = fewest.reshape(sectors, rank, d_out, -1)[partners, :, rows].swapaxes(1, 2)
    return np.array([renormalise(each).reshape(-1, d_in // sectors) for each in joined])


def _matrix(gates: Clifford, qubits: int) -> np.ndarray:
    matrix = np.eye(2**qubits, dtype=complex).reshape(*(2,) * qubits, -1)
    for gate, wires in gates:
        matrix = on_wires(gate, matrix, wires)
    return matrix.reshape(2**qubits, -1)


def on_wires(gate: np.ndarray, tensor: np.ndarray, axes: Wires) -> np.ndarray:
    """The gate applied to these axes."""
    front = np.moveaxis(tensor, axes, range(len(axes)))
    turned = (gate @ front.reshape(len(gate), -1)).reshape(front.shape)
    return np.moveaxis(turned, range(len(axes)), axes)


def _put(stack: GateStack, gates: Clifford, wires: Wires) -> None:
    for gate, on in reversed(gates):
        if len(on) == 1:
            stack.single(gate, wires[on[0]])
        else:
            stack.cnot(wires[on[0]], wires[on[1]])
