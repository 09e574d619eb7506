"""Gates as sums of waves, against PennyLane's own matrices."""

import jax
import numpy as np
import pennylane as qml
import pytest

from equiqml.engine._symbols import symbols
from equiqml.engine._waves import waves_of

NAMES = (
    "RX RY RZ PhaseShift Rot U1 U2 U3 CRX CRY CRZ CRot ControlledPhaseShift CPhaseShift01 IsingXX "
    "IsingXY IsingYY IsingZZ PSWAP SingleExcitation SingleExcitationPlus DoubleExcitation "
    "DoubleExcitationMinus OrbitalRotation FermionicSWAP"
)
GATES = [(getattr(qml, name), {}) for name in NAMES.split()]
GATES += [(qml.PauliRot, {"pauli_word": "XIY"}), (qml.PCPhase, {"dim": 3}), (qml.MultiRZ, {})]


@pytest.mark.parametrize(("kind", "settings"), GATES, ids=lambda x: getattr(x, "__name__", ""))
def test_the_waves_give_the_matrix_at_any_angle(kind, settings):
    count = kind.num_params
    angles = np.random.default_rng(0).uniform(-20, 20, count)
    wires = range(kind.num_wires or 3)
    expected = kind(*angles, wires=wires, **settings).matrix()
    for free in {count, 1}:
        unknown = symbols(np.zeros(3))[:free]
        waves = waves_of(kind(*unknown, *angles[free:], wires=wires, **settings))
        phases = angles[:free] @ waves.frequencies
        values = np.append(np.cos(phases), np.sin(phases)) @ waves.weights + waves.constant
        np.testing.assert_allclose(np.append([0, 1], values)[waves.positions], expected, atol=1e-13)


def test_a_gate_of_another_period_has_no_waves():
    class Faster(qml.RX):
        @staticmethod
        def compute_matrix(theta):
            return qml.RX.compute_matrix(3 * theta)

    assert waves_of(Faster(symbols(jax.numpy.zeros(())), 0)) is None
