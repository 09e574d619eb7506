"""What a function's results depend on: its code, and the values that it can reach.

The user's own functions, classes and modules are followed. An installed package is known by name
alone, so that a checkpoint outlasts an upgrade.
"""

import contextlib
import dataclasses
import dis
import functools
import inspect
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping, Set
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np
import scipy.sparse

from equiqml.data import Dataset
from equiqml.sweeps._plain import describe, digest
from groups import Group, Representation

_ATOMS = (type(None), int, float, complex, str, bytes, range)
_OWN_PACKAGES = ("equiqml", "groups")
_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_DEEPEST = 40
# A larger mapping is one entry, so that a checkpoint stays small.
_MOST_KEYS = 64


def dependencies(function: Any) -> dict[str, str]:
    """A digest of the function and of all that it reads, each under a path like `function.k`."""
    return dict(_Walk(function).entries("function", function, ()))


class _Walk:
    def __init__(self, function: Any) -> None:
        while isinstance(function, functools.partial):
            function = function.func
        function = inspect.unwrap(function)
        # The package of the function that is swept is the user's, even if it is installed.
        self._package = _package(function)
        self._followed: set[int] = set()

    def entries(self, path: str, value: Any, within: tuple[int, ...]) -> Iterator[tuple[str, str]]:
        if id(value) in within or len(within) > _DEEPEST:
            return
        text, parts = self._opened(value, (*within, id(value)))
        yield path, digest(text)
        if isinstance(value, FunctionType | type):
            if id(value) in self._followed:
                return
            self._followed.add(id(value))
        for name, part in parts.items():
            yield from self.entries(f"{path}.{name}", part, (*within, id(value)))

    def _opened(self, value: Any, within: tuple[int, ...]) -> tuple[str, dict[str, Any]]:
        """Text that stands for the value itself, and its parts that have a name."""

        def whole(item: Any) -> str:
            return repr(item if isinstance(item, _ATOMS) else [*self.entries("", item, within)])

        if isinstance(value, _ATOMS):
            return repr(value), {}
        if isinstance(value, Dataset | Group | Representation):
            return describe(value), {}
        if isinstance(value, Mapping):
            items = {whole(key): item for key, item in list(value.items())}
            if len(items) <= _MOST_KEYS:
                return repr([*items]), items
            return repr([(key, whole(item)) for key, item in items.items()]), {}
        if isinstance(value, list | tuple):
            return repr([whole(item) for item in value]), {}
        if isinstance(value, Set):
            return repr(sorted(map(whole, value))), {}
        if isinstance(value, functools.partial):
            return "partial", {"func": value.func, "args": value.args, "keywords": value.keywords}
        if isinstance(value, MethodType):
            return "method", {"method": value.__func__, "self": value.__self__}
        if isinstance(value, property | functools.cached_property):
            return "property", {"get": value.fget if isinstance(value, property) else value.func}
        if isinstance(value, ModuleType):
            return value.__name__, {}
        if isinstance(value, FunctionType) and self._is_users(value):
            return _code_text(value.__code__), self._variables(value)
        if inspect.isfunction(value) and value.__closure__ and not hasattr(value, "__wrapped__"):
            # What a package's function was made from, such as an optimiser's learning rate.
            return value.__qualname__, _enclosed(value)
        if scipy.sparse.issparse(value):
            entries = value.tocoo()
            return whole([entries.shape, entries.coords, entries.data]), {}
        if isinstance(value, type):
            return value.__qualname__, self._members(value)
        if hasattr(value, "__array__") and (array := _array(value)) is not None:
            content = whole(array.tolist()) if array.dtype.hasobject else digest(array.tobytes())
            return f"{array.dtype} {array.shape} {content}", {}
        return self._object(value)

    def _object(self, value: Any) -> tuple[str, dict[str, Any]]:
        kind = type(value)
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value) if field.init]
        elif inspect.isroutine(value) or "__wrapped__" in dir(value):
            name = getattr(value, "__qualname__", kind.__qualname__)
            return name, {"__wrapped__": getattr(value, "__wrapped__", None)}
        elif self._is_users(kind) or kind.__repr__ is object.__repr__:
            names = [*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())]
        else:
            return re.sub(r"0x[0-9a-fA-F]+", "", repr(value)), {}
        kept = [n for n in names if not isinstance(getattr(kind, n, 0), functools.cached_property)]
        return kind.__qualname__, {"__class__": kind} | {n: getattr(value, n, None) for n in kept}

    def _variables(self, function: FunctionType) -> dict[str, Any]:
        """Its defaults, and the enclosing and global variables that it names."""
        code, defaults = function.__code__, function.__defaults__ or ()
        names, read = _names(code, ""), _names(code, "LOAD_GLOBAL")
        found = {name: function.__globals__[name] for name in read & function.__globals__.keys()}
        found |= dict(zip(code.co_varnames[: code.co_argcount][::-1], defaults[::-1], strict=False))
        found |= function.__kwdefaults__ or {}
        found |= _enclosed(function)
        for name, module in list(found.items()):
            if isinstance(module, ModuleType) and self._is_users(module):
                found |= {f"{name}.{key}": vars(module)[key] for key in names & vars(module).keys()}
        return dict(sorted(found.items()))

    def _members(self, kind: type) -> dict[str, Any]:
        return {
            name: member
            for base in reversed(kind.__mro__)
            if self._is_users(base)
            for name, member in vars(base).items()
            if not name.startswith(("__", "_abc_")) or isinstance(member, FunctionType)
        }

    def _is_users(self, value: Any) -> bool:
        package = _package(value)
        if package in _OWN_PACKAGES or package in sys.stdlib_module_names:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package in ("__main__", self._package) or not file.startswith(_INSTALLED)


def _package(value: Any) -> str:
    if isinstance(value, FunctionType):  # `functools.wraps` overwrites `__module__`
        name = value.__globals__.get("__name__")
    else:
        name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(name).partition(".")[0]


def _enclosed(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            found[name] = cell.cell_contents
    return found


def _array(value: Any) -> np.ndarray | None:
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    try:
        return np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        return None


def _names(code: CodeType, operation: str) -> set[str]:
    """The names that this kind of instruction uses, in nested functions too."""
    own = {i.argval for i in dis.get_instructions(code) if i.opname.startswith(operation)}
    inner = [_names(each, operation) for each in code.co_consts if isinstance(each, CodeType)]
    return own.intersection(code.co_names).union(*inner)


def _code_text(code: CodeType) -> str:
    """Without its file and lines, so that a comment or a move changes nothing."""

    def constant(value: Any) -> Any:
        if isinstance(value, CodeType):
            return _code_text(value)
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value

    arguments = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return repr((code.co_code, code.co_names, arguments, [*map(constant, code.co_consts)]))
