import sys

import pytest
from support import parse

from fxdnn import FxdnnError
from fxdnn.testing import assert_filecheck

TEXT = "%a = fx.sin(%x)\n%b = fx.cos(%a)"


def test_matching_checks_pass():
    assert_filecheck(TEXT, "CHECK: [[A:%.+]] = fx.sin\n  // CHECK-NEXT: fx.cos([[A]])\nCHECK-NOT: fx.sin")


@pytest.mark.parametrize(
    ("checks", "message"),
    [
        ("CHECK: fx.cos\nCHECK: fx.sin", "checks:2: "),
        ("CHECK-NOT: fx.cos(%a)", "checks:1: "),
        ("fx.sin", "No check strings"),
        ("CHECK: [[A", "Invalid substitution"),
    ],
)
def test_a_failure_shows_the_cause_and_the_graph(checks, message):
    with pytest.raises(AssertionError, match=message) as raised:
        assert_filecheck(TEXT, checks)
    assert TEXT in str(raised.value)


def test_a_module_is_matched_as_it_prints():
    assert_filecheck(parse("builtin.module {}"), "CHECK-NOT: ModuleOp\nCHECK: {{^}}builtin.module")


def test_no_graph_is_not_a_match():
    with pytest.raises(FxdnnError, match="not NoneType"):
        assert_filecheck(None, "CHECK-NOT: fx.call")


def test_a_missing_filecheck_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "filecheck.finput", None)
    with pytest.raises(FxdnnError, match="pip install filecheck"):
        assert_filecheck(TEXT, "CHECK: fx.sin")
