"""The state kernel as a call that XLA makes by itself, on its own threads and without Python.

The numbers here are places, in words of 64 bits, in the structures of XLA's `xla/ffi/api/c_api.h`.
"""

import functools
import re
from pathlib import Path
from typing import Any

import jax

from equiqml.engine.compiled._native import Integer, compile_function, loop
from equiqml.engine.compiled._state_kernel import PARTS, kernel

_MAJOR, _MINOR = 0, 3
# In a call frame.
_EXTENSION, _API, _CONTEXT, _ARGUMENTS, _RESULTS, _FUTURE = 1, 2, 3, 7, 12, 21
# In XLA's table of functions.
_DESTROY_ERROR, _SCHEDULE, _CREATE_FUTURE, _SET_AVAILABLE = 8, 17, 19, 20
# What the threads of one call share. Each buffer's address follows, and then each part's ticket.
_SHARED_API, _SHARED_FUTURE, _UNFINISHED, _BUFFERS = range(4)


def knows_xla() -> bool:
    """Whether the header that jaxlib was built with has the version that these places are for."""
    header = Path(jax.ffi.include_dir(), "xla", "ffi", "api", "c_api.h")
    text = header.read_text(errors="replace") if header.is_file() else ""
    version = re.findall(r"#define XLA_FFI_API_M(?:AJ|IN)OR (\d+)", text)
    return version == [str(_MAJOR), str(_MINOR)]


def call_kernel(arguments: list[Any], results: list[Any], parts: int) -> list[Any]:
    """The kernel's buffers are the `arguments` and then new arrays, shaped like `results`."""
    words = _BUFFERS + len(arguments) + len(results) + 1 + 2 * parts
    shared = jax.ShapeDtypeStruct((words,), "int64")
    return list(jax.ffi.ffi_call(_registered()[0], [*results, shared])(*arguments)[:-1])


@functools.cache
def _registered() -> tuple[str, Any]:
    """The handler's name, and the machine code that must outlive its registration."""
    task = compile_function(functools.partial(_task, kernel()))
    name, handler = "equiqml_states", compile_function(functools.partial(_handle, task))
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(handler), platform="cpu")
    return name, (task, handler)


def _ask(api: Integer, function: int, *fields: Any) -> tuple[Integer, Integer]:
    """Call one of XLA's functions. Give its error or 0, and the request with its answer."""
    request = api.array(8 * (2 + len(fields)), 0, *fields)
    return api[function].call(request), request


def _handle(task: Any, frame: Integer) -> None:
    extension = frame[_EXTENSION]
    with frame.code.if_else(extension.test("!=", 0)) as (query, work):
        with query, frame.code.if_then((extension[1] * 2**32).test("==", 2**32)):
            for place, value in enumerate([24, 0, _MAJOR | _MINOR << 32, 0, 0], 1):
                extension[3][place] = value
        with work:
            _start(frame.address_of(task), frame)


def _start(task: Integer, frame: Integer) -> None:
    """Nothing waits: the part that ends last tells XLA, so a busy pool cannot hang a call."""
    api, shared = frame[_API], frame[_RESULTS + 2][frame[_RESULTS] - 1][3]

    def keep(buffers: Integer, index: Integer, place: Integer) -> list[Integer]:
        place[0] = buffers[index][3]
        return [place.at(1)]

    end = shared.at(_BUFFERS)
    for kind in (_ARGUMENTS, _RESULTS):
        (end,) = loop(0, frame[kind], functools.partial(keep, frame[kind + 2]), end)
    parts = shared[_BUFFERS][PARTS]
    frame[_FUTURE] = shared[_SHARED_FUTURE] = _ask(api, _CREATE_FUTURE, 0)[1][2]
    shared[_SHARED_API], shared[_UNFINISHED] = api, parts

    def ticket(part: Integer) -> Integer:
        own = end.at(part * 2)
        own[0], own[1] = shared, part
        return own

    def hand_over(part: Integer) -> None:
        error, _ = _ask(api, _SCHEDULE, frame[_CONTEXT], task, own := ticket(part))
        with frame.code.if_then(error.test("!=", 0)):  # XLA has no pool of threads
            _ask(api, _DESTROY_ERROR, error)
            task.call(own)

    loop(1, parts, hand_over)
    task.call(ticket(Integer(frame.code, 0)))


def _task(run: Any, ticket: Integer) -> None:
    shared = ticket[0]
    ticket.address_of(run).call(shared.at(_BUFFERS), ticket[1])
    with ticket.code.if_then(shared.at(_UNFINISHED).count_down().test("==", 1)):
        _ask(shared[_SHARED_API], _SET_AVAILABLE, shared[_SHARED_FUTURE])
