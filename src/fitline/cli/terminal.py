"""A progress bar on standard error, for long work on a terminal only."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from fitline.base import progress

PATIENCE = 0.7  # seconds of work before a bar appears


class _Bar:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._display: Any = None
        self._task: Any = None

    def __call__(self, what: str, done: int, total: int | None) -> None:
        if self._display is None:
            if time.monotonic() - self._start < PATIENCE:
                return
            self._open()
        total = None if total is None else max(total, done + 1)
        self._display.update(
            self._task, description=f"{done:,} {what}", completed=done, total=total
        )

    def _open(self) -> None:
        columns = BarColumn(), TextColumn("{task.description}"), TimeElapsedColumn()
        self._display = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._task = self._display.add_task("", total=None)
        self._display.start()

    def close(self) -> None:
        if self._display is not None:
            self._display.stop()
        self._start, self._display = float("inf"), None


@contextlib.contextmanager
def progress_bar() -> Iterator[None]:
    token = progress.listener.set(_Bar() if sys.stderr.isatty() else None)
    try:
        yield
    finally:
        end_progress()
        progress.listener.reset(token)


def end_progress() -> None:
    """Take the bar away for good, before anything else is printed."""
    if isinstance(bar := progress.listener.get(), _Bar):
        bar.close()
