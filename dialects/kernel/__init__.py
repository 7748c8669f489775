"""The kernel dialect: definitions and their schedules, launches, native code, and the `Isa` that describes a CPU."""

from xdsl.ir import Dialect

from fxdnn.dialects.kernel.bags import BagsOp
from fxdnn.dialects.kernel.convolutions import DepthwiseOp, WinogradConvOp, WinogradOp
from fxdnn.dialects.kernel.custom import CustomOp, GeneratedOp
from fxdnn.dialects.kernel.matmul import MatmulOp
from fxdnn.dialects.kernel.ops import (
    BAD_INDEX,
    BAD_INDEX_IN_BAG,
    BAD_OFFSETS,
    CAUSES,
    NO_STEPS,
    AssemblyOp,
    ConcatOp,
    DefinitionOp,
    ExtractElementOp,
    FloatToIntegerOp,
    InstructionOp,
    LaunchOp,
    LoopOp,
    NativeOp,
    ReadableOp,
    YieldOp,
    entry_name,
    find_definition,
)
from fxdnn.dialects.kernel.recurrence import RecurrenceOp
from fxdnn.dialects.kernel.row_attention import RowAttentionOp
from fxdnn.dialects.kernel.schedules import ScheduleAttr
from fxdnn.dialects.kernel.sliding import ChannelwiseOp, ConvOp, DirectConvOp
from fxdnn.dialects.kernel.tiled import AttentionOp, LinearOp, UnpackOp

__all__ = [
    "BAD_INDEX",
    "BAD_INDEX_IN_BAG",
    "BAD_OFFSETS",
    "CAUSES",
    "KERNEL",
    "NO_STEPS",
    "AssemblyOp",
    "AttentionOp",
    "BagsOp",
    "ChannelwiseOp",
    "ConcatOp",
    "ConvOp",
    "CustomOp",
    "DefinitionOp",
    "DepthwiseOp",
    "DirectConvOp",
    "GeneratedOp",
    "InstructionOp",
    "LaunchOp",
    "LinearOp",
    "LoopOp",
    "MatmulOp",
    "NativeOp",
    "ReadableOp",
    "RecurrenceOp",
    "RowAttentionOp",
    "UnpackOp",
    "WinogradConvOp",
    "WinogradOp",
    "YieldOp",
    "entry_name",
    "find_definition",
]

KERNEL = Dialect(
    "kernel",
    [
        LaunchOp,
        ConcatOp,
        LoopOp,
        AttentionOp,
        RowAttentionOp,
        LinearOp,
        UnpackOp,
        MatmulOp,
        WinogradOp,
        WinogradConvOp,
        DepthwiseOp,
        ConvOp,
        DirectConvOp,
        ChannelwiseOp,
        BagsOp,
        RecurrenceOp,
        CustomOp,
        YieldOp,
        NativeOp,
        AssemblyOp,
        FloatToIntegerOp,
        ExtractElementOp,
        InstructionOp,
    ],
    [ScheduleAttr],
)
