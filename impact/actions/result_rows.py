"""Stores test results, and moves the request as they require. The caller has checked them, and holds the turn."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from accounts.access import Actor, actor_name, audit
from impact import notifications
from impact.actions.outcomes import due_state, move_to
from impact.actions.reviews import reopen_for_figures
from impact.models import ChangeRequest
from impact.models.policy import Result
from impact.rules.required_tests import CheckKind
from impact.states import UNDER_REVIEW, State
from impact.testing import notices
from impact.testing.coverage import Claim
from impact.testing.ledger import Entry, Ledger
from impact.testing.outcomes import COLLECTED, Outcome, Source, Status, gravity, same_figures, worst
from lineage.vocabulary import AssetKey

BY_HAND = "by hand"


class Tested(NamedTuple):
    """The revision that a result speaks of, as far as its sender says, and where the evidence is."""

    commit: str = ""
    fingerprint: str = ""
    link: str = ""


def new_row(actor: Actor, request: ChangeRequest, entry: Entry, source: Source, tested: Tested, reason: str) -> Result:
    return Result(
        request=request,
        fingerprint=request.fingerprint,
        commit=request.commit or tested.commit.strip(),
        kind=entry.kind,
        asset=entry.subject.key.full_reference,
        source=source,
        reason=reason,
        link=tested.link.strip(),
        user=actor,
        actor="Weir" if actor is None and source == Source.OPENLINEAGE else actor_name(actor),
    )


def store_claims(
    actor: Actor, ledger: Ledger, source: Source, claims: Iterable[Claim], tested: Tested, reason: str = ""
) -> None:
    request = ledger.request
    grouped: dict[Any, list[Claim]] = defaultdict(list)
    for claim in claims:
        grouped[claim.kind, claim.subject].append(claim)
    rows, statuses, news = [], Counter[str](), []
    before_edit = _figures_before_edit(request)
    for (kind, subject), its in grouped.items():
        its.sort(key=lambda claim: list(Outcome).index(claim.outcome))
        is_unasked = (kind, subject.key) not in ledger.entries and source == Source.DBT
        if is_unasked and its[0].outcome != Outcome.FAILED:
            continue
        entry = ledger.entry(kind, subject)
        known, was, old_figures = (dict(entry.checks), dict(entry.measured)), entry.status, entry.figures
        added = []
        for figures, checks in _by_figures(its):
            row = new_row(actor, request, entry, source, tested._replace(link=tested.link or its[0].link), reason)
            row.figures, row.checks = figures, checks
            entry.add(row)
            added.append(row)
        # The same report, sent again, is no news.
        if known == (entry.checks, entry.measured) and source != Source.HAND:
            continue
        rows += added
        statuses[entry.status] += 1
        told = old_figures or before_edit.get((kind, subject.key))
        has_new_figures = entry.figures and not same_figures(entry.figures, told)
        if has_new_figures or (entry.is_required and entry.status == Status.FAILED != was):
            news.append(entry)
    if not rows:
        return
    Result.objects.bulk_create(rows)
    tally = ", ".join(f"{statuses[each]} {each}" for each in Status if statuses[each])
    how = {Source.DBT: "from dbt", Source.JUNIT: "from JUnit", Source.OPENLINEAGE: "from OpenLineage"}
    request.log(actor, f"recorded test results {how.get(source, BY_HAND)}: {tally}", reason)
    audit(actor, "recorded test results", request, source=source, results=tally, fingerprint=request.fingerprint)
    may_reopen = request.state != State.OVERRIDDEN and any(each.figures for each in rows)
    reopened = reopen_for_figures(ledger) if may_reopen else []
    if reopened:
        move_to(request, due_state(request), actor)
        notifications.ask(request, reopened)
    else:
        settle(ledger, actor)
    notices.announce_results(request, news, actor, reopened)


def _figures_before_edit(request: ChangeRequest) -> dict[tuple[CheckKind, AssetKey], dict[str, str] | None]:
    """An edit voids results, but the owners have been told these."""
    earlier = request.results.filter(figures__has_key="after").exclude(fingerprint=request.fingerprint)
    last = earlier.order_by("pk").values_list("fingerprint", flat=True).last()
    return {place: each.figures for place, each in Ledger(request, last).entries.items()} if last else {}


def _by_figures(claims: Sequence[Claim]) -> list[tuple[dict[str, str] | None, dict[str, str]]]:
    """Each set of figures with the outcomes of its checks. Of namesakes, the worst counts."""
    namesakes = defaultdict(list)
    for claim in claims:
        namesakes[claim.check].append(claim)
    found: dict[tuple[tuple[str, str], ...], dict[str, str]] = defaultdict(dict)
    for name, its in namesakes.items():
        measured = [(each.outcome, each.figures) for each in its if each.figures]
        figures = max(measured, key=lambda each: gravity(*each))[1] if measured else {}
        found[tuple(figures.items())][name] = (
            COLLECTED if its[0].is_collected else worst(*(each.outcome for each in its))
        )
    return [(dict(figures) or None, checks) for figures, checks in found.items()]


def settle(ledger: Ledger, actor: Actor) -> None:
    request = ledger.request
    if request.state in UNDER_REVIEW:
        move_to(request, due_state(request), actor)
    elif request.state != State.OVERRIDDEN and any(each.status == Status.FAILED for each in Ledger(request).holding()):
        request.log(None, "took the approval back, as a required test failed")
        move_to(request, State.IN_REVIEW, actor)
