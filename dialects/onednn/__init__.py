"""The onednn dialect: one op for each primitive."""

from fxdnn.dialects.onednn.algorithms import BINARY, ELTWISE
from fxdnn.dialects.onednn.ops import (
    DTYPES,
    LONGEST_SUM,
    MAX_POST_OPS,
    MAX_RANK,
    ONEDNN,
    BinaryOp,
    CheckedOp,
    ConcatOp,
    ConvolutionBase,
    ConvolutionOp,
    ConvolutionWeightGradientOp,
    DeconvolutionOp,
    EltwiseOp,
    InnerProductOp,
    LayerNormOp,
    LstmOp,
    MatmulOp,
    PoolingOp,
    PostOpsOp,
    PrimitiveOp,
    ReorderOp,
    SoftmaxOp,
    WidenOp,
    can_describe,
)
