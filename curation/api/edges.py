"""The routes for curated edges."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, environment_for, validated
from accounts.api_lists import paged
from accounts.api_shapes import shape, sometimes
from accounts.errors import BadInput
from accounts.models import User
from curation.actions import edges
from curation.actions.edge_assets import NewAsset
from curation.actions.edge_imports import BadRows, import_edges
from curation.api import edge_bodies as bodies
from curation.api.edge_bodies import CuratedEdgeHistory, CuratedEdgeOut
from curation.edges.claims import Claim, Line, in_role
from curation.edges.ends import find_end
from curation.edges.listing import FILTERS, listed
from curation.edges.matching import suggestions
from curation.models.edges import CuratedEdge
from lineage.readers.files import InputFile
from lineage.store.bulk import among
from lineage.store.graph import StoredGraph, known_environment

_ENVIRONMENT = OpenApiParameter("env", description="By default the token's environment, or prod.")


def _writable(request: Request, pk: int) -> CuratedEdge:
    edge = get_object_or_404(CuratedEdge.objects.loaded(), pk=pk)
    environment_for(request, edge.environment)
    return edge


def _read_environment(request: Request) -> str:
    return known_environment(request.query_params.get("env") or environment_for(request, ""))


def _claim(body: dict[str, Any], base: Claim) -> Claim:
    said = {each.name: body[each.name] for each in fields(Claim) if each.name in body}
    said |= {name: said[name] or "" for name in ("category", "transformation", "evidence_link") if name in said}
    if "lines" in said:
        said["lines"] = tuple(
            in_role(Line(*(line.get(name) or "" for name in Line._fields)), line.get("role") or "")
            for line in said["lines"]
        )
    return replace(base, **said)


class Edges(APIView):
    @extend_schema(
        operation_id="edges_list",
        parameters=[
            _ENVIRONMENT,
            OpenApiParameter("state", description=f"One of: {', '.join(FILTERS)}."),
            OpenApiParameter("q", description="Part of either end's name."),
            OpenApiParameter("page", int),
        ],
        responses=bodies.CuratedEdgePage,
    )
    def get(self, request: Request) -> Response:
        """Curated edges, newest first, 50 to a page."""
        query = request.query_params
        return paged(
            request, listed(_read_environment(request), query.get("state", ""), query.get("q", "")), CuratedEdgeOut
        )

    @extend_schema(request=bodies.EdgeProposal, responses={201: CuratedEdgeOut, 409: None})
    def post(self, request: Request) -> Response:
        """Propose an edge. 409: the two assets already have one."""
        body = validated(bodies.EdgeProposal, request)
        new = (NewAsset(**body[end]) if end in body else None for end in ("new_source", "new_target"))
        proposal = edges.Proposal(body["source"], body["target"], _claim(body, Claim("")), *new)
        edge = edges.propose(caller(request), proposal, environment_for(request, body["environment"]), body["draft"])
        return Response(CuratedEdgeOut(edge).data, status=201)


class Edge(APIView):
    @extend_schema(responses=CuratedEdgeHistory)
    def get(self, request: Request, pk: int) -> Response:
        return Response(CuratedEdgeHistory(get_object_or_404(CuratedEdge.objects.loaded(), pk=pk)).data)

    @extend_schema(request=bodies.EdgeEdit, responses={200: CuratedEdgeOut, 409: None})
    def patch(self, request: Request, pk: int) -> Response:
        """Make a new version, which is reviewed again. What is left out stays as it is."""
        edge, body = _writable(request, pk), validated(bodies.EdgeEdit, request)
        seen = body.get("version", edge.last_number)
        edge = edges.edit(caller(request), edge, _claim(body, edge.shown.claim), seen, body["draft"])
        return Response(CuratedEdgeOut(edge).data)


class Step(APIView):
    """Propose a draft, or withdraw the pending version."""

    step: Callable[[User, CuratedEdge], CuratedEdge] | None = None

    @extend_schema(request=None, responses=CuratedEdgeOut)
    def post(self, request: Request, pk: int) -> Response:
        assert self.step
        return Response(CuratedEdgeOut(self.step(caller(request), _writable(request, pk))).data)


class Retirement(APIView):
    @extend_schema(request=bodies.EdgeRetirement, responses=CuratedEdgeOut)
    def post(self, request: Request, pk: int) -> Response:
        """An approved edge counts until a steward approves this too."""
        reason = validated(bodies.EdgeRetirement, request)["reason"]
        return Response(CuratedEdgeOut(edges.retire(caller(request), _writable(request, pk), reason)).data)


class Review(APIView):
    @extend_schema(
        operation_id="edges_review_one",
        request=bodies.EdgeReview,
        responses={201: CuratedEdgeOut, 403: None, 409: None},
    )
    def post(self, request: Request, pk: int) -> Response:
        """403: you wrote this version, or are no steward. 409: the version has moved."""
        body, edge = validated(bodies.EdgeReview, request), _writable(request, pk)
        [edge] = edges.review(caller(request), {edge.pk: body["version"]}, body["decision"], body["comment"])
        return Response(CuratedEdgeOut(edge).data, status=201)


class Reviews(APIView):
    @extend_schema(request=bodies.EdgeReviews, responses={201: CuratedEdgeOut(many=True), 403: None, 409: None})
    def post(self, request: Request) -> Response:
        """Review many edges: all of them, or none."""
        body = validated(bodies.EdgeReviews, request)
        seen = {each["id"]: each["version"] for each in body["edges"]}
        for environment in set(CuratedEdge.objects.filter(pk__in=among(seen)).values_list("environment", flat=True)):
            environment_for(request, environment)
        reviewed = edges.review(caller(request), seen, body["decision"], body["comment"])
        return Response(CuratedEdgeOut(reviewed, many=True).data, status=201)


class Suggestions(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("source", required=True), OpenApiParameter("target", required=True), _ENVIRONMENT],
        responses=shape("EdgeSuggestions", lines=[shape("SuggestedLine", source_column=str, target_column=str)]),
    )
    def get(self, request: Request) -> Response:
        """The columns of two assets that match by name."""
        graph = StoredGraph(_read_environment(request))
        ends = (find_end(request.query_params.get(end, ""), graph).asset for end in ("source", "target"))
        found = suggestions(*([column.name for column in asset.columns] for asset in ends))
        return Response({"lines": [{"source_column": a, "target_column": b} for a, b in found.items()]})


_IMPORTED = shape(
    "EdgeImport",
    **dict.fromkeys(("file", "environment", "author", "summary"), str),
    **dict.fromkeys(("new", "changed", "unchanged"), int),
    dry_run=bool,
    edges=[dict],
    new_assets=[dict],
    notes=[str],
)
_BAD_ROWS = shape("BadRows", error=str, rows=sometimes([dict]))


class Import(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=bodies.EdgeUpload, responses={200: _IMPORTED, 400: _BAD_ROWS})
    def post(self, request: Request) -> Response:
        """Propose the edges of a spreadsheet, all or none. A refusal lists its errors under `rows`."""
        body, author = validated(bodies.EdgeUpload, request), caller(request)
        if body["author"].lower() not in ("", author.email):
            raise BadInput(f"The token belongs to {author.email}, who would be the author, not {body['author']}.")
        file, environment = (
            InputFile(body["file"].name, body["file"].read()),
            environment_for(request, body["environment"]),
        )
        try:
            return Response(import_edges(author, file, environment, body["dry_run"]))
        except BadRows as error:
            return Response({"error": str(error), "rows": error.rows}, status=error.status)
