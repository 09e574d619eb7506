"""A cell of the tape as a numba vector type, since numba keeps no array in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

from equiqml.papers.figure3._tape import LANES

# Callers leave out an intrinsic's first argument, which numba's annotations do not say.
_intrinsic: Any = intrinsic

# LLVM splits this over as many registers as the processor needs.
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="equiqml.Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, _DOUBLES)


_VECTOR = _VectorType()


@_intrinsic
def load_cell(typing: Any, memory: Any, offset: Any) -> Any:
    """memory.flat[offset : offset + LANES]."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=8)

    return _VECTOR(memory, offset), emit


@_intrinsic
def store_sum(typing: Any, memory: Any, offset: Any, first: Any, second: Any) -> Any:
    """memory.flat[offset : offset + LANES] = first + second."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        total = builder.fadd(arguments[2], arguments[3])
        builder.store(total, _pointer(context, builder, signature, arguments), align=8)

    return types.void(memory, offset, first, second), emit


@_intrinsic
def add_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left × right, fused where the processor can."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        product = builder.fmul(arguments[1], arguments[2], flags=["contract"])
        return builder.fadd(arguments[0], product, flags=["contract"])

    return _VECTOR(total, left, right), emit


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    memory = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(memory.data, [offset]), _DOUBLES.as_pointer())
