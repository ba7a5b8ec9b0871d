"""All that can be reached by repeating one step."""

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def closure(start: Iterable[T], step: Callable[[T], Iterable[T]]) -> set[T]:
    """With `start` itself. Cycles do no harm."""
    found = set(start)
    frontier = found.copy()
    while frontier := {each for item in frontier for each in step(item)} - found:
        found |= frontier
    return found
