"""Training a QNode with `fit`, against PennyLane's default.qubit and TensorCircuit-NG.

All three take Adam steps on the same squared error, in float64 under jit: PennyLane with
broadcasting, TensorCircuit with vmap. `fit` runs in a new process with no compiled kernel on disk.
A peer's first fit is its compilation plus 200 times its step. Imports are not timed.
"""

import argparse
import functools
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
import pennylane as qml
from rich.console import Console
from rich.table import Table

import equiqml as eq

STEPS, RATE = 200, 0.02
PEER_STEPS, PEER_SECONDS = 50, 2


class Case(NamedTuple):
    """Each layer is a `Rot` on every wire and a ring of CNOTs, after RX(x) once or every time."""

    wires: int
    layers: int
    samples: int
    reuploads: bool

    def draw(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first weights, the inputs and the targets."""
        rng = np.random.default_rng(0)
        inputs = rng.uniform(-1, 1, (self.samples, self.wires))
        return rng.random((self.layers, self.wires, 3)), inputs, np.sin(inputs.sum(1)) / 2


class Timing(NamedTuple):
    """Seconds for the median step and for a first fit, and the first two losses."""

    step: float
    first_fit: float
    losses: list[float]


def qnode(case: Case) -> Any:
    wires = range(case.wires)

    @qml.qnode(qml.device("default.qubit", wires=wires))
    def circuit(x: Any, weights: Any) -> Any:
        for layer in range(case.layers):
            if case.reuploads or layer == 0:
                qml.AngleEmbedding(x, wires)
            qml.StronglyEntanglingLayers(weights[layer : layer + 1], wires)
        return qml.expval(qml.Z(0))

    return circuit


def tensorcircuit(case: Case) -> Callable[[Any, Any], Any]:
    import tensorcircuit as tc

    tc.set_backend("jax")
    tc.set_dtype("complex128")

    def circuit(x: Any, weights: Any) -> Any:
        c = tc.Circuit(case.wires)
        for layer in range(case.layers):
            for wire in range(case.wires):
                if case.reuploads or layer == 0:
                    c.rx(wire, theta=x[wire])
                for gate, angle in zip((c.rz, c.ry, c.rz), weights[layer, wire], strict=True):
                    gate(wire, theta=angle)
            for wire in range(case.wires):
                c.cnot(wire, (wire + 1) % case.wires)
        return c.expectation_ps(z=[0]).real

    return jax.vmap(circuit, (0, None))


def time_fit(case: Case) -> Timing:
    weights, inputs, targets = case.draw()
    fit, losses, ends = eq.fit, [], []

    def note(loss: float) -> None:
        losses.append(loss)
        ends.append(time.perf_counter())

    start = time.perf_counter()
    model = eq.from_qnode(qnode(case), {"weights": weights})
    data = eq.Dataset.from_inputs(inputs, targets=targets)
    fit(model, data, squared_error, steps=STEPS, learning_rate=RATE, progress=False, callback=note)
    return Timing(np.median(np.diff(ends)), time.perf_counter() - start, losses[:2])


def squared_error(predictions: Any, targets: Any) -> Any:
    return ((predictions - targets) ** 2).mean()


def time_peer(case: Case, outputs: Callable[[Any, Any], Any]) -> Timing:
    weights, inputs, targets = jax.device_put(case.draw())
    adam = optax.adam(RATE)

    @jax.jit
    def step(weights: Any, state: Any, inputs: Any) -> Any:
        loss, slope = jax.value_and_grad(lambda w: squared_error(outputs(inputs, w), targets))(
            weights
        )
        update, state = adam.update(slope, state)
        return weights + update, state, loss

    state, losses, ends = adam.init(weights), [], [time.perf_counter()]
    while len(losses) < 3 or (len(losses) < PEER_STEPS and ends[-1] - ends[1] < PEER_SECONDS):
        weights, state, loss = step(weights, state, inputs)
        losses.append(float(loss))
        ends.append(time.perf_counter())
    first, *later = np.diff(ends)
    return Timing(np.median(later), first + (STEPS - 1) * np.median(later), losses[:2])


def in_a_new_process(function: Callable[[], Timing]) -> Timing:
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = empty
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return pool.apply(function)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wires", type=int, nargs="+", default=[4, 7, 10, 14])
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--samples", type=int, default=100)
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    table = Table("wires", "re-uploads", "step (ms)", "ratio", "first fit (s)", "ratio")
    table.caption = "equiqml, default.qubit, TensorCircuit-NG; ratios to the faster peer"
    for wires in options.wires:
        for reuploads in (False, True):
            case = Case(wires, options.layers, options.samples, reuploads)
            ours = in_a_new_process(functools.partial(time_fit, case))
            peers = [time_peer(case, build(case)) for build in (qnode, tensorcircuit)]
            for peer in peers:
                np.testing.assert_allclose(ours.losses, peer.losses, rtol=1e-6)
            steps, fits, _ = zip(ours, *peers, strict=True)
            table.add_row(
                str(wires),
                "yes" if reuploads else "no",
                ", ".join(f"{1e3 * seconds:.2f}" for seconds in steps),
                f"{min(steps[1:]) / ours.step:.1f}×",
                ", ".join(f"{seconds:.1f}" for seconds in fits),
                f"{min(fits[1:]) / ours.first_fit:.1f}×",
            )
    Console(width=100).print(table)


if __name__ == "__main__":
    main()
