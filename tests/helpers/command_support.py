"""Runs the commands in this process, which spares each test the import of torch."""

import io
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

from fxdnn.tools.cli import main as cli
from fxdnn.tools.opt import main as opt


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def _command(main):
    def run(*argv):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            status = main([str(word) for word in argv])
        return Outcome(status, out.getvalue(), err.getvalue())

    return run


fxdnn, fxdnn_opt = _command(cli.main), _command(opt.main)


def output(outcome):
    assert outcome.status == 0, outcome.err
    return outcome.out


def failure(outcome):
    assert outcome.status == 1, outcome.out
    assert "Traceback" not in outcome.err
    return outcome.err


def written(folder, text, name="input.mlir"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path
