"""Point clouds on a large register: do the points lie around a rod, or around a disc?

Each point is the Bloch vector of one qubit. The order of the points carries no meaning, so the
model is invariant under every permutation of the wires, and needs no state vector. Given the
invariant features, it is a linear model that a classical computer evaluates.
"""

import math

import equiqml as eq


def main(points=50, samples=2000, steps=1000, tilt=math.pi / 4):
    # For your own clouds: eq.Dataset.from_bloch(vectors, labels), with vectors (N, points, 3).
    train = eq.datasets.rod_or_disc(points, samples=samples, seed=0, tilt=tilt)
    test = eq.datasets.rod_or_disc(points, samples=samples // 2, seed=1, tilt=tilt)
    # Other clouds, whose labels are not used, shape the noise of the certificate.
    others = eq.datasets.rod_or_disc(points, samples=samples // 4, seed=2, tilt=tilt)

    group = eq.symmetric(points)
    model = eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))])
    model = eq.fit(model, train, unlabelled=others, steps=steps)
    report = eq.compare_bounds(model, train, test, unlabelled=others)
    print(report)
    return report


if __name__ == "__main__":
    main()
