"""What a device returns for one circuit, as rows of bits and how often each came up."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from equiqml._core import check_choice, check_count
from equiqml.circuits import Circuit, classical_registers

BIT_ORDERS = ("pennylane", "qiskit")


def read_record(
    name: str, record: Any, circuit: Circuit, bit_order: str | None
) -> tuple[np.ndarray, np.ndarray]:
    """Rows (R, bits) with the first output wire first, and the shots (R,) that gave each."""
    bits = len(circuit.output_wires)
    if bit_order is not None:
        check_choice("bit_order", bit_order, BIT_ORDERS)
    if isinstance(record, Mapping):
        if bit_order is None:
            raise ValueError(
                f'{name} holds counts, so `bit_order` must be stated: "pennylane" if the first '
                'character is the first output wire, c[0], or "qiskit" if the last one is.'
            )
        keys = [_bit_string(name, key, circuit, bit_order) for key in record]
        rows = np.array([list(map(int, key)) for key in keys], dtype=int).reshape(-1, bits)
        shots = np.array([check_count(f"counts[{k!r}]", n, 0) for k, n in record.items()], object)
    else:
        rows = np.asarray(record)
        # Devices drop the axis of a single wire, or of a single shot.
        rows = rows.reshape(-1, bits) if rows.ndim < 2 and bits in (1, rows.size) else rows
        if rows.ndim != 2 or rows.shape[1] != bits or not np.isin(rows, (0, 1)).all():
            raise ValueError(
                f"{name} must hold bits 0 and 1 in the shape (shots, {bits}), but has the shape "
                f"{rows.shape} and the values {np.unique(rows.astype(str))[:4].tolist()}."
            )
        rows, shots = rows.astype(int), np.ones(len(rows), dtype=int)
    return (rows[:, ::-1] if bit_order == "qiskit" else rows), shots


def _bit_string(name: str, key: Any, circuit: Circuit, bit_order: str) -> str:
    bits = len(circuit.output_wires)
    # Qiskit writes the register that was declared first, which is c, after the last space.
    if bit_order == "qiskit" and re.fullmatch("0x[0-9a-fA-F]+", str(key)):  # as in its raw results
        key = f"{int(key, 16):0{bits}b}"
    others = "(?:[01]+ )*" * (bit_order == "qiskit")
    if not isinstance(key, str) or not re.fullmatch(f"{others}[01]{{{bits}}}", key):
        raise ValueError(f"{name} must count strings of {bits} bits, but has the key {key!r}.")
    *later, outcome = key.split()
    if later and any(other != outcome for other in _other_readings(later[::-1], circuit)):
        raise ValueError(
            f"{name} has the key {key!r}, in which two registers could hold the outcome, and they "
            "differ. `measure_all()` adds a register and leaves the first one idle. Keep only the "
            "measured bits, with `qiskit.result.marginal_counts`."
        )
    return outcome


def _other_readings(registers: list[str], circuit: Circuit) -> Iterator[str]:
    """The outcome, if the registers that a user added after c measured the outputs or all wires."""
    own = list(classical_registers(circuit).values())[1:]
    is_exported = list(map(len, registers[: len(own)])) == own
    for register in registers[len(own) * is_exported :]:
        if len(register) == len(circuit.output_wires):
            yield register
        elif len(register) == len(circuit.wires):
            yield "".join(register[-1 - wire] for wire in reversed(circuit.output_wires))
