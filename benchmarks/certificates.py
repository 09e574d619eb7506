"""Every guarantee on the same 2000 graphs of 8 vertices under S8, as means over several draws.

python benchmarks/certificates.py [DRAWS]
"""

import sys
from collections.abc import Iterator

import numpy as np

import equiqml as eq
from equiqml._core import rounded_up

GROUP = eq.symmetric(8)


def graphs(samples: int, seed: int) -> eq.Dataset:
    return eq.datasets.graph_connectivity(8, samples=samples, seed=seed)


def guarantees(draw: int) -> Iterator[tuple[str, eq.Model, float]]:
    """The name of each guarantee, the model that was made for it, and its value."""
    data, rep = graphs(2000, draw), GROUP.natural()
    start = eq.Model([eq.EquivariantLayer(rep, GROUP.trivial(1), seed=draw)])

    def certified(name: str, model: eq.Model, **options: object) -> tuple[str, eq.Model, float]:
        return name, model, eq.certify(model, data, **options).risk

    yield certified("learn", eq.learn(data, rep).model)
    yield certified(
        "hold-out, same learner", eq.pick_to_learn(data, rep, pretrain=0.5, max_picks=0)
    )
    half = eq.fit(start, data[:1000], "logistic")
    yield "hold-out, after fit", half, eq.holdout_bound(half, data[1000:]).risk
    yield certified("compression, pre-trained", eq.pick_to_learn(data, rep, pretrain=0.5))
    yield certified("compression", eq.pick_to_learn(data, rep))
    yield certified("PAC-Bayes, learned prior", eq.fit(start, data, prior_fraction=0.5))
    others = graphs(5000, 2000 + draw).states
    shaped = eq.fit(start, data, unlabelled=others)
    yield certified("PAC-Bayes, shaped noise", shaped, unlabelled=others)
    plain = eq.fit(start, data)
    yield certified("PAC-Bayes", plain)
    yield certified("rounded parameters", eq.quantise(plain, data))
    yield "layer-wise, sound", plain, eq.compare_bounds(plain, data).layerwise["equivariant"].sound


def main(draws: int = 10) -> None:
    test = graphs(5000, 1000)
    rows: dict[str, list[tuple[float, float]]] = {}
    for draw in range(draws):
        for name, model, risk in guarantees(draw):
            rows.setdefault(name, []).append((risk, float(model.losses(test).mean())))
    print("| guarantee | mean | least | most | test error |")
    print("|---|---|---|---|---|")
    for name, runs in rows.items():
        risks, errors = np.transpose(runs)
        cells = " | ".join(rounded_up(x) for x in (risks.mean(), risks.min(), risks.max()))
        print(f"| {name} | {cells} | {errors.mean():.4f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
