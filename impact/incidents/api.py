"""The routes of incidents, and the status that a scheduler asks for."""

from collections.abc import Callable
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.access import require
from accounts.address import absolute
from accounts.api import caller, environment_for, validated
from accounts.api_lists import page_schema, paged_as
from accounts.errors import BadInput, Conflict
from accounts.roles import Right
from impact.actions import incidents, recovery
from impact.incidents import causes, listing, record, sentences, shapes, status
from impact.incidents.suspects import suspects_of
from impact.models import Record
from impact.models.incidents import Incident

_TIME = "ISO 8601, in UTC unless it names a zone."


def _optional(help_text: str = "") -> serializers.CharField:
    return serializers.CharField(default="", allow_blank=True, help_text=help_text)


class CauseIn(serializers.Serializer):
    kind = _optional(f"One of: {', '.join(sentences.CAUSES)}. By default redefine, for wrong or stale data.")
    asset = _optional("With a run, only where that concerns several.")
    to = _optional("The codes that arrived, or the new type, name or grain.")
    began_at = _optional(_TIME)
    fixed_at = _optional(_TIME)
    run = _optional("In place of the above: a failed run, by Weir's number or its OpenLineage id.")
    check = _optional("With a run: one of its failed checks, as 'NAME on COLUMN'.")


class IncidentIn(serializers.Serializer):
    title = _optional()
    description = _optional()
    environment = _optional()
    symptom = _optional("The asset or column that looks wrong.")
    wrong_since = _optional(_TIME)
    cause = CauseIn(required=False)


class NothingIn(serializers.Serializer):
    pass


class FixIn(serializers.Serializer):
    at = _optional(f"{_TIME} By default now.")
    note = _optional()


class AssetsIn(serializers.Serializer):
    assets = serializers.ListField(child=serializers.CharField(), max_length=10_000)


class TickIn(AssetsIn, FixIn):
    waive = serializers.BooleanField(default=False, help_text="They need no re-run, for the reason in the note.")


class ConclusionIn(serializers.Serializer):
    conclusion = serializers.CharField()


class RemarkIn(serializers.Serializer):
    comment = serializers.CharField(source="text")


class IncidentSummary(serializers.Serializer):
    id = serializers.IntegerField()
    url = serializers.CharField()
    title = serializers.CharField()
    state = serializers.CharField()
    environment = serializers.CharField()
    summary = serializers.CharField()
    opened_at = serializers.DateTimeField()


class IncidentNotice(serializers.Serializer):
    id = serializers.IntegerField()
    title = serializers.CharField()
    url = serializers.CharField()
    status = serializers.CharField()
    reason = serializers.CharField()


class AssetStatus(serializers.Serializer):
    asset = serializers.CharField()
    namespace = serializers.CharField()
    kind = serializers.CharField()
    environment = serializers.CharField()
    status = serializers.CharField(help_text=f"One of: {', '.join(status.STATES)}.")
    may_run = serializers.BooleanField()
    incidents = IncidentNotice(many=True)


def _brief(row: Incident) -> dict[str, Any]:
    said = {name: getattr(row, name) for name in ("title", "state", "environment", "summary", "opened_at")}
    return {"id": row.pk, "url": absolute(row.get_absolute_url()), **said}


def _whole(row: Incident) -> dict[str, Any]:
    flags = [flag | {"status": status.state_in(row, name)} for name, flag in row.flagged.items()]
    frozen = Record.objects.filter(incident=row).values_list("sequence", flat=True).first()
    rest = {
        "assessment": row.assessment,
        "flags": flags,
        "error": row.error,
        "record": frozen,
        "timeline": row.timeline(),
    }
    return _brief(row) | record.about(row) | rest


class Incidents(APIView):
    @extend_schema(
        operation_id="incidents_list",
        parameters=[OpenApiParameter("state", enum=listing.STATES), OpenApiParameter("page", int)],
        responses=page_schema(IncidentSummary),
    )
    def get(self, request: Request) -> Response:
        """Incidents, newest first, 50 to a page."""
        found = listing.listed(request.query_params.get("state") or "all")
        return paged_as(request, found, lambda page: map(_brief, page))

    @extend_schema(request=IncidentIn, responses={201: shapes.INCIDENT})
    def post(self, request: Request) -> Response:
        """Open one from a symptom, a known cause, or a failed run or check."""
        body = validated(IncidentIn, request)
        if body["environment"] or getattr(request.auth, "environment", ""):
            body["environment"] = environment_for(request, body["environment"])
        body |= {"cause": causes.Said(**body["cause"])} if "cause" in body else {}
        return Response(_whole(incidents.open_incident(caller(request), incidents.Report(**body))), 201)


class OneIncident(APIView):
    @extend_schema(responses=shapes.INCIDENT)
    def get(self, request: Request, pk: int) -> Response:
        """With what its cause reached, each asset's window, and the re-run plan."""
        return Response(_whole(get_object_or_404(Incident, pk=pk)))


class Suspects(APIView):
    @extend_schema(parameters=[OpenApiParameter("days_back", int)], responses={200: shapes.SUSPECTS, 409: None})
    def get(self, request: Request, pk: int) -> Response:
        """What lies upstream of the symptom, ranked. Evidence comes with a `cause` that can be posted as it is."""
        if not (row := get_object_or_404(Incident, pk=pk)).symptom:
            raise Conflict("This incident was opened from its cause, and has no symptom.")
        return Response(suspects_of(row, request.query_params.get("days_back", "")))


def _step(name: str, body: type[serializers.Serializer], act: Callable[..., Incident], summary: str) -> Any:
    class Step(APIView):
        @extend_schema(description=summary, request=body, responses={200: shapes.INCIDENT, 403: None, 409: None})
        def post(self, request: Request, pk: int) -> Response:
            require(caller(request), Right.TAKE_PART)
            row = get_object_or_404(Incident, pk=pk)
            environment_for(request, row.environment)
            return Response(_whole(act(caller(request), row, **validated(body, request))))

    return name, Step.as_view()


STEPS = dict(
    [
        _step(
            "cause",
            CauseIn,
            lambda user, row, **said: incidents.name_cause(user, row, causes.Said(**said)),
            "Name the cause, or correct it.",
        ),
        _step("fixed", FixIn, incidents.mark_fixed, "Say when the cause was fixed."),
        _step("notify", NothingIn, incidents.notify, "Tell the owners of what it reached."),
        _step("comments", RemarkIn, incidents.comment, "Add a comment."),
        _step("pause", AssetsIn, recovery.pause, "Hold these back until what they read is good."),
        _step("resume", AssetsIn, recovery.resume, "Lift their pause."),
        _step("tick", TickIn, recovery.tick, "Tick off re-runs that no event reports."),
        _step("untick", AssetsIn, recovery.untick, "Take a tick back."),
        _step("resolve", ConclusionIn, recovery.resolve, "Close it, and freeze its recovery record."),
        _step("dismiss", ConclusionIn, recovery.dismiss, "Close it as a false alarm."),
    ]
)


class Status(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("asset", required=True), OpenApiParameter("env")], responses=AssetStatus
    )
    def get(self, request: Request) -> Response:
        """Whether an asset is `ok`, `flagged` or `paused`. Run its job only if `may_run` is true."""
        if not (name := request.query_params.get("asset", "").strip()):
            raise BadInput("Name the asset, as in ?asset=export:vat_return.")
        bound = getattr(request.auth, "environment", "")
        return Response(status.status_of(name, request.query_params.get("env") or bound))
