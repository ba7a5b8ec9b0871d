"""What runs and logs have shown of one asset: its other names, its jobs, its checks and who looks at it."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.db.models import Max, QuerySet, Sum

from lineage import models
from lineage.identity.grouping import Tie
from lineage.observed.showing import Check, row_count, shown_facets
from lineage.readers.openlineage import facets, stories
from lineage.store.bulk import among
from lineage.store.graph import StoredGraph
from lineage.vocabulary import Role

_JOBS_SHOWN = 20


def activity(row: models.Asset, graph: StoredGraph) -> dict[str, Any]:
    members = graph.groups.members(row.pk)
    aliases = models.Alias.objects.filter(environment=graph.environment, closed_at=None, same_as=row)
    reports = models.ReportedDataset.objects.filter(asset__in=members, project__environment=graph.environment)
    stamped = stories.latest(*reports.values_list("facets", flat=True))
    standing = stories.standing(stamped)
    checks = [
        (Check(row.name, facets.Assertion(**standing.pop(name))), datetime.fromisoformat(stamped[name][0].split()[0]))
        for name in [*standing]
        if name.startswith("assertion ") and standing[name].keys() == facets.Assertion.model_fields.keys()
    ]
    writing = graph.rows(models.Process).filter(target__in=members, job__isnull=False)
    reading = graph.rows(models.Edge).filter(source__in=members, role=Role.READS, job__isnull=False)
    return {
        "other_names": [(each.asset, Tie(each.reason).explanation) for each in aliases.select_related("asset")],
        "checks": sorted(checks, key=lambda pair: pair[0].assertion.success),
        "row_count": row_count(standing),
        "facets": shown_facets(standing),
        "written_by": _jobs(writing.values_list("job_id", flat=True)),
        "read_by": _jobs(reading.values_list("job_id", flat=True)),
        "usage": _usage(members, graph.environment),
    }


def by_user(runs: QuerySet[models.Run]) -> QuerySet[models.Run, Any]:
    return runs.exclude(user="").values_list("user").annotate(times=Sum("count")).order_by("-times", "user")


def _jobs(ids: Any) -> list[models.Job]:
    jobs = models.Job.objects.filter(pk__in=among(set(ids))).select_related("project").defer("facets", "project__memos")
    return list(jobs.order_by("-last_run_at")[:_JOBS_SHOWN])


def _usage(members: list[int], environment: str) -> dict[str, Any] | None:
    used = models.Usage.objects.filter(asset__in=members, job__project__environment=environment)
    found = set(used.values_list("job_id", "job__run_count", "column"))
    if not found:
        return None
    runs = models.Run.objects.filter(job__in=among({job for job, *_ in found}))
    by_column = Counter[str]()
    for _, count, column in found:
        by_column[column.lower()] += count if column else 0
    totals = runs.aggregate(times=Sum("count"), last_at=Max("last_at"))
    return totals | {"people": list(by_user(runs)), "columns": (+by_column).most_common()}
