"""Every reader of circuits against PennyLane's simulation of the same gates on wires 0 to 3."""

import jax
import numpy as np
import pytest

import equiqml as eq
from tests.channels.random_circuits import LABELS, random_circuit
from tests.channels.sampling import gaussian
from tests.channels.simulation import simulated_choi

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def draw(seed, gates):
    rng = np.random.default_rng(seed)
    wires, keep = (rng.permutation(4)[: rng.integers(1, 3)].tolist() for _ in range(2))
    return rng.uniform(0.1, 0.9, gates), wires, keep


def simulated(seed, params, wires, keep):
    return simulated_choi(lambda: random_circuit(seed, int)(params), wires, keep, "default.mixed")


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(2 * list(LABELS))))
def test_channels_and_layers(seed, kind):
    (in_gates, in_arguments), (params, wires, keep) = LABELS[kind], draw(seed, 8)
    qfunc, expected = random_circuit(seed, in_gates), simulated(seed, params, wires, keep)
    ends = [[in_arguments(wire) for wire in end] for end in (wires, keep)]
    channel = eq.Channel.from_pennylane(lambda: qfunc(params), *ends)
    np.testing.assert_allclose(channel.choi, expected, atol=1e-9)
    layer = eq.CircuitLayer(qfunc, params, *ends)
    np.testing.assert_allclose(layer.channel().choi, expected, atol=1e-9)


@pytest.mark.parametrize(("seed", "kind"), [(20, "tensor gates"), (21, "mixed"), (22, "jax")])
def test_gradients(seed, kind):
    (in_gates, in_arguments), (params, wires, keep) = LABELS[kind], draw(seed, 4)
    ends = [[in_arguments(wire) for wire in end] for end in (wires, keep)]
    layer = eq.CircuitLayer(random_circuit(seed, in_gates), params, *ends)
    weights = gaussian((2 ** len(wires + keep),) * 2, seed=seed)
    shift = 1e-5 * gaussian((4,), seed=seed).real
    change = simulated(seed, params + shift, wires, keep) - simulated(
        seed, params - shift, wires, keep
    )
    with jax.enable_x64(True):
        gradient = jax.jit(jax.grad(lambda m: (m.to_choi() * weights).real.sum()))(layer).params
    assert np.dot(gradient, shift) == pytest.approx((change * weights).real.sum() / 2, rel=1e-5)


@pytest.mark.parametrize(("seed", "kind"), [(30, "tensor"), (31, "tuple"), (32, "negative")])
def test_encoders(seed, kind):
    (in_gates, in_arguments), (features, wires, _) = LABELS[kind], draw(seed, 4)
    encoder = eq.Reupload(random_circuit(seed, in_gates), map(in_arguments, wires))
    root = gaussian((2 ** len(wires),) * 2, seed=seed)
    state, choi = root @ root.conj().T, simulated(seed, features, wires, wires)
    expected = np.einsum("ij,iajb->ab", state, choi.reshape(2 * state.shape))
    np.testing.assert_allclose(encoder.push_forward([state], [features])[0], expected, atol=1e-8)
