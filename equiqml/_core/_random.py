"""The library's own random streams."""

import hashlib

import numpy as np

from equiqml._core._checks import check_count


def private_stream(purpose: str, seed: int = 0, *digests: str) -> np.random.Generator:
    """A reproducible generator that shares no draws with `default_rng(seed)` or another purpose.

    A guarantee needs its splits to be independent of the data. Users shuffle and corrupt their
    data with small seeds, and a split drawn from the same seed would replay or undo just that.
    A stream that is dealt to rows also takes their `digests`. Without them it is one constant,
    which can suit the order of every file alike.
    """
    name = "/".join(["equiqml", purpose, str(check_count("seed", seed, 0)), *digests])
    return np.random.default_rng(int.from_bytes(hashlib.sha256(name.encode()).digest()))
