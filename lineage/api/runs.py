"""The routes for runs."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api_lists import asked, asked_id, lists, paged
from accounts.period import Period
from lineage import models
from lineage.api.environment import BY_DEFAULT, environment_read
from lineage.observed.showing import checks_in, redacted, row_count, without_secrets
from lineage.observed.tidings import TOTAL
from lineage.readers.openlineage import facets, stories
from lineage.vocabulary import RunState


class RunOut(serializers.Serializer):
    id = serializers.IntegerField()
    run_id = serializers.CharField(help_text="As its producer named it.")
    job = serializers.IntegerField(source="job_id")
    job_name = serializers.CharField(source="job.name")
    state = serializers.CharField()
    started_at = serializers.DateTimeField()
    last_at = serializers.DateTimeField()
    revision = serializers.CharField()
    parent_run_id = serializers.CharField()
    user = serializers.CharField()
    count = serializers.IntegerField(help_text="Above 1 where a query log gave a total.")


class RunDataset(serializers.Serializer):
    namespace = serializers.CharField()
    name = serializers.CharField()
    rows = serializers.IntegerField(allow_null=True)
    facets = serializers.DictField()


class RunCheck(serializers.Serializer):
    dataset = serializers.CharField()
    assertion = serializers.CharField(source="assertion.assertion")
    column = serializers.CharField(source="assertion.column")
    success = serializers.BooleanField(source="assertion.success")
    expected = serializers.CharField(source="assertion.expected")
    actual = serializers.CharField(source="assertion.actual")


class RunStory(serializers.Serializer):
    failure = serializers.CharField()
    inputs = RunDataset(many=True)
    outputs = RunDataset(many=True)
    checks = RunCheck(many=True)
    facets = serializers.DictField(help_text="With passwords and keys hidden.")


class RunDetail(RunOut, RunStory):
    pass


def _datasets(run: models.Run, side: str) -> list[dict[str, Any]]:
    return [
        {"namespace": namespace, "name": name, "rows": row_count(its), "facets": _shown(its)}
        for namespace, name, its in (stories.datasets_in(run.story, side) if run.story else ())
    ]


def _shown(standing: dict[str, Any]) -> dict[str, Any]:
    return {name: redacted(body) for name, body in standing.items()}


class Runs(APIView):
    @lists(
        "runs",
        RunOut,
        job="A job's id. It decides the environment.",
        state=f"One of: {', '.join(RunState)}.",
        run_id="As its producer named it.",
        parent_run_id="The run that started it.",
        since="The first day or time at which it may have started.",
        until="The last.",
        environment=BY_DEFAULT,
    )
    def get(self, request: Request) -> Response:
        """The latest to start comes first."""
        started = Period.parse(asked(request, "since"), asked(request, "until")).holds("started_at")
        found, job = models.Run.objects.filter(started, part__in=("", TOTAL)), asked_id(request, "job")
        if job is None:
            found = found.filter(job__project__environment=environment_read(request))
        else:
            found = found.filter(job=job)
        if state := asked(request, "state"):
            found = found.filter(state=RunState.parse(state))
        found = found.filter(**{name: text for name in ("run_id", "parent_run_id") if (text := asked(request, name))})
        found = found.select_related("job").defer("story", "job__facets")
        return paged(request, found.order_by("-started_at", "-pk"), RunOut)


class OneRun(APIView):
    @extend_schema(responses=RunDetail)
    def get(self, request: Request, pk: int) -> Response:
        """How it ended, what it touched, and all that its events said."""
        run = get_object_or_404(models.Run, pk=pk)
        standing = stories.standing(run.story["run"]) if run.story else {}
        error = facets.ErrorMessage.among(standing)
        story = {
            "failure": without_secrets(error.message) if error else "",
            "inputs": _datasets(run, "inputs"),
            "outputs": _datasets(run, "outputs"),
            "checks": checks_in(run.story),
            "facets": _shown(standing),
        }
        return Response({**RunOut(run).data, **RunStory(story).data})
