"""Times the sort and the search for repeats, in CPU seconds, on synthetic graphs of growing size."""

import argparse
import gc
import random
from collections.abc import Callable
from time import process_time

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, OpResult, SSAValue

from fxdnn.dialects import fx
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import MAIN, Hints, make_function
from fxdnn.dialects.support.types import TensorType
from fxdnn.passes.schedule.dedup import Deduplicate
from fxdnn.passes.schedule.order import stable_order
from fxdnn.passes.schedule.peak_memory import leanest_order
from fxdnn.passes.schedule.repeats import RepeatSearch

TYPE = TensorType.of("f32", (8, 8))
LAYER_SIZES: dict[str, Callable[[int], int]] = {
    "layers of 50": lambda ops: 50,
    "two halves": lambda ops: ops // 2,
    "random": lambda ops: ops,
}


def build(ops: int, layer_size: int) -> tuple[ModuleOp, Block]:
    """A stack of copies of one random layer, which has skip connections and uses a value that all layers share."""
    block = Block(arg_types=[TYPE, TYPE])
    x: SSAValue = block.args[0]
    for _ in range(ops // layer_size):
        rng, values = random.Random(0), [block.args[1], x]
        for _ in range(layer_size):
            function = rng.choice(["add", "sub", "mul", "relu", "tanh", "exp"])
            others = [rng.choice(values[-8:])] if function in ("add", "sub", "mul") else []
            x = fx.POINTWISE[function](x, *others, type=TYPE).result
            assert isinstance(x, OpResult)
            block.add_op(x.op)
            values.append(x)
    return ModuleOp([make_function(MAIN, block, [x])]), block


def seconds(work: Callable[[], object]) -> float:
    gc.collect()
    start = process_time()
    work()
    return process_time() - start


def report(name: str, ops: int) -> None:
    module, block = build(ops, LAYER_SIZES[name](ops))
    times = [
        seconds(lambda: stable_order(Effects(block))),
        seconds(lambda: leanest_order(Effects(block), Hints())),
        seconds(lambda: list(RepeatSearch(Effects(block)).regions())),
        seconds(lambda: Deduplicate().apply(Context(), module)),
    ]
    left = sum(op.name.startswith("fx.") for op in module.walk())
    print(f"{name:<14}{ops:>8}{''.join(f'{time:>14.3f}' for time in times)}{left:>10}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ops", type=int, nargs="+", default=[1_000, 10_000, 100_000], help="the graph sizes")
    sizes = parser.parse_args().ops
    if min(sizes) < 50:
        parser.error("a graph needs at least 50 ops")
    columns = ["sort, s", "by memory, s", "search, s", "all dedup, s"]
    print(f"{'graph':<14}{'ops':>8}{''.join(f'{column:>14}' for column in columns)}{'ops left':>10}")
    for name in LAYER_SIZES:
        for ops in sizes:
            report(name, ops)


if __name__ == "__main__":
    main()
