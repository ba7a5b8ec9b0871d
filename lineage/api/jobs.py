"""The routes for jobs, and for the events that have not become runs."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, environment_for, validated
from accounts.api_lists import asked, lists, paged
from lineage import job_list, models
from lineage.actions.events import retry_set_aside
from lineage.actions.jobs import retire_lapsed
from lineage.api.assets import AssetName
from lineage.api.environment import BY_DEFAULT, ENVIRONMENT, InEnvironment, environment_read
from lineage.observed.showing import redacted
from lineage.readers.openlineage import stories
from lineage.store.graph import StoredGraph, known_environment
from lineage.vocabulary import Role, RunState


class JobOut(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    project = serializers.CharField(source="project.name")
    environment = serializers.CharField(source="project.environment")
    last_state = serializers.CharField()
    last_run_at = serializers.DateTimeField(allow_null=True)
    run_count = serializers.IntegerField()
    lapses_at = serializers.DateTimeField(allow_null=True)
    is_usage = serializers.BooleanField(help_text="A SELECT that has not run often enough to be a consumer.")


class JobLineage(serializers.Serializer):
    sources = AssetName(many=True)
    targets = AssetName(many=True)
    lapsed_edges = serializers.IntegerField(help_text="Those that ended only by going unseen.")
    facets = serializers.DictField(help_text="The latest of each, with passwords and keys hidden.")


class JobDetail(JobOut, JobLineage):
    pass


class JobRetirement(serializers.Serializer):
    reason = serializers.CharField()


class Backlog(serializers.Serializer):
    environment = serializers.CharField()
    waiting = serializers.IntegerField()
    set_aside = serializers.IntegerField(help_text="Events that could not be read.")


def _job(pk: int) -> models.Job:
    return get_object_or_404(models.Job.objects.select_related("project").defer("project__memos"), pk=pk)


def _detail(job: models.Job) -> dict[str, Any]:
    graph = StoredGraph(job.project.environment)
    edges = graph.edges(job=job, role=Role.READS)
    used = graph.keys_of(set(job.usage.values_list("asset_id", flat=True))).values()
    lineage = {
        "sources": graph.asset_rows({*used, *(edge.source for edge in edges)}),
        "targets": graph.asset_rows({edge.target for edge in edges}),
        "lapsed_edges": models.Edge.objects.filter(job=job, role=Role.READS, lapsed=True, retracted_at=None).count(),
        "facets": {name: redacted(body) for name, body in stories.standing(job.facets).items()},
    }
    return {**JobOut(job).data, **JobLineage(lineage).data}


def _backlog(environment: str) -> dict[str, Any]:
    return {"environment": environment, **job_list.backlog(environment)}


class Jobs(APIView):
    @lists(
        "jobs",
        JobOut,
        q="Part of a name.",
        state=f"Of the last run. One of: {', '.join(RunState)}.",
        project="A project's name.",
        show="`usage` lists the occasional queries instead.",
        environment=BY_DEFAULT,
    )
    def get(self, request: Request) -> Response:
        """The one that ran last comes first."""
        text, state, project, show = (asked(request, name) for name in ("q", "state", "project", "show"))
        return paged(request, job_list.jobs(environment_read(request), text, state, project, show == "usage"), JobOut)


class OneJob(APIView):
    @extend_schema(responses=JobDetail)
    def get(self, request: Request, pk: int) -> Response:
        return Response(_detail(_job(pk)))


class Retirement(APIView):
    @extend_schema(request=JobRetirement, responses=JobDetail)
    def post(self, request: Request, pk: int) -> Response:
        """Say that its lapsed edges are really gone. 409: it has none."""
        job = _job(pk)
        environment_for(request, job.project.environment)
        retire_lapsed(caller(request), job, validated(JobRetirement, request)["reason"])
        return Response(_detail(job))


class EventBacklog(APIView):
    @extend_schema(parameters=[ENVIRONMENT], responses=Backlog)
    def get(self, request: Request) -> Response:
        return Response(_backlog(environment_read(request)))


class EventRetry(APIView):
    @extend_schema(request=InEnvironment, responses={202: Backlog})
    def post(self, request: Request) -> Response:
        """Queue again the events that were set aside."""
        environment = known_environment(environment_for(request, validated(InEnvironment, request)["environment"]))
        retry_set_aside(caller(request), environment)
        return Response(_backlog(environment), status=202)
