"""The circuit of some layers, cut into the blocks whose matrices go on the sheet."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from equiqml.engine import Gate, GateList, Program, chain
from equiqml.papers.figure3._models import with_parameters
from equiqml.papers.figure3._rotations import Rotations
from equiqml.papers.figure3._sheet import Sheet


class Block(NamedTuple):
    """Neighbouring gates on two wires, or on one wire and an ancilla that no other block uses."""

    gates: list[Gate]
    rotations: Rotations

    @property
    def span(self) -> list[int]:
        return list(dict.fromkeys(wire for gate in self.gates for wire in gate.wires))

    @property
    def wires(self) -> list[int]:
        return [wire for wire in self.span if wire in self.rotations.circuit.inputs]


def read_blocks(sheet: Sheet, layers: Sequence[Any], count: int) -> tuple[list[Block], GateList]:
    """Each of the layers' parameters must hold its own index, below `count`."""

    def read(parameters: np.ndarray) -> GateList:
        programs = [Program.unread(_one_angle_each(x.qfunc), x.wires, x.keep) for x in layers]
        params = with_parameters([layer.params for layer in layers], parameters)
        return chain(list(map(Program.circuit, programs, params)))[0]

    rotations = Rotations(sheet, read, count)
    blocks: list[Block] = []
    for gate in rotations.circuit.gates:
        # A repeated first parameter starts a block, so that a shared gate is built only once.
        if (
            not blocks
            or len({*blocks[-1].span, *gate.wires}) > 2
            or 0 <= rotations.parameter(gate) == rotations.parameter(blocks[-1].gates[0])
        ):
            blocks.append(Block([], rotations))
        blocks[-1].gates.append(gate)
    return blocks, rotations.circuit


def _one_angle_each(qfunc: Any) -> Any:
    import pennylane as qml

    def parts(operation: Any) -> list[Any]:
        if not isinstance(operation, qml.CRot):
            return operation.decomposition()
        return [qml.ctrl(part, operation.control_wires) for part in operation.base.decomposition()]

    return qml.devices.preprocess.decompose(qfunc, lambda op: len(op.data) < 2, decomposer=parts)
