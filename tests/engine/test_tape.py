"""The tape and its kernel, against NumPy and finite differences."""

import numpy as np
import pytest

from equiqml.engine.compiled import _assembly
from equiqml.engine.compiled._assembly import link
from equiqml.engine.compiled._tape import LANES, Opcode, Tape


@pytest.mark.parametrize("side", [2, 4])
@pytest.mark.parametrize("seed", range(6))
def test_a_random_sparse_expression_and_its_gradient(seed, side, monkeypatch):
    monkeypatch.setattr(_assembly, "_WORD_COSTS", {side: 1})
    rng = np.random.default_rng(seed)
    tape = Tape()
    inputs = tape.allocate(12)
    # Entries repeat, and some are the constants 0 and 1, which have the addresses 0 and 1.
    choices = [0, 0, 0, 1, *inputs]
    left, right = (rng.choice(choices, shape) for shape in [(5, 3), (3, 7)])
    weights = rng.normal(size=(5, 7, LANES))
    moduli = tape.apply(Opcode.ABS, tape.matmul(left, right))
    squares = tape.dot(tape.constant(weights**2), tape.spread(moduli))
    result = tape.dot(tape.apply(Opcode.SQRT, squares), inputs[0])
    slopes = tape.gradient(result, inputs)

    def expected(values):
        cells = np.vstack([np.zeros(LANES), np.ones(LANES), np.zeros(LANES), values])
        product = np.einsum("ikl,kjl->ijl", cells[left], cells[right])
        return np.sqrt((weights**2 * abs(product)).sum()) * values[0]

    executable = link(tape, np.append(slopes, result))
    memory, cells = executable.memory(np.zeros(0)), executable.cells
    values, direction = rng.normal(size=(2, len(inputs), LANES))
    memory[cells[inputs]] = values
    for _ in range(2):  # nothing of the first pass may leak into the second
        executable.run(memory)
        np.testing.assert_allclose(memory[cells[result]], expected(values), rtol=1e-12)
        change = expected(values + 1e-7 * direction) - expected(values - 1e-7 * direction)
        assert np.vdot(memory[cells[slopes]], direction) == pytest.approx(change.sum() / 2e-7, 1e-6)
