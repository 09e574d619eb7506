import gc
import os

# Set before NumPy and JAX start. Two workers share the cores, and idle BLAS threads would spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# XLA's older code generator compiles in half the time. `.ci/wheel` runs the default one.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

import numpy as np
import pytest

import equiqml as eq

# Tracing makes millions of short-lived objects, and collecting them often slows the tests.
gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(np=np, eq=eq)
