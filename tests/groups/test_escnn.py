"""The bridge, against the real escnn. `.ci/escnn` makes an environment that has it."""

import itertools
from collections import Counter

import numpy as np
import pytest

import groups
from groups import Group
from groups._escnn_match import match

escnn = pytest.importorskip("escnn.group")

FINITE = [
    escnn.cyclic_group(1),
    escnn.cyclic_group(5),
    escnn.dihedral_group(1),
    escnn.dihedral_group(2),
    escnn.dihedral_group(6),
    escnn.octa_group(),
    escnn.ico_group(),
    escnn.direct_product(escnn.cyclic_group(3), escnn.cyclic_group(4)),
]
CONTINUOUS = [escnn.so2_group(3), escnn.o2_group(3), escnn.so3_group(3), escnn.o3_group(3)]
CYLINDERS = [escnn.cylinder_group(2), escnn.full_cylinder_group(2)]


class Quaternions(escnn.Group):
    """Q8, since none of escnn's own groups has an irrep of type H. Elements are (w, x, y, z)."""

    PARAM, PARAMETRIZATIONS = "units", ("units",)
    subgroup_trivial_id = subgroup_self_id = _keys = None
    identity = property(lambda self: self.element((1, 0, 0, 0)))
    generators = property(lambda self: [self.element((0, 1, 0, 0)), self.element((0, 0, 1, 0))])
    elements = property(
        lambda self: [self.element(tuple(s * row)) for s in (1, -1) for row in np.eye(4, dtype=int)]
    )

    def __init__(self):
        super().__init__("Q8", continuous=False, abelian=False)
        for key, signs in enumerate([(1, 1, 1, 1), (1, 1, -1, -1), (1, -1, 1, -1), (1, -1, -1, 1)]):
            self.add(key, lambda g, signs=signs: np.array([[np.abs(g.value) @ signs]], float), "R")
        self.add(4, lambda g: self.left(g.value).astype(float), "H")

    def add(self, key, matrix, kind):
        size = len(matrix(self.identity))
        irrep = escnn.IrreducibleRepresentation(self, (key,), f"q{key}", matrix, size, kind, [])
        self._irreps[key,] = irrep

    @staticmethod
    def left(q):
        w, x, y, z = q
        return np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])

    def irrep(self, key):
        return self._irreps[key,]

    def _combine(self, e1, e2, *_, **__):
        return tuple(self.left(e1) @ e2)

    def _inverse(self, element, *_, **__):
        return tuple(self.left(element)[0])

    def _equal(self, e1, e2, *_, **__):
        return e1 == e2

    def _is_element(self, element, *_, **__):
        return np.abs(element).sum() == 1

    def _change_param(self, element, *_, **__):
        return element

    def _hash_element(self, element, *_, **__):
        return hash(element)

    def __eq__(self, other):
        return isinstance(other, Quaternions)


# The bridge needs no subgroups, grids or samples.
Quaternions.__abstractmethods__ = frozenset()
ALL = [*FINITE, Quaternions(), *CONTINUOUS, *CYLINDERS]


def table(rep):
    blocks = groups.decompose(rep)
    return sorted(zip(blocks.dims, blocks.multiplicities, strict=True))


def complexified(rep):
    """The complex irreps that escnn's own list of real irreps implies."""
    rows = []
    for key, n in Counter(rep.irreps).items():
        irrep = rep.group.irrep(*key)
        s = irrep.size
        rows += {"R": [(s, n)], "C": [(s // 2, n)] * 2, "H": [(s // 2, 2 * n)]}[irrep.type]
    return sorted(rows)


def mixture(group):
    """Up to six irreps with unequal multiplicities, hidden by a random rotation."""
    irreps = [irrep for k, irrep in enumerate(group.irreps()[:6]) for _ in range(1 + k % 3)]
    size = sum(irrep.size for irrep in irreps)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
    return escnn.directsum(irreps, rotation, name="mixture")


@pytest.mark.parametrize("group", ALL, ids=str)
def test_real_irreps_become_the_right_complex_ones(group):
    rep = mixture(group)
    ours = groups.from_escnn(rep)
    assert ours.group == groups.from_escnn(group)
    assert ours == groups.from_escnn(group, rep)
    assert ours.group.order == (group.order() if group.order() > 0 else np.inf)
    assert table(ours) == complexified(rep)


@pytest.mark.parametrize("group", ALL, ids=str)
def test_round_trip_keeps_irreps_and_matrices(group):
    rep = mixture(group)
    back = groups.to_escnn(groups.from_escnn(rep), group)
    assert Counter(back.irreps) == Counter(rep.irreps)
    for element in group.elements or itertools.islice(group.testing_elements(), 0, 60, 7):
        np.testing.assert_allclose(back(element), rep(element), atol=1e-8)


def test_quaternionic_irrep_counts_twice():
    assert table(groups.from_escnn(Quaternions().irrep(4))) == [(2, 2)]


def real_matrices(rep):
    matrices = np.array(rep.matrices)
    if abs(matrices.imag).max() < 1e-12:
        return matrices.real
    return np.block([[matrices.real, -matrices.imag], [matrices.imag, matrices.real]])


def assert_converts(rep, name):
    """escnn's own matrices, at the elements that stand for our generators, are ours."""
    back = groups.to_escnn(rep)
    assert back.group.name == name
    theirs = [back(element) for element in match(rep.group, back.group)[1]]
    np.testing.assert_allclose(theirs, real_matrices(rep), atol=1e-7)
    return back


@pytest.mark.parametrize("group", [*CONTINUOUS, *CYLINDERS], ids=str)
def test_continuous_group_comes_back_as_itself(group):
    assert groups.to_escnn(groups.from_escnn(mixture(group))).group == group


def total(letter, qubits, weight=1):
    return {"I" * k + letter + "I" * (qubits - k - 1): weight for k in range(qubits)}


X, Y, Z = (total(letter, 2) for letter in "XYZ")


@pytest.mark.parametrize(
    ("ours", "name"),
    [
        (groups.u1(2) * groups.cyclic(2), "Cylindrical"),
        (groups.u1(3) * groups.cyclic(3), "C3 X SO(2)"),
        (groups.u1(3) * groups.symmetric(3), "D3 X SO(2)"),
        (groups.u1(2) * Group(["ZZ"]), "SO(2)"),
        (Group([np.diag(np.exp([0, 1j]))]) * groups.u1(1), "SO(2)"),
        (Group(hermitian=[np.diag([0, 0.3, 0.6, 0.9])]), "SO(2)"),
        (Group(hermitian=[Z, total("Z", 2, -3)]), "SO(2)"),
        (Group(["XX"], hermitian=[Z]), "O(2)"),
        (Group(["XX", "YY"], hermitian=[total("Z", 2, 0.5)]), "O(2)"),
        (Group(["XX", [1, 0]], hermitian=[Z]), "FullCylindrical"),
        (Group(hermitian=[X, Y, Z]), "SO(3)"),
        (Group(hermitian=[Z, Y, X]), "SO(3)"),
        (Group(hermitian=[X, {**X, **total("Z", 2, 0.7)}]), "SO(3)"),
        (Group([np.kron(*[np.diag([1, 1j])] * 2) / 1j], hermitian=[X]), "SO(3)"),
        (groups.su2(2) * groups.cyclic(2), "O(3)"),
        (groups.su2(4) * Group(["XXXX"]), "SO(3)"),
        (groups.su2(4) * groups.cyclic(4), "C4 X SO(3)"),
    ],
    ids=str,
)
def test_continuous_groups_match_by_structure(ours, name):
    assert_converts(ours.natural(), name)


def test_scale_of_the_spin_does_not_matter():
    spins = groups.to_escnn(Group(hermitian=[X, Y, Z]).natural())
    assert Counter(spins.irreps) == {(0,): 2, (1,): 2}


@pytest.mark.parametrize(
    ("ours", "given"),
    [
        (groups.u1(2) * groups.cyclic(2), escnn.o2_group()),
        (Group(["XX"], hermitian=[Z]), escnn.cylinder_group()),
        (groups.su2(2), escnn.so2_group()),
        (groups.u1(2), escnn.cyclic_group(1)),
        (groups.cyclic(4), escnn.dihedral_group(2)),
    ],
    ids=str,
)
def test_group_of_another_structure_is_refused(ours, given):
    with pytest.raises(ValueError, match="not isomorphic to escnn's"):
        groups.to_escnn(ours.natural(), given)


@pytest.mark.parametrize(
    ("group", "key"),
    [
        (escnn.so2_group(), (18,)),
        (escnn.so2_group(), (400,)),
        (escnn.o2_group(), (1, 34)),
        (escnn.so3_group(), (20,)),
        (escnn.o3_group(), (1, 40)),
        (escnn.cylinder_group(), ((1,), (25,), 0)),
    ],
    ids=str,
)
def test_high_frequencies(group, key):
    rep = group.irrep(*key) + group.trivial_representation
    assert Counter(assert_converts(groups.from_escnn(rep), group.name).irreps) == Counter(
        rep.irreps
    )


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("(0 1), (0 2), (0 3), (1 2), (1 3), (2 3)", "Octahedral"),
        ("(0 1 2), (0 1 3), (0 1 4), (1 2 3), (2 3 4), (0 2 4)", "Icosahedral"),
        ("(0 1), (2 3), (3 4), (4 5), (2 5), (0 1)(2 4)", "FullOctahedral"),
    ],
)
def test_many_generators(text, name):
    assert_converts(groups.read_group(text).natural(), name)


def test_search_that_gives_up_says_so(monkeypatch):
    monkeypatch.setattr("groups._isomorphism.MAX_GUESSES", 1)
    with pytest.raises(groups.TooLargeError, match="gave up"):
        groups.to_escnn(groups.symmetric(4).natural())


def test_field_type_and_nonlinearities():
    import torch
    from escnn import gspaces, nn

    space = gspaces.no_base_space(escnn.dihedral_group(4))
    group = space.fibergroup
    fields = nn.FieldType(space, [group.regular_representation, group.trivial_representation])
    ours = groups.from_escnn(fields)
    assert ours == groups.from_escnn(group, fields) == groups.from_escnn(fields.representation)
    back = nn.FieldType(space, [groups.to_escnn(ours)])
    relu, inputs = nn.ReLU(back), back(torch.linspace(-1, 1, 9)[None])
    for g in group.elements:
        assert torch.allclose(
            relu(inputs.transform(g)).tensor, relu(inputs).transform(g).tensor, atol=1e-6
        )
    for irrep in group.irreps():
        again = groups.to_escnn(groups.from_escnn(irrep))
        assert again.supported_nonlinearities >= irrep.supported_nonlinearities
        assert ("pointwise" in again.supported_nonlinearities) == irrep.is_trivial()


@pytest.mark.parametrize(
    ("ours", "name"),
    [
        (groups.cyclic(6), "C6"),
        (groups.dihedral(5), "D5"),
        (groups.symmetric(3), "D3"),
        (groups.symmetric(4), "Octahedral"),
        (groups.alternating(5), "Icosahedral"),
        (groups.Group(["XXXX", "ZZZZ"]), "D2"),
    ],
    ids=str,
)
def test_multiplicities_agree_with_escnn_characters(ours, name):
    back = groups.to_escnn(ours.natural())
    assert back.group.name == name
    matrices = {element: back(element) for element in back.group.elements}
    counted = escnn._numerical.find_irreps_multiplicities_finitegroup(matrices, back.group)
    assert Counter(dict(counted)) == Counter(back.irreps)
    assert complexified(back) == table(ours.natural())
    for matrix in ours.natural().matrices:
        assert any(np.allclose(matrix, other) for other in matrices.values())


def test_layer_agrees_with_escnn_decomposition():
    group = escnn.cyclic_group(4)
    (shift,) = groups.cyclic(4).natural().matrices
    powers = {g: np.linalg.matrix_power(shift.real, g.value) for g in group.elements}
    theirs = escnn.representation.build_from_discrete_group_representation(
        powers, "ring", group, []
    )
    ours = groups.from_escnn(theirs)
    assert ours == groups.cyclic(4).natural()
    assert table(ours.conj().tensor(ours)) == complexified(theirs.tensor(theirs))
    assert groups.decompose(ours.conj().tensor(ours)).commutant_dim == 16456


def test_complex_matrices_double_in_size():
    spins = groups.to_escnn(groups.su2(4).natural())
    assert Counter(spins.irreps) == {(0,): 4, (1,): 6, (2,): 2}
    charges = groups.to_escnn(groups.u1(3).natural())
    assert Counter(charges.irreps) == {(0,): 2, (1,): 3, (2,): 3, (3,): 1}


def test_escnn_representation_can_be_an_output():
    so3 = escnn.so3_group(1)
    output = groups.from_escnn(so3.irrep(0) + so3.irrep(1))
    layer = groups.su2(2).natural().conj().tensor(output)
    assert table(layer) == [(1, 2), (3, 3), (5, 1)]


@pytest.mark.parametrize(
    ("rep", "cause"),
    [
        (groups.su2(3).natural(), "without phases"),
        (groups.Group(["X", "Z"]).natural(), "without phases"),
        (groups.alternating(4).natural(), "not isomorphic"),
        (groups.symmetric(8).natural(), "40320 elements"),
        (Group(hermitian=["ZI", "IZ"]).natural(), "2 independent ones that commute"),
        (Group(hermitian=["ZII", "IZI", "IIZ"]).natural(), "3 independent ones that commute"),
        (Group([[1, 0]], hermitian=["ZI", "XI"]).natural(), "dimension 4 or more"),
        (Group(hermitian=[np.diag([0, 1, 2**0.5, 0])]).natural(), "not whole multiples"),
    ],
    ids=str,
)
def test_what_escnn_cannot_hold_is_refused(rep, cause):
    with pytest.raises(ValueError, match=cause):
        groups.to_escnn(rep)


def test_other_arguments_are_refused():
    with pytest.raises(TypeError, match="escnn group or representation"):
        groups.from_escnn("C4")
    with pytest.raises(ValueError, match="not an escnn representation of"):
        groups.from_escnn(escnn.cyclic_group(3), escnn.cyclic_group(4).irrep(1))
