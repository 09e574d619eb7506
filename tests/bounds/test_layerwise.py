import json
import math
from pathlib import Path

import jax
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from tests.bounds.channel_models import (
    DISCARD_FIRST,
    IDENTITY,
    bound_of,
    model_of,
    random_kraus,
)

CASES = json.loads((Path(__file__).parent / "layerwise_cases.json").read_text())


def matrices(pairs):
    return list(np.array(pairs) @ [1, 1j])


def equivariant_model(layers):
    group = eq.Group(matrices(layers[0]["rep_in"]))
    return eq.Model(
        [
            eq.EquivariantLayer.from_channel(
                eq.Channel.from_kraus(matrices(layer["kraus"])),
                group.representation(matrices(layer["rep_in"])),
                group.representation(matrices(layer["rep_out"])),
            )
            for layer in layers
        ]
    )


def pooling_model(group, inner=2):
    reps = [group.natural(), group.trivial(inner), group.trivial(1)]
    return eq.Model([eq.EquivariantLayer(reps[j], reps[j + 1], seed=j) for j in range(2)])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_reference_values(case):
    models = {"general": model_of(*(matrices(layer["kraus"]) for layer in case["layers"]))}
    if "equivariant" in case["expected"]:
        models["equivariant"] = equivariant_model(case["layers"])
    settings = {name: case[name] for name in ("margin", "delta", "margin_loss")}
    for kind, model in models.items():
        for formalism, expected in case["expected"].items():
            if (formalism, kind) == ("equivariant", "general"):
                continue
            found = eq.layerwise_bound(model, formalism, samples=case["N"], **settings).to_dict()
            for name, value in expected.items():
                assert found[name] == pytest.approx(value, rel=1e-8, abs=1e-12), (kind, name)
            term = eq.complexity(model, formalism)
            assert term[:2] == pytest.approx((expected["beta"], expected["frobenius_sq"]), rel=1e-8)


@pytest.mark.parametrize("formalism", ["ptm", "equivariant"])
@pytest.mark.parametrize("form", ["printed", "sound"])
def test_samples_needed_is_the_first_size_below_the_target(formalism, form):
    model = pooling_model(eq.cyclic(2), inner=1)
    needed = getattr(bound_of(model, formalism).samples_needed(0.4), form)
    at, before = (
        getattr(bound_of(model, formalism, samples=n), form) for n in (needed, needed - 1)
    )
    assert at < 0.4 <= before


def test_no_sample_size_beats_the_margin_loss():
    assert bound_of(model_of(IDENTITY), "pm", margin_loss=0.5).samples_needed() == (None, None)


def test_a_list_of_margins_costs_its_share_of_delta():
    model = model_of(IDENTITY, IDENTITY)
    listed, shared = bound_of(model, "pm", margins_tried=10), bound_of(model, "pm", delta=0.005)
    assert (listed.printed, listed.sound) == pytest.approx(
        (shared.printed, shared.sound), rel=1e-12
    )
    assert listed.sound > bound_of(model, "pm").sound


def test_a_vacuous_bound_says_so():
    bound = bound_of(model_of(IDENTITY), "ptm", samples=10)
    assert bound.sound == 1 < bound.printed
    assert "vacuous" in repr(bound)
    assert bound.d_max is None
    with pytest.raises(AttributeError):
        bound.sound = 0


def test_the_sound_form_survives_a_depth_at_which_the_printed_one_overflows():
    bound = bound_of(eq.Model(model_of(IDENTITY).layers * 400), "ptm", samples=10**14)
    assert bound.sound == pytest.approx(0.04, abs=1e-3)  # KL ≈ 26 × 1200 × 4500²
    bound = bound_of(eq.Model(model_of(IDENTITY).layers * 800), "ptm", samples=10**15)
    assert bound.sound < 0.05
    assert json.loads(json.dumps(bound.to_dict(), allow_nan=False))["printed"] is None


def test_the_equivariant_bound_needs_no_choi_matrix(monkeypatch):
    model = pooling_model(eq.symmetric(4))
    weights = [
        x.channel().choi - np.eye(2 ** (x.qubits_in + x.qubits_out)) / 2**x.qubits_out
        for x in model.layers
    ]
    monkeypatch.delattr(eq.EquivariantLayer, "to_choi")
    bound = bound_of(model, "equivariant")
    assert bound.norms == pytest.approx([np.linalg.norm(w, "nuc") for w in weights])
    assert bound.d_max == 3


def test_a_stated_symmetry_gives_the_bound_of_the_equivariant_layers():
    group = eq.symmetric(3)
    rep = group.natural()
    layers = [
        eq.EquivariantLayer(rep, rep, seed=0),
        eq.EquivariantLayer(rep, group.trivial(1), seed=1),
    ]
    general = eq.Model([eq.ChannelLayer.from_channel(layer.channel()) for layer in layers])
    stated = bound_of(general, "equivariant", symmetry=rep, samples=10**12)
    declared = bound_of(eq.Model(layers), "equivariant", samples=10**12)
    assert stated.sparsity == declared.sparsity
    assert (stated.printed, stated.sound) == pytest.approx((declared.printed, declared.sound))


def test_a_subgroup_may_be_stated_for_equivariant_layers():
    model = pooling_model(eq.symmetric(3), inner=1)
    bound = bound_of(model, "equivariant", symmetry=eq.cyclic(3).natural())
    assert (bound.sparsity, bound.d_max) == ((96, 16), 1)


@pytest.mark.parametrize("strength", [1, 1e-8])
def test_a_symmetry_that_the_layer_lacks_is_refused_however_weak_the_layer(strength):
    keep_second = eq.Channel.from_kraus(DISCARD_FIRST).choi
    choi = strength * keep_second + (1 - strength) * np.eye(8) / 2
    model = eq.Model([eq.ChannelLayer.from_channel(eq.Channel.from_choi(choi, dims=(4, 2)))])
    with pytest.raises(ValueError, match=r"Layer 1 does not commute.*0\.707"):
        bound_of(model, "equivariant", symmetry=eq.cyclic(2).natural())


def test_a_symmetrised_circuit_is_bounded_through_its_own_representations():
    rep = eq.symmetric(3).natural()
    circuit = eq.symmetrised_ansatz(rep, ["XII", "ZZI"])
    blocks = eq.EquivariantLayer.from_channel(circuit.channel(), circuit.rep_in, circuit.rep_out)
    found, expected = (bound_of(eq.Model([x]), "equivariant") for x in (circuit, blocks))
    assert found.sparsity == expected.sparsity
    assert found.sound_kl == pytest.approx(expected.sound_kl)
    assert found.norms == pytest.approx(expected.norms)


def test_representations_must_chain():
    reps = [eq.cyclic(3).natural(), eq.symmetric(3).natural()]
    with pytest.raises(ValueError, match=r"`rep_in` of layer 2 is not the `rep_out` of layer 1"):
        bound_of(eq.Model([eq.EquivariantLayer(rep, rep, seed=0) for rep in reps]), "equivariant")


@pytest.mark.parametrize("formalism", ["pm", "ptm", "equivariant"])
def test_encoders_count_in_no_term(formalism):
    rep = eq.cyclic(2).natural()
    first, second = (eq.EquivariantLayer(rep, rep, seed=seed) for seed in range(2))
    encoder = eq.Reupload(lambda x: qml.RY(x[0], 0), wires=[0, 1])
    reuploading = eq.Model([encoder, first, encoder, second])
    assert bound_of(reuploading, formalism) == bound_of(eq.Model([first, second]), formalism)


def test_a_ptm_too_large_is_refused_before_any_is_computed(monkeypatch):
    rep = eq.symmetric(7).natural()
    model = eq.Model([eq.EquivariantLayer(rep, rep, seed=0)])
    assert bound_of(model, "equivariant").sound == 1
    monkeypatch.delattr(eq.EquivariantLayer, "to_choi")
    with pytest.raises(eq.TooLargeError, match="PTM of a 7 → 7 qubit layer would need 4 GiB"):
        bound_of(model, "ptm")


@pytest.mark.parametrize(
    ("formalism", "changes", "message"),
    [
        ("kraus", {}, "`formalism` must be one of"),
        ("pm", {}, "keep the dimension"),
        ("equivariant", {}, "declares no representations"),
        ("equivariant", {"symmetry": True}, "must be a Group or a Representation"),
        ("ptm", {"symmetry": True}, "is for the formalism"),
        ("ptm", {"samples": 1}, "`samples`"),
        ("ptm", {"samples": 10.5}, "`samples`"),
        ("ptm", {"margin": 0}, "`margin`"),
        ("ptm", {"margin": math.nan}, "`margin`"),
        ("ptm", {"delta": 1}, "`delta`"),
        ("ptm", {"margin_loss": -0.1}, "`margin_loss`"),
        ("ptm", {"margins_tried": 0}, "`margins_tried`"),
    ],
)
def test_bad_arguments_are_named(formalism, changes, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bound_of(model_of(DISCARD_FIRST), formalism, **changes)


def test_a_layer_is_no_model():
    with pytest.raises(TypeError, match="must be a Model"):
        bound_of(model_of(IDENTITY).layers[0], "pm")


@pytest.mark.parametrize("formalism", ["ptm", "equivariant"])
def test_parameters_that_are_not_finite_get_no_bound(formalism):
    broken = jax.tree.map(lambda leaf: leaf * np.nan, pooling_model(eq.cyclic(2)))
    with jax.debug_nans(False), pytest.raises(ValueError, match="NaN"):
        bound_of(broken, formalism)


def test_the_sound_bound_is_valid_where_the_risk_is_known():
    """The inputs are |0> and |1>, and a tenth of the labels are flipped, so the risk is 0.1."""
    rng, samples = np.random.default_rng(0), 10**6
    model = model_of(IDENTITY)
    bounds = [
        bound_of(model, "ptm", margin=0.99, margin_loss=errors / samples, samples=samples).sound
        for errors in rng.binomial(samples, 0.1, size=30)
    ]
    assert 0.1 <= min(bounds) <= max(bounds) < 0.11


@pytest.mark.parametrize("seed", range(5))
def test_norms_stay_within_the_radii_of_appendix_b(seed):
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet(np.ones(2))
    sparse = [np.sqrt(weights[0]) * np.eye(2), np.sqrt(weights[1]) * np.diag([1, 1j])]
    for kraus in (sparse, random_kraus(rng, 2, 2)):
        d = len(kraus[0])
        pm, ptm = (bound_of(model_of(kraus), formalism) for formalism in ("pm", "ptm"))
        (xi,), (zeta,) = pm.sparsity, ptm.sparsity
        assert pm.norms[0] <= (2 * xi**2 + xi - 2) / d**2
        assert pm.frobenius_sq <= xi**3 / d**4
        assert ptm.norms[0] <= min(zeta, math.sqrt(zeta) * d)
        assert ptm.frobenius_sq <= d**2 - 1
    bound = bound_of(pooling_model(eq.symmetric(3), inner=1 + seed % 2), "equivariant")
    assert bound.norms[0] <= min(16, (6 * bound.sparsity[0]) ** 0.25 * bound.frobenius_sq**0.5)
