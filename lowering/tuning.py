"""Chooses among the ways to lower an op, and among the schedules of its kernel, by measuring each."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from fxdnn.dialects import fx, kernel
from fxdnn.dialects.functions import MAIN, WEIGHT, functions, make_function, set_argument_attributes
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.kernel.schedules import Schedule
from fxdnn.dialects.support.base import rebuilt, require
from fxdnn.dialects.support.errors import blaming
from fxdnn.dialects.support.types import TensorType, tensor
from fxdnn.lowering.choices import Offer, by_cost_rules
from fxdnn.lowering.codegen import cost_rules  # noqa: F401  (it registers our alternatives)
from fxdnn.lowering.codegen.registry import ALTERNATIVES, registered
from fxdnn.lowering.context import Chooser, Lowering
from fxdnn.passes.engine.rules import RuleLog, recording

LAST_RESORT = "oneDNN's primitive"
"""What an op gets when every offer is refused."""
EXAMPLE = "fx.example"
"""On an argument of a trial: the numbers that fill it, as JSON."""
_CLEAR_GAIN = 1.03
"""A smaller one is noise, and the cost rules keep their choice."""


class Stopwatch(Protocol):
    def __call__(self, modules: Mapping[str, ModuleOp]) -> Mapping[str, float]:
        """The seconds that each lowered module takes, as a part of the whole model."""


def excerpt(
    ops: Sequence[Operation], type_of: Callable[[SSAValue], Attribute], is_weight: Callable[[SSAValue], bool]
) -> ModuleOp:
    """A module that runs copies of the ops on values of other types, and returns the last one's results."""
    inputs = list(dict.fromkeys(value for op in ops for value in op.operands if value.owner not in ops))
    block = Block(arg_types=[type_of(value) for value in inputs])
    mapping: dict[SSAValue, SSAValue] = dict(zip(inputs, block.args, strict=True))
    for op in ops:
        operands, types = [mapping[value] for value in op.operands], [type_of(value) for value in op.results]
        block.add_op(copy := rebuilt(op, operands, types))
        mapping.update(zip(op.results, copy.results, strict=True))
    main = make_function(MAIN, block, copy.results)
    attributes = [{WEIGHT: f"w{n}"} if is_weight(value) else {} for n, value in enumerate(inputs)]
    if isinstance(first := block.first_op, kernel.GeneratedOp):
        with blaming(f"the examples of {first.name}", first.examples):
            for name, numbers in first.examples().items():
                require(len(numbers), f"'{name}' has no number")
                attributes[first.argument(name).index][EXAMPLE] = json.dumps(list(numbers))
    set_argument_attributes(main, attributes)
    return ModuleOp([main])


Lower = Callable[[func.FuncOp, ModuleOp, Chooser, dict[Operation, list[Operation]]], None]
"""Lowers a function, given the tail of each of its convolutions and products."""


class Tuner:
    """Lowers an op alone in each way that is offered, at the typical sizes, and takes the fastest."""

    def __init__(self, lower: Lower, stopwatch: Stopwatch, isa: Isa) -> None:
        self._lower, self._stopwatch, self._isa = lower, stopwatch, isa
        self._rescheduled: dict[str, tuple[str, Schedule]] = {}
        """For the name of a trial, the way that it takes and how it changes the schedule."""
        self._of_op: dict[Operation, Mapping[str, float]] = {}
        self._of_text: dict[str, Mapping[str, float]] = {}

    def __call__(self, op: Operation, offer: Offer, ctx: Lowering) -> str | None:
        if op not in self._of_op:
            self._of_op[op] = self._times([[anchor, *ctx.tails.get(anchor, ())] for anchor in (op, *offer.covers)], ctx)
        times = self._of_op[op]
        if not times.keys() >= set(offer.ways):
            return by_cost_rules(op, offer, ctx)
        best = min(times, key=times.__getitem__)
        way, schedule = self._rescheduled.get(best, (best, {}))
        if way in offer.ways:
            ctx.schedules[op] = schedule
            return way
        best = "PyTorch's kernel" if best == LAST_RESORT and not ctx.has_onednn else best
        offer.refused(op, f"{best} was faster when both were timed")
        return None

    def _times(self, chains: Sequence[Sequence[Operation]], ctx: Lowering) -> Mapping[str, float]:
        ops = [op for chain in chains for op in chain]

        def type_of(value: SSAValue) -> TensorType:
            if ctx.is_bound(value):
                return tensor(ctx.strided(value)).bound(ctx.sizes)
            type = tensor(value).bound(ctx.sizes)
            return type.channels_last() if isinstance(ops[0], fx.ConvolutionBase | fx.PoolOp) else type.dense()

        module = excerpt(ops, type_of, lambda value: ctx.is_bound(value) and ctx.is_constant(ctx.strided(value)))
        if any(getattr(op, "symbols", None) for op in module.walk()):
            return {}
        text = str(module)
        if text not in self._of_text:
            with recording(RuleLog()):
                self._of_text[text] = self._measure(module, [len(chain) for chain in chains])
        return self._of_text[text]

    def _alternatives(self, trial: ModuleOp) -> Iterable[Schedule]:
        for definition in trial.ops:
            if isinstance(definition, kernel.ReadableOp) and (alternatives := registered(ALTERNATIVES, definition)):
                return alternatives(definition.subject, self._isa)
        return ()

    def _measure(self, module: ModuleOp, lengths: Sequence[int]) -> Mapping[str, float]:
        offers: list[Offer] = []

        def lowered(way: str, schedule: Schedule | None = None) -> ModuleOp:
            trial = module.clone()
            main = functions(trial)[MAIN]
            ops = iter(main.body.ops)
            tails = {next(ops): [next(ops) for _ in range(length - 1)] for length in lengths}
            subject = main.body.block.first_op

            def choose(op: Operation, offer: Offer, ctx: Lowering) -> str | None:
                if op is not subject:
                    return self(op, offer, ctx)
                ctx.schedules[op] = schedule or {}
                if way == LAST_RESORT:
                    offers.append(offer)
                return way if way in offer.ways else None

            self._lower(main, trial, choose, tails)
            return trial

        trials = {LAST_RESORT: lowered(LAST_RESORT)}
        for way in dict.fromkeys(way for offer in offers for way in offer.ways):
            trials[way] = lowered(way)
            for schedule in self._alternatives(trials[way]):
                name = f"{way} with {', '.join(f'{field} = {value}' for field, value in schedule.items())}"
                trials[name], self._rescheduled[name] = lowered(way, schedule), (way, schedule)
        if isinstance(functions(module)[MAIN].body.block.first_op, kernel.GeneratedOp):
            del trials[LAST_RESORT]  # Its only way is taken whatever is chosen.
        times = dict(self._stopwatch(trials))
        times[next((offer.ways[0] for offer in offers if offer.objection is None), LAST_RESORT)] /= _CLEAR_GAIN
        return times
