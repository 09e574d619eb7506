"""The symmetries of Hamiltonians, against brute force on their matrices and on 100 qubits."""

import functools
import itertools
import math

import numpy as np
import pennylane as qml
import pytest
from scipy.linalg import expm
from scipy.spatial.transform import Rotation

import groups

PAULIS = [qml.matrix(p(0)) for p in (qml.I, qml.X, qml.Y, qml.Z)]


def hamiltonian(terms):
    """From (weight, letters, wires)."""
    words = {}
    for weight, letters, wires in terms:
        word = qml.pauli.PauliWord(dict(zip(wires, letters, strict=True)))
        words[word] = words.get(word, 0) + weight
    return qml.pauli.PauliSentence(words)


def ring(n, **weights):
    return [
        (weight, word, [(i + k) % n for k in range(len(word))])
        for word, weight in weights.items()
        for i in range(n)
    ]


def uniform(vector, n):
    turn = expm(-0.5j * np.tensordot(vector, PAULIS[1:], 1))
    return functools.reduce(np.kron, [turn] * n)


def brute_force(matrix, n, with_strings=True):
    """All permutations, all Pauli strings, and rotations of the cube or by a generic angle."""
    moves = [groups.Group([p]).natural().matrices[0] for p in itertools.permutations(range(n))]
    strings = [functools.reduce(np.kron, p) for p in itertools.product(PAULIS, repeat=n)]
    cube = Rotation.create_group("O").as_rotvec()
    turns = [uniform(vector, n) for vector in [*cube, *(0.37 * cube)]]
    return [
        u for u in [*moves, *strings * with_strings, *turns] if np.allclose(u @ matrix, matrix @ u)
    ]


def assert_generates(group, matrix, symmetries):
    for u in group.natural().matrices:
        np.testing.assert_allclose(u @ matrix, matrix @ u, atol=1e-9)
    probe = np.random.default_rng(0).normal(size=matrix.shape)
    invariant = group.natural().twirl(probe)
    for u in symmetries:
        np.testing.assert_allclose(u @ invariant, invariant @ u, atol=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_random_hamiltonians_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    terms, move = [], rng.permutation(4)
    for _ in range(rng.integers(1, 4)):
        wires, weight = rng.permutation(4)[: rng.integers(1, 5)], rng.choice([1, -1, 0.5])
        letters = rng.integers(3, size=len(wires))
        for shift, _ in itertools.product(range(3 if seed % 3 == 0 else 1), range(12)):
            wires = move[wires]
            terms.append((weight, ["XYZ"[p] for p in (letters + shift) % 3], wires.tolist()))
    operator = hamiltonian(terms).operation()
    matrix, group = qml.matrix(operator, range(4)), groups.symmetries_of(operator, qubits=4)
    symmetries = brute_force(matrix, 4)
    assert_generates(group, matrix, symmetries)
    if group.order < math.inf:
        assert group.order % groups.Group(symmetries).order == 0


@pytest.mark.parametrize(
    ("weights", "name", "order"),
    [
        ({"XX": 1, "YY": 1, "ZZ": 1}, "D100·SU(2)", math.inf),
        ({"XX": 1, "YY": 1, "ZZ": 0.5, "Z": 1e-7}, "D100·U(1)", math.inf),
        ({"XX": 0.1 + 0.2, "YY": 0.3, "ZZ": 0.5}, "D100·⟨1 generator⟩·U(1)", math.inf),
        ({"XY": 1, "YX": -1, "Z": 1}, "C100·U(1)", math.inf),
        ({"XX": 1, "YY": 1 + 1e-7, "Z": 1}, "D100·⟨1 generator⟩", 400),
        ({"ZZ": 1, "X": 0.7}, "D100·⟨1 generator⟩", 400),
        ({"ZZ": 1, "X": 0.7, "Z": 0.2}, "D100", 200),
        ({"ZXZ": 1, "XX": 0.3, "X": 0.1}, "D100·⟨2 generators⟩", 800),
        ({"ZZ": 1, "XX": 1, "X": 1, "Z": 1}, "D100·⟨one-qubit gates⟩", 400),
    ],
)
def test_rings_of_100_qubits(weights, name, order):
    group = groups.symmetries_of(hamiltonian(ring(100, **weights)).operation())
    assert (group.name, group.order) == (name, order)


def test_all_pairs_a_grid_and_a_code():
    pairs = [(1, "ZZ", pair) for pair in itertools.combinations(range(100), 2)]
    assert groups.symmetries_of(hamiltonian(pairs + ring(100, X=1))).order == 2 * math.factorial(
        100
    )
    stars = [(1 + (i < 50), "ZZ", (0, i)) for i in range(1, 100)]
    orders = math.factorial(49), math.factorial(50), 2
    assert groups.symmetries_of(hamiltonian(stars + ring(100, X=1))).order == math.prod(orders)
    grid = qml.spin.transverse_ising("square", [10, 10], boundary_condition=True)
    assert groups.symmetries_of(grid).order == 2 * 800
    assert groups.symmetries_of(hamiltonian(ring(5, XZZX=1))).order % (10 * 2**6) == 0


@pytest.mark.parametrize(
    ("terms", "order"),
    [
        (ring(4, ZZ=1, X=0.7), 8 * 2),
        (ring(4, XX=1, YY=1, ZZ=1, XXXX=1, YYYY=1, ZZZZ=1), 8 * 24),
        (ring(3, XXX=1, XYY=-1, YXY=-1, YYX=-1, Z=1), 6 * 3),
        (ring(4, XX=1, YY=1, ZZ=0.3), math.inf),
    ],
)
def test_rotations_about_tilted_axes_are_found_in_a_matrix(terms, order):
    operator = hamiltonian(terms).operation()
    n = len(operator.wires)
    tilt, matrix = uniform([0.3, -0.8, 0.5], n), qml.matrix(operator, range(n))
    tilted = tilt @ matrix @ tilt.conj().T
    group = groups.symmetries_of(2 * qml.Hermitian(tilted, range(n)) + qml.I(0))
    assert group.order == order
    untilted = brute_force(matrix, n, with_strings=False)
    assert_generates(group, tilted, [tilt @ u @ tilt.conj().T for u in untilted])


def test_edge_cases():
    assert groups.symmetries_of(qml.X(0) @ qml.Z(1) + qml.Y(0) + 2 * qml.X(1) + qml.Z(1)).order == 1
    assert groups.symmetries_of(qml.I(0) @ qml.I(1)).name == "S2·⟨ZI, XI⟩·SU(2)"
    with pytest.raises(TypeError, match="PennyLane operator"):
        groups.symmetries_of(np.eye(4))
    with pytest.raises(ValueError, match="map_wires"):
        groups.symmetries_of(qml.Z("a"))
    with pytest.raises(ValueError, match="NaN"):
        groups.symmetries_of(math.nan * qml.Z(0))
