"""Suggests, by name alone, which target column each source column feeds."""

import re
from collections.abc import Callable, Sequence

from curation.edges.ends import lookalikes

_MOST_COMPARISONS = 40_000


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda name: "".join(_words(name)) or name,
    lambda name: "".join(sorted(_words(name))) or name,
)


def suggestions(sources: Sequence[str], targets: Sequence[str]) -> dict[str, str]:
    """Closer matches are made first, and each target is suggested once."""
    found: dict[str, str] = {}
    for spelling in _SPELLINGS:
        taken = set(found.values())
        free = {spelling(name): name for name in targets if name not in taken}
        for source in sources:
            if source not in found and spelling(source) in free:
                found[source] = free.pop(spelling(source))
    left = set(targets) - set(found.values())
    for source in sources if len(sources) * len(left) <= _MOST_COMPARISONS else ():
        if source not in found and (near := lookalikes(source, left)):
            found[source] = near[0]
            left.remove(near[0])
    return found
