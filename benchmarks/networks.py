"""Networks on DMRG ground states of 64 sites, beside their rivals. Needs TeNPy.

python benchmarks/networks.py heisenberg|cluster|lengths [FOLDER]

The ground states are kept in FOLDER, by default ~/.cache/equiqml-dmrg, so that DMRG runs once.
"""

import resource
import sys
import time
from pathlib import Path

import numpy as np
from _chains import BOND, disguised, ground_states

import equiqml as eq
from equiqml._core import rounded_up

SITES = 64
CELLS = {"heisenberg": eq.su2(2), "cluster": eq.Group(["XI", "IX"])}
# The seeds of the Hamiltonians, and the number of samples.
TRAINING, TESTING = (range(20), 1000), (range(20, 30), 400)


def samples(task: str, seeds: range, count: int, folder: Path) -> tuple[list, np.ndarray]:
    states, rng = ground_states(task, SITES, seeds, folder), np.random.default_rng(seeds.stop)
    picks = rng.integers(len(seeds), size=count)
    return [disguised(states[pick], task, rng) for pick in picks], np.array(seeds)[picks] % 2


def compare(task: str, folder: Path) -> None:
    cell, alone = CELLS[task], eq.cyclic(1).trivial(6)
    routes = {
        "`equivariant_qcnn(cell)`": {"model": eq.equivariant_qcnn(cell)},
        "one equivariant layer, `learn(data, cell)`": {"symmetry": cell},
        "`PauliReadout`, weight 2": {"model": eq.Model([eq.PauliReadout(alone, 2)], stride=2)},
        "`PauliReadout`, weight 3": {"model": eq.Model([eq.PauliReadout(alone, 3)], stride=2)},
        "general channels, `equivariant_qcnn(None)`": {"model": eq.equivariant_qcnn(None)},
    }
    tensors, labels = samples(task, *TRAINING, folder)
    start, test = time.process_time(), None
    data = eq.Dataset.from_mps(tensors, labels)
    for name, route in routes.items():
        result = eq.learn(data, progress=False, **route)
        seconds = time.process_time() - start
        if test is None:  # Only the first row pays for reading the tensors and for their keys.
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            print(
                f"{result.bound}\nThat took {seconds:.0f} s, and {peak:.2f} GiB with the tensors.\n"
            )
            print("| model | parameters | bound | test error | CPU time (s) |\n" + "|---" * 5 + "|")
            del tensors
            test = eq.Dataset.from_mps(*samples(task, *TESTING, folder))
        error, bound = result.model.losses(test).mean(), rounded_up(result.bound.risk)
        print(
            f"| {name} | {result.model.parameter_count} | {bound} | {error:.4f} | {seconds:.0f} |"
        )
        start = time.process_time()


def lengths(count: int = 12) -> None:
    """From the tensors to a hold-out bound, on random chains. Training does not see the length."""
    network, rng = eq.equivariant_qcnn(eq.su2(2)), np.random.default_rng(0)
    print("| sites | CPU time for a chain (ms) |\n|---|---|")
    for sites in (16, 64, 128, 256):
        shape = count, sites, 2 * BOND, 2 * BOND
        rows = np.linalg.qr(rng.normal(size=shape).view(complex))[0].mT
        chains = [list(chain.reshape(sites, BOND, 2, BOND)) for chain in rows]
        for chain in chains:
            chain[0] = chain[0][:1]
            chain[-1] = chain[-1][..., :1]
            chain[-1] = chain[-1] / _norm(chain)
        start = time.process_time()
        eq.holdout_bound(network, eq.Dataset.from_mps(chains, np.arange(count) % 2))
        print(f"| {sites} | {1000 * (time.process_time() - start) / count:.0f} |")


def _norm(chain: list[np.ndarray]) -> float:
    carried = np.ones((1, 1))
    for site in chain:
        carried = np.einsum("ab,asc,bsd->cd", carried, site, site.conj(), optimize=True)
    return carried.real.item() ** 0.5


if __name__ == "__main__":
    if sys.argv[1] == "lengths":
        lengths()
    else:
        kept = Path(sys.argv[2]) if sys.argv[2:] else Path.home() / ".cache/equiqml-dmrg"
        kept.mkdir(parents=True, exist_ok=True)
        compare(sys.argv[1], kept)
