"""The Schur circuit's size, and plans on Qiskit Aer: python -m benchmarks.devices [PART ...]"""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.stats

import equiqml as eq
from equiqml.devices._spin_measurement import Schur
from tests.circuits.qiskit_oracle import aer_counts, aer_noise
from tests.devices.test_plans import gate_noise


def invariant_model(qubits: int) -> eq.Model:
    group = eq.symmetric(qubits)
    return eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1), seed=0)])


def sizes() -> None:
    print("qubits, ancillas and CNOTs of the Schur plan, CNOTs of: spin only, gates, dynamic")
    for qubits in (4, 6, 8, 12, 20):
        model = invariant_model(qubits)
        plan = eq.measurement_plan(model, 1, method="schur").cost
        votes = [eq.circuit_cost(model, method).cnots for method in ("gates", "dynamic")]
        print(
            qubits,
            plan.wires - qubits,
            plan.cnots,
            Schur(qubits, []).circuits[0].cost.cnots,
            *votes,
        )
    model, state = invariant_model(8), scipy.stats.unitary_group.rvs(256, random_state=0)[0]
    from qiskit import qasm2, quantum_info

    circuit = qasm2.loads(eq.to_openqasm(model)).remove_final_measurements(inplace=False)
    start = quantum_info.Statevector(np.pad(state, (0, 2**circuit.num_qubits - 256)))
    found = start.reverse_qargs().evolve(circuit).probabilities([0])
    print(f"Qiskit differs at 8 qubits by {abs(found - model.probabilities([state])[0]).max():.0e}")


def on_aer(draw: Callable[..., eq.Dataset], group: eq.Group, fresh: int, **options: Any) -> None:
    """Train on 1000 samples, bound on 1000, and let Aer classify `fresh` more."""
    data, test, large = (
        draw(samples=2000, seed=0),
        draw(samples=fresh, seed=2),
        draw(samples=20_000, seed=1),
    )
    start = time.process_time()
    plan = eq.fit_measurement(data[:1000], group.natural(), **options)
    seconds = time.process_time() - start
    rates = {"one_qubit": options.get("depolarising"), "readout": options.get("readout_error")}
    records = aer_counts(plan, test.states, aer_noise(**rates) if any(rates.values()) else None)
    labels = np.array(test.class_names or range(plan.classes))[test.labels]
    wrong = [plan.decide(each, bit_order="qiskit") for each in records] != labels
    print(
        f"{group.name}, {plan.classes} classes, {plan.size}, trained in {seconds:.0f} CPU-s: "
        f"simulated error {eq.holdout_bound(plan, large).errors / len(large):.4f}, "
        f"Aer {wrong.sum()} of {fresh}, bound {eq.holdout_bound(plan, data[1000:]).risk:.4f}"
    )


NOISE = {"depolarising": 0.01, "readout_error": 0.02}


def local() -> None:
    for shots, fresh in [(1000, 1000), (10_000, 400)]:
        on_aer(eq.datasets.graph_connectivity, eq.symmetric(8), fresh, shots=shots, **NOISE)


def ring() -> None:
    on_aer(eq.datasets.cluster_phases, eq.dihedral(6), 500, shots=1000, **NOISE)


def schur() -> None:
    on_aer(eq.datasets.graph_connectivity, eq.symmetric(8), 400, shots=1000, method="schur")


def vote(shots: int = 300, fresh: int = 400) -> None:
    """On 4 vertices, with a random permutation of the wires before each of Aer's shots."""
    data, held, test = (
        eq.datasets.graph_connectivity(4, samples=count, seed=seed)
        for seed, count in enumerate((2000, 2000, fresh))
    )
    model, rng = eq.fit(invariant_model(4), data), np.random.default_rng(0)
    plan = eq.measurement_plan(model, shots, twirl=eq.symmetric(4).natural())
    moved = [
        state.reshape(2, 2, 2, 2).transpose(rng.permutation(4)).ravel()
        for state in test.states
        for _ in range(shots)
    ]
    states, which, counts = np.unique(moved, axis=0, return_inverse=True, return_counts=True)
    for strength in (0.001, 0.005):
        bits = np.zeros(len(moved))
        for index, (state, count) in enumerate(zip(states, counts, strict=True)):
            aer = aer_noise(cnot=strength, readout=0.02)
            ((record,),) = aer_counts(plan, [state], aer, index, [int(count)])
            bits[which == index] = rng.permutation(count) < record.get("1", 0)
        right = (bits.reshape(fresh, shots) == test.labels[:, None]).mean(axis=1) > 0.5
        noise = gate_noise(0.75 * strength)
        print(
            f"{plan.size}, λ = {strength} after each CNOT: Aer {(~right).sum()} of {fresh}, "
            f"hold-out bound {eq.holdout_bound(plan, held, noise=noise).risk:.4f}, "
            f"certificate {eq.certify(plan, data, noise=noise).risk:.3f}, without the permutation "
            f"{eq.certify(model, data, symmetry=False, shots=shots, noise=noise).risk:.3f}"
        )


if __name__ == "__main__":
    for part in (sizes, local, ring, schur, vote):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
