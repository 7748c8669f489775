"""Elementary functions on vectors. docs/kernels.md lists their error bounds.

The f32 polynomials are minimax fits on the ranges that their comments name; the f64 ones are Taylor series.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from fxdnn.dialects.native.builder import Value


class _Format(NamedTuple):
    integer: str
    mantissa: int
    bias: int
    ln2: tuple[float, float]
    """A part whose products with exponents are exact, and the rest."""
    exp: Sequence[float]
    """(exp(r) - 1 - r) / r**2 for |r| <= ln(2) / 2."""
    log_terms: int

    @property
    def rounder(self) -> float:
        """Adding this rounds to an integer, and leaves that integer's biased exponent in the lowest bits."""
        return 1.5 * 2**self.mantissa + self.bias

    @property
    def least_log(self) -> float:
        """Just above the logarithm of the smallest normal number."""
        return (1 - self.bias) * math.log(2) + 1e-4

    @property
    def vanishing_log(self) -> float:
        """Below this, an exponential rounds to zero."""
        return -(self.bias + self.mantissa) * math.log(2)


_FORMATS = {
    "f32": _Format(
        "i32",
        23,
        127,
        (355 / 512, math.log(2) - 355 / 512),
        (0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646),
        4,
    ),
    "f64": _Format(
        "i64",
        52,
        1023,
        (2977044471 / 2**32, 1.9082149292705877e-10),
        [1 / math.factorial(k) for k in range(2, 14)],
        10,
    ),
}
# 2**r for |r| <= 1/2.
_EXP2 = (1.0, 0.693147, 0.24022247, 0.055507112, 0.009671294, 0.0013269406)
# (sin(r) / r - 1) / r**2, in r**2, for |r| <= pi / 2.
_SIN = (-0.1666666, 0.008333069, -0.00019809778, 2.6061027e-06)
# erf(x) / x - 1, in x**2, for |x| <= 1.
_ERF = (0.12837912, -0.37612313, 0.112800166, -0.026705189, 0.004908869, -0.00055902265)
# log2(erfc(a)) for 1 <= a <= 4.
_LOG_ERFC = (-0.005867493, -1.604867, -0.9544961, -0.12075027, 0.018902328, -0.0013385839)
# log2 of the normal distribution's tail beyond a, for 0 <= a <= 6.
_LOG_TAIL = (
    *(-1.0, -1.1511108, -0.4591476, -0.052706793, 0.0073928726),
    *(-0.00040006952, -7.544038e-05, 1.6152295e-05, -9.3422085e-07),
)
# A part whose products with half-integers below 2**20 are exact in f64, and the rest.
_PI = (3373259426 / 2**30, 1.2154201013012384e-10)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The coefficients start with the constant one."""
    result = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = result.mul_add(x, coefficient)
    return result


def _at_most(x: Value, bound: float) -> Value:
    return (x > bound).select(bound, x)


def _power_of_two(biased: Value, kind: str) -> Value:
    return (biased << _FORMATS[kind].mantissa).bitcast(kind)


def _reduce_by_ln2(x: Value, lift: int = 0) -> tuple[Value, Value]:
    """For exp(x) = 2**n * exp(r): the bits of `rounder + n + lift`, and r."""
    format = _FORMATS[x.kind]
    shifted = x.mul_add(1 / math.log(2), format.rounder + lift)
    n = shifted - (format.rounder + lift)
    return shifted.bitcast(format.integer), n.mul_add(-format.ln2[1], n.mul_add(-format.ln2[0], x))


def _reduce_in_base_two(x: Value, lift: int) -> tuple[Value, Value]:
    """The same for exp(x) = 2**n * 2**r, in f32."""
    rounder = _FORMATS["f32"].rounder + lift
    shifted = x.mul_add(1 / math.log(2), rounder)
    return shifted.bitcast("i32"), x.mul_add(1 / math.log(2), shifted.like(rounder) - shifted)


def _exp_near_zero(r: Value) -> Value:
    return polynomial(r, (1.0, 1.0, *_FORMATS[r.kind].exp))


def _patched(result: Value, unusual: Value, general: Callable[[], Value]) -> Value:
    """`result`, but for the unusual lanes. The slower, general code runs only if there is one."""
    return result.function.when(unusual.any(), lambda: [unusual.select(general(), result)], [result])[0]


def _map_lanes(vector: Value, change: Callable[[Value], Value]) -> Value:
    """Applies scalar code to each lane, in a loop."""
    if vector.lanes == 1:
        return change(vector)
    return vector.function.loop(0, vector.lanes, 1, lambda i, v: [v.with_lane(i, change(v.lane(i)))], [vector])[0]


def _normal_exp(x: Value) -> Value:
    word, r = _reduce_by_ln2(x)
    return _exp_near_zero(r) * _power_of_two(word, x.kind)


def _any_exp(x: Value) -> Value:
    format = _FORMATS[x.kind]
    # Computing a zero by underflow would take the CPU's slow path for denormals.
    vanishes = x < format.vanishing_log
    word, r = _reduce_by_ln2(vanishes.select(0.0, _at_most(x, (format.bias + 2) * math.log(2))))
    # Two factors reach the denormals and the largest numbers. Their biased exponents add up to this.
    total = (word + format.bias) & 0xFFF
    half = total >> 1
    result = _exp_near_zero(r) * _power_of_two(half, x.kind) * _power_of_two(total - half, x.kind)
    return vanishes.select(0.0, result)


def exp(x: Value) -> Value:
    return _patched(_normal_exp(x), abs(x) > -_FORMATS[x.kind].least_log, lambda: _any_exp(x))


def _lifted_exp(
    x: Value, zero_below: float | None, reduce: Callable[[Value, int], tuple[Value, Value]], terms: Sequence[float]
) -> Value:
    """For x <= 0. `terms` are those of a polynomial in the remainder that `reduce` leaves."""
    format = _FORMATS[x.kind]
    # With some of the power of two moved into the polynomial, both stay normal and their product reaches the denormals.
    lift = format.mantissa + 2
    word, r = reduce(x, lift)
    result = polynomial(r, [2.0**-lift * term for term in terms]) * _power_of_two(word, x.kind)
    return (x < (format.vanishing_log if zero_below is None else zero_below)).select(0.0, result)


def exp_of_negative(x: Value, zero_below: float | None = None) -> Value:
    """An exp without a branch for x <= 0."""
    return _lifted_exp(x, zero_below, _reduce_by_ln2, (1.0, 1.0, *_FORMATS[x.kind].exp))


def quick_exp_of_negative(x: Value, zero_below: float | None = None) -> Value:
    """For f32 weights of a sum whose largest is 1. It is off by a few ulp, and by more only where it is tiny."""
    return _lifted_exp(x, zero_below, _reduce_in_base_two, _EXP2)


def _exp2(x: Value) -> Value:
    """For f32 whose result is normal."""
    shifted = x + _FORMATS["f32"].rounder
    r = x - (shifted - _FORMATS["f32"].rounder)
    return polynomial(r, _EXP2) * _power_of_two(shifted.bitcast("i32"), "f32")


def sigmoid(x: Value) -> Value:
    # Eager's is zero where exp(-x) overflows.
    small = exp_of_negative(-abs(x), zero_below=-(_FORMATS[x.kind].bias + 1) * math.log(2) + 1e-6)
    return (x < 0).select(small, 1.0) / (small + 1.0)


def silu(x: Value) -> Value:
    """As eager has it: `x / (1 + exp(-x))`, where the exponential may overflow."""
    format = _FORMATS[x.kind]
    # A NaN comes out through the numerator. Half the power of two and twice the rest reach the largest numbers.
    lowest, highest = -(format.bias + 1.25) * math.log(2), (format.mantissa + 3) * math.log(2)
    word, r = _reduce_by_ln2(-_at_most((x < lowest).select(lowest, x), highest), lift=-1)
    # Pairs of terms do not wait for each other. In a tail, few vectors are there to hide a long chain.
    square, terms = r * r, [2 * coefficient for coefficient in (1.0, 1.0, *format.exp)]
    total, *pairs = [polynomial(r, terms[n : n + 2]) for n in range(0, len(terms), 2)][::-1]
    for pair in pairs:
        total = total.mul_add(square, pair)
    return x / total.mul_add(_power_of_two(word, x.kind), 1.0)


def tanh(x: Value) -> Value:
    word, r = _reduce_by_ln2(_at_most(abs(x), 20.0) * -2.0)
    scale = _power_of_two(word, x.kind)
    expm1 = (polynomial(r, _FORMATS[x.kind].exp) * r).mul_add(r, r).mul_add(scale, scale - 1.0)
    return (expm1 / (expm1 + 2.0)).intrinsic("copysign", x)


def gelu_tanh(x: Value) -> Value:
    factor = 2 * math.sqrt(2 / math.pi)
    return x * sigmoid(x * (x * x).mul_add(0.044715 * factor, factor))


def gelu(x: Value) -> Value:
    a = abs(x)
    tail = (a < 6.0).select(_exp2(polynomial(a, _LOG_TAIL)), 0.0)
    return x * (x < 0).select(tail, 1.0 - tail)


def erf(x: Value) -> Value:
    a = _at_most(abs(x), 4.0)
    near, far = polynomial(a * a, _ERF).mul_add(a, a), 1.0 - _exp2(polynomial(a, _LOG_ERFC))
    return (a >= 1.0).select(far, near).intrinsic("copysign", x)


def _normal_log(x: Value, shift: Value | None = None) -> Value:
    """The logarithm of `x / 2**shift` for a positive, normal x."""
    format = _FORMATS[x.kind]
    word = x.bitcast(format.integer)
    # x = 2**n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
    root = (format.bias - 1 << format.mantissa) + int((math.sqrt(2) - 1) * 2**format.mantissa)
    exponent = (word - root) >> format.mantissa
    f = (word - (exponent << format.mantissa)).bitcast(x.kind) - 1.0
    n = exponent.to("i32").to(x.kind)
    n = n if shift is None else n - shift
    # log(1 + f) = 2 atanh(s), and 2 s = f - s f.
    s = f / (f + 2.0)
    z = s * s
    series = polynomial(z, [2 / (2 * k + 3) for k in range(format.log_terms)])
    return n.mul_add(format.ln2[0], s.mul_add(series.mul_add(z, -f), n * format.ln2[1]) + f)


def _any_log(x: Value) -> Value:
    format = _FORMATS[x.kind]
    tiny = x < 2.0 ** (1 - format.bias)
    scaled = x * tiny.select(x.like(2.0**format.mantissa), 1.0)
    special = x.eq(0).select(-math.inf, (x < 0).select(math.nan, x))
    return ((x > 0) & (x < math.inf)).select(_normal_log(scaled, tiny.select(x.like(format.mantissa), 0.0)), special)


def log(x: Value) -> Value:
    format = _FORMATS[x.kind]
    normal = (x.bitcast(format.integer) - (1 << format.mantissa)).below(2 * format.bias << format.mantissa)
    return _patched(_normal_log(x), ~normal, lambda: _any_log(x))


def log1p(x: Value) -> Value:
    u = x + 1.0
    lost = ((u > 0) & (u < 2.0**60)).select((x - (u - 1.0)) / u, 0.0)
    return u.eq(1).select(x, log(u) + lost)


def _sine(x: Value, name: str) -> Value:
    """Subtracts a multiple of pi in f64. Beyond a million, where that is inexact, it calls the C library."""
    wide, rounder = x.to("f64"), 1.5 * 2**52
    shifted = wide.mul_add(1 / math.pi, rounder) if name == "sin" else wide.mul_add(1 / math.pi, 0.5) + rounder
    n = shifted - rounder if name == "sin" else shifted - rounder - 0.5
    r = n.mul_add(-_PI[1], n.mul_add(-_PI[0], wide)).to("f32")
    sine = r * polynomial(r * r, (1.0, *_SIN))
    result = (sine.bitcast("i32") ^ (shifted.bitcast("i64").to("i32") << 31)).bitcast("f32")
    return _patched(result, abs(x) > 1e6, lambda: _map_lanes(x, lambda lane: lane.intrinsic(name)))


def sin(x: Value) -> Value:
    return _sine(x, "sin")


def cos(x: Value) -> Value:
    return _sine(x, "cos")


def power(x: Value, y: Value) -> Value:
    """C's `powf`, computed in f64."""
    a = abs(x)
    logarithm = ((a > 0) & (a < math.inf)).select(_normal_log(a.to("f64")), a.eq(0).select(-math.inf, a).to("f64"))
    product = logarithm * y.to("f64")
    size = (product < -200.0).select(0.0, _normal_exp(_at_most(product, 200.0))).to("f32")
    result = (a.eq(1) & y.eq(y) | x.eq(1) | y.eq(0)).select(1.0, size)
    whole = y.intrinsic("floor").eq(y)
    odd = whole & ((y * 0.5).intrinsic("floor") * 2.0).ne(y)
    signed = odd.select(result.intrinsic("copysign", x), result)
    return ((x < 0) & (a < math.inf) & ~whole).select(math.nan, signed)
