"""The table of what combines is true, and the manual shows it."""

import functools
import re
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest

import equiqml as eq
from equiqml.models._support import DATA, MISMATCHES, PREDICTORS, USES, obstacle

pytestmark = pytest.mark.filterwarnings("ignore::groups.EquiqmlWarning")
PAGE = Path(__file__).parents[2] / "docs/choosing.md"
# These only tell the library's own code which way to go.
INTERNAL = "effects", "pac-bayes", "pauli plan"
SHOWN = {name: use for name, use in USES.items() if name not in INTERNAL}
SWAP = eq.symmetric(2)
NOISE = qml.NoiseModel({qml.noise.op_eq(qml.CNOT): qml.noise.partial_wires(qml.BitFlip, 0.01)})


def encode(x):
    qml.AngleEmbedding(x, [0, 1], "Y")


@qml.qnode(qml.device("default.qubit"))
def qnode(x, weights):
    encode(x)
    qml.CNOT([1, 0])
    qml.RY(weights[0], 0)
    return qml.expval(qml.Z(0))


@functools.cache
def dataset(kind, seed):
    rng = np.random.default_rng(seed)
    angles, labels = rng.uniform(0, 3, (12, 2)), np.arange(12) % 2
    if kind == "shadows":
        records = rng.integers([[[[2]]], [[[3]]]], size=(2, 12, 20, 2))
        return eq.Dataset.from_shadows(*records, labels)
    if kind == "classical":
        return eq.Dataset.from_inputs(angles, labels)
    if kind == "target states":
        return eq.Dataset(eq.angle_encode(angles), target_states=eq.angle_encode(angles[:, :1]))
    if kind == "targets":
        return eq.Dataset.from_features(angles, targets=rng.normal(size=12), encoding="angle")
    several = np.stack([labels, np.arange(12) // 6], axis=1)
    return eq.Dataset.from_features(angles, labels if kind is None else several, encoding="angle")


@functools.cache
def predictor(kind, answers):
    layer = eq.EquivariantLayer(SWAP, SWAP.trivial(1))
    model = {
        "layers": lambda: eq.Model([layer]),
        "pauli": lambda: eq.Model([eq.PauliReadout(SWAP, 2)]),
        "network": lambda: eq.Model([eq.ChannelLayer(1, 1)], stride=1),
        "reupload": lambda: eq.Model([eq.Reupload(encode, [0, 1]), layer]),
        "qnode": lambda: eq.from_qnode(qnode, {"weights": [0.4]}),
        "vote": lambda: eq.measurement_plan(predictor("layers", None), 100),
        "averages": lambda: eq.measurement_plan(predictor("pauli", None), 100),
        "samples": lambda: eq.measurement_plan(predictor("qnode", None), 100),
        "trained": lambda: eq.measurement_plan(predictor("layers", None), 100, method="schur"),
    }[kind]()
    if answers in ("targets", "target states") and (kind, answers) not in MISMATCHES:
        return eq.fit(model, dataset(answers, 0), steps=0)
    return eq.fit(model, dataset(None, 0), steps=0) if kind == "qnode" else model


def run(call, kind, data_kind):
    names = {name: getattr(eq, name) for name in eq.__all__} | {
        "model": predictor(kind, data_kind),
        "data": dataset(data_kind, 0),
        "test": dataset(data_kind, 1),
        "x": np.array([0.3, 0.4]),
        "noise": NOISE,
        "fit": functools.partial(eq.fit, steps=0),
        "quantise": functools.partial(eq.quantise, tune=False),
    }
    if data_kind == "targets":
        for name in ("holdout_bound", "quantise", "compare_bounds"):
            names[name] = functools.partial(names[name], scale=1.0)
    if kind == "network":
        for name in ("to_pennylane", "measurement_plan"):
            names[name] = functools.partial(names[name], length=2)
    return eval(call, names)


CASES = [(kind, None) for kind in PREDICTORS]
CASES += [("layers", kind) for kind in ("targets", "target states", "shadows")]
CASES += [("qnode", "targets")]
PAIRS = [pair for pair in MISMATCHES if pair[0] in PREDICTORS]


@pytest.mark.parametrize(("kind", "data_kind"), CASES)
def test_each_use_works_or_is_refused_as_the_table_says(kind, data_kind):
    faults = []
    for use, (_, call, *_) in SHOWN.items():
        if data_kind == "shadows" and not re.search("data|test", call):
            continue
        refusal = obstacle(use, {kind, data_kind})
        try:
            run(call, kind, data_kind)
        except (
            ValueError,
            TypeError,
            KeyError,
        ) as error:  # A report lacks the key of such a bound.
            if refusal is None or not (isinstance(error, KeyError) or "`" in str(error)):
                faults.append(f"{use}: {error}")
        else:
            faults += [f"{use} works, but the table says: {refusal}"] * bool(refusal)
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(("kind", "data_kind"), PAIRS)
def test_data_that_a_predictor_cannot_take_is_refused(kind, data_kind):
    with pytest.raises(ValueError, match=re.escape(MISMATCHES[kind, data_kind])):
        run(USES["holdout"].call, kind, data_kind)


def test_every_refusal_names_a_call_that_works():
    for use in USES:
        for kinds in ({kind, other} for kind in PREDICTORS for other in (None, *DATA)):
            assert (refusal := obstacle(use, kinds)) is None or "`" in refusal.partition(": ")[2]


def tables():
    """For the models and for the plans, a row for each use that some of them have."""
    plans = [kind for kind, title in PREDICTORS.items() if "plan" in title]
    limits = [kind for kind in DATA if any(kind in use.gaps for use in USES.values())]
    for kinds, data_kinds in (([k for k in PREDICTORS if k not in plans], limits), (plans, [])):
        rows = [["", *map(PREDICTORS.get, kinds), *(f"with {DATA[k]}" for k in data_kinds)]]
        rows.append(["---"] * len(rows[0]))
        for taken in dict.fromkeys(kind for _, kind in PAIRS) if data_kinds else ():
            cells = ["no" if (kind, taken) in MISMATCHES else "yes" for kind in kinds]
            rows.append([f"takes {DATA[taken]}", *cells, *[""] * len(data_kinds)])
        for use in list(SHOWN.values())[1:]:
            cells = ["no" if use.gap({kind}) else "yes" for kind in kinds]
            for kind in data_kinds:
                by_qnode = use.exempt and ("qnode", kind) not in MISMATCHES
                cells += ["yes" if kind not in use.gaps else "QNodes only" if by_qnode else "no"]
            rows += [[f"{use.title}: `{use.call}`", *cells]] * ("yes" in cells)
        yield "\n".join(f"| {' | '.join(row)} |" for row in rows).replace("| no ", "| **no** ")


def test_the_manual_shows_the_table():
    for table in tables():
        assert table in PAGE.read_text("utf-8"), f"Put this into {PAGE.name}:\n{table}"
