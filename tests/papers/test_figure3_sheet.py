"""The sheet and its kernel, against NumPy and finite differences."""

import numpy as np
import pytest
from numba.core.caching import CacheImpl

from equiqml.papers.figure3 import _assembly
from equiqml.papers.figure3._assembly import link
from equiqml.papers.figure3._sheet import LANES, Opcode, Sheet
from equiqml.papers.figure3._vectors import entry_point


@pytest.mark.parametrize("side", [2, 4])
@pytest.mark.parametrize("seed", range(6))
def test_a_random_sparse_expression_and_its_gradient(seed, side, monkeypatch):
    monkeypatch.setattr(_assembly, "_WORD_COSTS", {side: 1})
    rng = np.random.default_rng(seed)
    sheet = Sheet()
    inputs = sheet.allocate(12)
    # Entries repeat, and some are the constants 0 and 1, which have the addresses 0 and 1.
    choices = [0, 0, 0, 1, *inputs]
    left, right = (rng.choice(choices, shape) for shape in [(5, 3), (3, 7)])
    weights = rng.normal(size=(5, 7, LANES))
    moduli = sheet.apply(Opcode.ABS, sheet.matmul(left, right))
    squares = sheet.dot(sheet.constant(weights**2), sheet.spread(moduli))
    result = sheet.dot(sheet.apply(Opcode.SQRT, squares), inputs[0])
    slopes = sheet.gradient(result, inputs)

    def expected(values):
        cells = np.vstack([np.zeros(LANES), np.ones(LANES), np.zeros(LANES), values])
        product = np.einsum("ikl,kjl->ijl", cells[left], cells[right])
        return np.sqrt((weights**2 * abs(product)).sum()) * values[0]

    executable = link(sheet, np.append(slopes, result))
    memory, cells = executable.memory(np.zeros(0)), executable.cells
    values, direction = rng.normal(size=(2, len(inputs), LANES))
    memory[cells[inputs]] = values
    for _ in range(2):  # nothing of the first pass may leak into the second
        executable.run(memory)
        np.testing.assert_allclose(memory[cells[result]], expected(values), rtol=1e-12)
        change = expected(values + 1e-7 * direction) - expected(values - 1e-7 * direction)
        assert np.vdot(memory[cells[slopes]], direction) == pytest.approx(change.sum() / 2e-7, 1e-6)


def test_a_kernel_compiles_where_numba_can_keep_no_cache(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert entry_point()(lambda x: x + 1)(1) == 2
