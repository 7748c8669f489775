"""Regenerates the CHECK lines of lit tests from what their RUN lines print now. Other comments stay.

Each RUN line that ends in `| filecheck %s` needs a prefix of its own, or the same output as those that share it.
The checks of a RUN line that expects an error are left alone.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROUNDTRIP = "fxdnn-opt %s --print-op-generic | fxdnn-opt | fxdnn-opt"
SEPARATOR = "// -----"
_RUN = re.compile(r"^\s*// RUN:(.*)\|\s*(filecheck\b[^|\n]*)$", re.M | re.I)
_EXPECTS_ERROR = re.compile(r"(^|\|)\s*not |--(verify|parsing)-diagnostics")
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|%[\w$.-]+')
_SYMBOL = re.compile(r"\s*[\w.]+ (?:private |public )?(@[\w$.-]+)\(?")


class CannotUpdate(Exception):
    pass


@dataclass(frozen=True)
class Run:
    checker: str
    prefixes: list[str]
    output: str


def shell(command: str, path: Path, stdin: str = "") -> str:
    command = command.replace("%roundtrip", ROUNDTRIP).replace("%s", shlex.quote(str(path))).strip()
    environment = os.environ | {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])}
    # As in lit, a failure anywhere in a pipeline counts, and braces are plain text.
    words = ["bash", "+B", "-o", "pipefail", "-c", command]
    done = subprocess.run(words, input=stdin, capture_output=True, encoding="utf-8", env=environment)
    if done.returncode:
        raise CannotUpdate(f"`{command}` failed:\n{done.stderr.strip()}")
    return done.stdout


def escaped(text: str) -> str:
    return re.sub(r"\[\[+|\{\{+", lambda found: "{{" + re.escape(found[0]) + "}}", text)


def with_variables(line: str, variables: dict[str, str]) -> str:
    """The line with a capture where each SSA name is defined, and that variable where it is used."""
    results = re.match(r"\s*%[^=(]* = ", line)
    pieces, end = [], 0
    for token in _TOKEN.finditer(line):
        if token[0].startswith("%"):
            name = token[0][1:]
            is_result = results is not None and token.start() < results.end()
            defines = name not in variables or is_result or line.startswith(": ", token.end())
            if name not in variables:
                variable = re.sub(r"\W", "_", name.upper() if name[0].isalpha() else f"V{name}")
                while variable in variables.values():
                    variable += "_"
                variables[name] = variable
            pieces += [escaped(line[end : token.start()]), f"%[[{variables[name]}{':[^ ,:]+' * defines}]]"]
            end = token.end()
    return "".join([*pieces, escaped(line[end:])])


def checks_of(lines: list[str], prefix: str) -> Iterator[str]:
    """The checks of one top-level op."""
    variables: dict[str, str] = {}

    def check(kind: str, text: str) -> str:
        return f"// {prefix}{kind + ':':7} {with_variables(text, variables)}"

    if label := _SYMBOL.match(lines[0]):
        yield check("-LABEL", label[0])
        if rest := lines[0][label.end() :].strip():
            yield check("-SAME", f"    {rest}")
    else:
        yield check("", lines[0])
    yield from (check("-NEXT", line) if line else f"// {prefix}-EMPTY:" for line in lines[1:])


def top_level_ops(module: str) -> list[list[str]]:
    header, *body = module.strip().splitlines() or [""]
    if not header.startswith(("builtin.module", '"builtin.module"')):
        raise CannotUpdate(f"a RUN line prints no module, but: {header[:100]}")
    found = [[header]] if "attributes" in header else []
    for line in body[:-1]:
        if re.match(r"  [^ }^]", line) or not found:
            found.append([])
        found[-1].append(line[2:])
    return found


def with_checks(section: str, outputs: dict[str, str]) -> str:
    """Puts each op's checks above the source of the same name. A new op's checks follow those before it."""
    lines = section.splitlines(keepends=True)
    places = {found[1]: index for index, line in enumerate(lines) if (found := _SYMBOL.match(line))}
    code = (index for index, line in enumerate(lines) if line.strip() and not line.lstrip().startswith(("//", "!")))
    first = next(code, len(lines))
    added: dict[int, list[str]] = defaultdict(list)
    for prefix, output in outputs.items():
        place = first
        for op in top_level_ops(output):
            if found := _SYMBOL.match(op[0]):
                place = max(place, places.get(found[1], place))
            added[place] += [f"{check}\n" for check in checks_of(op, prefix)]
    return "".join("".join(added[index]) + line for index, line in enumerate([*lines, ""]))


def updated(path: Path) -> str:
    text, runs, kept = path.read_text(encoding="utf-8-sig"), [], set()
    for command, checker in _RUN.findall(re.sub(r"\\\n\s*// RUN:", "", text)):
        prefixes = ",".join(re.findall(r"-check-prefix(?:es)?[= ]+(\S+)", checker)) or "CHECK"
        if _EXPECTS_ERROR.search(command):
            kept.update(prefixes.split(","))
        else:
            runs.append(Run(checker, prefixes.split(","), shell(command, path)))
    if not runs:
        raise CannotUpdate("no RUN line prints IR and ends in `| filecheck %s`")
    every = [prefix for run in runs for prefix in run.prefixes]
    if shared := kept.intersection(every):
        raise CannotUpdate(f"a RUN line that expects an error needs a prefix of its own, not {min(shared)}")
    outputs = {min(run.prefixes, key=every.count): run.output for run in runs}
    text = re.sub(rf"(?m)^[ \t]*// *({'|'.join(map(re.escape, every))})(-[A-Z]+(-\d+)?)?({{LITERAL}})?:.*\n?", "", text)
    parts = {prefix: output.split(SEPARATOR) for prefix, output in outputs.items()}
    sections = text.split(SEPARATOR) if any(len(modules) > 1 for modules in parts.values()) else [text]
    if any(len(modules) != len(sections) for modules in parts.values()):
        raise CannotUpdate("every RUN line must print one module for each section")
    text = SEPARATOR.join(
        with_checks(section, {prefix: modules[index] for prefix, modules in parts.items()})
        for index, section in enumerate(sections)
    )
    with tempfile.TemporaryDirectory() as folder:
        (draft := Path(folder, path.name)).write_text(text, encoding="utf-8")
        for run in runs:
            try:
                shell(run.checker, draft, run.output)
            except CannotUpdate as error:
                raise CannotUpdate(f"the new checks fail; give each RUN line a prefix of its own. {error}") from None
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="+", type=Path, help="the .mlir files to rewrite")
    for path in parser.parse_args().tests:
        try:
            path.write_text(updated(path), encoding="utf-8")
        except (CannotUpdate, OSError, UnicodeDecodeError) as error:
            sys.exit(f"{path}: {error}")


if __name__ == "__main__":
    main()
