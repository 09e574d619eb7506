"""The elements of a group, in the forms in which a device can apply them."""

import math

import numpy as np

from groups._alternating import full_order
from groups._limits import require_memory
from groups._matrices import dense
from groups._representation import Representation
from groups._schreier_sims import StabiliserChain, _apply
from groups._tolerances import NEGLIGIBLE
from groups._unitaries import Unitary, WireUnitary, compose, tolerance


def keeps_total_spin(rep: Representation) -> bool:
    """Whether every generator only moves wires and turns them all alike."""
    return all(
        isinstance(u, WireUnitary)
        and np.allclose(u.factors, u.factors[0], rtol=0, atol=10 * NEGLIGIBLE)
        for u in rep._unitaries
    )


def listed_elements(rep: Representation, most: int) -> list[tuple[np.ndarray, list]] | None:
    """Every element up to its phase, or None if there are more than `most`.

    Each is a move of wire w to `permutation[w]`, and then the tensor product of some matrices.
    """
    require_memory(f"Listing the elements of {rep!r}", most * rep.dim)
    probe = np.random.default_rng(0).standard_normal((rep.dim, 2)).view(complex)
    probe /= np.linalg.norm(probe)
    found: list[Unitary] = [WireUnitary(range(rep.qubits))]
    images = probe.T
    for element in found:
        for generator in rep._unitaries:
            product = compose(generator, element)
            image = product.apply(probe)
            # Only phases leave a generic state where it is.
            if abs(images @ image.conj()).max() < 1 - tolerance(rep._unitaries):
                if len(found) == most:
                    return None
                found.append(product)
                images = np.concatenate([images, image.T])
    return [
        (u.permutation, list(u.factors[np.argsort(u.permutation)]))
        if isinstance(u, WireUnitary)
        else (np.arange(rep.qubits), _tensor_factors(dense(u.matrix())))
        for u in found
    ]


def _tensor_factors(unitary: np.ndarray) -> list[np.ndarray]:
    """Split a unitary between neighbouring wires, wherever it is a product."""
    for first in 2 ** np.arange(1, len(unitary).bit_length() - 1):
        rest = len(unitary) // first
        pairs = unitary.reshape(first, rest, first, rest).swapaxes(1, 2).reshape(first**2, -1)
        left, weights, right = np.linalg.svd(pairs, full_matrices=False)
        if weights[1] < 10 * NEGLIGIBLE:
            head = left[:, 0].reshape(first, first) * np.sqrt(first)
            return [head, *_tensor_factors(right[0].reshape(rest, rest) * np.sqrt(rest))]
    return [unitary]


def random_permutations(generators: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, n): independent, exactly uniform elements of the group that these generate."""
    points = np.arange(generators.shape[1])
    elements = np.tile(points, (count, 1))
    if full_order(list(generators)) == math.factorial(len(points)):
        return rng.permuted(elements, axis=1)
    chain = StabiliserChain(list(generators), range(len(points)))
    # Each element is one product of a coset representative from each level of the chain.
    for level, orbit in enumerate(chain._trees):
        words = (chain._inverse_transversal(level, point) for point in orbit)
        cosets = np.array([_apply(chain._letters, word, points) for word in words])
        elements = np.take_along_axis(cosets[rng.integers(len(cosets), size=count)], elements, 1)
    return elements
