"""A large walk makes millions of small objects that stay in use, and searching them for cycles finds nothing."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    """Of threads that overlap, the one that paused it resumes it, so a busy server is never left without."""
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
