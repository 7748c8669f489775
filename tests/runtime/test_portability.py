"""What can be checked of macOS and Windows on any system."""

import llvmlite.binding as llvm
import pytest
from support import run_script

from fxdnn.runtime.jit import team

WITHOUT_POSIX = """
import mmap, os, tempfile
import psutil, torch, torch._dynamo  # These choose their calls by the system's name.
for name in "sysconf geteuid O_TMPFILE O_NOFOLLOW register_at_fork fork sched_getaffinity".split():
    vars(os).pop(name, None)
for name in [name for name in vars(mmap) if name.startswith(("MADV_", "MAP_", "PROT_"))]:
    delattr(mmap, name)

import fxdnn
from eager_oracle import close, mlp

model, x = mlp(), torch.randn(16, 64)
with tempfile.TemporaryDirectory() as folder, torch.no_grad():
    fxdnn.compile(model, (x,)).save(f"{folder}/model.fxdnn")
    for _ in range(2):  # The second maps its weights from the cache.
        close(fxdnn.load(f"{folder}/model.fxdnn")(x), model(x))
"""


@pytest.mark.slow
def test_compiling_saving_and_loading_need_no_name_that_windows_lacks(disk):
    run_script(WITHOUT_POSIX, FXDNN_LIBDNNL="none")


def test_ir_is_utf8_whatever_the_code_page():
    script = "from fxdnn.tools.command import *; run_command('', lambda _: write_text(None, '\\u5c42'), [])"
    assert run_script(script, PYTHONIOENCODING="cp1252") == "层".encode()


@pytest.mark.parametrize(
    ("triple", "passing"),
    [
        # The fourth argument is the last in a register, and the fifth lies above the callee's 32 bytes.
        ("x86_64-pc-windows-msvc-elf", ", 32(%rsp)"),
        # All that are variadic lie on the stack.
        ("arm64-apple-darwin", ", [sp]"),
    ],
)
def test_a_region_starts_by_the_systems_calling_convention(triple, passing, monkeypatch):
    monkeypatch.setattr("fxdnn.runtime.openmp.INTERFACE", "kmp")
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(jit=True)
    code = machine.emit_assembly(llvm.parse_assembly(team.assembly()))
    region = code.partition("region:")[2].partition("barrier:")[0]
    assert "GOMP" not in code and "__kmpc_fork_call" in region and passing in region
