"""Turns PDL patterns into rules. An attribute of a `pdl.operation` is a parameter of the op, by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects import builtin, pdl
from xdsl.ir import Attribute, Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects, own_effects
from fxdnn.dialects.support.base import REQUIRED, TENSOR, SignatureOp, signature
from fxdnn.dialects.support.blocks import MisplacedOp, needed_ops
from fxdnn.dialects.support.errors import suggestion
from fxdnn.dialects.support.literals import LiteralAttr, Slot, leaves, map_leaves
from fxdnn.dialects.support.sizes import SYMBOL, Expr, evaluate, parse_size
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.passes.engine.matches import Builder, Decline, Finder, Match
from fxdnn.passes.engine.patterns import Bindings, Capture, OpPattern, Pattern, Where, as_pattern
from fxdnn.passes.engine.rules import rule

_IN_BOTH = (pdl.OperationOp, pdl.AttributeOp, pdl.TypeOp, pdl.TypesOp, pdl.ResultOp, pdl.ResultsOp)
_PROBE = builtin.UnrealizedConversionCastOp.get([], [TensorType.of("f32", ())]).results[0]
"""A tensor with which to ask a parameter what it takes."""
_ANYTHING = Where(lambda item: True)
_ANY_LITERAL = Where(lambda item: not any(isinstance(leaf, SSAValue) for leaf in leaves(item)))
_INFERRED: dict[type, Callable[..., SSAValue]] = {
    fx.MatmulOp: fx.matmul,
    fx.LinearOp: fx.linear,
    fx.ConcatOp: fx.concat,
    fx.PermuteOp: fx.permute,
}
"""The ops besides the pointwise ones whose result's type follows from their arguments."""


def _require(condition: object, op: Operation, message: str) -> None:
    if not condition:
        raise MisplacedOp(op, message)


def _literal(attribute: Attribute | None, place: Operation) -> Any:
    match attribute:
        case LiteralAttr():
            return attribute.value
        case builtin.IntegerAttr():
            return bool(attribute.value.data) if attribute.type == builtin.i1 else attribute.value.data
        case builtin.FloatAttr():
            # `0.1 : f32` means the 0.1 of the model's source.
            near = (float(f"{attribute.value.data:.{digits}g}") for digits in range(1, 18))
            return next((n for n in near if builtin.FloatAttr(n, attribute.type) == attribute), attribute.value.data)
        case builtin.StringAttr():
            return attribute.data
        case builtin.ArrayAttr():
            return tuple(_literal(item, place) for item in attribute)
        case builtin.DenseArrayBase():
            return tuple(attribute.get_values())
    raise MisplacedOp(place, "a literal is a number, true, false, a string, a list of those, or #fx.literal<...>")


def _written_type(value: SSAValue) -> TensorType | None:
    place: Any = value.owner
    _require(not isinstance(place, pdl.TypesOp) or place.constantTypes is None, place, "use pdl.type for a known type")
    written: Any = place.constantType if isinstance(place, pdl.TypeOp) else None
    _require(isinstance(written, TensorType | None), place, "a type must be an !fx.tensor")
    return written


@dataclass(frozen=True, eq=False)
class _Part(Pattern):
    """Matches what `whole` does, if `inner` matches a part of it."""

    whole: Pattern
    part: Callable[[Any], Any]
    inner: Pattern

    def match(self, value: Any, bindings: Bindings) -> Iterator[Bindings]:
        for bound in self.whole.match(value, bindings):
            yield from self.inner.match(self.part(value), bound)

    def root_types(self) -> tuple[type[Operation], ...]:
        return self.whole.root_types()


class _Translation:
    """One pattern. Each value that it matches is a capture, and so is each symbol in its types and literals."""

    def __init__(self, pattern: pdl.PatternOp, context: Context) -> None:
        *matched, rewrite = pattern.body.block.ops
        assert isinstance(rewrite, pdl.RewriteOp)
        _require(rewrite.root and rewrite.name_ is None, rewrite, "pdl.rewrite needs a root and a body")
        self._context, self._root = context, rewrite.operands[0]
        self._patterns: dict[SSAValue, Pattern] = {}
        self._symbols: set[str] = set()
        self._names: dict[SSAValue, str] = {op.results[0]: str(n) for n, op in enumerate(matched) if op.results}
        steps = list(rewrite.body.ops)
        for ops, own in ((matched, pdl.OperandOp), (steps, pdl.ReplaceOp)):
            for op in ops:
                _require(isinstance(op, (*_IN_BOTH, own)), op, f"a rule cannot use {op.name} here")
                index = getattr(op, "index", None)
                _require(index is None or not index.value.data, op, "a rule's ops have one result, number 0")
        self.pattern = self._pattern(self._root)
        for op in matched:
            is_free = isinstance(op, pdl.OperationOp | pdl.OperandOp) and op.results[0] not in self._patterns
            _require(not is_free, op, "this does not lead to the root of the pattern")
        replaces = [op for op in steps if isinstance(op, pdl.ReplaceOp)]
        is_plain = len(replaces) == 1 and replaces[0].op_value is self._root and len(replaces[0].operands) == 2
        place = replaces[-1] if replaces else rewrite
        _require(is_plain, place, "a rule must replace its root, by one op or value, and no more")
        self._replacement = self._result_of(replaces[0].operands[1])
        self._reused: list[str] = []
        self._plans: dict[SSAValue, tuple[type[SignatureOp], dict[str, Any]]] = {}
        self._check(self._replacement)

    @staticmethod
    def _result_of(value: SSAValue) -> SSAValue:
        """With one result to an op, its handle can stand for that."""
        return value.owner.parent_ if isinstance(value.owner, pdl.ResultOp | pdl.ResultsOp) else value

    def _call(self, op: pdl.OperationOp) -> tuple[type[SignatureOp], dict[str, Any]]:
        """The op's class and its arguments, as literals with PDL's values in them."""
        _require(op.opName, op, "pdl.operation needs the op's name")
        name = op.opName.data if op.opName else ""
        kind = self._context.get_optional_op(name)
        if kind is None or not issubclass(kind, SignatureOp):
            known = (each.name for each in self._context.loaded_ops if issubclass(each, SignatureOp))
            raise MisplacedOp(op, f"unknown op '{name}'{suggestion(name, known)}")
        is_plain = (kind.RESULTS == 1 or kind is fx.CallOp) and kind is not fx.WriteOp and len(op.type_values) < 2
        _require(is_plain, op, f"{name} must have one result and no effect to be in a rule")
        params, operands = signature(kind), list(map(self._result_of, op.operand_values))
        placed: set[int] = set()

        def with_operands(leaf: Any) -> Any:
            if not isinstance(leaf, Slot):
                return leaf
            _require(leaf.index in range(len(operands)), op, f"there is no operand({leaf.index})")
            placed.add(leaf.index)
            return operands[leaf.index]

        arguments: dict[str, Any] = {}
        for key, value in zip((key.data for key in op.attributeValueNames), op.attribute_values, strict=True):
            _require(key in params, op, f"{name} has no parameter '{key}'; it has {', '.join(params)}")
            _require(key not in arguments, op, f"'{key}' is given twice")
            place: Any = value.owner
            _require(place.value_type is None, place, "a literal has no type")
            arguments[key] = value if place.value is None else map_leaves(_literal(place.value, place), with_operands)
        rest = [operand for index, operand in enumerate(operands) if index not in placed]
        for key, param in params.items():
            if rest and key not in arguments and param.kind.accepts((_PROBE,)):
                arguments[key], rest = tuple(rest), []
            elif rest and key not in arguments and param.kind.accepts(_PROBE):
                arguments[key] = rest.pop(0)
        _require(not rest, op, f"{name} is given {len(rest)} operand(s) too many; it takes {', '.join(params)}")
        return kind, arguments

    def _pattern(self, value: SSAValue) -> Pattern:
        if value not in self._patterns:
            self._patterns[value] = Capture(self._names[value], inner=self._demands(value))
        return self._patterns[value]

    def _demands(self, value: SSAValue) -> Pattern:
        place: Any = value.owner
        if isinstance(place, pdl.AttributeOp):
            return _ANY_LITERAL
        if isinstance(place, pdl.TypeOp | pdl.TypesOp):
            if (written := _written_type(value)) is None:
                return _ANYTHING
            # Strides are compared only if they are written.
            count = 2 if written.is_contiguous else 3
            return _Part(_ANYTHING, lambda type: type.data[:count], self._item(written.data[:count], place))
        whole: Pattern = Where(TENSOR.accepts)
        if isinstance(place, pdl.OperationOp):
            kind, arguments = self._call(place)
            inner = {key: self._item(argument, place) for key, argument in arguments.items()}
            # As in PDL, an op has no more operands than are listed.
            op = OpPattern(
                kind, dict.fromkeys(signature(kind), _ANY_LITERAL) | inner, is_shared=value is not self._root
            )
            whole = _Part(op, lambda result: result, Where(lambda r: TENSOR.accepts(r) and len(r.op.results) == 1))
        types = place.type_values if isinstance(place, pdl.OperationOp) else place.operands
        return _Part(whole, tensor, self._pattern(types[0])) if types else whole

    def _item(self, item: Any, place: Operation) -> Pattern:
        if isinstance(item, SSAValue):
            return self._pattern(item)
        if isinstance(item, Expr):
            _require(item.is_symbol, place, f"a size to match must be a number or one symbol, not {item}")
            self._symbols.add(item.text)
            return Capture(item.text, lambda size: isinstance(size, int | Expr))
        return as_pattern([self._item(part, place) for part in item] if isinstance(item, tuple) else item)

    def _check(self, value: SSAValue) -> None:
        """Finds what would fail in building the value, whatever the match."""
        place: Any = value.owner
        _require(value is not self._root, place, "the root cannot be part of its own replacement")
        written = _written_type(value) if isinstance(place, pdl.TypeOp | pdl.TypesOp) else None
        if value in self._patterns:
            self._reused += [self._names[value]] * isinstance(place, pdl.OperationOp)
        elif written is not None:
            self._check_symbols(written.symbols, place)
        elif value not in self._plans:
            _require(isinstance(place, pdl.OperationOp) and value not in self._names, place, "nothing matches this")
            kind, arguments = self._plans[value] = self._call(place)
            for key, param in signature(kind).items():
                _require(key in arguments or param.default is not REQUIRED, place, f"{kind.name} needs '{key}'")
                parts = list(leaves(arguments.get(key)))
                is_known = key in arguments and not any(isinstance(part, SSAValue | Expr) for part in parts)
                fits = not is_known or param.kind.accepts(arguments[key])
                _require(fits, place, f"'{key}' of {kind.name} must be {param.kind.description}")
                for part in parts:
                    if isinstance(part, SSAValue):
                        self._check(part)
                    elif isinstance(part, Expr):
                        self._check_symbols(part.symbols, place)
            if (type := self._given_type(place)) is not None:
                self._check(type)
            else:
                follows = kind in _INFERRED or issubclass(kind, fx.PointwiseOp) or value is self._replacement
                _require(follows, place, f"{kind.name} needs the type of its result")

    def _check_symbols(self, symbols: frozenset[str], place: Operation) -> None:
        for symbol in sorted(symbols - self._symbols):
            raise MisplacedOp(place, f"nothing matches the symbol {symbol}")

    def _given_type(self, op: pdl.OperationOp) -> SSAValue | None:
        """In PDL, a type that is neither matched nor written is left to inference."""
        return next((type for type in op.type_values if type in self._patterns or _written_type(type)), None)

    def settled(self, match: Match, effects: Effects) -> Match | Decline:
        """The match, less the ops whose results the replacement uses."""
        for op in (*match.ops, *match.kept):
            if not effects.is_removable(op):
                return Decline(f"{op.name} has an effect")
        members = {*match.ops, *match.kept}
        kept = needed_ops([match.captures[name] for name in self._reused], members.__contains__)
        ops = [op for op in match.ops if op not in kept]
        return Match(ops, match.exits, match.captures, list(dict.fromkeys([*match.kept, *kept])))

    def build(self, match: Match) -> SSAValue:
        made: dict[SSAValue, Any] = {value: match.captures[self._names[value]] for value in self._patterns}

        def filled(leaf: Any) -> Any:
            if isinstance(leaf, Expr):
                size = parse_size(SYMBOL.sub(lambda symbol: f"({match.captures[symbol[0]]})", leaf.text))
                return size if isinstance(size, Expr) and size.symbols else evaluate(size, {})
            if isinstance(leaf, SSAValue) and leaf not in made:
                made[leaf] = new_op(leaf) if leaf in self._plans else new_type(_written_type(leaf))
            return made[leaf] if isinstance(leaf, SSAValue) else leaf

        def new_type(type: Any) -> TensorType:
            return TensorType.of(type.dtype, *map_leaves((type.shape, type.strides), filled))

        def new_op(value: Any) -> SSAValue:
            kind, arguments = self._plans[value]
            given = self._given_type(value.owner)
            type = filled(given) if given else tensor(match.exits[0]) if value is self._replacement else None
            return _built(kind, {key: map_leaves(item, filled) for key, item in arguments.items()}, type)

        return filled(self._replacement)


def _built(kind: type[SignatureOp], arguments: Mapping[str, Any], type: TensorType | None) -> SSAValue:
    """A rule gives dtypes and shapes. Strides are the op's own affair, and the engine keeps those that can be seen."""
    if type is None and issubclass(kind, fx.PointwiseOp):
        return fx.pointwise(kind.FUNCTION, *(arguments[key] for key in signature(kind)))
    if type is None:
        return _INFERRED[kind](**arguments)
    if kind is fx.ReshapeOp:
        return fx.reshape(arguments["x"], type.shape)
    op = kind(**arguments, type=type.dense(type.order))
    if isinstance(op, fx.ViewOp):
        op.check_shape(tensor(op.x))
        op, abandoned = op.changed(type=op.type_from(tensor(op.x))), op
        abandoned.operands = []
    effects = own_effects(op)
    if effects is None or effects.writes or effects.ordered or effects.binds:
        raise ValueError(f"a rule cannot add {op.name} with an effect")
    return op.result


def translated(pattern: pdl.PatternOp, context: Context) -> tuple[tuple[type[Operation], ...], Finder, Builder]:
    """The roots, finder and builder of a rule, from a verified pattern. What is wrong raises `MisplacedOp`."""
    translation = _Translation(pattern, context)
    plain = rule(translation.pattern)(translation.build)

    def find(root: Operation, effects: Effects) -> Iterator[Match | Decline]:
        found: Any = plain.find(root, effects)
        return (translation.settled(match, effects) for match in found)

    return plain.roots, find, translation.build
