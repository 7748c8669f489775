"""Flattens a function's steps into basic blocks of LLVM instructions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fxdnn.dialects.native.builder import INTRINSICS, LINE, Function, Scope, Step, Value, Values, bits

# The instruction for integers, and that for floats.
_OPCODES: dict[str, tuple[str, ...]] = {
    **{name: (name, f"f{name}") for name in ("add", "sub", "mul")},
    **{name: (name,) for name in ("and", "or", "xor", "shl")},
    **{name: (f"icmp s{name}", f"fcmp o{name}") for name in ("lt", "le", "gt", "ge")},
    **{"div": ("udiv", "fdiv"), "mod": ("urem",), "shr": ("ashr",), "neg": ("", "fneg")},
    **{"eq": ("icmp eq", "fcmp oeq"), "ne": ("icmp ne", "fcmp une"), "below": ("icmp ult",)},
    **{name: (name, name) for name in ("select", "bitcast")},
    **{name: (f"{name}element",) * 2 for name in ("extract", "insert")},
}


class Instruction(NamedTuple):
    opcode: str
    operands: Values
    result: Value | None = None
    detail: Any = None
    """A callee's name, an alignment, a shuffle's picks, the kind that an offset counts, or a branch's edges."""


@dataclass(eq=False)
class BasicBlock:
    arguments: Values = ()
    instructions: list[Instruction] = field(default_factory=list)


Edge = tuple[BasicBlock, Values]


class FlatFunction(NamedTuple):
    name: str
    returns: Value | None
    """A value of the type that it returns."""
    blocks: Sequence[BasicBlock]


def _cast(source: Value, result: Value, unsigned: bool) -> str:
    wider = bits(result.kind) > bits(source.kind)
    if source.is_float != result.is_float:
        return "fptosi" if source.is_float else "sitofp"
    if source.is_float:
        return "fpext" if wider else "fptrunc"
    return "trunc" if not wider else "zext" if unsigned else "sext"


class _Flattener:
    def __init__(self, function: Function) -> None:
        self._function = function
        self.blocks = [BasicBlock(function.parameters)]

    def add(self, opcode: str, operands: Values, result: Value | None = None, detail: Any = None) -> Any:
        self.blocks[-1].instructions.append(Instruction(opcode, operands, result, detail))
        return result

    def _branch(self, test: Value | None, *edges: Edge) -> None:
        """To the first edge if the test holds or there is none, and else to the second."""
        self.add("br", () if test is None else (test,), None, edges[:1] if test is None else edges)

    def _less(self, a: Value, b: Value) -> Value:
        return self.add("icmp slt", (a, b), Value(self._function, "i1"))

    def run(self, scope: Scope, block: BasicBlock | None = None) -> Values:
        if block is not None:
            self.blocks.append(block)
        for step in scope.steps:
            name, operands, result = step[:3]
            if name == "add" and result.kind == "ptr":
                self.add("getelementptr", operands, result, "i8")
            elif name in _OPCODES:
                self.add(_OPCODES[name][operands[0].is_float], operands, result)
            elif name in INTRINSICS:
                self.add("call", operands, result, f"llvm.{INTRINSICS[name]}.{result.suffix}")
            elif step.scopes:
                after = BasicBlock(result)
                {"for": self._for, "if": self._if, "while": self._while}[name](step, after)
                self.blocks.append(after)
            else:
                self._other(step)
        return scope.results

    def _other(self, step: Step) -> None:
        (first, *rest), result, constant = step.arguments, step.result, self._function.constant
        match step.name:
            case "load":
                self.add("load", (first,), result, bits(result.kind) // 8)
            case "store":
                self.add("store", (rest[0], first), None, bits(rest[0].kind) // 8)
            case "cast":
                self.add(_cast(first, result, *rest), (first,), result)
            case "splat":
                operands: Values = (constant(0, result.kind, result.lanes), first, constant(0, "i64"))
                one = self.add("insertelement", operands, Value(self._function, result.kind, result.lanes))
                self.add("shufflevector", (one, one), result, (0,) * result.lanes)
            case "shuffle":
                self.add("shufflevector", (first, first if rest[1] is None else rest[1]), result, rest[0])
            case "any":
                self.add("call", (first,), result, f"llvm.vector.reduce.or.{first.suffix}")
            case "prefetch":
                read, second_level, data = (constant(n, "i32") for n in (0, 2, 1))
                for line in range(rest[0]):
                    operands = (first, constant(line * LINE, "i64"))
                    address = self.add("getelementptr", operands, Value(first.function, "ptr"), "i8") if line else first
                    self.add("call", (address, read, second_level, data), None, "llvm.prefetch.p0")
            case "call" if isinstance(first, str):
                self.add("call", rest, result, first)
            case "call":
                self.add("call", step.arguments, result)
            case name:
                raise TypeError(f"nothing expands vec.{name}")

    def _for(self, step: Step, after: BasicBlock) -> None:
        (start, stop, stride, *carried), (body,) = step.arguments, step.scopes
        inside, position = BasicBlock(body.arguments), body.arguments[0]
        always = start.number is not None and stop.number is not None and start.number < stop.number
        self._branch(None if always else self._less(start, stop), (inside, (start, *carried)), (after, carried))
        updated = self.run(body, inside)
        following = self.add("add", (position, stride), Value(self._function, position.kind))
        self._branch(self._less(following, stop), (inside, (following, *updated)), (after, updated))

    def _if(self, step: Step, after: BasicBlock) -> None:
        (then, otherwise), yes, no = step.scopes, BasicBlock(), BasicBlock()
        self._branch(step.arguments[0], (yes, ()), (no, ()) if otherwise.steps else (after, otherwise.results))
        self._branch(None, (after, self.run(then, yes)))
        if otherwise.steps:
            self._branch(None, (after, self.run(otherwise, no)))

    def _while(self, step: Step, after: BasicBlock) -> None:
        first, second = step.scopes
        head, rest = BasicBlock(first.arguments), BasicBlock(second.arguments)
        self._branch(None, (head, step.arguments))
        again, *passed = self.run(first, head)
        only_repeats = not second.steps and list(second.results) == list(second.arguments)
        self._branch(again, (head if only_repeats else rest, passed), (after, passed))
        if not only_repeats:
            self._branch(None, (head, self.run(second, rest)))


def flattened(*functions: Function) -> list[FlatFunction]:
    """The functions, each after its helpers."""
    result = []
    for function in functions:
        flattener = _Flattener(function)
        flattener.run(function.prologue)
        returned = flattener.run(function.body)
        flattener.add("ret", returned)
        result += flattened(*function.helpers)
        result.append(FlatFunction(function.name, returned[0] if returned else None, flattener.blocks))
    return result


def external_calls(functions: Sequence[FlatFunction]) -> dict[str, Instruction]:
    """For each function that is called but not defined, one of its calls."""
    defined = {function.name for function in functions}
    calls = (i for f in functions for block in f.blocks for i in block.instructions if i.opcode == "call")
    return {call.detail: call for call in calls if call.detail is not None and call.detail not in defined}
