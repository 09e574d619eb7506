"""Numbers side by side in vector registers, as numba types: numba keeps no array in registers."""

import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

_FUSED = ("contract",)

# Callers leave out an intrinsic's first argument, which numba's annotations do not say.
_intrinsic: Any = intrinsic


class _Vectors(types.Type):
    def __init__(self, parts: int, width: int) -> None:
        self.parts, self.width = parts, width
        super().__init__(name=f"equiqml.Vectors({parts}, {width})")


@register_model(_Vectors)
class _VectorsModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), kind.width)
        super().__init__(manager, kind, ir.ArrayType(vector, kind.parts))


def entry_point(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile without the GIL, and keep the code on disk if numba finds a folder to write to."""

    def compiled(function: Callable[..., Any]) -> Any:
        try:
            return njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:
            return njit(nogil=True, **options)(function)

    return compiled


def loader(parts: int, width: int) -> Any:
    """`load(memory, offset)`, for real numbers (one part) or real and then imaginary parts."""
    kind = _Vectors(parts, width)

    def load(typing: Any, memory: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_pointer(context, builder, signature, arguments, kind), align=8)

        return kind(memory, offset), emit

    return _intrinsic(load)


@_intrinsic
def store(typing: Any, memory: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, value), 8)

    return types.void(memory, offset, value), emit


@_intrinsic
def add_product(typing: Any, total: Any, left: Any, right: Any) -> Any:
    """total + left × right, fused where the processor can. `total` may be None."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = range(left.parts)
        sums = [
            None if total == types.none else builder.extract_value(arguments[0], i) for i in parts
        ]
        for i, j in itertools.product(parts, parts):
            factors = builder.extract_value(arguments[1], i), builder.extract_value(arguments[2], j)
            term, so_far = builder.fmul(*factors, flags=_FUSED), sums[i ^ j]
            add = builder.fsub if i & j else builder.fadd
            sums[i ^ j] = term if so_far is None else add(so_far, term, flags=_FUSED)
        return cgutils.pack_array(builder, sums)

    return left(total, left, right), emit


@_intrinsic
def add(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = [[builder.extract_value(x, i) for x in arguments] for i in range(left.parts)]
        return cgutils.pack_array(builder, [builder.fadd(*terms) for terms in parts])

    return left(left, right), emit


@_intrinsic
def conjugate_if(typing: Any, condition: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        imag = builder.extract_value(arguments[1], 1)
        chosen = builder.select(arguments[0], builder.fneg(imag), imag)
        return builder.insert_value(arguments[1], chosen, 1)

    return value(types.boolean, value), emit


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any) -> Any:
    memory = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    pointer = context.get_value_type(kind).as_pointer()
    return builder.bitcast(builder.gep(memory.data, [offset]), pointer)
