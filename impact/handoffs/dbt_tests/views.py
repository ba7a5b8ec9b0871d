"""The page and the route that give a scope's dbt tests."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from accounts.access import SignedIn
from accounts.api_shapes import shape
from accounts.errors import BadInput
from impact.handoffs.dbt_tests.suite import Suite
from impact.handoffs.scope import PARAMETERS, checked_scope


def page(request: SignedIn) -> HttpResponse:
    suite = _suite(request.GET)
    if "download" in request.GET:
        return _download(suite)
    omissions = defaultdict(list)
    for each in suite.omissions:
        omissions[each.kind, each.reason].append(each.subject)
    context = {
        "suite": suite,
        "omissions": [(*key, subjects) for key, subjects in omissions.items()],
        "with_refs": _is_set(request.GET, "refs"),
        "macro": next((text for path, text in suite.files().items() if path.startswith("macros/")), ""),
    }
    return render(request, "impact/handoffs/dbt_tests.html", context)


_TEST = shape(
    "GeneratedTest",
    **dict.fromkeys(("name", "path", "kind", "asset", "why", "severity"), str),
    columns=[str],
    assumes=str | None,
    needs_baseline=bool,
)
_SUITE = shape(
    "GeneratedSuite",
    title=str,
    tag=str,
    commands={str: str | None},
    tests=[_TEST],
    not_generated=[shape("NotGenerated", kind=str, subject=str, reason=str)],
    files={str: str},
)


class DbtTests(APIView):
    @extend_schema(
        parameters=[*map(OpenApiParameter, PARAMETERS), *(OpenApiParameter(name, bool) for name in ("refs", "zip"))],
        responses={(200, "application/json"): _SUITE, (200, "application/zip"): OpenApiTypes.BINARY},
    )
    def get(self, request: Request) -> HttpResponse:
        """dbt tests for what a change, record or incident touches, with their files. With `zip`, as an archive."""
        suite = _suite(request.query_params)
        return _download(suite) if _is_set(request.query_params, "zip") else Response(suite.to_json())


def _suite(asked: Mapping[str, Any]) -> Suite:
    if not (scope := checked_scope(asked)):
        raise BadInput("Say what to test: a change, an incident, a record, or a kind of change and an asset.")
    return Suite(scope, _is_set(asked, "refs"))


def _is_set(asked: Mapping[str, Any], name: str) -> bool:
    return asked.get(name, "").lower() not in ("", "0", "false")


def _download(suite: Suite) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, f"{suite.tag}.zip")}
    return HttpResponse(suite.archive(), "application/zip", headers=headers)
