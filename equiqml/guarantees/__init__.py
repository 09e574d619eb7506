"""The two calls that bound the error of whatever predicts: `certify` and `holdout_bound`."""

from equiqml.guarantees._certify import certify
from equiqml.guarantees._holdout import holdout_bound

__all__ = ["certify", "holdout_bound"]
