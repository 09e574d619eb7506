"""Pauli transforms, forms of a linear map, commutant blocks and invariant features."""

from equiqml.algebra._commutant import COMMUTING_TOLERANCE, Blocks, Commutant, Stack, adjoint
from equiqml.algebra._compact_blocks import graph_spin_blocks, mps_spin_blocks, product_spin_blocks
from equiqml.algebra._conversions import (
    choi_to_kraus,
    choi_to_process_matrix,
    fewest_kraus,
    kraus_to_choi,
    process_matrix_to_choi,
    renormalise,
)
from equiqml.algebra._damping import damping_map
from equiqml.algebra._expectations import (
    PAULIS,
    dense_expectations,
    dicke_expectations,
    graph_expectations,
    mps_expectations,
    product_expectations,
    shadow_expectations,
    weighted_graph_expectations,
)
from equiqml.algebra._pauli_orbits import PauliOrbits, pauli_orbits
from equiqml.algebra._pauli_sums import dicke_sums, graph_sums, mps_sums, product_sums, shadow_sums
from equiqml.algebra._pauli_transform import from_pauli_rows, to_pauli_rows, y_counts
from equiqml.algebra._ptm import choi_to_ptm, kraus_to_ptm, ptm_to_choi
from equiqml.algebra._spin import (
    collective_chances,
    collective_effects,
    depolarised,
    flipped_counts,
    spin_blocks,
    spin_coordinates,
    spin_copy,
    spin_features,
    spin_sides,
    spiral_directions,
)
from equiqml.algebra._spin_orbits import pauli_coefficients
from equiqml.algebra._spin_states import from_spin_blocks, to_spin_blocks, twirl_spin_blocks
from equiqml.algebra._string_orbits import letter_counts
from equiqml.algebra._twirled import (
    AbstractTwirledStates,
    CoordinateStates,
    by_chunks,
    overlaps,
    probes,
    take,
    twirl_states,
)
from equiqml.algebra._validation import (
    check_completely_positive,
    check_dims,
    check_pauli_shape,
    check_trace_preserving,
    read_array,
)
from equiqml.algebra._windows import (
    dense_windows,
    mps_windows,
    product_windows,
    reversed_wires,
    shadow_windows,
)
from equiqml.algebra._wirewise import flipped, wirewise_chances

__all__ = [
    "COMMUTING_TOLERANCE",
    "PAULIS",
    "AbstractTwirledStates",
    "Blocks",
    "Commutant",
    "CoordinateStates",
    "PauliOrbits",
    "Stack",
    "adjoint",
    "by_chunks",
    "check_completely_positive",
    "check_dims",
    "check_pauli_shape",
    "check_trace_preserving",
    "choi_to_kraus",
    "choi_to_process_matrix",
    "choi_to_ptm",
    "collective_chances",
    "collective_effects",
    "damping_map",
    "dense_expectations",
    "dense_windows",
    "depolarised",
    "dicke_expectations",
    "dicke_sums",
    "fewest_kraus",
    "flipped",
    "flipped_counts",
    "from_pauli_rows",
    "from_spin_blocks",
    "graph_expectations",
    "graph_spin_blocks",
    "graph_sums",
    "kraus_to_choi",
    "kraus_to_ptm",
    "letter_counts",
    "mps_expectations",
    "mps_spin_blocks",
    "mps_sums",
    "mps_windows",
    "overlaps",
    "pauli_coefficients",
    "pauli_orbits",
    "probes",
    "process_matrix_to_choi",
    "product_expectations",
    "product_spin_blocks",
    "product_sums",
    "product_windows",
    "ptm_to_choi",
    "read_array",
    "renormalise",
    "reversed_wires",
    "shadow_expectations",
    "shadow_sums",
    "shadow_windows",
    "spin_blocks",
    "spin_coordinates",
    "spin_copy",
    "spin_features",
    "spin_sides",
    "spiral_directions",
    "take",
    "to_pauli_rows",
    "to_spin_blocks",
    "twirl_spin_blocks",
    "twirl_states",
    "weighted_graph_expectations",
    "wirewise_chances",
    "y_counts",
]
