"""Runs PyTorch's own OpInfo and ModuleInfo samples through the back end, against eager.

make conformance ARGS="[NAME ...] [--samples 2] [--seed 0] [--jobs 2]"

A sample that `aot_eager` gets wrong too is excused, and so is one in bf16 where fxdnn is nearer than eager to float64.
Any other difference fails the run unless `conformance_failures.toml` lists it, and so does a listed one that has gone.
"""

import argparse
import copy
import fnmatch
import logging
import multiprocessing
import os
import random
import sys
import tomllib
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import torch
from support import assert_same
from torch.utils import _pytree as pytree

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "i64": torch.int64}
KNOWN = tomllib.loads(Path(__file__).with_name("conformance_failures.toml").read_text())
_NOT_CLOSE = "AssertionError: Tensor-likes are not close"
UNINITIALIZED = {"empty", "empty_like", "empty_permuted", "empty_strided", "new_empty", "new_empty_strided"}
UNINITIALIZED |= {"resize_", "resize_as_"}
PASSED, EXCUSED, NO_GRAPH, FAILED = "passed", "wrong in aot_eager too", "not captured by Dynamo", "failed"
NEARER = "nearer to float64 than eager"


class Outcome(NamedTuple):
    case: str
    """The op or module, the dtype, the layout and the sample's number."""
    verdict: str
    detail: str = ""


@cache
def catalogue():
    # These imports would forbid all later changes to torch.backends.
    with warnings.catch_warnings(action="ignore"), mock.patch("torch.backends.disable_global_flags"):
        from torch.testing._internal import common_methods_invocations as invocations
        from torch.testing._internal.common_modules import module_db
    # Dynamo cannot trace the wrapper that seeds random ops. `_observe` seeds them instead.
    invocations.wrapper_set_seed = _call
    return {op.full_name: op for op in invocations.op_db} | {f"module.{module.name}": module for module in module_db}


def _with_gaps(value):
    from torch.testing._internal.common_utils import noncontiguous_like

    return noncontiguous_like(value) if isinstance(value, torch.Tensor) and value.layout == torch.strided else value


def _channels_last(value):
    if not (isinstance(value, torch.Tensor) and value.layout == torch.strided and value.ndim > 1):
        return value
    return value.movedim(1, -1).contiguous().movedim(-1, 1) if value.ndim > 2 else value.t().contiguous().t()


LAYOUTS = {"contiguous": lambda value: value, "strided": _with_gaps, "permuted": _channels_last}


def _samples(info, dtype):
    """Pairs of something to call and its arguments. An op's in-place form is a sample too."""
    if hasattr(info, "module_cls"):
        if dtype.is_floating_point:
            for sample in info.module_inputs_func(info, "cpu", dtype, requires_grad=False, training=False):
                if (call := sample.forward_input) is not None:
                    made = sample.constructor_input
                    yield info.module_cls(*made.args, **made.kwargs).to(dtype).eval(), (call.args, call.kwargs)
    elif dtype in info.supported_dtypes("cpu"):
        for sample in info.sample_inputs("cpu", dtype):
            arguments = (sample.input, *sample.args), sample.kwargs
            yield info.op, arguments
            if info.inplace_variant is not None and not sample.broadcasts_input:
                yield info.inplace_variant, arguments


def _call(op, *args, **kwargs):
    return op(*args, **kwargs)


def _observe(function, arguments, backend=None):
    """The results, and the arguments afterwards."""
    function = copy.deepcopy(function) if isinstance(function, torch.nn.Module) else function
    args, kwargs = copy.deepcopy(arguments)

    def run(args, kwargs):
        return function(*args, **kwargs)

    if backend is not None:
        torch.compiler.reset()
        run = torch.compile(run, backend=backend, dynamic=False)
    torch.manual_seed(0)
    with torch.no_grad():
        leaves = pytree.tree_leaves((run(args, kwargs), args, kwargs))
    return [leaf for leaf in leaves if isinstance(leaf, torch.Tensor | bool | int | float | complex)]


def _comparable(leaves, name):
    def plain(leaf):
        if not isinstance(leaf, torch.Tensor):
            return repr(leaf)
        if leaf.layout != torch.strided:
            return leaf.to_dense()
        return (
            torch.empty_strided(leaf.shape, leaf.stride(), dtype=leaf.dtype).zero_() if name in UNINITIALIZED else leaf
        )

    return list(map(plain, leaves))


def _difference(name, function, arguments, expected, backend):
    """How grave it is, and what: 2 for an error or a value, 1 for strides or aliases, 0 if there is none."""
    gravity = 2
    try:
        both = _comparable(_observe(function, arguments, backend), name), _comparable(expected, name)
        assert_same(*(pytree.tree_map_only(torch.Tensor, _fresh, leaves) for leaves in both))
        gravity = 1
        assert_same(*both)
    except Exception as error:
        return gravity, f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    return 0, ""


def _fresh(tensor):
    return tensor.clone(memory_format=torch.contiguous_format)


def _judge(name, function, arguments):
    try:
        expected = _observe(function, arguments)
    except Exception:
        return None
    graphs = []

    def backend(graph, examples):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("fxdnn")(graph, examples)

    gravity, difference = _difference(name, function, arguments, expected, backend)
    if not gravity:
        return (PASSED if graphs else NO_GRAPH), ""
    if difference.startswith(_NOT_CLOSE) and _is_nearer(function, arguments, expected, backend):
        return NEARER, difference
    theirs, _ = _difference(name, function, arguments, expected, "aot_eager")
    return (EXCUSED if theirs >= gravity else FAILED), difference


def _is_bf16(leaf):
    return isinstance(leaf, torch.Tensor) and leaf.dtype == torch.bfloat16


def _is_nearer(function, arguments, expected, backend):
    """Eager rounds to bf16 after every op, and fused ops do not. Each result must be eager's, or a better one."""
    wide = copy.deepcopy(function).double() if isinstance(function, torch.nn.Module) else function
    exact = _observe(wide, pytree.tree_map_only(_is_bf16, torch.Tensor.double, arguments))
    actual = _observe(function, arguments, backend)
    for ours, theirs, truth in zip(actual, expected, exact, strict=True):
        if _is_bf16(ours) and (ours - truth).norm() < (theirs - truth).norm():
            ours.copy_(theirs)
    try:
        assert_same(actual, expected)
    except AssertionError:
        return False
    return True


def run_entry(name, samples, seed=0, dtypes=tuple(DTYPES)):
    """Judges so many samples, or all if that is 0, for each dtype and layout."""
    outcomes = []
    with warnings.catch_warnings(action="ignore"), torch._dynamo.config.patch(allow_rnn=True):
        for dtype in dtypes:
            torch.manual_seed(seed)
            numbered = list(enumerate(_samples(catalogue()[name], DTYPES[dtype])))
            for layout, lay_out in LAYOUTS.items():
                count = min(samples or len(numbered), len(numbered))
                for number, (function, arguments) in random.Random(f"{name}{dtype}{layout}{seed}").sample(
                    numbered, count
                ):
                    given = pytree.tree_map(lay_out, arguments)
                    if judged := _judge(name, function, given):
                        outcomes.append(Outcome(f"{name} {dtype} {layout} {number}", *judged))
    return outcomes


def surprises(outcomes):
    """The failures that are not listed, and the listed cases that passed."""
    for outcome in outcomes:
        listed = any(
            fnmatch.fnmatchcase(outcome.case, pattern) for known in KNOWN.values() for pattern in known["cases"]
        )
        if outcome.verdict == FAILED and not listed:
            yield f"{outcome.case}: {outcome.detail}"
        elif outcome.verdict == PASSED and listed:
            yield f"{outcome.case}: passes, but is listed as a known failure"


def _quietly():
    logging.disable(logging.CRITICAL)


def _in_workers(names, samples, seed, jobs):
    """Each entry's outcomes. If a worker dies, the entry that it takes down alone has failed."""
    context = multiprocessing.get_context("spawn")
    while names:
        with ProcessPoolExecutor(jobs, context, _quietly) as pool:
            futures = [pool.submit(run_entry, name, samples, seed) for name in names]
            for future in futures:
                try:
                    yield future.result()
                except BrokenProcessPool:
                    break
                names = names[1:]
        if names and jobs > 1:
            yield from _in_workers(names[:1], samples, seed, 1)
        elif names:
            yield [Outcome(names[0], FAILED, "the process died")]
        names = names[1:]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], help="patterns, such as 'nn.functional.*' or 'module.*'")
    parser.add_argument("--samples", type=int, default=2, help="for each op, dtype and layout; 0 is all")
    parser.add_argument("--seed", type=int, default=0, help="chooses the samples and their values")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    args = parser.parse_args()
    names = [name for name in catalogue() if any(fnmatch.fnmatchcase(name, pattern) for pattern in args.names)]
    if not names:
        parser.error("no op or module has such a name")
    counts, unexpected = Counter(), 0
    for outcomes in _in_workers(names, args.samples, args.seed, args.jobs):
        counts.update(outcome.verdict for outcome in outcomes)
        for surprise in surprises(outcomes):
            unexpected += 1
            print(surprise, flush=True)
    print(f"{len(names)} ops and modules:", *(f"{n} {verdict}," for verdict, n in counts.items()), end=" ")
    print(f"{unexpected} unexpected")
    sys.exit(bool(unexpected))


if __name__ == "__main__":
    main()
