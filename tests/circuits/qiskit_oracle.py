"""What an OpenQASM program does, according to Qiskit."""

import numpy as np
from qiskit import qasm2, qasm3, quantum_info


def load_program(text):
    return qasm2.loads(text, strict=True) if text.startswith("OPENQASM 2") else qasm3.loads(text)


def outcome_probabilities(text, state):
    """The exact distribution of register c, for `state` on the last qubits and c[0] on top."""
    circuit = load_program(text)
    padded = np.pad(state, (0, 2**circuit.num_qubits - len(state)))
    # Qiskit's first qubit is the least significant.
    start = quantum_info.Statevector(padded).reverse_qargs()
    (register,) = (register for register in circuit.cregs if register.name == "c")
    probabilities = np.zeros((2,) * len(register))
    for vector, bits in _run(circuit, circuit, [(start, {})]):
        probabilities[tuple(bits[bit] for bit in register)] += vector.inner(vector).real
    return probabilities.ravel()


def _run(block, circuit, branches):
    for instruction in block.data:
        qubits = [circuit.find_bit(qubit).index for qubit in instruction.qubits]
        branches = [
            successor
            for vector, bits in branches
            for successor in _step(instruction, qubits, circuit, vector, bits)
            if successor[0].data.any()
        ]
    return branches


def _step(instruction, qubits, circuit, vector, bits):
    operation = instruction.operation
    if operation.name == "if_else":
        bit, value = operation.condition
        taken = bits[bit] == value
        return _run(operation.blocks[0], circuit, [(vector, bits)]) if taken else [(vector, bits)]
    if operation.name == "measure":
        projected = (vector.evolve(np.diag(row), qubits) for row in np.eye(2))
        return [(each, {**bits, instruction.clbits[0]: b}) for b, each in enumerate(projected)]
    if operation.name == "reset":
        return [(vector.evolve(np.outer([1, 0], row), qubits), bits) for row in np.eye(2)]
    return [(vector.evolve(operation, qubits), bits)]


def aer_noise(*, one_qubit=0, cnot=0, readout=0):
    """Aer's own model: depolarising of these strengths on each wire of a gate, and misreading."""
    from qiskit_aer import noise

    model, each = noise.NoiseModel(), noise.depolarizing_error(cnot, 1)
    model.add_all_qubit_quantum_error(noise.depolarizing_error(one_qubit, 1), "u3")
    model.add_all_qubit_quantum_error(each.tensor(each), "cx")
    model.add_all_qubit_readout_error([[1 - readout, readout], [readout, 1 - readout]])
    return model


def aer_counts(plan, states, noise, seed=0, shots=None):
    """For each state, Aer's counts for each of the plan's OpenQASM programs."""
    from qiskit import QuantumCircuit
    from qiskit_aer import AerSimulator

    simulator, counts = AerSimulator(noise_model=noise, max_parallel_threads=1), []
    for index, (text, count) in enumerate(
        zip(plan.to_openqasm(), shots or plan.shots, strict=True)
    ):
        program, circuits = load_program(text), []
        for state in states:
            circuit = QuantumCircuit(*program.qregs, *program.cregs)
            circuit.initialize(state, plan.circuits[index].input_wires[::-1])
            circuits.append(circuit.compose(program))
        result = simulator.run(
            circuits, shots=count, seed_simulator=10**7 * (seed + index)
        ).result()
        counts.append([result.get_counts(row) for row in range(len(states))])
    return list(zip(*counts, strict=True))
