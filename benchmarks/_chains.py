"""Ground states of two spin chains by TeNPy's DMRG, and samples that symmetric gates disguise."""

from pathlib import Path
from typing import Any

import numpy as np

BOND = 16
X = np.array([[0, 1], [1, 0]])
SWAP = np.eye(4)[[0, 2, 1, 3]]
# Commuting involutions G. A gate is the product of the exp(itG), each at a uniform angle.
GATES = {
    "heisenberg": [SWAP],
    "cluster": [np.kron(X, np.eye(2)), np.kron(np.eye(2), X), np.kron(X, X)],
}


def ground_state(terms: list[tuple[float, str, int]], sites: int, start: list[str]) -> Any:
    """Of Σ strength · (Pauli word from a site on), as a TeNPy MPS."""
    from tenpy.algorithms import dmrg
    from tenpy.models import Chain, CouplingModel, MPOModel
    from tenpy.networks import MPS, SpinHalfSite

    lattice = Chain(sites, SpinHalfSite(conserve=None), bc="open", bc_MPS="finite")
    couplings = CouplingModel(lattice)
    for strength, word, site in terms:
        # XX + YY is written with real matrices, which keeps the state real.
        names = [{"+": "Sp", "-": "Sm"}.get(letter, f"Sigma{letter.lower()}") for letter in word]
        couplings.add_local_term(strength, [(name, (site + k, 0)) for k, name in enumerate(names)])
    state = MPS.from_product_state(lattice.mps_sites(), start, unit_cell_width=sites)
    options = {"trunc_params": {"chi_max": BOND}, "max_sweeps": 4, "max_trunc_err": 1e-2}
    dmrg.run(state, MPOModel(lattice, couplings.calc_H_MPO()), options | {"max_E_err": 1e-6})
    return state


def heisenberg(sites: int, label: int, rng: np.random.Generator) -> Any:
    """H = Σ (1 + (−1)ⁱ δ) σ_i · σ_{i+1}, with 0.1 ≤ |δ| ≤ 1. The class is the sign of δ."""
    delta = (1 - 2 * label) * rng.uniform(0.1, 1)
    words = {"+-": 2, "-+": 2, "ZZ": 1}
    bonds = [1 + (-1) ** i * delta for i in range(sites - 1)]
    terms = [(bond * c, word, i) for i, bond in enumerate(bonds) for word, c in words.items()]
    return ground_state(terms, sites, ["up", "down"] * (sites // 2))


def cluster(sites: int, label: int, rng: np.random.Generator) -> Any:
    """H = −Σ (ZXZ + h₁ X + h₂ XX), with h₁ ≤ 2 and |h₂| ≤ 0.4. Class 0 has string order."""
    while True:
        # Only a guess at the phase, to waste few runs. The string order decides.
        h1, h2 = rng.uniform(0, 2), rng.uniform(-0.4, 0.4)
        if (1 - 2 * label) * (1 - h1 - 1.6 * h2) < 0.1:
            continue
        words = {"ZXZ": -1, "X": -h1, "XX": -h2}
        terms = [(c, word, i) for word, c in words.items() for i in range(sites + 1 - len(word))]
        state = ground_state(terms, sites, ["up"] * sites)
        first, last = sites // 4, 3 * sites // 4
        string = [("Sigmaz", first), *(("Sigmax", i) for i in range(first + 1, last, 2))]
        order = abs(state.expectation_value_term([*string, ("Sigmaz", last)]))
        if (order > 0.3, order < 0.01)[label]:
            return state


def ground_states(task: str, sites: int, seeds: range, folder: Path) -> list[list[np.ndarray]]:
    """Right-canonical tensors (left, physical, right). The class is the parity of the seed."""
    chains = []
    for seed in seeds:
        if not (path := folder / f"{task}-{sites}-{seed}.npz").exists():
            make = {"heisenberg": heisenberg, "cluster": cluster}[task]
            state = make(sites, seed % 2, np.random.default_rng(seed))
            tensors = [state.get_B(i).transpose(["vL", "p", "vR"]) for i in range(sites)]
            np.savez(path, *(tensor.to_ndarray() for tensor in tensors))
        with np.load(path) as arrays:
            chains.append(list(arrays.values()))
    return chains


def disguised(chain: list[np.ndarray], task: str, rng: np.random.Generator) -> list[np.ndarray]:
    """The state after random symmetric gates on the even bonds and then on the odd ones."""
    sites = list(chain)
    for parity in (0, 1):
        for i in range(len(sites) - 1):
            pair = np.tensordot(sites[i], sites[i + 1], 1)
            left, right = len(pair), pair.shape[3]
            pair = pair.reshape(left, 4, right)
            for generator in GATES[task] if i % 2 == parity else ():
                angle = rng.uniform(0, np.pi)
                pair = np.cos(angle) * pair + 1j * np.sin(angle) * (generator @ pair)
            pair = pair.reshape(2 * left, 2 * right)
            kept = np.linalg.eigh(pair @ pair.conj().T)[1][:, -min(BOND, 2 * right) :]
            rest = kept.conj().T @ pair
            sites[i] = kept.reshape(left, 2, -1)
            sites[i + 1] = (rest / np.linalg.norm(rest)).reshape(-1, 2, right)
        # Mirrored, the chain is right-canonical again. Every gate is its own mirror image in law.
        sites = [site.T.copy() for site in reversed(sites)]
    return sites
