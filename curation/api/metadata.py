"""The routes for propagated metadata."""

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, environment_for, validated
from accounts.api_lists import paged_as
from curation.actions import metadata as actions
from curation.api import metadata_shapes as shapes
from curation.metadata import personal, stored
from curation.metadata.lookup import Lookup
from curation.metadata.reviews import open_reviews
from curation.metadata.summary import summary
from curation.propagation import table
from lineage.store.graph import StoredGraph, known_environment


def _parameters(*names: str) -> list[OpenApiParameter]:
    return [OpenApiParameter(name, int if name == "page" else str) for name in ("environment", *names)]


def _graph(request: Request) -> StoredGraph:
    return StoredGraph(known_environment(request.query_params.get("environment")))


class MetadataVerdict(serializers.Serializer):
    asset = serializers.CharField(help_text="A name, or name.column.")
    field = serializers.CharField()
    value = serializers.CharField(
        allow_null=True,
        allow_blank=True,
        default=None,
        help_text="Left out, it accepts the value that stands. Empty, it withdraws what a steward set.",
    )
    reason = serializers.CharField(allow_blank=True, default="", help_text="Needed for less protection.")
    basis = serializers.CharField(allow_null=True, default=None, help_text="As read. 409 if it has moved since.")


class MetadataVerdicts(serializers.Serializer):
    environment = serializers.CharField(allow_blank=True, default="")
    decisions = serializers.ListField(child=MetadataVerdict(), max_length=actions.MAX_AT_ONCE)


class PropagationRule(serializers.Serializer):
    transformation = serializers.CharField()
    field = serializers.CharField()
    outcome = serializers.CharField()


class PropagationRules(serializers.Serializer):
    rules = PropagationRule(many=True)


class Metadata(APIView):
    @extend_schema(parameters=_parameters("asset"), responses=shapes.ASSET)
    def get(self, request: Request) -> Response:
        """One asset or column as `weir show` gives it: each value with its state, rule and path."""
        return Response(summary(request.query_params.get("asset", ""), _graph(request)))

    @extend_schema(request=MetadataVerdicts, responses={201: shapes.DECIDED, 403: None, 409: None})
    def post(self, request: Request) -> Response:
        """Set, accept or withdraw values: all of them or none."""
        body = validated(MetadataVerdicts, request)
        graph = StoredGraph(known_environment(environment_for(request, body["environment"])))
        actions.decide(
            caller(request), graph.environment, [actions.Verdict.named(graph, **each) for each in body["decisions"]]
        )
        return Response({"decided": len(body["decisions"])}, status=201)


class Reviews(APIView):
    @extend_schema(parameters=_parameters("field", "state", "team", "page"), responses=shapes.REVIEWS)
    def get(self, request: Request) -> Response:
        """The columns where a decision is due, 50 to a page. `is_current` is false while propagation catches up."""
        environment = _graph(request).environment
        is_current = stored.is_current(environment)
        filters = {name: request.query_params.get(name, "") for name in ("field", "state", "team")}
        found = open_reviews(environment, **filters)
        return paged_as(request, found, lambda page: (each.to_json() for each in page), is_current=is_current)


class Rules(APIView):
    @extend_schema(responses=shapes.RULES)
    def get(self, request: Request) -> Response:
        return Response({"rules": table.Rules(StoredGraph().tightenings()).to_json()})

    @extend_schema(request=PropagationRules, responses=shapes.RULES)
    def patch(self, request: Request) -> Response:
        """Tighten rules, or put them back."""
        rules = validated(PropagationRules, request)["rules"]
        actions.tighten(caller(request), [(each["transformation"], each["field"], each["outcome"]) for each in rules])
        return self.get(request)


class PersonalData(APIView):
    @extend_schema(parameters=_parameters("asset", "category"), responses=shapes.PERSONAL_DATA)
    def get(self, request: Request) -> Response:
        """With `asset` or `category`: where that data ends up. Otherwise: where any starts, and what is violated."""
        asset, category = (request.query_params.get(name, "").strip() for name in ("asset", "category"))
        return Response(personal.described(Lookup(_graph(request)), asset, category))
