"""Forward-mode AD and torch.func: a tangent is kept, or the call is refused."""

import pytest
import torch
from eager_oracle import close
from torch import nn
from torch.autograd import forward_ad

import fxdnn

X = torch.linspace(-1, 1, 32).reshape(4, 8)


def layer():
    return nn.Sequential(nn.Linear(8, 8), nn.Tanh()).requires_grad_(False)


def with_duals(function, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, torch.ones_like(x)))).tangent


TRANSFORMS = {
    "duals": with_duals,
    "jvp": lambda function, x: torch.func.jvp(function, (x,), (torch.ones_like(x),))[1],
    "grad": lambda function, x: torch.func.grad(lambda x: function(x).sum())(x),
    "vmap": lambda function, x: torch.vmap(function)(torch.stack([x, -x])),
}


@pytest.mark.parametrize("requires_grad", [False, True])
def test_forward_mode_tangent_is_dropped(requires_grad):
    model = layer().requires_grad_(requires_grad)
    compiled = torch.compile(model, backend="fxdnn")
    if torch.__version__ >= (2, 14):  # Its Dynamo gives a back end no graph for dual tensors.
        close(with_duals(compiled, X), with_duals(model, X))
    else:
        with pytest.raises(fxdnn.FxdnnError, match="dual tensors"):
            with_duals(compiled, X)
    with forward_ad.dual_level():
        close(compiled(X), model(X))


def test_compiled_and_loaded_models_refuse_each_transform(tmp_path):
    compiled = fxdnn.compile(model := layer(), (X,))
    compiled.save(tmp_path / "model.fxdnn")
    for function in compiled, fxdnn.load(tmp_path / "model.fxdnn"):
        for transform in TRANSFORMS.values():
            with pytest.raises(fxdnn.FxdnnError, match="dual tensors"):
                transform(function, X)
        close(function(X), model(X))


@pytest.mark.parametrize("name", TRANSFORMS)
def test_torch_compile_takes_the_whole_transformed_function(name):
    model, transform = layer(), TRANSFORMS[name]
    close(torch.compile(lambda x: transform(model, x), backend="fxdnn", fullgraph=True)(X), transform(model, X))


@pytest.mark.parametrize("name", ["duals", "jvp"])
def test_fxdnn_compile_refuses_forward_mode_inside_and_leaves_it_usable(name):
    model, transform = layer(), TRANSFORMS[name]
    expected = transform(model, X)
    with pytest.raises(fxdnn.FxdnnError):
        fxdnn.compile(lambda x: transform(model, x), (X,))
    close(transform(model, X), expected)
