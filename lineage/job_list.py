"""The jobs of an environment, and the events that are not yet runs, as the page and the API show them."""

from django.db.models import F, QuerySet

from lineage import models
from lineage.vocabulary import RunState


def jobs(environment: str, text: str, state: str, project: str, is_usage: bool) -> QuerySet[models.Job]:
    """The one that ran last comes first."""
    found = models.Job.objects.filter(project__environment=environment, is_usage=is_usage, name__icontains=text.strip())
    if state:
        found = found.filter(last_state=RunState.parse(state))
    if project:
        found = found.filter(project__name=project)
    if not text:
        # dbt reports each statement that it sends as a job. Its model's run lists them.
        found = found.exclude(
            pk__in=found.filter(facets__jobType__1__integration="DBT", facets__jobType__1__jobType="SQL")
        )
    found = found.select_related("project").defer("facets", "project__memos")
    return found.order_by(F("last_run_at").desc(nulls_last=True), "name", "pk")


def backlog(environment: str) -> dict[str, int]:
    events = models.Event.objects.filter(environment=environment)
    return {"waiting": events.filter(is_folded=False).count(), "set_aside": events.exclude(error="").count()}
