"""Turns at SQLite for one process's threads. Left to itself, SQLite makes each that waits sleep far too long."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import OperationalError, connection

_turn = threading.RLock()


@contextmanager
def turn(patience: float = -1) -> Iterator[None]:
    """Take it before a transaction, never inside one. On PostgreSQL nobody waits."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    if not _turn.acquire(timeout=patience):
        raise OperationalError("The database is busy.")
    try:
        yield
    finally:
        _turn.release()
