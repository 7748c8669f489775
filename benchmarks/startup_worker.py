"""One measurement for `startup.py`, which it prints as JSON. Imports are timed too, so none is at the top."""

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def compile_model(folder: Path, name: str, *flags: str) -> dict[str, float]:
    """Afterwards, with `--save`, it writes the files that the loads read."""
    import torch
    from contenders import export_onnx
    from timing import relative_error
    from zoo import load

    from fxdnn import compile

    model, x = load(name)
    with torch.no_grad():
        expected, start = model(x), time.perf_counter()
        result = (compiled := compile(model, (x,)))(x)
        seconds = time.perf_counter() - start
        if "--save" in flags:
            compiled.save(folder / "model.fxdnn")
            torch.save((x, expected), folder / "eager.pt")
            for file in Path(export_onnx(model, x).name).iterdir():
                file.rename(folder / file.name)
    weights = sum(tensor.nbytes for tensor in (*model.parameters(), *model.buffers()))
    return {"seconds": seconds, "error": relative_error(result, expected), "weights": weights}


def load_model(folder: Path, contender: str) -> dict[str, float]:
    def seconds_for(action: Callable[[], object]) -> float:
        start = time.perf_counter()
        action()
        return time.perf_counter() - start

    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Its import then fails, and it stays off.
    for_torch = seconds_for(lambda: import_module("torch"))
    importing = seconds_for(lambda: getattr(import_module(contender), "load", None)) / for_torch
    import torch
    from contenders import onnxruntime_session, openvino_request
    from resources import private_bytes, resident_bytes
    from timing import relative_error

    x, expected = torch.load(folder / "eager.pt")
    resident, private, start = resident_bytes(), private_bytes(), time.perf_counter()
    if contender == "fxdnn":
        result = (loaded := sys.modules["fxdnn"].load(folder / "model.fxdnn"))(x)
    elif contender == "onnxruntime":
        result = (loaded := onnxruntime_session(folder / "model.onnx", x))()
    else:
        result = (loaded := openvino_request(folder / "model.onnx", x, CACHE_DIR=str(folder / "openvino-cache")))()
    seconds = time.perf_counter() - start
    memory = {"resident": resident_bytes() - resident, "private": private_bytes() - private}
    del loaded
    return {
        "seconds": seconds,
        "import": importing,
        "error": relative_error(result, expected),
        **memory,
    }


if __name__ == "__main__":
    place, task, *rest = sys.argv[1:]
    print(json.dumps(compile_model(Path(place), *rest) if task == "compile" else load_model(Path(place), task)))
