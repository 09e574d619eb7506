import io
import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import block_diag
from scipy.stats import unitary_group

import groups
from groups import Decomposition, Group, LayerDecomposition, decompose, decompose_layer
from groups._isotypic_basis import isotypic_basis

X, Z = np.array([[0, 1], [1, 0]]), np.diag([1, -1])
H, S = (X + Z) / math.sqrt(2), np.diag([1, 1j])
GROUPS = [
    groups.cyclic(1),
    groups.alternating(2),
    groups.dihedral(2),
    groups.cyclic(4),
    groups.symmetric(4),
    groups.alternating(4),
    Group(["XXX", "ZZZ"]),
    Group(["ZII", "IZI"]),
    Group([np.kron(H, H), np.kron(S, S)]),
    Group([block_diag(np.eye(2), 1j * X), block_diag(np.eye(2), 1j * Z)]),
    groups.u1(3),
    groups.su2(3),
    groups.su2(4) * groups.cyclic(4),
    Group(["XXX"], hermitian=[{"ZZI": 1, "IZZ": 1}, "XII"]),
]


def table(blocks):
    return list(zip(blocks.dims, blocks.multiplicities, strict=True))


def assert_isotypic(blocks, atol=1e-9):
    basis = blocks.basis
    np.testing.assert_allclose(basis.conj().T @ basis, np.eye(len(basis)), atol=1e-12)
    for matrix in blocks.rep.matrices:
        turned, start, expected = basis.conj().T @ matrix @ basis, 0, []
        for d, m in table(blocks):
            rows = slice(start, start + d * m, m)
            expected.append(np.kron(turned[rows, rows], np.eye(m)))
            start += d * m
        np.testing.assert_allclose(turned, block_diag(*expected), atol=atol)


@pytest.mark.parametrize("group", GROUPS, ids=str)
def test_basis_brings_registers_and_layers_to_block_form(group):
    rep = group.natural()
    assert_isotypic(decompose(rep))
    assert_isotypic(decompose(rep.conj().tensor(rep)))
    assert_isotypic(decompose(rep.tensor(group.trivial(1)).tensor(group.trivial(1))))


@pytest.mark.parametrize("group", GROUPS, ids=str)
def test_commutant_is_the_null_space_of_the_commutators(group):
    rep = group.natural()
    moved = np.vstack([np.kron(u, u.conj()) - np.eye(rep.dim**2) for u in rep.matrices])
    assert decompose(rep).commutant_dim == rep.dim**2 - np.linalg.matrix_rank(moved, tol=1e-9)


@pytest.mark.parametrize("precision", [np.complex128, np.complex64])
@pytest.mark.parametrize("group", [groups.symmetric(5), groups.cyclic(6)], ids=str)
def test_a_change_of_basis_or_of_phases_changes_no_multiplicity(group, precision):
    basis = unitary_group.rvs(2**group.qubits, random_state=1)
    matrices = [np.exp(0.7j) * basis @ u @ basis.conj().T for u in group.natural().matrices]
    hidden = Group([matrix.astype(precision) for matrix in matrices])
    assert hidden.order == group.order
    for out, hidden_out in [
        (group.trivial(1), hidden.trivial(1)),
        (group.natural(), hidden.natural()),
    ]:
        found = decompose_layer(hidden.natural(), hidden_out)
        assert sorted(table(found)) == sorted(table(decompose_layer(group.natural(), out)))
    assert_isotypic(found.input, atol=1e-9 if precision is np.complex128 else 1e-5)


def test_quaternionic_irreps():
    assert table(decompose(Group([1j * X, 1j * Z]).natural())) == [(2, 1)]
    doubled = Group([np.kron(1j * X, np.eye(2)), np.kron(1j * Z, np.eye(2))])
    assert table(decompose(doubled.natural())) == [(2, 2)]


def test_trivial_group():
    group = Group([[0, 1, 2]])
    blocks = decompose(group.natural())
    assert (group.order, table(blocks), blocks.commutant_dim) == (1, [(1, 8)], 64)
    np.testing.assert_array_equal(blocks.basis, np.eye(8))
    np.testing.assert_array_equal(decompose_layer(blocks.rep, group.trivial(1)).basis, np.eye(16))


@pytest.mark.parametrize("n", range(1, 9))
def test_binomial_and_catalan_multiplicities(n):
    binomials = [math.comb(n, k) for k in range(n + 1)]
    assert list(decompose(groups.u1(n).natural()).multiplicities) == binomials
    ballots = np.diff([0, *binomials[: n // 2 + 1]])
    spins = decompose(groups.su2(n).natural())
    assert table(spins)[::-1] == [(n + 1 - 2 * k, m) for k, m in enumerate(ballots)]
    assert spins.commutant_dim == math.comb(2 * n, n) // (n + 1)


@pytest.mark.parametrize(
    ("family", "sizes", "parameters"),
    [(groups.u1, (3, 3), 924), (groups.su2, (3, 1), 14), (groups.su2, (4, 4), 1430)],
)
def test_continuous_layers(family, sizes, parameters):
    rep_in, rep_out = (family(n).natural() for n in sizes)
    assert decompose(rep_in.conj().tensor(rep_out)).commutant_dim == parameters


@pytest.mark.parametrize(
    ("family", "largest"), [(groups.symmetric, 9), (groups.u1, 12), (groups.su2, 7)]
)
def test_formulas_give_the_tables_that_splitting_finds(family, largest):
    for n in range(1, largest + 1):
        rep = family(n).natural()
        dims, multiplicities, _ = isotypic_basis("", rep._unitaries)
        assert table(decompose(rep)) == list(zip(dims, multiplicities, strict=True))


@pytest.mark.parametrize("n", [17, 63, 64])
def test_a_table_needs_no_basis(n):
    commutants = {
        groups.symmetric: math.comb(n + 3, 3),
        groups.u1: math.comb(2 * n, n),
        groups.su2: math.comb(2 * n, n) // (n + 1),
        lambda n: Group(["I" * n]): 4**n,
    }
    for family, dimension in commutants.items():
        group = family(n)
        register = decompose(group.natural())
        layer = decompose(group.natural().conj().tensor(group.trivial(2)))
        assert sum(d * m for d, m in table(register)) == 2**n
        assert list(register.dims) == sorted(register.dims)
        assert (register.commutant_dim, layer.commutant_dim) == (dimension, 16 * dimension)
        renamed = Group.from_record(group.to_record() | {"name": "renamed"})
        assert {layer} == {decompose_layer(renamed.natural(), renamed.trivial(2))} != {register}


def test_spin_and_permutations_are_each_others_commutants():
    blocks = decompose((groups.su2(6) * groups.symmetric(6)).natural())
    assert table(blocks) == [(5, 1), (7, 1), (25, 1), (27, 1)]


def test_twelve_qubits_need_no_dense_basis():
    ring = groups.cyclic(12)
    layer = decompose_layer(ring.natural(), ring.trivial(2))
    fixed = [2 ** math.gcd(shift, 12) for shift in range(12)]
    assert list(layer.multiplicities) == list(4 * np.fft.fft(fixed).real.round() / 12)
    states = np.random.default_rng(0).normal(size=(2, 4096))
    shifted = states.reshape(2, 2048, 2).swapaxes(1, 2).reshape(2, 4096)
    phases = np.repeat(np.exp(2j * np.pi * np.arange(12) / 12), layer.input.multiplicities)
    to_isotypic = layer.input.to_isotypic
    np.testing.assert_allclose(to_isotypic(shifted), phases * to_isotypic(states), atol=1e-10)
    assert "basis" not in vars(layer.input)


def test_layer_columns_follow_the_couplings():
    group = groups.alternating(4)
    layer = decompose_layer(group.natural(), group.natural())
    assert layer is decompose(groups.alternating(4).natural().conj().tensor(group.natural()))
    columns = []
    for couplings in layer.couplings:
        parts = []
        for mu, nu, tensor in couplings:
            left, right = layer.input._irrep_columns(mu), layer.output._irrep_columns(nu)
            part = np.einsum("ijkt,xia,yjb->xyktab", tensor, left.conj(), right)
            parts.append(part.reshape(256, tensor.shape[2], -1))
        columns.append(np.concatenate(parts, axis=2).reshape(256, -1))
    np.testing.assert_allclose(layer.basis, np.hstack(columns), atol=1e-12)


def test_basis_is_the_same_in_another_process():
    code = (
        "import sys, numpy as np, groups; np.random.seed(7)\n"
        "s3 = groups.symmetric(3).natural()\n"
        "large = groups.symmetric(9).natural(), groups.su2(7).natural()\n"
        "for rep in s3, s3.conj().tensor(s3), *large:\n"
        "    np.save(sys.stdout.buffer, groups.decompose(rep).basis)"
    )
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2", "PYTHONHASHSEED": "3"}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    saved, s3 = io.BytesIO(run.stdout), groups.symmetric(3).natural()
    assert table(decompose(s3)) == [(1, 4), (2, 2)]
    for rep in s3, s3.conj().tensor(s3), groups.symmetric(9).natural(), groups.su2(7).natural():
        np.testing.assert_allclose(np.load(saved), decompose(rep).basis, atol=1e-10)


def through_json(record):
    def encode(array):
        return {"array": np.stack([array.real, array.imag], -1).tolist(), "dtype": array.dtype.str}

    def decode(fields):
        if "array" not in fields:
            return fields
        array = np.array(fields["array"], dtype=float).view(complex)[..., 0]
        return array if "c" in fields["dtype"] else array.real.astype(fields["dtype"])

    return json.loads(json.dumps(record, default=encode, sort_keys=True), object_hook=decode)


@pytest.mark.parametrize("group", [*GROUPS, Group([np.diag([1] * 31 + [-1])])], ids=str)
def test_records_keep_everything(group):
    layer = decompose_layer(group.natural(), group.trivial(1))
    loaded = LayerDecomposition.from_record(through_json(layer.to_record()))
    assert (loaded, hash(loaded), loaded.rep) == (layer, hash(layer), layer.rep)
    assert loaded.rep.group.name == group.name
    np.testing.assert_array_equal(loaded.basis, layer.basis)
    assert Decomposition.from_record(layer.to_record(), layer.rep) == layer != layer.input


def test_results_are_read_only_and_keep_their_own_name():
    blocks = decompose(groups.cyclic(2).natural())
    with pytest.raises(ValueError, match="read-only"):
        blocks.basis[0, 0] = 2
    assert "swap" in repr(decompose(Group([[1, 0]], name="swap").natural()))


@pytest.mark.parametrize(
    "call",
    [
        lambda: decompose(groups.symmetric(40).natural()).basis,
        lambda: decompose(groups.cyclic(40).natural()),
        lambda: (
            decompose_layer(
                groups.symmetric(40).natural(), groups.symmetric(40).trivial(1)
            ).couplings
        ),
        lambda: decompose(groups.symmetric(15).natural()).to_isotypic(np.ones((1, 2**15))),
        lambda: decompose(groups.su2(13).natural()).basis,
        lambda: decompose(groups.cyclic(2).trivial(30)).to_record(),
        lambda: groups.symmetric(20).natural().matrices,
        lambda: decompose_layer(*[groups.symmetric(10).natural()] * 2),
        lambda: decompose_layer(*[groups.cyclic(8).natural()] * 2).basis,
    ],
)
def test_what_is_too_large_is_refused_with_its_size(call):
    with pytest.raises(groups.TooLargeError, match="iB"):
        call()
