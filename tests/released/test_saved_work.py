"""What users stored with a release opens, whole. Never regenerate these files."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import equiqml as eq
from equiqml.data import Schema
from tests.released import certified_cases, saved_cases

FOLDER = Path(__file__).parent / "132a0ba"
EXPECTED = json.loads((FOLDER / "classifiers.json").read_text())


def unpickle(name):
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_pickled_classifier_predicts_and_certifies_as_it_did(name, tmp_path):
    expected, (_, inputs, _) = EXPECTED[name], saved_cases.classifiers()[name]
    stored = unpickle(name)
    for classifier in (stored, pickle.loads(pickle.dumps(stored))):
        probabilities = classifier.predict_proba(inputs[:5])
        np.testing.assert_allclose(probabilities, expected["probabilities"], atol=1e-12)
        assert classifier.predict(inputs[:5]).tolist() == expected["predictions"]
        assert classifier.certificate_.to_dict().items() >= expected["certificate"].items()
        assert "Certificate" in str(classifier.certificate_)
    eq.save(stored.model_, tmp_path / "model")
    np.testing.assert_allclose(
        eq.load(tmp_path / "model").effects(), stored.model_.effects(), atol=1e-12
    )


def test_a_pickled_prior_still_gives_its_certificate():
    data = eq.Dataset(np.eye(8)[saved_cases.BASIS], saved_cases.HEAVY.astype(int))
    risk = eq.certify(unpickle("prior").model_, data).risk
    assert risk <= EXPECTED["prior"]["certificate"]["risk"] + 1e-9 < 1


def test_an_unfitted_pickle_can_be_fitted():
    fitted = unpickle("unfitted").fit(saved_cases.ANGLES, saved_cases.THIRDS)
    assert fitted.classes_.tolist() == [0, 1, 2]
    assert fitted.group == eq.Group(["XXX", "ZZI"])


def test_a_checkpoint_is_resumed_without_a_new_run(tmp_path):
    checkpoint = Path(shutil.copy(FOLDER / "own.jsonl", tmp_path))
    results = saved_cases.own_sweep(checkpoint)
    assert checkpoint.read_bytes() == (FOLDER / "own.jsonl").read_bytes()
    assert len(results) == 7
    np.testing.assert_equal(results[0]["values"], ([0, 0.5, 1], 1j, None, np.float32(0.1)))


@pytest.mark.parametrize("name", ["symmetry", "figure3", "koopman"])
def test_an_experiment_is_resumed_without_a_new_run(name, tmp_path):
    out = shutil.copytree(FOLDER / name, tmp_path / name)
    getattr(saved_cases, name)(out)
    (checkpoint,) = out.glob("*.jsonl")
    assert checkpoint.read_bytes() == (FOLDER / name / checkpoint.name).read_bytes()
    assert list(out.glob("*.csv"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_new_pickle_names_no_private_module(name):
    assert not re.search(rb"(equiqml|groups)(\.\w+)*\._", pickle.dumps(unpickle(name)))


CERTIFIED = sorted(path.parent for path in FOLDER.parent.glob("*/expected.json"))


def assert_as_stored(folder, name, model, data):
    expected = json.loads((folder / "expected.json").read_text())[name]
    outputs = model.probabilities(data[:3]) if model.classes else model.losses(data[:3])
    np.testing.assert_allclose(outputs, expected["probabilities"], atol=1e-9)
    found = eq.certify(model, data).to_dict()
    for key, value in expected["certificate"].items():
        assert found[key] == (pytest.approx(value, rel=1e-6) if type(value) is float else value)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.parent.glob("*/*.equiqml")), ids=lambda p: f"{p.parent.name}-{p.stem}"
)
def test_a_stored_model_gives_its_certificate(path, tmp_path):
    _, data, functions = certified_cases.MODELS[path.stem]
    stored = eq.load(path, functions)
    eq.save(stored, tmp_path / "model")
    for model in (stored, eq.load(tmp_path / "model", functions)):
        assert_as_stored(path.parent, path.stem, model, data)
        with pytest.raises(ValueError, match="repeats"):
            eq.holdout_bound(model, data[50:150])


@pytest.mark.parametrize("folder", CERTIFIED, ids=lambda folder: folder.name)
@pytest.mark.parametrize("name", certified_cases.CLASSIFIERS)
def test_a_pickled_classifier_gives_its_certificate(folder, name):
    classifier = pickle.loads((folder / f"{name}.pickle").read_bytes())
    data = eq.Dataset(certified_cases.GRAPHS.states, certified_cases.GRAPHS.labels)
    assert_as_stored(folder, f"{name}.pickle", classifier.model_, data)
    assert classifier.certificate_.risk == pytest.approx(eq.certify(classifier.model_, data).risk)


def test_a_pickled_model_finds_its_schema_under_the_earlier_path():
    assert pickle.loads(b"cequiqml.models._schema\nSchema\n.") is Schema
