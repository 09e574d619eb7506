"""The PAC-Bayes certificate of any measurement, from its effects. It holds for all at once."""

import dataclasses
import itertools
from typing import Any

import numpy as np

from equiqml._core import Array
from equiqml.bounds.certificates._averages import averaged_certificate
from equiqml.bounds.certificates._certification import AbstractCertificate, Request
from equiqml.bounds.certificates._pac_bayes import Certificate, PacBayes
from equiqml.bounds.certificates._shots import MARGINS
from equiqml.data import Dataset
from equiqml.layers import AbstractLayer
from equiqml.models import Model, with_last
from groups import BoundWarning, Representation, warn

# The list to which the largest change of a margin, at most 2, is rounded up.
_SHIFTS = np.append(MARGINS, 2.5)
# Maurer's inequality is used with 2√N, where its sum is below 0.84 of that for every N > 2. So an
# eighth of δ is left over from the models that commute exactly, beside that for the classes.
_SPARE_DELTA = 1 / 8


class _Measurement(AbstractLayer):
    """Writes down its outcome. `centred` is (K, d, d): M_k − I/K."""

    centred: Array

    @property  # type: ignore[misc]
    def qubits_in(self) -> int:  # type: ignore[override]
        return self.centred.shape[1].bit_length() - 1

    @property  # type: ignore[misc]
    def qubits_out(self) -> int:  # type: ignore[override]
        return (len(self.centred) - 1).bit_length()

    def pull_back(self, effects: Array) -> Array:
        weights = effects.diagonal(0, 1, 2)[:, : len(self.centred)].real
        constant = np.multiply.outer(weights.mean(axis=1), np.eye(self.centred.shape[1]))
        return np.tensordot(weights, self.centred, 1) + constant


def effects_certificate(centred: np.ndarray, data: Dataset, request: Request) -> Certificate:
    """For the effects M_k − I/K, k < K − 1. They must commute with `request.symmetry`."""
    layer = _Measurement(with_last(centred, axis=0))  # type: ignore[call-arg]
    return PacBayes().certify(Model([layer], len(centred) + 1), data, request)


def nearly_commuting_certificate(
    model: Model, symmetry: Representation, data: Dataset, request: Request
) -> AbstractCertificate:
    """The better of two bounds on the model as it is: without the symmetry, or through its twirl.

    No margin of the twirl differs from the model's by more than a shift, on any state. So the
    twirl's risk at a margin that is larger by this shift bounds the model's.
    """
    effects = model.centred_operators()
    twirled = symmetry.twirl(effects)
    pairs = itertools.combinations(with_last(effects - twirled, axis=0), 2)
    change = max(abs(np.linalg.eigvalsh(first - second)).max() for first, second in pairs)
    shift = float(_SHIFTS[_SHIFTS.searchsorted(change)])
    warn(
        f"The model breaks the symmetry slightly, by up to {change:.3g} in its margins. The "
        "PAC-Bayes certificate pays for that.",
        BoundWarning,
    )

    def through_twirl(asked: Request) -> Any:
        paid = asked._replace(margin=asked.margin + shift, delta=asked.delta / _SHIFTS.size)
        found = effects_certificate(twirled, data, paid._replace(symmetry=symmetry))
        return dataclasses.replace(found, margin=asked.margin)

    half = request._replace(delta=request.delta * _SPARE_DELTA / 2)
    found: list[Any] = [effects_certificate(effects, data, half._replace(symmetry=False))]
    if request.shots:
        found.append(averaged_certificate(through_twirl, model, data, half, request.shots))
    else:
        found.append(through_twirl(half))
    return dataclasses.replace(min(found, key=lambda each: each.risk), delta=request.delta)
