"""Small encoders that take a padding mask, in the ways that people write them."""

import math

import torch
import torch.nn.functional as F
from torch import nn

WIDTH, HEADS = 16, 2


def fused(q, k, v, mask):
    return F.scaled_dot_product_attention(q, k, v, mask.bool()[:, None, None])


def indexed(q, k, v, mask):
    """As transformers makes its masks."""
    texts, positions = torch.arange(mask.shape[0]), torch.arange(mask.shape[1])
    shown = (positions[:, None] >= 0) & mask.bool()[texts[:, None, None, None], positions[None, None, None]]
    return F.scaled_dot_product_attention(q, k, v, shown)


def biased(q, k, v, mask):
    return (q @ k.mT / math.sqrt(q.shape[-1]) + (1.0 - mask[:, None, None].to(q.dtype)) * -10000.0).softmax(-1) @ v


def filled(q, k, v, mask, fill=-1e9):
    return (q @ k.mT * 0.3).masked_fill(mask[:, None, None] == 0, fill).softmax(-1) @ v


def flattened(q, k, v, mask):
    """With the batch and the heads on one axis."""
    hidden = (mask == 0)[:, None, None].expand(-1, HEADS, 1, -1).flatten(0, 1)
    scores = torch.bmm(q.flatten(0, 1), k.flatten(0, 1).mT).masked_fill(hidden, torch.finfo(q.dtype).min)
    return torch.bmm(scores.softmax(-1), v.flatten(0, 1)).unflatten(0, (-1, HEADS))


def rotated(q, k, v, mask):
    """Rotary positions, and one head of keys for both of queries."""
    angles = torch.arange(q.shape[2])[:, None] * torch.linspace(0.1, 1, q.shape[3])

    def turn(x):
        first, second = x.chunk(2, -1)
        return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()

    return F.scaled_dot_product_attention(
        turn(q), turn(k[:, :1]), v[:, :1], mask.bool()[:, None, None], enable_gqa=True
    )


def tiled(q, k, v, mask):
    return (q @ k.mT).masked_fill((mask > 0)[:, None].repeat(1, q.shape[2], 1)[:, None] == 0, -1e9).softmax(-1) @ v


def windowed(q, k, v, mask):
    """Each token sees the three before it, and not itself."""
    distance = torch.arange(q.shape[2])[:, None] - torch.arange(q.shape[2])
    return F.scaled_dot_product_attention(q, k, v, (distance > 0) & (distance <= 3) & mask.bool()[:, None, None])


def relative(q, k, v, mask):
    distance = (torch.arange(q.shape[2])[:, None] - torch.arange(q.shape[2])).abs()
    bias = distance * torch.linspace(-0.1, -0.7, HEADS)[:, None, None]
    return (q @ k.mT + bias + (1.0 - mask[:, None, None]) * torch.finfo(q.dtype).min).softmax(-1) @ v


def chosen(q, k, v, mask):
    bias = (torch.arange(q.shape[2])[:, None] - torch.arange(q.shape[2])).sin()
    return F.scaled_dot_product_attention(q, k, v, torch.where(mask.bool()[:, None, None], bias, -1e30))


def paired(q, k, v, mask):
    """It hides padded queries too."""
    return (q @ k.mT).masked_fill((mask[:, :, None] * mask[:, None])[:, None] == 0, -1e9).softmax(-1) @ v


class Layer(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.attend, self.norm = attend, nn.LayerNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x, mask):
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        return self.norm(x + F.gelu(self.out(self.attend(q, k, v, mask).transpose(1, 2).flatten(2))))


class Encoder(nn.Module):
    """`head(hidden, mask)` gives its results."""

    def __init__(self, attend=fused, head=lambda hidden, mask: hidden, layers=2):
        super().__init__()
        torch.manual_seed(0)
        self.words, self.places, self.head = nn.Embedding(50, WIDTH), nn.Embedding(64, WIDTH), head
        self.layers = nn.ModuleList(Layer(attend) for _ in range(layers))
        self.eval()

    def forward(self, ids, mask):
        x = self.words(ids) + self.places(torch.arange(ids.shape[1]))
        for layer in self.layers:
            x = layer(x, mask)
        return self.head(x, mask)


def mean_of_real(hidden, mask):
    weights = mask.unsqueeze(-1).expand(hidden.shape).float()
    return (hidden * weights).sum(1) / weights.sum(1).clamp(min=1e-9)


def batches(texts=4, length=9):
    """Ids and masks: padded on the right, on the left, with holes and an empty row, not at all, and all over."""
    generator = torch.Generator().manual_seed(texts * length)
    right = torch.arange(length) < torch.randint(1, length + 1, (texts, 1), generator=generator)
    holes = torch.rand(texts, length, generator=generator) < 0.5
    holes[texts // 2] = False
    masks = right, right.flip(1), holes, torch.ones_like(right), torch.zeros_like(right)
    return [(torch.randint(2, 50, mask.shape, generator=generator), mask.long()) for mask in masks]
