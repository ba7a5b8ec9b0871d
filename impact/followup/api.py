"""The routes for stand-ins, watching, a review's own deadline, and the reviews of overrides."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.actions.people import find_user
from accounts.api import caller, validated
from accounts.api_lists import list_schema, page_schema, paged_as
from impact.actions import delegations, extensions, override_reviews, watches
from impact.deciders import Roster
from impact.followup import overrides
from impact.followup.deadlines import chase_of
from impact.models import ChangeRequest
from impact.models.followup import Delegation, OverrideReview
from lineage import names
from lineage.models import Asset
from lineage.store.graph import StoredGraph, known_environment


class DelegationIn(serializers.Serializer):
    stand_in = serializers.EmailField(help_text="Their address.")
    first_day = serializers.DateField(default=None, allow_null=True, help_text="Left out, today.")
    last_day = serializers.DateField()


class DelegationOut(serializers.Serializer):
    id = serializers.IntegerField()
    person = serializers.EmailField(source="person.email")
    stand_in = serializers.EmailField(source="stand_in.email")
    first_day = serializers.DateField()
    last_day = serializers.DateField()


class ExtensionIn(serializers.Serializer):
    team = serializers.CharField()
    until = serializers.DateField()
    reason = serializers.CharField(default="", allow_blank=True)


class DeadlineOut(serializers.Serializer):
    team = serializers.CharField(source="review.team.name")
    deadline = serializers.DateField(allow_null=True)
    escalated_for = serializers.DateField(allow_null=True, help_text="The deadline that was missed, if any.")


class WatchIn(serializers.Serializer):
    asset = serializers.CharField()
    environment = serializers.CharField(default="", allow_blank=True, help_text="Where to look the name up.")


class WatchOut(serializers.Serializer):
    id = serializers.IntegerField(help_text="The asset's.")
    asset = serializers.CharField(source="key.full_reference")


class OverrideFinding(serializers.Serializer):
    finding = serializers.CharField(help_text=f"One of: {', '.join(override_reviews.FINDINGS)}.")
    comment = serializers.CharField()


class OverrideReviewOut(serializers.Serializer):
    id = serializers.IntegerField()
    request = serializers.IntegerField(source="request_id")
    state = serializers.CharField()
    overridden_by = serializers.EmailField(source="override.email")
    overridden_at = serializers.DateTimeField(source="override.at")
    reason = serializers.CharField(source="override.text")
    waiting_for = serializers.SerializerMethodField()
    reviewed_by = serializers.EmailField(source="finding.email", default=None, allow_null=True)
    comment = serializers.CharField(source="finding.text", default=None, allow_null=True)

    def get_waiting_for(self, review: OverrideReview) -> list[str]:
        return [] if review.finding else [user.email for user in overrides.reviewers(review, self.context["roster"])]


class Delegations(APIView):
    @extend_schema(responses=list_schema(DelegationOut))
    def get(self, request: Request) -> Response:
        """The current and coming periods that involve you. An admin sees everyone's."""
        return Response({"results": DelegationOut(delegations.involving(caller(request)), many=True).data})

    @extend_schema(request=DelegationIn, responses={201: DelegationOut, 409: None})
    def post(self, request: Request) -> Response:
        """Name your stand-in. 409: the period overlaps another."""
        body = validated(DelegationIn, request)
        named = delegations.delegate(caller(request), find_user(body["stand_in"]), body["first_day"], body["last_day"])
        return Response(DelegationOut(named).data, status=201)


class OneDelegation(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        delegations.end(caller(request), get_object_or_404(Delegation, pk=pk))
        return Response(status=204)


class Deadlines(APIView):
    @extend_schema(responses=list_schema(DeadlineOut))
    def get(self, request: Request, pk: int) -> Response:
        """Each review's deadline."""
        chases = [chase_of(review) for review in get_object_or_404(ChangeRequest, pk=pk).current_reviews()]
        return Response({"results": DeadlineOut(chases, many=True).data})

    @extend_schema(request=ExtensionIn, responses={200: DeadlineOut, 403: None, 409: None})
    def post(self, request: Request, pk: int) -> Response:
        """Move the deadline of a review that is yours to decide."""
        change, body = get_object_or_404(ChangeRequest, pk=pk), validated(ExtensionIn, request)
        return Response(DeadlineOut(extensions.extend(caller(request), change, **body)).data)


class Watches(APIView):
    @extend_schema(responses=list_schema(WatchOut))
    def get(self, request: Request) -> Response:
        return Response({"results": WatchOut(watches.watched_by(caller(request)), many=True).data})

    @extend_schema(request=WatchIn, responses={201: WatchOut})
    def post(self, request: Request) -> Response:
        """Watch an asset. Naming a column watches its dataset."""
        body = validated(WatchIn, request)
        key = names.find(body["asset"], StoredGraph(known_environment(body["environment"]))).asset.key
        asset = get_object_or_404(Asset, namespace=key.namespace, name=key.name, kind=key.kind)
        watches.watch(caller(request), asset)
        return Response(WatchOut(asset).data, status=201)


class OneWatch(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        watches.unwatch(caller(request), get_object_or_404(Asset, pk=pk))
        return Response(status=204)


class OverrideReviews(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("state"), OpenApiParameter("page", int)], responses=page_schema(OverrideReviewOut)
    )
    def get(self, request: Request) -> Response:
        """Newest first, 50 to a page. A state is `open`, `upheld` or `disputed`."""
        state = request.query_params.get("state")
        found, context = overrides.listed().filter(state=state) if state else overrides.listed(), {"roster": Roster()}
        return paged_as(request, found, lambda page: OverrideReviewOut(page, many=True, context=context).data)


class OverrideFindings(APIView):
    @extend_schema(request=OverrideFinding, responses={201: OverrideReviewOut, 403: None, 409: None})
    def post(self, request: Request, pk: int) -> Response:
        """Uphold or dispute an override."""
        review, body = get_object_or_404(OverrideReview, pk=pk), validated(OverrideFinding, request)
        return Response(OverrideReviewOut(override_reviews.conclude(caller(request), review, **body)).data, status=201)
