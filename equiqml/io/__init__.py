"""Users' data files, and model files."""

from equiqml.io._files import DataFile, read_dataset, read_inputs
from equiqml.io._model_file import load, model_files, model_from_bytes, model_to_bytes, save
from equiqml.io._npz import write_dataset
from equiqml.io._programs import export_saved
from equiqml.io._saved import SavedModel

__all__ = [
    "DataFile",
    "SavedModel",
    "export_saved",
    "load",
    "model_files",
    "model_from_bytes",
    "model_to_bytes",
    "read_dataset",
    "read_inputs",
    "save",
    "write_dataset",
]
