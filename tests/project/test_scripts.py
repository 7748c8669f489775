import runpy
from pathlib import Path

import pytest

from fxdnn.testing import assert_filecheck

SCRIPTS = Path(__file__).parents[2] / "scripts"
UPDATE = runpy.run_path(SCRIPTS / "update_checks.py")

STALE = """\
// RUN: fxdnn-opt %s --split-input-file -p fx-dce | filecheck %s

!t = !fx.tensor<f32[2]>

// The exponential goes.
// CHECK: stale
func.func @first(%x: !t) -> !t {
  %dead = fx.exp(%x) : !t
  // CHECK-NOT: stale
  %0 = fx.call "my.op.default"(%x, [[1], [%x]], "%d") : !t  // This stays.
  func.return %0 : !t
}

// -----

func.func @first() {
  func.return
}
"""
FRESH = r"""// RUN: fxdnn-opt %s --split-input-file -p fx-dce | filecheck %s

!t = !fx.tensor<f32[2]>

// The exponential goes.
// CHECK-LABEL: func.func @first(
// CHECK-SAME:      %[[X:[^ ,:]+]]: !fx.tensor<f32[2]>) -> !fx.tensor<f32[2]> {
// CHECK-NEXT:    %[[V0:[^ ,:]+]] = fx.call "my.op.default"(%[[X]], {{\[\[}}1], [%[[X]]]], "%d") : !fx.tensor<f32[2]>
// CHECK-NEXT:    func.return %[[V0]] : !fx.tensor<f32[2]>
// CHECK-NEXT:  }
func.func @first(%x: !t) -> !t {
  %dead = fx.exp(%x) : !t
  %0 = fx.call "my.op.default"(%x, [[1], [%x]], "%d") : !t  // This stays.
  func.return %0 : !t
}

// -----

// CHECK-LABEL: func.func @first(
// CHECK-SAME:      ) {
// CHECK-NEXT:    func.return
// CHECK-NEXT:  }
func.func @first() {
  func.return
}
"""


@pytest.mark.parametrize("text", [STALE, FRESH], ids=["stale", "fresh"])
def test_checks_are_regenerated_and_comments_stay(tmp_path, text):
    (path := tmp_path / "a test.mlir").write_text(text)
    assert UPDATE["updated"](path) == FRESH


def test_the_checks_of_an_expected_error_stay(tmp_path):
    text = "// RUN: not false | filecheck %s --check-prefix=ERROR\n// ERROR: kept\n"
    text += "// RUN: printf 'builtin.module {\\n  my.op\\n}' | filecheck %s\n"
    (path := tmp_path / "test.mlir").write_text(text)
    assert UPDATE["updated"](path) == f"{text}// CHECK:       my.op\n"


def test_the_checks_hold_the_data_flow_but_not_the_names():
    lines = ["func.func @f(%a: !t, %b: !t) {", "  %c = fx.sub(%a, %b) : !t", "  func.return %c : !t", "}"]
    checks, text = "\n".join(UPDATE["checks_of"](lines, "CHECK")), "\n".join(lines)
    assert_filecheck(text.replace("%a", "%0").replace("%c", "%other"), checks)
    with pytest.raises(AssertionError):
        assert_filecheck(text.replace("%a, %b", "%b, %a"), checks)


@pytest.mark.parametrize(
    ("commands", "message"),
    [
        ([], "no RUN line"),
        (["true", "not false"], "expects an error needs a prefix"),
        (["false"], "`false` failed"),
        (["echo error"], "prints no module"),
        ([rf"printf 'builtin.module {{\n  my.{name}\n}}'" for name in "ab"], "a prefix of its own"),
    ],
)
def test_what_cannot_be_regenerated_is_refused(tmp_path, commands, message):
    (path := tmp_path / "test.mlir").write_text("".join(f"// RUN: {run} | filecheck %s\n" for run in commands))
    with pytest.raises(UPDATE["CannotUpdate"], match=message):
        UPDATE["updated"](path)


def test_the_reference_is_current():
    script = runpy.run_path(SCRIPTS / "generate_reference.py")
    is_current = script["PATH"].read_text(encoding="utf-8") == script["reference"]()
    assert is_current, f"docs/reference.md is out of date; run: {script['COMMAND']}"
