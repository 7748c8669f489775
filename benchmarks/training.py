"""A training step (forward, backward and the optimizer): fxdnn against eager, interleaved, with gradients checked.

python benchmarks/training.py [MODEL ...] [--batch 8]
"""

import argparse
import copy
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
import transformers
from timing import interleaved, machine, print_table, record, relative_error
from zoo import FirstOutput

CLASSES = 10
MAX_ERROR_OVER_EAGER = 4
MAX_ERROR = 1e-4


def resnet18(batch: int) -> tuple[torch.nn.Module, torch.Tensor]:
    widths = [64, 128, 256, 512]
    config = transformers.ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=widths, num_labels=CLASSES)
    return transformers.ResNetForImageClassification(config), torch.randn(batch, 3, 224, 224)


def minilm(batch: int) -> tuple[torch.nn.Module, torch.Tensor]:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=CLASSES)
    return model, torch.randint(1000, 20000, (batch, 64))


MODELS = {"resnet18": resnet18, "minilm": minilm}


def load(name: str, batch: int) -> tuple[torch.nn.Module, torch.Tensor, torch.Tensor]:
    torch.manual_seed(0)
    model, x = MODELS[name](batch)
    return FirstOutput(model).train(), x, torch.randint(CLASSES, (batch,))


def gradients(model: torch.nn.Module, x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    torch.manual_seed(1)
    found = torch.autograd.grad(F.cross_entropy(model(x), labels), list(model.parameters()))
    return torch.cat([gradient.flatten() for gradient in found])


def stepper(model: torch.nn.Module, x: torch.Tensor, labels: torch.Tensor) -> Callable[[], None]:
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9, fused=True)

    def step() -> None:
        optimizer.zero_grad()
        F.cross_entropy(model(x), labels).backward()
        optimizer.step()

    return step


def measure(name: str, batch: int, rounds: int) -> dict[str, dict[str, Any]]:
    model, x, labels = load(name, batch)
    models: dict[str, Any] = {"eager": model, "fxdnn": torch.compile(copy.deepcopy(model), backend="fxdnn")}
    # Rounding moves a few activations across a relu's corner, by chance, so eager's own error is the measure.
    exact = gradients(copy.deepcopy(model).double(), x.double() if x.is_floating_point() else x, labels)
    errors = {contender: relative_error(gradients(each, x, labels), exact) for contender, each in models.items()}
    if not errors["fxdnn"] <= max(MAX_ERROR, MAX_ERROR_OVER_EAGER * errors["eager"]):
        raise SystemExit(
            f"fxdnn's gradients are off by {errors['fxdnn']:.1e} on {name}, eager's by {errors['eager']:.1e}"
        )
    timings = interleaved({contender: stepper(each, x, labels) for contender, each in models.items()}, rounds)
    return {contender: {"error": errors[contender], "timing": timings[contender]} for contender in models}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=f"any of {', '.join(MODELS)}")
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=11)
    args = parser.parse_args()
    for unknown in set(args.models) - MODELS.keys():
        parser.error(f"unknown model '{unknown}'")
    results = {name: measure(name, args.batch, args.rounds) for name in args.models}
    record("training", {"batch": args.batch, "models": results})
    rows = []
    for name, row in results.items():
        eager, own = row["eager"], row["fxdnn"]
        ratio = eager["timing"].median / own["timing"].median
        rows.append(
            [name, eager["timing"], own["timing"], f"{ratio:.2f}", f"{eager['error']:.1e}", f"{own['error']:.1e}"]
        )
    print(f"{machine()}, batch {args.batch}. One step; errors are those of the gradients against float64.")
    print_table(["model", "eager", "fxdnn", "eager over fxdnn", "eager's error", "fxdnn's error"], rows)


if __name__ == "__main__":
    main()
