"""Our representations as escnn's, with the change of basis found by our decomposition."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from groups._escnn_match import match
from groups._from_escnn import import_escnn
from groups._representation import Representation, check_representation, decompose
from groups._tolerances import COARSE, MAX_DEFECT, ROUNDING, SAME_FREQUENCY
from groups._unitaries import MatrixUnitary

MAX_FREQUENCY = 1000
# escnn's tables of Wigner matrices end here.
MAX_SPIN = 150


def to_escnn(rep: Representation, group: Any = None) -> Any:
    """Convert a representation to an `escnn.group.Representation`, with its real irreps.

    escnn is real. Real matrices stay as they are, and complex ones become [[Re, −Im], [Im, Re]],
    of twice the size, which is R ⊕ conj(R). Projective representations are refused.

    Args:
        rep: A representation of a group that is isomorphic to one of escnn's.
        group: That escnn group. By default it is sought among the cyclic, dihedral, octahedral and
            icosahedral groups, their products with C2, SO(2), O(2), SO(3), O(3), and the products
            of one of these finite groups with SO(2), O(2) or SO(3).
    """
    escnn = import_escnn()
    check_representation("rep", rep)
    if not isinstance(group, escnn.Group | None):
        raise TypeError(f"`group` must be an escnn group, but got {group!r}.")
    group, elements, turns = match(rep.group, group)
    real = _real_form(rep)
    irreps, basis = [], np.zeros((real.dim, 0))
    for irrep in _irreps(group, _frequencies(real, turns)):
        copies = _copies(real, np.array([irrep(element) for element in elements]))
        irreps += [irrep.id] * (copies.shape[1] // irrep.size)
        basis = np.hstack([basis, copies])
    if basis.shape[1] != real.dim:
        raise ValueError(
            f"{rep!r} is not a representation of escnn's {group.name}, whose matrices must "
            "multiply without phases. `rep.conj().tensor(rep)` has none."
            + f" Frequencies end at {MAX_FREQUENCY} and spins at {MAX_SPIN}."
            * bool(turns.size)
        )
    name = f"{rep._title} {rep._digest.hex()[:8]}"
    return escnn.Representation(
        group, name, irreps, basis, _nonlinearities(real), change_of_basis_inv=basis.T
    )


def _nonlinearities(rep: Representation) -> list[str]:
    """escnn's names for the kinds of nonlinearity that commute with these orthogonal matrices."""
    matrices = np.real(rep.matrices)
    signed = abs(matrices - matrices.round()).max() < MAX_DEFECT
    permutes = signed and matrices.min() > -0.5
    supported = {"concatenated": signed, "pointwise": permutes, "gate": permutes and rep.dim == 1}
    return ["norm", "gated", *(name for name, holds in supported.items() if holds)]


def _real_form(rep: Representation) -> Representation:
    matrices = rep.matrices
    if all(abs(matrix.imag).max() < ROUNDING for matrix in matrices):
        return rep
    doubled = [np.block([[m.real, -m.imag], [m.imag, m.real]]) for m in matrices]
    return Representation(rep.group, _images=tuple(map(MatrixUnitary, doubled)))


def _frequencies(rep: Representation, turns: np.ndarray) -> set[int]:
    """Each k for which the last rotation, by θ, has the eigenvalue exp(ikθ).

    Large angles wrap round, so k cannot be had by dividing.
    """
    if not turns.size:
        return set()
    sizes = np.linalg.norm(turns, axis=1)
    last = np.flatnonzero(sizes > MAX_DEFECT)[-1]
    values = np.concatenate([np.linalg.eigvals(irrep[last]) for irrep in decompose(rep)._irreps])
    limit = MAX_SPIN if turns.shape[1] == 3 else MAX_FREQUENCY
    powers = np.exp(1j * sizes[last] * np.arange(limit + 1))
    return set(np.flatnonzero(abs(powers[:, None] - values).min(axis=1) < SAME_FREQUENCY).tolist())


def _irreps(group: Any, frequencies: set[int]) -> list[Any]:
    """All irreps of a finite group. Of a continuous one, those of these frequencies."""
    if group.order() > 0:
        return group.irreps()
    if not isinstance(group, import_escnn().DirectProductGroup):
        keys = group.bl_irreps(max(frequencies, default=0))
        return [group.irrep(*key) for key in keys if key[-1] in frequencies]
    return [
        group.irrep(first.id, second.id, index)
        for first in _irreps(group.G1, frequencies)
        for second in _irreps(group.G2, frequencies)
        for index in range(1 + (first.type == second.type == "C"))
    ]


def _copies(rep: Representation, irrep: np.ndarray) -> np.ndarray:
    """Orthonormal real columns, on each `size` of which `rep` acts as the real irrep.

    A real intertwiner T has TᵀT ∝ I whether the type is R, C or H. So Gram–Schmidt can take
    intertwiners whole.
    """
    columns = np.zeros((rep.dim, 0))
    for intertwiner in _intertwiners(rep, irrep):
        for part in (intertwiner.real, intertwiner.imag):
            for _ in range(2):  # Once is not enough where little is left.
                part = part - columns @ (columns.T @ part)
            if (length := np.linalg.norm(part[:, 0])) > COARSE:
                columns = np.hstack([columns, part / length])
    return columns


def _intertwiners(rep: Representation, irrep: np.ndarray) -> Iterator[np.ndarray]:
    """A basis of the complex T with R(g) T = T ψ(g)."""
    blocks, size = decompose(rep), irrep.shape[-1]
    for index, (ours, d) in enumerate(zip(blocks._irreps, blocks.dims, strict=True)):
        if size in (d, 2 * d):
            for solution in _solutions(ours, irrep):
                yield from blocks._irrep_columns(index).transpose(2, 0, 1) @ solution


def _solutions(left: np.ndarray, right: np.ndarray) -> Iterator[np.ndarray]:
    """A basis of the T with A T = T B, for each pair of unitaries in the two stacks.

    T maps the eigenvectors of a sum of the B to those of the same sum of the A with the same
    eigenvalue. That leaves about d unknown entries in place of d².
    """
    weights = np.random.default_rng(0).standard_normal((len(left), 2)) @ [1, 1j]
    sums = [np.tensordot(weights, stack, 1) for stack in (left, right)]
    (ours, u), (theirs, v) = (np.linalg.eigh(total + total.conj().T) for total in sums)
    rows, columns = np.nonzero(abs(ours[:, None] - theirs) < COARSE)
    a, b = u.conj().T @ left @ u, v.conj().T @ right @ v
    # On those entries, T ↦ mean of A T B† has the solutions as its fixed points.
    mean = (a[:, rows][:, :, rows] * b[:, columns][:, :, columns].conj()).mean(axis=0)
    values, vectors = np.linalg.eigh(mean + mean.conj().T)
    for entries in vectors.T[values > 2 - COARSE]:
        solution = (u[:, rows] * entries) @ v[:, columns].conj().T
        if np.linalg.norm(left @ solution - solution @ right) < MAX_DEFECT:
            yield solution
