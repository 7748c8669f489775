"""Writes scalar code, which is recorded as steps on `native.builder`'s `Value`s, in `arith`, `math` and `scf`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from xdsl.dialects import arith, builtin, linalg, scf, tensor
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from fxdnn.dialects.native.builder import EXPANSIONS, Function, Scope, Step, Type, Value, bits
from fxdnn.dialects.native.dtypes import REGISTER
from fxdnn.dialects.support.types import FLOATS
from fxdnn.dialects.support.while_loops import mend_while_loops
from fxdnn.lowering.to_linalg.functions import OPS, Unsupported, code_of

mend_while_loops()

INDEX = builtin.IndexType()
# The op for integers, and that for floats.
_STEPS: dict[str, tuple[str, str]] = {
    **{name: (f"arith.{name}i", f"arith.{name}f") for name in ("add", "sub", "mul")},
    **{name: (f"arith.{name}i", "") for name in ("and", "or", "xor", "shl")},
    **{name: (f"arith.{name}si", "") for name in ("shr", "min", "max")},
    **{name: ("", f"math.{name}") for name in ("sqrt", "floor", "ceil", "sin", "cos", "copysign", "fma")},
    **dict.fromkeys(("round", "rint"), ("", "math.roundeven")),
    **{"div": ("arith.divui", "arith.divf"), "mod": ("arith.remui", "")},
    **{"neg": ("", "arith.negf"), "abs": ("", "math.absf")},
    **{name: (f"arith.{name}",) * 2 for name in ("select", "bitcast")},
}
_PREDICATES = {name: (f"s{name}", f"o{name}") for name in ("lt", "le", "gt", "ge")}
_PREDICATES |= {"eq": ("eq", "oeq"), "ne": ("ne", "une"), "below": ("ult", "")}


@cache
def element_type(dtype: str) -> Any:
    """Of a dtype, or of a `Value`'s kind. MLIR's integers have no sign."""
    if dtype in FLOATS:
        return getattr(builtin, dtype)
    if dtype not in (*REGISTER, "i1"):
        raise Unsupported(f"it has the dtype {dtype}")
    return builtin.i1 if dtype == "bool" else builtin.IntegerType(bits(dtype.removeprefix("u")))


def rounded(value: Value, dtype: str) -> Value:
    """The value as a tensor of that dtype would hold it."""
    return value if value.kind == dtype else value.function.pure("round_to", (value, dtype), REGISTER[dtype])


class Scalars:
    """Adds ops to the current block. What depends on the function's arguments alone goes in its `prologue`."""

    def __init__(self) -> None:
        self.prologue = self.block = Block()
        self.location: builtin.LocationAttr = builtin.UnknownLoc()
        self.code = Function("body", ())
        self.code.expands = False  # Code that is built on `exp` then gets `math.exp`, and not our polynomial.
        self._values: dict[Value, SSAValue] = {}
        self._constants: dict[tuple[str, Attribute], SSAValue] = {}

    def add(self, op: Operation) -> Any:
        """Returns the op's first result, if it has one."""
        op.location = self.location
        self.block.add_op(op)
        return op.results[0] if op.results else None

    @contextmanager
    def inside(self, block: Block) -> Iterator[Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    def apply(self, name: str, *operands: SSAValue, type: Attribute | None = None) -> SSAValue:
        return self.add(OPS[name].create(operands=operands, result_types=[type or operands[-1].type]))

    def constant(self, number: Any, type: Any) -> SSAValue:
        if (key := (repr(number), type)) not in self._constants:
            kind = builtin.FloatAttr if isinstance(type, builtin.AnyFloat) else builtin.IntegerAttr
            with self.inside(self.prologue):
                self._constants[key] = self.add(arith.ConstantOp(kind(number, type)))
        return self._constants[key]

    def cast(self, value: SSAValue, source: str, target: str) -> SSAValue:
        """Converts between dtypes or kinds, as PyTorch does. One of them must be a register's."""
        if (goal := element_type(target)) == value.type:
            return value
        unsigned = source in ("bool", "ui8")
        if target == "bool":
            compare = (arith.CmpfOp, "une") if source in FLOATS else (arith.CmpiOp, "ne")
            return self.add(compare[0](value, self.constant(0.0 if source in FLOATS else 0, value.type), compare[1]))
        widens = goal.bitwidth > element_type(source).bitwidth
        if source in FLOATS and target in FLOATS:
            name = "extf" if widens else "truncf"
        elif source in FLOATS:
            if goal.bitwidth < 32:  # What does not fit wraps around.
                return self.cast(self.cast(value, source, "i32"), "i32", target)
            name = "fptosi"
        elif target in FLOATS:
            name = "uitofp" if unsigned else "sitofp"
        else:
            name = "trunci" if not widens else "extui" if unsigned else "extsi"
        return self.apply(f"arith.{name}", value, type=goal)

    def stored(self, value: Value, dtype: str) -> SSAValue:
        """A finished value as an element of a tensor."""
        return self.cast(self._value(value), "bool" if value.kind == "i1" else value.kind, dtype)

    def captured(self, value: SSAValue, kind: str) -> Value:
        """A scalar from outside, for use in a body."""
        self._values[inner := Value(self.code, kind)] = value
        return inner

    def position(self, loop: int) -> Value:
        """In the body of a `linalg.generic`, the index of one of its loops."""
        return self.code.pure("position", (loop,), "i64")

    def evaluate(
        self, body: Callable[..., Value], elements: Sequence[SSAValue], dtypes: Sequence[str], dtype: str
    ) -> SSAValue:
        """Writes out `body` on elements of those dtypes. It gets f16 and bf16 as f32, and small integers as i32."""
        scope = self.code.scope(lambda *values: [body(*values)], [Type(REGISTER[each]) for each in dtypes])
        self._run(scope, [self.cast(v, each, REGISTER[each]) for v, each in zip(elements, dtypes, strict=True)])
        return self.stored(scope.results[0], dtype)

    def _value(self, value: Value) -> SSAValue:
        return self._values[value] if value.number is None else self.constant(value.number, element_type(value.kind))

    def _run(self, scope: Scope, arguments: Sequence[SSAValue]) -> list[SSAValue]:
        self._values.update(zip(scope.arguments, arguments, strict=True))
        for step in scope.steps:
            if step.scopes:
                self.add(op := self._control_flow(step))
                self._values.update(zip(step.result, op.results, strict=True))
            else:
                self._values[step.result] = self._step(step)
        return list(map(self._value, scope.results))

    def _step(self, step: Step) -> SSAValue:
        name, (first, *rest), result = step[:3]
        operands = [self._value(value) for value in step.arguments if isinstance(value, Value)]
        match name:
            case "position":
                return self.apply("arith.index_cast", self.add(linalg.ops.IndexOp(first)), type=builtin.i64)
            case "element":
                indices = [self.apply("arith.index_cast", index, type=INDEX) for index in operands]
                element = self.add(tensor.ExtractOp(first, indices, element_type(rest[0])))
                return self.cast(element, rest[0], result.kind)
            case "pointwise":
                code = code_of(first, "bool" if rest[0][0].kind == "i1" else rest[0][0].kind)
                return self._run(self.code.scope(lambda: [code(*rest[0])]), ())[0]
            case _ if name in EXPANSIONS:
                return self._run(self.code.scope(lambda: [EXPANSIONS[name](self.code, result.type, first, *rest)]), ())[
                    0
                ]
            case "round_to":
                return self.cast(self.stored(first, rest[0]), rest[0], result.kind)
            case "cast" if result.kind == "i1" or not rest[0]:
                return self.cast(operands[0], first.kind, result.kind)
            case "cast":
                return self.apply("arith.extui", *operands, type=element_type(result.kind))
            case _ if name in _PREDICATES:
                compare: Any = arith.CmpfOp if first.is_float else arith.CmpiOp
                return self.add(compare(*operands, _PREDICATES[name][first.is_float]))
        name = _STEPS[name][first.is_float] if name in _STEPS else name
        if name not in OPS:
            raise Unsupported(f"its code uses vec.{step.name}")
        return self.apply(name, *operands, type=element_type(result.kind))

    def _region(self, scope: Scope, end: Callable[..., Operation] = scf.YieldOp) -> Region:
        with self.inside(Block(arg_types=[element_type(value.kind) for value in scope.arguments])) as block:
            self.add(end(*self._run(scope, block.args)))
        return Region(block)

    def _control_flow(self, step: Step) -> Operation:
        operands, types = list(map(self._value, step.arguments)), [element_type(v.kind) for v in step.result]
        match step.name:
            case "if":
                return scf.IfOp(operands[0], types, self._region(step.scopes[0]), self._region(step.scopes[1]))
            case "for":
                return scf.ForOp(operands[0], operands[1], operands[2], operands[3:], self._region(step.scopes[0]))
            case "while":
                before, after = step.scopes
                return scf.WhileOp(operands, types, self._region(before, scf.ConditionOp), self._region(after))
        raise Unsupported(f"its code uses vec.{step.name}")
