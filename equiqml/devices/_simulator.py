"""One of PennyLane's simulators as a device, with shots and noise, for circuits of one sample."""

import dataclasses
from typing import Any

import numpy as np

from equiqml import engine
from equiqml.devices._noise_rules import readout_noise, require_reach, with_gate_noise
from groups import require_memory


@dataclasses.dataclass(frozen=True)
class Simulator:
    """Called on a tape, it gives the results that `qml.set_shots` would."""

    shots: int | None = None
    rng: np.random.Generator | None = None

    def __call__(self, tape: Any) -> Any:
        import pennylane as qml

        with engine.using_pennylane():
            is_mixed = any(isinstance(operation, _mixing()) for operation in tape.operations)
            require_memory(
                f"Simulating a circuit on {len(tape.wires)} wires",
                (4 if is_mixed else 2) ** len(tape.wires),
                remedy="Run it on a device, and use `HoldoutBound.from_predictions`.",
            )
            device = qml.device("default.mixed" if is_mixed else "default.qubit", seed=self.rng)
            tapes = [tape.copy(shots=self.shots)]
            return qml.execute(tapes, device, interface=None, mcm_method="deferred")[0]


def noisy_tapes(noise: Any, tape: Any) -> Any:
    """The tapes and their post-processing, as from `qml.add_noise`."""
    import pennylane as qml

    # Without rules, this only opens the templates, as PennyLane does before it adds noise.
    (tape,), _ = qml.add_noise(tape, qml.NoiseModel({}))
    operations = with_gate_noise(tape.operations, noise)
    if noise.model_map and len(operations) == len(tape.operations):
        require_reach(noise, list(tape.wires))
    readout_noise(tape.measurements, noise)
    readout = qml.NoiseModel({}, noise.meas_map, **noise.metadata)
    return qml.add_noise(tape.copy(operations=operations), readout, level="top")


def _mixing() -> Any:
    import pennylane as qml

    return qml.operation.Channel | qml.QubitDensityMatrix
