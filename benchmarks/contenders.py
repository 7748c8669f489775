"""The ways to run a model. Each takes the model and its input, and returns a call without arguments."""

import copy
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import torch

import fxdnn

Call = Callable[[], torch.Tensor]
PEERS = ("inductor", "onnxruntime", "openvino")
READ_ONNX = ("onnxruntime", "openvino")


def eager(model: torch.nn.Module, x: torch.Tensor) -> Call:
    return lambda: model(x)


def _own_frame(model: torch.nn.Module) -> Callable[[torch.Tensor], torch.Tensor]:
    """Dynamo keeps its graphs by code object, and each back end must have its own."""
    torch._dynamo.config.allow_rnn = True  # Not at the top: it imports Dynamo, which a load does without.

    def forward(x: torch.Tensor) -> torch.Tensor:
        return model(x)

    forward.__code__ = forward.__code__.replace()
    return forward


def inductor(model: torch.nn.Module, x: torch.Tensor) -> Call:
    compiled = torch.compile(_own_frame(model), dynamic=False)
    with torch._inductor.config.patch(freezing=True):
        compiled(x)
    return lambda: compiled(x)


def fxdnn_backend(model: torch.nn.Module, x: torch.Tensor) -> Call:
    compiled = torch.compile(_own_frame(model), backend="fxdnn", dynamic=False)
    return lambda: compiled(x)


def fxdnn_compile(model: torch.nn.Module, x: torch.Tensor, **options: object) -> Call:
    compiled = fxdnn.compile(model, (x,), **options)
    return lambda: compiled(x)


def fxdnn_without_libdnnl(model: torch.nn.Module, x: torch.Tensor) -> Call:
    with patch.dict(os.environ, FXDNN_LIBDNNL="none"):
        return fxdnn_compile(model, x)


@cache
def export_onnx(model: torch.nn.Module, x: torch.Tensor, **exporting: bool) -> tempfile.TemporaryDirectory[str]:
    """A folder with `model.onnx`, which both of the peers that need one read."""
    folder = tempfile.TemporaryDirectory()
    # The exporter keeps NumPy views of the weights, after which fxdnn would have to read them on every call.
    twin = copy.deepcopy(model)
    torch.onnx.export(twin, (x,), Path(folder.name) / "model.onnx", input_names=["x"], verbose=False, **exporting)
    return folder


def onnx_file(model: torch.nn.Module, x: torch.Tensor, **exporting: bool) -> Path:
    return Path(export_onnx(model, x, **exporting).name) / "model.onnx"


def onnxruntime(model: torch.nn.Module, x: torch.Tensor, **exporting: bool) -> Call:
    return onnxruntime_session(onnx_file(model, x, **exporting), x)


def onnxruntime_session(file: Path, x: torch.Tensor) -> Call:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    # Otherwise its threads keep spinning during the next contender's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    feed = {"x": x.numpy()}
    return lambda: torch.from_numpy(session.run(None, feed)[0])


def import_openvino() -> ModuleType:
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]  # Its import then fails, and it stays off.
    import openvino

    return openvino


def openvino(model: torch.nn.Module, x: torch.Tensor, precision: str = "f32") -> Call:
    return openvino_request(onnx_file(model, x), x, precision)


def openvino_request(model: object, x: torch.Tensor, precision: str = "f32", **more: str) -> Call:
    """From a file, or from a model that OpenVINO has read."""
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,
    }
    request = import_openvino().Core().compile_model(model, "CPU", settings | more).create_infer_request()
    feed = [x.numpy()]
    return lambda: torch.from_numpy(request.infer(feed, share_inputs=True, share_outputs=True)[0])


CONTENDERS: dict[str, Callable[[torch.nn.Module, torch.Tensor], Call]] = {
    "eager": eager,
    "fxdnn": fxdnn_compile,
    "fxdnn-backend": fxdnn_backend,
    "fxdnn-no-libdnnl": fxdnn_without_libdnnl,
    "fxdnn-no-dedup": lambda model, x: fxdnn_compile(model, x, dedup=False),
    "fxdnn-autotune": lambda model, x: fxdnn_compile(model, x, autotune=True),
    "inductor": inductor,
    "onnxruntime": onnxruntime,
    "openvino": openvino,
}
