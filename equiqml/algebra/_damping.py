"""The kernel Tr[D(T(ρ)) D(T(ρ′))] of twirled states, where D depolarises every wire."""

import numpy as np

from equiqml.algebra._commutant import Blocks, Commutant, real_form
from equiqml.algebra._twirled import AbstractTwirledStates, AmplitudeStates
from groups import require_memory


def damped(commutant: Commutant, blocks: Blocks, damping: float) -> Blocks:
    """d T(D²(M)), where D multiplies a Pauli string on w wires by `damping`ʷ.

    For M = T(ρ′), its expectation in ρ is d times the kernel. The twirl comes last, so the result
    commutes with the symmetry even where D does not.
    """
    dim = 2**commutant.qubits
    require_memory(f"The kernel on {commutant.qubits} qubits", 4 * len(blocks[0]) * dim**2)
    forms = np.ascontiguousarray(dim * real_form(commutant.operators(blocks)))
    for wire in range(commutant.qubits):
        shape = (2**wire, 2, dim >> (wire + 1))
        view = forms.reshape(-1, *shape, *shape)
        zero, one = view[:, :, 0, :, :, 0], view[:, :, 1, :, :, 1]
        mixed = (zero + one) * ((1 - damping**2) / 2)
        forms *= damping**2
        zero += mixed
        one += mixed
    return commutant.blocks(_hermitian(forms.reshape(-1, dim, dim)))


def weighted_sums(states: AbstractTwirledStates, weights: np.ndarray) -> Blocks:
    """Σ_n weights[n, k] T(ρ_n) for each k."""
    commutant = states.commutant
    if isinstance(states, AmplitudeStates):
        sums = []
        for vectors in states.amplitudes:
            _, d, m = vectors.shape
            rows = vectors.reshape(-1, m)
            sums.append((rows.T * weights.T.repeat(d, axis=1)[:, None] / d) @ rows.conj())
        return commutant.stack(sums)
    flat, start, parts = weights.T @ states.coordinates(), 0, {}
    for irrep in (irrep for stack in commutant.stacks for irrep in stack.irreps):
        d, m = commutant.dims[irrep], commutant.multiplicities[irrep]
        parts[irrep] = _hermitian(flat[:, start : start + m * m].reshape(-1, m, m)) / d**0.5
        start += m * m
    return commutant.stack([parts[irrep] for irrep in sorted(parts)])


def _hermitian(forms: np.ndarray) -> np.ndarray:
    """Undo `real_form`. Real operators stay real, which is four times cheaper."""
    real, imaginary = (forms + forms.mT) / 2, (forms - forms.mT) / 2
    is_real = np.abs(imaginary).max() <= 4 * np.finfo(float).eps * np.abs(real).max()
    return real if is_real else real + 1j * imaginary
