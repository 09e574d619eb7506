"""The one table of which kinds of input, model, guarantee and export combine.

The refusals, the table in docs/choosing.md and tests/models/test_support.py all come from it.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

# A predictor is of one of these kinds.
PREDICTORS = {
    "layers": "a model of layers",
    "pauli": "a `PauliReadout`",
    "network": "a model with a `stride`",
    "reupload": "a re-uploading model",
    "qnode": "a QNode",
    "vote": "a plan that votes",
    "averages": "a plan that averages",
    "trained": "a trained plan",
    "samples": "a QNode's plan",
}
# Kinds of data. Every other kind of input or label allows all that the predictor does.
DATA = {
    "targets": "real-valued targets",
    "target states": "target states",
    "shadows": "classical shadows",
    "classical": "`Dataset.from_inputs`",
    "several labels": "several labels for a sample",
}


class Use(NamedTuple):
    """Something to do with a predictor.

    Attributes:
        title: What the manual and the refusals call it.
        call: How to ask for it.
        gaps: Why not, for each kind that rules it out.
        instead: Other uses. A refusal names those that are open, or else the hold-out bound.
        exempt: Kinds of predictor that have it whatever the data.
    """

    title: str
    call: str
    gaps: Mapping[str, str]
    instead: tuple[str, ...] = ()
    exempt: tuple[str, ...] = ()

    def gap(self, kinds: Collection[str]) -> str | None:
        """The first of these kinds that rules it out."""
        is_exempt = any(kind in kinds for kind in self.exempt)
        return None if is_exempt else next((kind for kind in self.gaps if kind in kinds), None)


_NOT_FIXED = dict.fromkeys(("reupload", "qnode"), "its circuit changes with each sample")
_PLANS = ("vote", "averages", "trained", "samples")
_HAS_CIRCUITS = dict.fromkeys(_PLANS, "it has its own, in `plan.circuits`")
_NO_LAYERS = dict.fromkeys(_PLANS, "it is for layers")
_ROUND_FIRST = dict.fromkeys(_PLANS, "round the model before you make its plan")
_TRAINED = {"trained": "it adds up scores that no model gave"}
_NO_CLASSES = dict.fromkeys(("targets", "target states"), "it is for classes")
_MEASURED = {"shadows": "they are measurements already"}
_ON_A_DEVICE = _NO_CLASSES | _MEASURED
_QNODES = ("qnode", "samples")
_UNROUNDED = dict.fromkeys(_QNODES, "only its rounded parameters have a certificate")
_UNDER_NOISE = _ON_A_DEVICE | {
    "reupload": _NOT_FIXED["reupload"],
    "network": "the circuit of a chain is too wide to simulate",
}

USES = {
    "predict": Use("prediction", "model.predict(data)", {}),
    "holdout": Use("the hold-out bound", "holdout_bound(model, test)", {}),
    "certificate": Use(
        "a certificate of the model as it is",
        "certify(model, data)",
        _UNROUNDED | _TRAINED | {"targets": _NO_CLASSES["targets"]},
        ("rounded", "holdout"),
    ),
    "pac-bayes": Use(
        "the PAC-Bayes certificate",
        "certify(model, data)",
        _NOT_FIXED | _NO_CLASSES | _TRAINED | {"samples": _UNROUNDED["samples"]},
        ("layerwise certificate", "rounded", "holdout"),
    ),
    "rounded": Use(
        "the certificate of rounded parameters",
        "certify(quantise(model, data), data)",
        _ROUND_FIRST | {"target states": "a channel is certified as it is, by `certify`"},
        ("holdout",),
    ),
    "layerwise certificate": Use(
        "the layer-wise certificate",
        "layerwise_certificate(model, data)",
        _NO_CLASSES | _NO_LAYERS,
        ("pac-bayes", "rounded", "holdout"),
    ),
    "layerwise objective": Use(
        "training on the layer-wise certificate",
        'fit(model, data, "layerwise")',
        _NO_CLASSES | _NO_LAYERS | {"qnode": "its layers are found only once it is trained"},
        ("layerwise certificate",),
    ),
    "layerwise": Use(
        "the paper's layer-wise bound",
        'compare_bounds(model, data).layerwise["ptm"]',
        _NO_CLASSES | {"shadows": "it is for states"} | _NO_LAYERS,
        ("pac-bayes", "holdout"),
    ),
    "shots": Use(
        "the hold-out bound at finite shots",
        "holdout_bound(model, test, shots=100)",
        _ON_A_DEVICE,
        ("holdout",),
        _QNODES,
    ),
    "noise": Use(
        "the hold-out bound under noise",
        "holdout_bound(model, test, shots=100, noise=noise)",
        _UNDER_NOISE,
        ("shots", "holdout"),
        _QNODES,
    ),
    "certified shots": Use(
        "a certificate at finite shots",
        "certify(model, data, shots=100)",
        _NOT_FIXED | _ON_A_DEVICE | _TRAINED | _UNROUNDED,
        ("rounded shots", "shots", "pac-bayes"),
    ),
    "certified noise": Use(
        "a certificate under noise",
        "certify(model, data, shots=100, noise=noise)",
        _UNDER_NOISE
        | _TRAINED
        | _UNROUNDED
        | dict.fromkeys(("pauli", "averages"), "noise biases its averages"),
        ("rounded noise", "noise", "pac-bayes"),
    ),
    "rounded shots": Use(
        "the certificate of rounded parameters at finite shots",
        "certify(quantise(model, data), data, shots=100)",
        _ON_A_DEVICE | _ROUND_FIRST,
        ("shots", "rounded"),
        ("qnode",),
    ),
    "rounded noise": Use(
        "the certificate of rounded parameters under noise",
        "certify(quantise(model, data), data, shots=100, noise=noise)",
        _UNDER_NOISE | _ROUND_FIRST,
        ("noise", "rounded"),
        ("qnode",),
    ),
    "effects": Use(
        "a matrix of the effects",
        "model.effects()",
        _NOT_FIXED | _HAS_CIRCUITS,
        ("sample circuit",),
    ),
    "circuit": Use(
        "one circuit for all samples",
        'to_pennylane(model, "gates")',
        _NOT_FIXED | _HAS_CIRCUITS,
        ("sample circuit",),
    ),
    "sample circuit": Use(
        "the circuit of one sample",
        'to_pennylane(model, "gates", input=x)',
        dict.fromkeys(("layers", "pauli", "network"), "it takes a state on its `input_wires`")
        | _HAS_CIRCUITS,
        ("circuit",),
    ),
    "plan": Use(
        "a plan for a device",
        "measurement_plan(model, 100)",
        {"reupload": _NOT_FIXED["reupload"]} | _NO_CLASSES | _HAS_CIRCUITS,
        ("circuit", "sample circuit"),
    ),
    "pauli plan": Use(
        "a plan that averages Pauli strings",
        "measurement_plan(model, 100)",
        _NOT_FIXED
        | _NO_CLASSES
        | _HAS_CIRCUITS
        | dict.fromkeys(("layers", "network"), "its effects hold every string"),
        ("plan", "circuit", "sample circuit"),
    ),
}

# The pairs of a predictor and a kind of input that do not combine at all.
_NO_STATES = (
    "`Dataset.from_inputs` holds no quantum states, so it serves only a model from `from_qnode`. "
    'For layers, encode the inputs with `Dataset.from_features(X, y, encoding="angle")`.'
)
_ONE_LABEL = (
    "Only a model from `from_qnode` gives several labels for a sample. For one-hot rows, pass "
    "`labels.argmax(axis=1)`."
)
_NO_OUTPUT = "Only a model of layers puts out a state. Train one with `learn(data, symmetry)`."
MISMATCHES = {
    **{(kind, "target states"): _NO_OUTPUT for kind in ("qnode", *_PLANS)},
    ("target states", "shadows"): "A channel takes states, and classical shadows hold none.",
    **{(kind, "classical"): _NO_STATES for kind in PREDICTORS if kind not in _QNODES},
    **{(kind, "several labels"): _ONE_LABEL for kind in PREDICTORS if kind not in _QNODES},
    ("qnode", "shadows"): (
        "Classical shadows are records of measurements, and hold no states to give a QNode. "
        "Make its gates a layer, with `Model([CircuitLayer(qfunc, params, wires)])`."
    ),
}


def obstacle(use: str, kinds: Collection[str]) -> str | None:
    """Why a predictor and data of these kinds have no such use, and what works instead."""
    title, _, gaps, instead, _ = USES[use]
    if (kind := USES[use].gap(kinds)) is None:
        return None
    refusal = f"{title[0].upper()}{title[1:]} does not cover {(PREDICTORS | DATA)[kind]}"
    works = [USES[other] for other in instead if USES[other].gap(kinds) is None]
    remedies = [f" For {other.title}, call `{other.call}`." for other in works or [USES["holdout"]]]
    return f"{refusal}: {gaps[kind]}.{''.join(remedies)}"


def mismatch(kinds: Collection[str]) -> str | None:
    """Why a predictor does not take this kind of input, and what works instead."""
    return next((why for pair, why in MISMATCHES.items() if set(pair) <= set(kinds)), None)
