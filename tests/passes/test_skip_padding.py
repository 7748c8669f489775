"""`skip_padding=True` against eager: where it skips, what it still computes, and where it must not."""

import math
from functools import partial

import encoders
import pytest
import torch
import torch.nn.functional as F
from encoders import WIDTH, Encoder, batches, mean_of_real
from support import parse, run_passes, snippets
from torch import nn

import fxdnn
from fxdnn.dialects import fx
from fxdnn.dialects.functions import MAIN, argument_names, functions
from fxdnn.programs import program_of

DYNAMIC = ({0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC},) * 2
slow = partial(pytest.param, marks=pytest.mark.slow)
SKIPS = "Padding is skipped"
close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-4, equal_nan=True)


@pytest.fixture(autouse=True)
def _no_gradients():
    with torch.no_grad():
        yield


def zeroed(hidden, mask):
    return hidden.masked_fill(mask[..., None] == 0, 0)


def rewritten(model, example=None, shapes=None):
    """Runs the passes up to fusion, and gives the module and a function that interprets it."""
    program = torch.export.export(model, example or batches()[0], dynamic_shapes=shapes)
    module = fxdnn.import_graph(program)
    steps = "fx-dce,fx-forward-writes,fx-canonicalize,fx-cse,fx-recognize,fx-recognize-attention{finite_fills=true}"
    module = parse(str(run_passes(module, f"{steps},fx-recover-linear,fx-cse,fx-skip-padding")))
    state = program.state_dict | program.constants
    weights = [state[name] for name in argument_names(functions(module)[MAIN]) if name in state]
    return module, lambda *inputs: fxdnn.interpret(module, *weights, *inputs)


def is_packed(module):
    """Whether every attention is, and with it every linear."""
    kinds = {type(op) for op in module.walk() if isinstance(op, fx.AttentionBase)}
    return kinds == {fx.PackedAttentionOp} and all(op.symbols for op in module.walk() if isinstance(op, fx.LinearOp))


@pytest.mark.parametrize(
    "attend",
    [
        slow("fused"),
        "indexed",
        "biased",
        "filled",
        "flattened",
        "rotated",
        slow("tiled"),
        slow("windowed"),
        "relative",
        slow("chosen"),
        slow("paired"),
    ],
)
def test_each_way_to_hide_keys(attend):
    model = Encoder(getattr(encoders, attend), lambda h, mask: (h, h[:, 0].clone(), mean_of_real(h, mask)))
    module, run = rewritten(model)
    assert is_packed(module)
    for ids, mask in batches():
        hidden, *pooled = model(ids, mask)
        # Scores beside -10,000 keep three decimals.
        close(run(ids, mask), [zeroed(hidden, mask), *pooled], atol=2e-3 if attend == "biased" else 1e-4)


def test_a_key_that_some_query_sees_is_no_padding():
    def attend(q, k, v, mask):
        return F.scaled_dot_product_attention(q, k, v, mask.bool()[:, None, None] | torch.eye(9, dtype=torch.bool))

    model = Encoder(attend, layers=1)
    close(rewritten(model)[1](*batches()[0]), [model(*batches()[0])])


def last_token(hidden, mask):
    return hidden[torch.arange(hidden.shape[0]), mask.sum(1) - 1]


@pytest.mark.parametrize("shapes", [None, slow(DYNAMIC)])
def test_positions_that_are_read_are_computed_even_if_padding(shapes):
    def head(h, mask):
        middle = (mask.sum(1) // 2)[:, None, None].expand(-1, 1, WIDTH)
        picked = h[:, -1].clone(), last_token(h, mask), h.gather(1, middle), h.index_select(1, torch.tensor([2]))
        other = mask.roll(1, 1)
        weighted = other[:, None].float() @ h, torch.einsum("bld,bl->bd", h, mask.float())
        return *picked, *weighted, h.masked_fill(mask[..., None] == 0, -math.inf).amax(1), h[other == 1].sum(0)

    model = Encoder(encoders.filled, head, layers=1)
    module, run = rewritten(model, shapes=shapes)
    assert is_packed(module)
    for ids, mask in batches() + (batches(3, 20) if shapes else []):
        close(run(ids, mask), list(model(ids, mask)))


def test_a_result_that_the_model_fills_keeps_its_fill():
    model = Encoder(head=lambda h, mask: h.sum(2).masked_fill(mask == 0, -math.inf).T, layers=1)
    module, run = rewritten(model)
    assert is_packed(module)
    close(run(*batches()[2]), [model(*batches()[2])])


def test_only_needed_tokens_are_counted():
    module, _ = rewritten(Encoder(head=lambda h, mask: h[:, 0] * 2, layers=1))
    mask = torch.tensor([[0, 0, 1], [1, 1, 0], [0, 0, 0], [1, 0, 0]])
    (count,) = fxdnn.interpret(module, F.pad(mask, (0, 6)), function="count_tokens")
    assert count == 2 + 2 + 1 + 1


class Convolved(nn.Module):
    def __init__(self, masks):
        super().__init__()
        self.first, self.second = encoders.Layer(encoders.fused), encoders.Layer(encoders.fused)
        self.conv, self.masks = nn.Conv1d(WIDTH, WIDTH, 3, padding=1), masks

    def forward(self, hidden, mask):
        x = self.first(hidden, mask)
        return self.second(x + self.conv((x * mask[..., None] if self.masks else x).mT).mT, mask)


def test_a_convolution_of_masked_tokens_runs_between_packed_layers():
    model = Encoder(head=Convolved(masks=True), layers=0)
    module, run = rewritten(model)
    assert is_packed(module)
    for ids, mask in batches():
        close(run(ids, mask), [zeroed(model(ids, mask), mask)])


def causal_only(q, k, v, mask):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def by_pairs(q, k, v, mask):
    return F.scaled_dot_product_attention(q, k, v, (mask[:, None, :, None] == mask[:, None, None]))


@pytest.mark.parametrize(
    ("model", "why"),
    [
        (lambda: Encoder(head=lambda h, mask: h.mean(1), layers=1), "fx.mean may read padded positions"),
        (lambda: Encoder(head=Convolved(masks=False), layers=0), "fx.conv may read padded positions"),
        slow(lambda: Encoder(head=lambda h, mask: h.flatten(1).softmax(1), layers=1), "fx.softmax may read"),
        slow(lambda: Encoder(head=lambda h, mask: h[:, 1:] - h[:, :-1], layers=1), "fx.slice may read"),
        slow(lambda: Encoder(head=lambda h, mask: h[:, :, None] * h[:, None], layers=1), "fx.mul may read"),
        slow(
            lambda: Encoder(head=lambda h, mask: h[:, h[0, 0].argmax(0, True) % 9], layers=1), "index.Tensor may read"
        ),
        slow(lambda: Encoder(causal_only, layers=1), "no mask that comes from an input"),
        slow(lambda: Encoder(by_pairs, layers=1), "no part of the mask hides a key"),
        slow(lambda: Encoder(partial(encoders.filled, fill=-5.0), layers=1), "no attention that fxdnn recognizes"),
    ],
)
def test_what_cannot_be_proved_runs_in_full_and_says_why(model, why):
    model, (ids, mask) = model(), batches()[2]
    compiled = fxdnn.compile(model, (ids, mask), skip_padding=True, generated_kernels=False)
    close(compiled(ids, mask), model(ids, mask))
    summary = str(compiled.explain()).splitlines()[-1]
    assert "Padding is not skipped" in summary and why in summary


class Translator(nn.Module):
    """Its two sequences have one length, so shapes do not tell cross-attention from self-attention."""

    def __init__(self):
        super().__init__()
        self.encoder, self.cross = Encoder(layers=1), nn.MultiheadAttention(WIDTH, 2, batch_first=True)

    def forward(self, ids, mask):
        memory, target = self.encoder(ids, mask), self.encoder.words(ids.roll(1, 1))
        return self.cross(target, memory, memory, key_padding_mask=mask == 0, need_weights=False)[0]


def test_the_queries_of_cross_attention_keep_all_positions():
    model = Translator().eval()
    module, run = rewritten(model)
    assert [op.name for op in module.walk() if isinstance(op, fx.AttentionBase)] == [
        "fx.packed_attention",
        "fx.attention",
    ]
    for ids, mask in batches()[:2]:
        close(run(ids, mask), [model(ids, mask)])


class Towers(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder = Encoder(head=mean_of_real, layers=1)

    def forward(self, ids, mask, other_ids, other_mask):
        return self.encoder(ids, mask) * self.encoder(other_ids, other_mask)


def test_each_mask_has_its_own_count():
    model, inputs = Towers(), (*batches()[2], *batches(1, 12)[1])
    module, run = rewritten(model, inputs)
    assert is_packed(module) and sum(isinstance(op, fx.MeasureOp) for op in module.walk()) == 2
    close(run(*inputs), [model(*inputs)])


@pytest.mark.slow
def test_pytorchs_layer_with_the_length_first():
    layer = nn.TransformerEncoderLayer(WIDTH, 2, 32, activation=F.elu)

    def head(x, mask):
        return F.normalize(layer(x.transpose(0, 1), src_key_padding_mask=mask == 0), dim=-1).transpose(0, 1)

    model = Encoder(head=head, layers=0)
    model.layer = layer.eval()
    module, run = rewritten(model, shapes=DYNAMIC)
    assert is_packed(module)
    for ids, mask in batches(3, 5):
        (actual,), expected = run(ids, mask), model(ids, mask)
        close(actual, zeroed(expected, mask))
        assert actual.stride() == expected.stride()


def classifier():
    return Encoder(encoders.indexed, lambda h, mask: (h, h[:, 0].tanh(), mean_of_real(h, mask)), layers=1)


def assert_serves(compiled, model, inputs):
    for ids, mask in inputs:
        hidden, *pooled = model(ids, mask)
        close(compiled(ids, mask), (zeroed(hidden, mask), *pooled))


@pytest.mark.parametrize("shapes", [None, slow(DYNAMIC)])
def test_one_compilation_serves_all_masks_and_is_saved(tmp_path, shapes):
    model = classifier()
    compiled = fxdnn.compile(model, batches()[0], dynamic_shapes=shapes, skip_padding=True)
    before = fxdnn.cache_info().compilations
    assert_serves(compiled, model, batches() + (batches(2, 40) if shapes else []))
    assert fxdnn.cache_info().compilations == before and SKIPS in str(compiled.explain())
    assert "packed_attention" in [row.op for row in compiled.explain().rows if row.runs_on == "kernel"]
    compiled.save(tmp_path / "m.fxdnn")
    assert_serves(fxdnn.load(tmp_path / "m.fxdnn"), model, batches(1, 7) if shapes else batches())


def test_the_later_stages_parse_and_run():
    model, (ids, mask) = Encoder(encoders.relative, layers=1), batches()[1]
    (compiled := fxdnn.compile(model, (ids, mask), skip_padding=True))(ids, mask)
    assert SKIPS in str(compiled.explain())
    module = parse(str(run_passes(parse(str(fxdnn.last_executed_graph())), "bufferize,kernel-to-loops")))
    close(program_of(module)([*model.parameters(), ids, mask]), [zeroed(model(ids, mask), mask)])


@pytest.mark.slow
def test_it_combines_with_narrow_weights_and_runs_without_onednn():
    model, (ids, mask) = Encoder(layers=1), batches()[2]
    rounded = fxdnn.compile(model, (ids, mask), skip_padding=True, weights="int8")
    close(rounded(ids, mask), zeroed(fxdnn.compile(model, (ids, mask), weights="int8")(ids, mask), mask))
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None, fp32_precision=None):
        close(fxdnn.compile(model, (ids, mask), skip_padding=True)(ids, mask), zeroed(model(ids, mask), mask))


def by_dynamo(model, **settings):
    torch.compiler.reset()
    return torch.compile(model, backend="fxdnn", options={"skip_padding": True}, **settings)


@pytest.mark.parametrize("dynamic", [False, slow(True)])
def test_torch_compile(dynamic):
    model = classifier()
    assert_serves(by_dynamo(model, dynamic=dynamic), model, batches() + batches(3, 20) * dynamic)


@pytest.mark.parametrize("norm_first", [False, slow(True)])
def test_pytorchs_fused_layers_under_torch_compile(norm_first):
    torch.manual_seed(0)
    activation = "gelu" if norm_first else "relu"
    layer = nn.TransformerEncoderLayer(WIDTH, 2, 32, activation=activation, batch_first=True, norm_first=norm_first)
    for parameter in layer.eval().parameters():
        parameter.normal_(0, 0.3)

    def model(x, padded):
        hidden = layer(x, src_key_padding_mask=padded)
        hidden = layer.self_attn(hidden, hidden, hidden, key_padding_mask=padded)[0]
        return hidden, hidden[:, 0] * 2

    compiled, x = by_dynamo(model), torch.randn(4, 9, WIDTH)
    for _, mask in batches():
        hidden, first = model(x, mask == 0)
        close(compiled(x, mask == 0), (zeroed(hidden, mask), first))


@pytest.mark.parametrize("breaks", [slow("after the encoder"), "before a call of it"])
def test_padding_that_may_be_read_after_a_graph_break_is_computed(breaks):
    encoder, (ids, mask) = Encoder(layers=1), batches()[0]

    def inner(ids, mask):
        torch._dynamo.graph_break()
        return encoder(ids, mask)

    def model(ids, mask):
        hidden = encoder(ids, mask) if breaks == "after the encoder" else inner(ids, mask)
        torch._dynamo.graph_break()
        return hidden.mean(1)

    close(by_dynamo(model)(ids, mask), model(ids, mask))
    close(by_dynamo(inner)(ids, mask), zeroed(encoder(ids, mask), mask))


@pytest.mark.slow
def test_training_keeps_its_padding():
    model, (ids, mask) = Encoder(layers=1).train(), batches()[0]
    with torch.enable_grad():
        gradients = [
            torch.autograd.grad(f(ids, mask).sin().sum(), model.words.weight) for f in (by_dynamo(model), model)
        ]
    close(*gradients)


def test_the_option_is_checked():
    for options, message in (
        ({"skip_padding": 1}, "True or False"),
        ({"skip_padding": True, "opt_level": 1}, "opt_level"),
    ):
        with pytest.raises(fxdnn.FxdnnError, match=message):
            fxdnn.Options(**options)


def test_the_manuals_snippet():
    exec(snippets("docs/padding.md", "python")[0], scope := {})
    assert SKIPS in str(scope["compiled"].explain())
