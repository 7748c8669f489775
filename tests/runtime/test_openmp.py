"""Results under OpenMP's settings, and with another runtime preloaded."""

import ctypes
import ctypes.util
import os
import subprocess
import sys

import openmp_programs as programs
import pytest
import torch
from openmp_programs import omp

pytestmark = pytest.mark.skipif(not hasattr(omp, "GOMP_parallel"), reason="PyTorch has no GNU OpenMP interface")


def run(*names, **environment):
    command = [sys.executable, programs.__file__, *names]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def many_threads():
    """More than there are cores, so that a dynamic team is always smaller. The model is warm at that number."""
    threads, dynamic, levels = programs.settings()
    torch.set_num_threads(max(os.cpu_count() + 1, 8))
    programs.agrees()
    yield
    torch.set_num_threads(threads)
    omp.omp_set_dynamic(dynamic)
    omp.omp_set_max_active_levels(levels)


def test_thread_limit_leaves_results_unwritten():
    run("agrees_in_any_thread", OMP_THREAD_LIMIT="3", OMP_NUM_THREADS="4,2", OMP_DYNAMIC="true")


@pytest.mark.slow
@pytest.mark.parametrize(
    "setting", ["OMP_THREAD_LIMIT=1", "OMP_DYNAMIC=true", "OMP_MAX_ACTIVE_LEVELS=0", "OMP_NUM_THREADS=2,4"]
)
def test_each_setting_alone(setting):
    run("agrees_in_any_thread", **dict([setting.split("=")]))


def test_settings_that_another_library_changes_between_calls(many_threads):
    omp.omp_set_dynamic(1)
    programs.agrees()
    omp.omp_set_dynamic(0)
    omp.omp_set_max_active_levels(0)
    programs.agrees()


def test_a_call_from_inside_a_parallel_region(many_threads):
    outcomes = []

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p)
    def work(_):
        if omp.omp_get_thread_num() == 0:
            programs.agrees()
            outcomes.append(omp.omp_in_parallel())

    omp.GOMP_parallel(work, None, 2, 0)
    assert outcomes == [1]


@pytest.fixture(
    scope="module",
    params=[pytest.param("llvm", marks=pytest.mark.slow), pytest.param("intel", marks=pytest.mark.download)],
)
def other_runtime(request, tmp_path_factory):
    if request.param == "llvm":
        return ctypes.util.find_library("omp") or pytest.skip("LLVM's libomp is not installed")
    prefix = tmp_path_factory.mktemp("intel")
    install = ["install", "--no-deps", "--ignore-installed", "--prefix", prefix, "intel-openmp"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return str(prefix / "lib" / "libiomp5.so")


def test_a_preloaded_runtime_obeys_set_num_threads_and_forks(other_runtime):
    run("obeys_set_num_threads", "forks", "recurs_through_kmpc", LD_PRELOAD=other_runtime)


@pytest.mark.parametrize("setting", ["OMP_THREAD_LIMIT=3", "KMP_LIBRARY=serial", "KMP_DEVICE_THREAD_LIMIT=3"])
def test_a_preloaded_runtime_that_grants_fewer_threads(other_runtime, setting):
    run("agrees_in_any_thread", LD_PRELOAD=other_runtime, **dict([setting.split("=")]))
