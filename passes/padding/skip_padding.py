"""The pass: it packs the tokens where a region begins, repeats its ops on them, and unpacks where it ends."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnknownLoc
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects, is_return
from fxdnn.dialects.functions import (
    FRAGMENT,
    NAME,
    SymbolInfo,
    argument_names,
    functions,
    hints,
    make_function,
    set_argument_attributes,
    set_symbol_table,
    symbol_table,
)
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.blocks import drop_unattached_users, needed_ops, stamp_phases
from fxdnn.dialects.support.literals import FunctionRef
from fxdnn.dialects.support.sizes import Size, evaluate, parse_size, product
from fxdnn.dialects.support.types import ScalarType, TensorType, symbols_of, tensor
from fxdnn.passes.analysis.views import Arrangement
from fxdnn.passes.engine.rewriting import insert_before, locate, remove_dead_ops
from fxdnn.passes.engine.rules import current_log
from fxdnn.passes.padding.axes import Factor, TokenAxes, features
from fxdnn.passes.padding.inputs import Inputs
from fxdnn.passes.padding.masks import any_along, real_tokens, sees_padding, union
from fxdnn.passes.padding.reads import numbers
from fxdnn.passes.padding.region import Obstacle, Region, Tokenwise, find_region, self_attentions
from fxdnn.passes.padding.tokenwise import repeated

RULE = "skip-padding"


def _call(target: str, arguments: Sequence[object], shape: Sequence[Size]) -> SSAValue:
    return fx.CallOp(f"aten.{target}", arguments, type=TensorType.of("i64", shape)).result


def _rows(table: SSAValue, indices: SSAValue) -> SSAValue:
    type = tensor(table)
    return fx.EmbeddingOp(
        table, indices, type=TensorType.of(type.dtype, (*tensor(indices).shape, type.shape[1]))
    ).result


def _cloned(values: Sequence[SSAValue], mapping: dict[SSAValue, SSAValue]) -> list[Operation]:
    return [op.clone(mapping) for op in needed_ops(values)]


class _Tokens(NamedTuple):
    """The first four are `[batch, length]`. The others have an element for each packed token."""

    real: SSAValue
    needed: SSAValue
    kept: SSAValue
    slots: SSAValue
    """Where a needed token lies among the packed ones. Any other has a valid index too."""
    texts: SSAValue
    positions: SSAValue
    flat: SSAValue
    """Its index in the batch and the length together."""


def _choose_tokens(region: Region, keys: Arrangement, tokens: Size) -> tuple[_Tokens, SSAValue]:
    """Also gives their number."""
    masks = dict.fromkeys(axes.mask for axes in region.ops.values() if axes.mask)
    real, shape, size = real_tokens(keys, masks), keys.shape, product(keys.shape)
    needed = union([real, *region.reads])
    unsafe = [fx.pointwise("bitwise_and", flags, needed) for mask in masks if (flags := sees_padding(mask, real))]
    needed = union([needed, any_along(union(unsafe), 1)]) if unsafe else needed
    # Unpacking needs a row to point at, so a batch of nothing but padding keeps its first token.
    flags = fx.reshape(needed, [size])
    first = fx.pointwise(
        "bitwise_and", fx.pointwise("eq", numbers(size), 0), fx.pointwise("eq", any_along(flags, 0), 0)
    )
    kept = fx.reshape(flags := union([flags, first]), shape)
    slots = fx.pointwise("maximum", fx.pointwise("sub", _call("cumsum.default", [flags, 0], [size]), 1), 0)
    pairs = _call("nonzero.default", [kept], (tokens, 2))
    texts, positions = (fx.reshape(fx.narrow(pairs, 1, column, 1), [tokens]) for column in (0, 1))
    flat = fx.pointwise("add", fx.pointwise("mul", texts, shape[1]), positions)
    chosen = _Tokens(real, needed, kept, fx.reshape(slots, shape), texts, positions, flat)
    return chosen, _call("sum.default", [kept], ())


def _measure(total: SSAValue, tokens: Size, function: func.FuncOp, module: ModuleOp) -> Operation:
    """Puts all that `total` needs in a function of its own."""
    used = {value for op in needed_ops([total]) for value in op.operands}
    arguments = [arg for arg in function.args if arg in used or symbols_of(arg.type)]
    body = Block(arg_types=[arg.type for arg in arguments])
    mapping: dict[SSAValue, SSAValue] = dict(zip(arguments, body.args, strict=True))
    body.add_ops(_cloned([total], mapping))
    stamp_phases(body)
    taken, names = functions(module), argument_names(function)
    name = next(name for number in count() if (name := f"count_tokens{number or ''}") not in taken)
    module.body.block.insert_op_before(counter := make_function(name, body, [mapping[total]]), function)
    set_argument_attributes(counter, [{NAME: names[arg.index]} for arg in arguments])
    for arg in arguments:
        mapping[arg].name_hint = arg.name_hint
    return fx.MeasureOp(FunctionRef(name), arguments, type=ScalarType(tokens))


class _Packer:
    def __init__(self, region: Region, tokens: _Tokens) -> None:
        self._region, self._tokens, self._count = region, tokens, tensor(tokens.flat).numel
        self._packed: dict[tuple[SSAValue, TokenAxes], SSAValue] = {}
        self._masks: dict[Arrangement, SSAValue] = {}
        self._unpacked: dict[tuple[SSAValue, SSAValue], SSAValue] = {}

    def _pack(self, value: SSAValue, axes: TokenAxes | None) -> SSAValue:
        if axes is not None and (value, axes) not in self._packed:
            rows, length = axes.to_rows(value), int(axes.size("batch") != 1)
            shape, tokens = tensor(rows).shape, self._tokens
            outer, widths = shape[: length + 1], shape[length + 1 :]
            indices = tokens.texts if outer[-1] == 1 else tokens.positions if product(outer[:-1]) == 1 else tokens.flat
            table = fx.reshape(rows, (product(outer), product(widths)))
            self._packed[value, axes] = axes.packed(self._count).from_rows(
                _rows(table, indices), widths if product(widths) != axes.size("feature") else None
            )
        return value if axes is None else self._packed[value, axes]

    def _unpack(self, value: SSAValue, axes: TokenAxes, shown: SSAValue) -> SSAValue:
        if (value, shown) not in self._unpacked:
            table = axes.packed(self._count).to_rows(self._packed[value, axes])
            rows = _rows(fx.reshape(table, (self._count, axes.size("feature"))), self._tokens.slots)
            whole = axes.from_rows(fx.pointwise("where", fx.reshape(shown, (*tensor(shown).shape, 1)), rows, 0))
            self._unpacked[value, shown] = whole if whole.type == value.type else fx.copy(whole, tensor(value))
        return self._unpacked[value, shown]

    def _packed_mask(self, mask: Arrangement) -> SSAValue:
        batch, heads, queries, length = mask.shape
        outer, positions, whole = [[Factor("batch", batch)], features(heads)], [Factor("length", length)], mask.build()
        if queries == 1:
            return self._pack(whole, TokenAxes.of([*outer, [], positions]))
        # In each text, the keys that are kept move to the front.
        kept, options = self._tokens.kept, [("stable", True), ("descending", True)]
        types = [tensor(kept).dense(), tensor(kept).dense().with_dtype("i64")]
        order = fx.reshape(fx.CallOp("aten.sort.stable", [kept], options, type=types).results[1], (batch, 1, 1, length))
        moved = fx.CallOp("aten.gather.default", [whole, 3, fx.expand(order, mask.shape)], type=tensor(whole).dense())
        return self._pack(moved.result, TokenAxes.of([*outer, positions, features(length)]))

    def _attention(self, op: SignatureOp, operands: Sequence[SSAValue], mask: Arrangement) -> SSAValue:
        if mask not in self._masks:
            self._masks[mask] = self._packed_mask(mask)
        query, key, value = (
            fx.reshape(x, (1, product(tensor(x).shape[:2]), *tensor(x).shape[2:])) for x in operands[:3]
        )
        type = TensorType.of(op.type.dtype, (*tensor(query).shape[:3], op.type.shape[3])).dense((0, 2, 1, 3))
        arguments: dict[str, Any] = op.arguments | {"query": query, "key": key, "value": value}
        arguments |= {"mask": self._masks[mask], "texts": self._tokens.texts}
        return fx.PackedAttentionOp(**arguments, type=type).result

    def _repeat(self, op: Operation, axes: Tokenwise) -> None:
        operands, shape = list(map(self._pack, op.operands, axes.operands)), axes.result.packed(self._count).shape
        if isinstance(op, fx.AttentionOp) and axes.mask:
            results: Sequence[SSAValue] = [fx.reshape(self._attention(op, operands, axes.mask), shape)]
        else:
            results = repeated(op, operands, shape)
        insert_before(op, results)
        for old, new in zip(op.results, results, strict=True):
            self._packed[old, axes.result], new.name_hint = new, new.name_hint or old.name_hint

    def rewrite(self, block: Block) -> None:
        packed = self._region.ops
        for op in list(block.ops):
            if op in packed:
                self._repeat(op, packed[op])
                continue
            for position, value in enumerate(op.operands):
                if isinstance(value.owner, Operation) and value.owner in packed:
                    shown = self._tokens.real if is_return(op) else self._tokens.needed
                    insert_before(op, [whole := self._unpack(value, packed[value.owner].result, shown)])
                    op.operands[position] = whole


def _new_symbol(module: ModuleOp, hint: int) -> Size:
    table = symbol_table(module)
    taken = set(table).union(*(op.symbols for op in module.walk() if isinstance(op, SignatureOp)))
    taken.update(*(symbols_of(arg.type) for function in functions(module).values() for arg in function.args))
    name = next(name for number in count() if (name := f"s{number}") not in taken)
    set_symbol_table(module, table | {name: SymbolInfo(hint)})
    return parse_size(name)


def _rewrite(region: Region, keys: Arrangement, function: func.FuncOp, module: ModuleOp) -> None:
    block, first = function.body.block, next(op for op in reversed(region.ops) if isinstance(op, fx.AttentionOp))
    size = _new_symbol(module, max(evaluate(product(keys.shape), hints(module)) // 2, 1))
    tokens, total = _choose_tokens(region, keys, size)
    # Copies, since the model may compute some of it only after its last layer.
    mapping: dict[SSAValue, SSAValue] = {}
    ahead = [_measure(total, size, function, module), *_cloned(tokens, mapping)]
    block.insert_ops_before(ahead, block.first_op or first)
    for op in ahead:
        locate(op, first.location)
    _Packer(region, _Tokens(*(mapping.get(value, value) for value in tokens))).rewrite(block)


def _drop_unused(block: Block) -> None:
    drop_unattached_users([*block.args, *(result for op in block.ops for result in op.results)])
    stamp_phases(block)
    remove_dead_ops(Effects(block))


def _skip_one_mask(function: func.FuncOp, module: ModuleOp) -> list[Obstacle] | None:
    """None if it has done so. Else why each attention that is left runs in full."""
    effects = Effects(function.body.block)
    inputs = Inputs(effects)
    groups, obstacles = self_attentions(effects, inputs)
    for keys, attentions in groups.items():
        found = find_region(attentions, effects, inputs, hints(module), may_return=FRAGMENT not in module.attributes)
        if isinstance(found, Region):
            _rewrite(found, keys, function, module)
            current_log().hits[RULE] += len(attentions)
            return None
        obstacles.insert(0, found)
    return obstacles


@dataclass(frozen=True)
class SkipPadding(ModulePass):
    """Runs self-attention that hides padded keys, and the token-wise ops around it, on the real tokens alone.

    Results then have zeros at padded positions. Nothing changes where another op may depend on such a position.
    """

    name = "fx-skip-padding"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in [each for each in functions(op).values() if each.sym_visibility is None]:
            block, obstacles = function.body.block, None
            if not any(isinstance(each, fx.AttentionBase) for each in block.ops):
                current_log().declines[RULE, "there is no attention that fxdnn recognizes", UnknownLoc()] = None
                continue
            while obstacles is None:
                obstacles = _skip_one_mask(function, op)
                _drop_unused(block)
            current_log().declines.update(dict.fromkeys((RULE, reason, at.location) for at, reason in obstacles))
