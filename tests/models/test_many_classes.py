import jax
import numpy as np
import pytest

from equiqml.layers import _factors


@pytest.mark.parametrize("diagonal", [True, False])
def test_many_effects_need_no_copy_of_the_factor_each(monkeypatch, diagonal):
    monkeypatch.setattr(_factors, "_ENTRIES_AT_ONCE", 0)
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(2, 3, 2, 8, 64, 2)) @ [1, 1j]
    effects = rng.normal(size=(100, 2, 8, 8)) * (np.eye(8) if diagonal else 1)
    expected = np.einsum("uavbc,kvbe,uxvec->kuax", factor, effects, factor.conj(), optimize=True)
    with jax.enable_x64(True):
        pulled = jax.jit(lambda factor: _factors._sandwich(factor, effects))
        np.testing.assert_allclose(pulled(factor), expected, atol=1e-9)
        gradient = jax.jit(jax.grad(lambda factor: abs(pulled(factor)).sum()))
        memory = gradient.lower(factor).compile().memory_analysis().temp_size_in_bytes
    np.testing.assert_allclose(_factors._sandwich(factor, effects), expected, atol=1e-9)
    assert memory < 20 * factor.nbytes
