"""The benchmark's models, from transformers, with pretrained weights where they can be downloaded."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import torch
import transformers
from torch import nn

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class FirstOutput(nn.Module):
    """Returns the logits or the last hidden state alone, so that every contender has the same job."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[0]


class UNet(nn.Module):
    """Two convolutions at each of five scales, on the way down and again on the way up, with skip connections."""

    def __init__(self, widths: tuple[int, ...] = (32, 64, 128, 256, 512), classes: int = 2) -> None:
        super().__init__()
        steps = list(pairwise(widths))[::-1]
        self.down = nn.ModuleList(self._block(*sizes) for sizes in pairwise((3, *widths)))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for narrow, wide in steps)
        self.up = nn.ModuleList(self._block(2 * narrow, narrow) for narrow, _ in steps)
        self.head = nn.Conv2d(widths[0], classes, 1)

    @staticmethod
    def _block(inputs: int, outputs: int) -> nn.Module:
        convs = (nn.Conv2d(width, outputs, 3, padding=1, bias=False) for width in (inputs, outputs))
        return nn.Sequential(*(layer for conv in convs for layer in (conv, nn.BatchNorm2d(outputs), nn.ReLU())))

    def forward(self, x: torch.Tensor) -> tuple[torch.Tensor]:
        skips = []
        for block in self.down[:-1]:
            skips.append(block(x))
            x = nn.functional.max_pool2d(skips[-1], 2)
        x = self.down[-1](x)
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            x = block(torch.cat([skips.pop(), enlarge(x)], 1))
        return (self.head(x),)


def _untrained(make: Callable[[], nn.Module]) -> Callable[[], nn.Module]:
    """Random weights, with the statistics of one batch so that activations keep a usual scale."""

    def build() -> nn.Module:
        model = make()
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d | nn.BatchNorm2d):
                layer.reset_parameters()
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 1.0
        with torch.no_grad():
            model.train()(_images(4))
        return model

    return build


def _mobilenet() -> nn.Module:
    return transformers.MobileNetV2ForImageClassification(transformers.MobileNetV2Config(num_labels=1000))


def _efficientnet_b0() -> nn.Module:
    sizes = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280, "num_labels": 1000}
    model = transformers.EfficientNetForImageClassification(transformers.EfficientNetConfig(**sizes))
    # The same mean. OpenVINO refuses the original's window, which is larger than the image.
    model.efficientnet.pooler = nn.AdaptiveAvgPool2d(1)
    return model


def _regnet_y() -> nn.Module:
    return transformers.RegNetForImageClassification(transformers.RegNetConfig(num_labels=1000))


def _images(batch: int) -> torch.Tensor:
    return torch.randn(batch, 3, 224, 224)


def _tokens(length: int) -> Callable[[int], torch.Tensor]:
    return lambda batch: torch.randint(1000, 20000, (batch, length))


def _classifier(name: str) -> Callable[[], nn.Module]:
    return lambda: transformers.AutoModelForImageClassification.from_pretrained(name)


def _encoder(name: str, **config: object) -> Callable[[], nn.Module]:
    return lambda: transformers.AutoModel.from_pretrained(name, **config)


def _whisper_encoder() -> nn.Module:
    return transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder


@dataclass(frozen=True)
class Entry:
    model: Callable[[], nn.Module]
    input: Callable[[int], torch.Tensor]


ZOO = {
    "resnet50": Entry(_classifier("microsoft/resnet-50"), _images),
    "mobilenetv2": Entry(_untrained(_mobilenet), _images),
    "efficientnet": Entry(_untrained(_efficientnet_b0), _images),
    "regnety": Entry(_untrained(_regnet_y), _images),
    "unet": Entry(_untrained(UNet), _images),
    "bert": Entry(_encoder("google-bert/bert-base-uncased"), _tokens(128)),
    "minilm": Entry(_encoder("sentence-transformers/all-MiniLM-L6-v2"), _tokens(32)),
    "vit": Entry(_classifier("google/vit-base-patch16-224"), _images),
    "gpt2": Entry(_encoder("openai-community/gpt2", use_cache=False), _tokens(128)),
    "wav2vec2": Entry(_encoder("facebook/wav2vec2-base-960h"), lambda batch: torch.randn(batch, 4 * 16000)),
    "whisper-encoder": Entry(_whisper_encoder, lambda batch: torch.randn(batch, 80, 3000)),
    "lstm": Entry(lambda: nn.LSTM(256, 256, 2, batch_first=True), lambda batch: torch.randn(batch, 64, 256)),
}


def load(name: str, batch: int = 1) -> tuple[nn.Module, torch.Tensor]:
    torch.manual_seed(0)
    return FirstOutput(ZOO[name].model()).eval(), ZOO[name].input(batch)
