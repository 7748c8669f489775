"""Runs the primitives of an `fx.fused` group of the kind `parallel`, each on one thread."""

from collections import defaultdict

from xdsl.ir import SSAValue

from fxdnn.dialects import fx, onednn
from fxdnn.dialects.errors import FxdnnError, at
from fxdnn.dialects.types import TensorType
from fxdnn.runtime.arena import ALIGNMENT
from fxdnn.runtime.batches import Batch
from fxdnn.runtime.native import NativeCall, Site, native
from fxdnn.runtime.primitives import PrimitiveCall, Problem


class SideBySide(Batch):
    def __init__(self, group: fx.FusedOp, site: Site) -> None:
        numbers: dict[SSAValue, int] = {v: i for i, v in enumerate((*group.body.block.args, *group.yielded))}
        self._targets: dict[int, list[tuple[NativeCall, int, int]]] = defaultdict(list)
        wanted: dict[int, TensorType] = {}
        calls = []
        for op in group.members:
            products = isinstance(op, onednn.InnerProductOp | onednn.MatmulOp)
            if not (products and op.accumulator is None and not op.symbols and op.result in numbers):  # type: ignore[attr-defined]
                raise FxdnnError(f"{op.name}{at(op.location)} cannot run side by side with others")
            call = PrimitiveCall(Problem.of(op, site.type, threads=1), site, at(op.location), own_stream=True)  # type: ignore[arg-type]
            buffers = [numbers[value] for value in (*op.operands, *op.results)]
            for index, number in enumerate(buffers):
                self._targets[number].append((call, index, 0))
            self._targets[len(numbers)].append((call, len(buffers), self.scratch_bytes))
            self.scratch_bytes += -(-call.scratch_bytes // ALIGNMENT) * ALIGNMENT
            wanted |= {buffers[index]: layout for index, layout in call.wanted_layouts.items()}
            calls.append(call)
        if any(len(self._targets[number]) > 1 for number in wanted):
            raise FxdnnError(f"the products{at(group.location)} share a weight that one of them must repack")
        super().__init__(calls, site.threads)
        self.wanted_layouts = wanted
        self.implementation = "+".join(dict.fromkeys(call.implementation for call in calls))

    def point(self, index: int, address: int) -> None:
        for call, own, offset in self._targets[index]:
            call.point(own, address + offset)


native(fx.FusedOp)(SideBySide)
