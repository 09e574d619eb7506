"""Matrix-product states from quimb and TeNPy, against those libraries' own results."""

import numpy as np
import pytest

import equiqml as eq


def dataset(state):
    return eq.Dataset.from_mps([state], [0])


@pytest.mark.parametrize("bond", [1, 2, 3])
def test_quimb_is_read_by_its_index_names(bond):
    tensor = pytest.importorskip("quimb.tensor")
    rng = np.random.default_rng(bond)
    shapes = [(bond, 2), *[(bond, bond, 2)] * 3, (bond, 2)]
    arrays = [rng.normal(size=(*shape, 2)) @ [1, 1j] for shape in shapes]
    vector = np.einsum("ap,abq,bcr,cds,dt->pqrst", *arrays).ravel()
    arrays[0], vector = arrays[0] / np.linalg.norm(vector), vector / np.linalg.norm(vector)
    state = tensor.MatrixProductState(arrays)
    assert state.amplitude("01101") == pytest.approx(vector[0b01101])
    with pytest.raises(ValueError, match="quimb"):
        dataset(state.arrays)
    state.permute_arrays("prl")
    state[0].modify(data=state[0].data / 100)
    state.exponent = 2.0
    assert abs(np.vdot(vector, dataset(state).states[0])) == pytest.approx(1)
    with pytest.raises(ValueError, match="must be a list"):
        eq.Dataset.from_mps(state, [0])
    with pytest.raises(ValueError, match="open chains"):
        dataset(tensor.MatrixProductState([np.ones((bond, bond, 2))] * 3))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("conserve", ["Sz", "parity", None])
@pytest.mark.parametrize("kind", ["SpinHalfSite", "SpinSite"])
def test_tenpy_has_spin_up_first_whatever_it_conserves(kind, conserve):
    tenpy = pytest.importorskip("tenpy")
    site = getattr(tenpy.networks.site, kind)(conserve=conserve)
    state = tenpy.MPS.from_singlets(site, 4, [(0, 2)], lonely=[1, 3], lonely_state="up")
    state.convert_form("A")
    inputs = dataset(state).inputs
    z = inputs.pauli_expectations(np.arange(4)[:, None], [[3]] * 4)[0]
    np.testing.assert_allclose(z, 2 * state.expectation_value("Sz"), atol=1e-12)
    assert z[1] == pytest.approx(1)
    assert inputs.pauli_expectations([[0, 2]], [[1, 1]]).item() == pytest.approx(-1)
    with pytest.raises(ValueError, match="finite"):
        dataset(tenpy.MPS.from_product_state([site] * 2, ["up", "down"], bc="infinite"))
