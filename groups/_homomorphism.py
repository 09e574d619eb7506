"""Checking that images of the generators form a representation, up to phases."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from groups import _generators, _matrices
from groups._brackets import broken_rotation
from groups._generating_set import GeneratingSet
from groups._hermitian import Hermitian, logarithm, simplest_hermitian
from groups._limits import TooLargeError
from groups._matrices import Matrix
from groups._orbits import bloch_matrix
from groups._schreier_sims import StabiliserChain, Word, invert
from groups._tolerances import MAX_NOISE
from groups._unitaries import Unitary, WireUnitary, tolerance

_MAX_SPELLED = 12
_BATCH_ENTRIES = 2**20


def read_images(name: str, source: GeneratingSet, images: Any, qubits: int | None) -> GeneratingSet:
    """The images of the unitary generators, and those of the Hermitian ones."""
    items = _generators.label_each("images", images)
    if len(items) != len(source.spelled):
        raise ValueError(
            f"`images` has {len(items)} entries, but {name} needs one for each of its "
            f"{len(source.spelled)} generators: {', '.join(source.spelled)}."
        )
    size, labels = _generators.register_size(items, qubits), list(items)
    count = len(source.gates)
    discrete = {key: _generators.read_unitary(key, items[key], size) for key in labels[:count]}
    continuous = {
        key: _read_axis(key, items[key], size, generator.time)
        for key, generator in zip(labels[count:], source.axes, strict=True)
    }
    _generators.common_dim({**discrete, **continuous}, qubits)
    return GeneratingSet(tuple(discrete.values()), tuple(continuous.values()))


def _read_axis(label: str, item: Any, qubits: int, time: float) -> Hermitian:
    """A Hermitian image, given as itself or as the rotation that `matrices` shows for it."""
    try:
        return _generators.read_hermitian(label, item, qubits)
    except _generators.NotHermitianError as error:
        try:
            rotation = _generators.read_unitary(label, item, qubits)
        except ValueError:
            raise error from None
    return simplest_hermitian(logarithm(_matrices.dense(rotation.matrix()), time))


def require_homomorphism(
    name: str, source: GeneratingSet, images: GeneratingSet, subject: str = "`images`"
) -> None:
    """Refuse images that break a relation between the group's generators, and name it."""
    given, wanted = ((len(each.gates), len(each.axes)) for each in (images, source))
    if given != wanted:
        cause = (
            f"it has {wanted[0]} unitary and {wanted[1]} Hermitian generators, "
            f"but there are {given[0]} and {given[1]} images"
        )
    else:
        cause = _broken_relation(source, images.gates) or broken_rotation(source, images)
    if cause:
        raise ValueError(
            f"{subject} do not form a representation of {name}: {cause}. "
            f"Its generators g0, g1, … are {', '.join(source.spelled)}."
        )


def _broken_relation(source: GeneratingSet, images: Sequence[Unitary]) -> str:
    if tuple(images) == source.gates or all(image.is_phase for image in images):
        return ""
    try:
        chain = source.chain
    except TooLargeError as error:
        raise TooLargeError(f"`images` cannot be checked to be a representation. {error}") from None
    broken = _broken_relators(chain, images)
    if not broken:
        return ""
    word = _spell(min(broken, key=len), chain, len(images))
    return f"{word} is the identity in the group, but its image is not, even up to a phase"


def _broken_relators(chain: StabiliserChain, images: Sequence[Unitary]) -> list[Word]:
    """The relators whose image changes a random state by more than a phase."""
    wired = [bloch_matrix(image) for image in images if isinstance(image, WireUnitary)]
    matrices = wired if len(wired) == len(images) else [image.matrix() for image in images]
    letters = [letter for matrix in matrices for letter in (matrix, matrix.conj().T)]
    for word in chain.definitions:
        product = functools.reduce(lambda done, letter: letter @ done, (letters[k] for k in word))
        letters += [product, product.conj().T]
    state = np.random.default_rng(0).standard_normal(int(matrices[0].shape[0])).astype(complex)
    state /= np.linalg.norm(state)
    relators, limit = sorted(chain.relators, key=len), min(1e3 * tolerance(images), MAX_NOISE)
    batch = max(1, min(2000, _BATCH_ENTRIES // len(state)))
    for start in range(0, len(relators), batch):
        words = relators[start : start + batch]
        moved = _apply_words(words, letters, state)
        errors = np.linalg.norm(moved - np.outer(moved @ state, state), axis=1)
        if broken := [word for word, error in zip(words, errors, strict=True) if error > limit]:
            return broken
    return []


def _apply_words(words: Sequence[Word], letters: Sequence[Matrix], state: np.ndarray) -> np.ndarray:
    """Row w is word w applied to `state`. Words that are at the same letter share one product."""
    states = np.tile(state, (len(words), 1))
    for step in map(np.array, itertools.zip_longest(*words, fillvalue=-1)):
        for letter in np.unique(step[step >= 0]):
            states[step == letter] = (letters[letter] @ states[step == letter].T).T
    return states


def _spell(word: Word, chain: StabiliserChain, given: int) -> str:
    """A relator as a product of the given generators, where that is short enough to read."""
    while max(word) >= 2 * given and len(word) < 1000:
        last = max(word) // 2
        meaning = chain.definitions[last - given]
        parts = {2 * last: meaning, 2 * last + 1: invert(meaning)}
        word = [letter for old in word for letter in parts.get(old, [old])]
    powers: list[list[int]] = []
    for letter in reversed(word):
        if not powers or powers[-1][0] != letter // 2:
            powers.append([letter // 2, 0])
        powers[-1][1] += -1 if letter % 2 else 1
        if not powers[-1][1]:
            powers.pop()
    if max(word) >= 2 * given or len(powers) > _MAX_SPELLED:
        return "a product of the generators"
    return " ".join(f"g{index}" + f"^{power}" * (power != 1) for index, power in powers)
