"""Writing a function in LLVM's language, which compiles in a twentieth of numba's time.

A value stands for what the function will compute, and an operator on values appends instructions.
"""

import ctypes
import inspect
import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir

from equiqml.engine.compiled._processor import WIDTH

INTEGER, VECTOR = ir.IntType(64), ir.VectorType(ir.DoubleType(), WIDTH)
_FUSED = ("contract",)


class Integer:
    """64 bits: a number, a double that is only moved, or the address of an array of them."""

    def __init__(self, code: Any, value: Any) -> None:
        self.code = code
        self.value = (
            INTEGER(int(value)) if isinstance(value, int) else getattr(value, "value", value)
        )

    def _apply(self, operation: Callable[..., Any], other: Any) -> "Integer":
        return Integer(self.code, operation(self.value, Integer(self.code, other).value))

    def __add__(self, other: Any) -> "Integer":
        return self._apply(self.code.add, other)

    def __sub__(self, other: Any) -> "Integer":
        return self._apply(self.code.sub, other)

    def __mul__(self, other: Any) -> "Integer":
        return self._apply(self.code.mul, other)

    def __floordiv__(self, other: Any) -> "Integer":
        return self._apply(self.code.udiv, other)

    def __xor__(self, other: Any) -> "Integer":
        return self._apply(self.code.xor, other)

    def __and__(self, other: Any) -> "Integer":
        return self._apply(self.code.and_, other)

    def __lshift__(self, other: Any) -> "Integer":
        return self._apply(self.code.shl, other)

    def __rshift__(self, other: Any) -> "Integer":
        return self._apply(self.code.lshr, other)

    def test(self, relation: str, other: Any) -> Any:
        return self.code.icmp_signed(relation, self.value, Integer(self.code, other).value)

    def at_most(self, other: Any) -> "Integer":
        return self._apply(lambda x, y: self.code.select(self.test("<", y), x, y), other)

    def trailing_zeros(self) -> "Integer":
        return Integer(self.code, self.code.cttz(self.value, ir.IntType(1)(1)))

    def at(self, index: Any) -> "Integer":
        """The address of an entry."""
        return self + Integer(self.code, index) * 8

    def pointer(self, kind: Any) -> Any:
        return self.code.inttoptr(self.value, kind.as_pointer())

    def __getitem__(self, index: Any) -> "Integer":
        return Integer(self.code, self.code.load(self.at(index).pointer(INTEGER)))

    def __setitem__(self, index: Any, entry: Any) -> None:
        self.code.store(Integer(self.code, entry).value, self.at(index).pointer(INTEGER))

    def count_down(self) -> "Integer":
        """Take 1 from the number at this address, safely among threads, and give what it was."""
        before = self.code.atomic_rmw("sub", self.pointer(INTEGER), INTEGER(1), "acq_rel")
        return Integer(self.code, before)

    def array(self, *entries: Any) -> "Integer":
        """The address of a new array, which lasts until the function returns."""
        # Anywhere else the stack would grow at run time, for which Windows calls `__chkstk`.
        with self.code.goto_entry_block():
            memory = self.code.alloca(INTEGER, len(entries))
        address = Integer(self.code, self.code.ptrtoint(memory, INTEGER))
        for index, entry in enumerate(entries):
            address[index] = entry
        return address

    def address_of(self, function: Any) -> "Integer":
        """Where a result of `compile_function` lies."""
        return Integer(self.code, ctypes.cast(function, ctypes.c_void_p).value)

    def call(self, *arguments: "Integer") -> "Integer":
        """What the function at this address returns."""
        function = self.pointer(ir.FunctionType(INTEGER, [INTEGER] * len(arguments)))
        return Integer(self.code, self.code.call(function, [each.value for each in arguments]))


class Cell:
    """One complex number in every lane: the real parts, and then the imaginary ones."""

    def __init__(self, code: Any, value: Any = None) -> None:
        self.code, self.value = code, value or ir.ArrayType(VECTOR, 2)(None)

    @classmethod
    def load(cls, address: Integer) -> "Cell":
        pointer = address.pointer(ir.ArrayType(VECTOR, 2))
        return cls(address.code, address.code.load(pointer, align=8))

    def store(self, address: Integer) -> None:
        self.code.store(self.value, address.pointer(self.value.type), align=8)

    def __add__(self, other: "Cell") -> "Cell":
        parts = [[self.code.extract_value(x.value, i) for x in (self, other)] for i in (0, 1)]
        return _joined(self.code, [self.code.fadd(*terms) for terms in parts])

    def conjugate_if(self, condition: Any) -> "Cell":
        imag = self.code.extract_value(self.value, 1)
        chosen = self.code.select(condition, self.code.fneg(imag), imag)
        return Cell(self.code, self.code.insert_value(self.value, chosen, 1))


def dot(*pairs: tuple[Cell, Cell], onto: Cell | None = None, conjugate: bool = False) -> Cell:
    """The sum of `onto` and the pairs' products, with the left factors conjugated if asked."""
    code = pairs[0][0].code
    sums = [onto and code.extract_value(onto.value, part) for part in (0, 1)]
    for (left, right), i, j in itertools.product(pairs, (0, 1), (0, 1)):
        factors = code.extract_value(left.value, i), code.extract_value(right.value, j)
        term, add = (
            code.fmul(*factors, flags=_FUSED),
            code.fsub if i and j != conjugate else code.fadd,
        )
        sums[i ^ j] = term if sums[i ^ j] is None else add(sums[i ^ j], term, flags=_FUSED)
    return _joined(code, sums)


def _joined(code: Any, parts: list[Any]) -> Cell:
    real = code.insert_value(Cell(code).value, parts[0], 0)
    return Cell(code, code.insert_value(real, parts[1], 1))


def loop(start: Any, stop: Integer, body: Callable[..., Any], *carried: Any, step: int = 1) -> Any:
    """`for i in range(start, stop, step): carried = body(i, *carried)`, and the last `carried`."""
    code = stop.code
    head, inside, after = (code.append_basic_block() for _ in range(3))
    first, before = [Integer(code, start), *carried], code.block
    code.branch(head)
    code.position_at_end(head)
    now = [type(each)(code, code.phi(each.value.type)) for each in first]
    code.cbranch(now[0].test("<", stop), inside, after)
    code.position_at_end(inside)
    following = body(*now) or ()
    for each, early, late in zip(now, first, [now[0] + step, *following], strict=True):
        each.value.add_incoming(early.value, before)
        each.value.add_incoming(late.value, code.block)
    code.branch(head)
    code.position_at_end(after)
    return now[1:]


def written(write: Callable[..., None]) -> binding.ModuleRef:
    """The function of integers that `write` describes. It returns 0."""
    count, module = len(inspect.signature(write).parameters), ir.Module()
    function = ir.Function(module, ir.FunctionType(INTEGER, [INTEGER] * count), "kernel")
    entry, body = function.append_basic_block(), function.append_basic_block()
    ir.IRBuilder(entry).branch(body)
    code = ir.IRBuilder(body)
    write(*(Integer(code, argument) for argument in function.args))
    code.ret(INTEGER(0))
    return binding.parse_assembly(str(module))


def compile_function(write: Callable[..., None]) -> Any:
    """`written(write)` as machine code, which releases the GIL."""
    count = len(inspect.signature(write).parameters)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten(), jit=True
    )
    owner = binding.create_mcjit_compiler(written(write), machine)
    owner.finalize_object()
    compiled: Any = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * count)(
        owner.get_function_address("kernel")
    )
    compiled.owner = owner  # it holds the machine code
    return compiled
