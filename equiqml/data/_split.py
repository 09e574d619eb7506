"""The one split of a sample, and the audit of the independence on which every bound rests."""

import contextlib
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from equiqml._core import check_interval, private_stream
from equiqml.algebra import AbstractTwirledStates, Commutant
from equiqml.data._dataset import Dataset
from equiqml.data._fingerprints import Fingerprints
from equiqml.data._inputs import AbstractInputs
from equiqml.data._repeats import Copies, copies, fills_orbits, overlap
from groups import (
    BoundWarning,
    DataWarning,
    Group,
    Representation,
    TooLargeError,
    decompose,
    representation_of,
    warn,
)

Symmetry = Group | Representation | Commutant | None

# The largest register that is decomposed for the audit alone.
_TWIRLED_QUBITS = 12
_FRESH = "A hold-out bound needs fresh samples."
_SOURCES = {"training": "the training data", "unlabelled": "the `unlabelled` states"}


def split(
    data: Dataset, test_share: float, *, seed: int = 0, symmetry: Symmetry = None
) -> tuple[Dataset, Dataset]:
    """The `independent` rows of `data`, dealt at random to a training set and a test set."""
    data = independent(data, symmetry)
    train, test = split_rows(data, test_share, seed)
    return data[np.sort(train)], data[np.sort(test)]


def split_rows(data: Dataset, test_share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The training rows and the test rows of audited data, each in a random order.

    Saved results of `learn` rest on this stream.
    """
    held = round(check_interval("test_share", test_share, 0, 1) * len(data))
    if not 0 < held < len(data):
        raise ValueError(
            f"Holding out {test_share:g} of {len(data)} samples leaves none for "
            f"{'training' if held else 'testing'}."
        )
    order = private_stream("hold-out split", seed, data.digest).permutation(len(data)).argsort()
    train, test = order[held:], order[:held]
    # A list of classes that was read off the sample must be one that the training rows give.
    if data.classes_found and (lost := np.setdiff1d(data.labels, data.labels[train])).size:
        name = data.class_names[lost[0]] if data.class_names else int(lost[0])
        raise ValueError(
            f"The class {name!r} is too rare to have a training row. Leave its rows out, or name "
            "the classes with `class_names` (--classes)."
        )
    return train, test


def independent(data: Dataset, symmetry: Symmetry = None) -> Dataset:
    """`data` itself, if its rows can be independent draws.

    If all rows have equally many copies or images, give or take one, then one of each is kept,
    which leaves the frequencies much as they were. Other repeats that are too regular for chance
    are refused.
    """
    return _independent(data, lambda rows: _copies_under(rows, symmetry))


def _independent(data: Dataset, copies_in: Callable[[Dataset], Copies | None]) -> Dataset:
    if (found := copies_in(data)) is None:
        return data
    counts = np.bincount(found.kinds)
    what = "copies of one another, or images under a symmetry"
    if np.ptp(counts) <= 1:
        warn(
            f"The {len(data)} rows are {len(counts)} sets of {what}. A bound needs "
            "independent draws, so one row of each set is used.",
            DataWarning,
        )
        return _independent(_one_of_each(data, found), copies_in)
    one, other = np.flatnonzero(found.kinds == counts.argmax())[:2]
    raise ValueError(
        f"Rows such as {one} and {other} (counting from 0) are {what}, and these repeats are far "
        f"too regular for independent draws: {len(data)} rows are of {len(counts)} kinds. No bound "
        "holds for duplicated or augmented data. Pass the rows as they were drawn, or keep one of "
        "each kind with `eq.without_copies(data, symmetry)`."
    )


def without_copies(data: Dataset, symmetry: Group | Representation | None = None) -> Dataset:
    """One row of each kind, if `data` was duplicated or augmented, and else `data` itself.

    Rows are of one kind if they are equal up to a little noise, up to `symmetry`, or up to the
    order of their wires. Repeats that the original rows had by chance go too, so a bound is then
    about a distribution in which common kinds are no likelier than rare ones.

    >>> data = eq.datasets.rod_or_disc(4, samples=60, seed=0)
    >>> len(eq.without_copies(data[[*range(60), *range(50), *range(40)]]))
    60
    """
    while found := _copies_under(data, symmetry):
        data = _one_of_each(data, found)
    return data


def fresh_rows(
    test: Dataset, seen: Iterable[Fingerprints], recognise: Callable[[Dataset], Fingerprints]
) -> tuple[Dataset, np.ndarray]:
    """The `independent` rows of `test`, and a mask of those that may copy a `seen` sample.

    Raises if they copy one wholesale. `recognise` gives the views that the model has of a sample.
    """
    test = _independent(test, lambda rows: _copies_in(rows, recognise(rows).keys))
    rows, stale, is_certain = recognise(test), np.zeros(len(test), dtype=bool), False
    is_continuous = _is_continuous(test)
    for sample in seen:
        views = list(sample.views(rows))
        # The digest leaves out the features, in which alone re-uploaded samples may differ.
        if sample.digest == test.digest and not (views and "with features" in rows.keys):
            raise ValueError(f"`test` is the data that the model was fitted on. {_FRESH}")
        if sample.is_withheld:
            warn(
                "The model came without the file of its rows, so `test` was not compared with "
                f"{_SOURCES[sample.role]} row by row. The bound holds only if they share no rows.",
                BoundWarning,
            )
        for ours, theirs in views:
            found = overlap(ours, theirs, is_continuous, are_draws=sample.role == "training")
            stale, is_certain = stale | found.rows, is_certain or found.is_certain
            if found.is_wholesale or stale.all():
                raise ValueError(
                    f"`test` repeats {_SOURCES[sample.role]} far more than chance allows. {_FRESH}"
                )
    if is_certain:
        warn(
            f"{stale.sum()} rows of `test` repeat what the model was trained on, exactly or "
            "nearly. They earn no credit in the hold-out bound.",
            BoundWarning,
        )
    return test, stale


def stale_in_split(
    data: Dataset, rows: Fingerprints, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    """Which `test` rows may copy one of `train`. A few copies pass the audit before a split."""
    is_continuous = _is_continuous(data)
    found = [overlap(keys[train], keys[test], is_continuous).rows for keys in rows.keys.values()]
    return np.any(found, axis=0)


def checked_unlabelled(
    unlabelled: Any, data: Dataset, twirled: AbstractTwirledStates
) -> AbstractTwirledStates | None:
    """Twirl `unlabelled` like `twirled`, the states of `data`, without the few rows that copy them.

    More copies are refused, since the states shape the noise only if they are independent.
    """
    if unlabelled is None:
        return None
    others, commutant = data.inputs.alike(unlabelled), twirled.commutant
    ours, theirs = (Fingerprints.of("", commutant, inputs) for inputs in (data.inputs, others))
    is_continuous, stale = _is_continuous(data), np.zeros(len(others), dtype=bool)
    for view in ours.views(theirs):
        found = overlap(*view, is_continuous)
        # Among discrete states, leaving out the repeats would itself depend on the sample.
        if found.is_certain and (found.is_wholesale or not is_continuous):
            raise ValueError(
                "`unlabelled` repeats the training states far more than chance allows. Shaped "
                "noise is valid only for states drawn independently of them: use other samples, or "
                "another seed."
            )
        stale |= found.rows & found.is_certain
    if count := stale.sum():
        warn(f"`unlabelled` repeats the training states in {count} rows, left out.", DataWarning)
        others = others[np.flatnonzero(~stale)]
    return others.twirled(commutant)


def _one_of_each(data: Dataset, found: Copies) -> Dataset:
    # At random, since images may differ in label, and files are often sorted by it.
    order = private_stream("one of each", 0, data.digest).permutation(len(data))
    return data[np.sort(order[np.unique(found.kinds[order], return_index=True)[1]])]


def _copies_under(data: Dataset, symmetry: Symmetry) -> Copies | None:
    commutant = _commutant(symmetry, data.inputs)
    views = Fingerprints.of("", commutant, data.inputs).keys
    if data.features is not None and data.encoding is None:
        views = Fingerprints.of("", None, data.inputs, data.features).keys | views
    found = _copies_in(data, views)
    # A finite set, such as all boards, may well be sampled without replacement.
    if not found and commutant and commutant.symmetry and _is_continuous(data):
        with contextlib.suppress(TooLargeError):
            order = commutant.symmetry.group.order
            return fills_orbits(views["plain"], views["twirled"], order)
    return found


def _copies_in(data: Dataset, views: dict[str, np.ndarray]) -> Copies | None:
    # Drawing equally many samples of each class fixes one count for each.
    fewest, is_continuous = 6 + (data.classes or 1), _is_continuous(data)
    # From the finest view to the coarsest, so that no more rows are merged than need be.
    for name in sorted(views, key=lambda name: (name.startswith("unordered"), name == "twirled")):
        if found := copies(views[name], fewest, is_continuous):
            return found
    return None


def _commutant(symmetry: Symmetry, inputs: AbstractInputs) -> Commutant | None:
    if symmetry is None or isinstance(symmetry, Commutant):
        return symmetry
    rep = representation_of(symmetry)
    if inputs.is_small and rep.qubits == inputs.qubits <= _TWIRLED_QUBITS:
        return Commutant.of(decompose(rep))
    return None


def _is_continuous(data: Dataset) -> bool:
    """Whether each kind of row brings a number of its own, unlike graphs, boards or bits."""
    inputs, features = data.inputs, data.features
    if features is None:
        rows = np.sort(np.unique(inputs.views["plain"][:, 0].round(9), return_index=True)[1])[:128]
        arrays = [array.reshape(len(rows), -1) for array in inputs[rows].arrays().values()]
    else:
        arrays = [np.unique(features[:: len(features) // 128 + 1], axis=0)]
    entries = np.hstack([array[:, :: array.shape[1] // 512 | 1] + 0.0 for array in arrays])
    return len(np.unique(abs(entries).astype(np.float32))) >= max(8, len(entries))
