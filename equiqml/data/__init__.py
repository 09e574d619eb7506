"""`Dataset`, kinds of input, encodings and audits of a sample."""

from equiqml.data._class_list import delta_after_classes
from equiqml.data._columns import column_places, is_index_name, name_key, refuse_counter
from equiqml.data._compact import reversed_wires
from equiqml.data._dataset import Dataset
from equiqml.data._described import described_inputs
from equiqml.data._encodings import (
    ENCODINGS,
    FEATURE_ENCODINGS,
    amplitude_encode,
    angle_encode,
    check_features,
    graph_encode,
)
from equiqml.data._fingerprints import Fingerprints, distinct
from equiqml.data._graph_states import GraphStates
from equiqml.data._inputs import AbstractInputs, ClassicalInputs, DenseStates, as_inputs
from equiqml.data._labels import Names, check_names, class_key, list_names, recode
from equiqml.data._product import encode_features
from equiqml.data._rows import RowError, detached
from equiqml.data._schema import Schema
from equiqml.data._split import (
    checked_unlabelled,
    fresh_rows,
    independent,
    split,
    split_rows,
    stale_in_split,
    without_copies,
)
from equiqml.data._symmetry_check import warn_if_labels_contradict, warn_if_labels_move
from equiqml.data._windows import Window

__all__ = [
    "ENCODINGS",
    "FEATURE_ENCODINGS",
    "AbstractInputs",
    "ClassicalInputs",
    "Dataset",
    "DenseStates",
    "Fingerprints",
    "GraphStates",
    "Names",
    "RowError",
    "Schema",
    "Window",
    "amplitude_encode",
    "angle_encode",
    "as_inputs",
    "check_features",
    "check_names",
    "checked_unlabelled",
    "class_key",
    "column_places",
    "delta_after_classes",
    "described_inputs",
    "detached",
    "distinct",
    "encode_features",
    "fresh_rows",
    "graph_encode",
    "independent",
    "is_index_name",
    "list_names",
    "name_key",
    "recode",
    "refuse_counter",
    "reversed_wires",
    "split",
    "split_rows",
    "stale_in_split",
    "warn_if_labels_contradict",
    "warn_if_labels_move",
    "without_copies",
]
