"""The routes for change requests and impact."""

from collections.abc import Callable
from dataclasses import replace

from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.actions.people import find_user
from accounts.api import caller, environment_for, validated
from accounts.api_lists import asked, list_schema, lists, paged
from accounts.api_shapes import shape
from accounts.large_json import LargeJSONRenderer
from accounts.models import User
from curation.api.edge_bodies import CuratedEdgeOut
from impact import serializers
from impact.actions import decisions, requests, ticking
from impact.assessment_schema import ASSESSMENT, RECORD
from impact.models import ChangeRequest
from impact.serializers import RequestOut, ReviewOut, given
from impact.showing import request_to_show
from impact.states import State
from impact.what_if import graph_for, what_if


def _request(pk: int) -> ChangeRequest:
    return get_object_or_404(ChangeRequest, pk=pk)


class Impact(APIView):
    renderer_classes = (LargeJSONRenderer,)

    @extend_schema(request=serializers.WhatIf, responses=ASSESSMENT)
    def post(self, request: Request) -> Response:
        """Assess changes without storing anything."""
        body = validated(serializers.WhatIf, request)
        return Response(what_if(body["changes"], graph_for(body.get("environment"), body.get("at"))))


class Changes(APIView):
    @lists("changes", serializers.RequestSummary, state="A state.", q="Part of a title.", author="An address.")
    def get(self, request: Request) -> Response:
        """Change requests, newest first, 50 to a page."""
        found = ChangeRequest.objects.select_related("author").defer("assessment", "subgraph").order_by("-pk")
        if state := request.query_params.get("state"):
            found = found.filter(state=State.parse(state))
        if author := asked(request, "author"):
            found = found.filter(author__email=author.lower())
        return paged(request, found.filter(title__icontains=asked(request, "q")), serializers.RequestSummary)

    @extend_schema(request=serializers.Proposal, responses={201: RequestOut})
    def post(self, request: Request) -> Response:
        """Propose a change. It is analysed in the background."""
        body = given(validated(serializers.Proposal, request))
        environment, draft = body.pop("environment", ""), body.pop("draft")
        created = requests.propose(caller(request), requests.Proposal(**body), environment, draft)
        return Response(RequestOut(created).data, status=201)


class Change(APIView):
    renderer_classes = (LargeJSONRenderer,)

    @extend_schema(responses=RequestOut)
    def get(self, request: Request, pk: int) -> Response:
        return Response(RequestOut(request_to_show(pk)).data)

    @extend_schema(request=serializers.ProposalEdit, responses=RequestOut)
    def patch(self, request: Request, pk: int) -> Response:
        """Edit an open request. Only the teams whose digest moves are asked again."""
        change, body = _request(pk), given(validated(serializers.ProposalEdit, request, editing=True))
        edited = requests.edit(caller(request), change, replace(requests.Proposal.of(change), **body))
        return Response(RequestOut(edited).data)


class Decisions(APIView):
    @extend_schema(request=serializers.DecisionIn, responses={201: ReviewOut, 403: None, 409: None})
    def post(self, request: Request, pk: int) -> Response:
        """Decide for a team. 403: not yours to decide. 409: the digest is outdated."""
        verdict = decisions.Verdict(**given(validated(serializers.DecisionIn, request)))
        return Response(ReviewOut(decisions.decide(caller(request), _request(pk), verdict)).data, status=201)


class UsedColumns(APIView):
    @extend_schema(responses=list_schema(shape("ColumnOffer", asset=str, columns={str: [str]})))
    def get(self, request: Request, pk: int) -> Response:
        """Your assets that are `unknown` because they read a source table by table, with the columns to tick."""
        results = [
            {
                "asset": asset.key.full_reference,
                "columns": {each.key.full_reference: [column.name for column in each.columns] for each in sources},
            }
            for asset, sources in ticking.offers(caller(request), _request(pk))
        ]
        return Response({"results": results})

    @extend_schema(request=serializers.UsedColumns, responses={201: CuratedEdgeOut(many=True), 403: None})
    def post(self, request: Request, pk: int) -> Response:
        """Say which columns one of them uses. That counts at once, and stewards review it."""
        change, body = _request(pk), validated(serializers.UsedColumns, request)
        environment_for(request, change.environment)
        edges = ticking.tick(caller(request), change, body["asset"], body["columns"])
        return Response(CuratedEdgeOut(edges, many=True).data, status=201)


class Comments(APIView):
    @extend_schema(request=serializers.Comment, responses={201: serializers.Comment})
    def post(self, request: Request, pk: int) -> Response:
        event = decisions.comment(caller(request), _request(pk), validated(serializers.Comment, request)["comment"])
        return Response({"comment": event.text}, status=201)


class HandOver(APIView):
    @extend_schema(request=serializers.HandOver, responses=ReviewOut)
    def post(self, request: Request, pk: int) -> Response:
        body = validated(serializers.HandOver, request)
        review = decisions.hand_over(caller(request), _request(pk), body["team"], find_user(body["to"]))
        return Response(ReviewOut(review).data)


class Override(APIView):
    @extend_schema(request=serializers.Override, responses=RequestOut)
    def post(self, request: Request, pk: int) -> Response:
        reason = validated(serializers.Override, request)["reason"]
        return Response(RequestOut(decisions.override(caller(request), _request(pk), reason)).data)


class Step(APIView):
    """Submit a draft, withdraw a request, or mark it as deployed."""

    step: Callable[[User, ChangeRequest], ChangeRequest] | None = None

    @extend_schema(request=None, responses=RequestOut)
    def post(self, request: Request, pk: int) -> Response:
        assert self.step
        return Response(RequestOut(self.step(caller(request), _request(pk))).data)


class LatestRecord(APIView):
    @extend_schema(responses=RECORD)
    def get(self, request: Request, pk: int) -> HttpResponse:
        """The latest frozen record, byte for byte, as `weir verify` reads it."""
        record = _request(pk).records.order_by("-sequence").first()
        if record is None:
            raise NotFound("This request has no outcome yet, so no record.")
        return HttpResponse(record.document, content_type="application/json")
