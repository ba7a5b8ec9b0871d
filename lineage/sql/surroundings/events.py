"""What a write does to its table, in the terms that triggers and foreign keys react to."""

import re
from collections.abc import Iterable, Sequence

from sqlglot import exp

from lineage.sql.outline import Purpose
from lineage.sql.script.plans import Plan

INSERT, UPDATE, DELETE, TRUNCATE = "insert", "update", "delete", "truncate"
"""UPDATE may set any column. `update_of` tells which."""
CASCADE = "truncate cascade"
ASSIGN = "assign"
"""A trigger sets a field of the row that is being written."""

SPREAD = ".*"
"""Among the columns that a trigger reads: it takes them all, by position."""

_WRITES = (Purpose.INSERT, Purpose.MODIFY, Purpose.LOAD, Purpose.OPAQUE)
_EVENTS = {
    INSERT: re.compile(r"\b(?:INSERT|COPY|LOAD)\b|\b(?:REPLACE|UPSERT)\b(?!\s*\()", re.I),
    UPDATE: re.compile(r"\b(?:UPDATE|UPSERT)\b", re.I),
    # MySQL's REPLACE deletes the row that it meets.
    DELETE: re.compile(r"\b(?:DELETE|TRUNCATE|OVERWRITE)\b|\bREPLACE\b(?!\s*\()", re.I),
}
_UPDATE_OF = re.compile(r"\bupdate of ((?:\S+ , )*\S+)")
_ALIAS = re.compile(
    r"(?:^|(?<= ))(new|old) (?:table |row )?(?:as )?(\w+)(?= (?:new|old|parent|for|when|execute|begin)\b)"
)
_SETS_A_FIELD = re.compile(r"\bnew \. \S+ :=|(?:\b(?:begin|then|else)) new \. \S+ =")
_OF_A_ROW = re.compile(r"\b(?:new|old) \. (\S+)")


def update_of(column: str) -> str:
    return " ".join((UPDATE, column.strip('"').lower()))


def is_met(awaited: str, event: str) -> bool:
    return awaited == event or (UPDATE in (awaited, event) and awaited.startswith(UPDATE) and event.startswith(UPDATE))


def events_in(statements: Iterable[str]) -> set[str]:
    text = "\n".join(statements)
    return {event for event, pattern in _EVENTS.items() if pattern.search(text)}


def of_write(plan: Plan, words: Sequence[str]) -> tuple[str, ...]:
    node = plan.node
    if plan.purpose not in _WRITES or words[:1] in (["create"], ["alter"]):
        return ()
    if isinstance(node, exp.Delete):
        return (DELETE,)
    if isinstance(node, exp.Update) and UPDATE not in words:
        return (ASSIGN,)
    unquoted = " ".join(word for word in words if word[:1] != "'")
    found = {UPDATE} if isinstance(node, exp.Update) else events_in([unquoted])
    setting = node.find_all(exp.Update, exp.OnConflict) if node else ()
    columns = [each.this for clause in setting for each in clause.expressions]
    if columns and all(isinstance(each, exp.Column) for each in columns):
        found = found - {UPDATE} | {update_of(each.name) for each in columns}
    return tuple(sorted(found))


def of_emptying(words: Sequence[str]) -> tuple[str, ...]:
    if words[0] != TRUNCATE:
        return (DELETE,)
    return (TRUNCATE, CASCADE) if "cascade" in words else (TRUNCATE,)


def of_trigger(header: Sequence[str]) -> list[str]:
    """The events that it awaits."""
    columns = [each for found in _UPDATE_OF.findall(" ".join(header)) for each in found.split(" , ")]
    named = [each for each in (INSERT, UPDATE, DELETE, TRUNCATE) if each in header]
    return [*(each for each in named if each != UPDATE or not columns), *map(update_of, columns)]


def tested_by(header: Sequence[str]) -> tuple[str, ...]:
    """The columns in a trigger's WHEN. A `*` stands for the whole row, which is not followed under another name."""
    if any(alias != row for row, alias in _ALIAS.findall(" ".join(header).partition(" referencing ")[2])):
        return ("*",)
    return tuple(each for each in read_of_its_row(" ".join(header).partition(" when (")[2]) if each != SPREAD)


def read_of_its_row(code: str) -> tuple[str, ...]:
    code = _SETS_A_FIELD.sub(" ", code)
    named = [each.strip('"').lower() for each in _OF_A_ROW.findall(code)]
    whole = [SPREAD] if "*" in named else ["*"] if re.search(r"(?<!\breturn )\b(?:new|old) (?!\.)", code) else []
    return tuple(dict.fromkeys((*named, *whole)))


def alters_its_row(code: str) -> bool:
    """A BEFORE trigger's function may set a field, or returns NULL and so keeps the row from being written."""
    return bool(re.search(r" return null| into (?:strict )?new\b| new (?:\. \S+ )?:?=", code))
