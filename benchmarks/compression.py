"""The compression certificate on 8-vertex connectivity, beside the same learner's hold-out bound.

Run it as `python benchmarks/compression.py [draws] [samples] [groups, such as S8,none]`.
"""

import sys
import time

import numpy as np

import equiqml as eq

GROUPS = {"S8": eq.symmetric, "D8": eq.dihedral, "C8": eq.cyclic, "none": None}
SETTINGS = {
    "no pre-training": {},
    "half": {"pretrain": 0.5},
    "hold-out of half": {"pretrain": 0.5, "max_picks": 0},
}


def main(draws: str = "10", samples: str = "2000", groups: str = "S8,D8,C8,none") -> None:
    test = eq.datasets.graph_connectivity(8, samples=20000, seed=1000)
    for name in groups.split(","):
        symmetry = GROUPS[name] and GROUPS[name](8).natural()
        for title, options in SETTINGS.items():
            rows = []
            for seed in range(int(draws)):
                data = eq.datasets.graph_connectivity(8, samples=int(samples), seed=seed)
                start = time.perf_counter()
                model = eq.pick_to_learn(data, symmetry, **options)
                seconds = time.perf_counter() - start
                rows.append(
                    (eq.certify(model, data).risk, np.mean(model.margins(test) <= 0), seconds)
                )
            risk, error, seconds = np.mean(rows, axis=0)
            print(
                f"{name}, {title}: {risk:.4f}, test error {error:.4f}, {seconds:.1f} s", flush=True
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
