"""Turns functions in the vector language into machine code that a tape can call.

An instruction is a run of 64-bit words: the address of a kernel, then its arguments. A kernel
ends by jumping to the next instruction's kernel, so playing a whole tape is one call.
"""

import inspect
from collections.abc import Callable, Hashable, Iterable
from typing import Any, ClassVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from nblab.kernels.compiling import MachineCode, fingerprint
from nblab.kernels.cpu.simd.register_carry import CARRIED, NOTHING, Carry
from nblab.kernels.cpu.simd.vectors import FEATURES, I64, Address, Int, Writing

KERNEL = ir.FunctionType(ir.VoidType(), [I64.as_pointer(), *CARRIED])


class Kernel:
    """One function in the vector language, compiled in several variants.

    `body(variant, *arguments)` gets an `Address` or an `Int` for each parameter, as annotated,
    then `addresses` more of the former and `numbers` more of the latter. `key` must tell apart all
    bodies with the same name.
    """

    _by_key: ClassVar[dict[str, "Kernel"]] = {}

    def __init__(
        self,
        body: Callable[..., None],
        variants: Iterable[Hashable],
        *,
        addresses: int = 0,
        numbers: int = 0,
        key: Any = None,
    ) -> None:
        self.body = body
        self.variants = list(variants)
        parameters = list(inspect.signature(body).parameters.values())[1:]
        self._kinds = [p.annotation for p in parameters if p.kind is not p.VAR_POSITIONAL]
        self._kinds += [Address] * addresses + [Int] * numbers
        self._key = fingerprint(body.__qualname__, self.variants, key, sorted(FEATURES))
        self._addresses: dict[Hashable, int] = {}
        self.code = self._code_for(self.variants)
        """It holds all variants."""
        Kernel._by_key[self._key] = self

    def address(self, variant: Hashable) -> int:
        """Where a variant's machine code starts.

        All variants are loaded together. Until the cache has them, one at a time is compiled.
        """
        if variant not in self._addresses:
            variants = self.variants if self.code.is_ready else [variant]
            table = np.zeros(len(variants), np.int64)
            self._code_for(variants).call(table.ctypes.data)
            self._addresses.update(zip(variants, table.tolist(), strict=True))
        return self._addresses[variant]

    def _code_for(self, variants: list[Hashable]) -> MachineCode:
        """A function that writes the addresses of these variants into a table."""
        key, first, count = self._key, self.variants.index(variants[0]), len(variants)

        def kernel(table: Any) -> None:
            _write_variants(key, first, count, table)

        return MachineCode(kernel, types.int64, key=f"{key} {first} {count}")

    def write(self, module: Any, variant: Hashable) -> Any:
        name = module.get_unique_name(f"{self.body.__name__}_{self._key}")
        function = ir.Function(module, KERNEL, name)
        function.linkage = "internal"
        function.attributes.add("nounwind")
        Writing.code = code = ir.IRBuilder(function.append_basic_block())
        words, *given = function.args
        Carry.begin(given)
        arguments = [
            kind(Int(code.load(code.gep(words, [I64(1 + place)]))))
            for place, kind in enumerate(self._kinds)
        ]
        self.body(variant, *arguments)
        if not code.block.is_terminated:
            jump(code, code.gep(words, [I64(1 + len(arguments))]), Carry.end(), tail="musttail")
            code.ret_void()
        return function


def jump(code: Any, instruction: Any, carried: Any = NOTHING, tail: str | bool = False) -> None:
    """Write a call of the instruction at this address, and so of all that follow it."""
    kernel = code.inttoptr(code.load(instruction), KERNEL.as_pointer())
    code.call(kernel, [instruction, *carried[: len(CARRIED)]], tail=tail)


@intrinsic(prefer_literal=True)  # type: ignore[untyped-decorator]
def _write_variants(_: Any, key: Any, first: Any, count: Any, table: Any) -> Any:
    """Add some of a kernel's variants to the module being compiled, and store their addresses."""
    kernel = Kernel._by_key[key.literal_value]
    variants = kernel.variants[first.literal_value :][: count.literal_value]

    def generate(_context: Any, code: Any, _signature: Any, arguments: Any) -> None:
        slots = code.inttoptr(arguments[-1], I64.as_pointer())
        for place, variant in enumerate(variants):
            function = kernel.write(code.module, variant)
            code.store(code.ptrtoint(function, I64), code.gep(slots, [I64(place)]))

    return types.void(key, first, count, table), generate


def _end(_: None) -> None:
    Writing.code.ret_void()


def _call(_: None, function: Int, first: Int, second: Int) -> None:
    kind = ir.FunctionType(ir.VoidType(), [I64, I64])
    code = Writing.code
    code.call(code.inttoptr(function.value, kind.as_pointer()), [first.value, second.value])


END = Kernel(_end, [None])
"""The last instruction of every tape."""

CALL = Kernel(_call, [None])
"""Calls any C function of two 64-bit arguments."""
