"""Following a function's code to every value that it can read.

PennyLane is loaded with this module, so import it inside a function.
"""

import array
import collections
import contextlib
import dataclasses
import dis
import functools
import hashlib
import inspect
import random
import sys
import sysconfig
import types
from collections.abc import Collection, Iterator, Mapping, Set, ValuesView
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import scipy.sparse

from equiqml._core import is_traced

Named = Iterator[tuple[str, Any]]

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
# What can be asked of a container without reading its numbers.
_OUTSIDES = frozenset({"shape", "ndim", "size", "dtype", "keys", "append", "extend"})
_LISTS = (list, tuple, Set, ValuesView, collections.deque, array.array)
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_SEEDED = (np.random.default_rng, np.random.RandomState, random.Random)


@dataclasses.dataclass
class Reached:
    """All that a function can reach.

    Attributes:
        floats: By digest, the name and value of each float or array of floats.
        names: The names that its code uses.
        contents: Every plain value, so that they differ once a variable has changed.
        generators: Its random number generators.
        is_unseeded: Whether it makes a generator without a seed.
        qnodes: The QNodes among its variables.
    """

    floats: dict[str, tuple[str, Any]] = dataclasses.field(default_factory=dict)
    names: set[str] = dataclasses.field(default_factory=set)
    contents: list[Any] = dataclasses.field(default_factory=list)
    generators: list[Any] = dataclasses.field(default_factory=list)
    is_unseeded: bool = False
    qnodes: list[Any] = dataclasses.field(default_factory=list)


class Walk:
    """Notes in `found` what `root` reaches. The arguments `given` do not take their defaults."""

    def __init__(self, root: Any, given: Collection[str], found: Reached) -> None:
        self.root, self.found, self.overridden = root, found, set[tuple[str, int]]()
        if given:
            listed = inspect.signature(root).parameters.values()
            self.overridden = {(p.name, id(p.default)) for p in listed if p.name in given}
        inner = inspect.unwrap(getattr(root, "func", root))
        self.home = str(getattr(inner, "__module__", "")).partition(".")[0]

    def run(self, passed: Any) -> Any:
        # The values are kept, since the id of one that is freed may be used again.
        seen, pending = (
            {},
            [(getattr(self.root, "__name__", "function"), self.root), ("fixed", passed)],
        )
        for name, value in pending:
            key = (id(value.__func__), id(value.__self__)) if inspect.ismethod(value) else id(value)
            if key not in seen:
                seen[key] = value
                pending += self._parts(name, value)
        return self.found

    def _is_library(self, module: Any) -> bool:
        package = str(module).partition(".")[0]
        if package in sys.stdlib_module_names or package in ("equiqml", "groups", "pennylane"):
            return True
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        is_script = package in ("__main__", self.home) and package not in ("jax", "equinox")
        return file.startswith(_INSTALLED) and not is_script

    def _parts(self, name: str, value: Any) -> Named:
        """What can be reached through one value, once that is noted."""
        if isinstance(value, types.ModuleType | qml.devices.Device):
            return
        if isinstance(value, type):
            for kind in value.__mro__:
                if not self._is_library(kind.__module__):
                    own = vars(kind).items()
                    yield from ((k, v) for k, v in own if callable(v) or not k.startswith("__"))
        elif value is None or isinstance(value, int | str | bytes | range):
            self.found.contents.append(value)
        elif isinstance(value, float | complex) or hasattr(value, "__array__"):
            yield from self._numbers(name, value)
        elif scipy.sparse.issparse(value):
            yield name, value.tocoo().data
        elif isinstance(value, _GENERATORS):
            self.found.generators.append(value)
        elif isinstance(value, Mapping):
            yield from ((f"{name}[{key!r}]", item) for key, item in value.items())
            yield name, [key for key in value if not isinstance(key, str | int)]
        elif isinstance(value, _LISTS):
            yield from ((f"{name}[{index}]", item) for index, item in enumerate(value))
        elif isinstance(value, qml.operation.Operator | qml.measurements.MeasurementProcess):
            yield from ((name, leaf) for leaf in [type(value), *qml.pytrees.flatten(value)[0]])
        elif isinstance(value, qml.QNode):
            self.found.qnodes.append(value)
            yield name, value.func
            for each in value.compile_pipeline:
                yield "transforms", [*each.args, *each.kwargs.values()]
        elif isinstance(value, functools.partial):
            yield from [(name, value.func), *self._passed(value.keywords).items()]
            with contextlib.suppress(TypeError, ValueError):
                named = inspect.signature(value.func).bind_partial(*value.args).arguments
                yield from named.items() if value is self.root else ()
            yield f"{name}.args", value.args
        elif isinstance(value, types.FunctionType):
            yield from self._variables(value)
        elif inspect.ismethod(value) and self._is_own(value.__func__):
            yield from self._variables(value.__func__, value.__self__)
        else:
            yield from _attributes(name, value)

    def _numbers(self, name: str, value: Any) -> Named:
        if is_traced(value):
            return
        # Keys of `jax.random` are no NumPy arrays.
        with contextlib.suppress(TypeError):
            held = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
            if held.dtype == object or held.dtype.names:
                yield name, held.ravel().tolist()
                return
            is_float = jnp.issubdtype(held.dtype, jnp.inexact)
            content = np.asarray(held + 0.0, complex) if is_float else held
            digest = hashlib.sha256(content.tobytes()).hexdigest()[:32]
            self.found.contents.append(digest)
            if is_float and held.size:
                self.found.floats.setdefault(digest, (name, value))

    def _is_own(self, function: Any) -> bool:
        """`functools.wraps` copies `__module__`, so the function's globals say where it is from."""
        is_function = isinstance(function, types.FunctionType)
        return is_function and not self._is_library(function.__globals__.get("__name__"))

    def _passed(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        return {k: v for k, v in defaults.items() if (k, id(v)) not in self.overridden}

    def _variables(self, function: Any, *owner: Any) -> Named:
        code, scope = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                scope[name] = cell.cell_contents
        if not self._is_own(function):  # a wrapper, such as `jax.vmap`
            yield from scope.items()
            return
        arguments = code.co_varnames[: code.co_argcount]
        defaults = dict(zip(arguments[::-1], (function.__defaults__ or ())[::-1], strict=False))
        scope |= self._passed(defaults | (function.__kwdefaults__ or {}))
        scope |= zip(arguments, owner, strict=False)
        codes = [code]
        for code in codes:
            codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
            self.found.names.update(code.co_names, scope)
            steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
            for index, step in enumerate(steps):
                for name, value, is_last in self._loads(step, code, scope, function.__globals__):
                    after = steps[index + 1 : index + 32] if is_last else []
                    yield from self._followed(name, value, steps[index - 1].argval, after)

    def _loads(
        self, step: dis.Instruction, code: types.CodeType, scope: dict, outside: dict
    ) -> Iterator[tuple[str, Any, bool]]:
        """The variables that an instruction reads, and whether the next ones act on each."""
        names = step.argval if isinstance(step.argval, tuple) else (step.argval,)
        if step.opname == "LOAD_GLOBAL" and step.argval == "globals":
            yield from ((name, outside[name], False) for name in outside if name in code.co_consts)
            return
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            scope = outside
        elif step.opname == "IMPORT_NAME" and not self._is_library(step.argval):
            scope, names = getattr(sys.modules.get(step.argval), "__dict__", {}), code.co_names
            yield from ((name, scope[name], False) for name in names if name in scope)
            return
        elif "LOAD_FAST" in step.opname:  # which also hands a cell to an inner function
            scope = {k: v for k, v in scope.items() if k not in code.co_cellvars + code.co_freevars}
        elif step.opname != "LOAD_DEREF":
            return
        yield from ((name, scope[name], name == names[-1]) for name in names if name in scope)

    def _followed(self, name: str, value: Any, before: Any, after: list[dis.Instruction]) -> Named:
        """The part of a variable that is read, as in `config.layers["first"]`."""
        after = [step for step in after if step.opname != "PUSH_NULL"]
        is_constant = False
        # Any step that cannot be taken here leaves the whole of the value as read.
        with contextlib.suppress(Exception):
            while True:
                step = after[0]
                if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                    if step.argval in _OUTSIDES and not inspect.ismodule(value):
                        if hasattr(value, "__len__"):
                            self.found.contents.append(getattr(value, "shape", None))
                            return
                    elif hasattr(value, "__array__") and not isinstance(value, type):
                        break
                    is_constant = inspect.ismodule(value) and self._is_library(value.__name__)
                    value, name = getattr(value, step.argval), f"{name}.{step.argval}"
                    after = after[1:]
                elif (step.opname, after[1].opname) == ("LOAD_CONST", "BINARY_SUBSCR") and (
                    type(value) in (dict, list, tuple)
                ):
                    value, name, after = value[step.argval], f"{name}[{step.argval!r}]", after[2:]
                else:
                    break
        is_called = bool(after) and after[0].opname in ("PRECALL", "CALL")
        if is_called and after[0].arg == 0 and any(value is maker for maker in _SEEDED):
            self.found.is_unseeded = True
        if is_called and before == "len":
            self.found.contents.append(len(value) if hasattr(value, "__len__") else None)
        elif callable(value) or not is_constant:
            yield name, value


def _attributes(name: str, value: Any) -> Named:
    """Those of any other object, which is read as a whole."""
    for link in ("__self__", "__func__", "__wrapped__", "fget"):
        if link in dir(value):
            yield name.rpartition(".")[0] or name, getattr(value, link, None)
    package = type(value).__module__.partition(".")[0]
    if package not in sys.stdlib_module_names or package in ("types", "argparse"):
        slots = [slot for kind in type(value).__mro__ for slot in getattr(kind, "__slots__", ())]
        fields = {slot: getattr(value, slot, None) for slot in slots} | getattr(
            value, "__dict__", {}
        )
        yield from ((f"{name}.{key}", item) for key, item in fields.items())
        yield name, type(value)
