"""An equivariant model as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np

from equiqml._core import check_choice, check_count, check_interval
from equiqml.bounds import AbstractCertificate
from equiqml.data import FEATURE_ENCODINGS, Dataset, as_inputs
from equiqml.guarantees import certify
from equiqml.io import model_from_bytes, model_to_bytes
from equiqml.learners import default_model, learn, pick_to_learn
from equiqml.models import Model
from equiqml.training import fit
from groups import Group, ModelWarning, Representation, read_group, representation_of, warn

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "`equiqml.sklearn` needs scikit-learn. Install equiqml with its `sklearn` extra."
    ) from error

__all__ = ["EquivariantClassifier"]

_SYMMETRIES: dict[str, Any] = {"group": Group, "representation": Representation}
_UNREAD = {
    "compression": ("steps", "learning_rate"),
    "learn": ("steps", "learning_rate", "prior_fraction"),
}


class EquivariantClassifier(ClassifierMixin, BaseEstimator):
    """The layer that `equiqml.learn` would choose, trained and certified.

    Duplicated or augmented rows count once, or are refused. The certificate is void if an earlier
    step of a pipeline, such as a scaler, was fitted on the same samples.

    Args:
        group: A `Group`, a `Representation` or a name such as "S4". None trains a general channel.
        encoding: "amplitude" or "angle" for a table of features, or None if `X` holds states.
        objective: What training minimises, as in `equiqml.fit`; "compression", which learns with
            `equiqml.pick_to_learn`; or "learn", for `equiqml.learn` and its hold-out bound.
        prior_fraction: The share of the samples on which a prior is learned, or which
            "compression" pre-trains on.
        steps: The number of training steps.
        learning_rate: The first step size.
        delta: The failure probability of the certificate.
        random_state: A seed, a `RandomState` to draw one from, or None for NumPy's global one.

    Attributes:
        model_: The trained `Model`. It keeps the names of the columns, and predicts the labels.
        certificate_: Its `Certificate` on the training data.
        classes_: The distinct labels, sorted.
        n_features_in_: The number of features, or the dimension of the states.
    """

    def __init__(
        self,
        group: Group | Representation | str | None = None,
        *,
        encoding: str | None = "amplitude",
        objective: str = "certificate",
        prior_fraction: float = 0,
        steps: int = 1000,
        learning_rate: float = 0.02,
        delta: float = 0.05,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.group = group
        self.encoding = encoding
        self.objective = objective
        self.prior_fraction = prior_fraction
        self.steps = steps
        self.learning_rate = learning_rate
        self.delta = delta
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Train on features (N, F), or on states if `encoding` is None, and certify."""
        check_interval("delta", self.delta, 0, 1)
        states, features = self._states(X, reset=True)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        classes = np.unique(y)
        names = None if features is None else getattr(self, "feature_names_in_", None)
        data = Dataset(states, y, features=features, encoding=self.encoding, feature_names=names)
        data.require_two_classes()
        data = data.numbered_for(len(classes), training=True)  # The labels 1 and 2 are two classes.
        model = self._trained(data, self._seed())
        self.certificate_ = certify(model, data, delta=self.delta)
        self.model_, self.classes_ = model, classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest label of each sample, (N,)."""
        check_is_fitted(self, "model_")
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability that one shot gives each class, (N, K). It is not calibrated."""
        check_is_fitted(self, "model_")
        return self.model_.probabilities(self._states(X, reset=False)[0])

    def __getstate__(self) -> dict[str, Any]:
        """Records in place of objects, so that a pickle outlives the library's layout."""
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = model_to_bytes(state["model_"])
            state["certificate_"] = state["certificate_"].to_record()
        for name, kind in _SYMMETRIES.items():
            if isinstance(state["group"], kind):
                state |= {"group": state["group"].to_record(), "_group_kind": name}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if isinstance(state.get("model_"), bytes):  # earlier releases pickled the objects
            state["model_"] = model_from_bytes(state["model_"])
            state["certificate_"] = AbstractCertificate.from_record(state["certificate_"])
        if kind := state.pop("_group_kind", None):
            state["group"] = _SYMMETRIES[kind].from_record(state["group"])
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # It forgets each row's length and sign, and scikit-learn's test data needs both.
        tags.classifier_tags.poor_score = self.encoding == "amplitude"
        tags.input_tags.three_d_array = self.encoding is None
        return tags

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            return int(check_random_state(self.random_state).randint(2**31 - 1))
        return check_count("random_state", self.random_state, 0)

    def _states(self, X: Any, reset: bool) -> tuple[np.ndarray, np.ndarray | None]:
        """The states, and the features that they encode."""
        if self.encoding is None:  # scikit-learn's own checks refuse complex numbers.
            states = as_inputs(X).dense()
            named = X if hasattr(X, "columns") else states
            validate_data(self, named, reset=reset, skip_check_array=True)
            return states, None
        encode = FEATURE_ENCODINGS[check_choice("encoding", self.encoding, FEATURE_ENCODINGS)]
        features = validate_data(self, X, reset=reset, ensure_min_samples=2 if reset else 1)
        return encode(features), features

    def _trained(self, data: Dataset, seed: int) -> Model:
        rep = self._symmetry(data.qubits)
        for name in _UNREAD.get(self.objective, ()):
            if getattr(self, name) != getattr(EquivariantClassifier(), name):
                warn(f"`{name}` has no effect on the objective {self.objective!r}.", ModelWarning)
        if self.objective == "learn":
            return learn(data, rep, seed=seed).model
        if self.objective == "compression":
            pretrain = check_interval("prior_fraction", self.prior_fraction, 0, 1, "[)")
            return pick_to_learn(data, rep, pretrain=pretrain, seed=seed)
        # `delta` always serves the certificate, but only this objective trains for it.
        options: dict[str, Any] = {"delta": self.delta} if self.objective == "certificate" else {}
        return fit(
            default_model(data, rep, seed=seed),
            data,
            self.objective,
            prior_fraction=self.prior_fraction,
            steps=self.steps,
            learning_rate=self.learning_rate,
            seed=seed,
            progress=False,
            **options,
        )

    def _symmetry(self, qubits_in: int) -> Representation | None:
        group = read_group(self.group, qubits_in) if isinstance(self.group, str) else self.group
        if group is None:
            return None
        rep = representation_of(group, "group")
        if rep.qubits != qubits_in:
            raise ValueError(f"`group` acts on {rep.qubits} qubits, but `X` gives {qubits_in}.")
        return rep
