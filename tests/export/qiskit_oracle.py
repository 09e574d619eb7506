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
