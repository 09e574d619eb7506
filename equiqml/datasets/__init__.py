"""Built-in tasks. Every sample is an independent draw, as the bounds require."""

from equiqml.datasets._clouds import rod_or_disc
from equiqml.datasets._cluster import cluster_basis as cluster_basis
from equiqml.datasets._cluster import cluster_coefficients as cluster_coefficients
from equiqml.datasets._cluster import cluster_phase as cluster_phase
from equiqml.datasets._cluster import cluster_phases
from equiqml.datasets._connectivity import graph_connectivity
from equiqml.datasets._heisenberg import heisenberg_dimers
from equiqml.datasets._phases import ising_shadows, lmg_phases
from equiqml.datasets._tic_tac_toe import tic_tac_toe, tic_tac_toe_group

__all__ = [
    "cluster_phases",
    "graph_connectivity",
    "heisenberg_dimers",
    "ising_shadows",
    "lmg_phases",
    "rod_or_disc",
    "tic_tac_toe",
    "tic_tac_toe_group",
]
