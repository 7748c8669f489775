"""Spells basic blocks as LLVM's own assembly.

xDSL's exporter lacks some instructions and vectors of addresses, and takes longer than LLVM itself.
"""

import struct
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from fxdnn.dialects.native.basic_blocks import BasicBlock, FlatFunction, Instruction, external_calls
from fxdnn.dialects.native.builder import Value, Values

BINARY = {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "and", "or", "xor", "shl", "lshr", "ashr"}
BINARY |= {"fadd", "fsub", "fmul", "fdiv"}
CASTS = {"trunc", "zext", "sext", "fpext", "fptrunc", "sitofp", "fptosi", "bitcast"}
_FLOATS = {"f16": "half", "f32": "float", "f64": "double"}


@cache
def _spelled(kind: str, lanes: int = 1) -> str:
    element = _FLOATS.get(kind, kind)
    return element if lanes == 1 else f"<{lanes} x {element}>"


def _type(value: Value | None) -> str:
    return "void" if value is None else _spelled(value.kind, value.lanes)


def _literal(value: Value) -> str:
    if not isinstance(value.literal, tuple):
        return f'@"{value.literal}"'
    numbers = ["0x" + struct.pack(">d", n).hex() if value.is_float else str(int(n)) for n in value.literal]
    if value.lanes == 1:
        return numbers[0]
    typed = [f"{_spelled(value.kind)} {number}" for number in numbers]
    return f"splat ({typed[0]})" if len(set(typed)) == 1 else f"<{', '.join(typed)}>"


class _Names(dict[Value, str]):
    def __missing__(self, value: Value) -> str:
        name = self[value] = f"%v{len(self)}" if value.literal is None else _literal(value)
        return name


class _Writer:
    def __init__(self, function: FlatFunction) -> None:
        self._function, self._names = function, _Names()
        self._labels = {block: f"b{number}" for number, block in enumerate(function.blocks)}
        self._incoming: dict[Value, list[str]] = defaultdict(list)

    def _typed(self, values: Values) -> str:
        return ", ".join([f"{_spelled(value.kind, value.lanes)} {self._names[value]}" for value in values])

    def _instruction(self, instruction: Instruction, block: BasicBlock) -> str:
        opcode, operands, result, detail = instruction
        if opcode in BINARY or opcode[1:4] == "cmp":
            return f"{opcode} {self._typed(operands[:1])}, {self._names[operands[1]]}"
        typed = self._typed(operands)
        match opcode:
            case "call" if detail is None:
                return f"call {_type(result)} {self._names[operands[0]]}({self._typed(operands[1:])})"
            case "call":
                return f'call {_type(result)} @"{detail}"({typed})'
            case "getelementptr":
                return f"getelementptr {_spelled(detail)}, {typed}"
            case "load" | "store":
                alignment = f", align {detail}" if detail else ""
                return ("store " if result is None else f"load {_type(result)}, ") + typed + alignment
            case "shufflevector":
                return f"shufflevector {typed}, <{len(detail)} x i32> <{', '.join(f'i32 {pick}' for pick in detail)}>"
            case "br":
                for target, values in detail:
                    for argument, value in zip(target.arguments, values, strict=True):
                        self._incoming[argument].append(f"[{self._names[value]}, %{self._labels[block]}]")
                return "br " + ", ".join([typed] * bool(typed) + [f"label %{self._labels[to]}" for to, _ in detail])
            case "ret":
                return f"ret {typed or 'void'}"
        return f"{opcode} {typed} to {_type(result)}" if opcode in CASTS else f"{opcode} {typed}"

    def _line(self, instruction: Instruction, block: BasicBlock) -> str:
        text = self._instruction(instruction, block)
        return f"  {text}" if instruction.result is None else f"  {self._names[instruction.result]} = {text}"

    def write(self) -> str:
        name, returns, blocks = self._function
        lines = [f'define {_type(returns)} @"{name}"({self._typed(blocks[0].arguments)}) nounwind {{']
        bodies = [[self._line(instruction, block) for instruction in block.instructions] for block in blocks]
        for block, body in zip(blocks, bodies, strict=True):
            lines.append(f"{self._labels[block]}:")
            for value in () if block is blocks[0] else block.arguments:
                lines.append(f"  {self._names[value]} = phi {_type(value)} {', '.join(self._incoming[value])}")
            lines += body
        return "\n".join([*lines, "}"])


def assembly(functions: Sequence[FlatFunction]) -> str:
    declarations = [
        f'declare {_type(call.result)} @"{name}"({", ".join(map(_type, call.operands))})'
        for name, call in external_calls(functions).items()
    ]
    return "\n".join([*(_Writer(function).write() for function in functions), *declarations])
