"""The compression certificate on 8-vertex connectivity, beside the same learner's hold-out bound.

python benchmarks/picking.py [DRAWS] [SAMPLES] [GROUPS, such as S8,none]
"""

import resource
import sys
import time

import numpy as np

import equiqml as eq

GROUPS = {"S8": eq.symmetric(8), "D8": eq.dihedral(8), "C8": eq.cyclic(8), "none": None}
SETTINGS = {
    "no pre-training": {},
    "half": {"pretrain": 0.5},
    "hold-out of half": {"pretrain": 0.5, "max_picks": 0},
}


def run(name: str, samples: int, seed: int, test: eq.Dataset, options: dict) -> list[float]:
    """The certificate, the test error and the seconds that training took."""
    data, group = eq.datasets.graph_connectivity(8, samples=samples, seed=seed), GROUPS[name]
    start = time.perf_counter()
    model = eq.pick_to_learn(data, group and group.natural(), **options)
    seconds = time.perf_counter() - start
    return [eq.certify(model, data).risk, float(model.losses(test).mean()), seconds]


def main(draws: str = "10", samples: str = "2000", groups: str = ",".join(GROUPS)) -> None:
    test = eq.datasets.graph_connectivity(8, samples=5000, seed=1000)
    print("| group | setting | certificate | test error | time (s) | peak so far (GB) |")
    print("|---|---|---|---|---|---|")
    for name in groups.split(","):
        for title, options in SETTINGS.items():
            rows = [run(name, int(samples), seed, test, options) for seed in range(int(draws))]
            risks, errors, seconds = np.transpose(rows)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
            cells = f"{risks.mean():.4f} ({risks.min():.4f} to {risks.max():.4f})"
            cells += f" | {errors.mean():.4f} | {seconds.mean():.1f} | {peak:.1f}"
            print(f"| {name} | {title} | {cells} |", flush=True)
    print(f"\nMeans over {draws} draws, and the certificate's range.")


if __name__ == "__main__":
    main(*sys.argv[1:])
