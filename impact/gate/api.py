"""The routes behind `weir check`."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, environment_for, validated
from accounts.errors import BadInput
from impact.actions import checks
from impact.gate.provenance import Options, Provenance
from impact.gate.standing import standing
from impact.models.gate import Check
from impact.serializers import RequestOut
from impact.states import ABANDONED
from lineage.readers.files import InputFile


def _files(help_text: str, required: bool) -> serializers.ListField:
    return serializers.ListField(
        child=serializers.FileField(allow_empty_file=True), required=required, help_text=help_text
    )


class CheckIn(serializers.Serializer):
    base = _files("Left out, the project's last import is the base.", required=False)
    head = _files("manifest.json and catalog.json; SQL files; a list of columns; or data contracts.", required=True)
    base_paths = serializers.ListField(child=serializers.CharField(), required=False, help_text="One for each file.")
    head_paths = serializers.ListField(child=serializers.CharField(), required=False, help_text="One for each file.")
    codeowners = serializers.FileField(required=False, allow_empty_file=True, help_text="As the base has it.")

    def get_fields(self) -> dict[str, serializers.Field]:
        texts = (*Options._fields, *Provenance._fields)
        return super().get_fields() | {name: serializers.CharField(default="", allow_blank=True) for name in texts}


class CheckOut(serializers.ModelSerializer):
    request = RequestOut(allow_null=True)
    passes = serializers.SerializerMethodField(help_text="Whether it may merge. Null until that is known.")
    summary = serializers.SerializerMethodField()
    is_held = serializers.SerializerMethodField(help_text="By more than its findings: a block, an author or a steward.")
    ignored = serializers.ListField(child=serializers.DictField(), help_text="The differences that are no change.")

    class Meta:
        model = Check
        fields = ("id", "state", "error", "passes", "summary", "is_held", "ignored", "request")

    def get_passes(self, check: Check) -> bool | None:
        if check.request:
            return standing(check.request).passes
        return None if check.state == Check.State.WAITING else check.state == Check.State.DONE

    def get_summary(self, check: Check) -> str:
        return standing(check.request).summary if check.request else check.error

    def get_is_held(self, check: Check) -> bool:
        reviews = check.request.current_reviews() if check.request else ()
        waits = any(each.state == "blocked" or (each.needs_steward and each.state == "pending") for each in reviews)
        return waits or bool(check.request and (check.request.hold or check.request.state in ABANDONED))


class Checks(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=CheckIn, responses={202: CheckOut})
    def post(self, request: Request) -> Response:
        """Send two versions of a project. They are compared in the background."""
        body = validated(CheckIn, request)
        body["environment"] = environment_for(request, body["environment"])
        options, provenance = Options(*map(body.get, Options._fields)), Provenance(*map(body.get, Provenance._fields))  # type: ignore[arg-type]
        codeowners = InputFile("CODEOWNERS", body["codeowners"].read()).text if "codeowners" in body else ""
        check = checks.submit(
            caller(request), _side(body, "base"), _side(body, "head"), options, provenance, codeowners
        )
        return Response(CheckOut(check).data, 202)


class OneCheck(APIView):
    @extend_schema(responses=CheckOut)
    def get(self, request: Request, pk: int) -> Response:
        return Response(CheckOut(get_object_or_404(Check, pk=pk)).data)


def _side(body: dict[str, Any], side: str) -> list[InputFile]:
    sent = body.get(side) or []
    paths = body.get(f"{side}_paths") or [file.name for file in sent]
    if len(paths) != len(sent):
        raise BadInput(f"Give one path for each file of the {side}, or none.")
    return [InputFile(path, file.read()) for path, file in zip(paths, sent, strict=True)]
