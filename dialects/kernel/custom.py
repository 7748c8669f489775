"""The ops that other packages give a generator, and the kernel that holds one of them with its tail."""

from collections.abc import Collection, Mapping, Sequence
from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.fx.weight_only import PRODUCT_DTYPES
from fxdnn.dialects.kernel.schedules import THREAD_SPLIT, Fields, among
from fxdnn.dialects.kernel.spaces import surely_broadcasts
from fxdnn.dialects.kernel.tiled import TailedOp
from fxdnn.dialects.support.base import SignatureOp, require
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import ORDINARY, tensor


class GeneratedOp(SignatureOp):
    """An op whose generator is registered with `generates`."""

    DTYPES: ClassVar[Collection[str]] = ("f32",)
    """Those that its tensors may have. With any other, the op runs on its Python kernel."""
    SCHEDULE: ClassVar[Mapping[str, Sequence[int]]] = {}
    """The values that each field of its schedule may have. The first is the default."""
    TAIL: ClassVar[bool] = True
    """Whether its one result is only stored and never read, so that each store can apply a tail."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(cls.DTYPES, str) or not set(cls.DTYPES) <= ORDINARY:
            raise FxdnnError(f"{cls.__name__}.DTYPES must list some of {', '.join(sorted(ORDINARY))}")
        for field, values in cls.SCHEDULE.items():
            is_list = isinstance(values, tuple | list | range) and {type(value) for value in values} == {int}
            if not (is_list and str(field).isidentifier()) or field in THREAD_SPLIT:
                taken = " and ".join(THREAD_SPLIT)
                raise FxdnnError(f"{cls.__name__}.SCHEDULE must map names, other than {taken}, to lists of integers")

    def obstacle(self) -> str | None:
        """Why the generator cannot take this op, whose dtypes are among `DTYPES`."""
        return None

    def examples(self) -> Mapping[str, Sequence[float]]:
        """For some tensor parameters, the numbers that fill them, over and over, while the autotuner times."""
        return {}


def generator_obstacle(op: GeneratedOp) -> str | None:
    for value in (*op.operands, *op.results):
        if tensor(value).dtype not in op.DTYPES:
            return f"{tensor(value).dtype} is not among its DTYPES"
    return op.obstacle()


def takes_tail(op: GeneratedOp) -> bool:
    return op.TAIL and len(op.results) == 1 and op.type.dtype in PRODUCT_DTYPES


@irdl_op_definition
class CustomOp(TailedOp):
    """An op of another package on contiguous tensors, then a chain of pointwise ops, applied as it stores its result.

    Further arguments broadcast to the result. The tail is computed in f32, and only its result is rounded.
    """

    name = "kernel.custom"

    @property
    def subject(self) -> GeneratedOp:
        return self.members[0]  # type: ignore[return-value]

    @property
    def schedule_fields(self) -> Fields:
        return {field: among(*values) for field, values in self.subject.SCHEDULE.items()} | THREAD_SPLIT

    def check(self) -> None:
        super().check()
        require(self.members and isinstance(self.subject, GeneratedOp), "must begin with an op that has a generator")
        op, args = self.subject, self.body.block.args
        require(tuple(op.operands) == args[: len(op.operands)], f"{op.name} must take the first arguments, in order")
        types = (*map(tensor, op.operands), *self.outputs)
        require(all(type.is_contiguous for type in types), f"{op.name} takes and returns contiguous tensors")
        require((obstacle := generator_obstacle(op)) is None, f"{op.name} has no kernel here: {obstacle}")
        require(not self.tail or takes_tail(op), f"{op.name} takes no tail")
        extra = args[len(op.operands) :]
        require(all(surely_broadcasts(tensor(v).shape, op.type.shape) for v in extra), "an operand does not broadcast")
        self.check_tail(
            extra,
            "further arguments, in one dtype",
            lambda member: all(tensor(value).dtype == op.type.dtype for value in (*member.operands, member.result)),
        )
