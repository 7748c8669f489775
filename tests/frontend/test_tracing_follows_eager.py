"""Programs that PyTorch's tracing predicts or spells out otherwise than its eager kernels run them."""

import copy
import pickle
from collections import namedtuple

import pytest
import torch
import torch.nn.functional as F
from eager_oracle import Fn, close, like_eager, through_both
from models import assert_matches, op_counts
from support import assert_same
from torch import nn
from torch.export import Dim
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

import fxdnn


@pytest.fixture
def reloaded(tmp_path):
    def reload(model, *args, **settings):
        fxdnn.compile(model, args, **settings).save(tmp_path / "m.fxdnn")
        return fxdnn.load(tmp_path / "m.fxdnn")

    return reload


@pytest.mark.parametrize(
    ("axes", "modes"),
    [(1, ["nearest", "linear"]), (2, ["nearest", "nearest-exact", "bilinear", "bicubic"]), (3, ["trilinear"])],
)
def test_resize_resamples_an_unchanged_axis(axes, modes):
    def resize(x):
        return [F.interpolate(x, scale_factor=(1.1, 1.5, 2.0)[:axes], mode=mode) + 1 for mode in modes]

    def check(compile):
        compiled = compile(resize, torch.randn(2, 3, *(7, 11, 4)[:axes]))
        before = None
        for sizes in (7, 11, 4), (12, 5, 6):
            x = torch.randn(2, 3, *sizes[:axes])
            assert_same(compiled(x), resize(x))
            assert before in (None, before := fxdnn.cache_info().compilations)

    through_both(check, (dict.fromkeys(range(2, 2 + axes), Dim.AUTO),))


def gradients(model, x, parameters):
    result = model(x)
    return [result, *torch.autograd.grad(result.square().sum(), list(parameters))]


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_resize_is_trained_as_in_eager(dynamic):
    def resize(x):
        return sum(F.interpolate(x, scale_factor=(1.1, 1.5), mode=mode) for mode in ("nearest", "bilinear", "bicubic"))

    compiled = torch.compile(resize, backend="fxdnn", dynamic=dynamic)
    for x in (torch.randn(2, 3, n, 11, requires_grad=True) for n in (7, 12)[: 1 + dynamic]):
        for got, expected in zip(gradients(compiled, x, [x]), gradients(resize, x, [x]), strict=True):
            close(got, expected)


@pytest.mark.parametrize("mode", ["nearest", "nearest-exact", "bilinear"])
def test_an_empty_batch_is_resized(mode):
    def resize(x):
        return [F.interpolate(x, scale_factor=1.5, mode=mode)]

    torch.export.export(nn.ReLU(), (torch.ones(2),)).run_decompositions()  # It resets some of PyTorch's fakes.

    def check(compile):
        compiled = compile(resize, torch.randn(2, 3, 7, 11))
        for x in torch.randn(2, 3, 7, 11), torch.randn(0, 3, 5, 9):
            assert_same(compiled(x), resize(x))

    through_both(check, (dict.fromkeys((0, 2, 3), Dim.AUTO),))


@pytest.mark.parametrize("options", [{"num_layers": 2, "batch_first": True}, {"bidirectional": True, "bias": False}])
def test_an_lstm_trains_under_allow_rnn(options):
    model, x = Fn(lambda lstm, x: lstm(x)[0], nn.LSTM(4, 8, **options)).train(), torch.randn(2, 3, 4)
    with torch._dynamo.config.patch(allow_rnn=True):
        got = gradients(torch.compile(model, backend="fxdnn", fullgraph=True), x, model.parameters())
    for ours, expected in zip(got, gradients(model, x, model.parameters()), strict=True):
        close(ours, expected)


@pytest.mark.parametrize(("shape", "dim"), [((9,), -1), ((9,), 0), ((2, 9), -1), ((2, 9, 2), -2)])
def test_unique_along_an_axis_has_eagers_shape_and_strides(shape, dim):
    def function(x):
        runs, values = torch.unique_consecutive(x, dim=dim), torch.unique(x, dim=dim)
        return runs, runs * runs.dim(), values, values + 1, *torch.unique_consecutive(x, True, True, dim)

    x = (torch.arange(9) // 2 % 3).float().reshape(9, *[1] * (-dim - 1)).expand(shape).contiguous()
    assert_matches(fxdnn.compile(function, (x,)), function, x)
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        assert_matches(torch.compile(function, backend="fxdnn", fullgraph=True), function, x)


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_does_not_compile():
    def biased(q, k):
        return flex_attention(q, k, k, lambda score, b, h, i, j: score + (i - j) * 0.1)

    like_eager(Fn(biased), torch.randn(1, 2, 8, 16), torch.randn(1, 2, 9, 16))


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_flex_attention_takes_masks_captured_tensors_and_shared_heads(reloaded):
    mask = create_block_mask(lambda b, h, i, j: i > j, None, None, 8, 8, device="cpu")

    def attend(q, k, slopes):
        biased = lambda score, b, h, i, j: score + slopes[h] * (j - i)  # noqa: E731
        return flex_attention(q.transpose(1, 2), k, k, biased, mask, enable_gqa=True)

    args = torch.randn(2, 8, 4, 16), torch.randn(2, 2, 8, 16), torch.rand(4)
    through_both(lambda compile: assert_matches(compile(attend, *args), attend, *args))
    assert_matches(reloaded(attend, *args), attend, *args)


def test_multihead_attention_has_other_strides():
    model = nn.MultiheadAttention(16, 2, batch_first=True).eval()
    x, y, within = torch.randn(2, 5, 16), torch.randn(2, 5, 16), Fn(lambda layer, x: layer(x, x, x), model)

    def check(compile):
        compiled = compile(model, x, x, x)
        assert model(x, x, x)[0].stride() != model(x, y, y)[0].stride()
        for args in (x, x, x), (x, y, y), (y, y, y):
            assert_same(compiled(*args), model(*args))
        assert_same(compile(within, x)(x), within(x))

    through_both(check)


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("nested", [True, False])
def test_an_encoder_gives_what_eager_does_at_padded_positions(nested):
    layer, norm = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), nn.LayerNorm(16)
    nn.init.normal_(norm.bias)
    encoder = nn.TransformerEncoder(layer, 2, norm, enable_nested_tensor=nested)
    model = Fn(lambda encoder, x, padding: encoder(x, src_key_padding_mask=padding), encoder)
    x, padding = torch.randn(2, 5, 16), torch.arange(5) >= torch.tensor([[4], [2]])

    def check(compile):
        compiled = compile(model, x, padding)
        for mask in padding, padding.flip(1):
            assert_same([compiled(x, mask)], [model(x, mask)])

    through_both(check, (({1: Dim.AUTO}, {1: Dim.AUTO}),))


@pytest.mark.onednn
def test_wide_heads_take_quadratic_memory():
    def attend(x):
        return F.scaled_dot_product_attention(x, x, x)

    x = torch.randn(1, 1, 64, 640) * 0.1
    for length, products in (Dim("length"), 0), (Dim("length", max=1024), 2):
        compiled = fxdnn.compile(attend, (x,), dynamic_shapes=({2: length},))
        close(compiled(x), attend(x))
        assert op_counts(compiled.graph_for(x))["onednn.matmul"] == products


def test_a_users_export_gives_the_real_strides_of_ops_on_permuted_tensors():
    def ops(x):
        y = x.permute(0, 2, 1)
        return F.batch_norm(y, None, None, training=True), F.group_norm(y, 2), F.max_pool1d(y, 2), y.roll(1, 2) * 2

    x = torch.randn(2, 6, 4)
    assert_matches(fxdnn.compile(torch.export.export(Fn(ops), (x,))), ops, x)


def test_a_users_export_may_have_dropped_a_contiguous_by_mistake():
    def shuffled(x):
        return F.channel_shuffle(x, 2).contiguous().view(2, -1)

    x = torch.randn(2, 4, 3, 5).contiguous(memory_format=torch.channels_last)
    assert_matches(fxdnn.compile(torch.export.export(Fn(shuffled), (x,))), shuffled, x)


def exported_with_any_rows(function):
    return fxdnn.compile(torch.export.export(Fn(function), (torch.randn(4, 3),), dynamic_shapes=(({0: Dim.AUTO},),)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:2].sum(0) / x[:2].shape[0],
        lambda x: x / len(x[:2]),
        lambda x: (y := x[:2]).sum(0) * y.shape[0] ** -0.5,
        lambda x: (y := x[-2:], y.shape[0]),
        lambda x: (y := x[:2]).sum(0).expand(len(y), -1),
        lambda x: x * x.squeeze().dim(),
    ],
)
def test_an_export_refuses_a_size_of_one_at_which_a_size_that_it_fixed_is_another(function, tmp_path):
    compiled = exported_with_any_rows(function)
    compiled.save(tmp_path / "m.fxdnn")
    for model, message in (compiled, "where export took it for"), (fxdnn.load(tmp_path / "m.fxdnn"), "has no program"):
        assert_matches(model, function, torch.randn(3, 3))
        with pytest.raises(fxdnn.FxdnnError, match=message):
            model(torch.randn(1, 3))


@pytest.mark.parametrize("function", [lambda x: (x * 3)[:2].softmax(1).sum(0), lambda x: x.sum(1, True).squeeze() * 2])
def test_an_export_takes_a_size_of_one_where_it_can_have_fixed_none(function):
    assert_matches(exported_with_any_rows(function), function, torch.randn(1, 3))


@pytest.mark.parametrize("write", [torch.Tensor.add_, torch.Tensor.copy_])
def test_a_write_to_a_part_of_what_is_read_raises_as_in_eager(write):
    def shifted(x):
        y = x * 2
        return write(y[1:], y[:-1]) + 1

    def check(compile):
        with pytest.raises(RuntimeError, match="refer to a single memory location"):
            compile(shifted, torch.randn(6))(torch.randn(6))

    check(lambda function, x: function)
    through_both(check)


def test_conjugated_buffer_cannot_be_saved(reloaded):
    turn, x = torch.polar(torch.ones(4), torch.randn(4)).conj(), torch.randn(4, 4)
    model = Fn(lambda x: ((x * turn).imag, x * model.negated, model.turn * 2))
    model.register_buffer("turn", turn)
    model.register_buffer("negated", turn.imag)
    assert model.negated.is_neg()
    loaded = reloaded(model, x, dynamic_shapes=(({0: Dim("rows")},),))
    for rows in (4, 1, 0):
        assert_matches(loaded, model, x[:rows])


Pair = namedtuple("Pair", "left right")


def test_named_tuples_are_loaded_with_their_names(reloaded):
    x = torch.randn(3, 2)
    loaded = reloaded(lambda x: ((x + 1,), {(1, 2): Pair([x * 2], x.max(0))}), x)
    for plain, named in loaded(x), pickle.loads(pickle.dumps(loaded(x))), copy.deepcopy(loaded)(x):
        pair = named[1, 2]
        assert type(plain) is tuple and type(pair).__name__ == "Pair"
        assert_same([pair.left[0], pair.right.values, pair.right.indices], [x * 2, *x.max(0)])
