import pytest

from examples import certify_circuit, reuploading


def test_symmetry_tightens_the_certificate_of_a_users_circuit():
    with_symmetry, without = certify_circuit.main(vertices=3, samples=400, depth=1, steps=100)
    assert with_symmetry < without


def test_reuploading_learns_the_disc_and_gets_a_bound():
    error, bound = reuploading.main(depth=4, samples=100, steps=200)
    assert error < 0.4
    # A one-qubit unitary's W is a 3×3 rotation, and the four encoders must not be counted.
    assert bound.sparsity == (9, 9, 9, 9)
    assert bound.frobenius_sq == pytest.approx(4 * 3)
    assert (bound.samples, bound.margin) == (100, 0.1)
    assert bound.sound == 1, "100 samples are too few for this bound to say anything"
