import io
import json
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import jax
import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.sklearn import EquivariantClassifier

FIXTURES = Path(__file__).parent / "fixtures"


def rotations(angles):
    qml.RY(angles[0], 0)
    qml.IsingXX(angles[1], [0, 1])


def encode(x):
    qml.RX(x[0], 0)


def _models():
    s3, spin = eq.symmetric(3), eq.su2(2) * eq.cyclic(2)
    inner = s3.representation([[1, 0], [0, 1]])
    deep = [eq.EquivariantLayer(s3.natural(), inner), eq.EquivariantLayer(inner, s3.trivial(2))]
    ansatz = eq.symmetrised_ansatz(s3.natural(), ["XII", "ZZI"], readout=["ZII"])
    circuit = eq.CircuitLayer(rotations, np.array([0.3, 0.7]), wires=[0, 1], keep=[1])
    return {
        "deep": (eq.Model(deep, classes=3), []),
        "continuous": (
            eq.Model([eq.EquivariantLayer(spin.natural(), spin.trivial(1), rank=2)]),
            [],
        ),
        "general": (eq.Model([eq.ChannelLayer(2, 1, rank=3)]), []),
        "symmetrised": (eq.Model([ansatz]), []),
        "dynamic-pqc": (eq.dynamic_pqc(2, classes=2), []),
        "qcnn": (eq.qcnn(4, classes=2), []),
        "re-uploading": (
            eq.Model([eq.Reupload(encode, wires=[0, 1]), circuit]),
            [encode, rotations],
        ),
    }


MODELS = _models()


def probe(model):
    features = np.linspace(0.1, 0.9, 3 * model.qubits_in).reshape(3, -1)
    return model.probabilities(eq.angle_encode(features), features if model.reuploads else None)


def worded_data():
    """Exact states from no random stream, since the prior's certificate is tied to their bits."""
    basis = np.arange(200) * 5 % 8
    words = np.where([int(b).bit_count() > 1 for b in basis], "heavy", "light")
    return eq.Dataset(np.eye(8)[basis], words, encoding="amplitude")


@pytest.fixture(scope="module")
def trained():
    group = eq.symmetric(3)
    model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))])
    return eq.fit(model, worded_data(), prior_fraction=0.5, steps=100, seed=7)


@pytest.mark.parametrize("name", MODELS)
def test_every_kind_of_model_comes_back_whole(name, tmp_path):
    model, functions = MODELS[name]
    eq.save(model, tmp_path / "model")
    loaded = eq.load(tmp_path / "model", functions)
    assert repr(loaded) == repr(model)
    for before, after in zip(jax.tree.leaves(model), jax.tree.leaves(loaded), strict=True):
        np.testing.assert_array_equal(before, after)
    np.testing.assert_array_equal(probe(loaded), probe(model))
    assert [layer.rep_in for layer in loaded.layers] == [layer.rep_in for layer in model.layers]


def test_another_process_gets_the_same_numbers_without_decomposing(trained, tmp_path):
    data = worded_data()
    eq.save(trained, tmp_path / "model")
    np.savez(
        tmp_path / "data.npz", states=data.states, labels=np.array(data.class_names)[data.labels]
    )
    script = """
import json, numpy as np, equiqml as eq
np.random.seed(123)
import scipy.linalg
scipy.linalg.eigh = np.linalg.eigh = None
model, data = eq.load("model"), eq.read_dataset("data.npz")
print(json.dumps([eq.certify(model, data).risk, model.probabilities(data).tolist(),
                  model.predict(data)[:2].tolist(), abs(model.layers[0].blocks[0]).tolist()]))
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    risk, probabilities, words, block = json.loads(output)
    assert risk == pytest.approx(eq.certify(trained, data).risk, abs=1e-12)
    np.testing.assert_allclose(probabilities, trained.probabilities(data), atol=1e-12)
    np.testing.assert_allclose(block, abs(trained.layers[0].blocks[0]), atol=1e-12)
    assert words == ["light", "heavy"]


@pytest.mark.parametrize("name", MODELS)
def test_version_1_files_still_open(name):
    expected = json.loads((FIXTURES / "v1-expected.json").read_text())
    model = eq.load(FIXTURES / f"v1-{name}.equiqml", MODELS[name][1])
    np.testing.assert_allclose(probe(model), expected[name], atol=1e-12)


def test_a_version_1_file_keeps_its_words_and_its_prior():
    expected = json.loads((FIXTURES / "v1-expected.json").read_text())
    model = eq.load(FIXTURES / "v1-prior.equiqml")
    certificate = eq.certify(model, worded_data())
    assert model.class_names == ("heavy", "light")
    assert (certificate.form, certificate.samples, certificate.symmetry) == (
        "learned prior",
        100,
        "S3",
    )
    assert certificate.risk == pytest.approx(expected["prior"], rel=1e-9)


def test_users_functions_must_be_the_saved_ones(tmp_path):
    model, _ = MODELS["re-uploading"]
    eq.save(eq.Model(model.layers[1:]), tmp_path / "model")
    assert eq.load(tmp_path / "model", rotations).classes == 2
    with pytest.raises(ValueError, match="function"):
        eq.load(tmp_path / "model")
    with pytest.raises(ValueError, match="differ"):
        eq.load(tmp_path / "model", lambda angles: rotations(1.01 * angles))
    with pytest.raises(ValueError, match="needs 1"):
        eq.load(tmp_path / "model", [rotations, rotations])


def test_damaged_and_foreign_files_are_refused(trained, tmp_path):
    path = tmp_path / "model"
    eq.save(trained, path)
    whole = path.read_bytes()
    for length in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="truncated"):
            eq.load(path)
    position = whole.index(b"NUMPY") + 130
    path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
    with pytest.raises(ValueError, match="damaged"):
        eq.load(path)
    np.savez(tmp_path / "data.npz", states=np.eye(2))
    with pytest.raises(ValueError, match="not an equiqml model"):
        eq.load(tmp_path / "data.npz")


def test_a_newer_version_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        manifest = {"format": "equiqml-model", "version": 4, "x": {"$array": "moved"}}
        archive.writestr("manifest.json", json.dumps(manifest))
    with pytest.raises(ValueError, match=r"version 4.*Upgrade"):
        eq.load(tmp_path / "model")


def test_a_failed_save_leaves_the_old_file(trained, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    eq.save(trained, tmp_path / "model")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        eq.save(MODELS["general"][0], tmp_path / "model")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


class Faded(eq.ChannelLayer):
    def pull_back(self, effects):
        return super().pull_back(0.5 * effects + 0.5 * effects[:, ::-1, ::-1])


class Contrary(eq.Model):
    def predict(self, states, features=None):
        return 1 - super().predict(states, features)


class Named(eq.ChannelLayer):
    def name(self):
        return "mine"


def test_a_subclass_is_saved_only_if_its_parent_computes_the_same(tmp_path):
    for model in (eq.Model([Faded(2, 1)]), Contrary([eq.ChannelLayer(2, 1)])):
        with pytest.raises(TypeError, match="computes something else"):
            eq.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
    model = eq.Model([Named(2, 1)])
    with pytest.warns(UserWarning, match="would load as a ChannelLayer"):
        eq.save(model, tmp_path / "model")
    np.testing.assert_array_equal(probe(eq.load(tmp_path / "model")), probe(model))


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("schema", "class_names", ["heavy"]),
        ("schema", "class_names", ["heavy", "heavy"]),
        ("schema", "encoding", "morse"),
        ("certification", "state", {"effects": [], "rows": [], "seed": 0, "data_digest": ""}),
    ],
)
def test_a_manifest_that_contradicts_itself_is_refused(part, key, value, trained, tmp_path):
    eq.save(trained, tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as old, zipfile.ZipFile(tmp_path / "new", "w") as new:
        manifest = json.loads(old.read("manifest.json"))
        manifest[part][key] = value
        for name in old.namelist():
            new.writestr(name, json.dumps(manifest) if name == "manifest.json" else old.read(name))
    with pytest.raises(ValueError, match="damaged"):
        eq.load(tmp_path / "new")


def test_a_version_1_model_still_knows_its_training_data_after_another_fit():
    data = worded_data()
    model = eq.fit(eq.load(FIXTURES / "v1-prior.equiqml"), data[:99], steps=0)
    with pytest.raises(ValueError, match="fitted on"):
        eq.holdout_bound(model, data)


def spread_data():
    angles = np.sqrt(np.arange(2, 482)).reshape(160, 3) ** 3 % 3
    return eq.Dataset.from_features(angles, np.arange(160) % 2, encoding="angle")


def test_a_version_2_file_still_knows_its_rows():
    model, data = eq.load(FIXTURES / "v2-seen.equiqml"), spread_data()
    moved = eq.Dataset.from_features(data.features[:, ::-1], data.labels, encoding="angle")
    for start in (0, 40, 80):
        for copy in (data, moved):
            with pytest.raises(ValueError, match="repeats"):
                eq.holdout_bound(model, copy[start : start + 30])
    assert eq.holdout_bound(model, data[120:]).samples == 40


def decimal_table(samples):
    features = np.random.default_rng(0).uniform(0, 3, (samples, 3)).round(1)
    return eq.Dataset.from_features(features, features.sum(axis=1) > 4.5, encoding="angle")


S3 = eq.symmetric(3).natural()
LAYER = eq.Model([eq.EquivariantLayer(S3, S3.group.trivial(1))])
LEARNERS = {
    "fit": lambda data: eq.fit(LAYER, data, "logistic", steps=1),
    "prior": lambda data: eq.fit(LAYER, data, prior_fraction=0.5, steps=0),
    "compression": lambda data: eq.pick_to_learn(data, S3),
    "learn": lambda data: eq.learn(data, S3),
    "plan": lambda data: eq.measurement_plan(eq.pick_to_learn(data, S3), 10),
}


def outline(content):
    """The shape of every array and the length of every list in a model file."""

    def sizes(value):
        parts = value.values() if isinstance(value, dict) else value
        is_nested = isinstance(value, dict | list)
        return [len(value), *map(sizes, parts)] if is_nested else None

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        shapes = {np.load(archive.open(name)).shape for name in names}
        return shapes, sizes(json.loads(archive.read("manifest.json")))


@pytest.mark.filterwarnings("ignore:The trained model never")
@pytest.mark.parametrize("name", LEARNERS)
def test_a_model_file_holds_nothing_for_each_row(name, tmp_path):
    for samples in (70, 200):
        eq.save(LEARNERS[name](decimal_table(samples)), tmp_path / f"{samples}")
    assert outline((tmp_path / "70").read_bytes()) == outline((tmp_path / "200").read_bytes())


def test_a_pickled_classifier_holds_nothing_for_each_row():
    def pickled(data):
        classifier = EquivariantClassifier("S3", encoding="angle", objective="compression")
        return pickle.dumps(classifier.fit(data.features, data.labels))

    assert abs(len(pickled(decimal_table(2000))) - len(pickled(decimal_table(70)))) < 50


def test_the_rows_are_known_from_the_file_beside_the_model(tmp_path):
    data, path, rows = spread_data(), tmp_path / "model", tmp_path / "model.rows"
    eq.save(eq.pick_to_learn(data[120:], S3), path)
    other_rows = rows.read_bytes()
    eq.save(eq.pick_to_learn(data[:120], S3), path)
    with pytest.raises(ValueError, match="repeats"):
        eq.holdout_bound(eq.load(path), data[:30])
    for lose in (lambda: rows.write_bytes(other_rows), rows.unlink):
        lose()
        eq.save(eq.load(path), tmp_path / "shared")
        for model in (eq.load(path), eq.load(tmp_path / "shared")):
            with pytest.warns(eq.BoundWarning, match="without the file of its rows"):
                assert eq.holdout_bound(model, data[120:]).samples == 40
            with pytest.raises(ValueError, match="fitted on"):
                eq.holdout_bound(model, data[:120])
    eq.save(eq.pick_to_learn(data, S3), path, rows=False)
    assert sorted(tmp_path.iterdir()) == [path, tmp_path / "shared"]


@pytest.mark.parametrize("name", ["data", "data.rows"])
@pytest.mark.parametrize("content", [b"a,b\n1,2\n", b"PK\x03\x04" + bytes(26) + b"states.npy"])
def test_other_work_is_never_overwritten(name, content, trained, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(FileExistsError, match="another kind"):
        eq.save(trained, tmp_path / "data")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


@pytest.mark.parametrize(
    "options", [{}, {"shots": 20, "method": "local"}, {"shots": 20, "method": "model", "steps": 5}]
)
def test_the_result_of_learn_comes_back_with_its_bound(options, tmp_path):
    data = decimal_table(100)
    result = eq.learn(data, S3, **options)
    eq.save(result, tmp_path / "result")
    loaded = eq.load(tmp_path / "result")
    assert (str(loaded), loaded.bound) == (str(result), result.bound)
    assert eq.certify(loaded, data) == result.bound
    np.testing.assert_array_equal(
        loaded.model.probabilities(data), result.model.probabilities(data)
    )
    with pytest.raises(ValueError, match="repeats"):
        eq.holdout_bound(loaded, data[:60])
