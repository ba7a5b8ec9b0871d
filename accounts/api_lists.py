"""Lists in the API: one envelope, and its place in the schema."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema, inline_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from accounts.errors import BadInput
from accounts.pages import PAGE_SIZE, page_of

PAGE = OpenApiParameter("page", int, description=f"Counted from 1, of {PAGE_SIZE} each. Out of range, the last.")


def paged(request: Request, rows: Any, item: type[serializers.Serializer]) -> Response:
    return paged_as(request, rows, lambda page: item(page, many=True).data)


def paged_as(request: Request, rows: Any, described: Callable[[list[Any]], Iterable[Any]], **more: Any) -> Response:
    """`described` is given the rows of one page. `more` goes beside the results."""
    page = page_of(request, rows)
    results = list(described(list(page)))
    return Response({"count": page.paginator.count, "page": page.number, "results": results, **more})


def asked(request: Request, name: str) -> str:
    return request.query_params.get(name, "").strip()


def asked_id(request: Request, name: str) -> int | None:
    text = asked(request, name)
    if text and not (text.isdecimal() and len(text) < 18):
        raise BadInput(f"{name}: Give an id, which is a whole number.")
    return int(text) if text else None


@cache
def page_schema(item: type[serializers.Serializer]) -> serializers.Serializer:
    fields = {"count": serializers.IntegerField(), "page": serializers.IntegerField(), "results": item(many=True)}
    return inline_serializer(f"{item.__name__}Page", fields)


@cache
def list_schema(item: type[serializers.Serializer]) -> serializers.Serializer:
    """For a list that is short enough to come whole."""
    return inline_serializer(f"{item.__name__}List", {"results": item(many=True)})


def lists(operation: str, item: type[serializers.Serializer], /, **filters: str) -> Callable[[Any], Any]:
    """Describes a route that answers with `paged`. Each filter comes with what it means."""
    parameters = [OpenApiParameter(name, description=meaning) for name, meaning in filters.items()]
    return extend_schema(operation_id=f"{operation}_list", parameters=[*parameters, PAGE], responses=page_schema(item))
