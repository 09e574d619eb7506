"""When two numbers count as equal. `groups`, which stands alone, has its own."""

# Zero, but for the last few bits of numbers of order 1.
NEGLIGIBLE = 1e-13
# Left by a few operations in double precision.
ROUNDING = 1e-12
# Left by a long computation in double precision.
ACCUMULATED = 1e-9
# Left by a decomposition of a large matrix, or by a circuit synthesised from one.
DECOMPOSED = 1e-8
# By which input in single precision may miss a norm or an identity.
SINGLE_PRECISION = 1e-5
