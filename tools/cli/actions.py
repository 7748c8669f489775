"""What each command of `fxdnn` does."""

from __future__ import annotations

import shlex
import statistics
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from xdsl.context import Context

from fxdnn.compiled import compile
from fxdnn.dialects.buffer import is_bufferized
from fxdnn.dialects.functions import MAIN, functions
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.executable import Build, interpret
from fxdnn.frontend.torch_internals import pytree
from fxdnn.options import Options
from fxdnn.programs import program_of
from fxdnn.report.explaining import make_report
from fxdnn.report.tables import one_line
from fxdnn.runtime.openmp import team_size
from fxdnn.support.files import replacing
from fxdnn.support.pretty import pretty_text
from fxdnn.support.runner import Pipeline
from fxdnn.support.text import module_text, verify
from fxdnn.tools.cli.checking import check, fault_in, in_order, is_lowered, observe
from fxdnn.tools.cli.comparing import default_tolerance, difference, relative_error
from fxdnn.tools.cli.generating import generate_text
from fxdnn.tools.cli.host import host_facts
from fxdnn.tools.cli.progress import progress_bar, stage
from fxdnn.tools.cli.reducing import Reducer, op_count, seeded
from fxdnn.tools.cli.runnables import Runnable, argument_symbols, is_model, load, load_call, read_module
from fxdnn.tools.cli.timing import describe, race
from fxdnn.tools.command import new_context, write_text
from fxdnn.tools.digests import require_digests
from fxdnn.tools.pipelines import options_of, pipeline_from

_SHOWN_ELEMENTS = 6


def _runnable(args: Namespace, context: Context) -> Runnable:
    runnable = load(args.model, context, args.input, function=args.function, sizes=dict(args.size), seed=args.seed)
    if not args.trust_llvm:
        with runnable.blamed():
            require_digests(runnable.module)
    return runnable


def _options(args: Namespace, **given: Any) -> Options:
    if args.threads:
        torch.set_num_threads(args.threads)
    return options_of(args, **given | ({} if args.opt_level is None else {"opt_level": args.opt_level}))


def _job(args: Namespace, passes: str | None, context: Context) -> tuple[Runnable, Pipeline]:
    """Unless passes or a level are named, lowered IR is taken as it stands."""

    def pipeline_of(options: Options) -> Pipeline:
        return pipeline_from(f"O{options.opt_level}" if passes is None else passes, options)

    options = _options(args)
    pipeline, runnable = pipeline_of(options), _runnable(args, context)
    if runnable.saved is not None:
        saved = runnable.saved.options({"rules": options.rules} if options.rules else {})
        pipeline = pipeline_of(_options(args, **vars(saved)))
    is_finished = is_lowered(runnable.module) or any(map(is_bufferized, runnable.module.ops))
    as_it_stands = passes is None and args.opt_level is None and is_finished
    return runnable, replace(pipeline, passes=()) if as_it_stands else pipeline


@stage("compiling")
def _build(runnable: Runnable, pipeline: Pipeline, context: Context) -> Build:
    module = runnable.module.clone()
    log = pipeline.apply(module, context, verify_each=runnable.source is not None)
    verify(module := in_order(module))
    return Build(module, log, program_of(module, runnable.function))


def _save(path: str, values: list[Any]) -> None:
    with replacing(path) as stream:
        torch.save([value.detach() if isinstance(value, torch.Tensor) else value for value in values], stream)


def import_model(args: Namespace) -> None:
    runnable = _runnable(args, new_context())
    text = (pretty_text if args.pretty else module_text)(runnable.module, locations=True)
    if args.save_inputs:
        _save(args.save_inputs, runnable.arguments)
    write_text(args.output_file, text)


def compile_model(args: Namespace) -> None:
    options = _options(args)
    if not is_model(args.model):
        raise FxdnnError(f"compile takes hf://NAME, a model's folder, a .pt2 file or a factory, not {args.model}")
    call = load_call(args.model, new_context(), args.input, dict(args.size), args.seed)
    with stage("compiling"):
        compiled = compile(call.model, call.args, call.kwargs, dynamic_shapes=call.dynamic_shapes, **vars(options))
    with stage("saving"):
        compiled.save(args.output_file)


def _summary(value: Any) -> str:
    if not isinstance(value, torch.Tensor) or value.layout != torch.strided or not value.is_cpu:
        return one_line(f"{value!r:.200}")
    shown = value.flatten()[:_SHOWN_ELEMENTS]
    numbers = [f"{number:.6g}" if isinstance(number, float | complex) else str(number) for number in shown.tolist()]
    text = f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)} {', '.join(numbers)}".rstrip()
    if value.numel() > _SHOWN_ELEMENTS and not (value.is_complex() or value.is_quantized):
        wide = value.double()
        return f"{text}, ... (min {wide.min():.6g}, mean {wide.mean():.6g}, max {wide.max():.6g})"
    return text + ", ..." * (value.numel() > _SHOWN_ELEMENTS)


def _checked(args: Namespace, runnable: Runnable, pipeline: Pipeline, context: Context) -> tuple[list[Any], str]:
    reference = runnable
    if args.reference:
        module, source = read_module(args.reference, context)
        reference = replace(runnable, module=module, source=source)
    oracle = args.reference or ("the input" if is_lowered(runnable.module) else "the interpreter")
    if is_lowered(runnable.module) and not pipeline.passes and not args.reference:
        raise FxdnnError("the interpreter cannot run lowered IR; name the stage to check against with --reference FILE")
    with reference.blamed():
        if not args.trust_llvm:
            require_digests(reference.module)
        expected = observe(reference)
    with runnable.blamed(), progress_bar(total=len(pipeline.passes), desc="checking", unit="pass") as bar:
        results = check(runnable, pipeline, context, expected, args.tolerance, bar.update, first=args.reference)
    stages = f" after each of {len(pipeline.passes)} passes, and the runtime's," if pipeline.passes else ""
    return results, f"the results{stages} agree with {oracle}"


def run(args: Namespace) -> None:
    context = new_context()
    runnable, pipeline = _job(args, args.passes, context)
    if args.check or args.reference:
        results, verdict = _checked(args, runnable, pipeline, context)
    else:
        with runnable.blamed():
            results, verdict = _build(runnable, pipeline, context).program(runnable.arguments), ""
    lines = [f"result {index}: {_summary(value)}" for index, value in enumerate(results)]
    if args.output_file:
        _save(args.output_file, results)
    write_text(None, "".join(f"{line}\n" for line in (*lines, verdict) if line))


def _contenders(args: Namespace) -> tuple[Runnable, dict[str, Callable[[], Any]], float]:
    """The baseline and then fxdnn, and the seconds that compiling took."""
    context = new_context()
    runnable, pipeline = _job(args, None, context)
    start, call = time.perf_counter(), runnable.call
    contenders: dict[str, Callable[[], Any]]
    if call is not None:
        with stage("compiling"):
            compiled = compile(call.model, call.args, call.kwargs, **vars(_options(args)))
        contenders = {"eager": call.eager(), "fxdnn": partial(compiled, *call.args, **call.kwargs)}
    elif is_lowered(runnable.module):
        raise FxdnnError("lowered IR cannot run on PyTorch's kernels; time it with fxdnn explain --profile")
    else:
        with runnable.blamed():
            program = _build(runnable, pipeline, context).program
        interpreted = partial(interpret, in_order(runnable.module), *runnable.arguments, function=runnable.function)
        contenders = {"interpreter": interpreted, "fxdnn": partial(program, runnable.arguments)}
    return runnable, contenders, time.perf_counter() - start


def _first_outputs(runnable: Runnable, contender: Callable[[], Any]) -> list[Any]:
    """Copies of what one call returns. The arguments, weights and random generator are put back after it."""
    tensors = [value for value in runnable.arguments if isinstance(value, torch.Tensor)]
    saved = [tensor.clone() for tensor in tensors]
    with torch.random.fork_rng(devices=[]):
        leaves = [leaf for leaf in pytree.tree_leaves(contender()) if leaf is not None]
        outputs = [leaf.clone() if isinstance(leaf, torch.Tensor) else leaf for leaf in leaves]
    for tensor, before in zip(tensors, saved, strict=True):
        if tensor.layout == torch.strided and not tensor.equal(before):
            tensor.copy_(before)
    return outputs


@torch.no_grad()
def bench(args: Namespace) -> None:
    runnable, contenders, compiling = _contenders(args)
    baseline = next(iter(contenders))
    with runnable.blamed():
        expected, actual = (_first_outputs(runnable, contender) for contender in contenders.values())
        options, tolerance = _options(args), args.tolerance
        if tolerance is None and not (options.precision or options.weights):
            tolerance = default_tolerance(runnable.module)
        if problem := difference(actual, expected, (), tolerance):
            advice = "fxdnn run --check names the pass, and --tolerance allows for lowered precision"
            raise FxdnnError(f"fxdnn disagrees with {baseline}: {problem}; {advice}")
        error = relative_error(actual, expected)
        if tolerance is None and error >= 1:
            raise FxdnnError(f"fxdnn disagrees with {baseline}: in lower precision, the relative error is {error:.2g}")
        samples = race(contenders, args.seconds)
    for name, times in samples.items():
        print(f"{name:12}{describe(times)}")
    threads = team_size()
    speedup = statistics.median(samples[baseline]) / statistics.median(samples["fxdnn"])
    verdict = f"relative error {error:.2g}; {'precision was lowered' if tolerance is None else 'the results agree'}"
    print(f"speed-up {speedup:.2f}x on {threads} thread(s); {verdict}; compiled in {compiling:.1f} s")


def explain(args: Namespace) -> None:
    context = new_context()
    runnable, pipeline = _job(args, args.passes, context)
    with runnable.blamed():
        build = _build(runnable, pipeline, context)
        with stage("profiling" if args.profile else "explaining"):
            report = make_report(build, runnable.arguments, profile=args.profile, function=runnable.function)
    if args.html:
        write_text(args.html, report.html(args.model))
    if args.dot:
        write_text(args.dot, report.dot())
    if args.output_file or "-" not in (args.html, args.dot):
        write_text(args.output_file, f"{report}\n")


def _run_line(args: Namespace, reducer: Reducer) -> str:
    """The command that shows the fault."""
    words = ["--check", "-p", ",".join(map(str, reducer.pipeline.passes))]
    words += [word for reference in args.rule for word in ("--rule", reference)]
    words += ["--disable", ",".join(sorted(reducer.pipeline.disabled))] * bool(reducer.pipeline.disabled)
    symbols = argument_symbols(functions(reducer.module)[reducer.function])
    words += [f"--size={name}={size}" for name, size in args.size if name in symbols]
    words += [f"--function={reducer.function}"] * (reducer.function != MAIN) + ["--trust-llvm"] * args.trust_llvm
    numbers = {"seed": args.seed or None, "tolerance": args.tolerance, "threads": args.threads}
    words += [f"--{name}={number}" for name, number in numbers.items() if number is not None]
    return f"fxdnn run %s {shlex.join(words)}"


def reduce(args: Namespace) -> None:
    context = new_context()
    runnable, pipeline = _job(args, args.passes, context)
    with runnable.blamed(), stage("checking"):
        fault = fault_in(runnable, pipeline, context, args.tolerance)
    if fault is None:
        raise FxdnnError("there is nothing to reduce: no pass fails or changes the result")
    with progress_bar(desc="reducing", unit=" tries") as bar:

        def progress(ops: int) -> None:
            bar.set_postfix_str(f"{ops} ops", refresh=False)
            bar.update()

        arguments = seeded(dict(args.size), args.seed)
        reducer = Reducer(
            context, arguments, args.tolerance, runnable.module, runnable.function, pipeline, fault, progress
        )
        reducer.reduce()
    remark = one_line(str(reducer.fault))
    write_text(args.output_file, f"// RUN: {_run_line(args, reducer)}\n// {remark}\n\n{module_text(reducer.module)}")
    counts = op_count(runnable.module, runnable.function), op_count(reducer.module, reducer.function)
    print(f"reduced {counts[0]} ops to {counts[1]}: {reducer.fault}", file=sys.stderr)


def generate(args: Namespace) -> None:
    generate_text(args, _options(args))


def info(args: Namespace) -> None:
    write_text(None, "".join(f"{name:13}{fact}\n" for name, fact in host_facts()))


ACTIONS: dict[str, Callable[[Namespace], None]] = {
    "import": import_model,
    "compile": compile_model,
    **{action.__name__: action for action in (run, bench, generate, explain, reduce, info)},
}
