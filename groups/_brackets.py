"""Checking that images of Hermitian generators obey the generators' commutation relations."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np
from scipy.linalg import block_diag

from groups import _matrices
from groups._generating_set import GeneratingSet
from groups._hermitian import Hermitian
from groups._limits import TooLargeError
from groups._matrices import Matrix
from groups._tolerances import ACCUMULATED, MAX_DEFECT
from groups._unitaries import WireUnitary

MAX_ALGEBRA_DIM = 256


def broken_rotation(source: GeneratingSet, target: GeneratingSet) -> str:
    """What keeps the Hermitian images from forming a representation, or '' if nothing does."""
    if not source.axes or source == target:
        return ""
    names = [f"g{len(source.gates) + index}" for index in range(len(source.axes))]
    if element := _broken_bracket(LieAlgebra(source), LieAlgebra(target), names):
        return f"the images break the commutation relations, at {element}"
    for name, generator, image in zip(names, source.axes, target.axes, strict=True):
        if not _shares_period(generator, image):
            return (
                f"a full turn about {name} is a phase, but its image is not. The image's "
                "eigenvalues must differ by whole multiples of the spacing of the generator's"
            )
    return ""


class LieAlgebra:
    """Gates and traceless Hermitian generators as matrices.

    Sums over wires stay such sums under brackets and wire-by-wire gates. They are then held as
    the direct sum of their terms, of side 2n in place of 2^n, unless `whole` is set.
    """

    def __init__(self, generators: GeneratingSet, whole: bool = False) -> None:
        gates, axes = generators.gates, generators.axes
        wired = [gate for gate in gates if isinstance(gate, WireUnitary)]
        sums = [axis.terms for axis in axes if axis.terms is not None]
        if not whole and len(wired) + len(sums) == len(gates) + len(axes):
            self.gates = [
                _matrices.block_permutation(gate.factors, gate.permutation) for gate in wired
            ]
            self.axes = [block_diag(*map(_traceless, terms)) for terms in sums]
        else:
            self.gates = [gate.matrix() for gate in gates]
            self.axes = [_traceless(axis.matrix()) for axis in axes]

    def neighbours(self, element: Matrix, scales: Sequence[float]) -> list[Matrix]:
        turned = [gate @ element @ gate.conj().T for gate in self.gates]
        pairs = zip(self.axes, scales, strict=True)
        return turned + [1j * (axis @ element - element @ axis) / scale for axis, scale in pairs]


def _broken_bracket(source: LieAlgebra, target: LieAlgebra, names: list[str]) -> str:
    """Span the Lie algebra by Gram–Schmidt, doing to the images whatever is done to the generators.

    The map is well defined exactly if an element's image vanishes whenever the element does.
    """
    scales = [norm(axis) or 1.0 for axis in source.axes]
    pairs = zip(source.axes, target.axes, names, scales, strict=True)
    queue = [(axis / scale, image / scale, name) for axis, image, name, scale in pairs]
    limit = MAX_DEFECT * max(norm(image) for _, image, _ in queue)
    basis: list[tuple[Matrix, Matrix]] = []
    while queue:
        element, image, name = queue.pop(0)
        for known, known_image in basis:
            overlap = inner(known, element)
            element, image = element - overlap * known, image - overlap * known_image
        if (size := norm(element)) < MAX_DEFECT:
            if norm(image) > 10 * limit:
                return name
            continue
        basis.append((element / size, image / size))
        if len(basis) > MAX_ALGEBRA_DIM:
            raise TooLargeError(
                "`images` cannot be checked to be a representation: the Hermitian generators span "
                f"a Lie algebra of dimension over {MAX_ALGEBRA_DIM}."
            )
        labels = [f"g{k} {name} g{k}†" for k in range(len(source.gates))]
        labels += [f"[{axis}, {name}]" for axis in names]
        moved = source.neighbours(basis[-1][0], scales), target.neighbours(basis[-1][1], scales)
        queue += zip(*moved, labels, strict=True)
    return ""


def inner(left: Matrix, right: Matrix) -> float:
    """Tr(left† right) / dim, for Hermitian matrices."""
    return float((left.conj() * right).sum().real) / left.shape[0]


def spacing(generator: Hermitian) -> float | None:
    """The largest number of which all gaps between eigenvalues are whole multiples, if any is."""
    gaps = generator.spectrum() - generator.spectrum().min()
    if gaps.max() < MAX_DEFECT * abs(generator.spectrum()).max() or not gaps.any():
        return None
    ratios = np.unique((gaps / gaps.max()).round(12))
    fractions = [Fraction(ratio).limit_denominator(1000) for ratio in ratios]
    if abs(np.array(fractions, dtype=float) - ratios).max() > ACCUMULATED:
        return None
    return gaps.max() / math.lcm(*(fraction.denominator for fraction in fractions))


def _shares_period(generator: Hermitian, image: Hermitian) -> bool:
    """Whether exp(it · image) is a phase at every t at which exp(it · generator) is."""
    if (step := spacing(generator)) is None:
        return True
    steps = (image.spectrum() - image.spectrum().min()) / step
    return bool(abs(steps - steps.round()).max() <= MAX_DEFECT * max(1, steps.max()))


def _traceless(matrix: Matrix) -> Matrix:
    dim = matrix.shape[0]
    return matrix - matrix.diagonal().mean() * _matrices.identity(dim)


def norm(matrix: Matrix) -> float:
    """The root mean square of the eigenvalues."""
    return math.sqrt(inner(matrix, matrix))
