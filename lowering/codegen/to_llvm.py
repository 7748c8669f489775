"""Expands a `vec.kernel` to LLVM code: functions that take an array of arguments, and run on OpenMP's threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import Rewriter

from fxdnn.dialects import kernel, vec
from fxdnn.dialects.kernel.isa import Isa
from fxdnn.dialects.native.assembly import assembly
from fxdnn.dialects.native.basic_blocks import flattened
from fxdnn.dialects.native.builder import Function, Index, Value, both, share_of
from fxdnn.dialects.support.sizes import Expr
from fxdnn.dialects.vec.reading import read
from fxdnn.lowering.codegen.to_loops import KernelToLoops


class _NativeFunction(Function):
    """A function whose first parameter is the kernel's array of arguments."""

    def __init__(
        self, name: str, parameters: Sequence[str], loops: vec.KernelOp, isa: Isa, numbers: dict[tuple[str, Expr], int]
    ) -> None:
        super().__init__(name, ("ptr", *parameters))
        self._loops, self.isa, self._numbers = loops, isa, numbers
        self._buffers = len(loops.body.block.args)
        self._slots: dict[int, Value] = {}
        self.team = self.index(0), self.index(1)
        """What `vec.thread` and `vec.threads` give."""

    def helper(self, name: str, parameters: Sequence[str]) -> _NativeFunction:
        self.helpers.append(function := _NativeFunction(name, parameters, self._loops, self.isa, self._numbers))
        return function

    def _slot(self, position: int, kind: str) -> Value:
        if position not in self._slots:
            with self.inside(self.prologue):
                self._slots[position] = self.parameters[0].advanced(8 * position).load(kind)
        return self._slots[position]

    def buffer(self, position: int) -> Value:
        return self._slot(position, "ptr")

    def symbolic(self, number: Expr, kind: str) -> Value:
        first = self._buffers + (2 if self._loops.scratch_bytes else 0)
        return self._slot(first + self._numbers.setdefault((kind, number), len(self._numbers)), kind)

    @property
    def scratch(self) -> Value:
        return self.parameters[3]

    def _call_worker(self, name: str, begin: Index, end: Index, thread: Index, threads: Index) -> None:
        size = self._loops.scratch_bytes
        scratch = self.buffer(self._buffers).advanced(thread * size) if size else self.parameters[0]
        team = self.index(thread), self.index(threads)
        self.call(name, (self.parameters[0], self.index(begin), self.index(end), scratch, *team))

    def parallel(self, count: Callable[[Function], Index], threaded: Value | bool, work: Callable[..., None]) -> None:
        number = len(self.helpers) or ""
        worker = self.helper(f"work{number}", ("i64", "i64", "ptr", "i64", "i64"))
        worker.team = worker.parameters[4], worker.parameters[5]
        work(worker, *worker.parameters[1:3])

        def share(function: _NativeFunction, thread: Value, threads: Value) -> None:
            function._call_worker(worker.name, *share_of(count(function), thread, threads), thread, threads)

        def on_all_threads() -> None:
            # No more threads may come than have scratch memory.
            limit = self._slot(self._buffers + 1, "i64") if self._loops.scratch_bytes else self.constant(0, "i32")
            self.on_threads(f"share{number}", limit, share)

        items = count(self)
        worthwhile = both(threaded, items > 1)
        self.when(worthwhile, on_all_threads)
        alone = not worthwhile if isinstance(worthwhile, bool) else ~worthwhile
        self.when(alone, lambda: self._call_worker(worker.name, 0, items, 0, 1))


def to_native(loops: vec.KernelOp, isa: Isa, *, as_text: bool) -> kernel.NativeOp:
    numbers: dict[tuple[str, Expr], int] = {}
    read(loops.body.block, entry := _NativeFunction("entry", (), loops, isa, numbers))
    entry.name = kernel.entry_name(loops.function_type, list(numbers), loops.scratch_bytes)
    ops: list[Operation]
    if as_text:
        ops = [kernel.AssemblyOp.create(properties={"text": StringAttr(assembly(flattened(entry)))})]
    else:
        from fxdnn.dialects.kernel.llvm_ops import to_ops  # The llvm dialect takes long to import.

        ops = [ModuleOp(to_ops(flattened(entry)))]
    body = Region(Block(ops))
    native = kernel.NativeOp(loops.sym_name.data, loops.function_type, list(numbers), body, loops.scratch_bytes)
    native.location = loops.location
    return native


@dataclass(frozen=True)
class KernelToLlvm(KernelToLoops):
    """Turns each kernel into vectorized, threaded functions of the `llvm` dialect, and drops the unused ones.

    A readable definition goes through `kernel-to-loops` first. Loops keep the width that they have.
    """

    name = "kernel-to-llvm"

    assembly: bool = False
    """Write LLVM's own assembly instead, as compiling a model does."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        for loops in [child for child in op.ops if isinstance(child, vec.KernelOp)]:
            Rewriter.replace_op(loops, to_native(loops, self.make_isa(), as_text=self.assembly))
