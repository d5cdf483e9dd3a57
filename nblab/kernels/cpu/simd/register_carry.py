"""Hands a kernel's last result to the next kernel in a register.

A tiny net that learns row by row is one long chain of instructions, each waiting for the one
before, and a vector that goes through memory arrives ten cycles later. So a kernel also passes on
the vector that it stored last, with its address. A kernel that needs that address takes the
vector instead. Which way it goes never changes within a tape, so the processor predicts it.
"""

import sys
from typing import Any, ClassVar

from llvmlite import ir
from numba.core import cgutils

from nblab.kernels.cpu.simd.vectors import FLOATS, I64, Address, Int, Sum, Vec, Writing, when

CARRIED = () if sys.platform == "win32" else (I64, FLOATS)
"""The extra parameters of every kernel. Windows would pass the vector through memory."""

NOTHING = (I64(0), FLOATS(None))


class Carry:
    """Of the kernel being written: what it was handed, and the cells for what it hands on."""

    _given: ClassVar[Any]
    _cells: ClassVar[list[Any]]

    @classmethod
    def begin(cls, given: Any) -> None:
        cls._given = given or NOTHING
        cls._cells = [cgutils.alloca_once_value(Writing.code, value) for value in NOTHING]

    @classmethod
    def end(cls) -> list[Any]:
        return [Writing.code.load(cell) for cell in cls._cells]

    @classmethod
    def load(cls, place: Address) -> Vec:
        """The vector at `place`, which this kernel must not have written to yet."""
        code, (at, given) = Writing.code, cls._given
        vector = Sum(Vec(given))
        with when(code.icmp_unsigned("!=", code.ptrtoint(place.value, I64), at)):
            # Without this barrier, the compiler would load first and choose afterwards.
            code.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], True)
            vector.value = place.load()
        return vector.value

    @classmethod
    def store(cls, place: Address, vector: Vec) -> None:
        """Store a vector and hand it on. No plain store may change it afterwards."""
        code = Writing.code
        place.store(vector)
        code.store(code.ptrtoint(place.value, I64), cls._cells[0])
        code.store(vector.floats, cls._cells[1])

    @classmethod
    def keep_unless_within(cls, start: Address, floats: Int) -> None:
        """Hand on what was given, for a kernel that writes only to this run of memory."""
        code, (at, given) = Writing.code, cls._given
        distance = code.sub(at, code.ptrtoint(start.value, I64))
        within = code.icmp_unsigned("<", distance, (floats * 4).value)
        code.store(code.select(within, I64(0), at), cls._cells[0])
        code.store(given, cls._cells[1])
