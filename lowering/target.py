"""What lowering asks about the machine."""

from collections.abc import Sequence
from typing import Protocol

from fxdnn.dialects import onednn
from fxdnn.dialects.support.sizes import Bindings
from fxdnn.dialects.support.types import TensorType, tensor


class Target(Protocol):
    def implementation(self, op: onednn.PrimitiveOp, sizes: Bindings) -> str | None:
        """oneDNN's name for the code that would run the op; None if there is none, or only a reference one."""

    def packed_weights(self, op: onednn.PrimitiveOp, sizes: Bindings) -> Sequence[TensorType] | None:
        """The best layout for each of the op's `WEIGHTS`; None if no layout has an optimized implementation."""


class FixedTarget:
    """An imaginary AVX2 machine that has every f32 and int8 primitive, so that IR tests read the same on any CPU."""

    def implementation(self, op: onednn.PrimitiveOp, sizes: Bindings) -> str | None:
        dense_only = isinstance(op, onednn.InnerProductOp | onednn.ConvolutionBase)
        if dense_only and not (tensor(op.operands[0]).is_dense and op.type.is_dense):
            return None
        dtypes = {tensor(value).dtype for value in (*op.operands, *op.results)}
        return "fixed" if dtypes <= {"f32", "ui8", "i8"} else None

    def packed_weights(self, op: onednn.PrimitiveOp, sizes: Bindings) -> Sequence[TensorType] | None:
        if self.implementation(op, sizes) is None:
            return None
        weights = [tensor(value) for value in op.free_layouts]
        if isinstance(op, onednn.MatmulOp | onednn.LstmOp):
            return [weight.dense() for weight in weights]
        (weight,) = weights
        axes = "abcdef"[: weight.rank]
        grouped = weight.rank > tensor(op.operands[0]).rank
        outputs = axes[grouped]
        return [weight.packed(f"{axes.replace(outputs, outputs.upper())}8{outputs}")]


class NoOnednn:
    """A machine without libdnnl."""

    def implementation(self, op: onednn.PrimitiveOp, sizes: Bindings) -> str | None:
        return None

    def packed_weights(self, op: onednn.PrimitiveOp, sizes: Bindings) -> Sequence[TensorType] | None:
        return None
