"""The routes for the catalog: its environments, assets and statements."""

from django.http import Http404
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, require_unbound, validated
from accounts.api_lists import asked, asked_id, lists, paged
from lineage import models
from lineage.actions.owners import set_values
from lineage.api.environment import BY_DEFAULT, ENVIRONMENT, environment_read
from lineage.batch import Clause
from lineage.readers.metadata import Entry
from lineage.store.graph import StoredGraph
from lineage.views.catalog import listed
from lineage.vocabulary import AssetKind, Criticality, Role


class EnvironmentOut(serializers.Serializer):
    name = serializers.CharField()
    version = serializers.IntegerField(help_text="Rises whenever its graph or the owners change.")


class AssetName(serializers.Serializer):
    id = serializers.IntegerField()
    reference = serializers.CharField(source="key.full_reference", help_text="How other routes and commands name it.")
    name = serializers.CharField()
    namespace = serializers.CharField()
    kind = serializers.CharField()


class AssetOut(AssetName):
    owner = serializers.CharField(allow_null=True)
    owner_origin = serializers.CharField()
    criticality = serializers.SerializerMethodField()
    criticality_origin = serializers.CharField()

    def get_criticality(self, asset: models.Asset) -> str | None:
        return asset.criticality or None


class ColumnOut(serializers.Serializer):
    name = serializers.CharField()
    type = serializers.CharField()
    description = serializers.CharField()


class ProcessSummary(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    dialect = serializers.CharField()
    environment = serializers.CharField()
    target = AssetName()
    job = serializers.IntegerField(source="job_id", allow_null=True)
    revision = serializers.CharField()
    valid_from = serializers.DateTimeField()
    valid_to = serializers.DateTimeField(allow_null=True)


class ClauseOut(serializers.Serializer):
    kind = serializers.CharField(help_text="join, filter or grouping.")
    text = serializers.CharField()
    note = serializers.CharField()


class ProcessOut(ProcessSummary):
    code = serializers.CharField()
    clauses = serializers.SerializerMethodField()

    @extend_schema_field(ClauseOut(many=True))
    def get_clauses(self, process: models.Process) -> list[dict[str, str]]:
        return [Clause(*each)._asdict() for each in process.clauses]


class AssetShape(serializers.Serializer):
    """What one environment says of an asset."""

    description = serializers.CharField(source="asset.description")
    path = serializers.CharField(source="asset.path")
    tags = serializers.ListField(source="asset.tags", child=serializers.CharField())
    attributes = serializers.DictField(source="asset.attributes")
    columns = ColumnOut(source="asset.columns", many=True)
    columns_complete = serializers.BooleanField(source="asset.complete")
    other_names = serializers.ListField(child=serializers.CharField())
    sources = AssetName(many=True)
    readers = AssetName(many=True)


class AssetDetail(AssetOut, AssetShape):
    """An asset, with what one environment says of it."""


class AssetEdit(serializers.Serializer):
    owner = serializers.CharField(required=False, allow_blank=True, allow_null=True, help_text="A team's name.")
    criticality = serializers.CharField(
        required=False, allow_blank=True, allow_null=True, help_text=f"One of: {', '.join(Criticality)}."
    )


class Environments(APIView):
    @lists("environments", EnvironmentOut)
    def get(self, request: Request) -> Response:
        return paged(request, models.Environment.objects.order_by("name"), EnvironmentOut)


class Assets(APIView):
    @lists(
        "assets",
        AssetOut,
        q="Words, each in a name, a tag or a column.",
        kind=f"One of: {', '.join(AssetKind)}. Tests are listed only when asked for.",
        owner="A team's name, or - for none.",
        criticality=f"One of: {', '.join(Criticality)}; or - for unrated.",
        environment=BY_DEFAULT,
    )
    def get(self, request: Request) -> Response:
        """Search the catalog. Matches by name come first."""
        text, kind, owner, rating = (asked(request, name) for name in ("q", "kind", "owner", "criticality"))
        kind = kind and AssetKind.parse(kind)
        rating = rating if rating in ("", "-") else Criticality.parse(rating)
        found = listed(StoredGraph(environment_read(request)), text, kind, owner, rating)
        return paged(request, found, AssetOut)


class OneAsset(APIView):
    @extend_schema(parameters=[ENVIRONMENT], responses=AssetDetail)
    def get(self, request: Request, pk: int) -> Response:
        """Another name of a table answers with the one that stands for it. 404 if the environment lacks it."""
        graph = StoredGraph(environment_read(request))
        row = get_object_or_404(models.Asset, pk=graph.groups.first(pk))
        if (node := graph.nodes([row.key]).get(row.key)) is None:
            raise Http404
        shape = {
            "asset": node.asset,
            "other_names": [key.full_reference for key in node.asset.other_keys],
            "sources": graph.asset_rows({edge.source for edge in graph.edges_at([row.key], True, role=Role.READS)}),
            "readers": graph.asset_rows({edge.target for edge in graph.edges_at([row.key], False, role=Role.READS)}),
        }
        return Response({**AssetOut(row).data, **AssetShape(shape).data})

    @extend_schema(request=AssetEdit, responses=AssetOut)
    def patch(self, request: Request, pk: int) -> Response:
        """Set the owner or criticality, in all environments. Null or empty leaves it to code and rules again."""
        require_unbound(request)
        key, body = get_object_or_404(models.Asset, pk=pk).key, validated(AssetEdit, request)
        set_values(caller(request), [Entry(key, "", field, value or "") for field, value in body.items()])
        return Response(AssetOut(models.Asset.objects.get(pk=pk)).data)


class Processes(APIView):
    @lists("processes", ProcessSummary, q="Part of a name.", asset="The id of what it writes.", environment=BY_DEFAULT)
    def get(self, request: Request) -> Response:
        """The statements that hold now."""
        graph = StoredGraph(environment_read(request))
        found = graph.rows(models.Process).filter(name__icontains=asked(request, "q"))
        if (asset := asked_id(request, "asset")) is not None:
            found = found.filter(target__in=graph.groups.members(graph.groups.first(asset)))
        found = found.select_related("target").defer("code", "binding", "clauses")
        return paged(request, found.order_by("name", "pk"), ProcessSummary)


class OneProcess(APIView):
    @extend_schema(responses=ProcessOut)
    def get(self, request: Request, pk: int) -> Response:
        """One statement: its SQL, joins, filters and grouping."""
        return Response(ProcessOut(get_object_or_404(models.Process, pk=pk)).data)
