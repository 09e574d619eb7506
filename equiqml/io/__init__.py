"""Users' data files, and model files."""

from equiqml.io._files import graph_sizes, read_dataset, read_inputs, read_samples
from equiqml.io._model_file import load, model_from_bytes, model_to_bytes, save
from equiqml.io._npz import write_dataset

__all__ = [
    "graph_sizes",
    "load",
    "model_from_bytes",
    "model_to_bytes",
    "read_dataset",
    "read_inputs",
    "read_samples",
    "save",
    "write_dataset",
]
