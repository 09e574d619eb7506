"""Space groups, against their orders and against the grid's bonds."""

import networkx as nx
import numpy as np
import pytest

import groups


@pytest.mark.parametrize(
    ("shape", "options", "order"),
    [
        (6, {}, 12),
        ((6,), {"periodic": False}, 2),
        (6, {"point_group": False}, 6),
        ((4, 4), {}, 128),
        ((3, 4), {}, 48),
        ((2, 2), {}, 8),
        ((1, 5), {}, 10),
        ((3, 3), {"periodic": False}, 8),
        ((3, 3), {"periodic": False, "point_group": False}, 1),
        ((4, 4), {"periodic": (True, False)}, 16),
        ((3, 3, 3), {}, 27 * 48),
        ((3, 4, 3), {"periodic": False}, 16),
        ((10, 10), {}, 800),
    ],
)
def test_a_space_group_has_its_order_keeps_the_bonds_and_reads_back(shape, options, order):
    group, sides = groups.lattice(shape, **options), np.atleast_1d(shape)
    assert group.order == order
    periodic = np.broadcast_to(options.get("periodic", True), sides.shape)
    grid = nx.grid_graph(sides[::-1].tolist(), periodic[::-1].tolist())
    bonds = nx.to_numpy_array(grid, sorted(grid))
    for move in group.natural().wire_permutations:
        np.testing.assert_array_equal(bonds[np.ix_(move, move)], bonds)
    assert groups.read_group(group.name) == group


def test_the_generators_are_as_documented():
    assert groups.lattice(5) == groups.dihedral(5)
    steps = groups.lattice((2, 3), point_group=False).natural().wire_permutations
    assert np.array(steps).tolist() == [[3, 4, 5, 0, 1, 2], [1, 2, 0, 4, 5, 3]]


@pytest.mark.parametrize(
    ("text", "order"),
    [("4x4", 128), ("Lattice(4, 4)", 128), ("lattice:6", 12), ("6x6*Z2", 576), ("Z2x3x3", 144)],
)
def test_the_notation(text, order):
    assert groups.read_group(text).order == order


@pytest.mark.parametrize(
    "text", ["lattice(4x4, closed)", "lattice()", "0x4", "lattice(2.5)", "lattice(-4)", "99x99"]
)
def test_what_is_no_lattice_is_refused(text):
    with pytest.raises(ValueError, match=r"lattice|shape"):
        groups.read_group(text)
