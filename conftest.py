import gc
import os

# Set before NumPy and JAX start. Two workers share the cores, and idle BLAS threads would spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Compiling takes longer than most tests run, so XLA uses its older code generator and does not
# optimise. `.ci/wheel` runs with its defaults.
os.environ.setdefault(
    "XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=0"
)
os.environ.setdefault("JAX_INCLUDE_FULL_TRACEBACKS_IN_LOCATIONS", "false")
# Broadcasting between ranks hides mistaken shapes, and users may forbid it too.
os.environ.setdefault("JAX_NUMPY_RANK_PROMOTION", "raise")

import numpy as np
import pytest

import equiqml as eq

# Tracing makes millions of short-lived objects, and collecting them often slows the tests.
gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(np=np, eq=eq)
