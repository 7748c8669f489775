"""The stage between a kernel's definition and LLVM: its text is short, runs, and is trusted only as it was made."""

import io
import sys

import pytest
import torch
from command_support import failure, fxdnn, fxdnn_opt, output, written
from kernel_support import as_kernel, source
from support import parse, run_passes

from fxdnn import interpret

LINEAR = """!x = !fx.tensor<f32[{rows}, 768]>
!y = !fx.tensor<f32[{rows}, 1000]>
kernel.linear @k(%x: !x, %panels: !fx.tensor<f32[63, 768, 16]>, %bias: !fx.tensor<f32[1, 1000]>, %skip: !y) -> !y {{
  %w = kernel.unpack(%panels) : !fx.tensor<f32[1000, 768]>
  %y = fx.linear(%x, %w) : !y
  %biased = fx.add(%y, %bias) : !y
  %z = fx.gelu(%biased) : !y
  %sum = fx.add(%z, %skip) : !y
  kernel.yield(%sum)
}}
func.func @main(%x: !x, %panels: !fx.tensor<f32[63, 768, 16]>, %bias: !fx.tensor<f32[1, 1000]>, %skip: !y) -> !y {{
  %y = kernel.launch(@k, [%x, %panels, %bias, %skip]) : !y
  func.return %y : !y
}}
"""
# Counts the halvings that bring each number down to 1 or less, and subtracts 100 where there are more than 2.
BY_HAND = """!t = !fx.tensor<i64[s0]>
vec.kernel @k(%x: !t) -> (%y: !t) {
  %zero, %one, %size = vec.let(0, 1, s0)
  scf.for %i = %zero to %size step %one : i64 {
    %start = vec.load(%x + %i * 8) : i64
    %_, %count = scf.while (%n = %start, %done = %zero) : (i64, i64) -> (i64, i64) {
      %more = vec.gt(%n, 1) : i1
      scf.condition(%more) %n, %done : i64, i64
    } do {
    ^bb0(%n: i64, %done: i64):
      %half, %next = vec.let(%n div 2, %done + 1)
      scf.yield %half, %next : i64, i64
    }
    %few = vec.le(%count, 2) : i1
    scf.if %few {
      vec.store(%y + %i * 8, %count)
    } else {
      vec.store(%y + %i * 8, %count - 100)
    }
  }
  vec.return(i32(0))
}
func.func @main(%x: !t) -> !t {
  %y = kernel.launch(@k, [%x]) : !t
  func.return %y : !t
}
"""


@pytest.mark.parametrize("lanes", [8, 16])
@pytest.mark.parametrize("rows", [1, 128])
def test_a_linear_with_its_tail_fits_on_two_screens(rows, lanes):
    loops, _ = run_passes(parse(LINEAR.format(rows=rows)), f"kernel-to-loops{{lanes={lanes}}}").ops
    assert "vec.matmul" in str(loops)
    assert sum(-(-len(line) // 120) for line in str(loops).splitlines()) <= 100


def test_printed_loops_pass_the_check_against_their_source(tmp_path, monkeypatch):
    imported = written(tmp_path, output(fxdnn("import", "command_models:tower(1)")))
    loops = output(fxdnn_opt(imported, "-p", "O2,kernel-to-loops"))
    assert "vec.kernel" in loops and "llvm" not in loops
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(loops.encode())))
    assert "agree with" in output(fxdnn("run", "-", "--reference", imported, "--check"))


def test_loops_written_by_hand_run():
    (result,) = interpret(parse(BY_HAND), torch.tensor([0, 1, 2, 7, 8, 1000]))
    assert result.tolist() == [0, 0, 1, 2, -97, -91]


@pytest.mark.parametrize("passes", [None, "kernel-to-llvm", "kernel-to-llvm{assembly=true}"])
@pytest.mark.parametrize(("old", "new"), [("vec.mul", "vec.add"), ("f32[64]", "f32[65]")])
def test_edited_loops_need_trust_even_once_they_are_lowered(tmp_path, passes, old, new):
    def through_opt(text):
        return written(tmp_path, output(fxdnn_opt(written(tmp_path, text), *(["-p", passes] if passes else []))))

    loops = str(as_kernel(source({"x": "f32[64]"}, "out = mul(%x, 3.0) : f32[64]")))
    loops = output(fxdnn_opt(written(tmp_path, loops), "-p", "kernel-to-loops"))
    as_made = output(fxdnn("run", through_opt(loops)))
    edited = through_opt(loops.replace(old, new))
    assert "--trust-llvm" in failure(fxdnn("run", edited))
    assert output(fxdnn("run", edited, "--trust-llvm")) != as_made
