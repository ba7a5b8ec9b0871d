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
from accounts.api_lists import asked, lists, paged
from accounts.errors import BadInput
from lineage.actions import uploads
from lineage.import_options import ImportOptions, Reader
from lineage.models import Import
from lineage.readers.files import InputFile
from lineage.vocabulary import DEFAULT_ENVIRONMENT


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


def _environment(row: Import) -> str:
    return str(row.options.get("environment") or DEFAULT_ENVIRONMENT)


class ImportSummary(serializers.Serializer):
    id = serializers.IntegerField()
    reader = serializers.CharField()
    state = serializers.CharField(help_text=f"One of: {', '.join(Import.State)}.")
    percent = serializers.IntegerField()
    error = serializers.CharField()
    environment = serializers.SerializerMethodField()
    user = serializers.CharField(source="user.email", allow_null=True, help_text="Null for the command line.")
    created_at = serializers.DateTimeField()

    def get_environment(self, row: Import) -> str:
        return _environment(row)


class ImportOut(ImportSummary):
    report = serializers.JSONField(allow_null=True)


class Confirmation(serializers.Serializer):
    confirmed = serializers.BooleanField(help_text="True goes ahead, and false discards the import.")


class Imports(APIView):
    parser_classes = [MultiPartParser]

    @lists("imports", ImportSummary, state="An import's state.", reader="A reader.", environment="By default all.")
    def get(self, request: Request) -> Response:
        """Newest first, without their reports."""
        found = Import.objects.select_related("user").defer("report").order_by("-pk")
        if state := asked(request, "state").lower():
            if state not in Import.State.values:
                raise BadInput(f"The state is one of: {', '.join(Import.State)}.")
            found = found.filter(state=state)
        if reader := asked(request, "reader"):
            found = found.filter(reader=Reader.parse(reader))
        if environment := asked(request, "environment"):
            found = found.filter(options__environment=environment.lower())
        return paged(request, found, ImportSummary)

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


class ImportConfirmation(APIView):
    @extend_schema(request=Confirmation, responses=ImportOut)
    def post(self, request: Request, pk: int) -> Response:
        """Answer an import that would remove most datasets. 409: it waits for no answer."""
        row = get_object_or_404(Import, pk=pk)
        environment_for(request, _environment(row))
        uploads.settle_unconfirmed(caller(request), row, validated(Confirmation, request)["confirmed"])
        row.refresh_from_db()
        return Response(ImportOut(row).data)
