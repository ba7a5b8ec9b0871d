"""What a logged statement says of the tables themselves."""

from collections.abc import Iterator
from typing import Any

from lineage.identity.grouping import Tie
from lineage.observed.facts import READ, WRITTEN, Fact
from lineage.readers.querylog.replaying import Replayed
from lineage.sql.outline import Gist, Parts, Purpose

_Said = tuple[Parts, Fact, Any]


def facts_in(each: Replayed, namespace: str) -> Iterator[list[_Said]]:
    """Statement by statement, as their order decides whether a table is there."""
    for gist in each.logged.gists:
        said = _of(gist, each, namespace)
        yield [(parts, fact, value) for parts, fact, value in said if parts not in each.passing]


def _of(gist: Gist, each: Replayed, namespace: str) -> Iterator[_Said]:
    if gist.purpose != Purpose.RENAME:
        yield from ((parts, Fact.ALIVE, READ) for parts in gist.sources)
    if not gist.target:
        return
    if gist.purpose != Purpose.DROP:
        yield gist.target, Fact.ALIVE, WRITTEN
    # Without times, a drop may as well have come first.
    elif each.logged.entry.at:
        yield gist.target, Fact.GONE, None
    if gist.purpose == Purpose.RENAME:
        for old in (parts for parts in gist.sources if parts not in each.passing):
            yield old, Fact.NAMED, None
            yield gist.target, Fact.LINK, [namespace, ".".join(old), Tie.RENAMED.value]
    elif gist.purpose == Purpose.DEFINE:
        yield gist.target, Fact.SCHEMA, [[edit.name, edit.type, ""] for edit in gist.definition.edits]
    elif gist.purpose == Purpose.ALTER:
        yield gist.target, Fact.SCHEMA, None
