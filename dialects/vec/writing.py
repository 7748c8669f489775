"""Turns the steps of a kernel into `vec` and `scf` ops.

Steps whose results nothing needs are left out. Scalar arithmetic that is used once, in the scope where it stands,
becomes an expression in its user. So the text is short, and nothing moves into or out of a loop.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, Region, SSAValue

from fxdnn.dialects.native.builder import (
    ELEMENTWISE,
    Function,
    Index,
    Scope,
    Spaced,
    Step,
    Type,
    Value,
    Values,
    type_of,
    values_in,
)
from fxdnn.dialects.support.literals import Term, leaves
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.vec.ops import OPS, ir_type
from fxdnn.dialects.vec.syntax import PART

_CONTROL = ("for", "if", "while")
_MOST_LEAVES = 8
"""A longer expression gets a line of its own."""
_IN_ONE_LET = 6


class StageFunction(Function):
    """Records a kernel with its compact steps as they are."""

    expands = False

    def __init__(self, buffers: int) -> None:
        super().__init__("", ["ptr"] * buffers)
        self.scratch: Value
        """In the work of `parallel`: this thread's own memory, which starts at a cache line and holds anything."""

    def buffer(self, position: int) -> Value:
        """The address of an operand or, counting on, of a result."""
        return self.parameters[position]

    def parallel(self, count: Callable[[Any], Index], threaded: Value | bool, work: Callable[..., None]) -> None:
        """Runs `work(function, begin, end)` on ranges that cover `count(function)` items."""

        def body(begin: Value, end: Value, scratch: Value) -> None:
            self.scratch = scratch
            work(self, begin, end)

        counting = self.scope(lambda: [self.index(count(self))])
        self.nest("parallel", (threaded,), counting, self.scope(body, [Type("i64"), Type("i64"), Type("ptr")]))


def _type_word(value: Value) -> str:
    return value.kind if value.lanes == 1 else f"{value.kind}x{value.lanes}"


def _literal(value: Value) -> Any:
    literal: Any = value.literal
    numbers = (literal,) if isinstance(literal, Expr) else literal
    if value.lanes == 1 and value.kind in ("i1", "i64"):
        return bool(numbers[0]) if value.kind == "i1" else numbers[0]
    return Term(_type_word(value), numbers)


def _is_expression(step: Step) -> bool:
    if step.name == "splat":
        return True
    scalars = (step.name in ELEMENTWISE or step.name == "select") and step.result.lanes == 1
    return scalars and all(operand.kind in ("i64", "i1", "ptr") for operand in step.arguments)


class _Writer:
    """Writes the body of a kernel or of a `vec.parallel`, which have only the tensors in common."""

    def __init__(self, tensors: dict[Value, Any]) -> None:
        self._tensors, self._terms = tensors, dict(tensors)
        self._tiles: dict[tuple[Value, ...], Any] = {}
        self._uses: Counter[Value] = Counter()
        self._user: dict[Value, Scope | None] = {}
        """The scope of a value's last user, unless that is an `scf` op, which takes no expressions."""
        self._needed_literals: dict[Value, None] = {}
        self._named_literals: dict[Value, SSAValue] = {}

    def _use(self, items: Any, scope: Scope | None) -> None:
        for value in values_in(items):
            self._uses[value] += 1
            self._user[value] = scope
            if scope is None and value.literal is not None:
                self._needed_literals[value] = None

    def _count_uses(self, scope: Scope) -> None:
        kept = []
        for step in reversed(scope.steps):
            if not step.is_pure or any(value in self._uses for value in values_in(step.result)):
                kept.append(step)
                self._use(step.arguments, None if step.name in _CONTROL else scope)
                for inner in () if step.name == "parallel" else step.scopes:
                    self._use(inner.results, None)
                    self._count_uses(inner)
        scope.steps = kept[::-1]

    def _term(self, item: Any) -> Any:
        if isinstance(item, Value):
            return self._terms[item] if item.literal is None else _literal(item)
        if isinstance(item, Spaced):
            return Term("spaced", tuple(map(self._term, item)))
        if isinstance(item, tuple | list):
            whole = self._tiles.get(tuple(values_in(item))) if self._tiles else None
            return whole[1] if whole and whole[0] == _shape(item) else tuple(map(self._term, item))
        return item

    def _arguments(self, step: Step) -> tuple[Any, ...]:
        terms = [self._term(item) for item in step.arguments]
        if step.name in ELEMENTWISE or step.name == "select":
            # Beside an operand that shows the type, a broadcast goes without saying.
            first = int(step.name == "select")
            pairs = list(zip(step.arguments, terms, strict=True))[first:]
            plain = [isinstance(t, Term) and t.name == _type_word(v) and len(t.args) == 1 for v, t in pairs]
            plain = [p and not isinstance(t.args[0], Expr) for p, (_, t) in zip(plain, pairs, strict=True)]
            if not all(plain) and pairs[0][0].kind != "ptr":
                terms[first:] = [t.args[0] if p else t for p, (_, t) in zip(plain, pairs, strict=True)]
        return tuple(terms)

    def _expression(self, step: Step) -> Term:
        return Term(_type_word(step.result) if step.name == "splat" else step.name, self._arguments(step))

    def _bind(self, values: Values, given: Sequence[SSAValue]) -> None:
        for value, ssa in zip(values, given, strict=True):
            self._terms[value], ssa.name_hint = ssa, value.name

    def _bind_tile(self, parts: Any, tile: SSAValue, path: tuple[int, ...] = ()) -> None:
        term = Term(PART, (tile, *path)) if path else tile
        if isinstance(parts, Value):
            self._terms[parts] = term
            return
        self._tiles[tuple(values_in(parts))] = _shape(parts), term
        for position, part in enumerate(parts):
            self._bind_tile(part, tile, (*path, position))

    def _let(self, block: Block, values: Values, terms: Sequence[Any]) -> Sequence[SSAValue]:
        block.add_op(op := OPS["let"].of(terms, [ir_type(value.type) for value in values]))
        return op.results

    def _operands(self, block: Block, values: Values) -> list[SSAValue]:
        """For an `scf` op."""
        found = {value: self._named_literals.get(value) or self._terms[value] for value in values}
        if unnamed := [
            value for value, term in found.items() if not isinstance(term, SSAValue) or value in self._tensors
        ]:
            found.update(zip(unnamed, self._let(block, unnamed, [found[value] for value in unnamed]), strict=True))
        return [found[value] for value in values]

    def _block(self, scope: Scope) -> Block:
        block = Block(arg_types=[ir_type(value.type) for value in scope.arguments])
        self._bind(scope.arguments, block.args)
        return block

    def _region(self, scope: Scope, end: Callable[..., Any] | None = scf.YieldOp) -> Region:
        self._steps(scope, block := self._block(scope))
        if end is not None:
            block.add_op(end(*self._operands(block, scope.results)))
        return Region(block)

    def _control(self, step: Step, block: Block) -> None:
        operands, types = self._operands(block, step.arguments), [ir_type(value.type) for value in step.result]
        first, second = step.scopes[0], step.scopes[-1]
        op_type: type[Operation]
        if step.name == "while":
            op_type, regions = scf.WhileOp, [self._region(first, scf.ConditionOp), self._region(second)]
        elif step.name == "if":
            op_type, regions = (
                scf.IfOp,
                [self._region(first), self._region(second) if types or second.steps else Region()],
            )
        else:
            op_type, regions = scf.ForOp, [self._region(first)]
        block.add_op(op := op_type.create(operands=operands, result_types=types, regions=regions))
        self._bind(step.result, op.results)

    def _parallel(self, step: Step, block: Block) -> None:
        (counting, body), inner = step.scopes, _Writer(self._tensors)
        for part in counting.steps:
            self._terms[part.result] = self._expression(part)
        inner.write(body, inside := inner._block(body))
        block.add_op(OPS["parallel"].of(self._term((*counting.results, *step.arguments)), (), [Region(inside)]))

    def _steps(self, scope: Scope, block: Block) -> None:
        for step in scope.steps:
            result = step.result
            if step.name in _CONTROL:
                self._control(step, block)
            elif step.name == "parallel":
                self._parallel(step, block)
            elif _is_expression(step):
                term = self._terms[result] = self._expression(step)
                is_local = self._uses[result] == 1 and self._user[result] is scope
                if not is_local or sum(1 for _ in leaves(term)) > _MOST_LEAVES:
                    self._bind([result], self._let(block, [result], [term]))
            else:
                types = [ir_type(type_of(result))] if isinstance(result, Value) or result else []
                regions = [self._region(inner, None) for inner in step.scopes]
                block.add_op(op := OPS[step.name].of(self._arguments(step), types, regions))
                if isinstance(result, Value):
                    self._bind([result], op.results)
                elif result:
                    self._bind_tile(result, op.results[0])

    def write(self, scope: Scope, block: Block) -> None:
        self._count_uses(scope)
        literals = sorted(self._needed_literals, key=lambda v: (v.type != Type("i64"), v.number is None, v.number or 0))
        for start in range(0, len(literals), _IN_ONE_LET):
            values = literals[start : start + _IN_ONE_LET]
            for value, ssa in zip(values, self._let(block, values, list(map(_literal, values))), strict=True):
                is_count = value.type == Type("i64") and value.number is not None
                self._named_literals[value], ssa.name_hint = ssa, f"c{value.number}" if is_count else None
        self._steps(scope, block)


def _shape(item: Any) -> Any:
    return tuple(map(_shape, item)) if isinstance(item, tuple | list) else isinstance(item, Value)


def write(function: StageFunction, block: Block) -> None:
    """Fills a block whose arguments are the kernel's tensors."""
    _Writer(dict(zip(function.parameters, block.args, strict=True))).write(function.body, block)
