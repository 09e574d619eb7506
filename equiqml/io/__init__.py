"""Users' data files, and model files."""

from equiqml.io._files import graph_sizes, read_dataset, read_inputs, read_samples
from equiqml.io._model_file import load, model_files, model_from_bytes, model_to_bytes, save
from equiqml.io._npz import write_dataset
from equiqml.io._programs import export_saved
from equiqml.io._saved import SavedModel

__all__ = [
    "SavedModel",
    "export_saved",
    "graph_sizes",
    "load",
    "model_files",
    "model_from_bytes",
    "model_to_bytes",
    "read_dataset",
    "read_inputs",
    "read_samples",
    "save",
    "write_dataset",
]
