"""Copies and images of rows are not independent draws, but chance repeats are."""

import numpy as np
import pytest

import equiqml as eq
from equiqml.data import independent, split, split_rows

RNG = np.random.default_rng(0)
ANGLES, COINS = RNG.uniform(0, np.pi, (100, 6)), RNG.integers(2, size=100)
ROTATED = np.concatenate([np.roll(ANGLES, shift, axis=1) for shift in range(6)])
C6 = eq.cyclic(6)


def table(angles, labels=COINS):
    return eq.Dataset.from_features(angles, np.resize(labels, len(angles)), encoding="angle")


def shuffled(data):
    return data[np.random.default_rng(1).permutation(len(data))]


def relabelled_graphs(vertices, copies, samples=100):
    rng = np.random.default_rng(2)
    upper = np.triu(rng.random((samples, vertices, vertices)) < 0.4, 1)
    orders = [rng.permutation(vertices) for _ in range(copies)]
    graphs = np.concatenate([(upper | upper.mT)[:, order][:, :, order] for order in orders])
    return eq.Dataset.from_graphs(graphs, np.resize(COINS, len(graphs)))


def turned_about_z(copies):
    phases = RNG.uniform(0, 7, (copies, 1, 1)) * np.bitwise_count(np.arange(64))
    return eq.Dataset(np.concatenate(table(ANGLES).states * np.exp(1j * phases)), [*COINS] * copies)


EQUALLY_OFTEN = {
    "rotated": (table(ROTATED), C6),
    "rotated, under a subgroup": (table(ROTATED), eq.Group([[2, 3, 4, 5, 0, 1]])),
    "rotated, with no group": (table(ROTATED), None),
    "rotated vectors": (eq.Dataset(table(ROTATED).states, [*COINS] * 6), None),
    "rotated inputs": (eq.Dataset.from_inputs(ROTATED, targets=[*COINS] * 6), None),
    "twice": (table(np.tile(ANGLES, (2, 1))), C6),
    "half of them twice": (table(ANGLES)[[*range(100), *range(50)]], None),
    "twice, once rounded": (table(np.vstack([ANGLES, ANGLES.round(3)])), None),
    "with noise": (table(np.tile(ANGLES, (5, 1)) + RNG.normal(0, 0.01, (500, 6))), None),
    "a continuous group": (turned_about_z(3), eq.u1(6)),
    "large graphs": (relabelled_graphs(30, 3), None),
}


@pytest.mark.parametrize("name", EQUALLY_OFTEN)
def test_one_row_is_kept_for_each_orbit(name):
    data, symmetry = EQUALLY_OFTEN[name]
    with pytest.warns(eq.DataWarning, match="one row of each"):
        kept = independent(shuffled(data), symmetry)
    assert len(kept) == 100
    assert kept.answers.sum() == COINS.sum()
    assert independent(kept, symmetry) is kept


BOARDS = eq.datasets.tic_tac_toe(samples=500, seed=0)
UNEVEN = {
    "one to three times": (table(ANGLES)[np.repeat(range(100), [1, 2, 3, 2] * 25)], None),
    "a tenth rotated": (table(np.vstack([ANGLES, ROTATED[100::10]])), C6),
    "four fifths of the rotated": (shuffled(table(ROTATED))[:480], None),
    "a third of the rotated": (shuffled(table(ROTATED))[:200], C6),
    "boards twice": (BOARDS[[*range(500)] * 2], None),
    "small graphs, relabelled": (relabelled_graphs(4, 24, 300), eq.symmetric(4)),
    "graphs, relabelled once": (relabelled_graphs(6, 2), eq.symmetric(6)),
}


@pytest.mark.parametrize("name", UNEVEN)
def test_other_regular_repeats_are_refused_with_a_call_that_works(name):
    data, symmetry = UNEVEN[name]
    with pytest.raises(ValueError, match=r"far too regular.*without_copies"):
        split(data, 0.2, symmetry=symmetry)
    kept = eq.without_copies(data, symmetry)
    assert independent(kept, symmetry) is kept


def graphs(vertices):
    def draw(samples, seed):
        return eq.datasets.graph_connectivity(vertices, samples=samples, seed=seed)

    return draw, eq.symmetric(vertices)


def rows(make):
    return lambda samples, seed: table(make(np.random.default_rng(seed), samples))


DRAWS = {
    **{f"graphs on {vertices}": graphs(vertices) for vertices in (4, 5, 6, 8)},
    "boards": (
        lambda samples, seed: eq.datasets.tic_tac_toe(samples=samples, seed=seed),
        eq.datasets.tic_tac_toe_group(),
    ),
    "bits": (rows(lambda rng, n: np.pi * rng.integers(2, size=(n, 6))), C6),
    "a pool": (rows(lambda rng, n: rng.choice(ROTATED, n)), C6),
    "one angle": (rows(lambda rng, n: rng.random((n, 1))), None),
    "clusters": (rows(lambda rng, n: rng.choice(ANGLES, n) + rng.normal(0, 0.01, (n, 6))), C6),
}


@pytest.mark.parametrize("name", DRAWS)
def test_independent_draws_pass_whole(name):
    draw, symmetry = DRAWS[name]
    for seed, samples in enumerate([10, 30, 100, 300, 1000]):
        data = draw(samples, seed)
        assert independent(data, symmetry) is data


def test_a_split_is_a_partition_that_depends_on_the_data():
    def held_out(draw, **options):
        angles = np.random.default_rng(draw).random((400, 2))
        data = eq.Dataset.from_features(angles, targets=np.arange(400), encoding="angle")
        train, test = split(data, 0.2, **options)
        assert sorted([*train.targets, *test.targets]) == list(range(400))
        return test.targets

    assert np.array_equal(held_out(0), held_out(0))
    assert not np.array_equal(held_out(0), held_out(0, seed=1))
    # On files sorted by class, a constant split would always hold out equally many of the first.
    firsts = [(held_out(seed) < 80).sum() for seed in range(40)]
    assert 14 < np.mean(firsts) < 18
    assert 2 < np.std(firsts) < 4.5
    with pytest.raises(ValueError, match="none for testing"):
        split(table(ANGLES), 0.001)


def invariant():
    return eq.Model([eq.EquivariantLayer(C6.natural(), C6.trivial(1))])


DOORS = {
    "certificate": lambda data: eq.certify(invariant(), data),
    "shots": lambda data: eq.certify(invariant(), data, shots=10),
    "compression": lambda data: eq.certify(eq.pick_to_learn(data, C6, max_picks=3), data),
    "layer-wise": lambda data: eq.layerwise_certificate(invariant(), data),
    "hold-out": lambda data: eq.holdout_bound(invariant(), data),
    "learn": lambda data: eq.learn(data, C6).bound,
}


@pytest.mark.parametrize("name", DOORS)
def test_no_bound_counts_more_rows_than_were_drawn(name):
    with pytest.warns(eq.DataWarning, match="one row of each"):
        assert DOORS[name](table(ROTATED)).samples in (50, 100)


def test_a_few_copies_earn_no_credit_in_the_split_of_learn():
    data = table(ANGLES)[[*range(100), *range(12)]]
    assert independent(data) is data
    train, test = split_rows(data, 0.5, 0)
    parted = np.isin(test % 100, train % 100)
    result = eq.learn(data)
    credited = (result.model.losses(data)[test] == 0) & ~parted
    assert parted.any()
    assert result.bound.samples - result.bound.errors == credited.sum()
