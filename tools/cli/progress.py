"""Progress on standard error, which is shown only on a terminal."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from tqdm import tqdm

progress_bar = partial(tqdm, leave=False, disable=None)


@contextmanager
def stage(doing: str) -> Iterator[None]:
    """Shows what the command is doing, and for how long, where there are no steps to count."""
    done = threading.Event()

    def tick() -> None:
        while not done.wait(1):
            bar.refresh()

    with progress_bar(desc=doing, bar_format="{desc} {elapsed}") as bar:
        (clock := threading.Thread(target=tick, daemon=True)).start()
        try:
            yield
        finally:
            done.set()
            clock.join()
