"""When two numbers count as equal."""

# Entries this small are rounding error, and would hide a matrix's block structure.
NEGLIGIBLE = 1e-13
# Left by a few operations in double precision.
ROUNDING = 1e-12
# Left by a long computation, in double and in single precision.
ACCUMULATED = 1e-9
ACCUMULATED_SINGLE = 1e-5
# The least error of a matrix that was rounded to single precision.
SINGLE_PRECISION = 2.0**-25
# By which a matrix may miss an identity, such as U†U = I or a commutation relation. Single
# precision passes, and entries rounded to a few decimals do not.
MAX_DEFECT = 1e-6
# A larger difference always counts, however imprecise the generators are.
MAX_NOISE = 1e-2
# A graph's weight this far below the largest is zero, as cos(π/2) is.
ZERO_WEIGHT = 1e-14
# An eigenvalue this close to exp(ikθ) has the frequency k.
SAME_FREQUENCY = 1e-4
# A generous cut between candidates and the rest, where what passes is refined or checked after.
COARSE = 1e-3
