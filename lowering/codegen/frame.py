"""The frame around any kernel's code: its arguments, its entry, and the division of its work among threads."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects import llvm
from xdsl.ir import Block, Region

from fxdnn.dialects.kernel import DefinitionOp, NativeOp, entry_name
from fxdnn.dialects.support.sizes import Expr, Size
from fxdnn.lowering.codegen.builder import Function, Index, Value

PARALLEL_COST = 100_000
"""The vector instructions, times their lanes, from which waking the other threads pays."""
_PAGE = 4096


class KernelFunction(Function):
    """A function whose first parameter is the kernel's array of arguments."""

    def __init__(self, frame: Frame, name: str, parameters: tuple[str, ...] = (), returns: str | None = None) -> None:
        super().__init__(name, ("ptr", *parameters), returns)
        self._frame = frame
        self._slots: dict[int, Value] = {}

    def _slot(self, position: int, kind: str) -> Value:
        if position not in self._slots:
            with self.at_entry():
                self._slots[position] = self.parameters[0].advanced(8 * position).load(kind)
        return self._slots[position]

    def buffer(self, position: int) -> Value:
        """The address of an operand or, counting on, of a result."""
        return self._slot(position, "ptr")

    def size(self, size: Size) -> Index:
        return size if isinstance(size, int) else self._slot(self._frame.slot(size, "i64"), "i64")

    @property
    def scratch(self) -> Value:
        """In the work of `parallel`: this thread's own memory, which starts at a cache line and holds anything."""
        return self.parameters[3]

    def threads(self) -> Value:
        """How many threads have scratch memory."""
        return self._slot(self._frame.buffers + 1, "i64")

    def real(self, number: Expr) -> Value:
        return self._slot(self._frame.slot(number, "f64"), "f64")


class Frame:
    """Builds the native form of a definition: write the code with `entry` and `parallel`, then `finish`."""

    def __init__(self, definition: DefinitionOp, scratch: int = 0) -> None:
        """`scratch` is the bytes of working memory that each thread needs."""
        self._definition = definition
        self._scratch = -(-scratch // _PAGE) * _PAGE
        self.buffers = len(definition.inputs) + len(definition.outputs)
        self._numbers: dict[tuple[str, Expr], int] = {}
        self._functions: list[llvm.FuncOp] = []
        self._callees: dict[str, llvm.LLVMFunctionType] = {}
        self.entry = KernelFunction(self, "entry", returns="i32")

    def slot(self, number: Expr, kind: str) -> int:
        return self.buffers + (2 if self._scratch else 0) + self._numbers.setdefault((kind, number), len(self._numbers))

    def _add(self, function: Function, result: Value | None = None) -> None:
        self._functions.append(function.finish(result))
        self._callees |= function.callees

    def parallel(
        self,
        count: Callable[[KernelFunction], Index],
        cost: Size,
        work: Callable[[KernelFunction, Value, Value], None],
        parallel_from: int = PARALLEL_COST,
    ) -> None:
        """Makes the entry run `work(function, begin, end)` on ranges that cover `count(function)` items.

        If the cost of them all is high enough, each thread of the OpenMP pool takes one range.
        """
        entry, number = self.entry, len(self._functions) or ""
        worker = KernelFunction(self, f"work{number}", ("i64", "i64", "ptr") if self._scratch else ("i64", "i64"))
        work(worker, *worker.parameters[1:3])
        self._add(worker)

        def scratch(caller: KernelFunction, thread: Index) -> list[Value]:
            return [caller.buffer(self.buffers).advanced(thread * self._scratch)] if self._scratch else []

        def on_all_threads() -> None:
            share = KernelFunction(self, f"share{number}")
            thread, threads = (share.call(f"omp_get_{n}", (), "i32").to("i64") for n in ("thread_num", "num_threads"))
            total = count(share)
            ends = [share.index(total * part // threads) for part in (thread, thread + 1)]
            share.call(worker.name, (share.parameters[0], *ends, *scratch(share, thread)))
            self._add(share)
            default = entry.constant(0, "i32")
            limit = entry.threads().to("i32") if self._scratch else default
            entry.call("GOMP_parallel", (entry.address_of(share.name), entry.parameters[0], limit, default))

        def on_this_thread() -> None:
            entry.call(worker.name, (entry.parameters[0], entry.index(0), entry.index(items), *scratch(entry, 0)))

        items, total_cost = count(entry), entry.size(cost)
        if isinstance(items, int) and isinstance(total_cost, int):
            (on_all_threads if items > 1 and total_cost >= parallel_from else on_this_thread)()
        else:
            worthwhile = (entry.index(items) > 1) & (entry.index(total_cost) >= parallel_from)
            entry.when(worthwhile, on_all_threads)
            entry.when(~worthwhile, on_this_thread)

    def finish(self, status: Value) -> NativeOp:
        definition = self._definition
        numbers = list(self._numbers)
        self.entry.name = entry_name(definition.function_type, numbers, self._scratch)
        self._add(self.entry, status)
        defined = {function.sym_name.data for function in self._functions}
        external = llvm.LinkageAttr("external")
        declared = [llvm.FuncOp(name, type, external) for name, type in self._callees.items() if name not in defined]
        body = Region(Block([*declared, *self._functions]))
        native = NativeOp(definition.sym_name.data, definition.function_type, numbers, body, self._scratch)
        native.location = definition.location
        return native
