"""What Numba code needs for working with raw addresses, other threads and the float mode."""

from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nblab.kernels.cpu.simd.kernel import jump
from nblab.kernels.cpu.simd.shuffles import across
from nblab.kernels.cpu.simd.vectors import (
    ARM,
    I32,
    I64,
    LANES,
    PARTS,
    X86,
    Address,
    Int,
    Vec,
    Writing,
)

_WORD = types.int64

binding.initialize_native_asmparser()


def _primitive(result: Any, count: int) -> Callable[[Callable[..., Any]], Any]:
    """Makes `write(code, *arguments)` callable from Numba code, with one or two whole numbers."""

    def decorate(write: Callable[..., Any]) -> Any:
        def generate(_context: Any, code: Any, _signature: Any, arguments: Any) -> Any:
            return write(code, *arguments)

        typed = result(*[_WORD] * count), generate
        return intrinsic((lambda _, a: typed) if count == 1 else (lambda _, a, b: typed))

    return decorate


def _cell(code: Any, address: Any) -> Any:
    return code.inttoptr(address, I64.as_pointer())


def _pointer_to(kind: Any, element: Any) -> Any:
    cast = _primitive(types.CPointer(kind), 1)
    return cast(lambda code, address: code.inttoptr(address, element.as_pointer()))


floats_at = _pointer_to(types.float32, ir.FloatType())
doubles_at = _pointer_to(types.float64, ir.DoubleType())
indices_at = _pointer_to(types.int32, I32)
words_at = _pointer_to(types.int64, I64)


@intrinsic  # type: ignore[untyped-decorator]
def address_of(_: Any, record: Any) -> Any:
    return _WORD(record), lambda _context, code, _signature, args: code.ptrtoint(args[0], I64)


@_primitive(types.void, 1)
def play_tape(code: Any, address: Any) -> None:
    jump(code, _cell(code, address))


@intrinsic  # type: ignore[untyped-decorator]
def call(_: Any, function: Any, first: Any, second: Any) -> Any:
    """Call the C function at an address with two 64-bit arguments."""

    def generate(_context: Any, code: Any, _signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [I64, I64])
        code.call(code.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return types.void(_WORD, _WORD, _WORD), generate


@_primitive(types.float32, 1)
def take_tally(code: Any, address: Any) -> Any:
    """The sum of the tally at an address, which is then cleared."""
    Writing.code = code
    places = [Address(Int(address)) + part * LANES for part in range(PARTS)]
    whole = across([place.load() for place in places], Vec.__add__)
    for place in places:
        place.store(Vec(0))
    return code.extract_element(whole.value, I32(0))


@_primitive(_WORD, 1)
def acquire(code: Any, address: Any) -> Any:
    """Read a word that another thread may write, and see all that it wrote before."""
    return code.load_atomic(_cell(code, address), "acquire", 8)


@_primitive(types.void, 2)
def release(code: Any, address: Any, value: Any) -> None:
    code.store_atomic(value, _cell(code, address), "release", 8)


@_primitive(_WORD, 2)
def raise_to(code: Any, address: Any, value: Any) -> Any:
    """Make a word at least `value`, in one indivisible step. Returns what it was."""
    return code.atomic_rmw("max", _cell(code, address), value, "acq_rel")


@_primitive(types.void, 1)
def pause(code: Any, _: Any) -> None:
    """Tell the processor that this thread is only waiting."""
    if X86 or ARM:
        code.asm(ir.FunctionType(ir.VoidType(), []), "pause" if X86 else "yield", "", [], True)


FLUSH_DENORMALS = 0x9FC0 if X86 else 1 << 24
"""The float mode in which numbers under 1e-38 count as 0. Otherwise they are very slow."""


@_primitive(_WORD, 1)
def swap_float_mode(code: Any, mode: Any) -> Any:
    """Set this thread's float mode and return the old one."""
    if ARM:
        old = code.asm(ir.FunctionType(I64, []), "mrs $0, fpcr", "=r", [], True)
        code.asm(ir.FunctionType(ir.VoidType(), [I64]), "msr fpcr, $0", "r", [mode], True)
        return old
    cells = [cgutils.alloca_once_value(code, value) for value in (I32(0), code.trunc(mode, I32))]
    if X86:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
        for name, cell in zip(("stmxcsr", "ldmxcsr"), cells, strict=True):
            function = cgutils.get_or_insert_function(code.module, kind, f"llvm.x86.sse.{name}")
            code.call(function, [code.bitcast(cell, cgutils.voidptr_t)])
    return code.zext(code.load(cells[0]), I64)
