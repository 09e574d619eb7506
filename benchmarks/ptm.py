"""The Pauli transfer matrix of a random channel, against Qiskit: python benchmarks/ptm.py"""

import timeit
from collections.abc import Callable, Iterator

import numpy as np
from qiskit import quantum_info

from equiqml import Channel

RANK = 8


def seconds(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, number=1, repeat=7))


def timings(qubits: int) -> Iterator[tuple[str, float, float]]:
    """What is converted, our time and Qiskit's."""
    kraus = quantum_info.Kraus(quantum_info.random_quantum_channel(2**qubits, rank=RANK, seed=0))
    choi, dims = quantum_info.Choi(kraus), (2**qubits, 2**qubits)
    np.testing.assert_allclose(
        Channel.from_kraus(kraus.data).ptm, quantum_info.PTM(kraus).data, atol=1e-12
    )
    yield (
        f"{RANK} Kraus operators, with our checks",
        seconds(lambda: Channel.from_kraus(kraus.data).ptm),
        seconds(lambda: quantum_info.PTM(kraus)),
    )
    # A channel keeps its PTM, so each timing takes a new one.
    channels = [Channel.from_choi(choi.data, dims) for _ in range(7)]
    theirs = seconds(lambda: quantum_info.PTM(choi))
    yield "Choi matrix", seconds(lambda: channels.pop().ptm), theirs
    checked = seconds(lambda: Channel.from_choi(choi.data, dims).ptm)
    yield "Choi matrix, with our checks", checked, theirs


def main() -> None:
    print("| qubits | from | equiqml (ms) | Qiskit (ms) | ratio |")
    print("|---|---|---|---|---|")
    for qubits in (3, 4, 5):
        for source, ours, theirs in timings(qubits):
            times = f"{1e3 * ours:.2f} | {1e3 * theirs:.2f}"
            print(f"| {qubits} | {source} | {times} | {theirs / ours:.1f}× |")
    print("\nQiskit does not check that a map is completely positive and trace preserving.")


if __name__ == "__main__":
    main()
