"""Foreign keys, read back from the notes on a table's constraints."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_REFERENCE = re.compile(r"references (?:\S+ \. )*\"?([^\s\"]+)(.*)")
_NAMES = re.compile(r"references ((?:\S+ \. )*\S+)( \( ([^)]*) \))?")
_IN_WORDS = re.compile(
    r"(?:foreign key \( ([^)]*) \)"
    r"|(?:[(,]|\badd(?: column)?) (?!constraint |foreign )(\S+) (?:(?!foreign key)[^,()]|\([^()]*\))*?)"
    r" ?(references (?:\S+ \. )*\S+(?: \( [^)]* \))?[^,()]*)"
)
_ACTION = re.compile(r"on (?:delete|update) (?:cascade|set \w+)")


class ForeignKey(NamedTuple):
    parent: str
    """Without its schema."""
    actions: frozenset[str]
    """Those that alter the referring rows."""


def referred_to(constraint: str) -> tuple[str, list[str]]:
    """The parent's name as far as it is given, and those of its columns that are named."""
    name, _, columns = _NAMES.findall(constraint.replace('"', "").lower())[0]
    return name.replace(" . ", "."), columns.split(" , ") if columns else []


def foreign_keys(constraints: Iterable[str]) -> set[ForeignKey]:
    found = filter(None, map(_REFERENCE.match, constraints))
    return {ForeignKey(each[1].lower(), frozenset(_ACTION.findall(each[2]))) for each in found}


def in_words(definition: str) -> Iterator[tuple[str, str]]:
    """Each referring column of a CREATE or ALTER TABLE, with its key as a constraint's note would have it."""
    for listed, own, key in _IN_WORDS.findall(definition) if " references " in definition else ():
        yield from ((column, key.strip()) for column in (listed or own).split(" , "))
