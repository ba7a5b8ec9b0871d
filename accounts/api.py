"""What every API route shares: checked bodies, and errors as one message."""

from collections.abc import Iterator
from typing import Any, cast

from django.http import Http404
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer
from rest_framework.views import exception_handler

from accounts.environments import checked_environment
from accounts.errors import Busy, Forbidden, Refusal
from accounts.models import Token, User


def caller(request: Request) -> User:
    return cast(User, request.user)


def environment_for(request: Request, asked: str) -> str:
    """A token that is bound to an environment writes only there."""
    bound = cast(Token, request.auth).environment
    environment = checked_environment(asked.strip() or bound)
    if bound and environment != bound:
        raise Forbidden(f"This token is bound to the environment {bound}, and cannot write to {environment}.")
    return environment


def require_unbound(request: Request) -> None:
    """For what all environments share, such as people and owners."""
    if bound := cast(Token, request.auth).environment:
        raise Forbidden(f"This token is bound to the environment {bound}, and cannot change what all of them share.")


def validated(serializer: type[Serializer], request: Request, **context: Any) -> dict[str, Any]:
    body = serializer(data=request.data, context=context)
    body.is_valid(raise_exception=True)
    return dict(body.validated_data)


def one_message(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refusal):
        headers = {"Retry-After": "2"} if isinstance(error, Busy) else None
        return Response({"error": str(error)}, status=error.status, headers=headers)
    if isinstance(error, RecursionError):
        return Response({"error": "The body is nested too deeply."}, status=400)
    if isinstance(error, Http404):
        return Response({"error": "There is nothing with that id."}, status=404)
    response = exception_handler(error, context)
    if response is not None:
        response.data = {"error": " ".join(_messages(response.data))}
    return response


def _messages(detail: Any, place: str = "") -> Iterator[str]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            yield from _messages(inner, place if key in ("detail", "non_field_errors") else f"{place}.{key}")
    elif isinstance(detail, list):
        for position, inner in enumerate(detail):
            yield from _messages(inner, place if isinstance(inner, str) else f"{place}.{position}")
    else:
        yield f"{place[1:]}: {detail}" if place else str(detail)
