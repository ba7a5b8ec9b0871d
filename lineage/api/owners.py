"""The routes for ownership rules."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, require_unbound, validated
from accounts.api_lists import asked, lists, paged
from lineage.actions import owners
from lineage.models import OwnershipRule
from lineage.rule_matching import Match
from lineage.rule_reach import described_rules
from lineage.vocabulary import Criticality

_MATCHES = f"One of: {', '.join(Match)}."


class OwnershipRuleIn(serializers.Serializer):
    match = serializers.CharField(help_text=_MATCHES)
    pattern = serializers.CharField()
    team = serializers.CharField(default="", allow_blank=True)
    criticality = serializers.CharField(default="", allow_blank=True, help_text=f"One of: {', '.join(Criticality)}.")


class OwnershipRuleOut(serializers.Serializer):
    id = serializers.IntegerField()
    match = serializers.CharField()
    pattern = serializers.CharField()
    team = serializers.CharField(allow_null=True)
    criticality = serializers.CharField(allow_null=True)
    assets = serializers.IntegerField(help_text="How many it decides for.")


class Rules(APIView):
    @lists("ownership_rules", OwnershipRuleOut, match=_MATCHES, team="A team's name.")
    def get(self, request: Request) -> Response:
        rules = described_rules()
        if match := asked(request, "match"):
            kind = Match.parse(match)
            rules = [rule for rule in rules if rule["match"] == kind]
        if team := asked(request, "team").casefold():
            rules = [rule for rule in rules if (rule["team"] or "").casefold() == team]
        return paged(request, rules, OwnershipRuleOut)

    @extend_schema(request=OwnershipRuleIn, responses={201: OwnershipRuleOut})
    def post(self, request: Request) -> Response:
        """A rule with the same match and pattern is replaced."""
        require_unbound(request)
        saved = owners.save_rule(caller(request), **validated(OwnershipRuleIn, request))
        return Response(next(rule for rule in described_rules() if rule["id"] == saved.pk), status=201)


class OneRule(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        require_unbound(request)
        owners.remove_rule(caller(request), get_object_or_404(OwnershipRule, pk=pk))
        return Response(status=204)
