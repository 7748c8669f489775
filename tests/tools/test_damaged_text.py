"""Damages the lit inputs and lowered IR at random. The commands must accept the result, or refuse it briefly."""

import os
import re
from pathlib import Path
from random import Random

import pytest
from command_support import fxdnn, fxdnn_opt, output, written

ROUNDS = int(os.environ.get("FXDNN_DAMAGE_ROUNDS", 1))
TOKEN = re.compile(rb'[%@!#]?[\w.]+|"[^"\n]*"|\S')
NUMBERS = [b"0", b"1", b"2", b"3", b"7", b"64", b"-1", b"1.5", b"s0", b"4611686018427387904", b"99999999999999999999"]


def replace_one(random, text, pattern, choices=None):
    found = list(re.finditer(pattern, text)) or list(TOKEN.finditer(text))
    old = random.choice(found)
    return text[: old.start()] + random.choice(choices or [match[0] for match in found]) + text[old.end() :]


def retype(random, text):
    """Changes one type everywhere, which more often gets past the verifier."""
    old = random.choice(re.findall(rb"tensor<[^>]*>", text) or [b"func"])
    return text.replace(old, replace_one(random, old, rb"\b\d+\b", NUMBERS))


def move_line(random, text):
    lines = text.splitlines(keepends=True)
    line = lines.pop(random.randrange(len(lines)))
    for _ in range(random.randrange(3)):
        lines.insert(random.randrange(len(lines) + 1), line)
    return b"".join(lines)


PLAUSIBLE = [
    lambda random, text: replace_one(random, text, rb"(?<![\w%.])\d+\b", NUMBERS),
    lambda random, text: replace_one(random, text, rb"%\w+(?! =)\b"),
    lambda random, text: replace_one(random, text, rb"\b(?:fx|onednn)\.\w+(?=\()"),
    lambda random, text: replace_one(random, text, rb"![\w.]+(?:<[^>]*>)?"),
    lambda random, text: replace_one(random, text, rb"\bf32\b", [b"f64", b"bf16", b"i8", b"bool", b"c64"]),
    retype,
    move_line,
]
ROUGH = [
    lambda random, text: text[: random.randrange(len(text))],
    lambda random, text: replace_one(random, text, rb"(?s).", [random.randbytes(random.randrange(1, 4))]),
    lambda random, text: replace_one(random, text, TOKEN),
    lambda random, text: replace_one(random, text, TOKEN, [b"", b'"', b"[" * 3000, b"x" * 3000]),
]


def lit_functions():
    """Each public function of the passes' tests with the definitions that it needs, and a pass that it tests."""
    for path in sorted((Path(__file__).parents[1] / "filecheck").rglob("*.mlir")):
        specs = re.findall(r"^// RUN: fxdnn-opt %s(?!.*--rule ).* -p '?([\w,-]+)[ ']", path.read_text(), re.M)
        for part in path.read_bytes().split(b"// -----"):
            public = re.compile(rb"^func\.func @.*?^}\n", re.M | re.S)
            part = re.sub(rb"(?m)^ *//.*\n", b"", part)
            for function in public.findall(part):
                yield public.sub(b"", part) + function, specs[0] if specs else ""


def assert_orderly(outcome, path):
    shown = f"{outcome.err}\nfor\n{path.read_text(errors='replace')}"
    assert outcome.status in (0, 1) and "Traceback" not in outcome.err, shown
    if outcome.status:
        assert re.match(rf"({re.escape(str(path))}:\d+:\d+|fxdnn(-opt)?): error: \S", outcome.err), shown
        assert len(outcome.err) < 2000 and "builtin.module" not in outcome.err.partition("\n")[0], shown
    return outcome.status


@pytest.mark.parametrize("seed", range(ROUNDS))
def test_lit_inputs(tmp_path, seed):
    random, inputs, statuses = Random(seed), list(lit_functions()), []
    for _ in range(300):
        text, spec = random.choice(inputs)
        path = written(tmp_path, random.choice(PLAUSIBLE + ROUGH)(random, text))
        outcome = fxdnn_opt(path, "-p", spec)
        if assert_orderly(outcome, path):
            assert outcome.err.startswith(f"{path}:"), outcome.err
        else:
            statuses.append(assert_orderly(fxdnn("run", path), path))
    assert 15 < statuses.count(0) < 200


@pytest.mark.parametrize("seed", range(ROUNDS))
@pytest.mark.parametrize(
    ("model", "passes", "count"),
    [
        ("cnn", "O2", 60),
        ("tower(1)", "O2", 30),
        ("tower(1)", "O2,kernel-to-loops", 10),
        ("tower(1)", "O2,kernel-to-llvm", 5),
    ],
)
def test_lowered_text(tmp_path, seed, model, passes, count):
    imported = written(tmp_path, output(fxdnn("import", f"command_models:{model}")))
    random, text, statuses = Random(seed), output(fxdnn_opt(imported, "-p", passes)).encode(), []
    output(fxdnn("run", written(tmp_path, text)))
    for _ in range(count):
        path = written(tmp_path, random.choice(PLAUSIBLE)(random, text))
        statuses.append(assert_orderly(fxdnn("run", path), path))
    assert 1 in statuses


def test_a_long_string_that_is_not_closed_is_refused(tmp_path):
    path = written(tmp_path, f'func.func @f() {{\n  fx.call "aten.{"x" * 200}()\n}}\n')
    outcome = fxdnn_opt(path)
    assert outcome.status == 1 and outcome.err.startswith(f"{path}:2:") and "closing string" in outcome.err
