"""Writes functions of the `llvm` dialect as Python arithmetic, loops and branches."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from xdsl.dialects import builtin, llvm
from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr, StringAttr, VectorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from fxdnn.dialects.kernel import InstructionOp

_SCALARS: dict[str, Any] = {f"i{width}": builtin.IntegerType(width) for width in (1, 8, 16, 32, 64)}
_SCALARS |= {"f16": builtin.f16, "f32": builtin.f32, "f64": builtin.f64, "ptr": llvm.LLVMPointerType()}
_ARITHMETIC: dict[str, tuple[type[Operation], ...]] = {
    "+": (llvm.AddOp, llvm.FAddOp),
    "-": (llvm.SubOp, llvm.FSubOp),
    "*": (llvm.MulOp, llvm.FMulOp),
    "/": (llvm.UDivOp, llvm.FDivOp),
    "%": (llvm.URemOp,),
    "&": (llvm.AndOp,),
    "|": (llvm.OrOp,),
    "^": (llvm.XOrOp,),
    "<<": (llvm.ShlOp,),
    ">>": (llvm.AShrOp,),
}
_NEUTRAL = {"+": 0, "-": 0, "*": 1, "/": 1}
_NO_OVERFLOW_FLAGS = {"overflowFlags": IntegerAttr(0, 32)}
_DYNAMIC_OFFSET = {
    "rawConstantIndices": DenseArrayBase.from_list(builtin.i32, [llvm.GEP_USE_SSA_VAL]),
    "elem_type": builtin.i8,
    "noWrapFlags": IntegerAttr(0, 32),
}


@cache
def llvm_type(kind: str, lanes: int = 1) -> Attribute:
    return _SCALARS[kind] if lanes == 1 else VectorType(_SCALARS[kind], [lanes])


def bits(kind: str) -> int:
    return 64 if kind == "ptr" else int(kind[1:])


@lru_cache(maxsize=1024)
def _constant_attribute(spelling: str, kind: str, lanes: int) -> Attribute:
    """Takes the numbers as text, since 0.0 equals -0.0."""
    numbers: list[Any] = [float(word) if kind[0] == "f" else int(word) for word in spelling.split()]
    if lanes == 1:
        return (FloatAttr if kind[0] == "f" else IntegerAttr)(numbers[0], _SCALARS[kind])
    type: Any = llvm_type(kind, lanes)
    return builtin.DenseIntOrFPElementsAttr.from_list(type, numbers)


@cache
def _predicate(name: str) -> dict[str, Attribute]:
    flag = llvm.ICmpPredicateFlag(name if name in ("eq", "ne") or name[0] == "u" else f"s{name}")
    return {"predicate": IntegerAttr(flag.to_int(), 64)}


def _operator(symbol: str, *, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        if not self.is_float and isinstance(other, int):
            if other == _NEUTRAL.get(symbol) and (symbol in "+*" or not reflected):
                return self
            if other == 0 and symbol == "*":
                return self.like(0)
        a, b = self.function.unify(*((other, self) if reflected else (self, other)))
        op_type = _ARITHMETIC[symbol][a.is_float]
        flags = _NO_OVERFLOW_FLAGS if issubclass(op_type, llvm.ArithmeticBinOpOverflow) else {}
        return self.function.emit(op_type, (a, b), a.kind, a.lanes, flags)

    return apply


def _comparison(name: str) -> Callable[[Value, Any], Value]:
    def compare(self: Value, other: Any) -> Value:
        a, b = self.function.unify(self, other)
        if a.is_float:
            return self.function.instruction("fcmp une" if name == "ne" else f"fcmp o{name}", (a, b), "i1", a.lanes)
        return self.function.emit(llvm.ICmpOp, (a, b), "i1", a.lanes, _predicate(name))

    return compare


@dataclass(eq=False, slots=True)
class Value:
    """A scalar (one lane) or a vector. Operators broadcast scalars and Python numbers.

    Integers compare and shift as signed; `//` and `%` are for sizes, which are never negative.
    """

    function: Function
    ssa: SSAValue
    kind: str
    lanes: int = 1
    number: int | float | None = None
    """What every lane holds, if this is a constant."""

    __add__ = __radd__ = _operator("+")
    __mul__ = __rmul__ = _operator("*")
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("/"), _operator("/", reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)
    __and__, __or__, __xor__ = _operator("&"), _operator("|"), _operator("^")
    __lshift__, __rshift__ = _operator("<<"), _operator(">>")
    __lt__, __le__, __gt__, __ge__ = _comparison("lt"), _comparison("le"), _comparison("gt"), _comparison("ge")
    eq, ne, below = _comparison("eq"), _comparison("ne"), _comparison("ult")

    def __bool__(self) -> bool:
        raise TypeError("this value is known only when the kernel runs")

    def __neg__(self) -> Value:
        return self.function.emit(llvm.FNegOp, (self,), self.kind, self.lanes) if self.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.intrinsic("fabs") if self.is_float else (self < 0).select(-self, self)

    @property
    def is_float(self) -> bool:
        return self.kind[0] == "f"

    @property
    def suffix(self) -> str:
        """The type, as the names of intrinsics spell it."""
        element = "p0" if self.kind == "ptr" else self.kind
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def like(self, number: float) -> Value:
        return self.function.constant(number, self.kind, self.lanes)

    def select(self, then: Any, otherwise: Any) -> Value:
        """`then` in the lanes where this is true. At least one of the two must be a Value."""
        a, b = self.function.unify(then, otherwise, lanes=self.lanes)
        return self.function.instruction("select", (self, a, b), a.kind, a.lanes)

    def intrinsic(self, name: str, *others: Any) -> Value:
        """Applies an LLVM intrinsic whose arguments and result have one type."""
        first, *rest = self.function.unify(self, *others)
        return self.function.intrinsic(f"llvm.{name}.{first.suffix}", (first, *rest), first.kind, first.lanes)

    def mul_add(self, factor: Any, addend: Any) -> Value:
        """`self * factor + addend`, with one rounding where the CPU can."""
        return self.intrinsic("fmuladd", factor, addend)

    def to(self, kind: str, *, unsigned: bool = False) -> Value:
        """The same number as another kind. Floats truncate towards zero."""
        if kind == self.kind:
            return self
        wider = bits(kind) > bits(self.kind)
        op_type: type[Operation]
        if self.is_float and kind[0] != "f":
            return self.function.instruction("fptosi", (self,), kind, self.lanes)
        if self.is_float:
            op_type = llvm.FPExtOp if wider else llvm.FPTruncOp
        elif kind[0] == "f":
            op_type = llvm.SIToFPOp
        else:
            op_type = llvm.TruncOp if not wider else llvm.ZExtOp if unsigned else llvm.SExtOp
        return self.function.emit(op_type, (self,), kind, self.lanes)

    def bitcast(self, kind: str) -> Value:
        return self.function.emit(llvm.BitcastOp, (self,), kind, self.lanes)

    def splat(self, lanes: int) -> Value:
        if self.lanes == lanes:
            return self
        assert self.lanes == 1
        if self.number is not None:
            return self.function.constant(self.number, self.kind, lanes)
        return self.function.constant(0, self.kind, lanes).with_lane(0, self).shuffle([0] * lanes)

    def shuffle(self, picks: Sequence[int], other: Value | None = None) -> Value:
        """The listed lanes of this vector followed by `other`."""
        if len(picks) == 1 and other is None:
            return self.lane(picks[0])
        mask = {"mask": DenseArrayBase.from_list(builtin.i32, picks)}
        operands = (self, self if other is None else other)
        return self.function.emit(llvm.ShuffleVectorOp, operands, self.kind, len(picks), mask)

    def lane(self, index: Index) -> Value:
        return self.function.instruction("extractelement", (self, self.function.index(index)), self.kind)

    def with_lane(self, index: Index, scalar: Value) -> Value:
        operands = (self, scalar, self.function.index(index))
        return self.function.emit(llvm.InsertElementOp, operands, self.kind, self.lanes)

    def advanced(self, offset: Index) -> Value:
        """This address plus a number of bytes. A vector of offsets gives a vector of addresses."""
        step = self.function.index(offset)
        if step.number == 0 and step.lanes == 1:
            return self
        if step.lanes > 1:
            return self.function.instruction("getelementptr", (self, step), "ptr", step.lanes)
        return self.function.emit(llvm.GEPOp, (self, step), "ptr", 1, _DYNAMIC_OFFSET)

    def load(self, kind: str, lanes: int = 1) -> Value:
        return self.function.emit(llvm.LoadOp, (self,), kind, lanes, _alignment(kind))

    def store(self, value: Value) -> None:
        properties = _alignment(value.kind)
        self.function.add(llvm.StoreOp.create(operands=(value.ssa, self.ssa), properties=dict(properties)))


Index = int | Value
"""A 64-bit size or position. Arithmetic on those that are known folds in Python."""
Values = Sequence[Value]


@cache
def _alignment(kind: str) -> dict[str, Attribute]:
    return {"alignment": IntegerAttr(bits(kind) // 8, 64), "ordering": IntegerAttr(0, 64)}


def least(a: Index, b: Index) -> Index:
    if isinstance(a, Value):
        return a.intrinsic("smin", b)
    return least(b, a) if isinstance(b, Value) else min(a, b)


def greatest(a: Index, b: Index) -> Index:
    if isinstance(a, Value):
        return a.intrinsic("smax", b)
    return greatest(b, a) if isinstance(b, Value) else max(a, b)


class Function:
    """One `llvm.func` under construction. New ops go to the end of the current block."""

    def __init__(self, name: str, parameters: Sequence[str], returns: str | None = None) -> None:
        self.name = name
        self._region = Region()
        self._type = llvm.LLVMFunctionType(
            [llvm_type(kind) for kind in parameters], llvm_type(returns) if returns else None
        )
        self._constants: dict[tuple[str, str, int], Value] = {}
        self._entry, self._block = Block(arg_types=self._type.inputs.data), Block()
        self._region.add_block([self._entry, self._block])
        self.parameters = [Value(self, arg, kind) for arg, kind in zip(self._entry.args, parameters, strict=True)]
        self.callees: dict[str, llvm.LLVMFunctionType] = {}

    def finish(self, result: Value | None = None) -> llvm.FuncOp:
        self._entry.add_op(llvm.BrOp(self._region.blocks[1]))
        self.add(llvm.ReturnOp(None if result is None else result.ssa))
        return llvm.FuncOp(self.name, self._type, llvm.LinkageAttr("external"), body=self._region)

    @contextmanager
    def at_entry(self) -> Iterator[None]:
        """Emits straight-line code at the function's start, where all later code can use it."""
        current, self._block = self._block, self._entry
        yield
        self._block = current

    def add(self, op: Operation) -> Operation:
        self._block.add_op(op)
        return op

    def emit(self, op_type: type[Operation], operands: Values, kind: str, lanes: int, properties: Any = ()) -> Value:
        ssa = [operand.ssa for operand in operands]
        op = op_type.create(operands=ssa, result_types=(llvm_type(kind, lanes),), properties=dict(properties))
        return Value(self, self.add(op).results[0], kind, lanes)

    def instruction(self, opcode: str, operands: Values, kind: str, lanes: int = 1) -> Value:
        return self.emit(InstructionOp, operands, kind, lanes, _named("opcode", opcode))

    def intrinsic(self, name: str, operands: Values, kind: str, lanes: int = 1) -> Value:
        return self.emit(llvm.CallIntrinsicOp, operands, kind, lanes, _intrinsic(name, len(operands)))

    def void_intrinsic(self, name: str, operands: Values) -> None:
        self.add(llvm.CallIntrinsicOp(name, [operand.ssa for operand in operands], []))

    def call(self, name: str, operands: Values, returns: str | None = None) -> Any:
        result = None if returns is None else llvm_type(returns)
        self.callees[name] = llvm.LLVMFunctionType([operand.ssa.type for operand in operands], result)
        op = self.add(llvm.CallOp(name, *(operand.ssa for operand in operands), return_type=result))
        return None if returns is None else Value(self, op.results[0], returns)

    def address_of(self, name: str) -> Value:
        return Value(self, self.add(llvm.AddressOfOp(name, llvm.LLVMPointerType())).results[0], "ptr")

    def constant(self, number: Any, kind: str, lanes: int = 1) -> Value:
        """One number in every lane, or a sequence with one for each."""
        given = number if isinstance(number, Sequence) else [number]
        numbers = [float(n) if kind[0] == "f" else int(n) for n in given]
        key = (" ".join(map(repr, numbers)), kind, lanes)
        if key not in self._constants:
            with self.at_entry():
                if kind[0] == "f" and lanes > 1 and not all(abs(n) < 1e6 for n in numbers):
                    # xDSL may print these in hexadecimal, which in a vector it reads back as another number.
                    real, whole = ("f", "i") if kind == "f32" else ("d", "q")
                    words = [struct.unpack(whole, struct.pack(real, n))[0] for n in numbers]
                    value = self.constant(words, f"i{bits(kind)}", lanes).bitcast(kind)
                else:
                    value = self.emit(llvm.ConstantOp, (), kind, lanes, {"value": _constant_attribute(*key)})
            value.number = numbers[0] if len(numbers) == 1 else None
            self._constants[key] = value
        return self._constants[key]

    def index(self, index: Index) -> Value:
        return index if isinstance(index, Value) else self.constant(index, "i64")

    def unify(self, *items: Any, lanes: int = 1) -> list[Value]:
        """Values and numbers as values of one kind and width."""
        values = [item for item in items if isinstance(item, Value)]
        lanes = max(lanes, *(value.lanes for value in values))
        kind = values[0].kind
        return [item.splat(lanes) if isinstance(item, Value) else self.constant(item, kind, lanes) for item in items]

    def _open(self, block: Block, models: Values) -> list[Value]:
        self._region.add_block(block)
        self._block = block
        return [Value(self, arg, model.kind, model.lanes) for arg, model in zip(block.args, models, strict=True)]

    def _branch(self, test: Value | None, then: Block, passed: Values, otherwise: Block, kept: Values) -> None:
        ours, theirs = [value.ssa for value in passed], [value.ssa for value in kept]
        self.add(llvm.BrOp(then, *ours) if test is None else llvm.CondBrOp(test.ssa, then, ours, otherwise, theirs))

    def repeat(
        self, enter: Value | None, body: Callable[..., tuple[Value, Values]], carried: Values = ()
    ) -> list[Value]:
        """Unless `enter` is false, runs `body(*carried)` until the first value that it returns is false."""
        inside, after = (Block(arg_types=[value.ssa.type for value in carried]) for _ in range(2))
        self._branch(enter, inside, carried, after, carried)
        again, updated = body(*self._open(inside, carried))
        self._branch(again, inside, updated, after, updated)
        return self._open(after, carried)

    def loop(
        self, start: Index, stop: Index, step: int, body: Callable[..., Values | None], carried: Values = ()
    ) -> list[Value]:
        """Runs `body(i, *carried)` for each `i` of the range. It returns what the next turn carries."""
        enter = None
        if isinstance(start, int) and isinstance(stop, int):
            if stop - start <= step:
                return list(carried if stop <= start else body(start, *carried) or ())
        else:
            enter = self.index(start) < stop

        def turn(position: Value, *values: Value) -> tuple[Value, Values]:
            updated = body(position, *values) or ()
            following = position + step
            return following < stop, (following, *updated)

        return self.repeat(enter, turn, (self.index(start), *carried))[1:]

    def when(self, test: Value | bool, body: Callable[[], Values | None], otherwise: Values = ()) -> list[Value]:
        """What `body` returns if the test holds. Else it does not run, and the values are `otherwise`."""
        if isinstance(test, bool):
            return list((body() or ()) if test else otherwise)
        inside, after = Block(), Block(arg_types=[value.ssa.type for value in otherwise])
        self._branch(test, inside, (), after, otherwise)
        self._open(inside, ())
        self._branch(None, after, body() or (), after, ())
        return self._open(after, otherwise)


@cache
def _named(key: str, text: str) -> dict[str, Attribute]:
    return {key: StringAttr(text)}


@cache
def _intrinsic(name: str, count: int) -> dict[str, Attribute]:
    return _named("intrin", name) | {"operandSegmentSizes": DenseArrayBase.from_list(builtin.i32, [count, 0])}
