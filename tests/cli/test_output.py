"""What the commands print and leave behind, whatever the streams and the folder are like."""

import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest

import equiqml as eq
from equiqml.cli import main
from equiqml.cli._output import say, spelling_out_symbols

COMMAND = [sys.executable, "-c", "from equiqml.cli import main; raise SystemExit(main())"]
RUN = {
    "training-samples.npz",
    *(
        f"{side}{how}.equiqml{beside}"
        for side in ("equivariant", "general")
        for how in ("", "-compression")
        for beside in ("", ".rows")
    ),
} | {f"comparison.{suffix}" for suffix in ("json", "md", "tex", "png")}
SMALL = "compare --group S3 --samples 20 --steps 2"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.chdir(tmp_path)


def narrow(monkeypatch, encoding):
    """Send both standard streams to the returned bytes."""
    for name in ("stdout", "stderr"):
        stream = io.TextIOWrapper(io.BytesIO(), encoding) if name == "stdout" else sys.stdout
        monkeypatch.setattr(sys, name, stream)
    return stream.buffer


def test_a_shuffled_table_in_cp1252_leaves_a_whole_folder_and_a_true_bound(tmp_path):
    # The features say nothing about the label, so a model's true error follows from how often
    # it names class 1 on the eight equally likely rows.
    corners = np.pi * (np.arange(8)[:, None] >> np.arange(3) & 1)
    features = corners[np.random.default_rng(1).integers(8, size=3000)]
    table = np.column_stack([features, np.arange(3000) >= 2550])
    shuffled = table[np.random.default_rng(0).permutation(3000)]
    np.savetxt("table.csv", shuffled, "%.17g", ",", header="a,b,c,label", comments="")
    line = "compare table.csv --group S3 --encoding angle --steps 200 --out d"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    text = subprocess.check_output([*COMMAND, *line.split()], env=environment).decode("cp1252")
    assert "delta = 0.05" in text
    assert not {"?", "\\"} & set(text)
    assert set(os.listdir("d")) == RUN
    report = json.loads((tmp_path / "d/comparison.json").read_text())
    for name in ("equivariant", "general"):
        ones = eq.load(f"d/{name}.equiqml").predict(eq.angle_encode(corners)).astype(int).mean()
        true_error = 0.15 * (1 - ones) + 0.85 * ones
        assert true_error <= report[name]["holdout"]["risk"] < true_error + 0.07
        assert true_error <= report[name]["certificate"]
        picked = eq.load(f"d/{name}-compression.equiqml").predict(eq.angle_encode(corners))
        assert 0.15 + 0.7 * picked.astype(int).mean() <= report[name]["compression"]["certificate"]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437", "shift_jis"])
@pytest.mark.parametrize(
    "line",
    ["decompose S4", "decompose Q9", "--help", "compare --help", "reproduce figure3 --help"],
)
def test_every_encoding_gets_readable_text(monkeypatch, line, encoding):
    printed = narrow(monkeypatch, encoding)
    assert main(line.split()) == (2 if "Q9" in line else 0)
    text = printed.getvalue().decode(encoding)
    assert len(text) > 20
    assert not {"?", "\\"} & set(text)
    assert sys.stdout.errors == "strict"


def test_symbols_are_spelt_out(monkeypatch):
    printed = narrow(monkeypatch, "ascii")
    with spelling_out_symbols():
        say("Ξ = Σm² ≤ 1 − δ, x₁ ± 2 → 猫")
    assert printed.getvalue().strip() == rb"Xi = sum m^2 <= 1 - delta, x_1 +/- 2 -> \u732b"


def test_closed_pipes_lose_nothing(monkeypatch):
    reading, writing = os.pipe()
    os.close(reading)
    with open(os.dup(writing), "w") as stdout, open(writing, "w") as stderr:
        monkeypatch.setattr(sys, "stdout", stdout)
        monkeypatch.setattr(sys, "stderr", stderr)
        say("A warning")
        assert main(f"{SMALL} --out d".split()) == 0
    assert set(os.listdir("d")) == RUN


@pytest.mark.filterwarnings("ignore:training-samples.npz is yours")
def test_a_folder_holds_one_run_and_never_loses_the_users_data(tmp_path, capsys):
    assert main(f"{SMALL} --prior-fraction 0.5 --shots 9 --unlabelled 9 --out d".split()) == 0
    text, remarks = capsys.readouterr()
    assert "Replaced" not in remarks
    assert "9-shot" in text.splitlines()[0]
    assert len([line for line in text.splitlines() if line]) <= 30
    samples = tmp_path / "d/training-samples.npz"
    content = samples.read_bytes()
    assert main(f"compare {samples} --group S3 --steps 2 --out d --force".split()) == 0
    assert samples.read_bytes() == content

    assert main(f"{SMALL} --out d --force".split()) == 0
    remarks = capsys.readouterr().err
    assert "Replaced an earlier run's equivariant.equiqml" in remarks
    assert "Removed an earlier run's comparison-samples.npz" in remarks
    assert set(os.listdir("d")) == RUN
    report = json.loads((tmp_path / "d/comparison.json").read_text())
    for side in ("equivariant", "general"):
        again = eq.certify(eq.load(f"d/{side}-compression.equiqml"), eq.read_dataset(samples))
        assert again.risk == report[side]["compression"]["certificate"]

    np.savez(samples, states=np.eye(8), labels=np.arange(8) % 2)  # the user's own, this time
    content = samples.read_bytes()
    assert main(f"{SMALL} --out d".split()) == 0
    assert samples.read_bytes() == content


@pytest.mark.parametrize(
    ("line", "others"),
    [
        (SMALL, ["--samples 24", "--seed 1", "--group C3"]),
        ("reproduce scaling --qubits 4 --samples 16 --steps 0", ["--seed 1"]),
    ],
)
def test_other_work_is_replaced_only_by_force(tmp_path, line, others):
    def contents():
        return {path: path.read_bytes() for path in (tmp_path / "d").iterdir()}

    assert main(f"{line} --out d".split()) == 0
    before = contents()
    for other in others:
        assert main(f"{line} {other} --out d".split()) == 2
    (runs,) = [path for path in before if path.suffix.startswith(".json")]
    runs.unlink()
    assert main(f"{line} --out d".split()) == 2
    runs.write_bytes(before[runs])
    assert contents() == before
    assert main(f"{line} {others[0]} --out d --force".split()) == 0
    assert contents()[runs] != before[runs]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("compare", "comparison.json"),
        ("reproduce symmetry", "symmetry.csv"),
        ("reproduce figure3", "qcnn.csv"),
        ("reproduce figure3 --architecture dynamic-pqc", "dynamic-pqc.png"),
    ],
)
def test_an_unusable_folder_is_refused_before_training(tmp_path, capsys, line, name):
    (tmp_path / name).write_text("my,data")
    for out, named in [(".", name), (name, name), (f"{name}/below", f"{name}/below")]:
        assert main([*line.split(), "--out", out]) == 2
        assert f"Cannot write {named}: " in capsys.readouterr().err
    assert os.listdir() == [name]
    assert (tmp_path / name).read_text() == "my,data"
