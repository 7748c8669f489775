"""Runs every lit input of a pass before and after that pass, and compares what a caller can see.

A section that cannot run says why in a line `// NO-RUN: reason`.
"""

import re
import shlex
from pathlib import Path

import pytest
from support import assert_same, observe, parse, run_passes

from fxdnn.dialects.functions import functions
from fxdnn.programs import program_of
from fxdnn.runtime.onednn.dnnl import library
from fxdnn.runtime.reference.interpreter import interpret

ROOT = Path(__file__).parents[1] / "filecheck"


def cases():
    for path in sorted([*ROOT.glob("passes/**/*.mlir"), *ROOT.glob("lowering/**/*.mlir")]):
        text = path.read_text()
        commands = [shlex.split(line) for line in re.findall(r"^// RUN: (fxdnn-opt %s[^|\n]*)", text, re.M)]
        specs = dict.fromkeys(words[words.index("-p") + 1] for words in commands if "-p" in words)
        for number, section in enumerate(text.split("// -----")):
            for spec in specs if "// NO-RUN:" not in section else ():
                yield pytest.param(section, spec, id=f"{path.relative_to(ROOT)}:{number}:{spec}")


def run_any_stage(module, *arguments, function):
    dialects = {op.dialect_name() for op in module.walk()}
    if "onednn" in dialects and library() is None:
        pytest.skip("needs libdnnl")
    if dialects & {"onednn", "vec"}:
        return program_of(module, function)(arguments)
    return interpret(module, *arguments, function=function)


@pytest.mark.parametrize(("text", "spec"), list(cases()))
def test_pass_keeps_results(text, spec):
    before, after = parse(text), parse(str(run_passes(parse(text), spec)))
    public = [name for name, function in functions(before).items() if function.sym_visibility is None]
    assert public
    for name in public:
        assert_same(observe(run_any_stage, after, name), observe(run_any_stage, before, name))
