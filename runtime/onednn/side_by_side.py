"""Runs the primitives of an `fx.fused` group of the kind `parallel`, each on one thread."""

from collections import defaultdict

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.support.errors import FxdnnError, at
from fxdnn.dialects.support.types import TensorType
from fxdnn.runtime.arena import aligned
from fxdnn.runtime.jit.launcher import CallGroup
from fxdnn.runtime.native import Setter, Site, native
from fxdnn.runtime.onednn.descriptors import OpDescriptor
from fxdnn.runtime.onednn.primitives import PrimitiveCall


class SideBySide(CallGroup):
    def __init__(self, group: fx.FusedOp, site: Site) -> None:
        numbers: dict[SSAValue, int] = {v: i for i, v in enumerate((*group.body.block.args, *group.yielded))}
        setters: dict[int, list[Setter]] = defaultdict(list)
        wanted: dict[int, TensorType] = {}
        calls = []
        for op in group.members:
            products = isinstance(op, onednn.InnerProductOp | onednn.MatmulOp)
            if not (products and op.accumulator is None and not op.symbols and op.result in numbers):  # type: ignore[attr-defined]
                raise FxdnnError(f"{op.name}{at(op.location)} cannot run side by side with others")
            call = PrimitiveCall(OpDescriptor.of(op, site.type, threads=1), site, at(op.location), own_stream=True)  # type: ignore[arg-type]
            buffers = [numbers[value] for value in (*op.operands, *op.results)]
            for index, number in enumerate(buffers):
                setters[number] += call.setters.get(index, ())
            scratch = call.setters.get(len(buffers), ())
            setters[len(numbers)] += [(function, target, self.scratch_bytes) for function, target, _ in scratch]
            self.scratch_bytes += aligned(call.scratch_bytes)
            wanted |= {buffers[index]: layout for index, layout in call.wanted_layouts.items()}
            calls.append(call)
        if any(len(setters[number]) > 1 for number in wanted):
            raise FxdnnError(f"the products{at(group.location)} share a weight that one of them must repack")
        super().__init__(calls, site.threads)
        self.wanted_layouts, self.setters = wanted, setters
        self.implementation = "+".join(dict.fromkeys(call.implementation for call in calls))


native(fx.FusedOp)(SideBySide)
