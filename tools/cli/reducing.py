"""Shrinks a module on which a pass fails to the few ops that matter."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass

from fxdnn.dialects import kernel
from fxdnn.dialects.effects import Effects
from fxdnn.dialects.functions import (
    MAIN,
    WEIGHT,
    functions,
    make_function,
    remove_unused_functions,
    returned,
    set_argument_attributes,
)
from fxdnn.dialects.support.base import SignatureOp
from fxdnn.dialects.support.blocks import stamp_phases, used_values
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.types import ScalarType, symbols_of
from fxdnn.passes.simplify.inline import Inline
from fxdnn.support.inputs import complete_arguments
from fxdnn.support.runner import Pipeline
from fxdnn.support.text import verify
from fxdnn.tools.cli.checking import Fault, fault_in, in_order
from fxdnn.tools.cli.runnables import Runnable


def _excerpt(module: ModuleOp, name: str, kept: Collection[int]) -> ModuleOp:
    """A module whose `@main` has only the function's ops at the positions `kept`.

    What they need from the others becomes an argument, and what none of them reads becomes a result.
    """
    function = functions(module)[name]
    whole, block = function.body.block, Block()
    effects = Effects(whole)
    ops = [op for position, op in enumerate(whole.ops) if position in kept]
    defined, used = {r for op in ops for r in op.results}, dict.fromkeys(v for op in ops for v in used_values(op))
    needed = [value for value in used if value not in defined]
    symbols = frozenset().union(*(op.symbols for op in ops if isinstance(op, SignatureOp)))
    symbols = symbols.difference(*(symbols_of(value.type) for value in needed))
    # A size that the ops name is read from an argument.
    needed += [argument for argument in whole.args if argument not in used and symbols_of(argument.type) & symbols]
    mapping: dict[SSAValue, SSAValue] = {value: block.insert_arg(value.type, len(block.args)) for value in needed}
    block.add_ops([op.clone(mapping) for op in ops])
    stamp_phases(block)
    wanted = set(returned(whole))
    results = [mapping[r] for op in ops for r in op.results if r in wanted or r not in used]
    main = make_function(MAIN, block, results)
    constant = [effects.is_constant(value) and not isinstance(value.type, ScalarType) for value in needed]
    set_argument_attributes(main, [{WEIGHT: f"w{i}"} if flag else {} for i, flag in enumerate(constant)])
    helpers = (op for op in module.ops if not isinstance(op, func.FuncOp) or op.sym_visibility is not None)
    excerpt = ModuleOp([*(op.clone() for op in helpers if op is not function), main], dict(module.attributes))
    remove_unused_functions(excerpt)
    launched = {op.kernel.name for op in excerpt.walk() if isinstance(op, kernel.LaunchOp)}
    for op in list(excerpt.ops):
        if isinstance(op, kernel.DefinitionOp) and op.sym_name.data not in launched:
            excerpt.body.block.erase_op(op)
    return excerpt


def op_count(module: ModuleOp, name: str = MAIN) -> int:
    return len(functions(module)[name].body.block.ops) - 1


@dataclass
class Reducer:
    """Holds the smallest case so far that shows the fault on seeded arguments."""

    context: Context
    make_arguments: Callable[[ModuleOp, str], list[object]]
    tolerance: float | None
    module: ModuleOp
    function: str
    pipeline: Pipeline
    fault: Fault
    progress: Callable[[int], object]

    def _culprit(self, pipeline: Pipeline, fault: Fault) -> Sequence[ModulePass]:
        return pipeline.passes[fault.position : fault.position + 1]

    def attempt(self, make: Callable[[], ModuleOp], function: str, passes: Sequence[ModulePass]) -> bool:
        """Takes the case if the same pass still fails in the same way."""
        pipeline = replace(self.pipeline, passes=passes, dump_dir=None)
        try:
            verify(module := make())
            runnable = Runnable(module, function, self.make_arguments(module, function))
            fault = fault_in(runnable, pipeline, self.context, self.tolerance)
        except Exception:
            # The cut left a module that is invalid, or cannot run even before any pass.
            fault = None
        same = fault and fault.kind == self.fault.kind
        if fault and same and self._culprit(pipeline, fault) == self._culprit(self.pipeline, self.fault):
            self.module, self.function, self.pipeline, self.fault = module, function, pipeline, fault
        self.progress(op_count(self.module, self.function))
        return self.fault is fault

    def _after(self, passes: Sequence[ModulePass]) -> ModuleOp:
        module = in_order(self.module).clone()
        Pipeline(passes, self.pipeline.disabled).apply(module, self.context, verify_each=False)
        return module

    def _keep(self, kept: Collection[int]) -> bool:
        return self.attempt(lambda: _excerpt(self.module, self.function, kept), MAIN, self.pipeline.passes)

    def _drop_ops(self) -> None:
        """Drops runs of ops, halving their length whenever no run can go, until no single op can."""
        length = max(op_count(self.module, self.function) // 2, 1)
        while length:
            start, before = 0, op_count(self.module, self.function)
            while start < (count := op_count(self.module, self.function)):
                kept = set(range(count)).difference(range(start, start + length))
                start += 0 if kept and self._keep(kept) else length
            length = 1 if length == 1 and count < before else min(length // 2, max(count // 2, 1))

    def reduce(self) -> None:
        passes, position = self.pipeline.passes, self.fault.position
        culprit = self._culprit(self.pipeline, self.fault)
        if not (
            self.attempt(lambda: self._after(passes[:position]), self.function, culprit)
            or self.attempt(self.module.clone, self.function, passes[: position + 1])
        ):
            raise FxdnnError(f"seeded arguments do not show this fault, so try another --seed: {self.fault}")
        self.attempt(lambda: self._after([Inline()]), self.function, self.pipeline.passes)
        self._keep(range(op_count(self.module, self.function)))
        if op_count(self.module, self.function):
            self._drop_ops()


def seeded(sizes: dict[str, int], seed: int) -> Callable[[ModuleOp, str], list[object]]:
    return lambda module, function: complete_arguments(module, function, {}, sizes, seed)
