"""The rules for the implementations of a libdnnl for AArch64, by the names that oneDNN's source gives them."""

from types import SimpleNamespace

import pytest

from fxdnn.dialects import onednn
from fxdnn.dialects.support.literals import Term
from fxdnn.runtime.onednn import on_arm


def test_a_gemm_without_a_library_behind_it_is_a_reference():
    slow = ["ref:any", "gemm:ref", "gemm:jit:f32", "conv:any+gemm:ref", "conv:any+ref:any", "ref"]
    fast = ["gemm:acl", "indirect_gemm:acl", "acl", "gemm:blas", "brgconv:sve_256", "brg:sve_256", "jit:uni"]
    assert list(filter(on_arm.is_reference, slow + fast)) == slow


@pytest.mark.parametrize(
    ("post_ops", "allowed"),
    [
        ("", ["gemm:acl", "jit:sve_256", "ref:any"]),
        ("relu", ["gemm:acl", "jit:sve_256", "ref:any"]),
        ("relu sum", ["jit:sve_256", "ref:any"]),
        ("add", ["jit:sve_256", "ref:any"]),
        ("clip abs", ["jit:sve_256", "ref:any"]),
        ("tanh", ["ref:any"]),
    ],
)
def test_post_ops(post_ops, allowed):
    arguments = {"post_ops": [Term(name, ()) for name in post_ops.split()]}
    operation = SimpleNamespace(kind=onednn.ConvolutionOp, arguments=arguments)
    assert [name for name in ("gemm:acl", "jit:sve_256", "ref:any") if not on_arm.is_faulty(operation, name)] == allowed
