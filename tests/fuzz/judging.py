"""Judges each element of a run by what eager alone says of that element.

A bound taken from a whole tensor would hide noise in its exact zeros, and the harm that one large value does to its
neighbours. So eager is run again with rounding errors in every op, and in its other ways. That moves an element in
proportion to the terms that it is made of, and an exact zero not at all.
"""

import random
from contextlib import nullcontext
from functools import cache, partial

import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from fxdnn.tools.cli.comparing import TOLERANCES, difference

_ROUNDING = {torch.bfloat16: 2**-8, torch.float16: 2**-11, torch.float32: 2**-20, torch.float64: 2**-46}
_ROUNDING_OF_PRODUCTS = _ROUNDING | {torch.float32: 2**-17}
"""Their sums are long, and may be in any order or Winograd's."""
_PRODUCTS = {"convolution", "convolution_backward", "mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "dot"}
_EXACT = {"_unsafe_view", "_local_scalar_dense", "amax", "amin", "eq"}
"""They do not round, and the gradient of a maximum looks for the element that equals it."""
_NOISY_RUNS = 40
_MARGIN = 1.5
"""How far a value may lie outside the range of eager's, in widths of that range."""
_UNDERFLOW = 2.0**-103
"""What is left of float32's denormals after a moderate factor."""


@cache
def _normals():
    return torch.randn(2**21, generator=torch.Generator().manual_seed(0))


class _Rounding(TorchDispatchMode):
    """Gives the operands and the results of each op, forward and backward, a random relative error."""

    def __init__(self, seed):
        super().__init__()
        # Eager's scalar loops, which operands with gaps take, do not always treat NaN as its vector loops do.
        self._random, self._with_gaps = random.Random(seed), seed % 10 == 9
        self._nan_is_lowest = seed % 10 == 8

    def _copy(self, rounding, tensor):
        copy = self._disturb(rounding, tensor.clone())
        if self._with_gaps and rounding is _ROUNDING:
            return copy.new_empty_strided(copy.shape, [2 * stride for stride in copy.stride()]).copy_(copy)
        return copy

    def _noise(self, like):
        start = self._random.randrange(len(_normals()) - like.numel())
        return _normals()[start : start + like.numel()].view(like.shape)

    def _disturb(self, rounding, tensor, size=None):
        if tensor.dtype in rounding and 0 not in tensor.stride():
            size = (tensor if size is None else size).nan_to_num(0, 0, 0)
            if tensor.dtype == torch.float16:
                size = size.float().abs().clamp(min=torch.finfo(torch.float16).tiny) * (size != 0)
            tensor.addcmul_(size, self._noise(tensor), value=rounding[tensor.dtype])
        return tensor

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        if op.is_view or name.endswith("_like") or name in _EXACT:
            return op(*args, **kwargs)
        rounding = _ROUNDING_OF_PRODUCTS if name in _PRODUCTS else _ROUNDING
        # Batch norm writes its statistics without saying so.
        kept = range(3, 5) if name == "native_batch_norm" and args[5] else range(op._schema.is_mutable)
        copy = partial(tree_map_only, torch.Tensor, partial(self._copy, rounding))
        args = [arg if index in kept else copy(arg) for index, arg in enumerate(args)]
        if name.startswith("quantize_per"):
            # NaN has no defined integer. Random ends alone would hardly ever all be the low one.
            end = -1e30 if self._nan_is_lowest else self._noise(args[0]) * 1e30
            args[0] = torch.where(args[0].isnan(), end, args[0])
        results = op(*args, **kwargs)
        # Eager's GELU adds 1 to a number near -1, and so rounds in proportion to its operand.
        size = args[0] if name in ("gelu", "gelu_backward") else None
        for result in tree_leaves(results):
            if isinstance(result, torch.Tensor):
                self._disturb(rounding, result, size)
        return results


def _under(state, program):
    def run(model, call, given):
        with state:
            return model(given)

    return program.observe(run, around_backward=state)


def _noisy(program, seed):
    # With huge scores, any noise between fused attention's forward and backward parts gives only NaN.
    with sdpa_kernel(SDPBackend.MATH) if seed % 4 == 3 else _OtherKernels() if seed % 4 == 2 else nullcontext():
        return _under(_Rounding(seed), program)


def _on_plain_kernels(program):
    """Without oneDNN, to which eager gives some grouped weights with wrong strides, and without fused attention."""
    flags = torch.backends.mkldnn.flags(enabled=False, deterministic=None, allow_tf32=None, fp32_precision=None)
    with flags, sdpa_kernel(SDPBackend.MATH):
        return program.observe()


class _OtherKernels(TorchDispatchMode):
    """PyTorch's references for the norms, and the convolutions that it has only for some dtypes and layouts.

    Where a variance overflows, the references give the bias, and the kernels that or NaN.
    """

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        name = op.overloadpacket.__name__
        if name == "convolution" and args[0].dtype != torch.float64:
            x, *rest = tree_map_only(torch.Tensor, torch.Tensor.float, args)
            channels_last = x.movedim(1, -1).contiguous().movedim(-1, 1)
            return op(*args).copy_(op(channels_last, *rest))
        run = decomposition_table[op] if name in ("native_layer_norm", "native_group_norm") else op
        return run(*args, **(kwargs or {}))


class _Overflows(TorchDispatchMode):
    seen = False

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        def halves(tree):
            return [leaf for leaf in tree_leaves(tree) if getattr(leaf, "dtype", None) == torch.float16]

        was_finite = bool(halves(args)) and all(half.isfinite().all() for half in halves(args))
        results = op(*args, **(kwargs or {}))
        is_sum = op.overloadpacket.__name__ in _PRODUCTS | {"add", "sub", "mul", "native_batch_norm"}
        self.seen |= is_sum and was_finite and any(half.isinf().any() for half in halves(results))
        return results


def overflows_f16(program):
    """Whether eager overflows in a product or what may be its tail, which fxdnn computes in f32."""
    _under(state := _Overflows(), program)
    return state.seen


def _in_float64(program):
    def run(model, call, given):
        before = torch.get_rng_state()
        results = model(given)
        if not torch.equal(before, torch.get_rng_state()):
            raise ValueError("float64 has other random numbers")
        return results

    return program.observe(run, wide=True)


def _same(a, b):
    return (a == b) | (a.isnan() & b.isnan())


class Judge:
    def __init__(self, program):
        self.expected = program.observe()
        noisy = [partial(_noisy, program, seed) for seed in range(_NOISY_RUNS)]
        others = (partial(way, program) for way in (_in_float64, _on_plain_kernels, partial(_under, _OtherKernels())))
        self._ways = [*noisy[:8], *others, *noisy[8:]]
        self._runs = {}

    def _witnesses(self, call, label):
        """Eager's value in each of its runs. Each further one only admits more, so they are made when needed."""
        yield (expected := self.expected[call][label])
        for way in self._ways:
            if way not in self._runs:
                try:
                    self._runs[way] = way()
                except (RuntimeError, AssertionError, ValueError):
                    self._runs[way] = None  # Quantization, for one, takes no float64.
            if self._runs[way] and (value := self._runs[way][call][label]).shape == expected.shape:
                yield value.to(expected.dtype)

    def _unexplained(self, call, label, actual):
        """The flat indices of the elements that lie outside all that eager gives."""
        tolerance, found = TOLERANCES.get(actual.dtype, 0), actual.flatten()
        floor = 2.0**-23 if actual.dtype == torch.float16 else _UNDERFLOW
        places = (~_same(found, self.expected[call][label].flatten())).nonzero()[:, 0]
        found = found[places].double()
        low, high = torch.full_like(found, torch.inf), torch.full_like(found, -torch.inf)
        witnesses = self._witnesses(call, label)
        while len(places) and (witness := next(witnesses, None)) is not None:
            value = witness.flatten()[places].double()
            finite = value.where(value.isfinite(), torch.nan)
            low, high = low.fmin(finite), high.fmax(finite)
            slack = _MARGIN * (high - low) * actual.is_floating_point() + tolerance * low.abs().fmin(high.abs()) + floor
            left = ~(_same(found, value) | ((low <= high) & (low - slack <= found) & (found <= high + slack)))
            places, found, low, high = (part[left] for part in (places, found, low, high))
        return places

    def problem(self, actual):
        """The kind of the first difference that eager does not explain, and a description."""
        for call, (found, wanted) in enumerate(zip(actual, self.expected, strict=False)):
            if list(found) != list(wanted):
                return "type", f"call {call}: gives {list(found)}, expected {list(wanted)}"
            if other := _layout_difference(found, wanted):
                kind = next((word for word in ("strides", "starts at") if word in other), "type")
                return kind, f"call {call}: {other}"
            for label, value in found.items():
                if len(places := self._unexplained(call, label, value)):
                    a, b = value.flatten()[places].double(), wanted[label].flatten()[places].double()
                    worst = (a - b).abs().nan_to_num(torch.inf).argmax()
                    kind = "differs" if b.any() else "noise in zeros"
                    kind = kind if a[worst].isfinite() and b[worst].isfinite() else "non-finite"
                    index = [int(axis) for axis in torch.unravel_index(places[worst], value.shape)]
                    return kind, (
                        f"call {call}: {label} differs in {len(places)} of {value.numel()} elements; "
                        f"at {index} it is {a[worst]:.7g}, expected {b[worst]:.7g}"
                    )
        return None

    def is_plainly_same(self, actual):
        """Whether each value is also within the tolerance of the least precise dtype among them."""
        pairs = [
            pair
            for a, b in zip(actual, self.expected, strict=False)
            for pair in zip(a.values(), b.values(), strict=True)
        ]
        tolerance = max((TOLERANCES.get(wanted.dtype, 0) for _, wanted in pairs), default=0)
        return not any(
            difference([found], [wanted], (), tolerance) for found, wanted in pairs if not _same(found, wanted).all()
        )


def _layout_difference(found, wanted):
    """Dtypes, shapes, strides and aliasing, which `difference` compares on tensors that hold only zeros."""
    blanks = {}

    def blank(tensor):
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in blanks or not storage.nbytes():
            blanks[storage.data_ptr()] = torch.zeros(storage.nbytes(), dtype=torch.uint8).untyped_storage()
        return tensor.new_empty(0).set_(
            blanks[storage.data_ptr()], tensor.storage_offset(), tensor.shape, tensor.stride()
        )

    names = [label.split()[-1] for label in wanted if label.startswith("the memory")]
    return difference([*map(blank, found.values())], [*map(blank, wanted.values())], names, 0)
