"""A small language for writing kernels on SIMD vectors of the machine's own width.

A kernel is a Python function that runs once, while Numba compiles it. Its operators and its
`loop`s write machine instructions; its ordinary `for` loops and `if`s are unrolled away. So one
function gives a kernel for every tile size, and for AVX-512, AVX2 and NEON alike.

No instruction has a fast-math flag, so LLVM may change no rounding. A product that is added to or
subtracted from becomes one fused multiply-add here, by a rule that is the same on every machine.
"""

import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, codegen

from nblab.kernels.memory import SUM_LANES

X86 = platform.machine().lower() in ("x86_64", "amd64")
ARM = platform.machine().lower() in ("aarch64", "arm64")

_features = numba.config.CPU_FEATURES
_features = codegen.get_host_cpu_features() if _features is None else _features
FEATURES = frozenset(name[1:] for name in _features.split(",") if name.startswith("+"))
LANES = 16 if "avx512f" in FEATURES else 8 if "avx" in FEATURES else 4
# Every 64-bit Arm processor has NEON and FMA, though LLVM lists no features on Apple's.
REGISTERS = 32 if ARM or "avx512f" in FEATURES else 16
HAS_FMA = not X86 or bool(FEATURES & {"fma", "avx512f"})

PARTS = SUM_LANES // LANES
"""The vectors that it takes to hold the partial sums of one sum."""

F32, I32, I64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
FLOATS, BITS = ir.VectorType(F32, LANES), ir.VectorType(I32, LANES)
TRUTHS = ir.VectorType(ir.IntType(1), LANES)


class Writing:
    """The function being written. Numba compiles under one lock, so there is only ever one."""

    code: Any = None


def intrinsic(name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(Writing.code.module, kind, f"llvm.{name}")
    return Writing.code.call(function, arguments)


class Int:
    """A whole number that is known only when the kernel runs."""

    def __init__(self, value: Any) -> None:
        self.value: Any = I64(value) if isinstance(value, int) else getattr(value, "value", value)

    def __add__(self, other: "Int | int") -> "Int":
        return Int(Writing.code.add(self.value, Int(other).value))

    def __sub__(self, other: "Int | int") -> "Int":
        return Int(Writing.code.sub(self.value, Int(other).value))

    def __mul__(self, other: "Int | int") -> "Int":
        return Int(Writing.code.mul(self.value, Int(other).value))

    def __lt__(self, other: "Int | int") -> Any:
        return Writing.code.icmp_signed("<", self.value, Int(other).value)

    def __gt__(self, other: "Int | int") -> Any:
        return Writing.code.icmp_signed(">", self.value, Int(other).value)

    def at_most(self, other: "Int | int") -> "Int":
        return Int(Writing.code.select(self < other, self.value, Int(other).value))

    def unless(self, condition: Any, other: "Int") -> "Int":
        return Int(Writing.code.select(condition, other.value, self.value))

    def is_within(self, count: "Int") -> Any:
        """Whether it is at least 0 and below `count`."""
        return Writing.code.icmp_unsigned("<", self.value, count.value)


@cache
def _all_lanes(number: str) -> Any:
    """Kept, since llvmlite is slow to spell one out. Text tells 0.0 from -0.0, as a key must."""
    return FLOATS([float.fromhex(number)] * LANES)


class Vec:
    """LANES floats, or LANES truths. Either is turned into the other where needed."""

    factors: "tuple[Vec, Vec] | None" = None
    """If it is a product, of what."""

    def __init__(self, value: Any) -> None:
        if isinstance(value, int | float):
            value = _all_lanes(float(value).hex())
        self.value: Any = getattr(value, "value", value)

    @property
    def floats(self) -> Any:
        return Writing.code.uitofp(self.value, FLOATS) if self.value.type == TRUTHS else self.value

    @property
    def truths(self) -> Any:
        return self.value if self.value.type == TRUTHS else self.compare("!=", 0).value

    @property
    def bits(self) -> Any:
        return Writing.code.bitcast(self.floats, BITS)

    @classmethod
    def from_bits(cls, bits: Any) -> "Vec":
        return cls(Writing.code.bitcast(bits, FLOATS))

    @classmethod
    def of_truth(cls, condition: Any) -> "Vec":
        return cls(_spread(condition, TRUTHS))

    def __add__(self, other: "Vec | float") -> "Vec":
        """If both are products, the left one is fused."""
        if self.factors:
            return _fused(*self.factors, Vec(other))
        if isinstance(other, Vec) and other.factors:
            return _fused(*other.factors, self)
        return Vec(Writing.code.fadd(self.floats, Vec(other).floats))

    def __sub__(self, other: "Vec | float") -> "Vec":
        if self.factors:
            return _fused(*self.factors, -Vec(other))
        if isinstance(other, Vec) and other.factors:
            return _fused(-other.factors[0], other.factors[1], self)
        return Vec(Writing.code.fsub(self.floats, Vec(other).floats))

    def __mul__(self, other: "Vec | float") -> "Vec":
        product = Vec(Writing.code.fmul(self.floats, Vec(other).floats))
        product.factors = (self, Vec(other)) if HAS_FMA else None
        return product

    def __truediv__(self, other: "Vec | float") -> "Vec":
        return Vec(Writing.code.fdiv(self.floats, Vec(other).floats))

    def __neg__(self) -> "Vec":
        return Vec(Writing.code.fneg(self.floats))

    def compare(self, how: str, other: "Vec | float") -> "Vec":
        """As in NumPy, NaN is unequal to everything, and neither less nor greater."""
        test = Writing.code.fcmp_unordered if how == "!=" else Writing.code.fcmp_ordered
        return Vec(test(how, self.floats, Vec(other).floats))

    def choose(self, if_true: "Vec | float", if_false: "Vec | float") -> "Vec":
        return Vec(Writing.code.select(self.truths, Vec(if_true).floats, Vec(if_false).floats))

    def masked(self, mask: "Vec") -> "Vec":
        """Zero in the lanes where `mask` has no bits set. It has all or none in each."""
        if "avx512f" in FEATURES:  # There a choice costs nothing: any instruction can make one.
            return Vec(Writing.code.icmp_signed("<", mask.bits, BITS(None))).choose(self, 0)
        return Vec.from_bits(Writing.code.and_(self.bits, mask.bits))

    def shuffled(self, other: "Vec", lanes: Sequence[int]) -> "Vec":
        """The chosen lanes of this vector followed by `other`."""
        return Vec(Writing.code.shuffle_vector(self.floats, other.floats, BITS(list(lanes))))


def _fused(a: Vec, b: Vec, c: Vec) -> Vec:
    """a * b + c, rounded once."""
    return Vec(intrinsic(f"fma.v{LANES}f32", FLOATS, a.floats, b.floats, c.floats))


def _spread(scalar: Any, kind: Any) -> Any:
    first = Writing.code.insert_element(kind(ir.Undefined), scalar, I32(0))
    return Writing.code.shuffle_vector(first, first, BITS([0] * LANES))


def spread_int(number: Int) -> Vec:
    return Vec(_spread(Writing.code.sitofp(number.value, F32), FLOATS))


def first_lanes(count: Int) -> Vec:
    """True in the first `count` lanes."""
    limit = _spread(Writing.code.trunc(count.value, I32), BITS)
    return Vec(Writing.code.icmp_signed("<", BITS(list(range(LANES))), limit))


class Address:
    """A place in memory. Adding 1 moves on by one float."""

    def __init__(self, value: Any) -> None:
        if isinstance(value, Int):
            value = Writing.code.inttoptr(value.value, F32.as_pointer())
        self.value: Any = value

    def __add__(self, floats: Int | int) -> "Address":
        return Address(Writing.code.gep(self.value, [Int(floats).value]))

    def _as(self, kind: Any) -> Any:
        return Writing.code.bitcast(self.value, kind.as_pointer())

    def load(self, only: Vec | None = None) -> Vec:
        """The vector here. Lanes outside `only` are zero, and their memory is not touched."""
        if only is None:
            return Vec(Writing.code.load(self._as(FLOATS), align=4))
        name = f"masked.load.v{LANES}f32.p0"
        return Vec(intrinsic(name, FLOATS, self._as(FLOATS), I32(4), only.truths, Vec(0).value))

    def store(self, vector: Vec, only: Vec | None = None) -> None:
        if only is None:
            Writing.code.store(vector.floats, self._as(FLOATS), align=4)
        else:
            name = f"masked.store.v{LANES}f32.p0"
            intrinsic(name, ir.VoidType(), vector.floats, self._as(FLOATS), I32(4), only.truths)

    def spread(self) -> Vec:
        """The one float here, in every lane."""
        return Vec(_spread(Writing.code.load(self.value), FLOATS))

    def add_lane(self, vector: Vec, lane: int, keep: Any) -> None:
        """Store one lane here, added to the float that is here if `keep` is true."""
        code = Writing.code
        before = code.select(keep, code.load(self.value), F32(0))
        code.store(code.fadd(before, code.extract_element(vector.floats, I32(lane))), self.value)

    def int32(self) -> Int:
        return Int(Writing.code.sext(Writing.code.load(self._as(I32)), I64))

    def whole(self) -> Int:
        """The float here, without its fraction."""
        return Int(intrinsic("fptosi.sat.i64.f32", I64, Writing.code.load(self.value)))

    def follow(self) -> "Address":
        """The address that is stored here."""
        return Address(Int(Writing.code.load(self._as(I64))))

    def prefetch(self) -> None:
        place = self._as(ir.IntType(8))
        intrinsic("prefetch.p0", ir.VoidType(), place, I32(0), I32(2), I32(1))


class Sum:
    """A vector that a loop changes. It ends up in a register."""

    def __init__(self, start: Vec | float = 0) -> None:
        self._cell = cgutils.alloca_once(Writing.code, FLOATS)
        self.value = Vec(start)

    @property
    def value(self) -> Vec:
        return Vec(Writing.code.load(self._cell))

    @value.setter
    def value(self, vector: Vec) -> None:
        Writing.code.store(vector.floats, self._cell)


def loop(stop: Int | int, step: Int | int = 1) -> Iterator[Int]:
    """Like `range`, in the kernel. The body always runs at least once."""
    if isinstance(stop, int) and isinstance(step, int) and stop <= step:
        yield Int(0)
        return
    code = Writing.code
    before, body, after = code.block, code.append_basic_block(), code.append_basic_block()
    code.branch(body)
    code.position_at_end(body)
    index = code.phi(I64)
    index.add_incoming(I64(0), before)
    yield Int(index)
    following = Int(index) + step
    index.add_incoming(following.value, code.block)
    jump = code.cbranch(following < stop, body, after)
    jump.set_metadata("llvm.loop", _no_unrolling(code.module))
    code.position_at_end(after)


def by_parts(length: Int | int) -> Iterator[tuple[int, Int]]:
    """Like `loop(length, LANES)`, and also tells which of a sum's `PARTS` each vector goes to."""
    for start in loop(length, SUM_LANES):
        yield 0, start
        for part in range(1, PARTS):
            if not isinstance(length, int) or part * LANES < length:
                with when(start + part * LANES < length):
                    yield part, start + part * LANES


def _no_unrolling(module: Any) -> Any:
    """Most loops here turn a few times, so unrolling would only add set-up and compile time."""
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    mark = ir.values.MDValue(module, [], name=str(len(module.metadata)))
    mark.operands = (mark, hint)  # LLVM wants a loop's mark to begin with itself.
    return mark


@contextmanager
def when(condition: Any) -> Iterator[None]:
    """Like `if`, in the kernel."""
    with Writing.code.if_then(condition):
        yield
