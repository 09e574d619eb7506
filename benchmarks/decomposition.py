"""Time and peak memory of decompositions, each in a new process: python benchmarks/decomposition.py

The yardstick is one dense eigendecomposition of a matrix on the register, which any method that
ignores the generators' sparsity needs at least once.
"""

import multiprocessing
import resource
import time

import numpy as np

import groups

YARDSTICK_QUBITS = 10


def phase_flips(n: int) -> groups.Group:
    return groups.Group(["I" * w + "Z" + "I" * (n - 1 - w) for w in range(n)], name=f"Z2^{n}")


# The family, its qubits, and those of an invariant output (None for the register itself).
CASES = [
    (groups.symmetric, 6, None),
    (phase_flips, 6, None),
    (groups.symmetric, 8, None),
    *[(f, n, 2) for n in (10, 12) for f in (groups.symmetric, groups.dihedral, groups.cyclic)],
    (groups.u1, 12, 2),
    (groups.su2, 10, 2),
]


def measure(case: int) -> tuple[str, float, int, float]:
    """The layer's name, the seconds that it takes, its Ξ and the process's peak MiB."""
    family, qubits, qubits_out = CASES[case]
    start = time.perf_counter()
    group = family(qubits)
    output = group.natural() if qubits_out is None else group.trivial(qubits_out)
    layer = groups.decompose(group.natural().conj().tensor(output))
    _ = layer.couplings  # The table alone may come from a formula. These need the bases.
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{group.name} {qubits}→{output.qubits}", seconds, layer.commutant_dim, peak


def yardstick(qubits: int) -> float:
    matrix = np.random.default_rng(0).normal(size=(2**qubits, 2**qubits, 2)) @ [1, 1j]
    start = time.perf_counter()
    np.linalg.eigh(matrix)
    return time.perf_counter() - start


def main() -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        results = pool.map(measure, range(len(CASES)), chunksize=1)
    dense = yardstick(YARDSTICK_QUBITS)
    print("| layer | Ξ | seconds | peak MiB | time over one dense eigh |\n|---|---|---|---|---|")
    for (_, qubits, _), (name, seconds, parameters, peak) in zip(CASES, results, strict=True):
        ratio = f"{seconds / dense:.2f}×" if qubits == YARDSTICK_QUBITS else ""
        print(f"| {name} | {parameters} | {seconds:.3f} | {peak:.0f} | {ratio} |")
    print(f"\nZ2^6 6→6 takes {results[1][1] / results[0][1]:.1f} times as long as S6 6→6.")


if __name__ == "__main__":
    main()
