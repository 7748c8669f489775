"""Gathers a report's facts from a build, and times its ops."""

from __future__ import annotations

import statistics
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from xdsl.dialects import func
from xdsl.ir import Block, Operation, SSAValue

from fxdnn.dialects import buffer, fx, kernel, onednn
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import (
    MAIN,
    WEIGHT,
    argument_attribute,
    argument_names,
    conditions,
    functions,
    hints,
    returned,
)
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.errors import describe_location
from fxdnn.dialects.support.types import TensorType
from fxdnn.executable import Build
from fxdnn.report.report import Report
from fxdnn.report.rows import KERNEL, ONEDNN, PYTORCH, Dataflow, Declined, Row
from fxdnn.runtime.native import is_native
from fxdnn.runtime.onednn.primitives import HostTarget
from fxdnn.support.inputs import copies
from fxdnn.support.timing import take_turns

_LOWER = "lower "


def _members(op: kernel.LaunchOp, build: Build) -> Sequence[Any]:
    """The fx ops that a launch computes."""
    definition = kernel.find_definition(build.module, op.kernel.name)
    return definition.members[definition.PROLOGUE :] if isinstance(definition, kernel.ReadableOp) else ()


def _narrow_weights(op: SignatureOp, build: Build) -> str:
    definition = kernel.find_definition(build.module, op.kernel.name) if isinstance(op, kernel.LaunchOp) else None
    dtype = definition.weights.dtype if isinstance(definition, kernel.LinearOp) else "f32"
    weights = "" if dtype == "f32" else {"i8": "int8", "ui8": "int4"}.get(dtype, dtype) + " weights"
    return f"int8 by {weights}" if isinstance(definition, kernel.LinearOp) and definition.quantized else weights


def _name_and_parts(op: SignatureOp, build: Build) -> tuple[str, tuple[str, ...]]:
    if isinstance(op, kernel.LaunchOp):
        members = _members(op, build)
        name, *parts = [member.name.partition(".")[2] for member in members] or [op.kernel.name]
        return name, tuple(parts)
    if isinstance(op, fx.FusedOp):
        return op.kind, tuple(member.name for member in op.members if not isinstance(member, fx.ViewOp))
    if isinstance(op, onednn.PostOpsOp):
        return op.name, tuple(term.name for term in op.post_ops)
    return op.target if isinstance(op, fx.CallOp) else op.name, ()


def _precision(build: Build) -> str | None:
    if any(isinstance(op, fx.Int8ScaleOp) for op in build.module.walk()):
        return "int8"
    return "bf16" if build.log.hits.get("bf16-product") else None


def _drops_nan(op: Operation) -> bool:
    return isinstance(op, onednn.CheckedOp) and op.loses_nan and not op.keep_nan


def _measured(build: Build) -> list[str]:
    return [op.binds[0] for op in build.module.walk() if isinstance(op, fx.MeasureOp)]


def _timings(build: Build, function: func.FuncOp, arguments: Sequence[Any]) -> dict[Operation, float]:
    """Each op's median time. The runs leave the arguments and the random generator as they were."""
    samples: dict[Operation, list[float]] = defaultdict(list)

    @contextmanager
    def timed(op: Operation) -> Iterator[None]:
        start = time.perf_counter()
        yield
        samples[op].append(time.perf_counter() - start)

    effects = Effects(function.body.block)
    written = {argument.index for argument in function.args if effects.is_written(argument)}

    def run() -> None:
        build.program(copies(arguments, written), observer=timed)

    with torch.random.fork_rng(devices=[]):
        build.program(copies(arguments, written))
        take_turns({"profiled": run}, fewest=5, most=200, seconds=1.0)
    return {op: statistics.median(seconds) for op, seconds in samples.items()}


def _dataflow(ops: Sequence[SignatureOp], function: func.FuncOp) -> Dataflow:
    block: Block = (ops[0].parent if ops else None) or function.body.block
    weights, names = argument_attribute(function, WEIGHT), argument_names(function)
    inputs = [argument for argument in block.args if argument.index not in weights]
    origins: dict[SSAValue, int] = {argument: node for node, argument in enumerate(inputs)}
    nodes: dict[Operation, int] = {op: node for node, op in enumerate(ops, len(inputs))}
    edges: list[tuple[int, int]] = []
    for op in block.ops:
        if op in nodes:
            edges += [(origins[value], nodes[op]) for value in op.operands if value in origins]
            origins |= dict.fromkeys(op.results, nodes[op])
        elif isinstance(op, buffer.MaterializeOp):
            origins[op.destination] = origins[op.value]
        elif isinstance(op, buffer.ViewOp | fx.ViewOp) and op.x in origins:
            origins[op.result] = origins[op.x]
    edges += [(origins[v], node) for node, v in enumerate(returned(block), len(inputs) + len(ops)) if v in origins]
    return Dataflow(tuple(names[arg.index] for arg in inputs), len(returned(block)), tuple(dict.fromkeys(edges)))


def make_report(
    build: Build, arguments: Sequence[Any] | None = None, *, profile: bool = False, function: str = MAIN
) -> Report:
    """The report at the sizes of the function's `arguments`, or else of the latest call, or else at typical ones."""
    program, entry, sizes = build.program, functions(build.module)[function], hints(build.module)
    if arguments is not None:
        sizes.update(program.signature.bind(arguments, {}))
    seconds = _timings(build, entry, arguments) if profile and arguments is not None else {}
    plan = program.last_plan if profile or arguments is None else None
    sizes.update({name: plan.site.symbols[name] for name in _measured(build) if plan and name in plan.site.symbols})
    planned = plan.implementations if plan else {}
    reasons = {(rule.removeprefix(_LOWER), at): why for rule, why, at in build.log.declines if rule.startswith(_LOWER)}

    def row(op: SignatureOp) -> Row:
        implementation, reason = "", ""
        if isinstance(op, onednn.ConcatOp | fx.FusedOp):
            place, implementation = ONEDNN, planned.get(op, "")
        elif isinstance(op, onednn.PrimitiveOp):
            place, implementation = ONEDNN, planned.get(op) or HostTarget().implementation(op, sizes) or "ref"
        elif isinstance(op, kernel.ConcatOp):
            place, implementation = KERNEL, planned.get(op, "")
        elif is_native(op):
            place, implementation = KERNEL, _narrow_weights(op, build)
        else:
            place = PYTORCH
            reason = reasons.get((op.name, op.location)) or reasons.get((fx.FusedOp.name, op.location), "")
        name, parts = _name_and_parts(op, build)
        result = ", ".join(type.dense().text for type in op.result_types if isinstance(type, TensorType))
        source = describe_location(op.location)
        flops = sum(part.flops(sizes) for part in (_members(op, build) if isinstance(op, kernel.LaunchOp) else [op]))
        return Row(name, parts, place, result, implementation, source, reason, flops, seconds.get(op))

    declines = (Declined(rule, why, describe_location(at)) for rule, why, at in build.log.declines)
    return Report(
        rows=tuple(map(row, program.ops)),
        hits=dict(build.log.hits),
        declines=tuple(declined for declined in declines if not declined.rule.startswith(_LOWER)),
        rounded_to=tuple(sorted({op.format for op in build.module.walk() if isinstance(op, fx.QuantizeWeightsOp)})),
        precision=_precision(build),
        conditions=conditions(build.module),
        _drops_nan=not build.strict_nan or any(map(_drops_nan, build.module.walk())),
        _flow=_dataflow(program.ops, entry),
    )
