"""The routes for logins, and for what has been sent to a forge."""

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.access import require
from accounts.actions.people import find_user
from accounts.api import caller, validated
from accounts.api_lists import page_schema, paged_as
from accounts.models import User
from accounts.roles import Right
from impact.actions.logins import logins_of, set_logins
from impact.models.gate import PullRequest


class PersonLogins(serializers.Serializer):
    email = serializers.CharField()
    github = serializers.CharField(required=False, allow_blank=True)
    gitlab = serializers.CharField(required=False, allow_blank=True)


class PublicationOut(serializers.Serializer):
    opened_by = serializers.CharField()
    head = serializers.CharField()
    status = serializers.CharField()
    comment_id = serializers.IntegerField(allow_null=True)
    error = serializers.CharField()


class ForgeOut(serializers.Serializer):
    forge = serializers.CharField()
    repository = serializers.CharField()
    number = serializers.CharField()
    author = serializers.CharField()
    commit = serializers.CharField(source="request.commit")
    publication = PublicationOut(allow_null=True)


class Logins(APIView):
    @extend_schema(
        operation_id="logins_list", parameters=[OpenApiParameter("page", int)], responses=page_schema(PersonLogins)
    )
    def get(self, request: Request) -> Response:
        """Everyone's logins on GitHub and GitLab, 50 people to a page. For admins."""
        require(caller(request), Right.ADMINISTER)
        people = User.objects.prefetch_related("logins")
        return paged_as(request, people, lambda page: ({"email": user.email, **logins_of(user)} for user in page))

    @extend_schema(request=PersonLogins, responses={200: PersonLogins, 403: None, 409: None})
    def post(self, request: Request) -> Response:
        """Set a person's logins. One that is left out stays, and an empty one is removed. For admins."""
        require(caller(request), Right.ADMINISTER)
        body = validated(PersonLogins, request)
        user = find_user(body.pop("email"))
        set_logins(caller(request), user, body)
        return Response({"email": user.email, **logins_of(user)})


class Forge(APIView):
    @extend_schema(responses=ForgeOut)
    def get(self, request: Request, pk: int) -> Response:
        """A request's pull request, and what the server has learnt from the forge and sent to it."""
        return Response(ForgeOut(get_object_or_404(PullRequest, request=pk)).data)
