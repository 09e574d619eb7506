"""The one call for every certificate."""

from typing import Any

from equiqml.bounds import AbstractCertificate, Request
from equiqml.data import Dataset
from equiqml.devices import MeasurementPlan, run_of
from equiqml.models import AbstractModel, require_predictor
from groups import Representation


def certify(
    model: AbstractModel | MeasurementPlan,
    data: Dataset,
    margin: float = 0,
    delta: float = 0.05,
    symmetry: bool | Representation = True,
    unlabelled: Any = None,
    shots: int | None = None,
    *,
    scale: float | None = None,
    noise: Any = None,
    norm: str | None = None,
) -> AbstractCertificate:
    """Bound the true error of `model` from its own training data.

    The samples must be independent draws, and the encoding, the symmetry and these arguments
    must be chosen without looking at them. To take the best of L certificates, divide `delta` by L.

    Args:
        model: Any model. A QNode, a re-uploading model or one of real-valued targets must come
            from `quantise`. One with a learned prior needs the very
            data it was fitted on, and counts only the samples that the prior has not seen.
            A vote from `measurement_plan` is certified with its own shots and twirl. The result
            of `learn` gets its hold-out bound again, on the rows that it held out.
        data: The training data.
        margin: Count a sample as an error unless f_y exceeds every other f_k by more than this.
        delta: The probability, over the sample, that the bound fails.
        symmetry: True for the model's own, if its readout respects it; False to ignore it; or a
            `Representation` of the input register, with which the model must commute. If it only
            nearly does, the certificate pays for the difference.
        unlabelled: States drawn independently of `data`, to shape the noise.
        shots: Bound the most frequent class in this many shots, instead of the exact model. It
            holds for this one number. With a `margin` it is Hoeffding's form, for all numbers.
            For a `PauliReadout` it bounds `measurement_plan(model, shots)`, which takes no vote,
            and likewise for a model with a stride. A QNode runs as under `qml.set_shots`, by
            default with the shots that it was written with.
        scale: For targets, bound the mean of min(1, (residual / scale)²). By default it is the
            one that `quantise` was given.
        noise: A PennyLane `NoiseModel` for the circuit of `to_pennylane(model, "gates")`. Noise
            breaks a symmetry, so the bound is then for a random element before each shot, as
            `measurement_plan(model, shots, twirl=symmetry)` runs it. If that element's own gates
            are noisy, only the group's wire permutations count. For a QNode, the noise acts on its
            own gates, as under `qml.add_noise`.
        norm: "frobenius", or for S_n "block", which counts each spin's block once. By default an
            S_n layer on 14 qubits or more gets the better of the two, which is paid for.

    >>> data = eq.datasets.graph_connectivity(4, samples=500, seed=0)
    >>> group = eq.symmetric(4)
    >>> model = eq.fit(eq.Model([eq.EquivariantLayer(group.natural(), group.trivial(1))]), data)
    >>> eq.certify(model, data).risk < 0.2
    True
    """
    request = Request(margin, delta, symmetry, unlabelled, shots, scale, norm).checked()
    model = require_predictor(model)
    run, own = run_of(model, request.shots, noise, request.symmetry), model.certification
    run.require(data)
    return own.of_run(model, run, data, request) if own else run.certificate(data, request)
