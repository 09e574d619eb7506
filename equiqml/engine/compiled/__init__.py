"""The CPU back end: numba kernels, and the plans that they run."""
