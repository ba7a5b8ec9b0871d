"""The routes for the policy and for migration plans."""

from datetime import datetime
from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, validated
from accounts.api_lists import list_schema, page_schema, paged
from accounts.api_shapes import shape
from accounts.errors import BadInput
from impact.actions import plans
from impact.actions.policy import save_policy
from impact.policy.dry_run import dry_run
from impact.policy.versions import history, in_force
from impact.rules.policy import Scope
from impact.states import PlanState


class PolicyDraft(serializers.Serializer):
    levels = serializers.DictField(
        child=serializers.DictField(),
        required=False,
        help_text="By criticality, or `unrated`: any of mode, approvals, days and tests. The rest stays as it is.",
    )
    tests_hold = serializers.CharField(required=False, help_text=f"One of: {', '.join(Scope)}.")
    note = serializers.CharField(allow_blank=True, default="")
    version = serializers.IntegerField(required=False, help_text="The version that you read, which must still hold.")

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        # A mistyped key would otherwise read as a policy that was tightened.
        if unknown := sorted(set(self.initial_data) - set(self.fields)):
            raise BadInput(f"Unknown field '{unknown[0][:60]}'. Use any of: {', '.join(self.fields)}.")
        return attrs


class PlanOut(serializers.Serializer):
    id = serializers.IntegerField()
    request = serializers.IntegerField(source="request_id")
    team = serializers.CharField(source="team.name")
    plan = serializers.CharField()
    date = serializers.DateField()
    state = serializers.CharField()
    done_by = serializers.CharField(source="done.email", default=None, allow_null=True)
    done_at = serializers.DateTimeField(source="done.at", default=None, allow_null=True)


class PlanDone(serializers.Serializer):
    note = serializers.CharField(allow_blank=True, default="")


_TERMS = shape("PolicyTerms", mode=str, approvals=int, days=int, tests=[str])
_IN_FORCE = {"version": int, "tests_hold": str, "levels": {str: _TERMS}}
_POLICY = shape("Policy", **_IN_FORCE)
_VERSION = shape("PolicyVersion", **_IN_FORCE, author=str, note=str, saved_at=datetime | None)
_DEMANDS = shape(
    "Demands",
    reviews=[shape("DemandedReview", team=str, mode=str, approvals=int)],
    days=int | None,
    tests=[shape("DemandedTest", kind=str, assets=int)],
    tests_hold_approval=bool,
)
_TRIED = shape("Tried", id=int, title=str, state=str, version=int, asked=_DEMANDS, would_ask=_DEMANDS, differs=bool)


class PolicyInForce(APIView):
    @extend_schema(responses=_POLICY)
    def get(self, request: Request) -> Response:
        return Response(in_force().to_json())

    @extend_schema(request=PolicyDraft, responses={200: _POLICY, 403: None, 409: None})
    def patch(self, request: Request) -> Response:
        """Save a new version. It applies to requests that are filed from now on."""
        body = validated(PolicyDraft, request)
        return Response(save_policy(caller(request), body, body["note"], body.get("version")).to_json())


class Versions(APIView):
    @extend_schema(responses=list_schema(_VERSION))
    def get(self, request: Request) -> Response:
        """Every version of the policy, newest first."""
        results = [
            each.document | {"author": each.author, "note": each.note, "saved_at": each.saved_at} for each in history()
        ]
        return Response({"results": results})


class DryRun(APIView):
    @extend_schema(request=PolicyDraft, responses=shape("DryRun", compared=int, different=int, results=[_TRIED]))
    def post(self, request: Request) -> Response:
        """What a draft would have asked of the latest 200 requests. Nothing is stored."""
        return Response(dry_run(in_force().amended(validated(PolicyDraft, request))))


class Plans(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("state", description=", ".join(PlanState)), OpenApiParameter("page", int)],
        responses=page_schema(PlanOut),
    )
    def get(self, request: Request) -> Response:
        """Migration plans by date, 50 to a page."""
        return paged(request, plans.plans_in(request.query_params.get("state", "")), PlanOut)


class FinishPlan(APIView):
    @extend_schema(request=PlanDone, responses={200: PlanOut, 403: None, 409: None})
    def post(self, request: Request, pk: int) -> Response:
        plan = get_object_or_404(plans.plans_in(), pk=pk)
        return Response(PlanOut(plans.mark_done(caller(request), plan, validated(PlanDone, request)["note"])).data)
