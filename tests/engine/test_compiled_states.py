"""The compiled back end on random circuits, against PennyLane and against JAX's own gradients."""

import multiprocessing
import os

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from scipy.stats import unitary_group

import equiqml as eq
from equiqml import engine
from equiqml.engine import _back_ends
from equiqml.engine._gates import Gate, GateList
from equiqml.engine._sample_states import ReadEntry, final_states, read_entries
from equiqml.engine.compiled import _launch, _stretches
from equiqml.engine.compiled._routine import CELL, Kind, Routine

KINDS = [
    *(qml.RX, qml.RY, qml.RZ, qml.Rot, qml.PhaseShift, qml.H, qml.X, qml.Y, qml.S),
    *(qml.CNOT, qml.CNOT, qml.CZ, qml.SWAP, qml.CRot, qml.IsingXX, qml.IsingZZ, qml.IsingXY),
    *(qml.Toffoli, qml.CSWAP, qml.DoubleExcitation, qml.OrbitalRotation),
]
MOSTLY_DIAGONAL = [
    *(qml.RZ, qml.CZ, qml.IsingZZ, qml.IsingZZ, qml.CRZ, qml.ControlledPhaseShift, qml.CCZ) * 3,
    *(qml.H, qml.RX, qml.X, qml.CNOT, qml.SWAP),
]
SAMPLES = 11


def random_circuit(seed, wires, gates, kinds=KINDS):
    """The circuit, its sample values, and each gate's matrix for each sample."""
    rng = np.random.default_rng(seed)
    stores, found, matrices = ([0, 1], []), [], []
    kinds = [kind for kind in kinds if kind.num_wires <= wires]
    on = rng.permutation(wires)
    for _ in range(gates):
        kind, is_own = kinds[rng.integers(len(kinds))], rng.random() < 0.3
        on = rng.permutation(wires) if rng.random() < 0.4 else on  # so that gates can be fused
        angles = rng.uniform(-3, 3, (SAMPLES if is_own else 1, kind.num_params))
        stack = np.array([kind.compute_matrix(*row) for row in angles], complex)
        if kind.num_wires <= 3 and rng.random() < 0.15:
            size = len(stack[0]) - (kind.num_wires > 1) * rng.integers(2)
            stack[:] = np.eye(len(stack[0]))
            stack[:, :size, :size] = unitary_group.rvs(size, len(stack), rng)
        # Equal entries share a position, and those of the samples are marked by their sign.
        entries = np.zeros(stack[0].size, int)
        for value in np.unique(stack[0]):
            places = np.flatnonzero(stack[0] == value)
            if value in (0, 1):
                entries[places] = value.real
            else:
                column = stack.reshape(len(stack), -1)[:, places[0]]
                stores[is_own].append(column if is_own else value)
                entries[places] = -len(stores[1]) if is_own else len(stores[0]) - 1
        found.append((tuple(on[: kind.num_wires].tolist()), entries.reshape(1, *stack[0].shape)))
        matrices.append(np.broadcast_to(stack, (SAMPLES, *stack[0].shape)))
    gates = [Gate(on, np.where(e < 0, len(stores[0]) - 1 - e, e)) for on, e in found]
    inputs = tuple(rng.permutation(wires)[: rng.integers(wires + 1)].tolist())
    own = np.reshape(stores[1], (-1, SAMPLES)).T.astype(complex)
    vectors = rng.normal(size=(SAMPLES, 2 ** len(inputs), 2)) @ [1, 1j]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return GateList(np.array(stores[0], complex), gates, inputs, ()), own, vectors, matrices


def random_observables(seed, wires):
    rng = np.random.default_rng(seed)
    pair, other = (tuple(rng.permutation(wires)[:2].tolist()) for _ in range(2))
    matrix = rng.normal(size=(2 ** len(pair), 2 ** len(pair), 2)) @ [1, 1j]
    diagonals = (other, rng.normal(size=len(matrix))), ((wires - 1,), np.array([1.0, -1]))
    parity = pair, np.array([1.0, -1, -1, 1])[: len(matrix)]
    return [diagonals[0], (pair, matrix + matrix.conj().T), (other, None), diagonals[1], parity]


@pytest.mark.parametrize(("seed", "noise"), [(0, 0), (1, 0), (2, 0), (1, 0.2)])
def test_expectations_are_pennylanes(seed, noise):
    wires = 2 + seed if noise else 1 + 3 * seed
    circuit, own, vectors, matrices = random_circuit(seed, wires, 4 if noise else 40)
    observables = random_observables(seed, wires)

    @qml.qnode(qml.device("default.mixed" if noise else "default.qubit", wires=wires))
    def expected(row):
        if circuit.inputs:
            qml.StatePrep(vectors[row], circuit.inputs)
        for gate, stack in zip(circuit.gates, matrices, strict=True):
            qml.QubitUnitary(stack[row], gate.wires)
        if noise:
            qml.BitFlip(noise, wires - 1)
        return [
            qml.probs(on)
            if m is None
            else qml.expval(qml.Hermitian(np.diag(m) if m.ndim == 1 else m, on))
            for on, m in observables
        ]

    ours = circuit
    if noise:
        shifted = [Gate(on, entries + 2 * (entries > 1)) for on, entries in circuit.gates]
        flip = Gate((wires - 1,), np.array([[[2, 0], [0, 2]], [[0, 3], [3, 0]]]))
        values = np.insert(circuit.values, 2, np.sqrt([1 - noise, noise]))
        ours = circuit._replace(values=values, gates=[*shifted, flip])
    found = engine.sample_expectations(ours, own, observables, vectors)
    assert found.dtype == np.float64
    for row in (0, 5, SAMPLES - 1):
        np.testing.assert_allclose(found[row], np.hstack(expected(row)), atol=1e-12)


def plain_states(circuit, own, vectors):
    """Each gate as one contraction."""

    def one(row, vector):
        values, rest = jnp.append(circuit.values, row), len(circuit.outputs) - len(circuit.inputs)
        order = [*circuit.inputs, *(w for w in circuit.outputs if w not in circuit.inputs)]
        state = jnp.kron(vector, np.eye(2**rest)[0]).reshape((2,) * len(order))
        state = state.transpose(np.argsort(order))
        for on, (entries,) in circuit.gates:
            matrix = values[entries].reshape((2,) * 2 * len(on))
            state = jnp.tensordot(matrix, state, ([*range(len(on), 2 * len(on))], on))
            state = jnp.moveaxis(state, range(len(on)), on)
        return state.ravel()

    return jax.vmap(one)(own, vectors)


@pytest.mark.parametrize(("seed", "wires"), [(0, 1), (1, 3), (2, 6)])
def test_the_adjoint_method_gives_the_cotangents_of_jax(seed, wires, monkeypatch):
    monkeypatch.setattr(_launch, "CORES", 1 + seed % 3)
    monkeypatch.setattr(_stretches, "_SLICE_BITS", 3)
    monkeypatch.setattr(_launch, "_WORK_OF_A_THREAD", 1)
    circuit, own, vectors, _ = random_circuit(seed, wires, 24)
    circuit = circuit._replace(outputs=tuple(range(wires)))
    slopes = np.random.default_rng(seed).normal(size=(SAMPLES, 2**wires, 2)) @ [1, 1j]

    def derivatives(states, values, own, vectors):
        def function(free, *samples):
            return states(circuit._replace(values=jnp.append(values[:2], free)), *samples)

        found, pull = jax.vjp(function, values[2:], own, vectors)
        return found, *pull(slopes)

    with jax.enable_x64(True):
        ours, theirs = (
            jax.jit(derivatives, static_argnums=0)(states, circuit.values, own, vectors)
            for states in (_back_ends.simulated, plain_states)
        )
    for found, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-11)


@pytest.mark.parametrize(
    ("seed", "wires", "size", "is_read"), [(0, 1, 1e-9, False), (1, 3, 1e9, True), (2, 4, 1, False)]
)
def test_second_derivatives_are_jaxs_in_any_direction(seed, wires, size, is_read):
    circuit, own, vectors, _ = random_circuit(seed, wires, 10)
    circuit, rng = circuit._replace(outputs=tuple(range(wires))), np.random.default_rng(seed)
    readings = [ReadEntry((2, 0), 1, 2), ReadEntry((0, 1), 1, 1, parity=2)] * is_read
    point = circuit.values[2:], own, vectors
    # These lead out of the unitary matrices.
    changes = tuple(size * rng.normal(size=(*x.shape, 2)) @ [1, 1j] for x in point)

    def theirs(circuit, own, vectors, readings):
        states = plain_states(circuit, own, vectors)
        return read_entries(states, circuit.outputs, readings) if readings else states

    def derivatives(simulate, point, changes):
        def loss(free, *samples):
            values = jnp.append(np.arange(2), free)
            return jnp.sin(simulate(circuit._replace(values=values), *samples, readings)).real.sum()

        def along(*point):
            slopes = jax.grad(loss, (0, 1, 2))(*point)
            return sum((x * y).real.sum() for x, y in zip(slopes, changes, strict=True))

        forward = jax.jvp(jax.grad(loss, (0, 1, 2)), point, changes)[1]
        return jax.jvp(loss, point, changes)[1], *forward, *jax.grad(along, (0, 1, 2))(*point)

    with jax.enable_x64(True):
        found, expected = (
            jax.jit(derivatives, static_argnums=0)(simulate, point, changes)
            for simulate in (_back_ends.simulated, theirs)
        )
    for ours, other in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours / size, other / size, atol=1e-10)


@pytest.mark.parametrize("kinds", [KINDS, MOSTLY_DIAGONAL])
@pytest.mark.parametrize("seed", range(20))
def test_slices_readings_and_gradients_agree_with_numpy(seed, kinds, monkeypatch):
    monkeypatch.setattr(_stretches, "_SLICE_BITS", 1 + seed % 4)
    has_tables = kinds is MOSTLY_DIAGONAL
    wires = tuple(range(4 + seed % 4 + 3 * has_tables))
    circuit, own, vectors, _ = random_circuit(100 + seed, len(wires), 30 + 50 * has_tables, kinds)
    circuit, rng = circuit._replace(outputs=wires), np.random.default_rng(seed)
    readings = ReadEntry((2,), 1, 1), ReadEntry((3, 0), 1, 2), ReadEntry((3, 0), 0, 3)
    readings += (ReadEntry((1, 3, 2), 1, 1, parity=3), ReadEntry((0, 3, 1), 3, 1, parity=2))
    routine, arrays = Routine(circuit, own.shape[1], readings), (circuit.values, own, vectors)

    def expected(values, own, vectors):
        states = final_states(circuit._replace(values=values), vectors, own)
        return read_entries(states, wires, readings)

    assert Kind.SCALE in routine.forward.instructions[:, 0] or not has_tables
    (found,) = _launch.run_forward(routine, *arrays)
    np.testing.assert_allclose(found, expected(*arrays), atol=1e-12)
    slopes, *moves = (rng.normal(size=(*x.shape, 2)) @ [1, 1j] for x in (found, *arrays))
    moves[0][:2] = 0
    ends = [[x + h * move for x, move in zip(arrays, moves, strict=True)] for h in (1e-6, -1e-6)]
    change = (slopes * (expected(*ends[0]) - expected(*ends[1]))).sum().real / 2e-6
    pulled = zip(_launch.run_backward(routine, *arrays, slopes), moves, strict=True)
    assert sum((x * move).sum().real for x, move in pulled) == pytest.approx(change, abs=1e-6)


@qml.qnode(qml.device("default.qubit"))
def small(x, weights):
    for wire in range(2):
        qml.RX(x[wire], wire)
        qml.RY(weights[wire], wire)
    qml.CNOT([0, 1])
    qml.RX(x[0] * weights[2], 1)
    return qml.expval(qml.Y(1) + qml.X(0) @ qml.Z(1))


WEIGHTS, INPUTS = np.array([0.3, 0.8, -0.5]), np.linspace(-1, 2, 6).reshape(3, 2)
TRANSFORMATIONS = {
    "gradient": lambda f: jax.grad(lambda w, x: (f(w, x) ** 2).sum()),
    "one sample at a time": lambda f: jax.grad(
        lambda w, x: jax.vmap(lambda row: f(w, row[None]))(x).prod()
    ),
    "jacobian": lambda f: jax.jacrev(f),
    "ensemble": lambda f: lambda w, x: jax.vmap(f, (0, None))(jnp.stack([w, 2 * w]), x),
    "forward mode": lambda f: jax.jacfwd(f, 1),
    "forces": lambda f: jax.grad(lambda w, x: jax.grad(lambda x: f(w, x).sum())(x).prod()),
    "hessian": lambda f: jax.hessian(lambda w, x: jnp.sin(f(w, x)).sum()),
    "gradient of forward mode": lambda f: jax.grad(
        lambda w, x: (jax.jacfwd(f, 1)(w, x) ** 2).sum()
    ),
    "laplacian": lambda f: jax.grad(
        lambda w, x: jax.hessian(lambda row: f(w, row[None])[0])(x[0]).trace() ** 2
    ),
}


@pytest.fixture(scope="module")
def outputs():
    model = eq.from_qnode(small, {"weights": WEIGHTS})
    return lambda w, x: eqx.tree_at(lambda each: each.params["weights"], model, w).outputs(x)


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_a_users_own_transformations_give_pennylanes_results(outputs, name):
    transform = TRANSFORMATIONS[name]
    with jax.enable_x64(True):
        lowered = jax.jit(transform(outputs)).lower(WEIGHTS, INPUTS)
        expected = jax.jit(transform(lambda w, x: small(x.T, w)))(WEIGHTS, INPUTS)
        np.testing.assert_allclose(lowered.compile()(WEIGHTS, INPUTS), expected, atol=1e-12)
    assert "equiqml_states" in lowered.as_text()


def test_single_precision_runs_on_the_kernel_and_an_unknown_xla_does_not(outputs, monkeypatch):
    gradient = TRANSFORMATIONS["gradient"]
    eager = gradient(outputs)(WEIGHTS, INPUTS)
    for is_known in (True, False):
        monkeypatch.setattr(_back_ends, "knows_xla", lambda is_known=is_known: is_known)
        lowered = jax.jit(gradient(outputs)).lower(WEIGHTS, INPUTS)
        assert ("equiqml_states" in lowered.as_text()) == is_known
        found = lowered.compile()(WEIGHTS, INPUTS)
        assert found.dtype == eager.dtype == np.float32
        np.testing.assert_allclose(found, eager, atol=1e-5)


@pytest.mark.parametrize("name", ["forces", "laplacian"])
def test_higher_derivatives_keep_single_precision(outputs, name):
    found = jax.jit(TRANSFORMATIONS[name](outputs))(WEIGHTS, INPUTS)
    with jax.enable_x64(True):
        expected = jax.jit(TRANSFORMATIONS[name](outputs))(WEIGHTS, INPUTS)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_deeper_circuit_keeps_no_more_states():
    def cells(depth):
        ring = [Gate((wire,), np.arange(2, 6).reshape(1, 2, 2)) for wire in range(12)]
        ring += [
            Gate((w, (w + 1) % 12), np.eye(4, dtype=int)[None, [0, 1, 3, 2]]) for w in range(12)
        ]
        return (
            Routine(GateList(np.zeros(6), ring * depth, (), tuple(range(12))), 0).backward.size
            / CELL
        )

    assert 2 * 2**12 < cells(2) <= cells(40) < 2.1 * 2**12


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_gets_threads_of_its_own(monkeypatch):
    monkeypatch.setattr(_launch, "CORES", 2)
    monkeypatch.setattr(_launch, "_WORK_OF_A_THREAD", 1)
    circuit, own, vectors, _ = random_circuit(0, 3, 10)
    arguments = circuit._replace(outputs=(0, 1, 2)), own, vectors
    expected = _back_ends.simulated(*arguments)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(_back_ends.simulated, arguments).get(60)
    np.testing.assert_array_equal(found, expected)
