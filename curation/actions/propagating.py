"""Keeps the stored values in step with the graph, by working out again only the part that changed."""

import logging
import time
from collections.abc import Iterator, Mapping
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from accounts.queue import backoff, claims
from curation.metadata import stored
from curation.metadata.fingerprints import survey
from curation.models.metadata import OpenValue, Propagated, PropagationRun
from curation.propagation.engine import Propagation
from curation.propagation.values import Values
from lineage.governance import PROTECTIVE, Field, Voice
from lineage.models import Ruling
from lineage.store import bulk
from lineage.store.bulk import among
from lineage.store.graph import StoredGraph, graph_version
from lineage.store.ownership import lock_graph
from lineage.store.turns import turn
from lineage.vocabulary import AssetKey

_LEASE = timedelta(minutes=5)
# While events keep moving the graph, propagation takes at most a quarter of a worker's time.
_REST_PER_SECOND = 3
_LONGEST_REST = 10
logger = logging.getLogger(__name__)


def propagate_pending() -> None:
    names = list(stored.outdated_environments().values_list("name", flat=True))
    for name in names:
        PropagationRun.objects.get_or_create(environment=name)
    outdated = PropagationRun.objects.filter(environment__in=stored.outdated_environments().values("name"))
    for run in claims(outdated, _LEASE) if names else ():
        row, began = PropagationRun.objects.filter(pk=run.pk), time.monotonic()
        try:
            propagate(run.environment)
        except Exception:
            logger.exception("Propagation in %s failed and will be tried again.", run.environment)
            row.update(claimed_until=timezone.now() + backoff(run.attempts))
        else:
            rest = min((time.monotonic() - began) * _REST_PER_SECOND, _LONGEST_REST)
            row.update(claimed_until=timezone.now() + timedelta(seconds=rest), attempts=0)


def catch_up(environment: str) -> None:
    """For commands, which have no worker."""
    if not stored.is_current(environment):
        propagate(environment)


def propagate(environment: str) -> int:
    """Returns how many assets were worked out."""
    run, _ = PropagationRun.objects.get_or_create(environment=environment)
    # Both are read before the graph is. Whatever moves meanwhile is then seen as changed next time.
    version, graph = graph_version(environment), StoredGraph(environment)
    fingerprints, feeders = survey(graph)
    known = dict(Propagated.objects.filter(environment=environment).values_list("asset_id", "fingerprint"))
    gone = known.keys() - fingerprints.keys()
    changed = {pk for pk, fingerprint in fingerprints.items() if known.get(pk) != fingerprint}
    changed |= {pk for pk, sources in feeders.items() if sources & gone}
    propagation = Propagation(graph, recall=partial(_recall_present, graph, fingerprints))
    moved: dict[AssetKey, bool] = {}
    if changed:
        keys = graph.keys_of(feeders)
        by_key = {keys[pk]: [keys[each] for each in sources if each in keys] for pk, sources in feeders.items()}
        moved = propagation.rerun(by_key, {keys[pk] for pk in changed})
    news = {graph.ids[key]: key for key, has_moved in moved.items() if has_moved or graph.ids[key] in changed}
    rows = [_row(pk, fingerprints[pk], propagation.values[key]) for pk, key in news.items()]
    open_rows = [row for pk, key in news.items() for row in _open_rows(graph, pk, propagation.values[key])]
    with turn(), transaction.atomic():
        lock_graph()
        latest = PropagationRun.objects.filter(pk=run.pk, generation=run.generation)
        if latest.update(
            generation=F("generation") + 1, graph_version=version, rules_version=stored.PROPAGATION_VERSION
        ):
            for model, wanted in ((Propagated, rows), (OpenValue, open_rows)):
                model._default_manager.filter(environment=environment, asset__in=among({*news, *gone})).delete()
                bulk.insert(model, wanted, {"environment": environment})
            Ruling.objects.bulk_create(_implied_rulings(graph, propagation, news), ignore_conflicts=True)
    return len(moved)


def _recall_present(graph: StoredGraph, present: Mapping[int, str], keys: Any) -> dict[AssetKey, Values]:
    return {key: values for key, values in stored.recall(graph, keys).items() if graph.ids[key] in present}


def _row(pk: int, fingerprint: str, values: Values) -> dict[str, Any]:
    held = {field for fields in values.values() for field, value in fields.items() if value.value}
    return {
        "asset_id": pk,
        "fingerprint": fingerprint,
        "columns": stored.encoded(values),
        "is_personal": Field.PERSONAL_DATA in held,
        "is_protected": bool(held & {*PROTECTIVE, Field.POLICIES}),
    }


def _open_rows(graph: StoredGraph, pk: int, values: Values) -> Iterator[dict[str, Any]]:
    for column, fields in values.items():
        for field, value in fields.items():
            if value.is_open and value.waits_on and graph.ids_of([value.waits_on.asset]):
                yield {
                    "asset_id": pk,
                    "column": column,
                    "field": field.value,
                    "state": value.state.value,
                    "value": value.value,
                    "rule": value.rule,
                    "basis": value.basis,
                    "due_at_id": graph.ids[value.waits_on.asset],
                    "due_at_column": value.waits_on.column,
                }


def _implied_rulings(graph: StoredGraph, propagation: Propagation, assets: Mapping[int, AssetKey]) -> Iterator[Ruling]:
    """Notes what a steward's new value stood against, so that it cannot also outrank what arrives later."""
    for pk, key in assets.items():
        dossier = propagation.dossiers.get(key)
        ruled = {(each.column, each.field) for each in dossier.rulings} if dossier else set()
        stewards = {
            (each.column.lower(), each.field): each.by
            for each in (reversed(dossier.stated) if dossier else ())
            if each.voice == Voice.STEWARD and each.field in PROTECTIVE
        }
        for column, fields in propagation.values[key].items() if stewards else ():
            for field, value in fields.items():
                if (by := stewards.get((column.lower(), field))) and (column, field) not in ruled:
                    place = {"environment": graph.environment, "asset_id": pk, "column": column, "field": field}
                    yield Ruling(**place, basis=value.basis, is_confirmed=False, decided_by=by)
