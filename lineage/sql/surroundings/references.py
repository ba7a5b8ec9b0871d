"""Foreign keys, read back from the notes on a table's constraints."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_REFERENCE = re.compile(r"references (?:\S+ \. )*\"?([^\s\"]+)(.*)")
_ACTION = re.compile(r"on (?:delete|update) (?:cascade|set \w+)")


class ForeignKey(NamedTuple):
    parent: str
    """Without its schema."""
    actions: frozenset[str]
    """Those that alter the referring rows."""


def foreign_keys(constraints: Iterable[str]) -> set[ForeignKey]:
    found = filter(None, map(_REFERENCE.match, constraints))
    return {ForeignKey(each[1].lower(), frozenset(_ACTION.findall(each[2]))) for each in found}
