import jax
import numpy as np
import pennylane as qml
import pytest
from scipy.linalg import expm

import equiqml as eq
from equiqml.layers._pauli_sums import commuting_parts

CASES = {
    "permutations": (eq.symmetric(3), ["XII", "ZZI", "IYI"], "ZII"),
    "terms that do not commute": (eq.symmetric(3), ["XYI", "ZII"], "XZI"),
    "signs": (eq.Group(["XXX", [1, 2, 0]]), ["XII", "ZII", "YZI"], "ZZI"),
    "particle number": (eq.u1(3), ["XXI", "IXY", "ZII", "XII"], "ZII"),
    "spin": (eq.su2(4), ["XXII", "IZZI", "XYZI"], "ZIIZ"),
    "spin and translations": (eq.su2(4) * eq.cyclic(4), ["ZZII", "ZIZI"], "ZZII"),
}


def dense(terms):
    return sum(
        weight * qml.matrix(qml.pauli.string_to_pauli_word(word), wire_order=range(len(word)))
        for word, weight in terms.items()
    )


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore:The circuit has no gate")
def test_gates_are_the_exponentials_of_the_twirls(name):
    group, generators, _ = CASES[name]
    rep = group.natural()
    layer = eq.symmetrised_ansatz(rep, generators, depth=2)
    expected = np.eye(rep.dim)
    for angles in layer.params["angles"]:
        for angle, generator in zip(angles, layer.generators, strict=True):
            expected = expm(-0.5j * angle * dense(generator)) @ expected
    assert np.allclose(layer.channel().choi, eq.Channel.from_kraus([expected]).choi, atol=1e-12)
    assert all(np.allclose(r @ expected, expected @ r, atol=1e-12) for r in rep.matrices)
    assert layer.rep_in == layer.rep_out == rep


@pytest.mark.parametrize("name", CASES)
@pytest.mark.filterwarnings("ignore:The circuit has no gate")
def test_readout_is_invariant_and_the_certificate_uses_it(name):
    group, generators, observable = CASES[name]
    model = eq.Model([eq.symmetrised_ansatz(group.natural(), generators, readout=[observable])])
    effect = model.effects()[0]
    assert np.ptp(np.linalg.eigvalsh(effect)) > 0.1
    assert all(np.allclose(r @ effect, effect @ r, atol=1e-12) for r in group.natural().matrices)
    data = eq.Dataset(np.eye(len(effect))[:4], [0, 1, 0, 1])
    assert eq.certify(model, data).dimension == eq.decompose(group.natural()).commutant_dim


def test_twirls_are_orbits_without_zeros_or_repeats():
    generators = ["XI", "XX", qml.Y(0) @ qml.Y(1), "XY", "II"]
    with pytest.warns(UserWarning, match=r"no gate for `generators\[0\]`, `generators\[4\]`"):
        layer = eq.symmetrised_ansatz(eq.u1(2).natural(), generators)
    assert layer.generators == [
        pytest.approx({"XX": 1, "YY": 1}),
        pytest.approx({"XY": 1, "YX": -1}),
    ]


def test_readout_has_the_stated_probability():
    layer = eq.symmetrised_ansatz(eq.symmetric(3).natural(), ["ZII"], readout=["ZII"])
    magnetisation = 1 - 2 * np.bitwise_count(np.arange(8)).astype(int) / 3
    expected = (1 + np.sin(np.pi * magnetisation / 2)) / 2
    assert np.allclose(eq.Model([layer]).probabilities(np.eye(8))[:, 0], expected)


def test_gradient_through_an_exact_exponential_with_repeated_eigenvalues():
    layer = eq.symmetrised_ansatz(eq.symmetric(4).natural(), ["XYII"])
    effect, state = np.diag(np.arange(16.0) % 2)[None], np.full(16, 0.25)

    def value(angle):
        pulled = layer._with_params({"angles": angle * np.ones((1, 1))}).pull_back(effect)
        return (state @ pulled[0] @ state).real

    expected = (value(1e-6) - value(-1e-6)) / 2e-6
    with jax.enable_x64(True):
        assert jax.jit(jax.grad(value))(0.0) == pytest.approx(expected, abs=1e-8)
    assert abs(expected) > 0.1


def test_terms_that_do_not_commute_on_too_many_wires_are_refused():
    ring = tuple(("".join(np.roll(list("XY" + "I" * 9), shift)), 1.0) for shift in range(11))
    with pytest.raises(eq.TooLargeError, match="do not commute"):
        commuting_parts(ring)


def test_saved_whole(tmp_path):
    rep = eq.Group([[2, 1, 0]]).natural()
    layer = eq.symmetrised_ansatz(rep, ["XII", "ZZI", "XIY"], keep=[1], readout=["ZII"])
    eq.save(eq.Model([layer], classes=3), tmp_path / "model")
    (loaded,) = eq.load(tmp_path / "model").layers
    assert np.array_equal(loaded.channel().choi, layer.channel().choi)
    assert (loaded.rep_in, loaded.rep_out) == (rep, rep.group.trivial(2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"generators": ["XII"]}, "survives"),
        ({"generators": ["ZZ"]}, "one letter for each wire"),
        ({"readout": ["XII"]}, "identity"),
        ({"keep": [0]}, "would not be invariant"),
        ({"keep": [3]}, "3 wires"),
        ({"depth": 0}, "depth"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        eq.symmetrised_ansatz(eq.u1(3).natural(), **{"generators": ["ZII"], **arguments})
