"""What `explain()` returns."""

from fxdnn.report.drawing import dot_graph, html_page
from fxdnn.report.rows import Facts
from fxdnn.report.tables import summary, tables


class Report(Facts):
    """What runs where, what was fused, and what was not and why. Print it, or draw it with `html` or `dot`."""

    def __str__(self) -> str:
        return "\n\n".join([*map(str, tables(self)), summary(self)])

    __repr__ = __str__

    def html(self, title: str = "fxdnn") -> str:
        """One self-contained page with the graph drawn."""
        return html_page(self, self._flow, title)

    def dot(self) -> str:
        """The graph in Graphviz's language."""
        return dot_graph(self, self._flow)
