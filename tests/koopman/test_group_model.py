import itertools

import numpy as np
import pytest

import equiqml as eq

GroupModel = eq.koopman.GroupModel
HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)


def random_case(rep, depth, samples=5):
    rng = np.random.default_rng(0)

    def draw(*shape):
        return rng.normal(size=shape) + 1j * rng.normal(size=shape)

    probes = draw(samples, rep.dim)
    model = GroupModel(rep, draw(depth - 1, rep.dim, rep.dim), draw(rep.dim))
    return model, probes / np.linalg.norm(probes, axis=1, keepdims=True)


def by_brute_force(outputs):
    signs = np.array(list(itertools.product([-1, 1], repeat=len(outputs[0]))))
    return (signs @ np.transpose(outputs)).max(axis=1).mean() / len(outputs[0])


def test_reference_pauli_group(reference):
    args, expected = (reference["pauli_two_qubits"][key] for key in ("args", "expected"))
    rep = eq.Group(["XI", "YI", "ZI", "IX", "IZ"]).natural()
    model = GroupModel(rep, args["operators"], args["v"])
    assert len(model.elements()) == expected["order"]
    assert model.rademacher(args["probes"]) == pytest.approx(expected["rademacher"], abs=1e-12)
    assert model.bound(len(args["probes"])) == pytest.approx(expected["bound"], abs=1e-11)
    gram = model.gram(itertools.product(model.elements()[::5], repeat=2))
    assert np.linalg.matrix_rank(gram) == expected["kernel_rank"]


@pytest.mark.parametrize(
    ("make", "matrices", "depth"),
    [
        (lambda: eq.symmetric(3).natural(), 6, 3),
        (lambda: eq.symmetric(3).trivial(1), 1, 2),
        (lambda: eq.Group(["X", "Z"]).natural(), 8, 2),
        (lambda: eq.Group([HADAMARD, np.diag([1, 1j])]).natural(), 192, 1),
        (lambda: eq.cyclic(3).natural().conj().tensor(eq.cyclic(3).trivial(1)), 3, 2),
    ],
)
def test_the_exact_complexity_matches_brute_force_and_lies_under_its_bound(make, matrices, depth):
    model, probes = random_case(make(), depth)
    assert len(model.elements()) == matrices
    outputs = [model(g, probes) for g in itertools.product(model.elements(), repeat=depth)]
    exact = model.rademacher(probes)
    assert exact == pytest.approx(by_brute_force(outputs), abs=1e-12)
    assert exact <= model.bound(len(probes))
    assert model.rademacher(probes, draws=4000) == pytest.approx(exact, abs=model.bound(4000))


def test_an_irrational_phase_brings_every_phase():
    model, probes = random_case(eq.Group([np.exp(1j) * HADAMARD]).natural(), 1)
    assert len(model.elements()) == 2
    phases = np.exp(2j * np.pi * np.arange(300) / 300)
    outputs = [model([phase * g], probes) for g in model.elements() for phase in phases]
    assert model.rademacher(probes) == pytest.approx(by_brute_force(outputs), rel=1e-4)


def test_the_model_and_its_kernel_follow_their_definitions():
    model, probes = random_case(eq.su2(2).natural(), 2)
    g, h = model.rep.matrices[:2], model.rep.matrices[1::-1]
    first, second = (a @ model.operators[0] @ b @ model.v for a, b in (g, h))
    assert model(g, probes) == pytest.approx((probes @ first.conj()).real)
    assert model.kernel(g, h) == pytest.approx(first.conj() @ second)
    assert model.gram([g, h])[0, 1] == pytest.approx(model.kernel(g, h))
    with pytest.raises(ValueError, match="continuous"):
        model.rademacher(probes)


@pytest.mark.parametrize(("generators", "rank"), [(["XI", "ZI", "IX", "IZ"], 4), ([[1, 0]], 2)])
def test_only_an_irreducible_representation_spans_the_space(generators, rank):
    model, _ = random_case(eq.Group(generators).natural(), 1)
    assert np.linalg.matrix_rank(model.gram(model.elements()[:, None])) == rank


def test_too_much_is_refused():
    model, probes = random_case(eq.symmetric(8).natural(), 2)
    with pytest.raises(eq.TooLargeError, match="would need"):
        model.rademacher(probes)
    model, probes = random_case(eq.cyclic(2).natural(), 1, samples=2000)
    with pytest.raises(eq.TooLargeError, match="draws"):
        model.rademacher(probes)


def test_bad_input():
    rep = eq.Group(["X"]).natural()
    with pytest.raises(TypeError, match="Group or a Representation"):
        GroupModel("X", [], [1, 0])
    with pytest.raises(ValueError, match=r"operators\[0\]"):
        GroupModel(rep, [np.eye(3)], [1, 0])
    with pytest.raises(ValueError, match="row 1 has norm 2"):
        GroupModel(rep, [], [1, 0]).rademacher([[1, 0], [0, 2]])
    with pytest.raises(ValueError, match="unitary"):
        GroupModel(rep, [], [1, 0]).vector([2 * np.eye(2)])


def test_the_signs_do_not_replay_the_users_stream():
    # The probes are ±|0⟩, so signs equal to theirs would give 1.
    model = eq.koopman.GroupModel(eq.Group(["X", "Z"]).natural(), [], [1, 0])
    probes = np.outer(np.random.default_rng(0).choice([-1.0, 1.0], 400), [1, 0])
    assert model.rademacher(probes, draws=1) < 0.2
    with pytest.warns(UserWarning, match="`seed` has no effect"):
        model.rademacher(probes[:2], seed=1)
