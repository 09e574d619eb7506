"""Pauli transforms, forms of a linear map, commutant blocks and invariant features."""

from equiqml.algebra._class_moves import class_moves
from equiqml.algebra._commutant import (
    Blocks,
    Commutant,
    adjoint,
    density_matrices,
    from_real_form,
    real_form,
    relative_miss,
)
from equiqml.algebra._conversions import (
    check_trace_preserving,
    choi_to_process_matrix,
    kraus_to_choi,
    process_matrix_to_choi,
    renormalise,
)
from equiqml.algebra._damping import damping_map
from equiqml.algebra._pauli_orbits import PauliOrbits, pauli_orbits
from equiqml.algebra._pauli_transform import from_paulis, hadamard, to_paulis
from equiqml.algebra._ptm import choi_to_ptm, kraus_to_ptm, ptm_to_choi
from equiqml.algebra._spin import (
    spin_blocks,
    spin_coordinates,
    spin_copy,
    spin_features,
    spin_sides,
)
from equiqml.algebra._spin_orbits import orbit_sums_to_spin_blocks, pauli_coefficients
from equiqml.algebra._spin_states import to_spin_blocks, twirl_spin_blocks
from equiqml.algebra._string_orbits import letter_counts, orbit_sizes
from equiqml.algebra._twirled import (
    AbstractTwirledStates,
    CoordinateStates,
    by_chunks,
    overlaps,
    probes,
    take,
    twirl_states,
)

__all__ = [
    "AbstractTwirledStates",
    "Blocks",
    "Commutant",
    "CoordinateStates",
    "PauliOrbits",
    "adjoint",
    "by_chunks",
    "check_trace_preserving",
    "choi_to_process_matrix",
    "choi_to_ptm",
    "class_moves",
    "damping_map",
    "density_matrices",
    "from_paulis",
    "from_real_form",
    "hadamard",
    "kraus_to_choi",
    "kraus_to_ptm",
    "letter_counts",
    "orbit_sizes",
    "orbit_sums_to_spin_blocks",
    "overlaps",
    "pauli_coefficients",
    "pauli_orbits",
    "probes",
    "process_matrix_to_choi",
    "ptm_to_choi",
    "real_form",
    "relative_miss",
    "renormalise",
    "spin_blocks",
    "spin_coordinates",
    "spin_copy",
    "spin_features",
    "spin_sides",
    "take",
    "to_paulis",
    "to_spin_blocks",
    "twirl_spin_blocks",
    "twirl_states",
]
