"""The buffer dialect: where each value lies, and for how long. `plan` reads that from a function, and checks it."""

from fxdnn.dialects.buffer.ops import (
    BUFFER,
    EXPLICIT,
    WRITTEN,
    AllocOp,
    BufferOp,
    DeallocOp,
    MaterializeOp,
    ViewOp,
    is_bufferized,
)
from fxdnn.dialects.buffer.plan import Buffer, Home, MemoryPlan, Place, concat_slots, depends_on_data
