"""Seeded random programs, with writes through views, markers, random draws and repeats."""

import random

from support import parse

from fxdnn.dialects.functions import MAIN, functions

T = "!fx.tensor<f32[4, 4]>"
ROW = "!fx.tensor<f32[1, 4]>"
FLAT = "!fx.tensor<f32[16]>"
_STEPS = {"unary": 6, "binary": 7, "scale": 2, "view": 2, "wide": 2, "update": 2, "patch": 2, "draw": 1, "marker": 1}


class _Writer:
    def __init__(self, steps):
        self.steps = steps
        self.lines = []
        self.count = 0

    def emit(self, text, type=T):
        self.count += 1
        self.lines.append(f"%v{self.count} = {text} : {type}")
        return f"%v{self.count}"

    def step(self, rng, values):
        """Adds a few ops on `values`. The same `rng` and as many values give the same ops."""
        (kind,) = rng.choices(list(self.steps), list(self.steps.values()))
        x, y = rng.choice(values[-3:]), rng.choice(values)
        if kind == "unary":
            values.append(self.emit(f"fx.{rng.choice(['sin', 'cos', 'neg', 'tanh'])}({x})"))
        elif kind == "binary":
            values.append(self.emit(f"fx.{rng.choice(['add', 'sub', 'maximum'])}({x}, {y})"))
        elif kind == "scale":
            values.append(self.emit(f"fx.mul({x}, {rng.choice(['2', '2.0', '0.5'])})"))
        elif kind == "view":
            values.append(self.emit(f"fx.reshape({self.emit(f'fx.reshape({x})', FLAT)})"))
        elif kind == "wide":
            wide = self.emit(f"fx.concat([{x}, {y}], dim = 0)", "!fx.tensor<f32[8, 4]>")
            values.append(self.emit(f"fx.slice({wide}, dim = 0, start = 2)"))
        elif kind == "update":
            index = rng.randrange(max(len(values) - 3, 0), len(values))
            total = self.emit(f"fx.sub({values[index]}, {y})")
            values[index] = self.emit(f"fx.write({values[index]}, {total})")
        elif kind == "patch":
            row = self.emit(f"fx.slice({x}, dim = 0, start = {rng.randrange(2)})", ROW)
            self.emit(f"fx.write({row}, {self.emit(f'fx.mean({y}, dims = [0])', ROW)})", ROW)
        elif kind == "draw":
            values.append(self.emit(f'fx.call "aten.rand_like.default"({x}) effects(order = "random")'))
        else:
            self.lines.append(f"fx.grad_mode({rng.choice(['true', 'false'])})")


def random_text(seed, size=12, effects=True):
    """A @main of about `size` parts, each a single step or one of two motifs, whose steps may be interleaved."""
    rng = random.Random(seed)
    dropped = {"update", "patch", "draw", "marker"}
    dropped = {kind for kind in sorted(dropped) if rng.random() < 0.4 or not effects}
    writer = _Writer({kind: weight for kind, weight in _STEPS.items() if kind not in dropped})
    values = ["%x", "%y", "%v", "%w"]
    motifs = [(rng.random(), rng.randint(2, 6)) for _ in range(2)]
    for _ in range(size):
        if rng.random() < 0.4:
            writer.step(rng, values)
            continue
        motif, length = rng.choice(motifs)
        copies = [(random.Random(motif), [rng.choice(values), values[-1]]) for _ in range(rng.randint(1, 2))]
        turns = copies * length
        rng.shuffle(turns)
        for turn in turns:
            writer.step(*turn)
        values += [value for _, own in copies for value in (rng.choice(own), own[-1])]
    results = [*rng.sample(values, 2), values[-1]]
    types = ", ".join([T] * len(results))
    weights = ", ".join(f'%{name}: {T} {{fx.weight = "{name}"}}' for name in "vw")
    body = "\n".join([*writer.lines, f"func.return {', '.join(results)} : {types}"])
    return f"func.func @main(%x: {T}, %y: {T}, {weights}) -> ({types}) {{\n{body}\n}}"


def random_module(seed, size=12, effects=True):
    return parse(random_text(seed, size, effects))


def main_block(module):
    return functions(module)[MAIN].body.block
