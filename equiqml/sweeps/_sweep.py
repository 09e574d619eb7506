"""Map a function over seeds or settings, in parallel if asked, and keep what is finished."""

import contextlib
import functools
import math
import multiprocessing
import os
import pickle
import queue
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ProcessPoolExecutor
from typing import Any, TypeVar

import jax
from threadpoolctl import ThreadpoolController

from equiqml._core import progress_bar
from equiqml.sweeps._checkpoint import Checkpoint
from equiqml.sweeps._executors import GPU_ON_DEMAND, open_executor
from groups import DataWarning, warn

Item = TypeVar("Item")
Result = TypeVar("Result")

# Items with their positions, or results with theirs.
Batch = list[tuple[int, Any]]

# A task costs milliseconds on a cluster, so quick runs travel together. A task hands back what it
# has after this long, so slow runs still reach the checkpoint one by one.
_TASKS = 256
_TASK_SECONDS = 1.0


def sweep(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    executor: Executor | None = None,
    workers: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> list[Result]:
    """`[function(item) for item in items]`, on any executor, and resumable.

    Every run gets the caller's JAX precision and one BLAS thread, so a function that draws its
    randomness from its item gives the same results on any number of workers.

    Args:
        function: takes one item. Other processes need one defined at the top of a module, or a
            `functools.partial` of one.
        items: seeds, settings or anything else. Under a checkpoint they are plain values, groups,
            representations or datasets.
        executor: any `concurrent.futures.Executor`, such as Dask's `client.get_executor()`. It is
            left open. By default the runs take place in this process.
        workers: instead of `executor`, the number of local processes to start.
        checkpoint: a file that keeps finished runs, so that the same call goes on where it
            stopped. Results must then be numbers, text and arrays, in lists, tuples and dicts.
        settings: whatever else the results depend on, such as the version of a file. A checkpoint
            is refused if these, the items, the function's code or a value that it reads have
            changed. Items may be added at the end.
        progress: whether to draw a bar on standard error.

    Returns:
        The results, in the order of `items`.

    >>> eq.sweep(lambda n: n * n, range(4))
    [0, 1, 4, 9]
    """
    _check_arguments(function, executor, workers, settings)
    if settings and checkpoint is None:
        warn(
            "`settings` has no effect without a `checkpoint`. "
            "To pass values to `function`, bind them with `functools.partial`.",
            DataWarning,
        )
    items = list(items)
    store = None if checkpoint is None else Checkpoint(checkpoint, function, items, settings or {})
    results = dict(store.finished) if store else {}
    waiting = [(index, item) for index, item in enumerate(items) if index not in results]
    with (
        open_executor(workers) if executor is None else contextlib.nullcontext(executor) as pool,
        progress_bar("Runs", len(items), show=progress) as advance,
        _one_blas_thread(),
        contextlib.ExitStack() as at_the_end,
    ):
        if store and waiting:
            at_the_end.callback(store.note_changes)

        def keep(index: int, result: Any) -> None:
            results[index] = store.add(index, result) if store else result
            advance(1)

        advance(len(results))
        if pool is None:
            for index, item in waiting:
                keep(index, function(item))
        elif waiting:
            _run_on(pool, function, waiting, keep)
    return [results[index] for index in range(len(items))]


def _check_arguments(function: Any, executor: Any, workers: Any, settings: Any) -> None:
    if not callable(function):
        raise TypeError(f"`function` must be callable, but got a {type(function).__name__}.")
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"`executor` must be a concurrent.futures.Executor, but got a "
            f"{type(executor).__name__}. For a Dask client, pass `client.get_executor()`."
        )
    if executor is not None and workers is not None:
        raise ValueError("Give `executor` or `workers`, not both: an executor has its own workers.")
    if settings is not None and not isinstance(settings, Mapping):
        raise TypeError(f"`settings` must be a dict, but got a {type(settings).__name__}.")


def _check_sendable(function: Callable[[Any], Any]) -> None:
    try:
        pickle.dumps(function)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise TypeError(
            f"`function` cannot be sent to other processes ({error}). "
            "Define it at the top of a module, or leave out `workers`."
        ) from error


def _run_on(
    executor: Executor,
    function: Callable[[Any], Any],
    waiting: Batch,
    keep: Callable[[int, Any], None],
) -> None:
    """Run everything in `waiting`, passing results to `keep` as they arrive."""
    if type(executor) is ProcessPoolExecutor:
        _check_sendable(function)
    x64 = jax.dtypes.canonicalize_dtype(float) == "float64"
    running: dict[Future[Batch], Batch] = {}
    ended: queue.SimpleQueue[Future[Batch]] = queue.SimpleQueue()

    def submit(batch: Batch) -> None:
        # Dask answers a call that it has seen from its cache, so no two calls are alike.
        future = executor.submit(_run_batch, function, batch, x64, uuid.uuid4().hex)
        running[future] = batch
        future.add_done_callback(ended.put)

    def collect(future: Future[Batch]) -> Batch:
        finished = future.result()
        for index, result in finished:
            keep(index, result)
        return running.pop(future)[len(finished) :]

    size = math.ceil(len(waiting) / _TASKS)
    try:
        for start in range(0, len(waiting), size):
            submit(waiting[start : start + size])
        while running:
            if rest := collect(ended.get()):
                submit(rest)
    except _lost_worker_errors() as error:
        raise ChildProcessError(
            "A worker was lost: it was killed, a run crashed it or ran out of memory, or it could "
            "not import `function` "
            '(a script needs `if __name__ == "__main__":`). With a checkpoint, run again to go on.'
        ) from error
    except CancelledError as error:
        raise ConnectionError(
            "The executor was shut down, or its cluster went away. "
            "With a checkpoint, run again to go on."
        ) from error
    finally:
        for future in list(running):
            if not future.cancel() and future.done() and future.exception() is None:
                collect(future)


def _lost_worker_errors() -> tuple[type[Exception], ...]:
    dask = sys.modules.get("distributed")
    return (BrokenExecutor, dask.KilledWorker) if dask else (BrokenExecutor,)


def _run_batch(function: Callable[[Any], Any], batch: Batch, x64: bool, _call: str) -> Batch:
    """The results of the first items of `batch`: at least one, and more while time is left."""
    if multiprocessing.parent_process():  # a worker of the user's own pool or cluster
        os.environ.setdefault(*GPU_ON_DEMAND)
    deadline = time.monotonic() + _TASK_SECONDS
    finished = []
    with jax.enable_x64(x64), _one_blas_thread():
        for index, item in batch:
            finished.append((index, function(item)))
            if time.monotonic() > deadline:
                break
    return finished


def _one_blas_thread() -> contextlib.AbstractContextManager[Any]:
    """BLAS rounds differently on different numbers of threads, and workers would fight for them."""
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")


@functools.lru_cache(maxsize=1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the pools takes milliseconds, and only an import can bring a new one."""
    return ThreadpoolController()
