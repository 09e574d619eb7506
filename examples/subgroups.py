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
        reports = [eq.compare_bounds(eq.fit(model, data, steps=steps), data) for data in samples]
        certificates[group.name] = [report.certificate.risk for report in reports]
        print(*(report.certificate for report in reports), sep="\n")

        left.semilogx(sizes, certificates[group.name], f"C{colour}o-", label=group.name)
        for formalism, style in [("equivariant", "o-"), ("ptm", "x:")]:
            printed = [report.layerwise[formalism].printed for report in reports]
            right.loglog(sizes, printed, f"C{colour}{style}", label=f"{group.name}, {formalism}")

    left.axhspan(0.5, 1, color="tab:red", alpha=0.08, label="vacuous")
    left.set(xlabel="samples N", title="Certificate")
    right.set(xlabel="samples N", title="Layer-wise bounds as printed (vacuous)")
    left.legend()
    right.legend(fontsize=8)
    figure.savefig("subgroups.png")
    return certificates


if __name__ == "__main__":
    main()
