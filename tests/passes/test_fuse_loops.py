"""Loop fusion keeps the results of random programs, both as groups and as machine code."""

import random

import pytest
from kernel_support import source
from random_graphs import main_block, random_module
from support import assert_same, observe, run_passes

from fxdnn.dialects import fx
from fxdnn.dialects.support.strides import broadcast_shape
from fxdnn.runtime.reference.interpreter import interpret

TO_NATIVE = "lower-to-onednn{target=none generated_kernels=true},kernel-to-llvm"


def broadcasts_and_rows(seed):
    rng = random.Random(seed)
    shapes = {"x": (2, 6, 19), "y": (2, 6, 19), "b": (19,), "c": (6, 1), "r": (2, 6, 1)}
    arguments = {name: f"f32{list(shape)}" for name, shape in shapes.items()}
    lines = []
    for step in range(16):
        x, y = rng.choice(list(shapes)[-3:]), rng.choice(list(shapes))
        shape = shapes[x]
        axis = rng.choice([len(shape) - 1, rng.randrange(len(shape))])
        row = (*shape[:axis], 1, *shape[axis + 1 :])
        binary = (f"{rng.choice(['add', 'sub', 'maximum'])}(%{x}, %{y})", broadcast_shape(shape, shapes[y]))
        call, shape = rng.choice(
            [
                *[binary] * 5,
                *((f"{name}(%{x})", shape) for name in ("tanh", "neg", "copy")),
                (f"{rng.choice(['mean', 'amax'])}(%{x}, dims = [{axis}])", row),
                (f"softmax(%{x}, dim = {axis})", shape),
                (f"layer_norm(%{x}, eps = 0.5)", shape),
                (f'call "aten.flip.default"(%{x}, [0])', shape),
            ]
        )
        name = f"out{step}" if step == 15 or rng.random() < 0.2 else f"v{step}"
        shapes[name] = shape
        lines.append(f"{name} = {call} : f32{list(shape)}")
    return source(arguments, *lines)


@pytest.mark.parametrize("generate", [random_module, broadcasts_and_rows])
@pytest.mark.parametrize("seed", range(16))
def test_results_are_kept(seed, generate):
    module = generate(seed)
    expected = observe(interpret, module)
    run_passes(module, "fx-fuse-loops").verify()
    assert_same(observe(interpret, module), expected)
    if seed % 4 == 0:
        run_passes(module, TO_NATIVE).verify()
        assert_same(observe(interpret, module), expected)


def test_a_long_chain_is_cut_into_full_groups():
    lines = [f"v{step + 1} = add(%v{step}, %v0) : f32[3]" for step in range(1279)]
    module = run_passes(source({"v0": "f32[3]"}, *lines, "out = neg(%v1279) : f32[3]"), "fx-fuse-loops")
    assert [len(op.members) for op in main_block(module).ops if isinstance(op, fx.FusedOp)] == [64] * 20
