"""The fx dialect: PyTorch programs as a few structured ops and one generic call."""

from xdsl.ir import Dialect

from fxdnn.dialects.fx.bags import BAG_MODES, EmbeddingBagOp
from fxdnn.dialects.fx.elementwise import (
    POINTWISE,
    AmaxOp,
    MeanOp,
    PointwiseOp,
    ReductionOp,
    SumOp,
    pointwise,
)
from fxdnn.dialects.fx.gradients import KEEP_CHANNELS_LAST, ConvWeightGradientOp
from fxdnn.dialects.fx.layers import (
    AttentionBase,
    AttentionOp,
    AutocastOp,
    BatchNormOp,
    ConvolutionBase,
    ConvOp,
    ConvTransposeOp,
    EmbeddingOp,
    GroupNormOp,
    LayerNormOp,
    LinearOp,
    LstmOp,
    MatmulOp,
    PoolOp,
    SoftmaxOp,
    linear,
    matmul,
)
from fxdnn.dialects.fx.memory import (
    ConcatOp,
    ConstantOp,
    CopyOp,
    ExpandOp,
    IotaOp,
    PadOp,
    PermuteOp,
    ReshapeOp,
    SliceOp,
    ViewOp,
    WriteOp,
    cast,
    concat,
    copy,
    expand,
    full,
    narrow,
    permute,
    reshape,
    transpose,
)
from fxdnn.dialects.fx.packed import PackedAttentionOp
from fxdnn.dialects.fx.quantized import (
    AffineOp,
    DequantizeOp,
    Int8ConvOp,
    Int8LinearOp,
    Int8ProductOp,
    QuantizeOp,
    SymmetricOp,
)
from fxdnn.dialects.fx.recurrent import GATES, RecurrenceOp, RnnOp
from fxdnn.dialects.fx.structure import (
    AutocastEnterOp,
    AutocastExitOp,
    CallOp,
    FusedOp,
    GradModeOp,
    GraphOp,
    MarkerOp,
    MeasureOp,
    ReturnOp,
    ScalarOp,
    YieldOp,
    autocast_states,
    fused,
)
from fxdnn.dialects.fx.weight_only import (
    Int8ScaleOp,
    NarrowLinearBase,
    QuantizedLinearOp,
    QuantizeWeightsOp,
    WeightOnlyLinearOp,
)
from fxdnn.dialects.support.lexing import mend_string_literals
from fxdnn.dialects.support.literals import LiteralAttr
from fxdnn.dialects.support.types import OpaqueType, ScalarType, TensorType

mend_string_literals()

FX = Dialect(
    "fx",
    [
        *(CallOp, ScalarOp, FusedOp, YieldOp, GraphOp, ReturnOp, AutocastEnterOp, AutocastExitOp, GradModeOp),
        *(ReshapeOp, PermuteOp, SliceOp, ExpandOp, CopyOp, WriteOp, ConcatOp, PadOp, ConstantOp, IotaOp),
        *(ConvOp, ConvTransposeOp, LinearOp, MatmulOp, AttentionOp, LstmOp, EmbeddingOp, EmbeddingBagOp, PoolOp),
        *(BatchNormOp, LayerNormOp, GroupNormOp, SoftmaxOp, SumOp, MeanOp, AmaxOp),
        *(WeightOnlyLinearOp, QuantizeWeightsOp, QuantizedLinearOp, Int8ScaleOp),
        *(QuantizeOp, DequantizeOp, SymmetricOp, Int8ConvOp, Int8LinearOp),
        *(RnnOp, RecurrenceOp),
        ConvWeightGradientOp,
        *(MeasureOp, PackedAttentionOp),
        *POINTWISE.values(),
    ],
    [TensorType, ScalarType, OpaqueType, LiteralAttr],
)
