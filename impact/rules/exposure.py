"""When each asset held bad data, going by when its inputs did and when it ran."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum, auto
from typing import NamedTuple

import networkx

from lineage.vocabulary import AssetKey, RunState

DAWN, FOREVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)
# Bad data can go round a cycle once for each run. After this many rounds it is taken to stay.
_ROUNDS = 50


class Span(NamedTuple):
    start: datetime
    end: datetime = FOREVER
    is_sure: bool = True
    """False where it rests on a guess about runs that are not reported, or about what they did."""


class Nature(StrEnum):
    VIEW = auto()
    """It has no data of its own."""
    LIVE = auto()
    """It is taken to show its inputs as they are, unless runs refresh it."""
    REBUILT = auto()
    ACCUMULATES = auto()
    """A run adds to it, so bad rows stay until it is built afresh."""


class Run(NamedTuple):
    start: datetime
    end: datetime
    state: str = RunState.COMPLETE
    replaces: bool = False
    """It says that it wrote everything anew."""
    id: int | None = None
    """None for a person's word that the asset was rebuilt."""
    may_keep_rows: bool = False
    """Nothing shows that it replaced what was there before."""


@dataclass
class Subject:
    nature: Nature
    feeders: Mapping[AssetKey, Sequence[Span]] = field(default_factory=dict)
    """Each source of the bad data, and when it was one."""
    runs: Sequence[Run] = ()
    heard: Span | None = None
    """While its runs were being reported, so that no report means no run."""
    rebuilt_at: datetime | None = None
    ends_at: datetime = FOREVER
    """When it was dropped, or someone ruled that it needs no re-run."""
    fails: bool = False
    """The cause makes its runs fail, so a failure is no doubt about whether it was hit."""
    overdue: Sequence[Span] = ()
    """When it had missed its usual run, where the cause is one that makes a scheduler skip it."""

    @property
    def runs_may_keep_rows(self) -> bool:
        """Whether its runs have left open that they replace it, so that waiting for the next one is no use."""
        complete = [run for run in self.runs if run.state == RunState.COMPLETE]
        return bool(complete) and all(run.may_keep_rows and not run.replaces for run in complete)

    @property
    def keeps_data(self) -> bool:
        return self.nature != Nature.VIEW and (self.nature != Nature.LIVE or self.heard is not None)


class Exposure(NamedTuple):
    inputs: list[Span]
    spans: list[Span]
    bad_runs: list[Run]
    mended_by: Run | None = None

    @property
    def is_bad(self) -> bool:
        return any(span.end == FOREVER for span in self.spans)

    @property
    def input_is_bad(self) -> bool:
        return any(span.end == FOREVER for span in self.inputs)


def exposures(subjects: Mapping[AssetKey, Subject], cause: AssetKey, lasted: Span) -> dict[AssetKey, Exposure]:
    """In dependency order."""
    found: dict[AssetKey, Exposure] = {}

    def work_out(key: AssetKey) -> Exposure:
        subject = subjects[key]
        fed = [within(found[source].spans, when) for source, when in subject.feeders.items() if source in found]
        inputs = merged([*(span for spans in fed for span in spans), *([lasted] if key == cause else [])])
        return _exposure(subject, inputs, lasted if key == cause else None)

    for group in in_order(subjects):
        for _ in range(_ROUNDS if len(group) > 1 else 1):
            before = [found.get(key) for key in group]
            for key in group:
                found[key] = work_out(key)
            if len(group) == 1 or before == [found[key] for key in group]:
                break
        else:
            for key in (key for key in group if found[key].spans):
                spans = merged([*found[key].spans, Span(found[key].spans[0].start, subjects[key].ends_at, False)])
                found[key] = found[key]._replace(spans=spans, mended_by=None)
    return found


def in_order(subjects: Mapping[AssetKey, Subject]) -> list[list[AssetKey]]:
    """The assets of a cycle form one group."""
    graph = networkx.DiGraph()
    graph.add_nodes_from(sorted(subjects))
    graph.add_edges_from((source, key) for key in sorted(subjects) for source in sorted(subjects[key].feeders))
    groups = networkx.condensation(graph.subgraph(subjects))
    members = {number: sorted(keys) for number, keys in groups.nodes(data="members")}
    return [
        members[each]
        for level in networkx.topological_generations(groups)
        for each in sorted(level, key=members.__getitem__)
    ]


def _exposure(subject: Subject, inputs: list[Span], own: Span | None) -> Exposure:
    life = [Span(DAWN, subject.ends_at)]
    if not subject.keeps_data:
        return Exposure(inputs, within(inputs, life), [])
    by_hand = [Run(subject.rebuilt_at, subject.rebuilt_at, replaces=True)] if subject.rebuilt_at else []
    taken, bad_runs, clean, hopeful = [own] if own else [], [], [], []
    for run in sorted([*subject.runs, *by_hand], key=lambda run: run.start):
        met = [span for span in inputs if span.start <= run.end and run.start < span.end]
        if met and run.id is not None:
            # A run that did not finish may have written some of its output.
            wrote = run.state == RunState.COMPLETE or subject.fails
            taken += (Span(max(run.start, s.start), min(run.end, s.end), s.is_sure and wrote) for s in met)
            bad_runs.append(run)
        may_replace = run.state == RunState.COMPLETE and (run.replaces or subject.nature != Nature.ACCUMULATES)
        if may_replace and not any(span.is_sure for span in met):
            hopeful.append(run)
        if may_replace and not met and (run.replaces or not run.may_keep_rows):
            clean.append(run)
    heard = subject.heard or Span(FOREVER)
    taken += within(inputs, [Span(DAWN, heard.start, False), Span(heard.end, FOREVER, False), *subject.overdue])
    spans, mended_by = [], None
    for span in sorted(taken, key=lambda span: span.end):
        # It is bad until a run that may have mended it, and possibly bad until one that is known to have.
        perhaps, mended_by = _first_from(span.end, hopeful), _first_from(span.end, clean)
        end = mended_by.end if mended_by else FOREVER
        sure_until = min(perhaps.end, end) if perhaps else end
        spans += [span._replace(end=sure_until), *([Span(sure_until, end, False)] if sure_until < end else [])]
    return Exposure(inputs, within(merged(spans), life), bad_runs, mended_by)


def _first_from(moment: datetime, runs: Sequence[Run]) -> Run | None:
    """Return the first of the runs, which are in order, that starts at that moment or later."""
    position = bisect_left(runs, moment, key=lambda run: run.start)
    return runs[position] if position < len(runs) else None


def within(spans: Iterable[Span], limits: Sequence[Span]) -> list[Span]:
    cut = (Span(max(a.start, b.start), min(a.end, b.end), a.is_sure and b.is_sure) for a in spans for b in limits)
    return [span for span in cut if span.start < span.end]


def merged(spans: Iterable[Span]) -> list[Span]:
    """Sure and unsure spans stay apart, and may overlap."""
    found: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.is_sure, span.start)):
        if found and found[-1].is_sure == span.is_sure and span.start <= found[-1].end:
            found[-1] = found[-1]._replace(end=max(found[-1].end, span.end))
        else:
            found.append(span)
    return sorted(found)
