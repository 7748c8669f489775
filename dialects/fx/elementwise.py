"""Pointwise ops, one for each function in `dialects/pointwise/table.py`, and reductions."""

from typing import Any, ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from fxdnn.dialects.pointwise import FUNCTIONS, PointwiseFunction
from fxdnn.dialects.support.base import INDEX, TENSOR, TENSOR_OR_NUMBER, Param, SignatureOp, option, require
from fxdnn.dialects.support.strides import broadcast_shape, broadcasts_to, shapes_differ
from fxdnn.dialects.support.types import ORDINARY, TensorType, tensor


class PointwiseOp(SignatureOp):
    """PyTorch's function of the same name, on broadcast tensors and literal numbers.

    Tensors are converted to the result's dtype first; f16 and bf16 then compute in f32. Comparisons and
    `logical_not` take tensors of one dtype and return bool, and the condition of `where` is bool.

    Two are not PyTorch's. `saturate` is a clamp that turns NaN into `low`. `spelled_gelu` is GELU's formula, which
    keeps +inf, where PyTorch's `gelu` gives NaN on some CPUs.
    """

    FUNCTION: ClassVar[str]

    @property
    def function(self) -> PointwiseFunction:
        return FUNCTIONS[self.FUNCTION]

    @property
    def jumps_at_zero(self) -> list[Any]:
        """The arguments in which -0.0, 0.0 and the smallest numbers give results that are far apart."""
        return [self.argument(name) for name in self.function.jumps_at_zero]

    @property
    def values(self) -> list[Any]:
        """The arguments in order: SSA values and numbers."""
        return list(self.arguments.values())

    def check(self) -> None:
        operands, result = [tensor(operand) for operand in self.operands], self.type
        require(operands, "needs at least one tensor")
        require(all(t.dtype in ORDINARY for t in (*operands, result)), "takes real numbers and bool only")
        shapes = [operand.shape for operand in operands]
        require(
            all(broadcasts_to(shape, result.shape) for shape in shapes)
            and not shapes_differ(broadcast_shape(*shapes), result.shape),
            f"{' and '.join(operand.text for operand in operands)} do not broadcast to {result.text}",
        )
        if self.function.predicate:
            require(result.dtype == "bool", "returns bool")
            require(len({operand.dtype for operand in operands}) == 1, "compares tensors of one dtype")
        if self.FUNCTION == "where":
            condition = self.argument("condition")
            require(TENSOR.accepts(condition) and tensor(condition).dtype == "bool", "needs a bool condition")


def define_op(op_name: str, function: str, parameters: tuple[str, ...], module: str = __name__) -> type[PointwiseOp]:
    for name in parameters:
        if hasattr(PointwiseOp, name) or name == "out":
            raise ValueError(f"{op_name} cannot have a parameter '{name}', since every op uses that name")
    fields: dict[str, Any] = {name: Param(TENSOR_OR_NUMBER) for name in parameters}
    fields |= {"name": op_name, "FUNCTION": function, "__module__": module}
    return irdl_op_definition(type(f"{function.title().replace('_', '').replace('.', '')}Op", (PointwiseOp,), fields))


POINTWISE: dict[str, type[PointwiseOp]] = {
    name: define_op(f"fx.{name}", name, f.parameters) for name, f in FUNCTIONS.items() if f.is_op
}


def pointwise(function: str, *values: Any, dtype: str | None = None) -> SSAValue:
    """Applies a function. The result is laid out as its first full-sized tensor, and has that one's dtype."""
    operands = [tensor(value) for value in values[function == "where" :] if isinstance(value, SSAValue)]
    shape = broadcast_shape(*(tensor(value).shape for value in values if isinstance(value, SSAValue)))
    model = next((operand for operand in operands if operand.shape == shape), None)
    if FUNCTIONS[function].predicate:
        dtype = "bool"
    result = TensorType.of(dtype or (model or operands[0]).dtype, shape)
    return POINTWISE[function](*values, type=result.dense(model.order) if model else result).result


class ReductionOp(SignatureOp):
    """Reduces the axes `dims` of `x` to size 1."""

    x = Param(TENSOR)
    dims = option(INDEX.list())

    def check(self) -> None:
        source, dims = tensor(self.x), self.dims
        require(dims and list(dims) == sorted(set(dims)) and dims[-1] < source.rank, "'dims' must ascend within x")
        shape = [1 if axis in dims else size for axis, size in enumerate(source.shape)]
        require(source.dtype == self.type.dtype, "keeps the dtype")
        require(not shapes_differ(shape, self.type.shape), f"the result's shape must be {shape}")


@irdl_op_definition
class SumOp(ReductionOp):
    """The sum over `dims`, which stay as size 1."""

    name = "fx.sum"


@irdl_op_definition
class MeanOp(ReductionOp):
    """The mean over `dims`, which stay as size 1."""

    name = "fx.mean"


@irdl_op_definition
class AmaxOp(ReductionOp):
    """The maximum over `dims`, which stay as size 1."""

    name = "fx.amax"
