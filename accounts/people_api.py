"""The routes for people and teams."""

from django.db.models import Q
from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.actions import people
from accounts.api import caller, require_unbound, validated
from accounts.api_lists import asked, lists, paged
from accounts.models import Team, User
from accounts.roles import UserRole

_MAX_TEAMS = 200


class PersonFields(serializers.Serializer):
    name = serializers.CharField(required=False, allow_blank=True)
    role = serializers.CharField(required=False, help_text=f"One of: {', '.join(UserRole)}.")
    teams = serializers.ListField(child=serializers.CharField(), required=False, max_length=_MAX_TEAMS)


class PersonIn(PersonFields):
    email = serializers.EmailField()


class PersonEdit(PersonFields):
    active = serializers.BooleanField(required=False, help_text="False also stops their tokens.")


class PersonOut(serializers.Serializer):
    id = serializers.IntegerField()
    email = serializers.CharField()
    name = serializers.CharField()
    role = serializers.CharField()
    active = serializers.BooleanField(source="is_active")
    teams = serializers.ListField(child=serializers.CharField(), source="teams.all")


class TeamIn(serializers.Serializer):
    name = serializers.CharField()


class TeamOut(TeamIn):
    id = serializers.IntegerField()
    fallback = serializers.BooleanField(source="is_fallback", help_text="It is asked about assets without an owner.")
    members = serializers.SerializerMethodField()

    def get_members(self, team: Team) -> list[str]:
        return [user.email for user in team.members.all()]


class People(APIView):
    @lists("people", PersonOut, q="Part of a name or an address.", team="A team's name.", role="A role.")
    def get(self, request: Request) -> Response:
        text = asked(request, "q")
        found = User.objects.filter(Q(email__icontains=text) | Q(name__icontains=text)).prefetch_related("teams")
        if team := asked(request, "team"):
            found = found.filter(teams__key=team.casefold())
        if role := asked(request, "role"):
            found = found.filter(role=role.lower())
        return paged(request, found, PersonOut)

    @extend_schema(request=PersonIn, responses={201: PersonOut})
    def post(self, request: Request) -> Response:
        """Add a person. Someone already there becomes active, joins the teams, and keeps what is not given."""
        require_unbound(request)
        return Response(PersonOut(people.add_user(caller(request), **validated(PersonIn, request))).data, status=201)


class Person(APIView):
    @extend_schema(responses=PersonOut)
    def get(self, request: Request, pk: int) -> Response:
        return Response(PersonOut(get_object_or_404(User, pk=pk)).data)

    @extend_schema(request=PersonEdit, responses=PersonOut)
    def patch(self, request: Request, pk: int) -> Response:
        """Change what is given. `teams` replaces their teams."""
        require_unbound(request)
        user = get_object_or_404(User, pk=pk)
        new = {**PersonOut(user).data, **validated(PersonEdit, request)}
        people.update_user(caller(request), user, new["name"], new["role"], new["teams"], new["active"])
        return self.get(request, pk)


class Me(APIView):
    @extend_schema(responses=PersonOut)
    def get(self, request: Request) -> Response:
        """Whom this token acts as."""
        return Response(PersonOut(caller(request)).data)


class Teams(APIView):
    @lists("teams", TeamOut, q="Part of a name.")
    def get(self, request: Request) -> Response:
        found = Team.objects.filter(key__contains=asked(request, "q").casefold())
        return paged(request, found.prefetch_related("members"), TeamOut)

    @extend_schema(request=TeamIn, responses={201: TeamOut})
    def post(self, request: Request) -> Response:
        require_unbound(request)
        return Response(TeamOut(people.add_team(caller(request), validated(TeamIn, request)["name"])).data, status=201)


class Fallback(APIView):
    @extend_schema(request=None, responses=TeamOut)
    def post(self, request: Request, pk: int) -> Response:
        """Make this the team that is asked about assets without an owner."""
        require_unbound(request)
        people.make_fallback(caller(request), get_object_or_404(Team, pk=pk).name)
        return Response(TeamOut(Team.objects.get(pk=pk)).data)
