"""The routes for keys, records, the audit trail and exports."""

from datetime import datetime

from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts import trail
from accounts.access import require
from accounts.api import caller
from accounts.api_lists import page_schema, paged_as
from accounts.api_shapes import shape
from accounts.roles import Right
from impact.assessment_schema import RECORD
from impact.audit import keys
from impact.models import Record
from impact.views import record

_PAGE = OpenApiParameter("page", int)
_PERIOD = [OpenApiParameter(name, description="ISO 8601. A day counts in full.") for name in ("since", "until")]


class RecordSummary(serializers.Serializer):
    sequence = serializers.IntegerField()
    outcome = serializers.CharField()
    frozen_at = serializers.DateTimeField()
    digest = serializers.CharField()
    request = serializers.IntegerField(allow_null=True)
    incident = serializers.IntegerField(allow_null=True)
    title = serializers.CharField()


class AuditEntryOut(serializers.Serializer):
    id = serializers.IntegerField()
    at = serializers.DateTimeField()
    actor = serializers.CharField()
    action = serializers.CharField()
    subject = serializers.CharField()
    detail = serializers.DictField()


class _AnyAccept(DefaultContentNegotiation):
    """A download has one type, and its refusals are JSON."""

    def select_renderer(self, *arguments: object, **options: object) -> tuple[BaseRenderer, str]:
        return JSONRenderer(), JSONRenderer.media_type


_KEY = shape("PublicKey", key_id=str, algorithm=str, public_key=str, pem=str, since=datetime, current=bool)


class Keys(APIView):
    @extend_schema(responses=shape("Keyring", keys=[_KEY], problem=str | None))
    def get(self, request: Request) -> Response:
        """The public keys that sign this installation's records, or once did."""
        return Response(keys.keyring().to_json())


class Records(APIView):
    @extend_schema(operation_id="records_list", parameters=[_PAGE], responses=page_schema(RecordSummary))
    def get(self, request: Request) -> Response:
        """Records, newest first, 50 to a page."""
        return paged_as(request, record.listed(), list)


class OneRecord(APIView):
    @extend_schema(responses=RECORD)
    def get(self, request: Request, sequence: int) -> HttpResponse:
        """A record, byte for byte."""
        return HttpResponse(get_object_or_404(Record, sequence=sequence).document, "application/json")


class Chain(APIView):
    content_negotiation_class = _AnyAccept

    @extend_schema(parameters=_PERIOD, responses={(200, record.JSON_LINES): OpenApiTypes.BINARY})
    def get(self, request: Request) -> StreamingHttpResponse:
        """The chain of records, or a period of it, as `weir verify` reads it."""
        return record.chain_download(request)


class Trail(APIView):
    @extend_schema(parameters=[*map(OpenApiParameter, trail.FILTERS), _PAGE], responses=page_schema(AuditEntryOut))
    def get(self, request: Request) -> Response:
        """The audit trail, newest first, 50 to a page. For auditors and admins."""
        require(caller(request), Right.AUDIT)
        return paged_as(request, trail.matching(request.query_params), lambda page: map(trail.to_json, page))


class Export(APIView):
    content_negotiation_class = _AnyAccept

    @extend_schema(parameters=_PERIOD, responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request) -> StreamingHttpResponse:
        """A signed zip of a period. For auditors and admins."""
        return record.audit_download(request)
