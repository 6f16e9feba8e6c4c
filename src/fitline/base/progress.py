"""Tell whoever is listening how far long work has come. By default nobody is."""

from collections.abc import Callable
from contextvars import ContextVar

Listener = Callable[[str, int, int | None], None]  # what is counted, how many, and of how many
listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def report(what: str, done: int, total: int | None) -> None:
    if (listen := listener.get()) is not None:
        listen(what, done, total)
