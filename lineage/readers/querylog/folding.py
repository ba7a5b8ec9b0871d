"""A query log to tidings for the store: a job for each fingerprint, and a run for each time that it ran."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cache
from typing import Any

from sqlglot import exp

from lineage.moments import sortable
from lineage.observed.facts import Fact, hear
from lineage.observed.tidings import TOTAL, Run, RunKey, Said, Tidings
from lineage.readers.openlineage.events import LONGEST_NAME
from lineage.readers.openlineage.stories import digest
from lineage.readers.querylog.entries import Entry
from lineage.readers.querylog.naming import in_full, is_data
from lineage.readers.querylog.replaying import Logged, Replayed, replayed
from lineage.readers.querylog.scrubbing import Scrubbed, scrubbed
from lineage.sql.dialects import Dialect
from lineage.sql.jobs import GistJob, Text
from lineage.sql.outline import Gist, Parts, Purpose
from lineage.sql.script.skimming import visible_sources, visible_target
from lineage.sql.workshop import Stopped, Workshop
from lineage.vocabulary import RunState

_NO_LINEAGE = (Purpose.DROP, Purpose.DEFINE, Purpose.ALTER, Purpose.CALL, Purpose.ASSIGN)
_VERBS = {Purpose.INSERT: "fills", Purpose.MODIFY: "modifies", Purpose.LOAD: "loads"}


class Folder:
    def __init__(self, project: str, namespace: str, dialect: Dialect, now: datetime) -> None:
        self.project, self.namespace, self.dialect, self.now = project, namespace, dialect, now
        self.tidings = Tidings()
        self.counts = Counter[str]()
        self._jobs: dict[object, tuple[str, Said, str] | None] = {}

    def fold(self, entries: Sequence[Entry], content: bytes, progress: Callable[[int, int], None]) -> None:
        log, file = self._logged(entries, progress), hashlib.blake2b(content, digest_size=8).hexdigest()
        if all(each.entry.at for each in log):
            log.sort(key=lambda each: each.entry.at or self.now)
        repeats = Counter[object]()
        for each in replayed(log):
            entry = each.logged.entry
            at = min(entry.at or self.now, self.now)
            self.tidings.hear_from(self.project, at)
            self._hear_of_tables(each, sortable(at))
            self.counts["unread"] += any(gist.purpose == Purpose.OPAQUE for gist in each.logged.gists)
            if (job := self._job(each)) is None:
                continue
            name, said, code = job
            run = Run(RunState.COMPLETE, at, at, True, said, code, user=entry.user)
            if entry.at and entry.calls is None:
                same = name, entry.at, entry.user
                repeats[same] += 1
                self.tidings.runs[
                    RunKey(
                        self.project, name, entry.id or digest([name, sortable(entry.at), entry.user, repeats[same]])
                    )
                ] = run
            else:
                # A running total replaces the one before it. Rows without times add up, each file once.
                key = RunKey(self.project, name, digest([said.digest, entry.user, entry.calls is None and file]), TOTAL)
                before = self.tidings.runs.get(key)
                self.tidings.runs[key] = run._replace(times=(entry.calls or 1) + (before.times if before else 0))

    def _logged(self, entries: Sequence[Entry], progress: Callable[[int, int], None]) -> list[Logged]:
        scrub = cache(lambda text: scrubbed(text, self.dialect))
        # All spellings of one query stand under the first in sorted order, so the order of rows decides nothing.
        spellings: dict[str, Scrubbed] = {}
        for done, entry in enumerate(entries):
            text = scrub(entry.text)
            spellings[text.fingerprint] = min(text, spellings.get(text.fingerprint, text))
            progress(done, 2 * len(entries))
        with Workshop(sum(len(each.sql) for each in spellings.values())) as workshop:
            asked = {
                each: workshop.submit(GistJob(Text(each.sql, self.dialect.name, ()))) for each in spellings.values()
            }
            gists = {}
            for done, (text, answer) in enumerate(asked.items()):
                try:
                    gists[text.fingerprint] = answer.result()
                except Stopped:
                    sources = tuple(visible_sources(text.sql, self.dialect))
                    gists[text.fingerprint] = [Gist(Purpose.OPAQUE, visible_target(text.sql, self.dialect), sources)]
                progress(len(asked) + done, 2 * len(asked))

        @cache
        def placed(fingerprint: str, database: str, schema: str, destination: Parts) -> tuple[Gist, ...]:
            return tuple(self._placed(each, database, schema, destination) for each in gists[fingerprint])

        texts = (spellings[scrub(entry.text).fingerprint] for entry in entries)
        return [
            Logged(entry, text, placed(text.fingerprint, *self._place(entry), entry.destination))
            for entry, text in zip(entries, texts, strict=True)
        ]

    def _place(self, entry: Entry) -> tuple[str, str]:
        """A log spells its database and schema as they are stored, unless someone has changed the case of all of it."""
        database, schema = (
            self.dialect.fold(each, quoted=each not in (each.lower(), each.upper()))
            for each in (entry.database, entry.schema)
        )
        return (entry.database, entry.schema) if self.dialect.name == "bigquery" else (database, schema)

    def _placed(self, gist: Gist, database: str, schema: str, destination: Parts) -> Gist:
        def named(its: Iterable[Parts]) -> tuple[Parts, ...]:
            full = (in_full(parts, database, schema, self.dialect.name) for parts in its if is_data(parts))
            return tuple(parts for parts in full if len(".".join(parts)) + len(self.namespace) <= LONGEST_NAME)

        if gist.purpose == Purpose.QUERY and destination:
            return gist._replace(purpose=Purpose.INSERT, target=destination, sources=named(gist.sources))
        targets = named([gist.target] if gist.target and gist.purpose != Purpose.CALL else ())
        return gist._replace(target=targets[0] if targets else None, sources=named(gist.sources))

    def _hear_of_tables(self, each: Replayed, moment: str) -> None:
        for gist in each.logged.gists:
            is_gone = gist.purpose == Purpose.DROP
            said: list[tuple[Parts | None, Fact, Any]] = [
                (parts, Fact.ALIVE, None) for parts in gist.sources if gist.purpose != Purpose.RENAME
            ]
            if is_gone and each.logged.entry.at:
                said.append((gist.target, Fact.GONE, None))
            elif not is_gone:
                said.append((gist.target, Fact.ALIVE, None))
            if gist.purpose in (Purpose.DEFINE, Purpose.ALTER):
                columns = (
                    [[edit.name, edit.type, ""] for edit in gist.definition.edits]
                    if gist.purpose == Purpose.DEFINE
                    else None
                )
                said.append((gist.target, Fact.SCHEMA, columns))
            for parts, fact, value in said:
                if parts and parts not in each.passing:
                    facts = self.tidings.datasets[self.project, self.namespace, ".".join(parts)].facts
                    hear(facts, fact, value, moment)
                    hear(facts, Fact.DIALECT, self.dialect.name, moment)

    def _job(self, each: Replayed) -> tuple[str, Said, str] | None:
        """Its name, its footprint and its code. None for a statement that moves no data that lasts."""
        logged, script = each.logged, (*each.prelude, each.logged)
        key = (tuple(step.text.fingerprint for step in script), logged.gists, each.passing)
        if key not in self._jobs:
            self._jobs[key] = self._new_job(logged, script, each.passing)
        return self._jobs[key]

    def _new_job(
        self, logged: Logged, script: Sequence[Logged], passing: frozenset[Parts]
    ) -> tuple[str, Said, str] | None:
        moving = [gist for gist in logged.gists if gist.purpose not in _NO_LINEAGE and gist.target not in passing]
        sources = sorted({parts for step in script for gist in step.gists for parts in gist.sources} - passing)
        writing = [gist for gist in moving if gist.target]
        if not moving or not (sources or any(gist.type for gist in writing)):
            return None
        database, schema = self._place(logged.entry)
        created = (
            gist.written
            for step in script
            for gist in step.gists
            if gist.target in passing and gist.type and gist.written
        )
        drops = (f"DROP TABLE {self._quoted(parts)}" for parts in dict.fromkeys(created))
        targets = list(dict.fromkeys(".".join(gist.target or ()) for gist in writing))
        code = digest([[step.text.fingerprint for step in script], database, schema, targets, sources])
        content = {
            "sql": ";\n".join((*(step.text.sql for step in script), *drops)),
            "dialect": self.dialect.name,
            "place": [self.namespace, database, schema],
            "sources": [".".join(parts) for parts in sources],
            "targets": targets,
            "is_kept_result": bool(logged.entry.destination),
            "only_asks": not writing,
            "lasts": any(gist.type == "view" for step in script for gist in step.gists)
            and all(gist.type for gist in writing)
            and bool(writing),
        }
        # The code leaves out what a reader cannot see in the name, so one query is one job in every log.
        short = digest([[step.text.fingerprint for step in script], targets, sources])[:8]
        if not writing:
            name = f"query {short}"
        elif len(targets) == 1 and writing[0].type:
            name = f"builds {targets[0]}"
        else:
            name = f"{_VERBS.get(writing[-1].purpose, 'writes')} {targets[-1]} {short}"
        return name[-400:], Said(code, content), code

    def _quoted(self, parts: Parts) -> str:
        return ".".join(
            part if part.startswith("#") else self.dialect.text(exp.to_identifier(part, quoted=True)) for part in parts
        )
