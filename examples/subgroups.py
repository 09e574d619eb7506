"""What each step of trivial ⊂ C_n ⊂ D_n ⊂ S_n is worth to the bounds, as the samples grow."""

import matplotlib.pyplot as plt

import equiqml as eq


def main(vertices=6, sizes=(100, 300, 1000, 3000), steps=500):
    trivial = eq.Group(["I" * vertices], name="trivial")
    chain = [trivial, eq.cyclic(vertices), eq.dihedral(vertices), eq.symmetric(vertices)]
    samples = [eq.datasets.graph_connectivity(vertices, samples=size) for size in sizes]

    figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    certificates = {}
    for colour, group in enumerate(chain):
        model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))])
        fitted = [(eq.fit(model, data, "layerwise", steps=steps), data) for data in samples]
        bounds = [eq.layerwise_certificate(*pair) for pair in fitted]
        certificates[group.name] = [bound.risk for bound in bounds]
        print(bounds[-1])

        left.semilogx(sizes, certificates[group.name], f"C{colour}o-", label=group.name)
        ptm = [eq.layerwise_certificate(*pair, "ptm").risk for pair in fitted]
        right.semilogx(sizes, ptm, f"C{colour}o-")

    for axes, formalism in [(left, "equivariant"), (right, "PTM")]:
        axes.axhspan(0.5, 1, color="tab:red", alpha=0.08, label="vacuous")
        axes.set(xlabel="samples N", ylim=(0, 1.03), title=f"Layer-wise certificate, {formalism}")
    left.legend()
    figure.savefig("subgroups.png")
    return certificates


if __name__ == "__main__":
    main()
