"""The routes for test results."""

from typing import Any

from django.shortcuts import get_object_or_404
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.api import caller, validated
from accounts.api_shapes import shape, sometimes
from impact.models import ChangeRequest
from impact.rules.required_tests import CheckKind
from impact.testing import operations
from impact.testing.summary import summary
from lineage.readers.files import InputFile

_KINDS = f"One of: {', '.join(CheckKind)}."
_RESULT = shape(
    "AssetTest",
    **dict.fromkeys(("asset", "label", "status"), str),
    **dict.fromkeys(("required", "holds"), bool),
    **dict.fromkeys(("owner", "comparison"), str | None),
    **dict.fromkeys(("figures", "evidence"), dict | None),
    checks={str: [str]},
)
_TESTS = shape(
    "TestSummary",
    id=int,
    **dict.fromkeys(("state", "url", "commit", "fingerprint"), str),
    tests=[
        shape("KindOfTest", kind=str, assets=[str], result=str | None, required=bool, holds=bool, results=[_RESULT])
    ],
    waiting_for=[str],
    covered=sometimes(int),
)
_ANSWERS = {201: _TESTS, 403: None, 409: None}


def _text(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, help_text=help_text)


class RevisionTested(serializers.Serializer):
    commit = _text("The commit tested. Another than the request's is refused.")
    fingerprint = _text("The request's fingerprint when it was tested. An outdated one is refused.")
    link = _text("Where the evidence is.")


class ReportIn(RevisionTested):
    file = serializers.FileField(help_text="dbt's run_results.json, or JUnit XML.")
    request = serializers.IntegerField(required=False, help_text="Without it, the request is found by its commit.")
    kind = _text(f"For JUnit cases that give none. {_KINDS}")
    assets = serializers.ListField(child=serializers.CharField(), required=False, help_text="Likewise.")


class ResultIn(RevisionTested):
    kind = serializers.CharField(help_text=_KINDS)
    assets = serializers.ListField(child=serializers.CharField())
    outcome = _text("passed or failed. Without it, figures are judged by the tolerance.")
    reason = _text("What was tested, and how.")
    before = _text("For a metric comparison.")
    after = _text("For a metric comparison.")
    measure = _text("What the figures are of, such as `March, in EUR`.")
    tolerance = _text("In per cent; 0 by default.")


class WaiverIn(RevisionTested):
    kind = serializers.CharField(help_text=_KINDS)
    assets = serializers.ListField(child=serializers.CharField(), required=False, help_text="By default all of yours.")
    reason = serializers.CharField()


def _answer(change: ChangeRequest, **extra: Any) -> Response:
    return Response(summary(change.pk, **extra), status=201)


class AtCommit(APIView):
    @extend_schema(parameters=[OpenApiParameter("commit", required=True)], responses={200: _TESTS, 409: None})
    def get(self, request: Request) -> Response:
        """The tests of the request that is at this commit."""
        return Response(summary(operations.find(None, request.query_params.get("commit", "")).pk))


class Reports(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=ReportIn, responses=_ANSWERS)
    def post(self, request: Request) -> Response:
        """Send a test report of up to 64 MB. `covered` counts the request's assets that it says something about."""
        body = validated(ReportIn, request)
        change = operations.find(body.get("request"), body.get("commit", ""))
        body["file"] = InputFile(body["file"].name, body["file"].read())
        return _answer(change, covered=operations.report(caller(request), change, body))


class Results(APIView):
    @extend_schema(responses=_TESTS)
    def get(self, request: Request, pk: int) -> Response:
        """A request's tests, and what it waits for."""
        return Response(summary(get_object_or_404(ChangeRequest.objects.only("pk"), pk=pk).pk))

    @extend_schema(request=ResultIn, responses=_ANSWERS)
    def post(self, request: Request, pk: int) -> Response:
        """Record a result by hand."""
        change = get_object_or_404(ChangeRequest, pk=pk)
        operations.record(caller(request), change, validated(ResultIn, request))
        return _answer(change)


class Waivers(APIView):
    @extend_schema(request=WaiverIn, responses=_ANSWERS)
    def post(self, request: Request, pk: int) -> Response:
        """Waive a missing or failed test, as the asset's owner or an admin."""
        change = get_object_or_404(ChangeRequest, pk=pk)
        operations.waive(caller(request), change, validated(WaiverIn, request))
        return _answer(change)


class Assertions(APIView):
    @extend_schema(request=RevisionTested, responses=_ANSWERS)
    def post(self, request: Request, pk: int) -> Response:
        """Read the OpenLineage assertions of the runs of its commit now."""
        change = get_object_or_404(ChangeRequest, pk=pk)
        return _answer(change, covered=operations.collect(caller(request), change, validated(RevisionTested, request)))
