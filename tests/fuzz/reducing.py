"""Shrinks a program for as long as it fails in the same way."""

import re

import torch

from fuzz.programs import NAMES, Program, is_argument, name_of

_NAME = re.compile(r"\b[vxw]\d+\b")
_LAYOUT = re.compile(r", (?:order=\(.*?\)|gap=\d+|shares='\w+')")
_NUMBERS = re.compile(r", (?:spots=\(.*?\)|(?:region|times|offset)=[^,)]+)")


def _declarations(program):
    """For each value, the line that would make it an input of its first call's shape."""
    found, dtypes = [], {value: name for name, value in NAMES.items() if isinstance(value, torch.dtype)}
    program.observe(after_each=found.append)
    names = [name for name in map(name_of, program.body) if name and name.startswith("v")]
    return {name: f"given({list(v.shape)}, {dtypes[v.dtype]})" for name, v in zip(names, found, strict=False)}


def _pruned(lines):
    """Without the values and arguments that nothing uses, and their edits."""
    kept, used = [], set()
    for line in reversed(lines):
        if name_of(line) == "edits":
            line = f"edits = {[edit for edit in eval(line.partition(' = ')[2]) if edit[0] in used]}"
        if not _NAME.fullmatch(name_of(line) or "") or name_of(line) in used:
            kept.append(line)
            used.update(_NAME.findall(line))
    return kept[::-1]


def candidates(text):
    """Smaller programs, the boldest first. Not all are valid."""
    program = Program(text)
    *lines, last = program.lines
    declarations = _declarations(program)

    def replaced(index, *new, old="", by=""):
        rest = [re.sub(rf"\b{old}\b", by, line) if old else line for line in (*lines[index + 1 :], last)]
        return [*lines[:index], *new, *rest]

    options = [
        [*lines[: index + 1], f"results = [{name_of(line)}]"]
        for index, line in enumerate(lines)
        if name_of(line) in declarations
    ]
    options += [[*lines, f"results = [{name}]"] for name in _NAME.findall(last)]
    for index, line in reversed(list(enumerate(lines))):
        if (name := name_of(line)) in declarations:
            for numbers in ["", *dict.fromkeys(_NUMBERS.findall(text))]:
                new = f"x{name[1:]}"
                options.append(replaced(index, f"{new} = {declarations[name][:-1]}{numbers})", old=name, by=new))
            options += [replaced(index, old=name, by=other) for other in dict.fromkeys(_NAME.findall(line)[1:])]
        elif is_argument(line):
            options += [replaced(index, pattern.sub("", line)) for pattern in (_LAYOUT, _NUMBERS)]
        elif name == "edits":
            options += [replaced(index, f"edits = {edits}") for edits in ([], *([edit] for edit in program.edits))]
        elif name == "entry" and (program.training or program.saved):
            continue
        elif name == "sizes":
            options += [replaced(index, f"sizes = {[sizes]}") for sizes in program.sizes] + [replaced(index)]
            options += [replaced(index, f"sizes = {[program.sizes[0], sizes]}") for sizes in program.sizes[1:]]
        else:
            options.append(replaced(index))
    texts = dict.fromkeys("".join(f"{line}\n" for line in _pruned(option)) for option in options)
    return [other for other in texts if _size(other) < _size(text)]


def _size(text):
    return len(Program(text).body), len(text)


def reduce(text, fails, candidates=candidates):
    """`fails` takes a program's text. A candidate that did not fail once is not tried again."""
    tried = set()
    while smaller := next((c for c in candidates(text) if c not in tried and (tried.add(c) or fails(c))), None):
        text = smaller
    return text
