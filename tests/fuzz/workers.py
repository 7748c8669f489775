"""A process that runs the checks, so that a crash or a hang is one more outcome."""

import gc
import importlib
import logging
import multiprocessing
import signal
import time

SECONDS = 600
_CALLS_FOR_EACH_PROCESS = 2000


def _serve(connection):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.disable(logging.ERROR)
    gc.freeze()
    gc.set_threshold(50_000)
    while True:
        try:
            function, args = connection.recv()
        except EOFError:
            return
        module, _, name = function.rpartition(".")
        start = time.process_time()
        connection.send((getattr(importlib.import_module(module), name)(*args), time.process_time() - start))


class Died(Exception):
    pass


class Worker:
    def __init__(self, preload=()):
        # A fork of a process that has the modules, but has started no threads, is ready at once.
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(list(preload))
        self._process, self._calls, self.seconds = None, 0, 0.0

    def __call__(self, function, *args):
        """The result of the function with this dotted name."""
        if self._process is None:
            self._connection, theirs = self._context.Pipe()
            self._process = self._context.Process(target=_serve, args=(theirs,), daemon=True)
            self._process.start()
            theirs.close()
        try:
            self._connection.send((function, args))
            if not self._connection.poll(SECONDS):
                self.close()
                raise Died(f"no answer in {SECONDS} s")
            result, seconds = self._connection.recv()
        except (EOFError, ConnectionError):
            code = self.close()
            raise Died(signal.Signals(-code).name if code < 0 else f"exit status {code}") from None
        self._calls, self.seconds = self._calls + 1, self.seconds + seconds
        if self._calls % _CALLS_FOR_EACH_PROCESS == 0:
            self.close()
        return result

    def close(self):
        process, self._process = self._process, None
        if process is not None:
            self._connection.close()
            process.join(10)
            process.kill()
            process.join()
            return process.exitcode
