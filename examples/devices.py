"""Error against shots on graph connectivity, for the three ways to run a classifier on a device."""

from matplotlib.figure import Figure

import equiqml as eq


def main(vertices=8, samples=2000, budgets=(100, 1000, 10_000, 100_000), tests=20_000, steps=1000):
    data = eq.datasets.graph_connectivity(vertices, samples=samples, seed=0)
    test = eq.datasets.graph_connectivity(vertices, samples=tests, seed=1)
    train, held_out = data[: samples // 2], data[samples // 2 :]
    group = eq.symmetric(vertices)
    wires = group.natural()
    model = eq.fit(eq.Model([eq.EquivariantLayer(wires, group.trivial(1))]), data, steps=steps)
    routes = {
        "majority vote": lambda shots: eq.measurement_plan(model, shots),
        "Schur circuit": lambda shots: eq.fit_measurement(
            train, wires, shots=shots, method="schur"
        ),
        "no CNOTs, with noise": lambda shots: eq.fit_measurement(
            train, wires, shots=shots, depolarising=0.01, readout_error=0.02
        ),
    }
    figure, errors = Figure(figsize=(6.4, 4.2), layout="constrained"), {}
    axes = figure.subplots()
    for name, route in routes.items():
        plans = [route(shots) for shots in budgets]
        errors[name] = [(plan.predict(test) != test.labels).mean() for plan in plans]
        # The model's certificate needs no held-out data, so the model trained on all of it.
        risks = [
            (eq.certify(plan, data) if plan.model else eq.holdout_bound(plan, held_out)).risk
            for plan in plans
        ]
        cnots = max(plan.cost.cnots for plan in plans)
        for shots, error, risk in zip(budgets, errors[name], risks, strict=True):
            print(f"{name}, {cnots} CNOTs, {shots} shots: error {error:.4f}, bound {risk:.4f}")
        (line,) = axes.loglog(budgets, errors[name], "o-", label=f"{name} ({cnots:,} CNOTs)")
        axes.loglog(budgets, risks, "--", color=line.get_color())
    axes.set(xlabel="shots for each prediction", ylabel="test error (dashed: its guarantee)")
    axes.legend(loc="lower left")
    figure.savefig("shots.png", dpi=110)
    return errors


if __name__ == "__main__":
    main()
