"""`optimal_channel` against cvxpy with SCS on the whole Choi matrix, in CPU seconds.

    uv run --group cvxpy python benchmarks/optimal_channel.py [--large]

SCS gets the twirled objective for free, in real numbers where it is real. `--large` adds the
purification of 12 copies under SU(2)·S12, whose Choi matrix has side 8192.
"""

import functools
import sys
import time
from collections.abc import Callable
from typing import Any

import cvxpy
import numpy as np
from threadpoolctl import threadpool_limits

import equiqml as eq
from groups import decompose_layer, resized

ZERO = np.array([1.0, 0])
ACCURACY, RUNS = 1e-8, 5


def kron(factors: list[np.ndarray]) -> np.ndarray:
    return functools.reduce(np.kron, factors)


def clone(n: int, m: int) -> eq.Dataset:
    """The mean fidelity of one of m copies, made from n."""
    wires = [[np.diag(ZERO) if k == wire else np.eye(2) for k in range(m)] for wire in range(m)]
    return eq.Dataset([kron([ZERO] * n)], target_states=[sum(map(kron, wires)) / m])


def purify(n: int) -> eq.Dataset:
    return eq.Dataset.from_bloch([[[0, 0, 0.6]] * n], target_states=[ZERO])


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - start


def with_scs(
    data: eq.Dataset, rep_in: eq.Representation, rep_out: eq.Representation
) -> tuple[float, float]:
    state, target = (
        a if a.ndim == 2 else np.outer(a, a.conj()) for a in (data.states[0], data.target_states[0])
    )
    omega = rep_in.conj().tensor(rep_out).twirl(np.kron(state.T, target))
    assert abs(omega.imag).max() < 1e-12
    choi = cvxpy.Variable(omega.shape, PSD=True)
    marginal = cvxpy.partial_trace(choi, (rep_in.dim, rep_out.dim), axis=1)
    objective = cvxpy.Maximize(cvxpy.sum(cvxpy.multiply(omega.real, choi)))
    problem = cvxpy.Problem(objective, [marginal == np.eye(rep_in.dim)])
    return timed(problem.solve, solver="SCS", eps=ACCURACY, time_limit_secs=600)


def row(name: str, make: Callable[[], eq.Dataset], group: eq.Group, peer: bool = True) -> None:
    rep_in = group.natural()
    rep_out = resized(rep_in, make().target_states.shape[1].bit_length() - 1)
    irreps, decomposing = timed(decompose_layer, rep_in, rep_out)
    options = {"tolerance": ACCURACY}
    runs = [
        timed(eq.optimal_channel, make(), rep_in, **options) for _ in range(RUNS if peer else 1)
    ]
    found, solving = runs[0][0], np.median([seconds for _, seconds in runs])
    text = f"{name:12} side {irreps.rep.dim:4}  fidelity {found.fidelity:.10f}"
    text += f"  decompose {decomposing:.3f}  solve {solving:.4f}"
    if peer:
        value, seconds = with_scs(make(), rep_in, rep_out)
        text += f"  SCS {seconds:.2f}, off by {value - found.fidelity:.0e}"
        text += (
            f"  ratio {seconds / solving:.0f}, or {seconds / (solving + decomposing):.0f} in all"
        )
    print(text, flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        eq.optimal_channel(clone(1, 2), eq.su2(1))  # so that no row pays for the imports
        row("clone 2→4", lambda: clone(2, 4), eq.su2(2))
        row("purify 5", lambda: purify(5), eq.su2(5))
        row("clone 3→5", lambda: clone(3, 5), eq.su2(3))
        row("purify 7", lambda: purify(7), eq.su2(7))
        if "--large" in sys.argv:
            row("purify 12", lambda: purify(12), eq.su2(12) * eq.symmetric(12), peer=False)
