"""A size that a function finds in the arguments before the call is planned."""

import pytest
import torch
from support import parse, run_passes
from xdsl.utils.exceptions import VerifyException

import fxdnn
from fxdnn.programs import program_of

TEXT = """
!keep = !fx.tensor<bool[s0]>
!rows = !fx.tensor<f32[s1, 4]>
func.func private @count(%keep: !keep) -> !fx.tensor<i64[]> {
  %sum = fx.call "aten.sum.default"(%keep) : !fx.tensor<i64[]>
  func.return %sum : !fx.tensor<i64[]>
}
func.func @main(%x: !fx.tensor<f32[s0, 4]>, %keep: !keep) -> !rows {
  %count = fx.measure(@count, [%keep]) : !fx.scalar<s1>
  %found = fx.call "aten.nonzero.default"(%keep) : !fx.tensor<i64[s1, 1]>
  %places = fx.reshape(%found) : !fx.tensor<i64[s1]>
  %rows = fx.embedding(%x, %places) : !rows
  %y = fx.tanh(%rows) : !rows
  func.return %y : !rows
}
"""


def test_a_kernel_takes_a_measured_size():
    lowered = parse(str(run_passes(parse(TEXT), "fx-fuse-loops,lower-to-onednn{generated_kernels=true},fx-dce")))
    program, x = program_of(lowered), torch.randn(5, 4)
    assert [op.name for op in program.ops] == ["fx.call", "kernel.launch"]
    for keep in torch.tensor([[1, 0, 0, 1, 1], [0, 0, 0, 0, 0], [0, 1, 1, 1, 0], [1, 1, 1, 1, 1]]).bool():
        for (y,) in program([x, keep]), fxdnn.interpret(parse(TEXT), x, keep):
            torch.testing.assert_close(y, x[keep].tanh())


def test_a_wrong_size_is_an_error():
    arguments = [torch.randn(3, 4), torch.tensor([True, False, True])]
    count = 'fx.call "aten.sum.default"(%keep)'
    for size, message in (3, "has shape"), (-1, "@count must return a size"):
        with pytest.raises(fxdnn.FxdnnError, match=message):
            program_of(parse(TEXT.replace(count, f"fx.constant([{size}])")))(arguments)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scalar<s1>", "scalar<u1>", "a symbol such as s0"),
        ("scalar<s1>", 'scalar<"2*s1">', "a symbol such as s0"),
        (
            "%count = fx.measure(@count, [%keep])",
            "%c = fx.copy(%keep) : !keep\n%n = fx.measure(@count, [%c])",
            "only arg",
        ),
        ('nonzero.default"(%keep)', 'nonzero.default"(%keep, %count)', "cannot be an operand"),
    ],
)
def test_verifier(old, new, message):
    with pytest.raises(VerifyException, match=message):
        parse(TEXT.replace(old, new))
