"""Progress bars on standard error, for the loops that can take more than a moment."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar, cast

T = TypeVar("T")

#: The seconds that a loop runs before its bar appears.
DELAY = 1.0
_WANTED = ContextVar("progress", default=False)


@contextmanager
def showing(wanted: bool) -> Iterator[None]:
    """Show progress in here if it is `wanted`, or already was."""
    token = _WANTED.set(wanted or _WANTED.get())
    try:
        yield
    finally:
        _WANTED.reset(token)


def shown(items: Collection[T], title: str) -> Iterable[T]:
    if not _WANTED.get():
        return items
    from tqdm import tqdm

    return cast(Iterable[T], tqdm(items, title, leave=False, delay=DELAY, unit=" steps"))
