"""Which environment a request means."""

from typing import cast

from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers
from rest_framework.request import Request

from accounts.api_lists import asked
from accounts.models import Token
from lineage.store.graph import known_environment

BY_DEFAULT = "By default the token's, or else prod."
ENVIRONMENT = OpenApiParameter("environment", description=BY_DEFAULT)


class InEnvironment(serializers.Serializer):
    environment = serializers.CharField(default="", allow_blank=True, help_text=BY_DEFAULT)


def environment_read(request: Request) -> str:
    """A bound token may read any environment."""
    return known_environment(asked(request, "environment") or cast(Token, request.auth).environment)
