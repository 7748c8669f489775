"""Deduplication as users of the entry points see it."""

import pytest
import torch
from models import check, net, op_counts
from torch import nn

import fxdnn


def stack(blocks):
    def forward(m, x):
        for norm, up, down in m.blocks:
            x = x + down(up(norm(x)).relu())
        return x

    layers = (nn.ModuleList([nn.LayerNorm(8), nn.Linear(8, 16), nn.Linear(16, 8)]) for _ in range(blocks))
    return net(forward, blocks=nn.ModuleList(layers))


@pytest.mark.onednn
def test_more_blocks_add_only_calls():
    x = torch.randn(4, 8)
    few, many, plain = (
        op_counts(check(stack(n), x, dedup=dedup)) for n, dedup in ((10, True), (25, True), (10, False))
    )
    assert many - few == {"func.call": 15}
    assert plain["onednn.inner_product"] == 20 and few["onednn.inner_product"] <= 6


@pytest.mark.onednn
def test_each_instance_keeps_its_own_locations():
    rows = fxdnn.compile(stack(5), (torch.randn(4, 8),)).explain().rows
    sources = [row.source.partition(" ")[2] for row in rows if row.op == "onednn.inner_product"]
    assert sources == [f"(blocks.{block}.{layer})" for block in range(5) for layer in (1, 2)]
