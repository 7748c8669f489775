"""mlir-opt's way to test errors: comments such as `// expected-error @below {{must be}}`."""

from __future__ import annotations

import re
from dataclasses import dataclass

from fxdnn.support.text import Source, SourceError

_ANNOTATION = re.compile(
    r"//.*?(?P<start>expected-(?P<kind>error|warning|remark|note)(?P<regex>-re)?) *"
    r"(?:@(?P<where>[+-]\d{1,9}|above|below))? *\{\{(?P<text>.*)\}\}"
)


@dataclass(frozen=True)
class Expectation:
    position: int
    line: int
    """The line that the diagnostic must be about."""
    kind: str
    text: str
    pattern: re.Pattern[str]

    def is_met_by(self, error: SourceError) -> bool:
        return self.kind == "error" and self.line == error.line and bool(self.pattern.search(error.cause))


def expectations(source: Source, start: int = 0, end: int | None = None) -> list[Expectation]:
    matches = _ANNOTATION.finditer(source.text, start, len(source.text) if end is None else end)
    annotated = {source.line_and_column(match.start())[0]: match for match in matches}
    found = []
    for line, match in annotated.items():
        if match["where"] in ("above", "below"):
            while line in annotated:
                line += 1 if match["where"] == "below" else -1
        else:
            line += int(match["where"] or 0)
        # With `-re`, each inner pair of double braces holds a regular expression.
        parts = re.split(r"\{\{(.*?)\}\}", match["text"]) if match["regex"] else [match["text"]]
        try:
            pattern = re.compile("".join(f"(?:{p})" if i % 2 else re.escape(p) for i, p in enumerate(parts)))
        except re.error as error:
            raise SourceError(source, match.start("text"), f"not a regular expression: {error.msg}") from None
        found.append(Expectation(match.start("start"), line, match["kind"], match["text"], pattern))
    return found


def disagreements(source: Source, expected: list[Expectation], error: Exception | None) -> list[Exception]:
    """The error unless it was expected, and one more for each expectation that it does not meet."""
    met = next((each for each in expected if isinstance(error, SourceError) and each.is_met_by(error)), None)
    unmet: list[Exception] = [
        SourceError(source, each.position, f'expected {each.kind} "{each.text}" was not produced')
        for each in expected
        if each is not met
    ]
    return unmet if error is None or met else [error, *unmet]
