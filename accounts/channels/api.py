"""The routes for channels and their delivery log, all for admins."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.access import require
from accounts.actions import channels
from accounts.api import caller, validated
from accounts.api_lists import list_schema, page_schema, paged
from accounts.channels.kinds import KINDS
from accounts.channels.models import Channel, Delivery
from accounts.roles import Right


class ChannelIn(serializers.Serializer):
    name = serializers.CharField()
    kind = serializers.CharField(help_text=f"One of: {', '.join(KINDS)}.")
    url = serializers.CharField()
    team = serializers.CharField(default="", allow_blank=True, allow_null=True, help_text="Left out, all teams.")


class ChannelOut(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    kind = serializers.CharField()
    host = serializers.CharField()
    team = serializers.CharField(allow_null=True)


class NewChannel(ChannelOut):
    secret = serializers.CharField(help_text="A webhook's signing secret. It is not shown again.")


class DeliveryOut(serializers.ModelSerializer):
    class Meta:
        model = Delivery
        fields = ("id", "channel", "type", "summary", "state", "attempts", "result", "created_at", "tried_at")


class Channels(APIView):
    @extend_schema(responses=list_schema(ChannelOut))
    def get(self, request: Request) -> Response:
        require(caller(request), Right.ADMINISTER)
        return Response({"results": ChannelOut(Channel.objects.select_related("team"), many=True).data})

    @extend_schema(request=ChannelIn, responses={201: NewChannel})
    def post(self, request: Request) -> Response:
        body = validated(ChannelIn, request)
        channel = channels.add_channel(caller(request), body["name"], body["kind"], body["url"], body["team"] or "")
        return Response(NewChannel(channel).data, status=201)


class OneChannel(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Remove it, with its part of the log."""
        channels.remove_channel(caller(request), get_object_or_404(Channel, pk=pk))
        return Response(status=204)


class ChannelTest(APIView):
    @extend_schema(request=None, responses={202: DeliveryOut})
    def post(self, request: Request, pk: int) -> Response:
        delivery = channels.send_test(caller(request), get_object_or_404(Channel, pk=pk))
        return Response(DeliveryOut(delivery).data, status=202)


class Deliveries(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("state"), OpenApiParameter("page", int)], responses=page_schema(DeliveryOut)
    )
    def get(self, request: Request) -> Response:
        """The log, newest first, 50 to a page. A state is `waiting`, `delivered` or `failed`."""
        require(caller(request), Right.ADMINISTER)
        found = Delivery.objects.order_by("-pk")
        if state := request.query_params.get("state"):
            found = found.filter(state=state)
        return paged(request, found, DeliveryOut)


class Retry(APIView):
    @extend_schema(request=None, responses={202: DeliveryOut, 409: None})
    def post(self, request: Request, pk: int) -> Response:
        delivery = channels.retry(caller(request), get_object_or_404(Delivery, pk=pk))
        return Response(DeliveryOut(delivery).data, status=202)
