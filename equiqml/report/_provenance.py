"""What is needed to repeat a report."""

import dataclasses
import platform
from importlib import metadata
from typing import Any, Self

from equiqml._version import __version__
from equiqml.data import Dataset
from equiqml.models import Model

_PACKAGES = ("numpy", "scipy", "jax", "equinox", "optax", "pennylane")


@dataclasses.dataclass(frozen=True)
class Provenance:
    """Versions, the seed of `fit` if it made the model, and the SHA-256 of the data."""

    versions: dict[str, str]
    seed: int | None
    delta: float
    data_sha256: str
    test_sha256: str | None
    class_names: list[Any] | None
    group: str | None

    @classmethod
    def of(cls, model: Model, data: Dataset, test: Dataset | None, delta: float) -> Self:
        versions = {name: metadata.version(name) for name in _PACKAGES}
        names = model.class_names or data.class_names
        rep = model.layers[0].rep_in if hasattr(model, "layers") else None
        return cls(
            versions={"equiqml": __version__, "python": platform.python_version(), **versions},
            seed=model.schema.seed if model.schema else None,
            delta=delta,
            data_sha256=data.digest,
            test_sha256=None if test is None else test.digest,
            class_names=None if names is None else list(names),
            group=None if rep is None else rep.group.name,
        )

    def __str__(self) -> str:
        versions = ", ".join(f"{name} {version}" for name, version in self.versions.items())
        seed = "" if self.seed is None else f"seed {self.seed}, "
        return f"Made with {versions}; {seed}δ = {self.delta!r}, data SHA-256 {self.data_sha256}."
