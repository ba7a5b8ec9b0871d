"""How a scenario fails, and how it waits."""

import time
from collections.abc import Callable
from typing import TypeVar

_Found = TypeVar("_Found")
PATIENCE_SECONDS = 180


class Violation(Exception):
    """A promise was broken, or the fault missed the work and so showed nothing."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Violation(otherwise)


def same(found: object, expected: object, what: str) -> None:
    require(found == expected, f"{what}: expected {expected!r}, found {found!r}")


def until(condition: Callable[[], _Found | None], what: str, seconds: float = PATIENCE_SECONDS) -> _Found:
    end = time.monotonic() + seconds
    while not (found := condition()):
        require(time.monotonic() < end, f"waited {seconds:.0f} s in vain for {what}")
        time.sleep(0.1)
    return found
