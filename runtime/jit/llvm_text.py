"""Writes a native kernel as LLVM's own assembly.

xDSL's exporter knows neither `kernel.instruction` nor vectors of addresses, and takes longer than LLVM itself.
Optional flags such as `nsw` are left out, which is always valid.
"""

import struct
from collections import defaultdict
from functools import cache
from typing import Any

from xdsl.dialects import llvm
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, IntegerType, VectorType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from fxdnn.dialects import kernel
from fxdnn.dialects.support.errors import FxdnnError

_NAMED_TYPES = {"f16": "half", "f32": "float", "f64": "double", "llvm.ptr": "ptr", "llvm.void": "void"}
_BINARY = {"add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "and", "or", "xor", "shl", "lshr", "ashr"}
_BINARY |= {"fadd", "fsub", "fmul", "fdiv"}
_CASTS = {"trunc", "zext", "sext", "fpext", "fptrunc", "sitofp", "fptosi", "bitcast"}
_PLAIN = {"fneg", "select", "insertelement", "extractelement"}


@cache
def _type(type: Attribute) -> str:
    if isinstance(type, VectorType) and len(shape := type.get_shape()) == 1:
        return f"<{shape[0]} x {_type(type.element_type)}>"
    if isinstance(type, IntegerType):
        return f"i{type.bitwidth}"
    if type.name not in _NAMED_TYPES:
        raise FxdnnError(f"a native kernel cannot use the type {type}")
    return _NAMED_TYPES[type.name]


def _number(number: float) -> str:
    return "0x" + struct.pack(">d", number).hex() if isinstance(number, float) else str(int(number))


def _constant(value: Any) -> str:
    if not isinstance(value, DenseIntOrFPElementsAttr):
        return _number(value.value.data)
    element = _type(value.get_element_type())
    numbers = [f"{element} {_number(number)}" for number in value.get_values()]
    return f"splat ({numbers[0]})" if len(set(numbers)) == 1 else f"<{', '.join(numbers)}>"


class _FunctionWriter:
    def __init__(self, function: llvm.FuncOp, declarations: dict[str, str]) -> None:
        self._function, self._declarations = function, declarations
        self._labels = {block: f"b{number}" for number, block in enumerate(function.body.blocks)}
        self._names: dict[SSAValue, str] = {}
        self._types: dict[SSAValue, str] = {}
        self._incoming: dict[SSAValue, list[str]] = defaultdict(list)
        for block in self._labels:
            for value in (*block.args, *(result for op in block.ops for result in op.results)):
                self._types[value] = _type(value.type)
                if value.owner.__class__ is llvm.ConstantOp:
                    self._names[value] = _constant(value.owner.value)
                elif value.owner.__class__ is llvm.AddressOfOp:
                    self._names[value] = f'@"{value.owner.global_name.string_value()}"'
                else:
                    self._names[value] = f"%v{len(self._names)}"

    def _typed(self, values: Any) -> str:
        return ", ".join(f"{self._types[value]} {self._names[value]}" for value in values)

    def _jump(self, op: Operation, target: Block, values: Any) -> str:
        assert op.parent is not None
        for arg, value in zip(target.args, values, strict=True):
            self._incoming[arg].append(f"[{self._names[value]}, %{self._labels[op.parent]}]")
        return f"label %{self._labels[target]}"

    def _instruction(self, op: Any) -> str | None:
        opcode = op.opcode.data if op.name == kernel.InstructionOp.name else op.name.removeprefix("llvm.")
        operands = tuple(op.operands)
        result = self._types[op.results[0]] if op.results else "void"
        if opcode == "icmp":
            opcode = f"icmp {llvm.ICmpPredicateFlag.from_int(op.predicate.value.data).value}"
        if opcode in _BINARY or opcode.startswith(("icmp ", "fcmp ")):
            return f"{opcode} {self._typed(operands[:1])}, {self._names[operands[1]]}"
        typed = self._typed(operands)
        if opcode in _CASTS:
            return f"{opcode} {typed} to {result}"
        if opcode in _PLAIN:
            return f"{opcode} {typed}"
        match opcode:
            case "mlir.constant" | "mlir.addressof":
                return None
            case "getelementptr" if isinstance(op, kernel.InstructionOp):
                return f"getelementptr i8, {typed}"
            case "getelementptr" if len(op.rawConstantIndices) == len(operands) - 1 == 1:
                return f"getelementptr {_type(op.elem_type)}, {typed}"
            case "load" | "store":
                alignment = f", align {op.alignment.value.data}" if op.alignment else ""
                return (f"load {result}, " if op.results else "store ") + typed + alignment
            case "shufflevector":
                picks = [f"i32 {pick}" for pick in op.mask.get_values()]
                return f"shufflevector {typed}, <{len(picks)} x i32> <{', '.join(picks)}>"
            case "call_intrinsic":
                name, types = op.intrin.data, ", ".join(self._types[operand] for operand in operands)
                self._declarations[name] = f'declare {result} @"{name}"({types})'
                return f'call {result} @"{name}"({typed})'
            case "call" if op.callee is not None:
                return f'call {result} @"{op.callee.string_value()}"({typed})'
            case "br":
                return f"br {self._jump(op, op.successor, operands)}"
            case "cond_br":
                then = self._jump(op, op.then_block, op.then_arguments)
                return f"br {self._typed(operands[:1])}, {then}, {self._jump(op, op.else_block, op.else_arguments)}"
            case "return":
                return f"ret {typed or 'void'}"
        raise FxdnnError(f"a native kernel cannot use {op.name} in this form")

    def write(self) -> str:
        function = self._function
        head = f'{_type(function.function_type.output)} @"{function.sym_name.data}"'
        if not self._labels:
            return f"declare {head}({', '.join(map(_type, function.function_type.inputs))})"
        entry = function.body.blocks[0]
        bodies = {block: [(op, self._instruction(op)) for op in block.ops] for block in self._labels}
        lines = [f"define {head}({self._typed(entry.args)}) nounwind {{"]
        for block, label in self._labels.items():
            lines.append(f"{label}:")
            for arg in () if block is entry else block.args:
                lines.append(f"  {self._names[arg]} = phi {self._types[arg]} {', '.join(self._incoming[arg])}")
            for op, text in bodies[block]:
                if text is not None:
                    lines.append(f"  {self._names[op.results[0]]} = {text}" if op.results else f"  {text}")
        return "\n".join([*lines, "}"])


def llvm_assembly(definition: kernel.NativeOp) -> str:
    declarations: dict[str, str] = {}
    functions = [_FunctionWriter(op, declarations).write() for op in definition.body.ops if isinstance(op, llvm.FuncOp)]
    return "\n".join([*functions, *declarations.values()])
