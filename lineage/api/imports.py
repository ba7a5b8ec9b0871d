"""The routes for imports."""

from dataclasses import fields

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, environment_for, validated
from accounts.errors import BadInput
from lineage.actions import uploads
from lineage.import_options import ImportOptions, Reader
from lineage.models import Import
from lineage.readers.files import InputFile


class Upload(serializers.Serializer):
    reader = serializers.CharField(help_text=f"One of: {', '.join(Reader)}.")
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True))
    paths = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Each file's path, as a file name cannot hold folders."
    )
    confirmed = serializers.BooleanField(default=False, help_text="Go ahead even if most datasets would be removed.")

    def get_fields(self) -> dict[str, serializers.Field]:
        texts = (option.name for option in fields(ImportOptions) if option.type is str)
        return super().get_fields() | {name: serializers.CharField(required=False, allow_blank=True) for name in texts}


class ImportOut(serializers.ModelSerializer):
    class Meta:
        model = Import
        fields = ("id", "reader", "state", "percent", "report", "error")


class Imports(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=Upload, responses={202: ImportOut})
    def post(self, request: Request) -> Response:
        """Upload files. They are imported in the background, in the order of arrival."""
        body = validated(Upload, request)
        reader, sent = Reader.parse(body.pop("reader")), body.pop("files")
        body["environment"] = environment_for(request, body.get("environment", ""))
        paths = body.pop("paths", None) or [file.name for file in sent]
        if len(paths) != len(sent):
            raise BadInput("Give one path for each file, or none.")
        files = [InputFile(path, file.read()) for path, file in zip(paths, sent, strict=True)]
        return Response(ImportOut(uploads.upload(caller(request), reader, files, ImportOptions(**body))).data, 202)


class OneImport(APIView):
    @extend_schema(responses=ImportOut)
    def get(self, request: Request, pk: int) -> Response:
        return Response(ImportOut(get_object_or_404(Import, pk=pk)).data)
