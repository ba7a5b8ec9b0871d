"""A query log to tidings for the store: a job for each fingerprint, and a run for each time that it ran."""

import hashlib
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache

from lineage.moments import sortable
from lineage.observed.facts import Fact, hear
from lineage.observed.tidings import TOTAL, Run, RunKey, Said, Tidings
from lineage.readers.openlineage.stories import digest
from lineage.readers.querylog.entries import Entry
from lineage.readers.querylog.facts import facts_in
from lineage.readers.querylog.footprints import job_of
from lineage.readers.querylog.naming import in_full, is_data, session_place
from lineage.readers.querylog.replaying import Logged, Replayed, replayed
from lineage.readers.querylog.scrubbing import Scrubbed, scrubbed
from lineage.sql.dialects import Dialect
from lineage.sql.jobs import GistJob, Text
from lineage.sql.outline import Gist, Parts, Purpose
from lineage.sql.script.skimming import NAME, name_parts, visible_sources, visible_target
from lineage.sql.workshop import Stopped, Workshop
from lineage.vocabulary import LONGEST_NAME, RunState

_UNDROP = re.compile(rf"UNDROP\s+TABLE\s+({NAME})", re.I)


class Folder:
    def __init__(self, project: str, namespace: str, dialect: Dialect, now: datetime) -> None:
        self.project, self.namespace, self.dialect, self.now = project, namespace, dialect, now
        self.tidings = Tidings()
        self.unparsed = 0
        self._jobs: dict[object, tuple[str, Said] | None] = {}
        self._ticks = Counter[datetime]()

    def fold(self, entries: Sequence[Entry], content: bytes, progress: Callable[[int, int], None]) -> None:
        log, file = self._logged(entries, progress), hashlib.blake2b(content, digest_size=8).hexdigest()
        if all(each.entry.at for each in log):
            log.sort(key=lambda each: each.entry.at or self.now)
        repeats = Counter[object]()
        for each in replayed(log):
            entry = each.logged.entry
            at = min(entry.at or self.now, self.now)
            self.tidings.hear_from(self.project, at)
            self._hear_of_tables(each, at)
            self.unparsed += any(gist.purpose == Purpose.OPAQUE for gist in each.logged.gists)
            if (job := self._job(each)) is None:
                continue
            name, said = job
            run = Run(RunState.COMPLETE, at, at, True, said, said.digest, user=entry.user)
            if entry.at and entry.calls is None:
                same = name, entry.at, entry.user
                repeats[same] += 1
                run_id = entry.id or digest([name, sortable(entry.at), entry.user, repeats[same]])
                self.tidings.runs[RunKey(self.project, name, run_id)] = run
            else:
                # A running total replaces the one before it. Rows without times add up, each file once.
                key = RunKey(self.project, name, digest([said.digest, entry.user, entry.calls is None and file]), TOTAL)
                before = self.tidings.runs.get(key)
                self.tidings.runs[key] = run._replace(times=(entry.calls or 1) + (before.times if before else 0))

    def _logged(self, entries: Sequence[Entry], progress: Callable[[int, int], None]) -> list[Logged]:
        scrub = cache(lambda text, is_cut: scrubbed(text, self.dialect, is_cut))
        # All spellings of one query stand under the first in sorted order, so the order of rows decides nothing.
        spellings: dict[str, Scrubbed] = {}
        for done, entry in enumerate(entries):
            text = scrub(entry.text, entry.is_cut)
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
                    target = visible_target(text.sql, self.dialect)
                    gists[text.fingerprint] = [Gist(Purpose.OPAQUE, target, sources, unread_sql=text.sql)]
                progress(len(asked) + done, 2 * len(asked))

        @cache
        def placed(fingerprint: str, database: str, schema: str, destination: Parts) -> tuple[Gist, ...]:
            return tuple(self._placed(each, database, schema, destination) for each in gists[fingerprint])

        for text in spellings.values():
            if restored := _UNDROP.match(text.sql):
                gists[text.fingerprint] = [Gist(Purpose.ALTER, name_parts(restored[1], self.dialect), ())]
        texts = (spellings[scrub(entry.text, entry.is_cut).fingerprint] for entry in entries)
        return [
            Logged(entry, text, placed(text.fingerprint, *session_place(entry, self.dialect), entry.destination))
            for entry, text in zip(entries, texts, strict=True)
        ]

    def _placed(self, gist: Gist, database: str, schema: str, destination: Parts) -> Gist:
        def named(its: Iterable[Parts]) -> tuple[Parts, ...]:
            full = (
                in_full(parts, database, schema, self.dialect.name)
                for parts in its
                if is_data(parts, self.dialect.name)
            )
            return tuple(parts for parts in full if len(".".join(parts)) + len(self.namespace) <= LONGEST_NAME)

        if gist.purpose == Purpose.QUERY and destination:
            return gist._replace(purpose=Purpose.INSERT, target=destination, sources=named(gist.sources))
        targets = named([gist.target] if gist.target and gist.purpose != Purpose.CALL else ())
        return gist._replace(target=targets[0] if targets else None, sources=named(gist.sources))

    def _hear_of_tables(self, each: Replayed, at: datetime) -> None:
        for said in facts_in(each, self.namespace):
            # A log's clock is too coarse to tell that a table was dropped and then created.
            moment = sortable(at + timedelta(microseconds=self._ticks[at]))
            self._ticks[at] += any(fact == Fact.GONE for _, fact, _ in said)
            for parts, fact, value in said:
                facts = self.tidings.datasets[self.project, self.namespace, ".".join(parts)].facts
                hear(facts, fact, value, moment)
                hear(facts, Fact.DIALECT, self.dialect.name, moment)

    def _job(self, each: Replayed) -> tuple[str, Said] | None:
        script = (*each.prelude, each.logged)
        key = (tuple(step.text.fingerprint for step in script), each.logged.gists, each.passing, each.spilled)
        if key not in self._jobs:
            self._jobs[key] = job_of(each, self.namespace, self.dialect)
        return self._jobs[key]
