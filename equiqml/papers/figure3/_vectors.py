"""Numbers side by side in vector registers, as numba types: numba keeps no array in registers."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, register_model

from equiqml.papers.figure3._sheet import LANES

_FUSED = ("contract",)

# Callers leave out an intrinsic's first argument, which numba's annotations do not say.
_intrinsic: Any = intrinsic


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="equiqml.Vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), LANES))


def entry_point(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile without the GIL, and keep the code on disk if numba finds a folder to write to."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:
            return njit(nogil=True, **options)(function)

    return compiled


@_intrinsic
def load_cell(typing: Any, memory: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, _Vector()), align=8)

    return _Vector()(memory, offset), emit


@_intrinsic
def store(typing: Any, memory: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, value), 8)

    return types.void(memory, offset, value), emit


@_intrinsic
def add_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left × right, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(arguments[0], builder.fmul(*arguments[1:], flags=_FUSED), flags=_FUSED)

    return left(total, left, right), emit


@_intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments)

    return left(left, right), emit


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    memory = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    pointer = context.get_value_type(kind).as_pointer()
    return builder.bitcast(builder.gep(memory.data, [offset]), pointer)
