import math

import numpy as np
import pytest

import equiqml as eq
from tests.bounds.channel_models import (
    DEPOLARISE,
    DISCARD_FIRST,
    IDENTITY,
    bound_of,
    model_of,
    random_kraus,
)

SETTINGS = {"samples": 10**10, "margin": 0.2, "margin_loss": 0.02}


def rows_of(model, **changes):
    return {row.name: row for row in eq.comparison_terms(model, **SETTINGS | changes)}


def squares_of(model):
    return {name: row.value**2 * 0.2**2 * 10**10 for name, row in rows_of(model).items()}


def test_pooling_by_hand():
    """ξ = 3 in both layers, with radii 3√2 and 3, and largest squared norms 14 and 3."""
    squares = squares_of(model_of(DISCARD_FIRST, IDENTITY))
    uniform = 1.5 * math.log(16 * 2 * 3 * math.sqrt(2)) + 1.5 * math.log(16 * 2 * 3)
    worst = (3 / math.sqrt(2) + 1) ** 2 * 3 * math.log(16) * 17
    assert squares["uniform term (PTM)"] == pytest.approx(uniform)
    assert squares["worst-case term (PTM)"] == pytest.approx(worst)
    assert squares["Stinespring term"] == pytest.approx(8 * 16 * math.log(128))
    assert "uniform term (PM)" not in squares


def test_the_identity_by_hand():
    """ξ = 4 in the process matrix, with radius 34/4 and largest squared norm 4."""
    squares = squares_of(model_of(IDENTITY))
    assert squares["uniform term (PM)"] == pytest.approx(2 * math.log(34))
    assert squares["worst-case term (PM)"] == pytest.approx(4 * math.log(16) * 4)
    assert squares["Kraus term"] == pytest.approx(4 * math.log(8))


def test_an_empty_layer_adds_nothing():
    squares = squares_of(model_of(DEPOLARISE))
    assert squares["uniform term (PM)"] == squares["worst-case term (PTM)"] == 0


@pytest.mark.parametrize("formalism", ["pm", "ptm"])
@pytest.mark.parametrize("rank", [1, 4, 300])
def test_the_worst_case_is_never_below_the_sound_bound(formalism, rank):
    rng = np.random.default_rng(rank)
    model = model_of(random_kraus(rng, 1, 1, rank), random_kraus(rng, 1, 1, rank))
    worst = rows_of(model)[f"worst-case sound bound ({formalism.upper()})"].value
    assert bound_of(model, formalism, **SETTINGS).sound <= worst * (1 + 1e-12) < 1


def test_only_the_sound_rows_are_called_bounds():
    for name, row in rows_of(model_of(IDENTITY)).items():
        assert row.is_bound == ("sound" in name) == ("Not a bound" not in row.note)


def test_a_known_bound_is_not_computed_again(monkeypatch):
    model = model_of(DISCARD_FIRST)
    known, expected = bound_of(model, "ptm"), rows_of(model)
    monkeypatch.delattr("equiqml.bounds.layerwise._layer_terms.weight_matrix")
    assert rows_of(model, known=[known]) == expected


def test_rows_too_large_give_their_reason():
    rep = eq.symmetric(7).natural()
    rows = rows_of(eq.Model([eq.EquivariantLayer(rep, rep, seed=0)]))
    assert [name for name, row in rows.items() if row.value is not None] == ["Stinespring term"]
    assert "4 GiB" in rows["uniform term (PTM)"].note
