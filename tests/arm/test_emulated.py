"""fxdnn on AArch64, under QEMU: `make test-arm`. The passes run there too. Eager's values come from here."""

import os
import pickle
import subprocess
from pathlib import Path

import pytest
import torch
from arm_cases import CASES, PRODUCTS, Case, parse
from support import ROOT, assert_same
from torch import nn

import fxdnn
from fxdnn.dialects import kernel
from fxdnn.dialects.onednn.algorithms import ELTWISE
from fxdnn.dialects.pointwise import FUNCTIONS

pytestmark = pytest.mark.arm

FOLDER = Path(os.environ.get("ARM_VENV", ROOT / ".venv-arm"))
CPUS = {
    "neoverse-v2": ("neon_bf16", {"sdot", "smmla", "bfmmla"}),
    "unknown": ("neon_dot", {"sdot"}),
    "cortex-a72": ("neon", set()),
}
"""For each that install.sh describes, its entry in the table and its instructions."""


class Machine:
    """A process on an emulated CPU. It starts when it is needed, and again after a crash."""

    def __init__(self, cpu, libdnnl="none"):
        self.cpu, self._process = cpu, None
        self._variables = {"ARM_CPU": cpu, "FXDNN_LIBDNNL": libdnnl, "FXDNN_CACHE_SIZE": "0", "OMP_NUM_THREADS": "2"}

    def __call__(self, name, *arguments):
        if self._process is None:
            command = [FOLDER / "bin" / "python", Path(__file__).with_name("worker.py")]
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=os.environ | self._variables)
        try:
            self._process.stdin.write(pickle.dumps((name, arguments)))
            self._process.stdin.flush()
            error, answer = pickle.load(self._process.stdout)
        except (EOFError, BrokenPipeError):
            pytest.fail(f"the process on {self.cpu} ended with status {self.stop()}", pytrace=False)
        assert error is None, error
        return answer

    def stop(self):
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            return process.wait()


@pytest.fixture(scope="module")
def machines():
    libdnnl = FOLDER / "root/usr/lib/aarch64-linux-gnu/libdnnl.so.3.6"
    found = {cpu: Machine(cpu) for cpu in CPUS} | {"libdnnl": Machine("neoverse-v1", str(libdnnl))}
    yield found
    for machine in found.values():
        machine.stop()


def run(machine, case, **options):
    """Holds a case to eager, and returns the names in its lowered code."""
    calls, module = case.calls(), parse(case.text)
    results, names = machine("run_module", case.text, calls, options)
    for got, arguments in zip(results, calls, strict=True):
        assert_same(got, fxdnn.interpret(module, *arguments))
    return names


def test_every_kind_of_kernel_has_a_case():
    kinds = {kind.name for kind in kernel.KERNEL.operations if issubclass(kind, kernel.ReadableOp)}
    assert kinds == {name for case in CASES.values() for name in case.needs.split() if name.startswith("kernel.")}


@pytest.mark.parametrize("cpu", CPUS)
def test_the_entry_follows_the_features(cpu, machines):
    """LLVM knows nothing of the CPU "unknown", as of any that is newer than it."""
    assert machines[cpu]("describe") == (CPUS[cpu][0], cpu.replace("unknown", "generic"))


@pytest.mark.parametrize(
    ("cpu", "name"), [(cpu, name) for cpu in CPUS for name in (PRODUCTS if cpu == "cortex-a72" else CASES)]
)
def test_kernels_match_eager(cpu, name, machines):
    names, needs = run(machines[cpu], CASES[name]), CASES[name].needs.split()
    assert {need for need in needs if need[0] != "+"} <= names
    assert {name for name in names if "." not in name} == {need[1:] for need in needs} & CPUS[cpu][1]


def test_a_float32_layer_takes_precision_bf16(machines):
    case = CASES["f32"]._replace(arguments={"x": "f32[s0, 128]", "w": "f32[75, 128]", "wb": "f32[75]"}, sizes=(9,))
    (arguments,) = case.calls()
    ((got,),), names = machines["neoverse-v2"]("run_module", case.text, [arguments], {"precision": "bf16"})
    assert "bfmmla" in names
    torch.testing.assert_close(got, fxdnn.interpret(parse(case.text), *arguments)[0], rtol=2e-2, atol=2e-2)


def test_libdnnl_runs_what_it_has_fast_and_right_code_for(machines):
    image, padded = "f32[1, 16, 6, 6]", "pad_before = [1, 1], pad_after = [1, 1]"
    arguments = {"x_with_nan": image, "r": image, "m": "f32[20, 24]", "w": "f32[16, 24]", "wt": "f32[16, 16, 3, 3]"}
    lines = [
        "%out_linear = fx.linear(%m, %w) : f32[20, 16]",
        f"%out_up = fx.conv_transpose(%r, %wt, {padded}) : {image}",
    ]
    functions = [FUNCTIONS[row.function] for row in ELTWISE.values() if row.function != "saturate"]
    numbers = {"leaky_relu": ", 0.1", "clamp": ", 0, 6", "add": ", %r"}
    for name in [function.name for function in functions if function.is_op] + ["add"]:
        arguments[f"w_{name}"] = "f32[16, 16, 3, 3]"
        lines.append(f"%{name} = fx.conv(%x_with_nan, %w_{name}, {padded}) : {image}")
        lines.append(f"%out_{name} = fx.{name}(%{name}{numbers.get(name, '')}) : {image}")
    names = run(machines["libdnnl"], Case("", arguments, lines), disable=("direct-windows", "winograd"))
    assert "onednn.convolution brgconv:sve_256" in names
    assert not [name for name in names if name.startswith("onednn.") and ("ref" in name or "gemm" in name)]


def cnn():
    def block(inputs, outputs, size, **more):
        norm = nn.BatchNorm2d(outputs)
        nn.init.uniform_(norm.running_var, 0.5, 2)
        return nn.Conv2d(inputs, outputs, size, padding=size // 2, **more), norm, nn.ReLU()

    features = [*block(3, 32, 5, stride=2), nn.MaxPool2d(2), *block(32, 32, 3), *block(32, 32, 3, groups=32)]
    head = [*block(32, 48, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(48, 10)]
    return nn.Sequential(*features, *head), lambda: torch.randn(2, 3, 48, 48)


def transformer():
    layer = nn.TransformerEncoderLayer(48, 2, 96, activation="gelu", batch_first=True)
    model = nn.Sequential(nn.Embedding(50, 48), nn.TransformerEncoder(layer, 2), nn.Linear(48, 50))
    return model, lambda: torch.randint(50, (2, 19))


@pytest.mark.parametrize("make", [cnn, transformer])
def test_models_match_eager(make, machines):
    """From `fxdnn.compile` on."""
    model, example = make()
    inputs = [example(), example()]
    results, rows = machines["neoverse-v2"]("run_model", model.eval(), inputs)
    for x, (got, eager_there) in zip(inputs, results, strict=True):
        assert_same([got], [eager_there])
        torch.testing.assert_close(got, model(x), rtol=1e-4, atol=1e-4)
    heavy = [runs_on for op, runs_on, _ in rows if any(name in op for name in ("conv", "linear", "attention"))]
    assert len(heavy) >= 5 and set(heavy) == {"kernel"}, rows
