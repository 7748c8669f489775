"""What the tests of serving run in other processes. As a script, it is a server that forks."""

import ctypes
import gc
import multiprocessing
import os
import signal
import threading
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as collectives
from torch import nn

import fxdnn

PATIENCE = 240
"""Seconds after which a child counts as hanging."""


def wide():
    """Large enough for oneDNN and the kernels to use all threads."""
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(256, 256), nn.GELU(), nn.LayerNorm(256), nn.Linear(256, 8)).eval()


def compiled_for_any_rows(model):
    return fxdnn.compile(model, (torch.randn(64, 256),), dynamic_shapes=({0: torch.export.Dim("rows")},))


def check(compiled, model, rows=64):
    x = torch.randn(rows, 256)
    with torch.no_grad():
        torch.testing.assert_close(compiled(x), model(x), rtol=1e-4, atol=1e-4)


def in_forked_child(work):
    def run():
        signal.alarm(PATIENCE)
        work()

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    child.join()
    assert child.exitcode == 0, child.exitcode


def fork():
    torch.set_num_threads(2)
    model = wide()
    compiled = compiled_for_any_rows(model)
    check(compiled, model)

    def serve():
        for rows in (64, 300, 0):
            check(compiled, model, rows)
        assert torch.get_num_threads() == 2 and len(os.listdir("/proc/self/task")) > 1

    in_forked_child(serve)
    check(compiled, model, 200)

    def serve_what_is_ready():
        check(compiled, model, 64)
        try:
            check(compiled, model, 65)
        except fxdnn.FxdnnError as error:
            print(error, flush=True)

    class Slow(nn.Module):
        def forward(self, x):
            entered.set()
            forked.wait()
            return x + 1

    entered, forked = threading.Event(), threading.Event()
    compiling = threading.Thread(target=fxdnn.compile, args=(Slow(), (torch.ones(2),)))
    compiling.start()
    entered.wait()
    try:
        in_forked_child(serve_what_is_ready)
    finally:
        forked.set()
        compiling.join()


class Sharded(nn.Module):
    """Each rank has half of the hidden units, and their outputs are summed inside the graph."""

    def __init__(self, whole, rank):
        super().__init__()
        self.up, self.down = nn.Linear(8, 8), nn.Linear(8, 4, bias=False)
        units = slice(8 * rank, 8 * rank + 8)
        self.up.load_state_dict({name: value[units] for name, value in whole[0].state_dict().items()})
        self.down.load_state_dict({"weight": whole[2].weight[:, units]})

    def forward(self, x):
        partial = self.down(self.up(x).relu())
        total = collectives.all_reduce(partial, "sum", dist.group.WORLD)
        dist.all_reduce(partial, dist.ReduceOp.MAX)
        return total.tanh(), partial + 1


def spawned_rank(rank, store, compiled, model):
    signal.alarm(PATIENCE)
    check(compiled, model, 5)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)

    def make():
        torch.manual_seed(0)
        return nn.Sequential(nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4, bias=False))

    ours, eager = (nn.parallel.DistributedDataParallel(make()) for _ in range(2))
    calls = torch.compile(ours, backend="fxdnn"), eager
    torch.manual_seed(rank + 1)
    for x in torch.randn(3, 6, 8):
        for call in calls:
            call.zero_grad()
            call(x).square().sum().backward()
            torch.optim.SGD(call.parameters(), 0.01).step()
    torch.testing.assert_close(list(ours.parameters()), list(eager.parameters()))
    assert fxdnn.last_executed_graph() is not None

    whole = make()  # The ranks now draw the same inputs.
    sharded = Sharded(whole, rank).eval()
    with torch.no_grad():
        x = torch.randn(5, 8)
        for call in (torch.compile(sharded, backend="fxdnn", fullgraph=True), fxdnn.compile(sharded, (x,))):
            for x in torch.randn(2, 5, 8):
                results = call(x)
                assert "c10d" in str(fxdnn.last_executed_graph())
                torch.testing.assert_close(results, sharded(x))
                torch.testing.assert_close(results[0], whole(x).tanh())
    dist.destroy_process_group()


def resident_megabytes():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def growth(work, times):
    """The MB that the process gains by so many runs, after a tenth as many to warm up."""
    for index in range(max(times // 10, 2)):
        work(index)
    before = resident_megabytes()
    for index in range(times):
        work(index)
    return resident_megabytes() - before


def growth_by_calls(calls):
    """More shapes than plans are kept, so that plans come and go too."""
    model = nn.Sequential(nn.Linear(8, 8), nn.GELU(), nn.LayerNorm(8)).eval()
    compiled = fxdnn.compile(model, (torch.randn(4, 8),), dynamic_shapes=({0: torch.export.Dim("rows")},))
    inputs = [torch.randn(rows, 8) for rows in range(1, 81)]
    for x in inputs:
        compiled(x)
    return growth(lambda index: compiled(inputs[index // 20 % len(inputs)]), calls)


def growth_by_compiling(rounds):
    """Each round has 8 MB of weights, and as much again packed."""

    def work(index):
        model, x = nn.Sequential(nn.Linear(1024, 2048), nn.GELU(), nn.LayerNorm(2048)).eval(), torch.randn(4, 1024)
        fxdnn.compile(model, (x,))(x)

    return growth(work, rounds)


if __name__ == "__main__":
    fork()
