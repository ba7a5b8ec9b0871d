"""The routes for one's own tokens."""

from typing import cast

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.actions import tokens
from accounts.api import caller, environment_for, require_unbound, validated
from accounts.api_lists import lists, paged
from accounts.models import Token
from accounts.scopes import Scope


class TokenIn(serializers.Serializer):
    name = serializers.CharField(max_length=200)
    scopes = serializers.ListField(child=serializers.CharField(), help_text=f"Any of: {', '.join(Scope)}.")
    environment = serializers.CharField(default="", allow_blank=True, help_text="By default the calling token's.")
    days = serializers.IntegerField(
        default=None,
        allow_null=True,
        min_value=1,
        max_value=tokens.MAX_DAYS,
        help_text=f"By default {tokens.DEFAULT_DAYS}, or until the calling token ends if that is sooner.",
    )


class TokenOut(serializers.Serializer):
    id = serializers.IntegerField()
    name = serializers.CharField()
    hint = serializers.CharField(help_text="How its secret begins.")
    scopes = serializers.ListField(child=serializers.CharField())
    environment = serializers.CharField(help_text="Empty if it is bound to none.")
    created_at = serializers.DateTimeField()
    expires_at = serializers.DateTimeField(allow_null=True)
    parent_id = serializers.IntegerField(allow_null=True, help_text="The token that created it.")


class NewToken(TokenOut):
    token = serializers.CharField(help_text="The secret. It is not shown again.")


class Tokens(APIView):
    @lists("tokens", TokenOut)
    def get(self, request: Request) -> Response:
        """Your own, newest first."""
        return paged(request, caller(request).tokens.order_by("-pk"), TokenOut)

    @extend_schema(request=TokenIn, responses={201: NewToken})
    def post(self, request: Request) -> Response:
        """403: it would have a wider scope, another environment or a longer life than the calling token."""
        body, parent = validated(TokenIn, request), cast(Token, request.auth)
        secret = tokens.derive_token(parent, body["name"], body["environment"], body["scopes"], body["days"])
        answer = {**TokenOut(tokens.find_token(secret)).data, "token": secret}
        return Response(answer, status=201, headers={"Cache-Control": "no-store"})


class OneToken(APIView):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Revoke one of your own, and those that it created. A bound token revokes only those of its environment."""
        token = get_object_or_404(caller(request).tokens, pk=pk)
        if token.environment:
            environment_for(request, token.environment)
        else:
            require_unbound(request)
        tokens.revoke_token(caller(request), token)
        return Response(status=204)
