"""Where the runs of a sweep take place: here, in local processes, or on a Dask cluster."""

import contextlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from multiprocessing.connection import Connection, wait

from equiqml._core import check_count

_CONNECT_SECONDS = 10
# Otherwise each process takes three quarters of a GPU's memory as soon as it uses JAX.
GPU_ON_DEMAND = ("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@contextlib.contextmanager
def open_executor(
    workers: int | None = None, scheduler: str | None = None
) -> Iterator[Executor | None]:
    """Yield an executor for `sweep`, or None, which stands for the calling process.

    Args:
        workers: the number of local processes. One, or None, starts no process.
        scheduler: the address of a running Dask scheduler, such as "tcp://127.0.0.1:8786".
    """
    if scheduler is not None:
        if workers is not None:
            raise ValueError("Give `workers` or `scheduler`, not both: a cluster has its own.")
        with _dask_executor(scheduler) as executor:
            yield executor
    elif workers is not None and (count := check_count("workers", workers)) > 1:
        with _process_pool(count) as executor:
            yield executor
    else:
        yield None


@contextlib.contextmanager
def _process_pool(workers: int) -> Iterator[Executor]:
    # JAX runs threads, so a forked child can deadlock.
    context = multiprocessing.get_context("spawn")
    lifeline, held_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, initializer=_follow_parent, initargs=(lifeline,))
    with _inherited(*GPU_ON_DEMAND), lifeline, held_end, pool:
        try:
            yield pool
        except BaseException:
            held_end.close()
            raise


@contextlib.contextmanager
def _inherited(name: str, default: str) -> Iterator[None]:
    """A worker imports the user's script before any initializer, so it must be born with this."""
    is_set = name in os.environ
    os.environ.setdefault(name, default)
    try:
        yield
    finally:
        if not is_set:
            os.environ.pop(name, None)


def _follow_parent(lifeline: Connection) -> None:
    """Leave Ctrl-C to the parent, and exit as soon as it lets go of the pipe or is killed."""

    def exit_when_cut() -> None:
        wait([lifeline])
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_when_cut, daemon=True).start()


@contextlib.contextmanager
def _dask_executor(address: str) -> Iterator[Executor]:
    if not isinstance(address, str) or not address.strip():
        raise ValueError(f"`scheduler` must be an address like tcp://host:8786, not {address!r}.")
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("`scheduler` needs Dask: install the extra equiqml[dask].") from error
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler`."
        ) from error
    with client:
        yield client.get_executor(pure=False)
