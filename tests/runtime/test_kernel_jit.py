"""Compiling, sharing, threading and releasing machine code."""

import ctypes
import gc
import re
import weakref
from functools import cache
from pathlib import Path

import pytest
import torch
from kernel_support import as_kernel, as_native, assert_matches, source
from support import parse, run_passes, seeded_arguments
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region

from fxdnn.dialects import kernel
from fxdnn.dialects.functions import make_function
from fxdnn.dialects.kernel.toom_cook import weight_matrix
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.dialects.support.literals import FunctionRef
from fxdnn.dialects.support.types import TensorType
from fxdnn.lowering.codegen.frame import PARALLEL_COST, Frame
from fxdnn.lowering.codegen.registry import GENERATORS
from fxdnn.runtime.jit import compiler
from fxdnn.runtime.jit.kernels import KernelCall
from fxdnn.runtime.reference.interpreter import interpret


def first_items(cost):
    """Runs a kernel that writes, for each of 12 items, where the range of the thread that took it begins."""
    result = TensorType.of("i64", [12])
    frame = Frame(kernel.LoopOp("who", Region(Block()), [result]))

    def work(function, begin, end):
        function.loop(begin, end, 1, lambda item: function.buffer(0).advanced(item * 8).store(begin))

    frame.parallel(lambda function: 12, cost, work)
    call = kernel.LaunchOp(FunctionRef("who"), [], type=result)
    module = ModuleOp(
        [frame.finish(frame.entry.constant(0, "i32")), make_function("main", Block([call]), call.results)]
    )
    module.verify()
    return interpret(run_passes(module, "kernel-to-llvm"))[0].tolist()


@pytest.fixture
def restored_threads():
    before = torch.get_num_threads()
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("threads", [1, 3])
def test_work_is_shared_among_as_many_threads_as_torch_has(threads, restored_threads):
    torch.set_num_threads(threads)
    assert first_items(PARALLEL_COST) == sorted([*range(0, 12, 12 // threads)] * (12 // threads))
    assert first_items(PARALLEL_COST - 1) == [0] * 12


def test_without_openmp_one_thread_does_all(monkeypatch):
    monkeypatch.setattr("fxdnn.runtime.openmp.INTERFACE", None)
    monkeypatch.setattr(compiler, "_team", cache(compiler._team.__wrapped__))
    monkeypatch.setattr(compiler, "_COMPILED", weakref.WeakValueDictionary())
    assert first_items(PARALLEL_COST) == [0] * 12


def test_equal_text_shares_code_until_it_is_dropped():
    text = "define i32 @read(ptr %p) {\n %v = load i32, ptr %p\n ret i32 %v\n}"
    code = compiler.compile_assembly(text)
    assert compiler.compile_assembly(text) is code
    assert code.function("read")(ctypes.byref(ctypes.c_int32(7))) == 7
    watcher = weakref.ref(code)
    del code
    assert watcher() is None


def test_code_goes_with_its_module():
    module = as_native(source({"x": "f32[11]"}, "out = mul(%x, 17.25) : f32[11]"))
    call = KernelCall(next(op for op in module.walk() if isinstance(op, kernel.LaunchOp)), {})
    watcher = weakref.ref(call._code)
    del call
    assert watcher() is not None
    del module
    gc.collect()
    assert watcher() is None


@pytest.mark.parametrize(("limit", "most"), [("SSE41", 4), ("AVX", 4), ("avx2", 8), ("AVX2_VNNI", 8)])
def test_onednn_limit_narrows_the_vectors_and_wider_code_still_runs(limit, most, monkeypatch):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", limit)
    assert compiler.host_lanes() <= most
    reference = source({"x": "f32[3, 21]"}, "out = softmax(%x, dim = 1) : f32[3, 21]")
    assert_matches(as_native(reference, 16), reference, torch.randn(3, 21))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("omp_get_thread_num", "missing", "the code calls 'missing'"),
        ("llvm.masked.load", "llvm.fabs", "LLVM rejects the code"),
    ],
)
def test_edited_code_that_cannot_link_or_compile_is_an_error(old, new, message):
    text = str(as_native(source({"x": "f32[s0]"}, "out = relu(%x) : f32[s0]")))
    with pytest.raises(FxdnnError, match=f"kernel @relu_.*{message}"):
        interpret(parse(text.replace(old, new)), torch.ones(3))


def test_a_plan_needs_the_native_form():
    module = as_kernel(source({"x": "f32[3]"}, "out = neg(%x) : f32[3]"))
    with pytest.raises(FxdnnError, match="run kernel-to-llvm first"):
        KernelCall(next(op for op in module.walk() if isinstance(op, kernel.LaunchOp)), {})


def manual(language):
    page = (Path(__file__).parents[2] / "docs" / "kernels.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)


@pytest.mark.parametrize("number", range(len(manual("mlir"))))
def test_the_kernels_in_the_manual_run(number):
    readable = parse(manual("mlir")[number])
    definition, *main = readable.ops
    if not main:
        block = Block(arg_types=definition.inputs)
        block.add_op(
            call := kernel.LaunchOp(FunctionRef(definition.sym_name.data), block.args, type=definition.outputs)
        )
        readable.body.block.add_op(make_function("main", block, call.results))
    native = run_passes(readable.clone(), "kernel-to-llvm")
    arguments = [argument / 4 for argument in seeded_arguments(readable)]
    if isinstance(definition, kernel.WinogradOp):
        # Its two forms of the weights must agree.
        matrix, taps = torch.tensor(weight_matrix(4)), arguments.pop() / 4
        arguments[1] = torch.einsum("ai,bj,ijpco->abpco", matrix, matrix, taps).contiguous()
        arguments.append(taps)
    assert_matches(native, readable, *arguments)


def test_the_generator_in_the_manual_runs(monkeypatch):
    scope, reference = {}, source({"x": "f32[s0]"}, "out = mul(%x, 2.0) : f32[s0]")
    exec(*manual("python"), scope)
    monkeypatch.setitem(GENERATORS, kernel.LoopOp, scope["double"])
    assert_matches(as_native(reference), reference, torch.randn(40_001), exact=True)


def test_the_loops_in_the_manual_are_what_the_pass_prints():
    module = run_passes(as_kernel(source({"x": "f32[s0, 20]"}, "out = gelu(%x) : f32[s0, 20]")), "kernel-to-loops")
    assert str(module.ops.first).splitlines()[1:] == manual("text")[0].replace("%x", "%in0").splitlines()[1:]
