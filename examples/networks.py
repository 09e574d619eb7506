"""Tell the two phases of an alternating Heisenberg chain apart, from DMRG ground states.

The network trains on short chains, and is tested on longer ones with other couplings. Needs TeNPy.
"""

import numpy as np
from tenpy.algorithms import dmrg
from tenpy.models import SpinChain
from tenpy.networks import MPS

import equiqml as eq


def ground_state(sites: int, alternation: float) -> MPS:
    """Of H = Σ (1 + (−1)ⁱ δ) S_i · S_{i+1}."""
    bonds = 1 + alternation * (-1) ** np.arange(sites - 1)
    chain = SpinChain({"L": sites, "Jx": bonds, "Jy": bonds, "Jz": bonds, "conserve": "Sz"})
    state = MPS.from_lat_product_state(chain.lat, [["up"], ["down"]])
    # Nearly separate dimers have tiny Schmidt values, which would make the solver unstable.
    kept = {"chi_max": 16, "svd_min": 1e-8}
    dmrg.run(state, chain, {"trunc_params": kept, "max_sweeps": 3, "max_trunc_err": 0.01})
    return state


def chains(sites: int, samples: int, seed: int) -> eq.Dataset:
    rng = np.random.default_rng(seed)
    alternations = rng.choice([-1, 1], samples) * rng.uniform(0.1, 1, samples)
    labels = np.where(alternations > 0, "even bonds", "odd bonds")
    return eq.Dataset.from_mps([ground_state(sites, delta) for delta in alternations], labels)


def main(sites: int = 16, samples: int = 60, tests: int = 12, steps: int = 300) -> float:
    network = eq.equivariant_qcnn(eq.su2(2))
    result = eq.learn(chains(sites, samples, seed=0), model=network, steps=steps)
    print(result)
    error = float(result.model.losses(chains(4 * sites, tests, seed=1)).mean())
    print(
        f"It errs on {error:.0%} of {tests} new chains of {4 * sites} sites. No bound covers those."
    )
    return error


if __name__ == "__main__":
    main()
