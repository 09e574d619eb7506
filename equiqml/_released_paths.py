"""The private module paths that pickles from earlier releases name, and where they lead."""

import importlib
import sys
import types
from typing import Any

_MOVED = {
    "equiqml.bounds._certificate": ["equiqml.bounds.certificates._pac_bayes"],
    "equiqml.models._block_layout": ["equiqml.layers._block_layout"],
    "equiqml.models._channel_layer": ["equiqml.layers._channel_layer"],
    "equiqml.models._commutant": ["equiqml.algebra._commutant"],
    "equiqml.models._equivariant": ["equiqml.layers._equivariant"],
    "equiqml.models._memory": ["equiqml.data._schema", "equiqml.bounds.certificates._pac_bayes"],
    "equiqml.models._schema": ["equiqml.data._schema"],
}


class _Forward(types.ModuleType):
    """Imports nothing until a class is asked for."""

    def __getattr__(self, name: str) -> Any:
        for path in () if name.startswith("__") else _MOVED[self.__name__]:
            if hasattr(module := importlib.import_module(path), name):
                return getattr(module, name)
        raise AttributeError(name)


def install() -> None:
    sys.modules.update({path: _Forward(path) for path in _MOVED})
