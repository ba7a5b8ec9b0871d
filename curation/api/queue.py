"""The routes for gaps, acceptances, conflicts and coverage."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, environment_for, validated
from accounts.api_lists import page_schema, paged, paged_as
from curation.actions import acceptances
from curation.api.queue_shapes import CONFLICT, COVERAGE, QUEUED_GAP
from curation.queue import conflicts, gaps
from curation.queue.coverage import Report
from lineage.conflicts import ConflictKind
from lineage.gap_reasons import GapReason
from lineage.keeping import KeptGraph
from lineage.models import Acceptance
from lineage.store.bulk import among
from lineage.store.graph import known_environment

_PAGED = [OpenApiParameter("environment"), OpenApiParameter("page", int)]
_TEAM = OpenApiParameter("team")
_ACCEPTED = OpenApiParameter("accepted", enum=["yes", "no", "any"], default="any")


class AcceptanceIn(serializers.Serializer):
    gaps = serializers.ListField(child=serializers.CharField(), min_length=1, help_text="Ids of gaps or conflicts.")
    reason = serializers.CharField()
    until = serializers.DateField(help_text="The last day on which it holds, in UTC.")
    tables = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="To bound an unbounded gap: all that it could read. If left out, any present bounds stay.",
    )
    environment = serializers.CharField(required=False, allow_blank=True, allow_null=True)


class AcceptanceOut(serializers.ModelSerializer):
    asset = serializers.CharField(source="asset.name", default=None, allow_null=True)
    tables = serializers.SerializerMethodField()
    state = serializers.CharField(help_text="One of: holding, lapsed, withdrawn.")

    class Meta:
        model = Acceptance
        exclude = ("lapse_announced",)

    def get_tables(self, acceptance: Acceptance) -> list[str]:
        return [each["name"] for each in acceptance.tables]


def _environment(request: Request) -> str:
    return known_environment(request.query_params.get("environment") or request.query_params.get("env"))


def _graph(request: Request) -> KeptGraph:
    return KeptGraph(_environment(request))


class Gaps(APIView):
    @extend_schema(
        parameters=[*_PAGED, _TEAM, _ACCEPTED, OpenApiParameter("reason", enum=[each.value for each in GapReason])],
        responses=page_schema(QUEUED_GAP),
    )
    def get(self, request: Request) -> Response:
        """Gaps by the criticality of what they hide, 50 to a page."""
        graph, wanted = _graph(request), gaps.Filter.parse(request.query_params)
        return paged_as(request, list(filter(wanted.admits, gaps.queue(graph))), lambda its: gaps.described(its, graph))


class Conflicts(APIView):
    @extend_schema(
        parameters=[*_PAGED, _TEAM, _ACCEPTED, OpenApiParameter("kind", enum=[each.value for each in ConflictKind])],
        responses=page_schema(CONFLICT),
    )
    def get(self, request: Request) -> Response:
        """Conflicts between evidence, gravest first, 50 to a page."""
        found = conflicts.chosen(conflicts.ranked_conflicts(_graph(request)), request.query_params)
        return paged_as(request, found, lambda its: [each.to_json() for each in its])


class Coverage(APIView):
    @extend_schema(parameters=[*_PAGED, _TEAM, OpenApiParameter("system")], responses=COVERAGE)
    def get(self, request: Request) -> Response:
        """Critical consumers with their weakest hops, 50 to a page, and the sums by team and by system."""
        report = Report(_graph(request))
        sums = {"total": report.total(), "teams": report.teams(), "systems": report.systems()}
        return paged_as(request, report.chosen(request.query_params), lambda its: map(report.described, its), **sums)


class Acceptances(APIView):
    @extend_schema(
        operation_id="acceptances_list",
        parameters=[*_PAGED, OpenApiParameter("gap")],
        responses=page_schema(AcceptanceOut),
    )
    def get(self, request: Request) -> Response:
        """Acceptances, also those that have ended, newest first, 50 to a page."""
        found = Acceptance.objects.filter(environment=_environment(request)).select_related("asset")
        if gap := request.query_params.get("gap"):
            found = found.filter(gap=gap)
        return paged(request, found.order_by("-pk"), AcceptanceOut)

    @extend_schema(request=AcceptanceIn, responses={201: AcceptanceOut(many=True), 403: None, 409: None})
    def post(self, request: Request) -> Response:
        """Accept or bound gaps, or accept conflicts. 409: one of them is no longer there, and none was accepted."""
        body = validated(AcceptanceIn, request)
        environment = known_environment(environment_for(request, body.get("environment") or ""))
        made = acceptances.accept(
            caller(request), environment, body["gaps"], body["reason"], body["until"], body.get("tables")
        )
        stored = Acceptance.objects.filter(pk__in=among(each.pk for each in made)).select_related("asset")
        return Response(AcceptanceOut(stored.order_by("pk"), many=True).data, status=201)


class OneAcceptance(APIView):
    @extend_schema(responses=AcceptanceOut)
    def get(self, request: Request, pk: int) -> Response:
        return Response(AcceptanceOut(get_object_or_404(Acceptance, pk=pk)).data)

    @extend_schema(responses={204: None, 403: None, 409: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Withdraw it. It stays in the list, and in the graph as it was."""
        acceptance = get_object_or_404(Acceptance, pk=pk)
        environment_for(request, acceptance.environment)
        acceptances.withdraw_one(caller(request), acceptance)
        return Response(status=204)
