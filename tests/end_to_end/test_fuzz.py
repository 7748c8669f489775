"""A slice of `make fuzz`, the programs on which it once failed, and the fuzzer's own parts."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from fuzz.checking import check
from fuzz.generator import generate
from fuzz.judging import Judge
from fuzz.programs import EDITS, Program
from fuzz.reducing import reduce
from fuzz.workers import Died, Worker

import fxdnn
from fxdnn.dialects import fx
from fxdnn.passes.simplify.canonicalize import Canonicalize

FOUND = sorted((Path(__file__).parents[1] / "fuzz" / "found").glob("*.txt"))


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_matches_eager(seed):
    outcome = check(text := generate(seed))
    assert outcome.verdict in ("same", "sensitive", "refused"), f"{outcome}\n{text}"


@pytest.mark.parametrize("path", FOUND, ids=lambda path: path.stem)
def test_a_program_that_once_failed(path):
    outcome = check(path.read_text())
    assert outcome.verdict == "same", outcome


def test_a_seed_gives_one_program():
    assert generate(3) == generate(3) != generate(4)


PLANTED = """
threads = 1
x1 = given([3, 4], order=(1, 0))
w2 = weight([5, 4])
v3 = F.linear(x1, w2)
v3.relu_()
v4 = v3.t()
v5 = v4 * 0.25
v6 = v5.sum(0)
results = [v6, v4]
"""


def test_a_small_planted_fault_is_found_and_reduced(monkeypatch):
    def slightly_wrong(self, context, module):
        for op in list(module.walk()):
            if isinstance(op, fx.POINTWISE["mul"]):
                op.properties.update(type(op)(op.operands[0], 0.2502, type=op.type).properties)

    monkeypatch.setattr(Canonicalize, "apply", slightly_wrong)
    outcome = check(PLANTED)
    assert (outcome.verdict, outcome.kind, outcome.level) == ("failed", "differs", 1)
    smallest = reduce(PLANTED, lambda text: check(text, (1,)).kind == "differs")
    assert [line.partition(" = ")[2][:5] for line in smallest.splitlines()] == ["given", "x4 * ", "[v5]"]


def kind_of_fault(text, wrong):
    """What the judge says of a back end that computes `wrong(*arguments)`. It must accept eager itself."""
    judge = Judge(program := Program(text))
    assert judge.problem(program.observe()) is None
    problem = judge.problem(program.observe(lambda model, call, given: [wrong(*model.arguments(given))]))
    return problem and problem[0]


def convolution(numbers):
    return f"x1 = given([1, 8, 16, 16], {numbers})\nw2 = weight([8, 8, 3, 3])\nresults = [F.conv2d(x1, w2)]"


@pytest.mark.parametrize(
    ("numbers", "kind"),
    [("times=1e-8", None), ("offset=1e3", None), ("region=0.0", "noise in zeros"), ("region=-9999.0", "differs")],
)
def test_rounding_by_the_largest_value_is_a_fault_only_among_unlike_values(numbers, kind):
    assert kind_of_fault(convolution(numbers), lambda x, w: F.conv2d(x, w) + 2e-7 * x.abs().max()) == kind


@pytest.mark.parametrize(
    "wrong", [lambda y: y.nan_to_num(0, torch.inf, -torch.inf), lambda y: y + 0 * y, lambda y: y.nan_to_num(torch.nan)]
)
def test_nan_and_infinities_must_be_in_eagers_places(wrong):
    assert kind_of_fault(convolution("spots=(nan, inf)"), lambda x, w: wrong(F.conv2d(x, w))) == "non-finite"


def test_the_tolerance_is_that_of_the_dtype_and_not_of_the_text():
    text = "x1 = given([64], {})\nx2 = given([1], bf16)\nresults = [x1 * 3]"
    assert kind_of_fault(text.format("bf16"), lambda x, _: x * 3.01) is None
    assert kind_of_fault(text.format("f32"), lambda x, _: x * 3.01) == "differs"
    assert kind_of_fault(text.format("f64"), lambda x, _: x * 3.000001) == "differs"


@pytest.mark.parametrize("how", EDITS)
def test_an_unseen_edit_is_a_fault(how):
    text, kept = f"edits = [('w2', {how!r})]\n{convolution('f32')}", []
    assert kind_of_fault(text, lambda x, w: F.conv2d(x, (kept.append(w.clone()) or kept)[0])) == "differs"


def test_a_wrong_gradient_is_a_fault():
    text = f"training = True\n{convolution('f32')}"
    assert kind_of_fault(text, F.conv2d) is None
    assert kind_of_fault(text, lambda x, w: F.conv2d(x, w + 0.001 * (w - w.detach()))) == "differs"


def test_only_a_documented_refusal_is_no_failure(monkeypatch):
    text = """
    sizes = [{'n': 5}, {'n': 9}]
    entry = 'fxdnn.compile'
    saved = True
    x1 = given([n, 3])
    results = [x1 * len(x1)]
    """
    assert check(text).verdict == "refused"

    def refuse(*_):
        raise fxdnn.FxdnnError("not today")

    monkeypatch.setattr(fxdnn, "load", lambda path: refuse)
    assert check(text).verdict == "failed"


def test_reduction_keeps_the_numbers_and_the_edit_that_matter():
    text = """
    edits = [('w2', 'numpy'), ('w4', 'data')]
    x1 = given([3, 4], spots=(nan,))
    w2 = weight([4, 4], times=100.0)
    v3 = x1 @ w2
    w4 = weight([4])
    v5 = v3 * w4
    results = [v5]
    """

    def fails(text):
        results = [call["result 0"] for call in Program(text).observe()]
        return "'data'" in text and results[-1].isnan().any()

    smallest = Program(reduce(text, fails))
    assert (smallest.edits, smallest.names) == ([("w4", "data")], ["x3", "w4"])


def test_eagers_rounding_of_a_mean_is_no_failure():
    centred = """
    x1 = given([64, 1])
    v2 = x1.expand(64, 3)
    v3 = v2 - v2.mean(-1, keepdim=True)
    results = [v3 * (v3.pow(2).mean(-1, keepdim=True) + 1e-3).rsqrt()]
    """
    assert check(centred).verdict == "sensitive"


def test_a_result_that_eager_gets_right_only_without_onednn_is_no_failure():
    grouped = """
    x1 = given([1, 48, 7, 4], order=(0, 2, 3, 1))
    w2 = weight([48, 3, 3, 1], order=(0, 3, 2, 1))
    results = [F.conv2d(x1, w2, stride=2, groups=16)]
    """
    assert check(grouped).verdict == "sensitive"
    assert check(grouped.replace("(0, 3, 2, 1)", "None")).verdict == "same"


def test_an_error_is_a_failure_unless_pytorch_itself_cannot_trace(monkeypatch):
    assert check("x1 = given([4])\nresults = [x1 + 1 if x1.sum() > 0 else x1]").verdict == "invalid"
    monkeypatch.setattr(Canonicalize, "apply", lambda *_: 1 / 0)
    assert check(PLANTED).verdict == "failed"


def test_a_worker_that_dies_is_reported_and_replaced():
    worker = Worker()
    with pytest.raises(Died, match="SIGKILL"):
        worker("signal.raise_signal", 9)
    assert worker("operator.add", 1, 2) == 3
    worker.close()
