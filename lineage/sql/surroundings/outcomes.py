"""FOUND, @@ROWCOUNT and their like tell how an earlier statement went, and so depend on all of it."""

import re
from collections.abc import Iterator, Sequence

from lineage.sql.surroundings.entries import Entry

_OF_THE_LAST = re.compile(
    r"@ ?@ ?row_?count\b|\bsql % (?:rowcount|found|notfound)\b|\bsql(?:rowcount|found|notfound)\b"
    r"|\b(?:row_count|found_rows|rowcount_big) \(|^get .*\brow_count\b"
)
# In a query, it is more likely a column.
_FOUND = re.compile(r"(?<!\. )\bfound\b")
_OF_ANY_FETCH = frozenset(("no_data_found", "too_many_rows"))
_RUNS_SQL = ("select", "with", "insert", "update", "delete", "merge", "perform", "execute", "call", "replace")


def reported_on(entries: Sequence[Entry]) -> dict[Entry, list[Entry]]:
    """For each of a routine's entries that asks: the statements that it may ask about."""
    found = {}
    for at, entry in enumerate(entries):
        is_sql = entry.words[:1] and entry.words[0] in _RUNS_SQL
        if _OF_THE_LAST.search(entry.text) or (entry.statements and not is_sql and _FOUND.search(entry.text)):
            found[entry] = list(_last_before(entries, at))
        elif entry.words == ["exception"] and any(_OF_ANY_FETCH.intersection(each.words) for each in entries[at:]):
            found[entry] = [each for each in entries[:at] if each.words[:1] == ["select"] and "into" in each.words]
    return {entry: its for entry, its in found.items() if its}


def _last_before(entries: Sequence[Entry], at: int) -> Iterator[Entry]:
    """One in a branch of its own may not have run, so those before it count too."""
    # In T-SQL even a PRINT sets the count.
    is_reset_by_any = "@" in entries[at].text
    # A test has no guards, but the statement that it leads to has all of its.
    guarded = (entries[later] for later in range(at, len(entries)) if entries[later].guards)
    around = set(next(guarded, entries[at]).guards if entries[at].is_test else entries[at].guards)
    for earlier in (entries[each] for each in reversed(range(at))):
        is_sql = bool(earlier.words) and earlier.words[0] in _RUNS_SQL
        if earlier.statements and not earlier.is_test and (is_sql or is_reset_by_any):
            yield earlier
            if is_sql and around.issuperset(earlier.guards):
                return


def is_plain_insert(entry: Entry) -> bool:
    """Its count depends on which rows it takes, and not on their values."""
    return entry.words[:1] == ["insert"] and not {"conflict", "duplicate", "ignore"}.intersection(entry.words)


def counting(entry: Entry) -> str:
    """As much of it as tells it from the other statements whose count may be meant."""
    if not (is_plain_insert(entry) and "from" in entry.words):
        return entry.text
    return "insert … from " + entry.text.partition(" from ")[2].partition(" option (")[0]
