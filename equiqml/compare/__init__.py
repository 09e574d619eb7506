"""The main job: an equivariant model against a general one."""

from equiqml.compare._compare import ModelComparison, compare_models, compressed_model
from equiqml.compare._compare_folder import check_comparison_folder, require_same_problem
from equiqml.compare._models import equivariant_model
from equiqml.compare._tasks import built_in_problem, chosen_problem

__all__ = [
    "ModelComparison",
    "built_in_problem",
    "check_comparison_folder",
    "chosen_problem",
    "compare_models",
    "compressed_model",
    "equivariant_model",
    "require_same_problem",
]
