"""What the kernels need to know of the processor."""

import os

import numpy as np
from llvmlite import binding

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
# How many doubles one register holds. LLVM splits a vector that is wider than the processor's.
WIDTH = 8 if binding.get_host_cpu_features().get("avx512f") else 4


def aligned_zeros(size: int) -> np.ndarray:
    """Memory that starts on a cache line, so that no vector lies on two."""
    spare = np.zeros(size + 8)
    start = -spare.ctypes.data // spare.itemsize % 8
    return spare[start : start + size]
