"""Two-layer GRU, LSTM and RNN: fxdnn against eager and ONNX Runtime, interleaved, each checked against eager.

python benchmarks/recurrent.py [CELL ...] [--batch 1 16] [--width 256] [--length 64] [--against openvino,fxdnn-onednn]
"""

import argparse
from dataclasses import asdict
from functools import partial

import torch
from contenders import CONTENDERS, fxdnn_compile, onnxruntime
from timing import Timing, interleaved, machine, print_table, record, relative_error
from torch import nn

CELLS = {"gru": nn.GRU, "lstm": nn.LSTM, "rnn": nn.RNN}
MAX_ERROR = 1e-4
KNOWN = CONTENDERS | {
    # PyTorch's exporter unrolls a plain RNN, and its older one does not. Each is the faster at some batch.
    "onnxruntime-torchscript": partial(onnxruntime, dynamo=False),
    # An LSTM then runs on oneDNN's primitive.
    "fxdnn-onednn": partial(fxdnn_compile, disable=["split-lstm"]),
}


class Steps(nn.Module):
    def __init__(self, layers: nn.RNNBase) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.layers(x)[0]


def measure(model: nn.Module, x: torch.Tensor, contenders: list[str], rounds: int) -> dict[str, Timing]:
    calls, expected = {name: KNOWN[name](model, x) for name in contenders}, model(x)
    for name, call in calls.items():
        if not (error := relative_error(call(), expected)) <= MAX_ERROR:
            raise SystemExit(f"{name} is off by {error:.1e} on {model.layers}")
    return interleaved(calls, rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cells", nargs="*", default=list(CELLS), help=f"any of {', '.join(CELLS)}")
    parser.add_argument("--batch", type=int, nargs="+", default=[1, 16])
    parser.add_argument("--width", type=int, default=256)
    parser.add_argument("--length", type=int, default=64)
    parser.add_argument("--bidirectional", action="store_true")
    parser.add_argument("--against", default="onnxruntime,onnxruntime-torchscript", help="besides eager")
    parser.add_argument("--rounds", type=int, default=15)
    args = parser.parse_args()
    contenders = list(dict.fromkeys(["eager", "fxdnn", *filter(None, args.against.split(","))]))
    for unknown in (set(args.cells) - CELLS.keys()) | (set(contenders) - KNOWN.keys()):
        parser.error(f"unknown cell or contender '{unknown}'")
    torch.manual_seed(0)
    results = {}
    for cell in args.cells:
        model = Steps(CELLS[cell](args.width, args.width, 2, batch_first=True, bidirectional=args.bidirectional)).eval()
        for batch in args.batch:
            with torch.no_grad():
                x = torch.randn(batch, args.length, args.width)
                results[f"{cell.upper()}, batch {batch}"] = measure(model, x, contenders, args.rounds)
    cases = {name: {c: asdict(timing) for c, timing in row.items()} for name, row in results.items()}
    record("recurrent", {"width": args.width, "length": args.length, "cases": cases})
    print(f"{machine()}\n\n{args.length} steps of width {args.width}, and in brackets the time over fxdnn's:")
    rows = [[name, *(timing.over(row["fxdnn"].median) for timing in row.values())] for name, row in results.items()]
    print_table(["two layers", *contenders], rows)


if __name__ == "__main__":
    main()
