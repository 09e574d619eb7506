import math

import networkx as nx
import numpy as np
import pytest

import groups
from groups import Group, decompose, decompose_layer
from groups._alternating import full_order
from groups._schreier_sims import StabiliserChain


def test_wire_permutations_are_offered_at_any_size():
    shift, mirror = groups.dihedral(200).natural().wire_permutations
    assert shift.tolist() == [*range(1, 200), 0]
    assert mirror.tolist() == [0, *range(199, 0, -1)]
    assert groups.cyclic(3).trivial(60).wire_permutations[0].tolist() == list(range(60))
    assert Group(["XX", [1, 0]]).natural().wire_permutations is None
    assert groups.u1(3).natural().wire_permutations is None


def test_orders_of_large_groups():
    assert groups.symmetric(100).order == math.factorial(100)
    assert groups.alternating(100).order == math.factorial(100) // 2
    assert groups.dihedral(100).order == 200


def test_only_full_groups_are_recognised():
    rng = np.random.default_rng(0)
    cases = [[rng.permutation(n) for _ in range(2)] for n in (5, 6, 7, 8) for _ in range(5)]
    # Transitive and with 3-cycles, but not primitive.
    cases.append(groups.automorphism_group(nx.turan_graph(8, 2)).natural().wire_permutations)
    for moves in cases:
        n = len(moves[0])
        order = StabiliserChain(moves, range(n)).order
        assert full_order(moves) == (order if 2 * order >= math.factorial(n) else None)


@pytest.mark.parametrize("n", [15, 100])
def test_any_generators_of_the_symmetric_group_get_its_table(n):
    swaps = Group([[*range(k), k + 1, k, *range(k + 2, n)] for k in range(n - 1)])
    table = decompose(swaps.natural())
    assert sum(d * m for d, m in zip(table.dims, table.multiplicities, strict=True)) == 2**n
    assert table.commutant_dim == math.comb(n + 3, 3)
    layer = decompose_layer(swaps.natural(), swaps.trivial(1))
    assert type(layer).from_record(layer.to_record()) == layer
    assert not groups.dihedral(n).natural().has_spin_blocks
