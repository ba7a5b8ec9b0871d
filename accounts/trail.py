"""Reading the audit trail."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from django.db.models import Q, QuerySet

from accounts.models import AuditEntry
from accounts.period import Period

FILTERS = ("who", "action", "subject", "since", "until")


def matching(filters: Mapping[str, Any]) -> QuerySet[AuditEntry]:
    """Newest first."""
    who, action, subject, since, until = (filters.get(name, "").strip() for name in FILTERS)
    found = Period.parse(since, until).holds("at")
    if who:
        found &= Q(actor__icontains=who)
    if action:
        found &= Q(action=action)
    if subject:
        # An import names the assets that it moved only in its detail, where SQLite keeps non-ASCII escaped.
        escaped = json.dumps(subject)[1:-1]
        found &= Q(subject__icontains=subject) | Q(detail__icontains=subject) | Q(detail__icontains=escaped)
    return AuditEntry.objects.filter(found).order_by("-pk")


def to_json(entry: AuditEntry) -> dict[str, Any]:
    said = {"actor": entry.actor, "action": entry.action, "subject": entry.subject, "detail": entry.detail}
    return {"id": entry.pk, "at": entry.at.isoformat(), **said}


def differences(detail: Mapping[str, Any]) -> list[tuple[str, str, str]]:
    """What an entry changed: each value's name, before and after."""
    before, after = (dict(leaves(detail.get(side))) for side in ("before", "after"))
    moved = ((name, before.get(name, ""), after.get(name, "")) for name in before | after)
    return [(name, old, new) for name, old, new in moved if old != new]


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """Nested JSON as named lines of text."""
    lines: list[tuple[str, str]] = []
    _gather(value, name, lines)
    return iter(lines)


def _gather(value: Any, name: str, lines: list[tuple[str, str]]) -> None:
    if isinstance(value, dict):
        prefix = f"{name} / " if name else ""
        for key, inner in value.items():
            # An import's entry holds thousands of texts, and a call for each would double the time.
            if isinstance(inner, str):
                lines.append((f"{prefix}{key}", inner))
            else:
                _gather(inner, f"{prefix}{key}", lines)
    elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        _gather(dict(enumerate(value, 1)), name, lines)
    elif isinstance(value, list):
        lines.append((name, ", ".join(map(str, value))))
    elif isinstance(value, bool):
        lines.append((name, "yes" if value else "no"))
    else:
        lines.append((name, "" if value is None else str(value)))
