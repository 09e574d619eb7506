"""A group's usual action on a register of another size."""

import numpy as np

from groups._representation import Representation
from groups._tolerances import ACCUMULATED
from groups._unitaries import WireUnitary


def resized(rep: Representation, qubits: int) -> Representation | None:
    """`rep` itself at its own size. At another, what it does to every wire alike, and no move.

    None if some generator treats its wires differently.
    """
    if rep.dim == 2**qubits:
        return rep
    images = []
    for unitary in rep._unitaries:
        if not isinstance(unitary, WireUnitary) or not np.allclose(
            unitary.factors, unitary.factors[:1], 0, ACCUMULATED
        ):
            return None
        images.append(WireUnitary(range(qubits), unitary.factors[0]))
    return Representation(rep.group, _images=tuple(images))
