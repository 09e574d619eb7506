"""SU(2)·S_n on many qubits, whose irreps are too large to find from random elements.

By Schur–Weyl duality, each irrep is one of S_n times the spin that counts its copies. So the basis
of S_n serves as it is, and a register that only the rotations move couples to the spins alone.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from groups._block_basis import Blocks, take_columns
from groups._couplings import Coupling, Couplings, couple
from groups._decomposition import AnyRepresentation, Decomposition, sectors
from groups._irrep_tables import SPIN, sums_over_wires, swap_and_cycle, symmetric_table
from groups._isotypic_basis import isotypic_basis
from groups._limits import require_memory
from groups._splitting import retry_until_generic
from groups._unitaries import Unitary, WireUnitary, tolerance

# On fewer qubits the general method takes under a second.
_LEAST_QUBITS = 9
_MOVES, _ROTATIONS = slice(2), slice(2, None)


def is_schur_weyl(unitaries: Sequence[Unitary]) -> bool:
    """Whether these are the generators of `su2(n) * symmetric(n)`, on enough qubits."""
    n = unitaries[0].dim.bit_length() - 1
    if n < _LEAST_QUBITS or len(unitaries) != 5:
        return False
    rotations = [axis.rotation(axis.time) for axis in sums_over_wires(n, SPIN)]
    return list(unitaries) == [*map(WireUnitary, swap_and_cycle(n)), *rotations]


def schur_weyl_split(rep: AnyRepresentation) -> Decomposition:
    shapes, spins, basis = isotypic_basis(rep._title, rep._unitaries[_MOVES])
    dims, places = np.multiply(shapes, spins), sectors(shapes, spins)
    order = np.argsort(dims, kind="stable")
    moved = np.argsort(np.r_[*(places[irrep][0] for irrep in order)])
    blocks = tuple(Blocks(rows, moved[columns], entries) for rows, columns, entries in basis)
    return Decomposition(rep, dims[order].tolist(), [1] * len(dims), blocks)


def schur_weyl_couplings(input: Decomposition, output: Decomposition) -> Couplings | None:
    """The couplings of such an input, or None unless the output ignores the permutations."""
    unitaries, others = input.rep._unitaries, output.rep._unitaries
    if not (is_schur_weyl(unitaries) and all(image.is_phase for image in others[_MOVES])):
        return None
    entries = sum(d * d for d in input.dims) * sum(d * d for d in output.dims)
    require_memory(f"Coupling {input.rep._title} to {output.rep._title}", entries)
    table = sorted(zip(*symmetric_table(input.rep.qubits), strict=True), key=np.prod)
    rights, found = [irrep[_ROTATIONS] for irrep in output._irreps], []
    for mu, ((shape, spin), (own, _, _)) in enumerate(zip(table, input._sectors, strict=True)):
        copy = take_columns(input._blocks, own.start + np.arange(spin))
        left = np.array(
            [copy.conj().T @ rotation.apply(copy) for rotation in unitaries[_ROTATIONS]]
        )
        attempt = partial(couple, [left], rights)
        for irrep in retry_until_generic(attempt, len(left), tolerance(unitaries + others)):
            found.append(tuple(Coupling(mu, nu, _repeated(c, shape)) for _, nu, c in irrep))
    return tuple(sorted(found, key=lambda irrep: irrep[0].tensor.shape[2]))


def _repeated(tensor: np.ndarray, count: int) -> np.ndarray:
    """C[(i, a), j, (i′, k), t] = δ_ii′ c[a, j, k, t]."""
    a, j, k, t = tensor.shape
    whole = np.zeros((count, a, j, count, k, t), complex)
    whole[range(count), :, :, range(count)] = tensor
    whole.flags.writeable = False
    return whole.reshape(count * a, j, count * k, t)
