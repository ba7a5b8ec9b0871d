"""Describes to the OpenAPI schema the answers that are built as plain dicts, without a serializer."""

from copy import deepcopy
from datetime import datetime
from types import UnionType
from typing import Any, get_args

from drf_spectacular.utils import inline_serializer
from rest_framework import serializers

_PLAIN: dict[Any, type[serializers.Field]] = {
    str: serializers.CharField,
    int: serializers.IntegerField,
    float: serializers.FloatField,
    bool: serializers.BooleanField,
    datetime: serializers.DateTimeField,
    dict: serializers.DictField,
}


def shape(name: str, /, **members: Any) -> type[serializers.Serializer]:
    """A member is a type such as `str | None`, another shape, or `[member]` or `{str: member}` for many."""
    return type(inline_serializer(name, {key: _field(kind) for key, kind in members.items()}))


def sometimes(kind: Any) -> serializers.Field:
    """A member that an answer may lack."""
    return _field(kind, required=False)


def _field(kind: Any, **options: Any) -> serializers.Field:
    if isinstance(kind, serializers.Field):
        return deepcopy(kind)
    if isinstance(kind, UnionType):
        return _field(get_args(kind)[0], allow_null=True, **options)
    if isinstance(kind, list):
        return serializers.ListField(child=_field(kind[0]), **options)
    if isinstance(kind, dict):
        return serializers.DictField(child=_field(kind[str]), **options)
    return _PLAIN.get(kind, kind)(**options)
