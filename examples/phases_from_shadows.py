"""Measured data: which phase is an Ising ring in, given only a classical shadow of its state?

Each sample is 500 snapshots of one ground state. The model is a `PauliReadout`, which is a linear
rule on estimates of a few Pauli strings. Its bounds hold for whatever device made the records, so
the second half repeats the job on one that misreads bits, and tells the model nothing of that.
"""

import numpy as np

import equiqml as eq


def misread(data, rng):
    """A device that reads 1 as 0 a tenth of the time."""
    bits = data.inputs.bits & (rng.random(data.inputs.bits.shape) > 0.1)
    return eq.Dataset.from_shadows(bits, data.inputs.recipes, data.labels)


def main(qubits=8, samples=1000, steps=1000):
    clean = [eq.datasets.ising_shadows(qubits, samples=samples, seed=seed) for seed in (0, 1)]
    rng, ring = np.random.default_rng(0), eq.dihedral(qubits)
    symmetries = {ring.name: ring.natural(), "none": ring.trivial(qubits)}
    print("| device | symmetry | learner | test error | certificate | hold-out bound |")
    print("|---" * 6 + "|")
    devices, results = {"ideal": clean, "faulty": [misread(data, rng) for data in clean]}, {}
    for device, (train, test) in devices.items():
        for name, rep in symmetries.items():
            models = {
                "fit": eq.fit(eq.Model([eq.PauliReadout(rep, 2)]), train, steps=steps),
                "pick_to_learn": eq.pick_to_learn(train, rep, max_weight=2),
            }
            for learner, model in models.items():
                risk, holdout = eq.certify(model, train).risk, eq.holdout_bound(model, test)
                error = holdout.errors / holdout.samples
                results[device, name, learner] = error, risk
                bounds = " | ".join(f"{np.ceil(1000 * r) / 1000:.3f}" for r in (risk, holdout.risk))
                print(f"| {device} | {name} | `{learner}` | {error:.3f} | {bounds} |")
    return results


if __name__ == "__main__":
    main()
