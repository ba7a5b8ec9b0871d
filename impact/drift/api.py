"""The routes for changes that shipped without approval."""

from datetime import datetime

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.address import absolute
from accounts.api import caller, validated
from accounts.api_lists import paged_as
from accounts.api_shapes import shape
from impact.actions import shipped
from impact.drift.listing import STATES, as_json, listed, uncompared

_SHIPPED = shape(
    "ShippedChange",
    **dict.fromkeys(("id", "shipment", "affected_count"), int),
    **dict.fromkeys(("summary", "kind", "namespace", "asset", "shipped_with", "revision", "diff", "comment"), str),
    **dict.fromkeys(("column", "to", "owner", "project", "imported_by", "job", "acknowledged_by"), str | None),
    **dict.fromkeys(("import", "proposal"), int | None),
    **dict.fromkeys(("shipped_at", "recorded_at"), datetime),
    acknowledged_at=datetime | None,
    affected=[dict],
    open_requests=[int],
)


class AcknowledgementIn(serializers.Serializer):
    comment = serializers.CharField()


class ShippedChanges(APIView):
    @extend_schema(
        parameters=[
            OpenApiParameter("state", enum=STATES),
            OpenApiParameter("shipment", int),
            OpenApiParameter("page", int),
        ],
        responses=shape("ShippedChangePage", count=int, page=int, results=[_SHIPPED], waiting=int, failed=[str]),
    )
    def get(self, request: Request) -> Response:
        """Changes that shipped without approval. Newest first, 50 to a page."""
        asked = request.query_params
        rows = listed(asked.get("state") or "all", asked.get("shipment", ""))
        return paged_as(request, rows, lambda page: map(as_json, page), **uncompared())


class Acknowledgement(APIView):
    @extend_schema(request=AcknowledgementIn, responses={201: _SHIPPED, 403: None, 409: None})
    def post(self, request: Request, pk: int) -> Response:
        """Acknowledge one, as a steward or its owner."""
        row, body = get_object_or_404(listed(), pk=pk), validated(AcknowledgementIn, request)
        return Response(as_json(shipped.acknowledge(caller(request), row, body["comment"])), status=201)


class DriftProposal(APIView):
    @extend_schema(request=None, responses={201: shape("Proposed", id=int, state=str, url=str), 403: None, 409: None})
    def post(self, request: Request, pk: int) -> Response:
        """Propose schema drift as a change request."""
        change = shipped.propose(caller(request), get_object_or_404(listed(), pk=pk))
        return Response({"id": change.pk, "state": change.state, "url": absolute(change.get_absolute_url())}, 201)
