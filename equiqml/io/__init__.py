"""Users' data files, and model files."""

from equiqml.io._counts import certify_counts, holds_counts, predict_counts
from equiqml.io._files import graph_sizes, read_dataset, read_inputs, read_samples
from equiqml.io._model_file import load, model_files, model_from_bytes, model_to_bytes, save
from equiqml.io._npz import write_dataset
from equiqml.io._programs import as_plan, export_saved

__all__ = [
    "as_plan",
    "certify_counts",
    "export_saved",
    "graph_sizes",
    "holds_counts",
    "load",
    "model_files",
    "model_from_bytes",
    "model_to_bytes",
    "predict_counts",
    "read_dataset",
    "read_inputs",
    "read_samples",
    "save",
    "write_dataset",
]
