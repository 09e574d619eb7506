"""Every type that a public call returns can be named."""

import inspect
import re
import sys

import equiqml as eq

PUBLIC = {
    name: value
    for package in (eq, eq.koopman, eq.datasets)
    for name in package.__all__
    if not inspect.ismodule(value := getattr(package, name))
}


def annotations(value):
    """What a function returns, or what a class's public fields, properties and methods give."""
    if not inspect.isclass(value):
        yield value.__module__, value.__annotations__.get("return")
        return
    for base in value.__mro__:
        if not base.__module__.startswith(("equiqml", "groups")):
            continue
        for name, annotation in inspect.get_annotations(base).items():
            if name[0] != "_":
                yield base.__module__, annotation
        for name, member in vars(base).items():
            for wrapped in ("fget", "func", "__func__"):
                member = getattr(member, wrapped, member)
            if name[0] != "_" and hasattr(member, "__annotations__") and callable(member):
                yield base.__module__, member.__annotations__.get("return")


def returned_types(value):
    for module, annotation in annotations(value):
        for path in re.findall(r"[\w.]+", str(annotation)):
            home, _, name = path.rpartition(".")
            kind = getattr(sys.modules.get(home or module), name, None)
            if inspect.isclass(kind) and kind.__module__.startswith(("equiqml", "groups")):
                yield kind


def test_every_returned_type_is_exported():
    # These belong to the hooks through which the packages reach layers, models, data and plans.
    hosts = (eq.AbstractLayer, eq.Model, eq.QNodeModel, eq.Dataset, eq.MeasurementPlan)
    calls = [v for v in PUBLIC.values() if not (inspect.isclass(v) and issubclass(v, hosts))]
    kinds = {kind for call in calls for kind in returned_types(call)}
    assert {eq.Provenance, eq.SamplesNeeded, eq.Correlation} <= kinds
    named = {base for v in PUBLIC.values() if inspect.isclass(v) for base in (v, *v.__bases__)}
    assert not [kind.__name__ for kind in kinds - named]
