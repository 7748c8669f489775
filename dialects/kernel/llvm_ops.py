"""Converts basic blocks to functions of the `llvm` dialect, and back.

On the way back, optional flags such as `nsw` are left out, which is always valid.
"""

import struct
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from xdsl.dialects import builtin, llvm
from xdsl.dialects.builtin import DenseArrayBase, DenseIntOrFPElementsAttr, IntegerAttr, VectorType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from fxdnn.dialects.kernel.llvm_vectors import allow_vectors
from fxdnn.dialects.kernel.ops import ExtractElementOp, FloatToIntegerOp, InstructionOp
from fxdnn.dialects.native.assembly import BINARY, CASTS
from fxdnn.dialects.native.basic_blocks import BasicBlock, FlatFunction, Instruction, external_calls
from fxdnn.dialects.native.builder import Function, Value, bits
from fxdnn.dialects.support.errors import FxdnnError

allow_vectors()

_OPS: dict[str, Any] = {op.name.removeprefix("llvm."): op for op in llvm.LLVM.operations}
_OPS |= {"extractelement": ExtractElementOp, "fptosi": FloatToIntegerOp}
_PREDICATES: dict[str, Any] = {"icmp": llvm.ICmpPredicateFlag, "fcmp": llvm.FCmpPredicateFlag}
_NAMED: dict[str, Any] = {"f16": builtin.f16, "f32": builtin.f32, "f64": builtin.f64, "ptr": llvm.LLVMPointerType()}
_EXTERNAL = llvm.LinkageAttr("external")
_NO_FLAGS = IntegerAttr(0, 32)


@cache
def _llvm_type(kind: str, lanes: int = 1) -> Any:
    element = _NAMED.get(kind) or builtin.IntegerType(bits(kind))
    return element if lanes == 1 else VectorType(element, [lanes])


def _type(value: Value | None) -> Any:
    return None if value is None else _llvm_type(value.kind, value.lanes)


def _literal(value: Value) -> list[Operation]:
    """Ops of which the last makes the value."""
    numbers: Any = value.literal
    if isinstance(numbers, str):
        return [llvm.AddressOfOp(numbers, llvm.LLVMPointerType())]
    attribute: Attribute
    if value.lanes == 1:
        attribute = (builtin.FloatAttr if value.is_float else IntegerAttr)(numbers[0], _type(value))
    elif value.is_float and not all(abs(n) < 1e6 for n in numbers):
        # xDSL may print these in hexadecimal, which in a vector it reads back as another number.
        real, whole = ("f", "i") if value.kind == "f32" else ("d", "q")
        words = [struct.unpack(whole, struct.pack(real, n))[0] for n in numbers]
        (integers,) = _literal(value.function.constant(words, f"i{bits(value.kind)}", value.lanes))
        return [integers, llvm.BitcastOp.create(operands=integers.results, result_types=[_type(value)])]
    else:
        attribute = DenseIntOrFPElementsAttr.from_list(_type(value), numbers)
    return [llvm.ConstantOp.create(result_types=[_type(value)], properties={"value": attribute})]


def _op(instruction: Instruction, operands: list[SSAValue]) -> Operation:
    opcode, _, result, detail = instruction
    types, properties = [] if result is None else [_type(result)], dict[str, Attribute]()
    match opcode.split():
        case ["ret"]:
            return llvm.ReturnOp(*operands)
        case ["call"] if detail.startswith("llvm."):
            return llvm.CallIntrinsicOp(detail, operands, types)
        case ["call"]:
            return llvm.CallOp(detail, *operands, return_type=_type(result))
        case [comparison, predicate]:
            opcode, properties["predicate"] = comparison, IntegerAttr(_PREDICATES[comparison](predicate).to_int(), 64)
        case ["load" | "store"]:
            properties = {"alignment": IntegerAttr(detail, 64), "ordering": IntegerAttr(0, 64)}
        case ["shufflevector"]:
            properties["mask"] = DenseArrayBase.from_list(builtin.i32, detail)
        case ["getelementptr"]:
            indices = DenseArrayBase.from_list(builtin.i32, [llvm.GEP_USE_SSA_VAL])
            properties = {"rawConstantIndices": indices, "elem_type": _llvm_type(detail), "noWrapFlags": _NO_FLAGS}
        case _ if issubclass(_OPS[opcode], llvm.ArithmeticBinOpOverflow):
            properties["overflowFlags"] = _NO_FLAGS
    return _OPS[opcode].create(operands=operands, result_types=types, properties=properties)


def _function_op(function: FlatFunction) -> llvm.FuncOp:
    blocks = {block: Block(arg_types=map(_type, block.arguments)) for block in function.blocks}
    values: dict[Value, SSAValue] = {
        value: arg for ours, block in blocks.items() for value, arg in zip(ours.arguments, block.args, strict=True)
    }
    entry, literals = blocks[function.blocks[0]], list[Operation]()

    def operand(value: Value) -> SSAValue:
        if value not in values:
            literals.extend(_literal(value))
            values[value] = literals[-1].results[0]
        return values[value]

    for ours, block in blocks.items():
        for instruction in ours.instructions:
            operands = list(map(operand, instruction.operands))
            if instruction.opcode == "br":
                (to, passed), *other = [(blocks[to], list(map(operand, passed))) for to, passed in instruction.detail]
                block.add_op(llvm.CondBrOp(operands[0], to, passed, *other[0]) if other else llvm.BrOp(to, *passed))
                continue
            block.add_op(op := _op(instruction, operands))
            if instruction.result is not None:
                values[instruction.result] = op.results[0]
    entry.insert_ops_before(literals, next(iter(entry.ops)))
    type = llvm.LLVMFunctionType(entry.arg_types, _type(function.returns))
    return llvm.FuncOp(function.name, type, _EXTERNAL, body=Region(list(blocks.values())))


def to_ops(functions: Sequence[FlatFunction]) -> list[Operation]:
    declarations = [
        llvm.FuncOp(name, llvm.LLVMFunctionType(list(map(_type, call.operands)), _type(call.result)), _EXTERNAL)
        for name, call in external_calls(functions).items()
        if not name.startswith("llvm.")
    ]
    return [*declarations, *map(_function_op, functions)]


def _value(owner: Function, type: Attribute) -> Value:
    element, shape = (type.element_type, type.get_shape()) if isinstance(type, VectorType) else (type, (1,))
    kind = f"i{element.bitwidth}" if isinstance(element, builtin.IntegerType) else element.name.removeprefix("llvm.")
    if len(shape) != 1 or not (kind in _NAMED or isinstance(element, builtin.IntegerType)):
        raise FxdnnError(f"a native kernel cannot use the type {type}")
    return Value(owner, kind, shape[0])


def _instruction(op: Any, values: dict[SSAValue, Value], blocks: dict[Block, BasicBlock]) -> Instruction:
    def edge(target: Block, passed: Iterable[SSAValue]) -> Any:
        return blocks[target], [values[value] for value in passed]

    opcode = op.opcode.data if isinstance(op, InstructionOp) else op.name.removeprefix("llvm.")
    operands = [values[value] for value in op.operands]
    detail: Any = None
    match opcode:
        case "icmp" | "fcmp":
            opcode += " " + _PREDICATES[opcode].from_int(op.predicate.value.data).value.lstrip("_")
        case _ if isinstance(op, InstructionOp):
            detail = "i8"
        case "getelementptr" if (
            len(op.rawConstantIndices) == len(operands) - 1 == 1
            and (element := _value(operands[0].function, op.elem_type)).lanes == 1
        ):
            detail = element.kind
        case "load" | "store":
            detail = op.alignment.value.data if op.alignment else None
        case "shufflevector":
            detail = op.mask.get_values()
        case "call_intrinsic":
            opcode, detail = "call", op.intrin.data
        case "call" if op.callee is not None:
            detail = op.callee.string_value()
        case "br":
            operands, detail = [], [edge(op.successor, op.operands)]
        case "cond_br":
            edges = [edge(op.then_block, op.then_arguments), edge(op.else_block, op.else_arguments)]
            return Instruction("br", operands[:1], None, edges)
        case "return":
            opcode = "ret"
        case _ if opcode not in BINARY | CASTS | {"fneg", "select", "insertelement", "extractelement"}:
            raise FxdnnError(f"a native kernel cannot use {op.name} in this form")
    return Instruction(opcode, operands, values[op.results[0]] if op.results else None, detail)


def _flat_function(function: llvm.FuncOp) -> FlatFunction:
    owner, values = Function(function.sym_name.data, ()), dict[SSAValue, Value]()
    for block in function.body.blocks:
        for value in (*block.args, *(result for op in block.ops for result in op.results)):
            values[value] = _value(owner, value.type)
            if isinstance(value.owner, llvm.AddressOfOp):
                values[value].literal = value.owner.global_name.string_value()
            elif isinstance(value.owner, llvm.ConstantOp):
                given: Any = value.owner.value
                dense = isinstance(given, DenseIntOrFPElementsAttr)
                values[value].literal = tuple(given.get_values()) if dense else (given.value.data,)
    blocks = {block: BasicBlock([values[arg] for arg in block.args]) for block in function.body.blocks}
    for block, ours in blocks.items():
        ops = (op for op in block.ops if not isinstance(op, llvm.ConstantOp | llvm.AddressOfOp))
        ours.instructions = [_instruction(op, values, blocks) for op in ops]
    output = function.function_type.output
    returns = None if isinstance(output, llvm.LLVMVoidType) else _value(owner, output)
    return FlatFunction(owner.name, returns, list(blocks.values()))


def from_ops(ops: Iterable[Operation]) -> list[FlatFunction]:
    return [_flat_function(op) for op in ops if isinstance(op, llvm.FuncOp) and op.body.blocks]
