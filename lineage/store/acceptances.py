"""What makes a gap the same gap from one import to the next, and which gaps stewards have accepted."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from lineage import models
from lineage.batch import Gap
from lineage.store.bulk import among

if TYPE_CHECKING:
    from lineage.store.graph import StoredGraph

# A statement that has only moved within its file is the same statement.
_LINE = re.compile(r"\bline \d+")


class StoredGap(NamedTuple):
    asset_id: int | None
    project_id: int | None
    job_id: int | None
    gap: Gap


class Identified(NamedTuple):
    id: str
    gap: Gap
    project_id: int | None = None
    job_id: int | None = None

    @classmethod
    def by_its_words(cls, gap: Gap) -> "Identified":
        return cls(gap_id(gap.asset, gap.reason, gap.detail), gap)


def gap_id(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=12).hexdigest()


class Acceptances:
    def __init__(self, graph: "StoredGraph") -> None:
        self._graph = graph

    @cached_property
    def by_gap(self) -> dict[str, models.Acceptance]:
        return {each.gap: each for each in self._holding()}

    @cached_property
    def lifting(self) -> dict[str, models.Acceptance]:
        """Those of unbounded gaps: the only ones that an assessment needs."""
        return {each.gap: each for each in self._holding(unbounded=True)}

    def identified(self, stored: Sequence[StoredGap]) -> list[Identified]:
        """The code is part of the id: the words of a gap stay the same when its statement is edited.

        Statements of one file that leave the same gap on one asset cannot be told apart, so they share an id.
        """
        # A job's SQL may differ from run to run, and the gap is then still the job's.
        coded = {each.asset_id for each in stored if each.asset_id and (each.gap.unbounded or not each.job_id)}
        statements = defaultdict(list)
        processes = self._graph.rows(models.Process).filter(target__in=among(coded))
        for *place, name, code in processes.values_list("target_id", "project_id", "job_id", "name", "code"):
            statements[tuple(place)].append((name, " ".join(code.split())))
        found = []
        for asset, project, job, gap in stored:
            its = statements[asset, project, job] if gap.unbounded or not job else []
            codes = sorted({code for name, code in its if name in gap.detail} or {code for _, code in its})
            words = gap.reason, _LINE.sub("line", gap.detail), gap.unbounded
            found.append(Identified(gap_id(asset, project, job, *words, codes), gap, project, job))
        return found

    def lifted(self, found: Identified) -> Gap:
        """An unbounded gap that is accepted or bounded no longer shadows its project."""
        acceptance = self.lifting.get(found.id)
        return found.gap._replace(unbounded=False, accepted=str(acceptance)) if acceptance else found.gap

    def _holding(self, **conditions: bool) -> Iterable[models.Acceptance]:
        graph = self._graph
        return models.Acceptance.objects.holding(graph.environment, graph.at, graph.known_at).filter(**conditions)
