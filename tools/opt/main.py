"""`fxdnn-opt`: parses IR, verifies it, runs passes and prints it."""

from __future__ import annotations

import argparse
import io
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.metadata import version

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.targets.mlir import MLIRTarget
from xdsl.utils.arg_spec import ArgSpec

from fxdnn.dialects.kernel.isa import ISAS
from fxdnn.dialects.support.errors import FxdnnError
from fxdnn.passes.engine.rules import RuleLog
from fxdnn.support.pretty import pretty_text
from fxdnn.support.text import STDIN, UnparsableError, verify
from fxdnn.tools.command import ArgumentParser, new_context, report, run_command, write_text
from fxdnn.tools.digests import add_digests, has_edited_kernel
from fxdnn.tools.opt.expectations import disagreements, expectations
from fxdnn.tools.opt.formats import MLIR, frontend_of, read_source, writer_of
from fxdnn.tools.overwriting import protect
from fxdnn.tools.pipelines import (
    NAMED,
    add_compiler_arguments,
    describe_passes,
    dump_dir_of,
    options_of,
    pass_types,
    pipeline_from,
)

PROGRAM = "fxdnn-opt"
SEPARATOR = "// -----"
_SWITCHES = {
    "--split-input-file": f"treat the parts between lines `{SEPARATOR}` as separate inputs",
    "--verify-diagnostics": "hold errors to `// expected-error {{...}}`; without any, print errors and exit 0",
    "--parsing-diagnostics": "print syntax errors and exit 0",
    "--allow-unregistered-dialect": "accept generic ops of unknown dialects",
    "--disable-verify": "verify neither the input nor the result of a pass",
    "--print-op-generic --mlir-print-op-generic": "print ops in the generic form",
    "--print-debuginfo --mlir-print-debuginfo": "print each op's location",
    "--pretty": "wrap long signatures, and print repeated tensor types by alias",
    "--syntax-highlight": "print in colour",
    "--print-ir-after-all --mlir-print-ir-after-all": "print the IR after each pass, to standard error",
    "--print-between-passes": "print the IR after each pass but the last, to standard output",
    "--time-passes --mlir-timing": "print the time of each pass, to standard error",
    "--rule-statistics --mlir-pass-statistics": "print each rule's hits and reasons for declining, to standard error",
    "--list-passes": "list the passes and pipelines of fxdnn and its extensions",
}


def _parser() -> ArgumentParser:
    parser = ArgumentParser(
        PROGRAM,
        description="Parses, verifies, rewrites and prints fxdnn's IR.",
        epilog="A pass or pipeline may also be given as an option: --fx-cse --fx-order=strategy=memory --O2.",
    )
    parser.add_argument("input", nargs="?", default=STDIN, help="a file of IR; standard input if left out")
    parser.add_argument("-o", "--output-file", metavar="FILE", help="written only if all goes well")
    parser.add_argument(
        *("-p", "--passes", "--pass-pipeline"),
        action="append",
        default=[],
        help="passes and pipelines, as in 'fx-cse,fx-order{strategy=memory}' or O2",
    )
    parser.add_argument("--isa", choices=ISAS, help="lower for such a CPU, in place of this machine")
    parser.add_argument("-f", "--frontend", help="mlir, pt2 or one of xDSL's; by default the file's extension, or mlir")
    parser.add_argument("-t", "--target", default=MLIR, help="mlir, asm for machine code, or one of xDSL's")
    for flags, text in _SWITCHES.items():
        parser.add_argument(*flags.split(), action="store_true", help=text)
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {version('fxdnn')}")
    add_compiler_arguments(parser)
    return parser


def _respelled(argv: Sequence[str], flags: Sequence[str], passes: Sequence[str]) -> Iterator[str]:
    """Admits mlir-opt's spellings: one dash before a long option, and a pass as an option."""
    for word in argv:
        name, _, settings = word.lstrip("-").partition("=")
        if word.startswith("-") and f"--{name}" in flags:
            yield f"--{word.lstrip('-')}"
        elif word.startswith("-") and name in passes:
            yield f"--passes={name}{{{settings}}}"
        else:
            yield word


def _parts(text: str) -> Iterator[tuple[int, int]]:
    cuts = [match.span() for match in re.finditer(rf"^[ \t]*{SEPARATOR}.*", text, re.MULTILINE)]
    return zip([0, *(end for _, end in cuts)], [*(start for start, _ in cuts), len(text)], strict=True)


class _Driver:
    def __init__(self, args: argparse.Namespace, frontend: ArgSpec) -> None:
        self.args, self.context = args, new_context()
        self.context.allow_unregistered = args.allow_unregistered_dialect
        self.pipeline = pipeline_from(",".join(filter(None, args.passes)), options_of(args), args.isa)
        self.write = writer_of(args.target, self.context, args.isa) or self.text_of
        self.source = read_source(args.input, frontend, self.context)
        self.log = RuleLog()
        self.seconds: dict[int, float] = defaultdict(float)
        self.output: list[str] = []

    def text_of(self, module: ModuleOp) -> str:
        args, stream = self.args, io.StringIO()
        if args.pretty:
            return pretty_text(
                module, generic=args.print_op_generic, locations=args.print_debuginfo, colours=args.syntax_highlight
            )
        MLIRTarget(
            print_generic_format=args.print_op_generic,
            print_debuginfo=args.print_debuginfo,
            syntax_highlight=args.syntax_highlight,
        ).emit(self.context, module, stream)
        return stream.getvalue()

    def rewrite(self, start: int, end: int) -> None:
        args, module = self.args, self.source.parse(self.context, start, end)
        indices = iter(range(len(self.pipeline.passes)))

        def after_pass(step: ModulePass, seconds: float) -> None:
            self.seconds[index := next(indices)] += seconds
            if not is_edited:  # What is made of edited code is no safer.
                add_digests(module, self.source.positions)
            if args.print_ir_after_all:
                print(f"// IR after {step.name}:\n{self.text_of(module)}", end="", file=sys.stderr)
            if args.print_between_passes and index + 1 < len(self.pipeline.passes):
                print(f"IR after {step.name}:\n{self.text_of(module)}", end="")

        with self.source.blamed():
            verifies = not args.disable_verify
            if verifies:
                verify(module)
            is_edited = bool(self.pipeline.passes) and has_edited_kernel(module)
            self.pipeline.apply(module, self.context, verify_each=verifies, after_pass=after_pass, log=self.log)
            self.output.append(self.write(module))

    def failures(self) -> Iterator[Exception]:
        """Processes each part of the input, and yields what went wrong against expectation."""
        args, source = self.args, self.source
        annotated = args.verify_diagnostics and bool(expectations(source))
        parts = list(_parts(source.text)) if args.split_input_file else [(0, len(source.text))]
        for start, end in parts:
            self.output += [f"{SEPARATOR}\n"] * bool(start)
            error = None
            try:
                if len(parts) == 1 or re.search(r"^[ \t]*+(?!//)\S", source.text[start:end], re.MULTILINE):
                    self.rewrite(start, end)
            except FxdnnError as raised:
                error = raised
            if annotated:
                yield from disagreements(source, expectations(source, start, end), error)
            elif error is not None:
                if args.parsing_diagnostics if isinstance(error, UnparsableError) else args.verify_diagnostics:
                    self.output.append(f"{error}\n")
                else:
                    yield error

    def timing(self) -> str:
        total = sum(self.seconds.values())
        rows = [(seconds, self.pipeline.passes[index].name) for index, seconds in self.seconds.items()]
        shown = (f"{1000 * s:10.1f} ms {s / (total or 1):7.1%}  {name}" for s, name in [*rows, (total, "total")])
        return "\n".join(shown)


def _main(argv: Sequence[str]) -> int:
    parser, passes = _parser(), [*pass_types(), *NAMED]
    args = parser.parse_all(list(_respelled(argv, parser.flags, passes)), [f"--{name}" for name in passes])
    protect([args.input], [], dump_dir_of(args))
    # IR may be rewritten in place, but not replaced by a list or by an error's text.
    frontend = frontend_of(args.input, args.frontend)
    is_ir = args.target == frontend.name == MLIR
    is_ir &= not (args.list_passes or args.verify_diagnostics or args.parsing_diagnostics)
    protect([None if is_ir else args.input, *args.rule], [args.output_file])
    if args.list_passes:
        write_text(args.output_file, describe_passes())
        return 0
    driver = _Driver(args, frontend)
    failures = list(driver.failures())
    for failure in failures:
        report(PROGRAM, failure)
    if not failures or args.output_file is None:
        write_text(args.output_file, "".join(driver.output))
    if args.time_passes:
        print(driver.timing(), file=sys.stderr)
    if args.rule_statistics:
        print(driver.log, file=sys.stderr)
    return 1 if failures else 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(PROGRAM, _main, argv)
