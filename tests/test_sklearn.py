import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import equiqml as eq
from equiqml.sklearn import EquivariantClassifier

BITS = np.random.default_rng(0).integers(2, size=(300, 3))
ANGLES = pd.DataFrame(np.pi * BITS, columns=["a", "b", "c"])
MAJORITY = np.where(BITS.sum(axis=1) >= 2, "yes", "no")


@pytest.fixture(scope="module")
def fitted():
    return EquivariantClassifier(eq.symmetric(3), encoding="angle", steps=200).fit(ANGLES, MAJORITY)


def test_it_learns_and_certifies(fitted):
    assert fitted.predict(ANGLES).tolist() == MAJORITY.tolist()
    assert (fitted.classes_[fitted.predict_proba(ANGLES).argmax(axis=1)] == MAJORITY).all()
    data = eq.Dataset.from_features(ANGLES, MAJORITY, encoding="angle")
    assert fitted.certificate_ == eq.certify(fitted.model_, data)
    assert (fitted.certificate_.symmetry, fitted.certificate_.vacuous) == ("S3", False)


def test_it_survives_pickle_and_clone(fitted):
    expected = fitted.predict_proba(ANGLES)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(fitted)).predict_proba(ANGLES), expected
    )
    fresh = clone(fitted)
    assert fresh.get_params() == fitted.get_params()
    with pytest.raises(NotFittedError):
        fresh.predict(ANGLES)
    np.testing.assert_array_equal(fresh.fit(ANGLES, MAJORITY).predict_proba(ANGLES), expected)


def test_columns_in_another_order_are_refused(fitted):
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(ANGLES[["c", "b", "a"]])


def test_three_classes_through_a_pipeline_and_cross_validation():
    labels = np.array([-1, 3, 7, 7])[BITS.sum(axis=1)]
    pipeline = make_pipeline(
        FunctionTransformer(np.radians), EquivariantClassifier("S3", encoding="angle", steps=200)
    )
    assert cross_val_score(pipeline, 180 * BITS, labels, cv=2).tolist() == [1, 1]


def test_complex_states_without_a_group():
    states = np.array([[1, 1j], [1, -1j]] * 20) / np.sqrt(2)
    classifier = EquivariantClassifier(encoding=None, steps=100).fit(states, [4, 2] * 20)
    assert classifier.predict(states[:2]).tolist() == [4, 2]
    assert classifier.n_features_in_ == 2
    with pytest.raises(ValueError, match="expecting 2 features"):
        classifier.predict(np.eye(4))


def test_a_random_state_is_none_a_generator_or_a_seed():
    def start(random_state):
        classifier = EquivariantClassifier(encoding="angle", steps=0, random_state=random_state)
        return classifier.fit(ANGLES, MAJORITY).predict_proba(ANGLES).tolist()

    assert start(None) != start(None)
    assert start(np.random.RandomState(1)) == start(np.random.RandomState(1)) != start(0)


# Its random labels and tiny samples draw the library's warnings, and rightly so.
@pytest.mark.filterwarnings("ignore")
def test_it_keeps_scikit_learns_contract():
    exceptions = {"check_estimators_dtypes": "Its data has a row of zeros, which is no state."}
    results = check_estimator(EquivariantClassifier(steps=0), expected_failed_checks=exceptions)
    assert {r["check_name"] for r in results if r["status"] == "xfail"} == exceptions.keys()


@pytest.mark.parametrize(
    ("arguments", "labels", "cause"),
    [
        ({}, ["yes"] * 300, "single class.*'yes'"),
        ({}, np.linspace(0, 1, 300), "continuous"),
        ({}, MAJORITY[1:], "300 states"),
        ({"group": eq.cyclic(4)}, MAJORITY, "4 qubits, but `X` gives 3"),
        ({"group": 3}, MAJORITY, "`group` must be"),
        ({"encoding": "basis"}, MAJORITY, "encoding"),
    ],
)
def test_bad_input_is_refused(arguments, labels, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        EquivariantClassifier(**{"encoding": "angle", **arguments}).fit(ANGLES, labels)


@pytest.mark.parametrize("labels", [MAJORITY, 1 + (MAJORITY == "yes"), MAJORITY == "yes"])
def test_the_saved_model_knows_its_columns_and_labels(labels, tmp_path):
    first = np.where(BITS[:, 0], *np.unique(labels))
    classifier = EquivariantClassifier(encoding="angle", objective="compression").fit(ANGLES, first)
    eq.save(classifier.model_, tmp_path / "model")
    model, table = eq.load(tmp_path / "model"), {"labels": first, "encoding": "angle"}
    assert model.predict(eq.Dataset.from_features(ANGLES, **table)).tolist() == first.tolist()
    with pytest.raises(ValueError, match="feature_names"):
        model.predict(eq.Dataset.from_features(ANGLES[["c", "a", "b"]], **table))


@pytest.mark.parametrize("objective", ["certificate", "compression"])
@pytest.mark.parametrize("shifts", [(0, 0), (0, 1, 2, 3)])
def test_copied_or_augmented_coin_flips_count_once(objective, shifts):
    rng = np.random.default_rng(0)
    angles, coins = rng.uniform(0, np.pi, (40, 4)), rng.integers(2, size=40)
    table = np.concatenate([np.roll(angles, shift, axis=1) for shift in shifts])
    classifier = EquivariantClassifier("C4", encoding="angle", objective=objective)
    with pytest.warns(eq.DataWarning, match="one row of each"):
        certificate = classifier.fit(table, np.tile(coins, len(shifts))).certificate_
    assert certificate.samples <= 40
    assert certificate.risk > 0.5


def test_it_learns_as_learn_does_and_pickles_that_bound():
    classifier = EquivariantClassifier("S3", encoding="angle", objective="learn", delta=0.1)
    restored = pickle.loads(pickle.dumps(classifier.fit(ANGLES, MAJORITY)))
    data = eq.Dataset.from_features(ANGLES, MAJORITY, encoding="angle")
    assert restored.certificate_ == eq.learn(data, eq.symmetric(3), delta=0.1).bound
