"""The snippets in the manual run, and it lists exactly what is public."""

import dataclasses
import re

import pytest
import torch
from support import ROOT, parse, snippets

import fxdnn
from fxdnn.tools.cli import main as cli
from fxdnn.tools.opt import main as opt


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_python_snippets_compile_a_model(page):
    downloading = snippets("docs/hugging-face.md", "python")  # That page's own tests run these.
    for snippet in (snippet for snippet in snippets(page, "python") if snippet not in downloading):
        scope = {}
        exec(snippet, scope)
        assert re.search(r"onednn\.|kernel\.launch", str(fxdnn.last_executed_graph()))


def test_the_examples_of_the_ir_parse():
    first, second = (str(parse(snippet)) for snippet in snippets("docs/ir.md", "mlir"))
    assert "fx.clamp" in first and "writes = [0]" in second


def listed(section, prefix):
    """What follows the prefix in the first column of the tables in a section of the API page."""
    text = (ROOT / "docs/api.md").read_text().partition(f"\n## {section}\n")[2].partition("\n## ")[0]
    return set(re.findall(rf"`{prefix}(\w+)", " ".join(re.findall(r"^\| (.*?) \|", text, re.M))))


def public(value):
    return {name for name in dir(value) if not name.startswith("_")}


def test_the_api_page_lists_exactly_the_public_names(tmp_path):
    compiled = fxdnn.compile(torch.tanh, (torch.ones(2),))  # A module would show its own names too.
    compiled.save(tmp_path / "m.fxdnn")
    report = compiled.explain()
    assert (
        listed("Entry points", r"fxdnn\.") == public(fxdnn) == {name for name in fxdnn.__all__ if getattr(fxdnn, name)}
    )
    assert listed("Entry points", r"compiled\.") == public(compiled) == public(fxdnn.load(tmp_path / "m.fxdnn"))
    assert listed("Reports", r"report\.") == public(report)
    assert listed("Reports", r"row\.") == public(report.rows[0])
    assert listed("Options", "") == {field.name for field in dataclasses.fields(fxdnn.Options)}


def test_the_api_page_lists_exactly_the_environment_variables():
    folders = ("api", "dialects", "frontend", "lowering", "passes", "runtime", "tools")
    source = "".join(path.read_text() for folder in folders for path in (ROOT / folder).rglob("*.py"))
    assert listed("Settings", "FXDNN_") == set(re.findall(r'"FXDNN_(\w+)"', source))


def test_the_page_of_the_commands_lists_exactly_their_flags():
    flags = {flag for parser in (opt._parser(), *map(cli._parser, cli.COMMANDS)) for flag in parser.flags}
    named = re.findall(r"(?<=[` ])--(?!fx-)[a-z][a-z-]+", (ROOT / "docs/commands.md").read_text())
    assert set(named) == {flag for flag in flags if flag.startswith("--")}


def test_links_lead_to_pages():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        targets = re.findall(
            r"\]\((?!https?:)([^)#\s]+)", re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
        )
        assert all((page.parent / target).exists() for target in targets), page


@pytest.mark.parametrize("page", ["docs/shapes.md", "docs/serving.md"])
def test_snippets_with_changing_shapes_compile_once(page):
    before = fxdnn.cache_info().compilations
    exec(snippets(page, "python")[0], {})
    assert fxdnn.cache_info().compilations - before == (3 if "serving" in page else 1)  # Two are of the copies.
