"""The route that edits a properties file. The file comes and goes in the body, and nothing is stored."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import validated
from accounts.api_shapes import shape
from accounts.errors import Conflict
from impact.handoffs.schema_yaml.editing import Editor
from impact.what_if import graph_for
from lineage.readers.files import InputFile

_MAX_EDITS = 2000


class SchemaEditIn(serializers.Serializer):
    text = serializers.CharField(trim_whitespace=False)
    name = serializers.CharField(default="schema.yml", max_length=200)
    set = serializers.ListField(child=serializers.CharField(), default=list, max_length=_MAX_EDITS)
    take = serializers.ListField(child=serializers.CharField(), default=list, max_length=_MAX_EDITS)
    fill = serializers.BooleanField(default=False)
    allow_lowering = serializers.BooleanField(default=False)
    env = serializers.CharField(default="")


_EDITED = shape(
    "EditedSchema",
    file=str,
    changed=bool,
    text=str,
    diff=str,
    lowerings=[str],
    warnings=[str],
    notes=[str],
    offers=[dict],
)


class SchemaEdit(APIView):
    @extend_schema(request=SchemaEditIn, responses={200: _EDITED, 409: None, 413: None})
    def post(self, request: Request) -> Response:
        """Edit a dbt properties file. `set` holds NAME.FIELD=VALUE, and `take` the NAME.FIELD of Weir's offers."""
        body = validated(SchemaEditIn, request)
        editor = Editor(InputFile(body["name"], body["text"].encode()), graph_for(body["env"]))
        editor.follow(body["set"], body["take"], body["fill"])
        if (lowerings := editor.lowerings()) and not body["allow_lowering"]:
            raise Conflict(f"{lowerings[0]} To go ahead, send allow_lowering.")
        return Response(editor.to_json())
