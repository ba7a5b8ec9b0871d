"""Brings observed edges up to date: folds waiting events, analyses new footprints, and derives their jobs' edges."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from importlib import import_module

from django.conf import settings
from django.db import OperationalError, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from lineage import models
from lineage.actions import events
from lineage.batch import Batch
from lineage.store import aftermath, observed, ownership, writer
from lineage.store.bulk import among
from lineage.store.identity import Namespaces
from lineage.store.schemas import Schemas
from lineage.store.turns import turn
from lineage.vocabulary import AssetKey, AssetKind

Progress = Callable[[int, int], None]
_FOLDS_PER_ROUND = 10
_JOBS_PER_ROUND = 200
# Jobs that rebuild each other's tables with * can keep altering each other's columns. The last analysis then stands.
_MOST_ANALYSES = 12
_EVENTS_PER_SECOND_IN_A_RUSH = 50
_LONGEST_WAIT = timedelta(seconds=30)
logger = logging.getLogger(__name__)


def catch_up_when_calm() -> None:
    """Folding competes with senders for SQLite, or for their process. In a rush they go first, as they wait."""
    arrivals = models.Event.objects.filter(is_folded=False).values_list("received_at", flat=True)
    competes = connection.vendor == "sqlite" or not settings.CELERY_BROKER_URL
    if competes and (recent := arrivals.order_by("-pk")[_EVENTS_PER_SECOND_IN_A_RUSH - 1 :].first()):
        now, oldest = timezone.now(), arrivals.order_by("pk").first() or recent
        if timedelta() <= now - recent < timedelta(seconds=1) and now - oldest < _LONGEST_WAIT:
            return
    catch_up()


def catch_up(progress: Progress = lambda done, total: None) -> None:
    """With the events that are there now. Later ones gather for the next call, as many together cost less."""
    done, last = 0, models.Event.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
    waiting = models.Event.objects.filter(is_folded=False, pk__lte=last)
    times_analysed = Counter[int]()
    while step := _fold_round(waiting) + _derive_round(times_analysed):
        done += step
        progress(done, done + waiting.count() + models.Job.objects.filter(is_outdated=True).count())


def _fold_round(waiting: QuerySet[models.Event]) -> int:
    folded = 0
    for _ in range(_FOLDS_PER_ROUND):
        if not (some := events.fold_some(waiting)):
            break
        folded += some
    return folded


def _derive_round(times_analysed: Counter[int]) -> int:
    outdated = models.Job.objects.filter(is_outdated=True)
    # Those that have waited longest go first, so that a busy job starves no other.
    due = outdated.order_by(F("derived_at").asc(nulls_first=True), "pk").values_list("pk", "project__environment")
    jobs = dict(due[:_JOBS_PER_ROUND])
    for environment in sorted(set(jobs.values())):
        ids = [pk for pk, its in jobs.items() if its == environment]
        restless = [pk for pk, times in times_analysed.items() if times >= _MOST_ANALYSES]
        if restless:
            models.Footprint.objects.filter(pk__in=among(restless)).update(settled=F("doubts"))
        analyses = list(_analysed(environment, ids))
        times_analysed.update(each.footprint for each in analyses)
        with turn(), transaction.atomic():
            ownership.lock_graph()
            observed.keep(analyses)
            is_news, changed, reshaped = observed.derive(environment, ids)
            if is_news:
                aftermath.follow_up(environment, changed, reshaped)
    return len(jobs)


def _analysed(environment: str, jobs: list[int]) -> Iterator[observed.Analysed]:
    of_jobs = models.Footprint.objects.filter(job__in=among(jobs))
    up_to_date = of_jobs.filter(doubts=F("settled"), analysis__version=observed.ANALYSIS_VERSION)
    doubted = of_jobs.exclude(pk__in=up_to_date.values("pk"))
    footprints = list(doubted.select_related("job__project").defer("analysis", "job__facets", "job__project__memos"))
    if not footprints:
        return
    # Imported here, so that only new footprints pay for loading the SQL analyser.
    from lineage.readers.observed_sql import Surroundings
    from lineage.sql.workshop import Workshop

    namespaces, schemas = Namespaces(environment), Schemas(environment)
    with Workshop(0) as workshop:
        for footprint in footprints:
            job, said = footprint.job, footprint.said
            around = Surroundings(
                AssetKey(job.project.name, job.name, AssetKind.PROCESS),
                partial(namespaces.key_of, job.project.name),
                partial(schemas.of, at=footprint.first_at, job=job.pk),
                workshop,
            )
            reader = import_module(f"lineage.readers.{job.project.reader}.edges")
            batch = _carefully(partial(reader.read, said, around), job) or _carefully(
                partial(reader.read_roughly, said, around), job
            )
            traits = {name: said.get(name, False) for name in ("lasts", "only_asks")}
            yield observed.Analysed(footprint.pk, footprint.doubts, batch or Batch(()), traits)


def _carefully(read: Callable[[], Batch], job: models.Job) -> Batch | None:
    """One odd job must not hold up all the others."""
    try:
        batch = read()
        writer.check_names(asset.key for asset in batch.assets)
    except OperationalError:
        raise
    except Exception:
        logger.exception("A run of job %s could not be analysed.", job.pk)
        return None
    return batch
