"""CNOTs for random channels, against PennyLane and Qiskit: python benchmarks/cnots.py"""

import numpy as np
import pennylane as qml
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import Isometry
from scipy.stats import unitary_group

import equiqml as eq
from groups import tiled

SHAPES = [(1, 1), (2, 1), (3, 1), (2, 2), (3, 2)]
CELLS = {"none": None, "U(1)": eq.u1(2), "Z2×Z2": eq.Group(["XI", "IX"]), "SU(2)": eq.su2(2)}


def random_channel(qubits_in: int, qubits_out: int) -> eq.Channel:
    d_in, d_out = 2**qubits_in, 2**qubits_out
    isometry = unitary_group.rvs(d_in * d_out**2, random_state=0)[:, :d_in]
    return eq.Channel.from_kraus(isometry.reshape(-1, d_out, d_in))


def our_cnots(channel: eq.Channel, method: str) -> int | None:
    circuit = eq.to_pennylane(channel, method)
    rebuilt = eq.Channel.from_pennylane(circuit, circuit.input_wires, circuit.output_wires)
    np.testing.assert_allclose(rebuilt.choi, channel.choi, atol=1e-12)
    return circuit.cost.cnots


def pennylane_cnots(channel: eq.Channel) -> int:
    """PennyLane has no isometry synthesis, so it decomposes a whole unitary."""
    tape = qml.tape.make_qscript(eq.to_pennylane(channel, "unitary"))()
    gates = {"CNOT", "RX", "RY", "RZ", "Rot", "GlobalPhase"}
    (decomposed,), _ = qml.transforms.decompose(tape, gate_set=gates)
    return sum(operation.name == "CNOT" for operation in decomposed.operations)


def qiskit_cnots(channel: eq.Channel) -> int:
    isometry = Isometry(channel.kraus.reshape(-1, channel.dims[0]), 0, 0)
    circuit = QuantumCircuit(isometry.num_qubits)
    circuit.append(isometry, circuit.qubits)
    compiled = transpile(circuit, basis_gates=["u", "cx"], optimization_level=3, seed_transpiler=0)
    return compiled.count_ops()["cx"]


def with_symmetry() -> None:
    print("\n| group | 4 → 2 block | 4-qubit readout | chain of 16 | chain of 64 | depth |")
    print("|---|---|---|---|---|---|")
    for name, cell in CELLS.items():
        network = eq.equivariant_qcnn(cell)
        pooling, readout = network.layers
        block = our_cnots(pooling.layer.channel(), "gates")
        last = eq.to_pennylane(eq.Model([readout]), "gates").cost.cnots
        short, long = (eq.circuit_cost(network, "gates", length=length) for length in (16, 64))
        assert short.depth == long.depth
        print(f"| {name} | {block} | {last} | {short.cnots} | {long.cnots} | {long.depth} |")
    spins = eq.su2(2).natural()
    least = eq.EquivariantLayer(tiled(spins, 2), spins, rank=1).channel()
    print(f"SU(2) with rank=1: {our_cnots(least, 'gates')}")


def main() -> None:
    print('| qubits | `"gates"` | `"dynamic"`, per shot | Qiskit `Isometry` | PennyLane |')
    print("|---|---|---|---|---|")
    for qubits_in, qubits_out in SHAPES:
        channel = random_channel(qubits_in, qubits_out)
        gates, dynamic = our_cnots(channel, "gates"), our_cnots(channel, "dynamic")
        peers = (qiskit_cnots(channel), pennylane_cnots(channel))
        cells = " | ".join(f"{count} ({count / gates:.1f}×)" for count in peers)
        print(f"| {qubits_in} → {qubits_out} | {gates} | {dynamic} | {cells} |")


if __name__ == "__main__":
    main()
    with_symmetry()
