"""Compiles a pretrained ResNet-50, checks it against eager, and prints both times."""

import statistics
import time

import torch
from transformers import AutoModelForImageClassification

import fxdnn

model = AutoModelForImageClassification.from_pretrained("microsoft/resnet-50").eval()
image = torch.randn(1, 3, 224, 224)
compiled = fxdnn.compile(model, (image,))

with torch.no_grad():
    expected, actual = model(image).logits, compiled(image).logits
    error = (actual - expected).norm() / expected.norm()
    if not error < 1e-4:
        raise SystemExit(f"fxdnn differs from eager by {error:.1e}")
    print(f"fxdnn matches eager, with a relative error of {error:.1e}")

    times: dict[str, list[float]] = {"eager": [], "fxdnn": []}
    for _ in range(15):
        for name, run in (("eager", model), ("fxdnn", compiled)):
            start = time.perf_counter()
            run(image)
            times[name].append(time.perf_counter() - start)

for name, samples in times.items():
    print(f"{name}: {statistics.median(samples) * 1e3:.1f} ms")
