"""Actions on classes, against a list of the group's elements."""

import itertools
import pickle

import numpy as np
import pytest

import equiqml as eq


@pytest.mark.parametrize("classes", [2, 3, 5, 8, 50])
def test_the_classes_are_permuted_and_the_spare_states_stay(classes):
    shift = np.roll(np.arange(classes), -1)
    rep = eq.cyclic(classes).on_classes([shift])
    assert (rep.classes, rep.qubits) == (classes, int(np.ceil(np.log2(classes))))
    expected = np.eye(rep.dim)[:, [*shift, *range(classes, rep.dim)]]
    np.testing.assert_allclose(rep.matrices[0], expected, atol=1e-15)


@pytest.mark.parametrize("group", [eq.symmetric(3), eq.dihedral(4), eq.alternating(4)], ids=str)
def test_exactly_the_homomorphisms_are_taken(group):
    moves = group.natural().wire_permutations
    for action in itertools.product(itertools.permutations(range(3)), repeat=2):
        # The pairs (g, its image) make a group no larger than G exactly for a homomorphism.
        pairs = [[*g, *np.add(image, group.qubits)] for g, image in zip(moves, action, strict=True)]
        if eq.Group(pairs).order == group.order:
            assert group.on_classes(action).class_action.tolist() == [*map(list, action)]
        else:
            with pytest.raises(ValueError, match="do not form a representation"):
                group.on_classes(action)


def test_rotations_fix_the_classes():
    group = eq.su2(4) * eq.cyclic(4)
    short, full = group.on_classes([[1, 0]]), group.on_classes([[1, 0], *[[0, 1]] * 3])
    assert short == full
    assert short.class_action.tolist() == [[1, 0], [0, 1], [0, 1], [0, 1]]
    assert eq.su2(2).on_classes([[0, 1, 2]] * 3).is_trivial
    assert (eq.u1(2) * eq.Group(["XX"])).on_classes([[1, 0]]).classes == 2
    with pytest.raises(ValueError, match="continuous rotation cannot"):
        eq.u1(2).on_classes([[1, 0]])
    with pytest.raises(ValueError, match="g0 is a rotation"):
        (eq.su2(2) * eq.Group(["XX"])).on_classes([[1, 0]])


def test_the_vertex_and_the_sign_need_no_relations_of_a_large_group():
    group = eq.symmetric(100)
    assert group.on_classes(group.natural().wire_permutations).qubits == 7
    assert group.on_classes([[1, 0], [1, 0]]).classes == 2


def test_the_action_is_part_of_the_value():
    group = eq.cyclic(2)
    three, four = group.on_classes([[1, 0, 2]]), group.on_classes([[1, 0, 2, 3]])
    assert three != four
    assert group.natural().classes is None
    copies = eq.Representation.from_record(three.to_record()), pickle.loads(pickle.dumps(three))
    assert [copy == three for copy in copies] == [True, True]
    assert three.conj().classes == 3


@pytest.mark.parametrize(
    "action",
    [[], [1, 0], [[1, 0]], [[0], [0]], [[1, 0], [0, 1, 2]], [[1, 1], [0, 1]], [["a", "b"]] * 2],
)
def test_what_is_no_action_is_refused(action):
    with pytest.raises(ValueError, match="class_action"):
        eq.symmetric(3).on_classes(action)
