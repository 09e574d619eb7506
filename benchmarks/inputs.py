"""Time and peak memory on inputs without state vectors, against the qubits n and the samples N.

python benchmarks/inputs.py                   # all three tables
python benchmarks/inputs.py features          # one of features, qubits and samples
python benchmarks/inputs.py clouds 100 2000   # one row of the last two: task, n and N
"""

import itertools
import resource
import subprocess
import sys
import time
import timeit

import numpy as np

import equiqml as eq

ROWS = {
    "qubits": [
        *(("clouds", qubits, 1000) for qubits in (25, 50, 100)),
        *(("graphs", qubits, 1000) for qubits in (16, 20)),
        *(("ring", qubits, 1000) for qubits in (25, 50, 100)),
    ],
    "samples": [
        *(("clouds", 25, samples) for samples in (4000, 16_000)),
        *(("ring", 50, samples) for samples in (4000, 16_000)),
    ],
}


def draw(task: str, qubits: int, samples: int) -> eq.Dataset:
    if task == "graphs":
        return eq.datasets.graph_connectivity(
            qubits, samples=samples, edge_probability=3.2 / qubits
        )
    if task == "clouds":
        return eq.datasets.rod_or_disc(qubits, samples=samples, tilt=np.pi / 4)
    if task == "lmg":
        return eq.datasets.lmg_phases(qubits, samples=samples)
    # Angles on a ring, where neighbours are correlated in class 1 alone.
    rng = np.random.default_rng(0)
    labels, noise = rng.integers(2, size=samples), rng.normal(size=(samples, qubits))
    angles = np.where(labels[:, None], (noise + np.roll(noise, 1, axis=1)) / 2**0.5, noise)
    return eq.Dataset.from_features(angles, labels, encoding="angle")


def features() -> None:
    """The spin blocks of one sample, beside the same blocks from its state vector."""
    print("\n| task | n | ms a sample | from the vector (ms) |\n|---|---|---|---|")
    sizes = {"clouds": (12, 20, 50, 100), "graphs": (12, 16, 20, 24), "lmg": (100,)}
    for task, qubits in ((name, n) for name in sizes for n in sizes[name]):
        data = draw(task, qubits, 20)
        routes = [data, eq.Dataset(data.states, data.labels)] if qubits <= 12 else [data]
        times = [min(timeit.repeat(one.inputs.spin_blocks, number=1, repeat=3)) for one in routes]
        cells = [*(f"{1000 * seconds / len(data):.3g}" for seconds in times), "–"][:2]
        print(f"| {task} | {qubits} | {' | '.join(cells)} |", flush=True)


def measure(task: str, qubits: int, samples: int) -> None:
    """Train one invariant layer and certify it. A ring takes a PauliReadout of weight 2."""
    data = draw(task, qubits, samples)
    times = [time.perf_counter()]
    if task == "ring":
        layer = eq.PauliReadout(eq.dihedral(qubits).natural(), 2)
    else:
        group = eq.symmetric(qubits)
        layer = eq.EquivariantLayer(group.natural(), group.trivial(1))
    model = eq.fit(eq.Model([layer]), data, progress=False)
    times.append(time.perf_counter())
    certificate = eq.certify(model, data)
    times.append(time.perf_counter())
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    spans = [f"{end - start:.1f}" for start, end in itertools.pairwise(times)]
    risk = f"{certificate.risk:.3f}" + " (vacuous)" * certificate.vacuous
    cells = [task, qubits, samples, *spans, f"{peak:.2f}", risk]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def table(name: str) -> None:
    header = "task | n | N | features and fit (s) | certify (s) | peak (GB) | certificate"
    print(f"\n| {header} |\n{'|---' * 7}|", flush=True)
    for row in ROWS[name]:
        # A process of its own, since peak memory never falls.
        subprocess.run([sys.executable, __file__, *map(str, row)], check=True)


if __name__ == "__main__":
    if len(sys.argv) > 2:
        measure(sys.argv[1], *map(int, sys.argv[2:]))
    else:
        for name in sys.argv[1:] or ["features", *ROWS]:
            features() if name == "features" else table(name)
