"""Frozen records. Their pages show only what the record itself holds."""

import json

from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from accounts.pages import page_of
from impact.models import Record
from impact.records import check
from impact.rules.overview import overview
from impact.views.paths import finding_path
from lineage.gap_reasons import grouped


def records(request: HttpRequest) -> HttpResponse:
    listed = Record.objects.order_by("-sequence").values(
        "sequence", "outcome", "frozen_at", "digest", "request", "title"
    )
    return render(request, "impact/records.html", {"page": page_of(request, listed)})


def record(request: HttpRequest, sequence: int) -> HttpResponse:
    row = get_object_or_404(Record, sequence=sequence)
    document = json.loads(row.document)
    context = {
        "row": row,
        "record": document,
        "problem": check(row),
        "seen": overview(document["assessment"]["findings"]),
        "gaps": grouped(document["assessment"]["gaps"]),
        "env": document["change"]["environment"],
    }
    return render(request, "impact/record.html", context)


def path(request: HttpRequest, sequence: int) -> HttpResponse:
    return finding_path(request, json.loads(get_object_or_404(Record, sequence=sequence).document)["assessment"])


def download(request: HttpRequest, sequence: int) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="weir-record-{sequence}.json"'}
    return HttpResponse(get_object_or_404(Record, sequence=sequence).document, "application/json", headers=headers)
