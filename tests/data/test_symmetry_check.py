import re
import warnings

import numpy as np
import pytest

import equiqml as eq
from equiqml.algebra import Commutant
from equiqml.data import warn_if_labels_contradict


def warning_for(data, group):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        commutant = Commutant(data.qubits, eq.decompose(group.natural()))
        warn_if_labels_contradict(data, commutant)
    return str(caught[0].message) if caught else None


def as_matrices(data):
    return eq.Dataset(np.einsum("ni,nj->nij", data.states, data.states.conj()), data.labels)


def flip(labels, share, seed):
    return labels ^ (np.random.default_rng(seed).random(len(labels)) < share)


@pytest.mark.parametrize("samples", [20, 2000])
def test_the_built_in_tasks_are_silent(samples):
    tasks = [
        (eq.datasets.graph_connectivity(4, samples=samples), eq.symmetric(4)),
        (eq.datasets.graph_connectivity(7, samples=samples), eq.symmetric(7)),
        (eq.datasets.cluster_phases(6, samples=samples), eq.dihedral(6)),
        (eq.datasets.heisenberg_dimers(5, samples=samples), eq.su2(5)),
        (eq.datasets.tic_tac_toe(samples=samples), eq.datasets.tic_tac_toe_group()),
    ]
    assert [warning_for(*task) for task in tasks] == [None] * len(tasks)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("form", [lambda data: data, as_matrices])
def test_a_label_that_reads_one_wire_contradicts_permutations(form, noise):
    drawn = np.random.default_rng(0).integers(32, size=400)
    data = form(eq.Dataset(np.eye(32)[drawn], flip(drawn >> 4, noise, seed=1)))
    message = warning_for(data, eq.symmetric(5))
    first, second = map(int, re.search(r"S5.*samples (\d+) and (\d+)", message).groups())
    assert np.bitwise_count(drawn[first]) == np.bitwise_count(drawn[second])
    assert data.labels[first] != data.labels[second]
    assert warning_for(data, eq.Group([[0, 2, 3, 4, 1]])) is None


@pytest.mark.parametrize("form", [lambda data: data, as_matrices])
@pytest.mark.parametrize("generators", [[[1, 2, 0]], ["XYZ", "ZZI"]])
def test_images_are_found_through_phases_and_rounding(generators, form):
    group = eq.Group(generators)
    states = eq.amplitude_encode(np.random.default_rng(0).normal(size=(20, 16))).view(complex)
    images = np.exp(0.3j) * states @ group.natural().matrices[0].T
    both = np.concatenate([states, images]).astype(np.complex64)
    assert "100%" in warning_for(form(eq.Dataset(both, np.arange(40) // 20)), group)
    assert warning_for(form(eq.Dataset(both, np.arange(40) % 2)), group) is None


def test_the_direction_of_a_spin_contradicts_su2():
    spins = eq.amplitude_encode(np.random.default_rng(0).normal(size=(100, 4))).view(complex)
    states = np.einsum("ni,nj->nij", spins, spins).reshape(100, 4)
    assert warning_for(eq.Dataset(states, abs(spins[:, 0]) ** 2 > 0.5), eq.su2(2))


@pytest.mark.parametrize(("vertices", "noise"), [(4, 0.2), (4, 0.5), (5, 0.3), (7, 0.05)])
def test_label_noise_is_no_contradiction(vertices, noise):
    data, group = eq.datasets.graph_connectivity(vertices, samples=500), eq.symmetric(vertices)
    for seed in range(10):
        assert warning_for(eq.Dataset(data.states, flip(data.labels, noise, seed)), group) is None
