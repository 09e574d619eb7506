"""Samples, each with its class, its real-valued target or its target state."""

import copy
import functools
import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from equiqml._core import check_choice, check_interval, frozen
from equiqml.data._columns import (
    column_places,
    feature_columns,
    frame_names,
    name_key,
    refuse_totals,
)
from equiqml.data._dicke import DickeStates
from equiqml.data._encodings import ENCODINGS, FEATURE_ENCODINGS, check_features
from equiqml.data._graph_states import GraphStates
from equiqml.data._inputs import AbstractInputs, ClassicalInputs, DenseStates, as_inputs
from equiqml.data._labels import (
    ClassNames,
    Coded,
    Names,
    check_class_names,
    check_names,
    class_key,
    code_labels,
    list_names,
    recode,
    refuse_stray_classes,
)
from equiqml.data._mps import MatrixProductStates
from equiqml.data._product import ProductStates, encode_features
from equiqml.data._rows import is_reordered, numeric_rows
from equiqml.data._shadows import Shadows
from equiqml.data._states import checked_target_states
from groups import DataWarning, warn


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Dataset:
    """N quantum states, each with its class, its real-valued target or its target state.

    Args:
        states: State vectors (N, d) or density matrices (N, d, d), with d a power of two. They
            are checked and copied, and rounding errors up to 1e-5 are normalised away.
        labels: (N,), or (N, L) for several labels. Class numbers 0, 1, 2, …, or else words,
            booleans or other whole numbers, such as −1, 0, 1, which are numbered in sorted order.
        targets: In place of `labels`, real numbers of any shape, (N, ...).
        target_states: In place of either, the pure state (N, d_out) that a channel should put out.
            A matrix Π with eigenvalues from 0 to 1, (N, d_out, d_out), asks for a high Tr[Π φ(ρ)].
        features: The classical data (N, F) behind the states, for models that upload it again.
        encoding: What made the states: "angle", "amplitude" or "graph".
        class_names: The name of each class, in the order of the class numbers. Without it, a
            class of one row in a large sample, or one in two spellings, is refused as a slip.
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
    target_states: Any
    features: np.ndarray | None
    encoding: str | None
    class_names: ClassNames
    feature_names: Names
    # Whether the list of classes was read off the sample, and so may lack some.
    classes_found: bool = field(default=False, init=False)
    # For "edge" and "node", the pairs of a label and its angle that a folder was read with.
    angle_tables: tuple[tuple[str, tuple], ...] = field(default=(), init=False)
    # A field, so that `dataclasses.replace` works, but built only on request.
    states: np.ndarray = property(lambda self: self.inputs.dense())  # type: ignore[assignment]  # noqa: RUF009

    def __init__(
        self,
        states: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        target_states: Any = None,
        features: Any = None,
        encoding: str | None = None,
        class_names: Iterable[Any] | None = None,
        feature_names: Iterable[str] | None = None,
    ) -> None:
        samples = self.of_samples(states, features, encoding, feature_names)
        _warn_if_misaligned(features, targets if labels is None else labels)
        vars(self).update(vars(samples.with_answers(labels, targets, class_names, target_states)))

    @classmethod
    def from_inputs(
        cls,
        inputs: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        class_names: Iterable[Any] | None = None,
        columns: Iterable[str] | None = None,
    ) -> Self:
        """Classical samples of any shape, (N, ...), for a QNode that encodes them itself.

        Of a DataFrame it takes the `columns`, as `from_features` does.

        >>> eq.Dataset.from_inputs(np.zeros((5, 3, 3)), targets=np.arange(5))
        Dataset(5 inputs of shape (3, 3), real targets)
        """
        answers = targets if labels is None else labels
        inputs = feature_columns(inputs, columns, answers)
        _warn_if_misaligned(inputs, answers)
        names: dict[str, Any] = {"class_names": class_names, "feature_names": frame_names(inputs)}
        return cls(ClassicalInputs.checked(inputs), labels, targets=targets, **names)

    @classmethod
    def from_features(
        cls,
        features: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        target_states: Any = None,
        class_names: Iterable[Any] | None = None,
        encoding: str,
        feature_names: Iterable[str] | None = None,
        columns: Iterable[str] | None = None,
    ) -> Self:
        """Encode a real table of shape (N, F); `encoding` is "angle" or "amplitude".

        `columns` picks and orders the columns of a DataFrame. Without it all are features, and one
        that counts the rows or holds the labels is refused.

        >>> eq.Dataset.from_features([[1, 2, 3], [3, 2, 1]], [0, 1], encoding="amplitude")
        Dataset(2 state vectors on 2 qubits, 2 classes)
        """
        features = feature_columns(features, columns, targets if labels is None else labels)
        return cls(
            encode_features(features, check_choice("encoding", encoding, FEATURE_ENCODINGS)),
            labels,
            targets=targets,
            target_states=target_states,
            features=features,
            encoding=encoding,
            class_names=class_names,
            feature_names=feature_names,
        )

    @classmethod
    def from_graphs(
        cls,
        graphs: Iterable[Any],
        labels: Any = None,
        *,
        targets: Any = None,
        target_states: Any = None,
        class_names: Iterable[Any] | None = None,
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
        return cls(
            inputs,
            labels,
            targets=targets,
            target_states=target_states,
            class_names=class_names,
            encoding="graph",
        )

    @classmethod
    def from_bloch(
        cls,
        vectors: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        target_states: Any = None,
        class_names: Any = None,
    ) -> Self:
        """Product states from Bloch vectors (N, n, 3). A vector shorter than 1 is a mixed qubit.

        >>> eq.Dataset.from_bloch(np.full((2, 100, 3), 0.5), [0, 1])
        Dataset(2 product states on 100 qubits, 2 classes)
        """
        return cls(
            ProductStates.checked(vectors),
            labels,
            targets=targets,
            target_states=target_states,
            class_names=class_names,
        )

    @classmethod
    def from_dicke(
        cls,
        amplitudes: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        target_states: Any = None,
        class_names: Any = None,
    ) -> Self:
        """Symmetric states (N, n + 1). Entry k is the amplitude of the Dicke state with k ones.

        >>> eq.Dataset.from_dicke([[0, 1, 0], [1, 0, 0]], [0, 1]).states.round(2)
        array([[0.  , 0.71, 0.71, 0.  ],
               [1.  , 0.  , 0.  , 0.  ]])
        """
        return cls(
            DickeStates.checked(amplitudes),
            labels,
            targets=targets,
            target_states=target_states,
            class_names=class_names,
        )

    @classmethod
    def from_mps(
        cls,
        tensors: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        target_states: Any = None,
        class_names: Any = None,
    ) -> Self:
        """Matrix-product states of norm 1, in any gauge: for each sample, n arrays (χ, 2, χ').

        The bonds at the two ends have size 1, or are left out as in `qml.MPSPrep`. A sample may
        also be quimb's `MatrixProductState` or TeNPy's `MPS`, in which spin up is |0⟩.

        >>> zeros = [np.array([1, 0]).reshape(1, 2, 1)] * 50
        >>> eq.Dataset.from_mps([zeros], targets=[0.5])
        Dataset(1 matrix-product states on 50 qubits, real targets)
        """
        return cls(
            MatrixProductStates.checked(tensors),
            labels,
            targets=targets,
            target_states=target_states,
            class_names=class_names,
        )

    @classmethod
    def from_shadows(
        cls,
        bits: Any,
        recipes: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        class_names: Any = None,
    ) -> Self:
        """Classical shadows, twice (N, snapshots, n), as `qml.classical_shadow` gives them.

        `recipes` holds 0, 1, 2 for X, Y, Z, each drawn uniformly, and `bits` the outcomes.

        >>> eq.Dataset.from_shadows(np.zeros((2, 5, 8)), np.ones((2, 5, 8)), [0, 1])
        Dataset(2 shadows of 5 snapshots on 8 qubits, 2 classes)
        """
        return cls(Shadows.checked(bits, recipes), labels, targets=targets, class_names=class_names)

    @property
    def qubits(self) -> int:
        """The number of qubits of each state."""
        return self.inputs.qubits

    @property
    def answers(self) -> np.ndarray:
        """The labels, the targets or the target states, whichever there are."""
        answers = self.labels if self.targets is None else self.targets
        return self.target_states if answers is None else answers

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
        if self.labels is not None:
            digest.update(self.labels.tobytes())
        if self.targets is not None:
            digest.update(b"targets" + (self.targets + 0.0).tobytes())
        if self.target_states is not None:
            digest.update(b"target states" + (self.target_states + 0.0).tobytes())
        return digest.hexdigest()

    def with_class_names(self, names: Iterable[Any] | None) -> Self:
        """The same samples, with the classes numbered in the order of `names`.

        Classes are matched by name, in any letter case, and one without a name by its number.
        With `names=None`, names like "3" become that class number.
        """
        names = check_class_names(names)
        if names == self.class_names and not self.classes_found:
            return self
        if self.labels is None:
            raise ValueError("The data has real-valued `targets`, and so no classes to name.")
        return self._replace(**Coded(recode(self.labels, self.class_names, names), names)._asdict())

    def with_inputs(self, inputs: AbstractInputs) -> Self:
        """The same rows, held in another form."""
        return self._replace(inputs=inputs)

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: Any) -> Self:
        """The samples that a number, a slice, a list of numbers or a mask picks."""
        rows = np.atleast_1d(np.arange(len(self))[index])
        if rows.ndim != 1 or rows.size == 0:
            raise ValueError("The index must pick a list of at least one sample.")
        columns = {
            name: getattr(self, name) for name in ("labels", "targets", "target_states", "features")
        }
        return self._replace(
            inputs=self.inputs[index if isinstance(index, slice) else rows],
            **{name: frozen(array[rows]) for name, array in columns.items() if array is not None},
        )

    def __repr__(self) -> str:
        answers = "no labels" if self.targets is None else "real targets"
        if self.target_states is not None:
            answers = f"target states on {self.target_states.shape[1].bit_length() - 1} qubits"
        if self.labels is not None:
            several = f"{self.labels.shape[1]} labels of " if self.labels.ndim > 1 else ""
            answers = f"{several}{self.classes} classes"
        return f"Dataset({self.inputs}, {answers})"

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "states" in state:  # an earlier release's pickle
            state["inputs"] = DenseStates(frozen(state.pop("states")))
        state = {"targets": None, "target_states": None} | state
        state["class_names"] = check_class_names(state["class_names"])
        # Pickled and copied arrays come back writable.
        vars(self).update(
            {k: frozen(v) if isinstance(v, np.ndarray) else v for k, v in state.items()}
        )

    # The rest serves the other packages, and is no part of the public interface.

    @classmethod
    def of_samples(
        cls,
        states: Any,
        features: Any = None,
        encoding: str | None = None,
        feature_names: Iterable[str] | None = None,
        angle_tables: tuple[tuple[str, tuple], ...] = (),
    ) -> Self:
        """Samples with neither labels nor targets, which a model can check and predict."""
        data, inputs = object.__new__(cls), as_inputs(states)
        columns = _column_names(features, check_names("feature_names", feature_names))
        vars(data).update(
            inputs=inputs,
            labels=None,
            targets=None,
            target_states=None,
            features=None if features is None else _features_of(features, len(inputs), columns),
            encoding=None if encoding is None else check_choice("encoding", encoding, ENCODINGS),
            class_names=None,
            feature_names=columns,
            angle_tables=angle_tables,
        )
        return data

    def with_answers(
        self, labels: Any, targets: Any = None, class_names: Any = None, target_states: Any = None
    ) -> Self:
        """The same samples with these labels, targets or target states."""
        if sum(answers is not None for answers in (labels, targets, target_states)) != 1:
            raise TypeError(
                "A Dataset needs either `labels`, for classes, or `targets`, for real values, or "
                "`target_states`, for a channel. "
                "To predict without them, pass the array of samples itself, or for states without "
                "vectors any labels, since `predict` and `unlabelled` do not read them."
            )
        fields = dict.fromkeys(("labels", "targets", "target_states", "class_names"))
        if labels is not None:
            fields |= code_labels(labels, len(self), class_names)._asdict()
        elif class_names is not None:
            raise ValueError("`class_names` belongs to `labels`, but `targets` have no classes.")
        elif targets is not None:
            fields["targets"] = _checked_targets(targets, len(self))
        else:
            fields["target_states"] = checked_target_states(target_states, len(self))
        data = self._replace(**fields)
        data.refuse_totals()
        return data

    def with_found_classes(self) -> Self:
        """The same data, once it is known that a file's labels alone gave its list of classes."""
        names = self.class_names
        if self.classes > 2 or names is not None:
            refuse_stray_classes(self.labels, names)
        return self._replace(classes_found=names is not None)

    def require_two_classes(self) -> None:
        """Refuse training data in which every sample has the same label."""
        if self.labels is None:
            return
        first = int(self.labels.flat[0])
        if (self.labels == first).all():
            name = self.class_names[first] if self.class_names else first
            raise ValueError(
                f"The data holds a single class: all {len(self)} rows have the label {name!r}. "
                "Training needs at least two classes."
            )

    def checked_scale(self, scale: float | None) -> float | None:
        """The scale of the clipped loss, which targets need and classes do not have."""
        if self.targets is None and scale is not None:
            raise ValueError("`scale` belongs to real-valued `targets`, but the data has none.")
        if self.targets is not None and scale is None:
            raise ValueError(
                "With real-valued targets, bounds are on the mean of min(1, (residual / scale)²). "
                "Pass `scale`, the residual that counts as a total miss, chosen without looking at "
                "the data."
            )
        return None if scale is None else check_interval("scale", scale, 0, np.inf)

    def refuse_totals(self) -> None:
        """Refuse a last row that sums up the others, unless its class shows it to be a sample."""
        if self.labels is not None and (self.labels[:-1] == self.labels[-1:]).any():
            return
        numbers = self.features
        if numbers is None and self.feature_names and isinstance(self.inputs, ClassicalInputs):
            numbers = self.inputs.values()
        parts = [
            part.reshape(len(self), -1) for part in (numbers, self.targets) if part is not None
        ]
        if parts and not any(map(np.iscomplexobj, parts)):
            refuse_totals(
                "targets" if numbers is None else "features", np.hstack(parts, dtype=float)
            )

    def numbered_for(self, classes: int | None, *, training: bool = False) -> Self:
        """The data as a model of so many classes reads it, if that has no names of its own.

        Training may leave a class unused. A model from elsewhere needs to know which is which.
        """
        if self.labels is None or classes is None:
            return self
        names = self.class_names
        if names is None:
            present = np.unique(self.labels)
            fills_model = len(present) == classes < self.classes
            return (
                self.with_class_names(present)._replace(classes_found=True) if fills_model else self
            )
        if not self.classes_found or len(names) >= classes:
            return self
        if all((name if training else class_key(name)) in range(classes) for name in names):
            return self.with_class_names(None)
        if training:
            return self.with_class_names(names)
        raise ValueError(
            f"The model has {classes} classes, but the labels show only {list_names(names)}, so "
            "their numbers are unknown. Name all classes, in the model's order, with `class_names`."
        )

    def _replace(self, **checked_fields: Any) -> Self:
        changed = copy.copy(self)
        vars(changed).pop("digest", None)
        vars(changed).update(checked_fields)
        return changed


def in_columns(samples: Any, names: Names) -> Any:
    """A DataFrame or a `Dataset` with the columns `names`, in order. Anything else as it is."""
    is_dataset = isinstance(samples, Dataset)
    own = samples.feature_names if is_dataset else frame_names(samples)
    if not names or not own or [*map(name_key, own)] == [*map(name_key, names)]:
        return samples
    if not is_dataset:
        return feature_columns(samples, names, None)
    if not isinstance(samples.inputs, ClassicalInputs):
        raise ValueError(
            f"The model was trained on data with feature_names = {names!r}, but this data has "
            f"{own!r}. Read or encode it with `columns=model.schema.feature_names`, or if they are "
            "the same columns, rename them."
        )
    table = samples.inputs.values()[:, column_places(names, own, "the data")]
    return samples._replace(inputs=ClassicalInputs.checked(table), feature_names=names)


def _checked_targets(targets: Any, samples: int) -> np.ndarray:
    array = numeric_rows("targets", targets, least_axes=1)
    if len(array) != samples or np.iscomplexobj(array):
        raise ValueError(
            f"`targets` must be real, of shape ({samples},) or ({samples}, ...), but has shape "
            f"{array.shape} and dtype {array.dtype}."
        )
    return frozen(array[:, 0] if array.shape[1:] == (1,) else array)


def _column_names(features: Any, given: Names) -> Names:
    if (own := frame_names(features)) is None:
        return given
    if given is not None and is_reordered(given, own):
        warn(
            "`feature_names` renames the columns of `features`, and does not reorder them. "
            "To reorder them, pass features[list(feature_names)].",
            DataWarning,
        )
    return own if given is None else given


def _warn_if_misaligned(features: Any, labels: Any) -> None:
    if (
        hasattr(features, "iloc")
        and hasattr(labels, "iloc")
        and is_reordered(features.index, labels.index)
    ):
        warn(
            "`features` and `labels` are paired by position, but their indices are in different "
            "orders. To pair them by index, pass labels.loc[features.index].",
            DataWarning,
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
