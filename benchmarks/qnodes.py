"""A training step of a QNode in CPU time, against PennyLane, Catalyst and TensorCircuit-NG.

All take Adam steps on the same squared error in float64, and must agree on the first two losses.
Each runs in a process of its own, and they take turns, so that a busy machine slows them alike.
Catalyst pins another JAX, so `--catalyst` names the Python of an environment that has it.
"""

import argparse
import functools
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

RATE, FIRST_FIT_STEPS = 0.02, 200
ROUNDS, ROUND_SECONDS = 7, 0.1
Step = Callable[[], float]


FORMS = {
    "plain": "RX(x) on each wire, and then layers: a `Rot` on each wire and a ring of CNOTs",
    "re-uploading": "RX(x) before every layer, as in all the forms below",
    "diagonal": "ZZ(x_i x_j) on every pair too, as in an IQP encoding",
    "noisy": "each wire is depolarised after each layer, and the peer is `default.mixed`",
    "dressed": "a function with a trained tanh in front of the QNode, and one behind it",
    "forces": "a function that takes the QNode's gradient in x, so a step takes two derivatives",
    "forward": "the same by forward mode",
}


class Case(NamedTuple):
    wires: int
    layers: int
    samples: int
    form: str

    def draw(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The first weights, the inputs and the targets."""
        rng = np.random.default_rng(0)
        inputs = rng.uniform(-1, 1, (self.samples, self.wires))
        return rng.random((self.layers, self.wires, 3)), inputs, np.sin(inputs.sum(1)) / 2


def qnode(case: Case, device: str = "default.qubit", **options: Any) -> Any:
    """A function of one sample or of a batch."""
    wires, device = range(case.wires), "default.mixed" if case.form == "noisy" else device

    @qml.qnode(qml.device(device, wires=case.wires), **options)
    def circuit(x: Any, weights: Any) -> Any:
        for layer in range(case.layers):
            if case.form != "plain" or layer == 0:
                qml.AngleEmbedding(x, wires)
            for i, j in itertools.combinations(wires, 2) if case.form == "diagonal" else ():
                qml.IsingZZ(x[..., i] * x[..., j], [i, j])
            qml.StronglyEntanglingLayers(weights[layer : layer + 1], wires)
            for wire in wires if case.form == "noisy" else ():
                qml.DepolarizingChannel(0.01, wire)
        return qml.expval(qml.Z(0))

    def dressed(x: Any, weights: Any) -> Any:
        return jnp.tanh(circuit(jnp.tanh(weights[0, 0, 0] * x), weights))

    def forces(x: Any, weights: Any) -> Any:
        return jax.grad(lambda x: circuit(x, weights).sum())(x).sum(-1)

    def forward(x: Any, weights: Any) -> Any:
        return jax.jvp(lambda x: circuit(x, weights), (x,), (jnp.ones_like(x),))[1]

    return {"dressed": dressed, "forces": forces, "forward": forward}.get(case.form, circuit)


def squared_error(predictions: Any, targets: Any) -> Any:
    return ((predictions - targets) ** 2).mean()


def by_jax(outputs: Callable[[Any, Any], Any]) -> Any:
    return jax.value_and_grad(lambda w, x, y: squared_error(outputs(x, w), y))


def own_loop(case: Case, loss_and_slope: Any, jit: Any = jax.jit) -> Step:
    """Adam, as a user would write it."""
    weights, inputs, targets = jax.device_put(case.draw())
    state = [weights, 0 * weights, 0 * weights, jnp.ones(())]

    def update(weights: Any, mean: Any, square: Any, t: Any, x: Any, y: Any) -> Any:
        loss, slope = loss_and_slope(weights, x, y)
        mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
        move = mean / (1 - 0.9**t) / (jnp.sqrt(square / (1 - 0.999**t)) + 1e-8)
        return loss, weights - RATE * move, mean, square, t + 1

    compiled = jit(lambda *arrays: update(*arrays))  # `qjit` would read annotations as shapes

    def step() -> float:
        loss, *state[:] = jax.block_until_ready(compiled(*state, inputs, targets))
        return float(loss)

    return step


def model_outputs(case: Case, kernel: bool = True) -> Step:
    import equinox as eqx

    import equiqml as eq
    from equiqml.engine import _back_ends

    if not kernel:
        _back_ends.knows_xla = lambda: False
    model = eq.from_qnode(qnode(case), {"weights": case.draw()[0]})

    def outputs(x: Any, weights: Any) -> Any:
        return eqx.tree_at(lambda each: each.params["weights"], model, weights).outputs(x)

    return own_loop(case, by_jax(outputs))


def catalyst(case: Case) -> Step:
    """Lightning's adjoint method, in a loop over the samples inside `qjit`."""
    import catalyst

    circuit = qnode(case, "lightning.qubit", diff_method="adjoint")

    def loss_and_slope(weights: Any, inputs: Any, targets: Any) -> Any:
        one = catalyst.value_and_grad(circuit, argnums=1)
        outputs, slopes = catalyst.vmap(lambda x: one(x, weights))(inputs)
        errors = outputs - targets
        return (errors**2).mean(), jnp.tensordot(2 * errors / len(errors), slopes, 1)

    return own_loop(case, loss_and_slope, qml.qjit)


def tensorcircuit(case: Case) -> Step:
    import tensorcircuit as tc

    assert case.form in ("plain", "re-uploading"), "This peer has only the first two forms."
    tc.set_backend("jax")
    tc.set_dtype("complex128")

    def circuit(x: Any, weights: Any) -> Any:
        c = tc.Circuit(case.wires)
        for layer in range(case.layers):
            for wire in range(case.wires):
                if case.form != "plain" or layer == 0:
                    c.rx(wire, theta=x[wire])
                for gate, angle in zip((c.rz, c.ry, c.rz), weights[layer, wire], strict=True):
                    gate(wire, theta=angle)
            for wire in range(case.wires):
                c.cnot(wire, (wire + 1) % case.wires)
        return c.expectation_ps(z=[0]).real

    return own_loop(case, by_jax(jax.vmap(circuit, (0, None))))


LOOPS: dict[str, Callable[[Case], Step]] = {
    "own loop": model_outputs,
    "without the kernel": functools.partial(model_outputs, kernel=False),
    "default.qubit": lambda case: own_loop(case, by_jax(qnode(case))),
    "catalyst": catalyst,
    "tensorcircuit": tensorcircuit,
}


def reporter() -> Iterator[None]:
    """Is sent each loss. It reports the first two, and then a round of steps when it is asked."""
    start = time.process_time()
    losses = [(yield), (yield)]
    print(json.dumps([time.process_time() - start, losses]), flush=True)
    while sys.stdin.readline():
        start = time.process_time()
        for steps in itertools.count(1):
            yield
            if (spent := time.process_time() - start) > ROUND_SECONDS:
                print(spent / steps, flush=True)
                break
    sys.exit()


def serve(name: str, case: Case) -> None:
    jax.config.update("jax_enable_x64", True)
    report: Any = reporter()
    if name != "fit":
        next(report)
        step = LOOPS[name](case)
        while True:
            report.send(step())
    from equiqml import Dataset, fit, from_qnode

    next(report)
    weights, inputs, targets = case.draw()
    model = from_qnode(qnode(case), {"weights": weights})
    data, options = Dataset.from_inputs(inputs, targets=targets), {"callback": report.send}
    fit(model, data, squared_error, steps=10**8, learning_rate=RATE, progress=False, **options)


def race(case: Case, pythons: dict[str, str]) -> dict[str, tuple[float, float]]:
    """For each contender, the CPU seconds of its median step and of its first two steps."""
    workers, starts, losses = {}, {}, {}
    for name, python in pythons.items():
        command = [python, __file__, "--serve", json.dumps([name, case])]
        workers[name] = subprocess.Popen(command, bufsize=0, stdin=-1, stdout=subprocess.PIPE)
        starts[name], losses[name] = json.loads(workers[name].stdout.readline())
        np.testing.assert_allclose(losses[name], next(iter(losses.values())), rtol=1e-5)
    rounds: dict[str, list[float]] = {name: [] for name in workers}
    for _, (name, worker) in itertools.product(range(ROUNDS), workers.items()):
        worker.stdin.write(b"\n")
        rounds[name].append(float(worker.stdout.readline()))
    for worker in workers.values():
        worker.communicate()
    return {name: (float(np.median(rounds[name])), starts[name]) for name in workers}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wires", type=int, nargs="+", default=[5, 9, 10, 14])
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--samples", type=int, default=100)
    forms = "; ".join(f"{name}: {meaning}" for name, meaning in FORMS.items())
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=[*FORMS][:2], help=forms)
    parser.add_argument("--with", dest="names", nargs="*", choices=LOOPS, default=[*LOOPS][:3])
    parser.add_argument("--catalyst", metavar="PYTHON")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        name, case = json.loads(options.serve)
        return serve(name, Case(*case))
    pythons = dict.fromkeys(["fit", *options.names], sys.executable)
    pythons |= {"catalyst": options.catalyst} if options.catalyst else {}
    for form, wires in itertools.product(options.forms, options.wires):
        print(f"{wires} wires, {form}", flush=True)
        found = race(Case(wires, options.layers, options.samples, form), pythons)
        for name, (step, start) in found.items():
            first_fit = start + (FIRST_FIT_STEPS - 2) * step
            ratio = step / found["fit"][0]
            print(f"{name:>20} {1e3 * step:9.2f} ms {ratio:6.1f}×   first fit {first_fit:6.1f} s")
    return None


if __name__ == "__main__":
    main()
