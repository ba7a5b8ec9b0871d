"""The choice of a daily digest, on the account page and in the API."""

from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.access import SignedIn
from accounts.actions import digests
from accounts.api import caller, validated
from accounts.digest_models import Digest
from accounts.pages import done


@require_POST
def choose(request: SignedIn) -> HttpResponse:
    typed = request.POST.get("hour", "")
    hour = int(typed) if typed.isdecimal() and len(typed) <= 2 else -1
    digests.choose(request.user, hour if request.POST.get("mail") == "digest" else None)
    done(request, "Your choice of e-mail is saved.")
    return redirect("account")


class DigestChoice(serializers.Serializer):
    hour = serializers.IntegerField(allow_null=True, help_text="0 to 23, in UTC. Null for single mails.")


class OwnDigest(APIView):
    @extend_schema(responses=DigestChoice)
    def get(self, request: Request) -> Response:
        return Response({"hour": Digest.objects.filter(user=caller(request)).values_list("hour", flat=True).first()})

    @extend_schema(request=DigestChoice, responses=DigestChoice)
    def put(self, request: Request) -> Response:
        digests.choose(caller(request), validated(DigestChoice, request)["hour"])
        return self.get(request)
