"""For the tests of fxdnn's users."""

from __future__ import annotations

import io

from xdsl.dialects.builtin import ModuleOp

from fxdnn.dialects.support.errors import FxdnnError

__all__ = ["assert_filecheck"]


def assert_filecheck(graph: ModuleOp | str, checks: str) -> None:
    """Raises AssertionError unless the graph, such as `compiled.graph_for(x)`, matches FileCheck's `CHECK:` lines."""
    __tracebackhide__ = True
    try:
        from filecheck.finput import FInput
        from filecheck.matcher import Matcher
        from filecheck.options import Options
        from filecheck.parser import Parser, pattern_for_opts
    except ImportError:
        raise FxdnnError("assert_filecheck needs the package 'filecheck'; run: pip install filecheck") from None
    if not isinstance(graph, ModuleOp | str):
        raise FxdnnError(f"assert_filecheck takes a graph or its text, not {type(graph).__name__}")
    text, options = f"{graph!s}\n", Options("checks", input_file="graph")
    matcher = Matcher(options, FInput("graph", text), Parser(options, io.StringIO(checks), *pattern_for_opts(options)))
    matcher.stderr = report = io.StringIO()
    if matcher.run():
        raise AssertionError(f"{report.getvalue()}\nThe graph:\n{text}")
