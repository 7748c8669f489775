"""The snippets in the manual run."""

import re
from pathlib import Path

import pytest
from support import parse

import fxdnn

ROOT = Path(__file__).parent.parent


def snippets(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    assert found
    return found


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_python_snippets_compile_a_model(page):
    for snippet in snippets(page, "python"):
        scope = {}
        exec(snippet, scope)
        assert "onednn." in str(fxdnn.last_executed_graph())


def test_the_example_of_the_ir_parses():
    assert "fx.clamp" in str(parse(snippets("docs/ir.md", "mlir")[0]))


def test_the_api_page_lists_each_public_name_and_option():
    text = (ROOT / "docs/api.md").read_text()
    assert not [name for name in fxdnn.__all__ if f"`fxdnn.{name}" not in text]
    assert not [name for name in fxdnn.Options.__dataclass_fields__ if f"`{name}`" not in text]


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
