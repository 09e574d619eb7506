"""Catching the circuits that a user's function runs. Each patch holds for the calling thread alone.

PennyLane is loaded with this module, so import it inside a function.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import pennylane as qml

from equiqml.engine._lock import using_pennylane

Rewrite = Callable[[Any], Any]


def rewriting(rewrite: Rewrite) -> contextlib.AbstractContextManager[None]:
    """Each QNode that is called is rewritten first."""
    return _before(qml.QNode, "__call__", rewrite)


@contextlib.contextmanager
def as_only_device(execute: Callable[[Any], Any]) -> Iterator[Callable[[Any], Any]]:
    """Gives `execute`. A circuit that gets to a device past it is refused."""
    running: list[Any] = []

    def admitted(device: Any) -> Any:
        if not running:
            raise ValueError(
                "It runs a circuit outside a QNode, as with `qml.execute`, where no shots or noise "
                "can be added. Make that circuit a QNode."
            )
        return device

    def watched(tape: Any) -> Any:
        running.append(tape)
        try:
            return execute(tape)
        finally:
            running.pop()

    with contextlib.ExitStack() as patches:
        for kind in _kinds(qml.devices.Device):
            if "execute" in vars(kind):
                patches.enter_context(_before(kind, "execute", admitted))
        yield watched


def _kinds(base: Any) -> set[Any]:
    return {kind for child in base.__subclasses__() for kind in (child, *_kinds(child))}


@contextlib.contextmanager
def _before(kind: type, name: str, change: Callable[[Any], Any]) -> Iterator[None]:
    """The method runs on `change(instance)`."""
    with using_pennylane():
        original, thread = getattr(kind, name), threading.get_ident()

        def method(instance: Any, /, *arguments: Any, **keywords: Any) -> Any:
            instance = change(instance) if threading.get_ident() == thread else instance
            return original(instance, *arguments, **keywords)

        setattr(kind, name, method)
        try:
            yield
        finally:
            setattr(kind, name, original)
