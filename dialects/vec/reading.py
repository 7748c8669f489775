"""Turns the ops of a `vec.kernel` back into steps, and checks them on the way.

That is its verifier and, with a function that expands the steps, its way to LLVM code.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

from fxdnn.dialects.native.builder import ELEMENTWISE, Scope, Type, Value, Values
from fxdnn.dialects.support.base import require, signature
from fxdnn.dialects.support.blocks import MisplacedOp
from fxdnn.dialects.support.literals import Term, map_leaves
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.vec.ops import ADDRESS, I1, I64, MASK, MOST_LANES, SMALL, ValueKind, VecOp, ir_type, value_type
from fxdnn.dialects.vec.syntax import PART

_TYPE_WORD = re.compile(r"(i(?:1|8|16|32|64)|f(?:16|32|64))(?:x([1-9]\d*))?")


def _has_type(item: Any, type: Type) -> bool:
    if not type.tile:
        return isinstance(item, Value) and item.type == type
    part = type._replace(tile=type.tile[1:])
    return isinstance(item, list | tuple) and len(item) == type.tile[0] and all(_has_type(i, part) for i in item)


def _tuples(item: Any) -> Any:
    return tuple(map(_tuples, item)) if isinstance(item, list) else item


class _Reader:
    def __init__(self, function: Any, tensors: Sequence[SSAValue]) -> None:
        self._function, self._tensors = function, tensors
        self._values: dict[SSAValue, Any] = {tensor: function.buffer(n) for n, tensor in enumerate(tensors)}

    def _as_value(self, item: Any) -> Any:
        return self._function.constant(item, "i1" if type(item) is bool else "i64") if isinstance(item, int) else item

    def _evaluate(self, item: Any) -> Any:
        if isinstance(item, SSAValue):
            if item not in self._values:
                name = f"%{item.name_hint}" if item.name_hint else "a value"
                raise VerifyException(f"uses {name} before its definition, or from outside its vec.parallel")
            return self._values[item]
        if isinstance(item, tuple):
            return tuple(map(self._evaluate, item))
        if isinstance(item, Expr):
            return self._function.symbolic(item, "i64")
        if not isinstance(item, Term):
            return item
        if item.name == "f64" and len(item.args) == 1 and isinstance(item.args[0], Expr):
            return self._function.symbolic(item.args[0], "f64")
        return self._apply(item.name, *map(self._evaluate, item.args))

    def _apply(self, name: str, *items: Any) -> Any:
        function = self._function
        if name == PART:
            part, *path = items
            for index in path:
                require(isinstance(part, tuple) and type(index) is int and 0 <= index < len(part), "no such part")
                part = part[index]
            return part
        require(items and all(isinstance(i, Value | int | float) for i in items), f"'{name}' takes values and numbers")
        if name == "spaced":
            fits = len(items) == 3 and ADDRESS.accepts(items[0]) and I64.accepts(items[1]) and SMALL.accepts(items[2])
            require(fits, "'spaced' takes an address, a distance and a count")
            return tuple(items[0].advanced(n * items[1]) for n in range(items[2]))
        if name == "select" or name in ELEMENTWISE:
            return self._arithmetic(name, [self._as_value(item) if type(item) is bool else item for item in items])
        word = _TYPE_WORD.fullmatch(name)
        if word is None or (lanes := int(word[2] or 1)) > MOST_LANES:
            raise VerifyException(f"'{name}' is neither a function nor a type")
        if isinstance(items[0], Value):
            require(len(items) == 1 and items[0].type == Type(word[1]), f"'{name}' broadcasts one {word[1]}")
            return items[0].splat(lanes)
        is_numbers = all(isinstance(item, int | float if name[0] == "f" else int) for item in items)
        require(is_numbers and len(items) in (1, lanes), f"'{name}' takes one such number, or one for each lane")
        return function.constant(items if len(items) > 1 else items[0], word[1], lanes)

    def _arithmetic(self, name: str, items: list[Any]) -> Value:
        count, kinds = ELEMENTWISE.get(name, (3, "ifp"))
        require(len(items) == count, f"'{name}' takes {count} argument(s)")
        operands = items[name == "select" :]
        kind = next((item.kind for item in operands if isinstance(item, Value)), "i64")
        require(kind[0] == "f" or not any(type(item) is float for item in operands), f"a float meets {kind}")
        if name == "add" and kind == "ptr":
            address, offset = items
            is_offset = type(offset) is int or offset.kind == "i64"
            require(is_offset and isinstance(address, Value), "an address comes first, and takes i64 offsets")
            return address.advanced(offset)
        require(kind[0] in kinds, f"'{name}' cannot take {kind}")
        if name == "select":
            require(MASK.accepts(items[0]), f"the mask must be {MASK.description}")
            return items[0].select(*operands)
        return self._function.elementwise(name, *items)

    def _bind(self, values: Sequence[SSAValue], items: Sequence[Any]) -> None:
        require(len(values) == len(items), f"has {len(items)} value(s), not {len(values)}")
        for value, item in zip(values, items, strict=True):
            if not _has_type(item, value_type(value.type)):
                given = f", but {ir_type(item.type)}" if isinstance(item, Value) else ""
                raise VerifyException(f"does not give {value.type}{given}")
            self._values[value] = _tuples(item)

    def _operands(self, op: Operation) -> list[Value]:
        values = [self._evaluate(operand) for operand in op.operands]
        require(all(isinstance(value, Value) for value in values), "cannot carry a whole tile")
        return values

    def run(self, block: Block, arguments: Values | None = None) -> Values:
        """Returns what the block yields."""
        if arguments is not None:
            self._bind(block.args, arguments)
        for op in block.ops:
            try:
                if isinstance(op, scf.YieldOp | scf.ConditionOp):
                    return self._operands(op)
                self._bind(op.results, self._vec(op) if isinstance(op, VecOp) else self._control(op))
            except MisplacedOp:
                raise
            except (VerifyException, TypeError, LookupError) as error:
                raise MisplacedOp(op, f"{op.name}: {error}") from error
        return ()

    def _scope(self, region: Region, given: Values, gives: Sequence[Type]) -> Scope:
        def body(*arguments: Value) -> Values:
            return self.run(region.block, arguments) if region.blocks else ()

        scope = self._function.scope(body, given)
        require([value.type for value in scope.results] == list(gives), "a region yields other types than it must")
        return scope

    def _control(self, op: Operation) -> Values:
        require(isinstance(op, scf.ForOp | scf.IfOp | scf.WhileOp), "cannot be in a vec.kernel")
        operands, types = self._operands(op), [value_type(type) for type in op.result_types]
        results = [Value(self._function, type.kind, type.lanes) for type in types]
        if isinstance(op, scf.ForOp):
            require(operands[2].number is None or operands[2].number > 0, "the step must be positive")
            require([value.type for value in operands[3:]] == types, "must give what it carries")
            scopes = [self._scope(op.body, [operands[0], *results], types)]
        elif isinstance(op, scf.WhileOp):
            first = self._scope(op.before_region, operands, [Type("i1"), *types])
            scopes = [first, self._scope(op.after_region, results, [value.type for value in operands])]
        else:
            scopes = [self._scope(region, (), types) for region in op.regions]
        return self._function.nest(op.name.removeprefix("scf."), tuple(operands), *scopes, like=results)

    def _parallel(self, op: VecOp) -> None:
        count, threaded = op.arguments

        def items(function: Any) -> Any:
            found = _Reader(function, ())._evaluate(count)
            require(I64.accepts(found), f"'count' must be {I64.description}")
            return found

        def work(function: Any, begin: Value, end: Value) -> None:
            _Reader(function, self._tensors).run(op.regions[0].block, (begin, end, function.scratch))

        require(I1.accepts(threaded := self._evaluate(threaded)), f"'threaded' must be {I1.description}")
        require(not any(inner.name == op.name for inner in op.regions[0].walk()), "cannot hold another")
        self._function.parallel(items, threaded, work)

    def _vec(self, op: VecOp) -> Sequence[Any]:
        name, function = op.name.removeprefix("vec."), self._function
        if name == "parallel":
            self._parallel(op)
            return ()
        items = list(self._evaluate(op.arguments))
        if name == "let":
            return [self._as_value(item) for item in items]
        if name == "select" or name in ELEMENTWISE:
            return [self._apply(name, *items)]
        for position, (key, param) in enumerate(signature(type(op)).items()):
            if isinstance(param.kind, ValueKind):
                items[position] = map_leaves(items[position], self._as_value)
            require(param.kind.accepts(items[position]), f"'{key}' must be {param.kind.description}")
        result = value_type(op.results[0].type) if op.results else None
        require(type(op).FITS(result, *items), "the arguments and the result do not go together")
        if name == "return":
            function.returning(*items)
        elif op.BODY:
            function.around(name, tuple(items), op.BODY, lambda *values: self.run(op.regions[0].block, values))
        elif (run := type(op).RUN) is not None:
            require(result is not None, "has a result")
            return [run(result, *items)]
        else:
            return [function.step(name, tuple(items), result)][: len(op.results)]
        return ()


def read(block: Block, function: Any) -> None:
    """Emits a kernel's body into a function that has `buffer`, `parallel` and `scratch`, as a `StageFunction` does."""
    _Reader(function, block.args).run(block)
