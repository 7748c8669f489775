"""What holds for a whole block: values are defined before use, and ops stand between the right markers.

Markers (autocast and grad-mode switches) cut a block into phases 0, 1, 2 and so on; a marker is the last
op of its phase. An op's `phase` attribute says where it belongs. Without one, it belongs where it stands.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue
from xdsl.traits import IsTerminator, OpTrait
from xdsl.utils.exceptions import VerifyException

PHASE = "phase"


class Marker(OpTrait):
    """The op switches a mode of PyTorch. Nothing moves across it."""


class Unordered(OpTrait):
    """The ops in this op's region may stand in any order."""


class HoldsOps:
    """For an op whose `body` is one block: some ops, and last one that names the results."""

    if TYPE_CHECKING:  # xDSL would take it for a field.
        body: Region

    @property
    def members(self) -> list[Operation]:
        return list(self.body.block.ops)[:-1]

    @property
    def yielded(self) -> tuple[SSAValue, ...]:
        last = self.body.block.last_op
        return tuple(last.operands) if last else ()


@cache
def class_has_trait(op_class: type, trait: type) -> bool:
    """xDSL searches the traits on each question, and analyses ask of every op."""
    return issubclass(op_class, Operation) and op_class.has_trait(trait, value_if_unregistered=False)


def is_marker(op: Operation) -> bool:
    return class_has_trait(type(op), Marker)


def stated_phase(op: Operation) -> int | None:
    attribute = op.attributes.get(PHASE)
    return attribute.value.data if isinstance(attribute, IntegerAttr) else None


def discardable(op: Operation) -> dict[str, Attribute]:
    """The attributes that a user or a pass wrote on the op, which a rebuilt op keeps."""
    return {name: value for name, value in op.attributes.items() if name != PHASE}


def phases(block: Block) -> dict[Operation, int]:
    result, current = {}, 0
    for op in block.ops:
        stated = stated_phase(op)
        result[op] = current if stated is None else stated
        current += is_marker(op)
    return result


def stamp_phases(block: Block) -> None:
    """Writes on each op the phase in which it stands; in a block without markers, none."""
    has_markers, current = any(map(is_marker, block.ops)), 0
    for op in block.ops:
        if has_markers and not op.has_trait(IsTerminator, value_if_unregistered=False):
            op.attributes[PHASE] = IntegerAttr(current, i64)
            current += is_marker(op)
        else:
            op.attributes.pop(PHASE, None)


def used_values(op: Operation) -> Iterator[SSAValue]:
    """The operands of an op, and the values from outside that its regions use."""
    yield from op.operands
    if op.regions:
        for inner in op.walk():
            if inner is not op:
                yield from (value for value in inner.operands if not op.is_ancestor(value.owner))


def verify_block(block: Block) -> None:
    parent = block.parent_op()
    if parent is None or not parent.has_trait(Unordered):
        verify_order(block)


def verify_order(block: Block) -> None:
    seen: set[Operation] = set()
    current = 0
    for op in block.ops:
        for value in used_values(op):
            if isinstance(value, OpResult) and value.op.parent is block and value.op not in seen:
                name = f"%{value.name_hint}" if value.name_hint else f"a result of {value.op.name}"
                _reject(op, f"{op.name} uses {name} before its definition")
        if stated_phase(op) not in (None, current):
            _reject(op, f"{op.name} belongs in phase {stated_phase(op)} but stands in phase {current}")
        seen.add(op)
        current += is_marker(op)


class MisplacedOp(VerifyException):
    """Names its op, since the verifier of another op raises it."""

    def __init__(self, op: Operation, message: str) -> None:
        super().__init__(message)
        self.op = op


def _reject(op: Operation, message: str) -> None:
    raise MisplacedOp(op, message)


def needed_ops(values: Iterable[SSAValue], among: Callable[[Operation], bool] = lambda op: True) -> list[Operation]:
    """The ops that `values` need, each after its operands, finishing each value before the next is begun."""
    found: dict[Operation, None] = {}
    pending = [(value, False) for value in reversed(list(values))]
    while pending:
        value, expanded = pending.pop()
        if isinstance(value, OpResult) and value.op not in found and among(value.op):
            if expanded:
                found[value.op] = None
            else:
                pending += [(value, True), *((operand, False) for operand in reversed(value.op.operands))]
    return list(found)


def unattached(values: Iterable[SSAValue]) -> list[Operation]:
    """The ops in no block that `values` need."""
    return needed_ops(values, lambda op: op.parent is None)


def drop_unattached_users(values: Iterable[SSAValue]) -> None:
    """Ops that were made in vain, and are in no block, would still count as users."""
    pending = list(values)
    while pending:
        value = pending.pop()
        for user in [use.operation for use in value.uses]:
            if user.parent is None:
                pending += user.results
                user.operands = []
