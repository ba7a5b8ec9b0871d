"""How DDL ties its table to others, and to the writes that come before and after it."""

import re
from collections.abc import Iterator, Sequence

from sqlglot import exp

from lineage.sql.dialects import Dialect
from lineage.sql.outline import Purpose, Reference
from lineage.sql.script.plans import Plan
from lineage.sql.script.skimming import name_parts
from lineage.sql.surroundings.entries import Entry
from lineage.sql.surroundings.notes import (
    ALTER,
    ATTACHES,
    INHERITS,
    PARTITION_OF,
    REACTION,
    REFILL,
    Note,
    Topic,
    fingerprint,
)
from lineage.sql.surroundings.references import foreign_keys, in_words
from lineage.sql.surroundings.verbs import spelt_as_a_name

_NAME = r'(?:(?:"[^"]*"|\S+) \. )*(?:"[^"]*"|\S+)'
_KINSHIPS = {
    INHERITS: re.compile(rf"(?:\binherits \(|(?<! no) inherit) ({_NAME}(?: , {_NAME})*)"),
    PARTITION_OF: re.compile(rf" partition of ({_NAME})"),
    ATTACHES: re.compile(rf" attach partition ({_NAME}) (?:for|default)"),
}
_TABLE = re.compile(rf"\w+ (?:\w+ ){{0,2}}?table (?:if (?:not )?exists )?(?:only )?({_NAME})")
_BEARS_ON_WRITES = (Topic.DEFAULT, Topic.COLLATION, Topic.OPTION)


def of_definition(entry: Entry, plan: Plan, said: Sequence[Note], routine: str, dialect: Dialect) -> Iterator[Note]:
    """`said` are its other notes."""
    if entry.words[:1] not in (["create"], ["alter"]):
        return
    for kind, pattern in _KINSHIPS.items() if plan.purpose != Purpose.DEFINE else ():
        for name in (each for found in pattern.findall(entry.text) for each in found.split(" , ")):
            if parts := name_parts(spelt_as_a_name(name), dialect):
                yield Note(Topic.KINSHIP, kind, table=Reference(parts, plan.search_path))
    if plan.purpose == Purpose.ALTER and (verb := _verb(plan, said, dialect)):
        yield Note(Topic.ALTERING, f"{verb} {fingerprint(entry.text)}", name=routine)


def unparsed_keys(entry: Entry, dialect: Dialect) -> Iterator[Note]:
    """Exports write forms that the parser does not know, such as Oracle's ENABLE and T-SQL's WITH NOCHECK."""
    if entry.words[:1] not in (["create"], ["alter"]) or "references" not in entry.words:
        return
    if (table := _TABLE.match(entry.text)) and not any(_has_keys(each.tree) for each in entry.statements):
        parts = name_parts(spelt_as_a_name(table[1]), dialect)
        for column, key in in_words(entry.text) if parts else ():
            name = dialect.fold(column.strip('"'), quoted=column.startswith('"'))
            yield Note(Topic.REFERRING, key, table=Reference(parts), column=name)


def _has_keys(tree: exp.Expr | None) -> bool:
    return bool(tree and tree.find(exp.Reference))


def _verb(plan: Plan, said: Sequence[Note], dialect: Dialect) -> str:
    """A new column gets its default in the rows that are there as in those to come, so its place does not matter."""
    tree = plan.statement.tree
    added = {dialect.identifier(each.this) for each in tree.find_all(exp.ColumnDef)} if tree else set()
    if any(each.topic == Topic.REFILLING and each.text.startswith("using") for each in said):
        return REFILL
    if any(each.topic in _BEARS_ON_WRITES and (each.column not in added or "modify" in each.text) for each in said):
        return ALTER
    # A type may round what is written, and a dropped column may come back empty.
    if any(new is None or (kind and name not in added) for name, new, kind in plan.definition.edits):
        return ALTER
    keys = foreign_keys(each.text for each in said if each.topic == Topic.CONSTRAINT)
    is_reaction = any(each.actions for each in keys) or any(each.topic == Topic.WAIVER for each in said)
    return REACTION if is_reaction else ""
