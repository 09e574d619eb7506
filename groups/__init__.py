"""Symmetry groups on qubits, their representations and isotypic decompositions."""

from groups._automorphisms import automorphism_group
from groups._class_orbits import ClassOrbit as ClassOrbit
from groups._class_orbits import action_on_outcomes as action_on_outcomes
from groups._class_orbits import class_orbits as class_orbits
from groups._class_orbits import fixing_classes as fixing_classes
from groups._couplings import Coupling as Coupling
from groups._decomposition import Decomposition
from groups._decomposition import sectors as sectors
from groups._elements import keeps_total_spin as keeps_total_spin
from groups._elements import listed_elements as listed_elements
from groups._elements import random_permutations as random_permutations
from groups._families import alternating, cyclic, dihedral, lattice, su2, symmetric, u1
from groups._from_escnn import from_escnn
from groups._generators import hermitian_matrix as hermitian_matrix
from groups._generators import label_each as label_each
from groups._group import Group
from groups._hamiltonian import symmetries_of
from groups._layer_decomposition import LayerDecomposition as LayerDecomposition
from groups._limits import MAX_ARRAY_BYTES as MAX_ARRAY_BYTES
from groups._limits import TooLargeError
from groups._limits import format_bytes as format_bytes
from groups._limits import require_memory as require_memory
from groups._notation import read_group
from groups._parts import acts_alike as acts_alike
from groups._parts import letter_moves as letter_moves
from groups._parts import resized as resized
from groups._parts import stabiliser as stabiliser
from groups._parts import tiled as tiled
from groups._parts import unit_cell as unit_cell
from groups._representation import Representation, decompose
from groups._representation import decompose_layer as decompose_layer
from groups._representation import representation_of as representation_of
from groups._summary import summarise as summarise
from groups._to_escnn import to_escnn
from groups._warn import BoundWarning, DataWarning, EquiqmlWarning, ModelWarning, SymmetryWarning
from groups._warn import warn as warn

__all__ = [
    "BoundWarning",
    "DataWarning",
    "Decomposition",
    "EquiqmlWarning",
    "Group",
    "ModelWarning",
    "Representation",
    "SymmetryWarning",
    "TooLargeError",
    "alternating",
    "automorphism_group",
    "cyclic",
    "decompose",
    "dihedral",
    "from_escnn",
    "lattice",
    "read_group",
    "su2",
    "symmetric",
    "symmetries_of",
    "to_escnn",
    "u1",
]
