"""What both attention kernels share: their sizes, the strides of their tensors, and the last step of a softmax."""

from fxdnn.dialects.kernel.tiled import AttentionBase
from fxdnn.dialects.pointwise import FUNCTIONS
from fxdnn.lowering.codegen.builder import Index, Value
from fxdnn.lowering.codegen.frame import KernelFunction
from fxdnn.lowering.codegen.reducers import REDUCERS

QUERY, KEY, VALUE, MASK = range(4)
larger = REDUCERS["max_skipping_nan"].combine
_exp_of_negative = FUNCTIONS["exp_of_negative"].emit
_LEAST_NORMAL_LOG = -87.3365


class Attention:
    def __init__(self, definition: AttentionBase, lanes: int) -> None:
        self.op, self.types, self.lanes = definition.attention, (*definition.inputs, *definition.outputs), lanes
        self.batch, self.heads, self.queries, size = self.types[QUERY].shape
        _, self.shared, self.keys, value_size = self.types[VALUE].shape
        assert isinstance(size, int) and isinstance(value_size, int)
        self.size, self.value_size = size, value_size
        self.group: int = 1 if self.heads == self.shared else self.heads // self.shared  # type: ignore[operator]
        """The heads that share one head of keys."""

    def stride(self, function: KernelFunction, position: int, axis: int) -> Index:
        """In elements, along an axis of `[batch, heads, rows, columns]`, which a mask may lack."""
        type, axis = self.types[position], axis - 4
        return 0 if -axis > type.rank or type.shape[axis] == 1 else function.size(type.strides[axis])

    def weight(self, difference: Value) -> Value:
        """The exponential of a score less the largest."""
        # PyTorch's fused attention has no denormal weights, which would slow the products down. A softmax has them.
        return _exp_of_negative(difference, _LEAST_NORMAL_LOG if self.op.empty_rows == "zero" else None)

    def normalizer(self, function: KernelFunction, total: Value) -> Value:
        """The factor for the sums of a row whose weights add up to `total`."""
        # With no keys at all, the result is an empty sum, whatever a hidden row would give.
        is_zero = total.eq(0) if self.op.empty_rows == "zero" else function.index(function.size(self.keys)).eq(0)
        return is_zero.select(0.0, 1.0 / total)
