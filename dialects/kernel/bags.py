"""The kernel that pools the embedding bags of many tables."""

from xdsl.irdl import irdl_op_definition

from fxdnn.dialects import fx
from fxdnn.dialects.kernel.ops import ReadableOp
from fxdnn.dialects.kernel.schedules import THREAD_SPLIT, Fields, between
from fxdnn.dialects.support.base import require
from fxdnn.dialects.support.sizes import is_data_dependent
from fxdnn.dialects.support.types import tensor


def bag_obstacle(op: fx.EmbeddingBagOp) -> str | None:
    """Why a `kernel.bags` cannot hold the op."""
    types = [tensor(value) for value in (*op.operands, op.result)]
    if any(0 in type.shape or any(map(is_data_dependent, type.symbols)) for type in types):
        return "a tensor is empty, or its size depends on data"
    weighted = tensor(op.per_sample_weights or op.indices)
    if op.type.shape != (op.bags, tensor(op.weight).shape[1]) or weighted.shape != tensor(op.indices).shape:
        return "its symbolic sizes are not known to agree"
    return None


@irdl_op_definition
class BagsOp(ReadableOp):
    """One `fx.embedding_bag` for each result, all with equally many bags. It reads the tables where they lie."""

    name = "kernel.bags"

    @property
    def lookups(self) -> list[fx.EmbeddingBagOp]:
        return self.members  # type: ignore[return-value]

    @property
    def schedule_fields(self) -> Fields:
        return {"vectors": between(1, 8), "prefetch": between(0, 256), **THREAD_SPLIT}

    def check(self) -> None:
        super().check()
        require({type(op) for op in self.members} == {fx.EmbeddingBagOp}, "holds fx.embedding_bag and nothing else")
        require(self.yielded == tuple(op.result for op in self.lookups), "must yield each result, in order")
        for op in self.lookups:
            require(all(value.owner is self.body.block for value in op.operands), "a bag takes only arguments")
            require((obstacle := bag_obstacle(op)) is None, str(obstacle))
        require(len({op.bags for op in self.lookups}) == 1, "all tables must have equally many bags")
