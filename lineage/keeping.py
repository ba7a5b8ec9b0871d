"""Keeps what was worked out from a whole graph, for as long as the database says that it still holds.

Each process keeps its own, and every request checks it against the database, so no process need tell another.
"""

import threading
from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any, TypeVar

from django.db import connection

from accounts.models import Team
from lineage import models
from lineage.store.graph import StoredGraph, graph_version
from lineage.vocabulary import DEFAULT_ENVIRONMENT

_RESULTS_KEPT = 32
_Result = TypeVar("_Result")


class KeptGraph(StoredGraph):
    """Today's graph, for a page about all of it. What is worked out from any other graph is never kept."""

    def __init__(self, environment: str = DEFAULT_ENVIRONMENT) -> None:
        super().__init__(environment)
        # Before anything else is read, so that no result is older than its stamp. A transaction may yet be undone.
        self.stamp = None if connection.in_atomic_block else _stamp(environment)

    @cached_property
    def jobs_derived_at(self) -> list[object]:
        jobs = models.Job.objects.filter(project__environment=self.environment, is_usage=False)
        return list(jobs.order_by("pk").values_list("derived_at", flat=True))


def _stamp(environment: str) -> tuple[object, ...]:
    teams = list(Team.objects.order_by("pk").values_list("pk", "name", "is_fallback"))
    # A database that is put back from a copy counts its versions again.
    newest = models.AssetVersion.objects.order_by("pk").values_list("recorded_at", flat=True).last()
    return graph_version(environment), teams, newest


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.basis: object = None
        self.result: Any = None


@lru_cache(_RESULTS_KEPT)
def _slot(environment: str, name: str) -> _Slot:
    return _Slot()


def kept(graph: StoredGraph, name: str, work: Callable[[], _Result], *besides: object) -> _Result:
    """The result is shared, so nobody may alter it.

    The stamp covers statements, merges, owners, ratings and teams. Whatever else `work` uses belongs in `besides`:
    acceptances, failed events and the counts of runs all move without a new version of the graph.
    """
    if not (isinstance(graph, KeptGraph) and graph.stamp):
        return work()
    slot, basis = _slot(graph.environment, name), (graph.stamp, besides)
    # Requests that arrive together wait for one of them to do the work.
    with slot.lock:
        if slot.basis != basis:
            slot.result, slot.basis = work(), basis
        result: _Result = slot.result
    return result


def runs_counted(graph: StoredGraph) -> list[object]:
    """For `besides`: it moves whenever the counts and times on observed edges may have."""
    return graph.jobs_derived_at if isinstance(graph, KeptGraph) else []


def forget() -> None:
    _slot.cache_clear()
