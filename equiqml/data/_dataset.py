"""Samples, each with its class or its real-valued target."""

import copy
import functools
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from equiqml._core import check_choice
from equiqml.data._columns import is_index_name
from equiqml.data._dicke import DickeStates
from equiqml.data._encodings import ENCODINGS, FEATURE_ENCODINGS, check_features
from equiqml.data._graph_states import GraphStates
from equiqml.data._inputs import AbstractInputs, ClassicalInputs, DenseStates, as_inputs
from equiqml.data._labels import Names, check_names, code_labels, recode
from equiqml.data._mps import MatrixProductStates
from equiqml.data._product import ProductStates, encode_features
from equiqml.data._rows import frozen, is_reordered, numeric_rows
from equiqml.data._shadows import Shadows
from groups import warn


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Dataset:
    """N quantum states, each with its class or its real-valued target.

    Args:
        states: State vectors (N, d) or density matrices (N, d, d), with d a power of two. They
            are checked and copied, and rounding errors up to 1e-5 are normalised away.
        labels: Class numbers 0, 1, 2, …, or words, which are numbered in sorted order, or −1
            and 1, which become classes 0 and 1.
        targets: In place of `labels`, a real number (N,) or several (N, M) for each sample.
        features: The classical data (N, F) behind the states, for models that upload it again.
        encoding: What made the states: "angle", "amplitude" or "graph".
        class_names: The name of each class, in the order of the class numbers.
        feature_names: The name of each column of `features`; by default, a DataFrame's own.

    >>> data = eq.Dataset(np.eye(4), ["even", "odd", "odd", "even"])
    >>> data
    Dataset(4 state vectors on 2 qubits, 2 classes)
    >>> data[:2].labels, data.class_names
    (array([0, 1]), ('even', 'odd'))
    """

    inputs: AbstractInputs = field(init=False)
    labels: Any
    targets: Any
    features: np.ndarray | None
    encoding: str | None
    class_names: Names
    feature_names: Names
    # A field, so that `dataclasses.replace` works, but built only on request.
    states: np.ndarray = property(lambda self: self.inputs.dense())  # type: ignore[assignment]  # noqa: RUF009

    def __init__(
        self,
        states: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        features: Any = None,
        encoding: str | None = None,
        class_names: Iterable[str] | None = None,
        feature_names: Iterable[str] | None = None,
    ) -> None:
        inputs = as_inputs(states)
        if (labels is None) == (targets is None):
            raise TypeError(
                "A Dataset needs either `labels`, for classes, or `targets`, for real values. "
                "To predict without them, pass the array of samples itself, or for states without "
                "vectors any labels, since `predict` and `unlabelled` do not read them."
            )
        _warn_if_misaligned(features, targets if labels is None else labels)
        if targets is None:
            labels, names = code_labels(labels, len(inputs), class_names)
        elif class_names is None:
            targets, names = _checked_targets(targets, len(inputs)), None
        else:
            raise ValueError("`class_names` belongs to `labels`, but `targets` have no classes.")
        columns = _column_names(features, check_names("feature_names", feature_names))
        vars(self).update(
            inputs=inputs,
            labels=labels,
            targets=targets,
            features=None if features is None else _features_of(features, len(inputs), columns),
            encoding=None if encoding is None else check_choice("encoding", encoding, ENCODINGS),
            class_names=names,
            feature_names=columns,
        )

    @classmethod
    def from_inputs(cls, inputs: Any, labels: Any = None, *, targets: Any = None) -> Self:
        """Classical samples of any shape, (N, ...), for a QNode that encodes them itself.

        >>> eq.Dataset.from_inputs(np.zeros((5, 3, 3)), targets=np.arange(5))
        Dataset(5 inputs of shape (3, 3), real targets)
        """
        _warn_if_misaligned(inputs, targets if labels is None else labels)
        return cls(ClassicalInputs.checked(inputs), labels, targets=targets)

    @classmethod
    def from_features(
        cls,
        features: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        encoding: str,
        feature_names: Iterable[str] | None = None,
    ) -> Self:
        """Encode a real table of shape (N, F); `encoding` is "angle" or "amplitude".

        >>> eq.Dataset.from_features([[1, 2, 3], [3, 2, 1]], [0, 1], encoding="amplitude")
        Dataset(2 state vectors on 2 qubits, 2 classes)
        """
        return cls(
            encode_features(features, check_choice("encoding", encoding, FEATURE_ENCODINGS)),
            labels,
            targets=targets,
            features=features,
            encoding=encoding,
            feature_names=feature_names,
        )

    @classmethod
    def from_graphs(
        cls,
        graphs: Iterable[Any],
        labels: Any = None,
        *,
        targets: Any = None,
        pad_to: int | None = None,
        edge_angles: Any = None,
        node_angles: Any = None,
    ) -> Self:
        """Encode networkx graphs or adjacency matrices as graph states, one qubit per vertex.

        Vertex v starts in RY(α_v)|0⟩, and edge uv applies diag(1, 1, 1, exp(iθ_uv)). By default
        α = π/2 and θ = π, which gives Π CZ |+⟩ⁿ.

        Args:
            pad_to: For graphs of mixed sizes, the number of vertices to reach by adding isolated
                ones. Fix it before you see the data.
            edge_angles: θ, as the name of an edge attribute, or an (n, n) array for each graph.
            node_angles: α, as the name of a node attribute, or n numbers for each graph.

        >>> import networkx as nx
        >>> eq.Dataset.from_graphs([nx.path_graph(3), nx.cycle_graph(25)], [0, 1], pad_to=30)
        Dataset(2 graph states on 30 qubits, 2 classes)
        """
        inputs = GraphStates.checked(graphs, pad_to, edge_angles, node_angles)
        return cls(inputs, labels, targets=targets, encoding="graph")

    @classmethod
    def from_bloch(cls, vectors: Any, labels: Any = None, *, targets: Any = None) -> Self:
        """Product states from Bloch vectors (N, n, 3). A vector shorter than 1 is a mixed qubit.

        >>> eq.Dataset.from_bloch(np.full((2, 100, 3), 0.5), [0, 1])
        Dataset(2 product states on 100 qubits, 2 classes)
        """
        return cls(ProductStates.checked(vectors), labels, targets=targets)

    @classmethod
    def from_dicke(cls, amplitudes: Any, labels: Any = None, *, targets: Any = None) -> Self:
        """Symmetric states (N, n + 1). Entry k is the amplitude of the Dicke state with k ones.

        >>> eq.Dataset.from_dicke([[0, 1, 0], [1, 0, 0]], [0, 1]).states.round(2)
        array([[0.  , 0.71, 0.71, 0.  ],
               [1.  , 0.  , 0.  , 0.  ]])
        """
        return cls(DickeStates.checked(amplitudes), labels, targets=targets)

    @classmethod
    def from_mps(cls, tensors: Any, labels: Any = None, *, targets: Any = None) -> Self:
        """Matrix-product states of norm 1, in any gauge: for each sample, n arrays (χ, 2, χ').

        The bonds at the two ends have size 1, or are left out as in `qml.MPSPrep`.

        >>> zeros = [np.array([1, 0]).reshape(1, 2, 1)] * 50
        >>> eq.Dataset.from_mps([zeros], targets=[0.5])
        Dataset(1 matrix-product states on 50 qubits, real targets)
        """
        return cls(MatrixProductStates.checked(tensors), labels, targets=targets)

    @classmethod
    def from_shadows(
        cls, bits: Any, recipes: Any, labels: Any = None, *, targets: Any = None
    ) -> Self:
        """Classical shadows, twice (N, snapshots, n), as `qml.classical_shadow` gives them.

        `recipes` holds 0, 1, 2 for X, Y, Z, each drawn uniformly, and `bits` the outcomes.

        >>> eq.Dataset.from_shadows(np.zeros((2, 5, 8)), np.ones((2, 5, 8)), [0, 1])
        Dataset(2 shadows of 5 snapshots on 8 qubits, 2 classes)
        """
        return cls(Shadows.checked(bits, recipes), labels, targets=targets)

    @property
    def qubits(self) -> int:
        """The number of qubits of each state."""
        return self.inputs.qubits

    @property
    def answers(self) -> np.ndarray:
        """The labels or the targets, whichever there are."""
        return self.labels if self.targets is None else self.targets

    @property
    def classes(self) -> Any:
        """The number of class names, or else the largest label plus one. None for targets."""
        if self.labels is None:
            return None
        return len(self.class_names) if self.class_names else int(self.labels.max()) + 1

    @functools.cached_property
    def digest(self) -> str:
        """The SHA-256 of the samples and their labels or targets, in hexadecimal."""
        digest = hashlib.sha256()
        self.inputs.update_digest(digest)
        digest.update(self.labels.tobytes() if self.targets is None else b"targets")
        digest.update(b"" if self.targets is None else (self.targets + 0.0).tobytes())
        return digest.hexdigest()

    def with_class_names(self, names: Iterable[str] | None) -> Self:
        """The same samples, with the classes numbered in the order of `names`.

        Classes are matched by name, in any letter case, and one without a name by its number.
        With `names=None`, names like "3" become that class number.
        """
        names = check_names("class_names", names)
        if names == self.class_names:
            return self
        if self.labels is None:
            raise ValueError("The data has real-valued `targets`, and so no classes to name.")
        return self._replace(labels=recode(self.labels, self.class_names, names), class_names=names)

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: Any) -> Self:
        """The samples that a number, a slice, a list of numbers or a mask picks."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        if rows.ndim != 1 or rows.size == 0:
            raise ValueError("The index must pick a list of at least one sample.")
        columns = {"labels": self.labels, "targets": self.targets, "features": self.features}
        return self._replace(
            inputs=self.inputs[index if isinstance(index, slice) else rows],
            **{name: frozen(array[rows]) for name, array in columns.items() if array is not None},
        )

    def __repr__(self) -> str:
        answers = f"{self.classes} classes" if self.targets is None else "real targets"
        return f"Dataset({self.inputs}, {answers})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "states" in state:  # an earlier release's pickle
            state["inputs"] = DenseStates(frozen(state.pop("states")))
        state.setdefault("targets", None)
        # Pickled and copied arrays come back writable.
        vars(self).update(
            {k: frozen(v) if isinstance(v, np.ndarray) else v for k, v in state.items()}
        )

    def _replace(self, **checked_fields: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).pop("digest", None)
        vars(changed).update(checked_fields)
        return changed


def require_two_classes(data: Dataset) -> None:
    """Refuse training data in which every sample has the same label."""
    if data.labels is None:
        return
    first = int(data.labels[0])
    if (data.labels == first).all():
        name = data.class_names[first] if data.class_names else first
        raise ValueError(
            f"The data holds a single class: all {len(data)} rows have the label {name!r}. "
            "Training needs at least two classes."
        )


def _checked_targets(targets: Any, samples: int) -> np.ndarray:
    array = numeric_rows("targets", targets, least_axes=1)
    if len(array) != samples or array.ndim > 2 or np.iscomplexobj(array):
        raise ValueError(
            f"`targets` must be real, of shape ({samples},) or ({samples}, M), but has shape "
            f"{array.shape} and dtype {array.dtype}."
        )
    return frozen(array[:, 0] if array.shape[1:] == (1,) else array)


def _column_names(features: Any, given: Names) -> Names:
    own = list(getattr(features, "columns", ()))
    if not own or not all(isinstance(name, str) for name in own) or len(set(own)) < len(own):
        return given
    for name in filter(is_index_name, own):
        warn(f"Column {name!r} is a row index, but is used as a feature. Drop it from `features`.")
    if given is not None and is_reordered(given, own):
        warn(
            "`feature_names` renames the columns of `features`, and does not reorder them. "
            "To reorder them, pass features[list(feature_names)]."
        )
    return tuple(own) if given is None else given


def _warn_if_misaligned(features: Any, labels: Any) -> None:
    if (
        hasattr(features, "iloc")
        and hasattr(labels, "iloc")
        and is_reordered(features.index, labels.index)
    ):
        warn(
            "`features` and `labels` are paired by position, but their indices are in different "
            "orders. To pair them by index, pass labels.loc[features.index]."
        )


def _features_of(features: Any, samples: int, names: Names) -> np.ndarray:
    table = check_features(features)
    if len(table) != samples:
        raise ValueError(f"`features` has {len(table)} rows, but there are {samples} states.")
    if names is not None and len(names) != table.shape[1]:
        raise ValueError(
            f"`feature_names` has {len(names)} names, but `features` has {table.shape[1]} columns."
        )
    return frozen(table)
