"""A slice of `make fuzz`, the programs on which it once failed, and the fuzzer's own parts."""

from pathlib import Path

import pytest
from fuzz.checking import check
from fuzz.generator import generate
from fuzz.reducing import reduce
from fuzz.workers import Died, Worker

from fxdnn.dialects import fx
from fxdnn.passes.canonicalize import Canonicalize

FOUND = sorted((Path(__file__).parent / "fuzz" / "found").glob("*.txt"))


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_matches_eager(seed):
    outcome = check(text := generate(seed))
    assert outcome.verdict in ("same", "sensitive"), f"{outcome}\n{text}"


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


def test_eagers_rounding_of_a_mean_is_no_failure():
    centred = """
    x1 = given([64, 1])
    v2 = x1.expand(64, 3)
    v3 = v2 - v2.mean(-1, keepdim=True)
    results = [v3 * (v3.pow(2).mean(-1, keepdim=True) + 1e-3).rsqrt()]
    """
    assert check(centred).verdict == "sensitive"


def test_a_layer_norm_of_equal_elements_is_sensitive_on_onednn_and_exact_in_a_kernel():
    equal = """
    x1 = given([64, 768])
    w2 = weight([64, 1])
    x1.copy_(w2)
    results = [F.layer_norm(x1, [768])]
    """
    assert check(equal, (0, 1)).verdict == "sensitive"
    assert check(equal, (2,)).verdict == "same"


def test_a_result_that_eager_gets_right_only_without_onednn_is_no_failure():
    grouped = """
    x1 = given([1, 48, 7, 4], order=(0, 2, 3, 1))
    w2 = weight([48, 3, 3, 1], order=(0, 3, 2, 1))
    results = [F.conv2d(x1, w2, stride=2, groups=16)]
    """
    assert check(grouped).verdict == "invalid"
    assert check(grouped.replace("(0, 3, 2, 1)", "None")).verdict == "same"


def test_an_error_is_a_failure_unless_pytorch_itself_cannot_trace(monkeypatch):
    assert check("x1 = given([0, 3, 4, 4])\nresults = [F.interpolate(x1, scale_factor=2.0)]").verdict == "invalid"
    monkeypatch.setattr(Canonicalize, "apply", lambda *_: 1 / 0)
    assert check(PLANTED).verdict == "failed"


def test_a_worker_that_dies_is_reported_and_replaced():
    worker = Worker()
    with pytest.raises(Died, match="SIGKILL"):
        worker("signal.raise_signal", 9)
    assert worker("operator.add", 1, 2) == 3
    worker.close()
