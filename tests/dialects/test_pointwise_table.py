"""What a row of the table of pointwise functions promises. The vector code has its tests in `lowering/codegen`."""

from dataclasses import replace

import pytest
import torch
from models import assert_matches, net
from torch import nn

import fxdnn
from fxdnn.dialects import kernel
from fxdnn.dialects.fx.elementwise import define_op
from fxdnn.dialects.onednn.algorithms import POST_OPS
from fxdnn.dialects.pointwise import FUNCTIONS, define
from fxdnn.runtime.reference.eager import meaning
from fxdnn.runtime.tensors import operator_named


def test_aten_ops_take_the_arguments_of_their_function():
    for function in FUNCTIONS.values():
        for name in function.aten:
            target = operator_named(f"aten.{name}" + ("" if "." in name else ".default"))
            assert len(target._schema.arguments) == len(function.parameters), name
            if len(function.aten) == 1 and "Scalar " in str(target._schema):
                assert function.numbers != "tensors", f"aten.{name} takes a Scalar, so its function needs `numbers`"


def test_a_name_is_defined_once():
    with pytest.raises(ValueError, match="'relu' is defined twice"):
        define("relu", lambda x: x)


def test_a_parameter_cannot_hide_an_attribute_of_the_op():
    with pytest.raises(ValueError, match="cannot have a parameter 'bound'"):
        define_op("fx.mine", "shrink", ("x", "bound"))


@pytest.mark.parametrize("name", POST_OPS)
def test_a_post_op_means_its_function_and_kernels_take_it_too(name):
    algorithm, x = POST_OPS[name], torch.linspace(-8, 8, 65)
    function = FUNCTIONS[algorithm.function]
    assert function.in_tails
    if algorithm.formula:
        torch.testing.assert_close(algorithm.formula(x, *algorithm.fixed), meaning(function)(x))


@pytest.mark.onednn
@pytest.mark.parametrize(
    ("layer", "shape", "disable", "members"),
    [
        (nn.Linear(256, 512), (64, 256), [], ["unpack", "linear", "add", "relu", "cos", "mul"]),
        (nn.Linear(256, 512), (64, 256), ["tiled-products"], ["cos", "mul"]),
        (nn.Conv2d(8, 8, 5), (2, 8, 9, 9), [], ["cos", "mul"]),
    ],
)
def test_a_function_that_onednn_lacks_joins_tails(layer, shape, disable, members, monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "cos", replace(FUNCTIONS["cos"], in_tails=True))
    model, x = net(lambda m, x, y: m.layer(x).relu().cos() * y, layer=layer), torch.randn(shape)
    y = torch.randn(layer(x).shape[1:])
    compiled = fxdnn.compile(model, (x, y), disable=disable)
    assert_matches(compiled, model, x, y)
    (definition,) = (op for op in compiled.graph_for(x, y).ops if isinstance(op, kernel.ReadableOp))
    assert [op.name.partition(".")[2] for op in definition.members] == members
