"""Every stage prints, parses and prints again to the same text."""

import runpy
from pathlib import Path

import pytest
import torch
from arm_cases import CASES, ProjectOp, parse
from command_models import cnn, tower

import fxdnn
from fxdnn.lowering.bufferize.bufferize import Bufferize
from fxdnn.lowering.codegen.to_llvm import KernelToLlvm
from fxdnn.lowering.codegen.to_loops import KernelToLoops
from fxdnn.pipeline import default_pipeline
from fxdnn.support.text import Source, module_text, verify
from fxdnn.tools.command import new_context


def assert_reads_back(text, context, stage):
    verify(parsed := Source(text).parse(context))
    lines = zip(module_text(parsed, locations=True).splitlines(), text.splitlines(), strict=True)
    assert next((pair for pair in lines if pair[0] != pair[1]), None) is None, f"after {stage}"


def assert_round_trips(program):
    module, context, before = fxdnn.import_graph(program), new_context(), None
    for step in [None, *default_pipeline(fxdnn.Options()), Bufferize(), KernelToLoops(), KernelToLlvm()]:
        if step is not None:
            step.apply(context, module)
        if (text := module_text(module, locations=True)) != before:
            assert_reads_back(before := text, context, step)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_loops_of_each_kind_of_kernel(case):
    module, context = parse(case.text), new_context()
    context.load_op(ProjectOp)
    for step in [*default_pipeline(fxdnn.Options()), KernelToLoops()]:
        step.apply(context, module)
    assert_reads_back(module_text(module, locations=True), context, "kernel-to-loops")


@pytest.mark.parametrize(("make", "shapes"), [(tower, None), (cnn, ({0: torch.export.Dim.AUTO},))])
def test_small_models(make, shapes):
    assert_round_trips(torch.export.export(*make(), dynamic_shapes=shapes))


@pytest.mark.download
@pytest.mark.parametrize("name", ["resnet50", "mobilenetv2", "bert", "minilm", "vit", "gpt2"])
def test_benchmark_models(name):
    model, x = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "zoo.py"))["load"](name)
    with torch.no_grad():
        assert_round_trips(torch.export.export(model, (x,)))
