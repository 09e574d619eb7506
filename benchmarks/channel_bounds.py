"""What a symmetry buys when five noisy copies are purified, as means over draws of 2000 pairs.

uv run python -m benchmarks.channel_bounds
"""

import numpy as np

import equiqml as eq
from examples.purification import noisy_copies

DRAWS = 5
GROUPS = {"SU(2)·S5": eq.su2(5) * eq.symmetric(5), "SU(2)": eq.su2(5), "none": None}

if __name__ == "__main__":
    test = noisy_copies(20_000, seed=DRAWS)
    print("group, κ, test infidelity, by concentration, by signs, hold-out bound of learn")
    for name, group in GROUPS.items():
        rows = []
        for seed in range(DRAWS):
            data = noisy_copies(2000, seed)
            model = eq.optimal_channel(data, group, tolerance=1e-6).model
            found = eq.certify(model, data)
            bounds = found.by_concentration, found.by_signs, eq.learn(data, group).bound.risk
            rows.append([model.losses(test).mean(), *bounds])
        print(name, found.kappa, np.mean(rows, axis=0).round(3), flush=True)
