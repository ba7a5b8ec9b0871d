"""Follows a log's temporary tables, so that each statement comes with those that filled the ones it reads."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from lineage.observed.facts import LONGEST_SCRATCH_LIFE
from lineage.readers.querylog.entries import Entry
from lineage.readers.querylog.scrubbing import Scrubbed
from lineage.sql.outline import Gist, Parts, Purpose

_MOST_IN_A_PRELUDE = 200
_DEEPEST_UNORDERED_CHAIN = 6
_Table = tuple[str, Parts]
"""A temporary table is its session's own. Any other has no session."""


class Logged(NamedTuple):
    entry: Entry
    text: Scrubbed
    gists: tuple[Gist, ...]
    """With each name as full as the log can make it."""


class Replayed(NamedTuple):
    logged: Logged
    prelude: tuple[Logged, ...]
    passing: frozenset[Parts]
    """The temporary tables that it or its prelude names."""
    spilled: frozenset[Parts]
    """What was read by statements for which the prelude had no room."""


class _Filled(NamedTuple):
    steps: dict[Scrubbed, Logged]
    passing: frozenset[Parts]
    spilled: frozenset[Parts]


def replayed(log: Sequence[Logged]) -> Iterator[Replayed]:
    """The log is in the order that it ran, unless it holds running totals, which have none."""
    is_ordered = all(each.entry.calls is None for each in log)
    replay = _Replay(_scratch_tables(log) if is_ordered else _swapped_tables(log), is_ordered)
    if not is_ordered:
        # Creations go first, and each pass follows one more link of a chain.
        fillers = sorted(log, key=lambda each: not any(gist.type for gist in each.gists))
        replay.step_through(
            [each for each in fillers if any(gist.target for gist in each.gists)] * _DEEPEST_UNORDERED_CHAIN
        )
    yield from map(replay.step, log)


class _Replay:
    def __init__(self, scratch: set[Parts], is_ordered: bool) -> None:
        self.scratch, self.is_ordered = scratch, is_ordered
        self.filled: dict[_Table, _Filled] = {}

    def step_through(self, log: Sequence[Logged]) -> None:
        for each in log:
            self.step(each)

    def step(self, logged: Logged) -> Replayed:
        session = logged.entry.session or logged.entry.user
        prelude: dict[Scrubbed, Logged] = {}
        passing, spilled = set[Parts](), set[Parts]()
        for gist in logged.gists:
            is_temporary = gist.type == "temporary" or bool(gist.target and gist.target[-1].startswith("#"))
            for parts in (*gist.sources, *([gist.target] if gist.target and not gist.type else ())):
                if table := self._in_being(session, parts):
                    prelude |= self.filled[table].steps
                    passing |= self.filled[table].passing
                    spilled |= self.filled[table].spilled
            if not gist.target:
                continue
            table = self._in_being(session, gist.target)
            if gist.purpose == Purpose.DROP:
                passing |= {gist.target} & self.scratch
                if table and self.is_ordered:
                    del self.filled[table]
            elif (gist.type and (is_temporary or gist.target in self.scratch)) or (table and not gist.type):
                table = table if table and not gist.type else (session if is_temporary else "", gist.target)
                passing.add(gist.target)
                earlier = {} if self.is_ordered or table not in self.filled else self.filled[table].steps
                steps = list((prelude | {logged.text: logged} | earlier).items())
                beyond = (
                    parts for _, step in steps[_MOST_IN_A_PRELUDE:] for its in step.gists for parts in its.sources
                )
                self.filled[table] = _Filled(
                    dict(steps[:_MOST_IN_A_PRELUDE]), frozenset(passing), frozenset((*spilled, *beyond))
                )
        prelude.pop(logged.text, None)
        return Replayed(logged, tuple(prelude.values()), frozenset(passing), frozenset(spilled))

    def _in_being(self, session: str, parts: Parts) -> _Table | None:
        return next((table for table in ((session, parts), ("", parts)) if table in self.filled), None)


def _scratch_tables(log: Sequence[Logged]) -> set[Parts]:
    """Those that the log creates, and each time drops or renames within a day."""
    born: dict[Parts, datetime | None] = {}
    died, lasting = set(), set()
    for entry, _, gists in log:
        for gist in gists:
            if gist.target and gist.purpose == Purpose.DROP and gist.target in born:
                since = born.pop(gist.target)
                died.add(gist.target)
                if since and entry.at and entry.at - since > LONGEST_SCRATCH_LIFE:
                    lasting.add(gist.target)
            elif gist.target and gist.type in ("table", "view"):
                born.setdefault(gist.target, entry.at)
    return died - lasting - born.keys()


def _swapped_tables(log: Sequence[Logged]) -> set[Parts]:
    """Without an order, a drop may as well come first. Only a build that is renamed into place can be told."""
    tables: dict[Purpose | None, set[Parts]] = defaultdict(set)
    for gist in (gist for each in log for gist in each.gists if gist.target):
        assert gist.target
        tables[gist.purpose].add(gist.target)
        tables[None].update(gist.sources if gist.purpose == Purpose.RENAME else ())
    built, renamed_away = tables[Purpose.BUILD] | tables[Purpose.DEFINE], tables[None]
    backups = (tables[Purpose.RENAME] & tables[Purpose.DROP]) - renamed_away
    return (built & renamed_away) - tables[Purpose.RENAME] | backups
