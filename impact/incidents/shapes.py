"""An incident and its suspects, for the OpenAPI schema."""

from datetime import datetime

from accounts.api_shapes import shape

_ASSET = dict.fromkeys(("reference", "asset", "namespace", "kind", "label"), str)
_RATED = {**_ASSET, "owner": str | None, "criticality": str | None}
_FLAG = shape("IncidentFlag", **_RATED, status=str, is_bad=bool, input_is_bad=bool, came_later=bool)
_EVENT = shape("IncidentEvent", at=datetime, actor=str, email=str, action=str, text=str)
INCIDENT = shape(
    "Incident",
    id=int,
    **dict.fromkeys(("url", "title", "description", "state", "environment", "summary", "conclusion", "error"), str),
    opened_by=str,
    opened_at=datetime,
    **dict.fromkeys(("wrong_since", "began_at", "fixed_at", "notified_at", "closed_at"), datetime | None),
    **dict.fromkeys(("symptom", "cause", "assessment"), dict | None),
    run=int | None,
    record=int | None,
    notified_teams=[str],
    flags=[_FLAG],
    timeline=[_EVENT],
)

_CLUE = shape("Clue", at=datetime, cause=dict, **dict.fromkeys(("sort", "text", "path", "detail", "doubt"), str))
_SUSPECT = shape("Suspect", **_RATED, score=float, steps=int, follows=str | None, evidence=[_CLUE], evidence_count=int)
SUSPECTS = shape(
    "Suspects",
    **dict.fromkeys(("from", "until"), datetime),
    days_back=int,
    searched=int,
    suspects=[_SUSPECT],
    without_runs=[str],
    gaps=[dict],
)
