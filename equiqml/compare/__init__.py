"""The main job: an equivariant model against a general one."""

from equiqml.compare._compare import ModelComparison, compare_models, equivariant_model
from equiqml.compare._compare_folder import check_comparison_folder, write_comparison
from equiqml.compare._tasks import TASKS, built_in_problem, problem_from_files, reading_options

__all__ = [
    "TASKS",
    "ModelComparison",
    "built_in_problem",
    "check_comparison_folder",
    "compare_models",
    "equivariant_model",
    "problem_from_files",
    "reading_options",
    "write_comparison",
]
