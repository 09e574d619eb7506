"""`pick_to_learn`, and its certificate, which is verified by picking the rows again."""

import dataclasses
from collections.abc import Iterable
from typing import Any, ClassVar, Self

import numpy as np

from equiqml._core import Record, check_count, check_interval
from equiqml.algebra import Commutant
from equiqml.bounds import (
    AbstractCertificate,
    AbstractCertification,
    CertificateSet,
    CountedRows,
    Request,
)
from equiqml.data import Dataset, independent, warn_if_labels_contradict, warn_if_labels_move
from equiqml.learners._layer_rule import default_model
from equiqml.learners._picking import REVISION, Recipe, Stop, pick
from equiqml.learners._svm import DAMPING, centred_effects
from equiqml.models import Model, matched, remembering
from groups import Group, Representation

# How far, in operator norm, the model's effects may lie from those of the second run.
_TOLERANCE = 1e-9
_FORGET = "For the PAC-Bayes certificate, forget the picks with `fit(model, data, steps=0)`."


def pick_to_learn(
    data: Dataset,
    symmetry: Group | Representation | None = None,
    *,
    class_action: Iterable[Any] | None = None,
    pretrain: float = 0,
    max_picks: int | None = None,
    damping: float = DAMPING,
    max_weight: int | None = None,
    seed: int = 0,
) -> Model:
    """Train a model of one layer on as few rows of `data` as it takes to get the others right.

    `certify(model, data)` then bounds its true error by the number of those picks. The rows must
    be independent draws, repeats included, and these arguments must be chosen without looking at
    them. To take the best of L runs, divide `delta` by L.

    Args:
        data: The training data, with at least two classes.
        symmetry: A `Group` or a `Representation`, or None. The layer is the one that `learn` takes.
        class_action: For labels that move with the group, as in `learn`.
        pretrain: The share of the rows, drawn at random, that are learned first and do not count
            as evidence. Half usually tightens the certificate, and noisy labels get it unasked.
        max_picks: Stop after this many picks, and count the rows that are still wrong. By default
            the best of a few caps is taken, and paid for. With 0, it is the hold-out bound.
        damping: The learner sees a Pauli string on w wires scaled by `damping`ʷ, so it prefers
            rules that involve few wires. With 1 it has no preference.
        max_weight: Learn a `PauliReadout` of strings on at most so many wires, which takes any
            group of wire permutations, or none, on large registers.
        seed: Fixes the rows for pre-training, and the order in which ties are picked.

    >>> data = eq.datasets.graph_connectivity(4, samples=500, seed=0)
    >>> model = eq.pick_to_learn(data, eq.symmetric(4))
    >>> eq.certify(model, data).risk < 0.05
    True
    """
    # Built first, so that a layer past the memory limit is refused before the work.
    blank: Any = default_model(data, symmetry, class_action=class_action, max_weight=max_weight)
    if data.labels is None:
        raise ValueError("`pick_to_learn` needs class labels. For anything else, use `learn`.")
    data.require_two_classes()
    blank, data = matched(blank, data)
    commutant = blank.commutant
    warn_if_labels_contradict(data, commutant)
    data = independent(data, commutant)
    recipe = _checked_recipe(len(data), pretrain, max_picks, damping, seed)
    stop = pick(commutant, data, blank.classes, recipe)
    warn_if_labels_move(data, commutant, (len(stop.picks) + stop.violated.sum()) / stop.samples)
    layer = blank.layers[0].measuring(centred_effects(commutant, stop.operators)[0])
    pretrained = len(data) - stop.samples
    record = Compression(recipe, len(stop.picks), pretrained, data.digest, {commutant: stop})
    model = blank.with_fields(layers=(layer,))
    return remembering(model, model.schema_of(data, seed), record, [model.fingerprints(data)])


@dataclasses.dataclass(frozen=True, repr=False)
class CompressionCertificate(AbstractCertificate):
    """With probability at least 1 − `delta` over the sample, the true error is at most `risk`.

    Attributes:
        risk: The bound, capped at 1.
        form: "compression".
        symmetry: The name of the group that the learner used, or None.
        samples: n, the samples that count as evidence: all but those for pre-training.
        classes: K.
        delta: The failure probability.
        margin: γ. Without `shots`, a sample whose margin is at most γ counts as an error.
        shots: S, if `risk` is that of the majority vote of S shots.
        vote_error: Hoeffding's term in `risk`. It is 0 for the exact vote, as `margin` is.
        picks: How many of the n samples the learner was given.
        violations: How many of the others count as errors.
        share: The share of `delta` that this stop of the picking had.
    """

    record_kind: ClassVar[str] = "compression"

    risk: float
    form: str
    symmetry: str | None
    samples: int
    classes: int
    delta: float
    margin: float
    shots: int | None
    vote_error: float
    picks: int
    violations: int
    share: float


@dataclasses.dataclass(frozen=True)
class Compression(AbstractCertification):
    """How `pick_to_learn` made a model, and how many rows it picked and pre-trained on."""

    record_kind: ClassVar[str] = "compression"

    recipe: Recipe
    picks: int
    pretrained: int
    data_digest: str
    # The run, once this process has made it. With the other fields, the key decides all of it.
    runs: dict[Commutant, Stop] = dataclasses.field(default_factory=dict, compare=False, repr=False)

    def delta_after_classes(self, model: Model, data: Dataset, delta: float) -> float:
        return delta  # Every class has a row that counts, so those rows decide the list.

    def certify(self, model: Model, data: Dataset, request: Request) -> CompressionCertificate:
        return self._verified(model, data, request).certificate(request)

    def survey(self, model: Model, data: Dataset, request: Request) -> CertificateSet:
        run = self._verified(model, data, request)
        exact = request._replace(margin=0.0, shots=None)
        needed, paid = run.counted.at_needed_shots(request.delta)
        device = run.certificate(request._replace(margin=0.0)) if request.shots else None
        if needed and not device:
            device = run.certificate(request._replace(shots=needed), paid)
        return CertificateSet((run.certificate(exact),), None, device, needed)

    def __str__(self) -> str:
        free = self.pretrained
        return f"{self.picks} picks" + f" after pre-training on {free} samples" * bool(free)

    def to_record(self) -> Record:
        fields = {name: value for name, value in vars(self).items() if name != "runs"}
        return fields | {"recipe": self.recipe._asdict()}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        recipe = Recipe(**record["recipe"])
        if recipe.revision == 1 and "pretrained" not in record:  # It listed the picks.
            record = record | {"picks": len(record["picks"]), "pretrained": recipe.pretrain_rows}
        return cls(recipe, record["picks"], record["pretrained"], record["data_digest"])

    def _verified(self, model: Model, data: Dataset, request: Request) -> "_VerifiedRun":
        _refuse_unusable(model, request)
        if data.digest != self.data_digest:
            raise ValueError(
                "The compression certificate holds only on the very data that `pick_to_learn` "
                f"was given, in the same order. For other data use `holdout_bound`. {_FORGET}"
            )
        commutant = model.commutant
        if commutant not in self.runs:
            self.runs[commutant] = pick(commutant, data, model.classes, self.recipe)
        stop = self.runs[commutant]
        again, _ = centred_effects(commutant, stop.operators)
        pairs = zip(again, commutant.unstack(model.centred_effects()), strict=True)
        # Summed over the classes, this also bounds the miss of the last effect.
        spectra = commutant.spectra([a[:-1] - b for a, b in pairs])
        miss = max(np.abs(values).max(axis=1).sum() for values in spectra)
        if len(stop.picks) != self.picks or not miss <= _TOLERANCE:
            raise ValueError(
                "Running `pick_to_learn` again does not give this model, so the compression "
                f"certificate does not hold for it. Were its parameters changed? {_FORGET}"
            )
        return _VerifiedRun(model, stop, model.margins(data)[stop.others], data.digest)


@dataclasses.dataclass(frozen=True)
class _VerifiedRun:
    model: Model
    stop: Stop
    margins: np.ndarray
    digest: str

    def violations(self, margin: Any) -> int:
        # The margins of the two runs differ by at most twice the tolerance. Allowing for that
        # twice, here and on fresh samples, makes the bound hold for the model as it is.
        return int((self.stop.violated | (self.margins <= margin + 4 * _TOLERANCE)).sum())

    def bound(self, margin: Any, delta: float) -> float:
        return self.stop.bound(self.violations(margin), delta)

    @property
    def counted(self) -> CountedRows:
        # The picks never depend on a vote's draws, so it is all one which rows they are dealt to.
        return CountedRows(self.bound, len(self.margins), self.model.classes, self.digest)

    def certificate(self, request: Request, found: Any = None) -> CompressionCertificate:
        shots, classes = request.shots, self.model.classes
        found = found or self.counted.at(request.margin, shots, request.delta)
        rep = self.model.commutant.symmetry
        return CompressionCertificate(
            risk=min(found.risk, 1.0),
            form="compression",
            symmetry=None if rep is None else rep.group.title,
            samples=self.stop.samples,
            classes=classes,
            delta=request.delta,
            margin=found.listed_margin,
            shots=shots,
            vote_error=found.tail,
            picks=len(self.stop.picks),
            violations=self.violations(found.margin),
            share=self.stop.share,
        )


def _checked_recipe(
    samples: int, pretrain: float, max_picks: int | None, damping: float, seed: int
) -> Recipe:
    pretrain = check_interval("pretrain", pretrain, 0, 1, "[)")
    count = round(pretrain * samples)
    if pretrain and not 0 < count < samples:
        raise ValueError(
            f"`pretrain` = {pretrain:g} of {samples} samples leaves none for pre-training, "
            "or none as evidence."
        )
    return Recipe(
        pretrain_rows=count,
        max_picks=None
        if max_picks is None
        else check_count("max_picks", max_picks, int(not count)),
        damping=check_interval("damping", damping, 0, 1, "(]"),
        seed=check_count("seed", seed, 0),
        revision=REVISION,
    )


def _refuse_unusable(model: Model, request: Request) -> None:
    if request.unlabelled is not None:
        raise ValueError(f"The compression certificate has no use for `unlabelled`. {_FORGET}")
    asked = request.symmetry
    if isinstance(asked, Representation) and not asked.is_trivial:
        is_own = asked == model.layers[0].rep_in
    else:
        is_own = model.commutant.symmetry is None or (
            not isinstance(asked, Representation) and bool(asked)
        )
    if not is_own:
        raise ValueError(
            "The compression certificate counts on the symmetry that `pick_to_learn` was given, "
            f"so `symmetry` cannot name another. Pass that one to `pick_to_learn`. {_FORGET}"
        )
