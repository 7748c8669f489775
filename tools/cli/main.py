"""`fxdnn`: its arguments. What each command does is in `actions`, which loads torch only when it is needed."""

from __future__ import annotations

import argparse
import math
import os
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Any

from fxdnn.dialects.support.errors import FxdnnError, suggestion
from fxdnn.tools.command import ArgumentParser, run_command
from fxdnn.tools.overwriting import protect
from fxdnn.tools.pipelines import add_compiler_arguments, dump_dir_of

PROGRAM = "fxdnn"
COMMANDS = {
    "import": "write a model as fx text",
    "compile": "compile a model, and save it with its weights for fxdnn.load",
    "run": "run a model, or IR at any stage",
    "bench": "time a model against eager",
    "generate": "stream a language model's answer to a prompt",
    "explain": "say what runs where, what was fused, and what was not and why",
    "reduce": "shrink a module on which a pass fails, and write it as a lit test",
    "info": "print versions, the libdnnl in use and the CPU's features",
}


def _bounded(kind: Callable[[str], Any], low: float, high: float = math.inf) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not low <= (value := kind(text)) < high:
            raise argparse.ArgumentTypeError(f"{text} is not in [{low:g}, {high:g})")
        return value

    return number


def _size(text: str) -> tuple[str, int]:
    name, _, number = text.partition("=")
    if not number.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' must read like s0=8")
    return name, int(number)


def _output(path: str) -> str:
    """Checked at once, so that a mistyped folder does not cost a compilation."""
    if os.path.isdir(path):
        raise argparse.ArgumentTypeError(f"{path} is a folder")
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        raise argparse.ArgumentTypeError(f"there is no folder {folder}")
    return path


def _binary_output(path: str) -> str:
    if path == "-":
        raise argparse.ArgumentTypeError("this is not text, so name a file instead of standard output")
    return _output(path)


def _parser(command: str) -> ArgumentParser:
    parser = ArgumentParser(
        f"{PROGRAM} {command}", description=f"{COMMANDS[command][0].upper()}{COMMANDS[command][1:]}."
    )

    def add(commands: str, *flags: str, **settings: Any) -> None:
        if command in commands.split():
            parser.add_argument(*flags, **settings)

    compiling, checking = "compile run bench generate explain reduce", "run reduce"
    text, binary = {"type": _output, "metavar": "FILE"}, {"type": _binary_output, "metavar": "FILE"}
    loading = "import run bench explain reduce"
    models = "hf://NAME, a folder that save_pretrained wrote, a .pt2 file, package.module:factory, file.py:factory"
    add(loading, "model", help=f"{models}, a saved model, or IR text (- for standard input)")
    add("compile", "model", help=models)
    add("generate", "model", help="hf://NAME, or a folder that save_pretrained wrote")
    add("generate", "prompt", help="the text to answer or go on with (- for standard input)")
    add("generate", "-n", "--max-new-tokens", type=_bounded(int, 1), default=256, metavar="N", help="(default: 256)")
    add("generate", "--system", metavar="TEXT", help="the system message of a chat")
    add("generate", "--raw", action="store_true", help="do not apply the chat template")
    add("generate", "--temperature", type=_bounded(float, 0), help="sample; 0 takes the likeliest token")
    add("generate", "--top-k", type=_bounded(int, 1), help="sample among so many of the likeliest tokens")
    add("generate", "--top-p", type=_bounded(float, 0, 1.000001), help="sample among those with so much probability")
    add("generate", "--repetition-penalty", type=_bounded(float, 0.001), help="above 1, makes repeats less likely")
    add("compile", "-o", "--output-file", **binary, required=True, help="the saved model, such as model.fxdnn")
    add(
        *(f"compile {loading}", "-i", "--input"),
        action="append",
        default=[],
        metavar="[NAME=]VALUE",
        help="a .pt or .npy file, or a type such as 'f32[1, 3]' to fill from the seed",
    )
    add(
        f"compile generate {loading}",
        "--seed",
        type=_bounded(int, 0, 2**63),
        default=0,
        help="for made-up values and draws",
    )
    add(
        *(f"compile {loading}", "--size"),
        type=_size,
        action="append",
        default=[],
        metavar="SYMBOL=N",
        help="a symbol's value, or a size of a Hugging Face model's inputs, such as batch=8 or length=64",
    )
    add(loading, "--function", help="the function of IR text to run, if not @main")
    add(loading, "--trust-llvm", action="store_true", help="accept kernels whose loops or LLVM code were edited")
    add("import explain reduce", "-o", "--output-file", **text, help="instead of standard output")
    add("import", "--save-inputs", **binary, help="also save the weights and the example, for --input")
    add("import", "--pretty", action="store_true", help="wrap long signatures, and print repeated types by alias")
    add("run", "-o", "--output-file", **binary, help="save the list of results with torch.save")
    add("run", "--check", action="store_true", help="run after every pass, and name the first that changes the result")
    add("run", "--reference", metavar="FILE", help="check against this earlier stage, not the input itself")
    add(f"bench {checking}", "--tolerance", type=_bounded(float, 0), help="the relative error that is allowed")
    add("bench", "--seconds", type=_bounded(float, 0.001), default=5.0, help="how long to measure (default: 5)")
    add("explain", "--profile", action="store_true", help="run the model, and time each op")
    add("explain", "--html", **text, help="also write a page with the graph drawn")
    add("explain", "--dot", **text, help="also write the graph for Graphviz")
    add(compiling, "--threads", type=_bounded(int, 1, 1025), help="as torch.set_num_threads")
    add(compiling, "-O", dest="opt_level", type=int, choices=(0, 1, 2), help="the optimization level (default: 2)")
    add("run explain reduce", "-p", "--passes", help="these passes, as for fxdnn-opt, instead of the default pipeline")
    if command in compiling.split():
        add_compiler_arguments(parser)
    return parser


def _main(argv: Sequence[str]) -> int:
    top = ArgumentParser(
        PROGRAM,
        description="Runs, times and inspects PyTorch models and fxdnn's IR.",
        epilog="commands:\n" + "\n".join(f"  {name:10}{text}" for name, text in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("command", help="one of those below; each has its own --help")
    top.add_argument("--version", action="version", version=f"{PROGRAM} {version('fxdnn')}")
    command = top.parse_all(argv[:1]).command
    if command not in COMMANDS:
        raise FxdnnError(f"unknown command '{command}'{suggestion(command, COMMANDS) or '; see fxdnn --help'}")
    args = _parser(command).parse_all(argv[1:])
    given = vars(args).get
    inputs = given("model"), given("reference"), *given("input", ()), *given("rule", ())
    protect(inputs, map(given, ("output_file", "save_inputs", "html", "dot")), dump_dir_of(args))
    from fxdnn.tools.cli import actions

    actions.ACTIONS[command](args)
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(PROGRAM, _main, argv)
