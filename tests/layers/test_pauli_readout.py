"""Low-weight readouts, against dense matrices and orbits found by listing a group."""

import functools
import itertools
import math

import networkx as nx
import numpy as np
import pytest
from sympy.combinatorics import Permutation, PermutationGroup

import equiqml as eq
from equiqml.algebra import pauli_orbits
from equiqml.data._compact import PAULIS

REPS = {
    "none": eq.cyclic(1).trivial(5),
    "ring": eq.cyclic(5).natural(),
    "necklace": eq.dihedral(5).natural(),
    "all": eq.symmetric(5).natural(),
    "even": eq.alternating(5).natural(),
    "star": eq.automorphism_group(nx.star_graph(4)).natural(),
}
LABELS = [0, 1, 0]


@functools.cache
def matrix(word):
    return functools.reduce(np.kron, PAULIS[list(word)])


@functools.cache
def elements(rep):
    group = PermutationGroup([Permutation(p.tolist()) for p in rep.wire_permutations])
    return np.array([element.array_form for element in group.generate()])


def orbit_of(name, rep):
    """All images of a string such as "X0 Z2", as words of 0 to 3."""
    word = np.zeros(rep.qubits, int)
    for letter in name.split()[name == "I" :]:
        word[int(letter[1:])] = "IXYZ".index(letter[0])
    return set(map(tuple, word[elements(rep)].tolist()))


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def random_graphs(rng, n, chance=0.4):
    upper = np.triu(rng.random((3, n, n)) < chance, 1)
    return upper | upper.mT


def random_mps(rng, n):
    bonds = [1, *[2] * (n - 1), 1]
    shapes = [(a, 2 * b, 2) for a, b in itertools.pairwise(bonds)]
    rows = [np.linalg.qr(rng.normal(size=shape).view(complex)[..., 0].T)[0].T for shape in shapes]
    return [row.reshape(len(row), 2, -1) for row in rows]


def datasets(n):
    rng = np.random.default_rng(n)
    yield eq.Dataset.from_bloch(unit(rng.normal(size=(3, n, 3))) * 0.9, LABELS)
    yield eq.Dataset.from_graphs(random_graphs(rng, n, 2 / n), LABELS)
    yield eq.Dataset.from_dicke(unit(rng.normal(size=(3, 2 * n + 2)).view(complex)), LABELS)
    yield eq.Dataset.from_mps([random_mps(rng, n) for _ in LABELS], LABELS)


@pytest.mark.parametrize("name", REPS)
def test_the_effects_are_the_named_orbit_means_and_form_a_measurement(name):
    layer = eq.PauliReadout(REPS[name], 3, classes=3, seed=1)
    orbits = {first: orbit_of(first, REPS[name]) for first in layer.terms()}
    listed = [word for orbit in orbits.values() for word in orbit]
    assert len(listed) == len(set(listed)) == sum(math.comb(5, w) * 3**w for w in range(4))
    expected = np.eye(32) / 3 + sum(
        np.multiply.outer(weights, np.mean([matrix(word) for word in orbits[first]], axis=0))
        for first, weights in layer.terms().items()
    )
    np.testing.assert_allclose(eq.Model([layer]).effects(), expected, atol=1e-14)
    np.testing.assert_allclose(expected.sum(axis=0), np.eye(32), atol=1e-14)
    assert np.linalg.eigvalsh(expected).min() >= 0


@pytest.mark.parametrize("name", ["none", "necklace", "all"])
def test_every_kind_of_input_agrees_with_its_dense_states(name):
    model = eq.Model([eq.PauliReadout(REPS[name], 4, classes=3)])
    for data in datasets(5):
        states = data.states
        matrices = states if states.ndim == 3 else states[:, :, None] * states.conj()[:, None]
        expected = np.einsum("kij,nji->nk", model.effects(), matrices).real
        for form in (data, states, matrices):
            np.testing.assert_allclose(model.probabilities(form), expected, atol=1e-13)


def test_the_closed_forms_agree_with_listed_strings_past_one_word_of_bits():
    rng, n = np.random.default_rng(0), 66
    shadows = eq.Dataset.from_shadows(*rng.integers([[[[2]]], [[[3]]]], size=(2, 3, 9, n)), LABELS)
    orbits = pauli_orbits(eq.symmetric(n).natural(), 2).orbits
    for data in [*datasets(n), shadows]:
        listed = np.eye(1, 10).repeat(3, axis=0)
        for wires, letters, numbers, _ in orbits.strings():
            listed += data.inputs.pauli_expectations(wires, letters) @ np.eye(10)[numbers]
        np.testing.assert_allclose(data.inputs.pauli_sums(2), listed, atol=1e-9)


def test_a_hundred_qubits_at_weight_four_need_no_list_of_strings():
    layer = eq.PauliReadout(eq.symmetric(100).natural(), 4)
    bloch = dict(zip("XYZ", unit(np.array([1.0, -2, 3])), strict=True))
    expected = 0.5 + sum(
        weights * math.prod(bloch.get(letter[0], 1) for letter in first.split())
        for first, weights in layer.terms().items()
    )
    data = eq.Dataset.from_bloch(np.tile([*bloch.values()], (1, 100, 1)), [1])
    assert layer.parameter_count == math.comb(4 + 3, 3)
    np.testing.assert_allclose(eq.Model([layer]).probabilities(data), [expected], atol=1e-13)


def test_it_is_an_ordinary_layer_on_a_small_register():
    rep, rng = eq.cyclic(3).natural(), np.random.default_rng(0)
    layer, after = eq.PauliReadout(rep, 2, classes=3), eq.ChannelLayer(2, 1)
    data = eq.Dataset(unit(rng.normal(size=(3, 16)).view(complex)), LABELS)
    matrices = data.states[:, :, None] * data.states.conj()[:, None]
    for layers in ([layer, after], [eq.EquivariantLayer(rep, rep), layer, after]):
        outputs = functools.reduce(lambda rho, one: one.push_forward(rho), layers, matrices)
        expected = outputs.diagonal(0, 1, 2).real
        np.testing.assert_allclose(eq.Model(layers).probabilities(data), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: eq.PauliReadout(eq.su2(4).natural(), 2), "only permutes wires"),
        (lambda: eq.PauliReadout(REPS["ring"], 6), "has 5 qubits"),
        (lambda: eq.PauliReadout(REPS["ring"], 0), "max_weight"),
        (lambda: eq.PauliReadout(eq.cyclic(100).natural(), 4), "3.22e.08 Pauli strings"),
        (lambda: eq.PauliReadout(eq.symmetric(100).natural(), 17), "limit of 16"),
        (lambda: eq.Model([eq.PauliReadout(REPS["ring"], 1, classes=3)], 4), "tells 3 apart"),
    ],
)
def test_refusals_name_their_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


SHIFT = eq.cyclic(4).natural().matrices[0]
HADAMARDS = functools.reduce(np.kron, [np.array([[1, 1], [1, -1]]) / np.sqrt(2)] * 4)


@pytest.mark.parametrize(
    "generators",
    [
        ["XXXX", [1, 2, 3, 0]],
        ["XXXX", "ZZZZ", [3, 2, 1, 0]],
        ["XIII", [1, 2, 3, 0]],
        [SHIFT @ matrix((1, 1, 1, 1))],
        [SHIFT @ matrix((3, 0, 0, 0)), HADAMARDS],
    ],
    ids=["flip", "no weight 1", "flip of each wire", "shift with a flip", "letters that move"],
)
def test_a_group_with_pauli_strings_gives_the_twirls_of_all_light_strings(generators):
    group = eq.Group(generators)
    layer = eq.PauliReadout(group, 3)
    words = [word for word in itertools.product(range(4), repeat=4) if 0 in word]
    twirls = group.natural().twirl(np.array([*map(matrix, words)])).reshape(len(words), -1)
    assert layer.parameter_count == np.linalg.matrix_rank(twirls, tol=1e-9)
    model, expected = eq.Model([layer]), np.eye(16) / 2
    for name, weights in layer.terms().items():
        word = [0] * 4
        for letter in name.split()[name == "I" :]:
            word[int(letter[1:])] = "IXYZ".index(letter[0])
        expected = expected + weights[0] * group.natural().twirl(matrix(tuple(word)))
    np.testing.assert_allclose(model.effects()[0], expected, atol=1e-12)
    data = eq.Dataset.from_bloch(unit(np.random.default_rng(0).normal(size=(3, 4, 3))), LABELS)
    chances = np.einsum("ni,ij,nj->n", data.states.conj(), expected, data.states).real
    np.testing.assert_allclose(model.probabilities(data)[:, 0], chances, atol=1e-12)
