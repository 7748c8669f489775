"""A kept trace serves another instance of a model, unless anything that it read differs."""

import enum
import sys
from functools import partial

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import fxdnn
from fxdnn.cache import traces
from fxdnn.frontend.capture.direct import capture

SHIFT = 1.0
Sign = enum.Enum("Sign", {"PLUS": 1, "MINUS": -1})


def scaled(x, factor, power=1):
    return x * factor**power + SHIFT


def adding(amount):
    return lambda x: x + amount


class Model(nn.Module):
    times = 2

    def __init__(self):
        super().__init__()
        self.a, self.b, self.act = nn.Linear(4, 4), nn.Linear(4, 4), nn.LeakyReLU(0.1)
        self.scale, self.add, self.sign = partial(scaled, factor=2.0), adding(1), Sign.PLUS
        self.settings, self.unread = {"steps": [1, 2], "names": {"a", "b"}}, 0
        self.register_buffer("known", torch.tensor([1.0, 2.0]))

    def forward(self, x):
        x = self.add(self.scale(self.act(self.b(self.a(x))))) * self.times * self.sign.value
        return x + sum(self.settings["steps"]) + ("a" in self.settings["names"]) + self.known.shape[0]


def traced(model):
    """Whether it had to be traced, and its state. The program gives eager's result."""
    ran, x = [], torch.randn(5, 4)

    def trace():
        ran.append(True)
        return capture(model, lambda run: model(run.input("x", (run.sizes["n"], 4), torch.float32)), {"n": 3}), None

    facts, origin, state = traces.traced(model, "a call", trace)
    with torch.no_grad():
        assert_close(facts.assemble(fxdnn.interpret(origin.module, *state.weights(), x)), model(x))
    return bool(ran), state


CHANGES = {
    "attribute": lambda model, patch: setattr(model.act, "negative_slope", 0.5),
    "class attribute": lambda model, patch: patch.setattr(Model, "times", 3),
    "shadowed": lambda model, patch: setattr(model, "times", 3),
    "global": lambda model, patch: patch.setattr(sys.modules[__name__], "SHIFT", 2.0),
    "default": lambda model, patch: patch.setattr(scaled, "__defaults__", (2,)),
    "partial": lambda model, patch: setattr(model, "scale", partial(scaled, factor=3.0)),
    "closure": lambda model, patch: setattr(model, "add", adding(2)),
    "code": lambda model, patch: patch.setattr(scaled, "__code__", (lambda x, factor, power=1: x).__code__),
    "enum": lambda model, patch: setattr(model, "sign", Sign.MINUS),
    "list": lambda model, patch: model.settings["steps"].append(3),
    "set": lambda model, patch: model.settings["names"].remove("a"),
    "module": lambda model, patch: setattr(model, "act", nn.Tanh()),
    "method": lambda model, patch: patch.setattr(nn.LeakyReLU, "forward", lambda self, x: -x),
    "function": lambda model, patch: patch.setattr(nn.functional, "leaky_relu", lambda x, *_: -x),
    "hook": lambda model, patch: model.a.register_forward_hook(lambda module, args, y: -y),
    "tie": lambda model, patch: setattr(model.b, "weight", model.a.weight),
    "no bias": lambda model, patch: setattr(model.b, "bias", None),
    "shape": lambda model, patch: setattr(model, "known", torch.zeros(3)),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_what_was_read_is_compared_and_then_guarded(disk, monkeypatch, change):
    assert traced(Model())[0]
    model = Model()
    model.unread = 1
    was_traced, state = traced(model)
    assert not was_traced
    change(model, monkeypatch)
    assert traced(model)[0]
    assert state.weights() is None or change in (CHANGES["tie"], CHANGES["function"])


def test_a_trace_that_read_a_tensors_values_is_not_kept(disk):
    class Reading(Model):
        def forward(self, x):
            return x + self.known.tolist()[1]

    assert traced(Reading())[0]
    (model := Reading()).known[1] = 5
    assert traced(model)[0]


def test_a_method_of_tensors_that_stands_for_another_is_seen(disk, monkeypatch):
    (model := Model()).add = lambda x: x.cos()
    assert traced(model)[0] and not traced(model)[0]
    monkeypatch.setattr(torch.Tensor, "cos", torch.Tensor.sin, raising=False)
    assert traced(model)[0]


def test_the_settings_of_a_decorating_autocast_are_compared(disk):
    def casting(enabled):
        model = Model()
        model.b.forward = torch.autocast("cpu", enabled=enabled)(model.b.forward)
        return model

    assert [traced(casting(enabled))[0] for enabled in (False, False, True)] == [True, False, True]
