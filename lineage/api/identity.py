"""The routes for likely duplicates, merges and namespace mappings."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, environment_for, validated
from accounts.api_lists import lists, paged
from lineage import identity_list, models
from lineage.actions import identity as actions
from lineage.api.assets import AssetName
from lineage.api.environment import BY_DEFAULT, InEnvironment, environment_read


class DuplicateOut(serializers.Serializer):
    first = AssetName()
    second = AssetName()
    likely = serializers.BooleanField(source="is_likely")


class IdentityDecisionIn(InEnvironment):
    first = serializers.CharField()
    second = serializers.CharField()
    same = serializers.BooleanField(help_text="True merges them, and false keeps them apart.")
    reason = serializers.CharField(default="", allow_blank=True)


class IdentityDecisionOut(serializers.Serializer):
    id = serializers.IntegerField()
    environment = serializers.CharField()
    first = AssetName()
    second = AssetName()
    same = serializers.BooleanField()
    reason = serializers.CharField()
    decided_by = serializers.CharField()
    decided_at = serializers.DateTimeField()


class MappingIn(InEnvironment):
    reported = serializers.CharField()
    means = serializers.CharField()
    project = serializers.CharField(default="", allow_blank=True, help_text="Left out, it holds for all.")


class MappingOut(serializers.Serializer):
    id = serializers.IntegerField()
    environment = serializers.CharField()
    reported = serializers.CharField()
    means = serializers.CharField()
    project = serializers.CharField()


class Duplicates(APIView):
    @lists("identity_suspects", DuplicateOut, environment=BY_DEFAULT)
    def get(self, request: Request) -> Response:
        """Pairs of names that may be one table, the likely ones first."""
        return paged(request, identity_list.suspects(environment_read(request)), DuplicateOut)


class Decisions(APIView):
    @lists("identity_decisions", IdentityDecisionOut, environment=BY_DEFAULT)
    def get(self, request: Request) -> Response:
        """Those that stand, newest first."""
        return paged(request, identity_list.decisions(environment_read(request)), IdentityDecisionOut)

    @extend_schema(request=IdentityDecisionIn, responses={201: IdentityDecisionOut})
    def post(self, request: Request) -> Response:
        """It replaces an earlier decision on the same two."""
        body = validated(IdentityDecisionIn, request)
        body["environment"] = environment_for(request, body["environment"])
        return Response(IdentityDecisionOut(actions.decide(caller(request), **body)).data, status=201)


class OneDecision(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Undo it."""
        decision = get_object_or_404(models.IdentityDecision, pk=pk)
        environment_for(request, decision.environment)
        actions.undo(caller(request), decision)
        return Response(status=204)


class Mappings(APIView):
    @lists("identity_mappings", MappingOut, environment=BY_DEFAULT)
    def get(self, request: Request) -> Response:
        return paged(request, identity_list.mappings(environment_read(request)), MappingOut)

    @extend_schema(request=MappingIn, responses={201: MappingOut})
    def post(self, request: Request) -> Response:
        """Say what a reported namespace means. Jobs are read again in the background."""
        body = validated(MappingIn, request)
        body["environment"] = environment_for(request, body["environment"])
        return Response(MappingOut(actions.map_namespace(caller(request), **body)).data, status=201)


class OneMapping(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        mapping = get_object_or_404(models.NamespaceMapping, pk=pk)
        environment_for(request, mapping.environment)
        actions.unmap_namespace(caller(request), mapping)
        return Response(status=204)
