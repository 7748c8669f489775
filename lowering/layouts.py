"""Looks ahead from a value to its users, for the layout that would spare them a copy."""

from xdsl.ir import Operation, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.support.strides import reshaped_strides
from fxdnn.dialects.support.types import TensorType, tensor

_MAX_LOOKAHEAD = 8


class LayoutAdvisor:
    def __init__(self, effects: Effects, *, place_concats: bool) -> None:
        self._effects = effects
        self._place_concats = place_concats
        self._concats: dict[fx.ConcatOp, TensorType] = {}

    def wanted(self, value: SSAValue, natural: TensorType, depth: int = 0) -> TensorType:
        own = tensor(value)
        if self._effects.is_pinned(value):
            return own if own.is_dense else natural
        if depth > _MAX_LOOKAHEAD:
            return natural
        user = value.get_user_of_unique_use()
        if isinstance(user, fx.QuantizedLinearOp) and user.x is value:
            return own.dense(user.order)
        if isinstance(user, fx.PermuteOp):
            later = self.wanted(user.result, user.type_from(natural), depth + 1)
            back = sorted(range(own.rank), key=user.dims.__getitem__)
            return TensorType.of(own.dtype, own.shape, [later.strides[axis] for axis in back])
        if isinstance(user, fx.ReshapeOp):
            later = self.wanted(user.result, user.type_from(natural) or user.type.dense(), depth + 1)
            return TensorType.of(own.dtype, own.shape, reshaped_strides(later.shape, later.strides, own.shape))
        if isinstance(user, fx.CopyOp) and user.type.dtype == own.dtype:
            return self.wanted(user.result, natural, depth + 1)
        concat = next((use.operation for use in value.uses if isinstance(use.operation, fx.ConcatOp)), None)
        if concat is not None and self._place_concats and not self._effects.is_written(concat.result):
            return TensorType.of(own.dtype, own.shape, self.of_concat(concat, natural, depth + 1).strides)
        return natural

    def of_concat(self, concat: fx.ConcatOp, part: TensorType, depth: int = 0) -> TensorType:
        """The layout of a concat's result. The first part that asks suggests the order of its axes."""
        if concat not in self._concats:
            self._concats[concat] = self.wanted(concat.result, concat.type.dense(part.order), depth)
        return self._concats[concat]

    def is_sole_owner(self, copy: fx.CopyOp) -> bool:
        """Whether the copy's source is new memory that nothing else uses, so that the copy may just take it."""
        op: Operation = copy
        while isinstance(op, fx.CopyOp | fx.PermuteOp | fx.ReshapeOp):
            source = op.operands[0]
            if not source.has_one_use() or self._effects.is_pinned(source) or not self._effects.is_local(source):
                return False
            assert isinstance(source.owner, Operation)
            op = source.owner
        return len(op.results) == 1 and not self._effects.of(op).aliases
