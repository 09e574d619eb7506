"""Using PennyLane from several threads."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def using_pennylane() -> Iterator[None]:
    """PennyLane for this thread alone, with nothing added to a circuit that is being recorded.

    All threads share one list of open recordings. Making an operation appends to it, and so does
    computing a matrix, while `stop_recording` swaps it without the lock that a recording holds.
    """
    import pennylane as qml

    with qml.queuing.AnnotatedQueue(), qml.QueuingManager.stop_recording():
        yield
