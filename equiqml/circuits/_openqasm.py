"""Channels and models as OpenQASM."""

import itertools
from collections.abc import Iterator
from typing import Any

from equiqml._core import check_choice
from equiqml.channels import Channel
from equiqml.circuits._circuit import Circuit, CircuitGate
from equiqml.circuits._to_pennylane import to_pennylane
from equiqml.models import AbstractModel

METHODS = ("gates", "dynamic")

_NAMES = {"CNOT": "cx", "PauliX": "x", "reset": "reset"}


def to_openqasm(
    model_or_channel: AbstractModel | Channel,
    method: str = "gates",
    *,
    as_measurement: bool | None = None,
    input: Any = None,
    length: int | None = None,
    shift: int = 0,
) -> str:
    """The circuit of `to_pennylane` as OpenQASM 2 ("gates") or OpenQASM 3 ("dynamic").

    Wire i is `q[i]`, and comments at the top list the input and output wires. The program ends by
    measuring the output wires into `c`, with the most significant bit in `c[0]`. For a model, the
    comments also say how to read a class from `c`.

    >>> print(eq.to_openqasm(eq.Channel.from_kraus([np.eye(2)])), end="")
    OPENQASM 2.0;
    include "qelib1.inc";
    // Input, most significant first: q[0]. Any other qubit starts in 0.
    // Output, most significant first: q[0].
    qreg q[1];
    creg c[1];
    measure q[0] -> c[0];
    """
    check_choice("method", method, METHODS)
    options = {"as_measurement": as_measurement, "input": input, "length": length, "shift": shift}
    return program(to_pennylane(model_or_channel, method, **options))


def program(circuit: Circuit) -> str:
    """The OpenQASM of a circuit made by one of `METHODS`."""
    lines = _version_2(circuit) if circuit.method == "gates" else _version_3(circuit)
    return "".join(f"{line}\n" for line in lines)


def classical_registers(circuit: Circuit) -> dict[str, int]:
    """The width of each register of the circuit's program, in the order of their declaration."""
    widths = {
        "c": len(circuit.output_wires),
        "m": sum(gate.name == "measure" for gate in circuit.gates),
        "n_ones": len({gate.ones for gate in circuit.gates} - {None}),
    }
    return {name: width for name, width in widths.items() if width}


def _version_2(circuit: Circuit) -> Iterator[str]:
    yield from ("OPENQASM 2.0;", 'include "qelib1.inc";', *_comments(circuit))
    yield f"qreg q[{len(circuit.wires)}];"
    yield f"creg c[{len(circuit.output_wires)}];"
    yield from map(statement, circuit.gates)
    for bit, wire in enumerate(circuit.output_wires):
        yield f"measure q[{wire}] -> c[{bit}];"


def _version_3(circuit: Circuit) -> Iterator[str]:
    yield from ("OPENQASM 3.0;", 'include "stdgates.inc";', *_comments(circuit))
    yield f"qubit[{len(circuit.wires)}] q;"
    registers = classical_registers(circuit)
    if flags := registers.get("n_ones", 0):
        yield "// n_ones[j] is set while just j of the bits in m are."
    yield from (f"bit[{width}] {name};" for name, width in registers.items())
    # OpenQASM 3 leaves the state of a new qubit undefined.
    yield from (f"reset q[{wire}];" for wire in circuit.wires if wire not in circuit.input_wires)
    recorded = itertools.count()
    for outcomes, gates in circuit._blocks():
        # Nested tests of single bits are the form of condition that importers read most widely.
        tests = [f"{'' if b else '!'}m[{i}]" for i, b in enumerate(outcomes)]
        tests += [] if gates[0].ones is None else [f"n_ones[{gates[0].ones}]"]
        if tests:
            yield " ".join(f"if ({test}) {{" for test in tests)
        for gate in gates:
            if gate.name == "measure":
                index, qubit = next(recorded), _qubits(gate.wires)
                yield from (f"m[{index}] = measure {qubit};", f"reset {qubit};")
                yield from _recount(index, qubit, flags)
            else:
                yield "  " * bool(tests) + statement(gate)
        if tests:
            yield " ".join("}" * len(tests))
    for bit, wire in enumerate(circuit.output_wires):
        yield f"c[{bit}] = measure q[{wire}];"


def _recount(index: int, spare: str, flags: int) -> Iterator[str]:
    """Take m[index] into n_ones, through a spare qubit, since importers read no arithmetic."""
    for ones in reversed(range(min(index + 2, flags))):
        for bit, before in (("!", ones), ("", ones - 1)):
            if 0 <= before <= index:
                flip = f"if (n_ones[{before}]) {{ x {spare}; }}" if index else f"x {spare};"
                yield f"if ({bit}m[{index}]) {{ {flip} }}"
        yield from (f"n_ones[{ones}] = measure {spare};", f"reset {spare};")


def _comments(circuit: Circuit) -> Iterator[str]:
    inputs, outputs = _qubits(circuit.input_wires), _qubits(circuit.output_wires)
    if inputs:
        yield f"// Input, most significant first: {inputs}. Any other qubit starts in 0."
    else:
        yield "// The sample is encoded by the gates. Every qubit starts in 0."
    yield f"// Output, most significant first: {outputs}."
    if circuit.outcome_values is not None:
        yield "// The outputs, with gain and bias, are the means over the shots of these values."
        yield "// For classes, one output means class 1 if positive, and several mean the largest."
        for outcome, row in enumerate(circuit.outcome_values.tolist()):
            yield f"// c = {outcome:0{len(circuit.output_wires)}b}, c[0] first: {row}"
    if circuit.windows:
        bits = len(circuit.output_wires) // len(circuit.windows)
        yield f"// c holds {len(circuit.windows)} outcomes of {bits} bits, one for each window."
        yield "// Pool them with those of the plan's other circuits, as its rule says."
    elif circuit._classes:
        yield f"// Outcome b, with c[0] most significant, means class b mod {circuit._classes}."
        yield "// Over several shots, count by class, and predict the most frequent class."


def statement(gate: CircuitGate) -> str:
    if gate.name != "Rot":
        return f"{_NAMES[gate.name]} {_qubits(gate.wires)};"
    phi, theta, omega = gate.parameters
    return f"u3({theta:#.17g}, {omega:#.17g}, {phi:#.17g}) {_qubits(gate.wires)};"


def _qubits(wires: tuple[int, ...]) -> str:
    return ", ".join(f"q[{wire}]" for wire in wires)
