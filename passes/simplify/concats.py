"""Rules that simplify concats and the slices around them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, takewhile

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.sizes import Size
from fxdnn.dialects.support.types import tensor
from fxdnn.passes.analysis.views import is_plain_copy, rearranges
from fxdnn.passes.engine.patterns import ops
from fxdnn.passes.engine.rules import Match, Rule, rule, search

MAX_PARTS = 256
"""The default limit up to which concats are flattened, and above which they are divided."""


def joined(parts: Sequence[SSAValue], like: fx.ConcatOp) -> SSAValue:
    return parts[0] if len(parts) == 1 else like.changed(parts=parts).result


def _filled_parts(concat: fx.ConcatOp) -> list[SSAValue]:
    dim = concat.dim
    return [part for part in concat.operands if tensor(part).shape[dim] != 0] or [concat.operands[0]]


@rule(ops.concat(), guard=lambda root: len(root.operands) == 1 or len(_filled_parts(root)) < len(root.operands))
def needless_parts(root: fx.ConcatOp) -> SSAValue:
    return joined(_filled_parts(root), root)


def _find_neighbours(concat: fx.ConcatOp, effects: Effects) -> Iterator[Match]:
    dim = concat.dim
    runs: list[list[SSAValue]] = []
    pieces: dict[SSAValue, fx.SliceOp] = {}
    end: tuple[SSAValue, int, Size] | None = None
    for part in concat.operands:
        piece = part.owner
        if is_plain_copy(piece) and rearranges(piece, effects):
            piece = piece.operands[0].owner
        if isinstance(piece, fx.SliceOp) and piece.dim == dim:
            pieces[part] = piece
            continues = end == (piece.x, piece.step, piece.start)
            end = piece.x, piece.step, piece.start + piece.length * piece.step
        else:
            continues, end = False, None
        if continues:
            runs[-1].append(part)
        else:
            runs.append([part])
    if len(runs) < len(concat.operands):
        kept = [op for part, piece in pieces.items() for op in (part.owner, piece) if isinstance(op, Operation)]
        yield Match([concat], concat.results, {"runs": runs, "pieces": pieces}, kept)


@search(_find_neighbours, fx.ConcatOp)
def adjacent_slices(root: fx.ConcatOp, runs: list[list[SSAValue]], pieces: dict[SSAValue, fx.SliceOp]) -> SSAValue:
    def merged(run: list[SSAValue]) -> SSAValue:
        first = pieces[run[0]]
        return fx.narrow(first.x, first.dim, first.start, sum(pieces[part].length for part in run), first.step)

    return joined([merged(run) if len(run) > 1 else run[0] for run in runs], root)


def nested_concats(max_parts: int) -> Rule:
    def find(concat: fx.ConcatOp, effects: Effects) -> Iterator[Match]:
        inner, count, dim = [], len(concat.operands), concat.dim
        for part in concat.operands:
            nested = part.owner
            if not (isinstance(nested, fx.ConcatOp) and nested.dim == dim and part.has_one_use()):
                continue
            if count + len(nested.operands) - 1 <= max_parts:
                inner.append(nested)
                count += len(nested.operands) - 1
        if inner:
            yield Match([*inner, concat], concat.results)

    @search(find, fx.ConcatOp)
    def nested_concats(root: fx.ConcatOp, match: Match) -> SSAValue:
        inner: dict[SSAValue, Sequence[SSAValue]] = {op.results[0]: op.operands for op in match.ops}
        return joined([piece for part in root.operands for piece in inner.get(part, [part])], root)

    return nested_concats


def _find_slices(concat: fx.ConcatOp, effects: Effects) -> Iterator[Match]:
    """All slices that read one part only, in one match, so that the parts are looked at once."""
    dim = concat.dim
    slices = [op for use in concat.result.uses if isinstance(op := use.operation, fx.SliceOp) and op.dim == dim]
    if not slices or effects.is_pinned(concat.result) or not effects.is_pure(concat):
        return
    lengths = [tensor(part).shape[dim] for part in concat.operands]
    starts: list[Size] = list(accumulate(lengths[:-1], initial=0))
    exact = {start: index for index, start in enumerate(starts)}
    known = list(takewhile(lambda start: isinstance(start, int), starts))
    places = {}
    for piece in slices:
        index = exact.get(piece.start)
        if index is None and isinstance(piece.start, int):
            index = bisect_right(known, piece.start) - 1  # type: ignore[type-var]
        if index is not None:
            offset = piece.start - starts[index]
            spare = lengths[index] - offset - (piece.length - 1) * piece.step - 1
            if isinstance(spare, int) and spare >= 0 and piece.length != 0:
                places[piece] = concat.operands[index], offset
    if places:
        yield Match(list(places), [piece.result for piece in places], {"places": places}, [concat])


@search(_find_slices, fx.ConcatOp)
def slice_of_concat(places: dict[fx.SliceOp, tuple[SSAValue, Size]]) -> list[SSAValue]:
    return [fx.narrow(part, op.dim, offset, op.length, op.step) for op, (part, offset) in places.items()]
