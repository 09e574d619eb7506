"""The kernel Tr[D(T(ρ)) D(T(ρ′))] of twirled states, where D depolarises every wire."""

import numpy as np

from equiqml.algebra._commutant import Blocks, Commutant, from_real_form, real_form
from equiqml.algebra._pauli_orbits import PauliOrbits
from equiqml.algebra._spin import spin_blocks, spin_coordinates
from equiqml.algebra._spin_noise import depolarise
from equiqml.algebra._spin_states import from_spin_blocks, to_spin_blocks
from equiqml.algebra._twirled import AbstractTwirledStates
from groups import require_memory


def damped(commutant: Commutant, blocks: Blocks, damping: float) -> Blocks:
    """d T(D²(M)), where D multiplies a Pauli string on w wires by `damping`ʷ.

    For M = T(ρ′), its expectation in ρ is d times the kernel. The twirl comes last, so the result
    commutes with the symmetry even where D does not.
    """
    if isinstance(commutant, PauliOrbits):
        return commutant.damped(blocks, damping)
    if commutant.in_spin_basis:
        return _damped_spins(commutant, blocks, damping)
    dim = 2**commutant.qubits
    if commutant.is_spin:
        noisy = depolarise(_spin_states(commutant, blocks), commutant.qubits, damping**2)
        sums = from_spin_blocks(commutant, spin_blocks(noisy, commutant.qubits))
        pairs = zip(commutant.weights, commutant.unstack(sums), strict=True)
        return commutant.stack([dim / d * block for d, block in pairs])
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
    return commutant.blocks(from_real_form(forms.reshape(-1, dim, dim)))


def _damped_spins(commutant: Commutant, blocks: Blocks, damping: float) -> Blocks:
    """The same for the kernel Σ_t Tr[R_t R′_t] of the damped states' spin blocks.

    On many qubits the other kernel spans tens of orders of magnitude. Both are 1 at I/d.
    """
    qubits = commutant.qubits
    noisy = depolarise(_spin_states(commutant, blocks), qubits, damping)
    sizes = zip(commutant.dims, commutant.multiplicities, strict=True)
    mixed = sum(m * (d / 2**qubits) ** 2 for d, m in sizes)
    effects = depolarise(noisy / mixed, qubits, damping, adjoint=True)
    return from_spin_blocks(commutant, spin_blocks(effects, qubits))


def _spin_states(commutant: Commutant, blocks: Blocks) -> np.ndarray:
    """The `spin_coordinates` of operators read as states, whose blocks sum over the copies."""
    pairs = zip(commutant.weights, commutant.unstack(blocks), strict=True)
    summed = commutant.stack([d * block for d, block in pairs])
    return spin_coordinates(to_spin_blocks(commutant, summed))


def weighted_sums(states: AbstractTwirledStates, weights: np.ndarray) -> Blocks:
    """Σ_n weights[n, k] T(ρ_n) for each k."""
    return states.weighted_sums(weights)
