"""The benchmark's models, from transformers, with pretrained weights where they can be downloaded."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import transformers

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class FirstOutput(torch.nn.Module):
    """Returns the logits or the last hidden state alone, so that every contender has the same job."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[0]


def _mobilenet() -> torch.nn.Module:
    """Random weights, with the statistics of one batch so that activations keep a usual scale."""
    model = transformers.MobileNetV2ForImageClassification(transformers.MobileNetV2Config(num_labels=1000))
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.momentum = 1.0
    with torch.no_grad():
        model.train()(_images(4))
    return model


def _images(batch: int) -> torch.Tensor:
    return torch.randn(batch, 3, 224, 224)


def _tokens(length: int) -> Callable[[int], torch.Tensor]:
    return lambda batch: torch.randint(1000, 20000, (batch, length))


def _classifier(name: str) -> Callable[[], torch.nn.Module]:
    return lambda: transformers.AutoModelForImageClassification.from_pretrained(name)


def _encoder(name: str, **config: object) -> Callable[[], torch.nn.Module]:
    return lambda: transformers.AutoModel.from_pretrained(name, **config)


@dataclass(frozen=True)
class Entry:
    model: Callable[[], torch.nn.Module]
    input: Callable[[int], torch.Tensor]


ZOO = {
    "resnet50": Entry(_classifier("microsoft/resnet-50"), _images),
    "mobilenetv2": Entry(_mobilenet, _images),
    "bert": Entry(_encoder("google-bert/bert-base-uncased"), _tokens(128)),
    "minilm": Entry(_encoder("sentence-transformers/all-MiniLM-L6-v2"), _tokens(32)),
    "vit": Entry(_classifier("google/vit-base-patch16-224"), _images),
    "gpt2": Entry(_encoder("openai-community/gpt2", use_cache=False), _tokens(128)),
    "lstm": Entry(lambda: torch.nn.LSTM(256, 256, 2, batch_first=True), lambda batch: torch.randn(batch, 64, 256)),
}


def load(name: str, batch: int = 1) -> tuple[torch.nn.Module, torch.Tensor]:
    torch.manual_seed(0)
    return FirstOutput(ZOO[name].model()).eval(), ZOO[name].input(batch)
