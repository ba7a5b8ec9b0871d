"""The cause of an incident, as a person names it."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from accounts.errors import BadInput
from impact.drift.imports import INSTANT
from impact.incidents import failures, sentences
from impact.rules.changes import ChangeKind, parse_change
from lineage import names
from lineage.moments import parse_moment
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKind

_OLDEST = timedelta(days=3660)


class Said(NamedTuple):
    """Either a change with its times, or a run."""

    kind: str = ""
    asset: str = ""
    to: str = ""
    began_at: str = ""
    fixed_at: str = ""
    run: str = ""
    check: str = ""


def past_moment(text: str, what: str) -> datetime | None:
    moment, now = parse_moment(text.strip()), timezone.now()
    # Clocks differ a little.
    if moment and moment > now + timedelta(minutes=5):
        raise BadInput(f"{what} is in the future: {sentences.when(moment)}. Times are UTC unless they name a zone.")
    if moment and moment < now - _OLDEST:
        raise BadInput(f"{what} is more than ten years ago.")
    return moment and min(moment, now)


def found_then(text: str, environment: str, moment: datetime) -> names.Found:
    """It may be gone since, or be known only since."""
    with suppress(BadInput):
        return names.find(text, StoredGraph(environment, moment))
    return names.find(text, StoredGraph(environment))


def cause_fields(said: Said, environment: str) -> dict[str, Any]:
    fields = _of_run(said, environment) if said.run else _by_hand(said, environment)
    if fixed := past_moment(said.fixed_at, "The fix"):
        fields["fixed_at"] = checked_fix(fixed, fields["began_at"])
    return fields


def checked_fix(fixed: datetime, began: datetime) -> datetime:
    if fixed <= began:
        raise BadInput(f"The fix must come after the cause, which began on {sentences.when(began)}.")
    return fixed


def _by_hand(said: Said, environment: str) -> dict[str, Any]:
    if not said.asset.strip() or not (began := past_moment(said.began_at, "The start")):
        raise BadInput("Name the asset or column that went wrong, and when that began.")
    if (name := said.kind.strip().lower() or ChangeKind.REDEFINE) not in sentences.CAUSES:
        raise BadInput(f"A cause is one of: {', '.join(sentences.CAUSES)}.")
    kind = ChangeKind(name)
    try:
        change = parse_change(kind, said.asset, said.to, StoredGraph(environment, began - INSTANT))
    except BadInput:
        change = parse_change(kind, said.asset, said.to, StoredGraph(environment))
    if change.asset.kind == AssetKind.SYSTEM or not change.asset.kind.is_consumer:
        raise BadInput(f"A {change.asset.kind.label} holds no data. Name the table or column that went wrong.")
    cause = change.to_json() | {"summary": sentences.of_cause(change)}
    return {"cause": cause, "began_at": began, "fixed_at": None, "run": None, "check_name": ""}


def _of_run(said: Said, environment: str) -> dict[str, Any]:
    run = failures.find_run(said.run)
    if run.job.project.environment != environment:
        raise BadInput(f"That run is of the environment {run.job.project.environment}, not {environment}.")
    meant = found_then(said.asset, environment, run.started_at).asset.key if said.asset.strip() else None
    return failures.cause_in(run, meant, said.check)
