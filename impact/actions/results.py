"""Test results arrive, from a report, from observed runs or by hand. An owner can waive a test."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.core.exceptions import ValidationError
from django.core.validators import URLValidator
from django.db import transaction
from django.db.models import Q, QuerySet

from accounts.access import Actor, actor_name, audit, require
from accounts.address import absolute
from accounts.errors import BadInput, Conflict, Forbidden, Refusal
from accounts.models import User
from accounts.roles import Right
from impact import notifications
from impact.actions.analysis import catch_up
from impact.actions.outcomes import due_state, locked, move_to
from impact.actions.requests import checked_text
from impact.actions.reviews import reopen_for_figures
from impact.deciders import Roster
from impact.models import ChangeRequest
from impact.models.policy import Result
from impact.rules.required_tests import CheckKind
from impact.states import CLEARED, UNDER_REVIEW, State
from impact.testing import coverage, notices
from impact.testing.coverage import Claim
from impact.testing.ledger import Entry, Ledger
from impact.testing.outcomes import COLLECTED, Outcome, Source, Status, figures_of, gravity, number, same_figures, worst
from impact.testing.reports import read_report
from lineage.models.observed import Run
from lineage.names import listing
from lineage.readers.files import InputFile
from lineage.vocabulary import AssetKey
from lineage.wording import counted

_SHORTEST_COMMIT = 7
_LONGEST_COMMIT = 100
_BY_HAND = "by hand"
# The approval of code can be taken back until it ships. That of a proposal by hand is final.
_TAKES_RESULTS = Q(state__in=UNDER_REVIEW) | Q(state__in=CLEARED, patch__isnull=False)
logger = logging.getLogger(__name__)


class Tested(NamedTuple):
    """The revision that a result speaks of, as far as its sender says, and where the evidence is."""

    commit: str = ""
    fingerprint: str = ""
    link: str = ""


class Statement(NamedTuple):
    """A result given by hand."""

    kind: str
    assets: Sequence[str]
    outcome: str = ""
    reason: str = ""
    before: str = ""
    after: str = ""
    measure: str = ""
    tolerance: str = ""
    """In per cent. It decides a comparison that has no outcome."""


def takes_results(request: ChangeRequest) -> bool:
    return request.is_analysed and request.state in _states_for(request)


def _states_for(request: ChangeRequest) -> tuple[State, ...]:
    return UNDER_REVIEW if request.patch is None else (*UNDER_REVIEW, *CLEARED)


def request_at(commit: str) -> ChangeRequest:
    if len(commit := commit.strip()) < _SHORTEST_COMMIT:
        raise BadInput(f"Name the request, or its commit by {_SHORTEST_COMMIT} characters or more.")
    found = list(ChangeRequest.objects.filter(_TAKES_RESULTS, commit__istartswith=commit).order_by("pk"))
    if len(found) > 1:
        raise BadInput(f"Several requests are at that commit: {listing([f'#{each.pk}' for each in found])}. Name one.")
    if not found:
        raise Conflict(f"No open request is at commit {commit}. Run `weir check` on that commit first.")
    return found[0]


def report(
    actor: Actor, request: ChangeRequest, file: InputFile, tested: Tested, kind: str = "", assets: Sequence[str] = ()
) -> int:
    """Returns how many assets the report covers."""
    require(actor, Right.TAKE_PART)
    source, cases = read_report(file)
    if source == Source.DBT and (kind or assets):
        raise BadInput("dbt's results say themselves what they cover. Leave out the kind and the assets.")
    kind = kind and CheckKind.parse(kind)
    with _open(request, tested) as ledger:
        is_dbt = source == Source.DBT
        claims = list(coverage.of_dbt(cases, ledger) if is_dbt else coverage.of_junit(cases, ledger, kind, assets))
        _store(actor, ledger, source, claims, tested)
        return len({each.subject for each in claims if each.outcome != Outcome.SKIPPED})


def collect(actor: Actor, request: ChangeRequest, tested: Tested) -> int:
    """Reads the OpenLineage assertions of the runs of its commit. Returns how many assets they cover."""
    require(actor, Right.TAKE_PART)
    if not (commit := request.commit or tested.commit.strip()):
        raise BadInput("This request has no commit. Name the one whose runs tested it.")
    runs = [(run, absolute(run.get_absolute_url())) for run in _runs_of(commit)]
    with _open(request, tested) as ledger:
        if ledger.request.commit not in ("", commit):
            raise Conflict("The request has just moved to another commit. Try again.")
        claims = coverage.of_runs(runs, ledger)
        _store(actor, ledger, Source.OPENLINEAGE, claims, tested._replace(commit=commit))
        return len({each.subject for each in claims})


def collect_pending() -> None:
    waiting = ChangeRequest.objects.filter(_TAKES_RESULTS).exclude(commit="")
    ran = Run.objects.filter(revision__in=list(waiting.values_list("commit", flat=True))).values_list("revision")
    for request in waiting.filter(commit__in={each for (each,) in ran.distinct()}):
        try:
            collect(None, request, Tested(request.commit))
        except Refusal as refusal:
            logger.info("The assertions for request %s are left for later: %s", request.pk, refusal)


def record(actor: User, request: ChangeRequest, said: Statement, tested: Tested) -> None:
    require(actor, Right.TAKE_PART)
    kind, reason = CheckKind.parse(said.kind), checked_text(said.reason, "note")
    figures = figures_of(said.before, said.after, said.measure)
    outcome = _outcome(said, kind, figures)
    if not said.assets:
        raise BadInput("Name the assets that were tested.")
    if figures and len(said.assets) > 1:
        raise BadInput("Figures belong to one asset. Record each comparison by itself.")
    if not (figures or reason or tested.link.strip()):
        raise BadInput("A result by hand needs evidence: a link, or a note on what was tested.")
    with _open(request, tested) as ledger:
        entries = [ledger.entry(kind, ledger.subject(name)) for name in said.assets]
        for entry in entries if outcome == Outcome.PASSED else ():
            _require_passable(actor, ledger, entry)
        # On a writer's bare word, a pass would be a waiver by another name.
        if outcome == Outcome.PASSED and actor.pk in ledger.writers and not (figures or tested.link.strip()):
            raise BadInput("You wrote or edited this request, so a pass by hand needs a link to its evidence.")
        claims = [Claim(kind, each.subject, _BY_HAND, outcome, figures) for each in entries]
        _store(actor, ledger, Source.HAND, claims, tested, reason)


def waive(actor: User, request: ChangeRequest, kind: str, assets: Sequence[str], reason: str, tested: Tested) -> None:
    """Without assets, it waives that kind wherever it is required, outstanding and the actor's to waive."""
    require(actor, Right.TAKE_PART)
    chosen = CheckKind.parse(kind)
    with _open(request, tested) as ledger:
        if actor.pk in ledger.writers:
            raise Forbidden("You wrote or edited this request, so someone else has to waive its tests.")
        named, mine = {ledger.subject(name) for name in assets}, set(waivable(actor, ledger))
        due = [
            each
            for each in _outstanding(ledger)
            if each.kind == chosen and (each.subject in named if named else each.is_required)
        ]
        if not due or len(due) < len(named):
            raise BadInput(f"There is no missing or failed {chosen.label} test to waive there.")
        theirs = [each for each in due if each not in mine]
        if theirs and (named or len(theirs) == len(due)):
            labels = listing([each.subject.label for each in theirs])
            raise Forbidden(f"Only those who decide for {labels}, or an admin, can waive that test.")
        store_waivers(actor, ledger.request, [each for each in due if each in mine], reason, tested)
        _settle(ledger, actor)


def waivable(user: User, ledger: Ledger) -> list[Entry]:
    return _speaks_for(user, ledger, _outstanding(ledger))


def store_waivers(actor: User, request: ChangeRequest, entries: list[Entry], reason: str, tested: Tested) -> None:
    """For a caller that holds the turn, and has checked that they are the actor's to waive."""
    if not (reason := checked_text(reason, "reason")):
        raise BadInput("Waiving a test needs a reason. It goes into the record.")
    Result.objects.bulk_create(_row(actor, request, each, Source.WAIVER, tested, reason) for each in entries)
    tests = [f"{each.kind.label} of {each.subject.label}" for each in entries]
    request.log(actor, f"waived {counted(len(tests), 'test')}: {listing(tests, 3)}", reason)
    audit(actor, "waived tests", request, tests=tests, reason=reason, fingerprint=request.fingerprint)


@contextmanager
def _open(request: ChangeRequest, tested: Tested) -> Iterator[Ledger]:
    try:
        if link := checked_text(tested.link, "link"):
            URLValidator(["http", "https"])(link)
    except ValidationError:
        raise BadInput("The evidence link must be a web address that starts with http:// or https://.") from None
    commit = tested.commit.strip().lower()
    if commit not in ("", request.commit.lower()) and not _SHORTEST_COMMIT <= len(commit) <= _LONGEST_COMMIT:
        raise BadInput(f"A commit takes {_SHORTEST_COMMIT} to {_LONGEST_COMMIT} characters.")
    catch_up(request)
    with transaction.atomic():
        request = locked(request, _states_for(request))
        if not request.is_analysed:
            raise Conflict(request.error or "The request is still being analysed.")
        if request.commit and not request.commit.lower().startswith(commit):
            raise Conflict(f"That result is for commit {commit[:12]}, but the request is at {request.commit[:12]}.")
        if tested.fingerprint not in ("", request.fingerprint):
            raise Conflict("The request's changes have been edited since. Test them as they are now.")
        yield Ledger(request)


def _runs_of(commit: str) -> QuerySet[Run]:
    own = Run.objects.filter(revision=commit)
    # A scheduler states the revision on its own run, and not on those that it starts.
    started = Q(revision="", parent_run_id__in=own.exclude(run_id="").values("run_id"))
    return Run.objects.filter(Q(revision=commit) | started).order_by("last_at", "pk")


def _outcome(said: Statement, kind: CheckKind, figures: dict[str, str] | None) -> Outcome:
    if figures and kind != CheckKind.METRIC_COMPARISON:
        raise BadInput("Only a metric comparison takes figures.")
    if figures and not said.outcome:
        old, new = number(figures["before"], "figure"), number(figures["after"], "figure")
        allowed = abs(old * number(said.tolerance.strip().removesuffix("%") or "0", "tolerance") / 100)
        return Outcome.PASSED if abs(new - old) <= allowed else Outcome.FAILED
    if said.outcome not in (Outcome.PASSED, Outcome.FAILED):
        raise BadInput("Say whether the test passed or failed.")
    if kind == CheckKind.METRIC_COMPARISON and said.outcome == Outcome.PASSED and not figures:
        raise BadInput("A metric comparison needs its figures before and after.")
    return Outcome(said.outcome)


def _require_passable(actor: User, ledger: Ledger, entry: Entry) -> None:
    failed = {source for (source, _), outcome in entry.checks.items() if outcome == Outcome.FAILED}
    what = f"The {entry.kind.label} test of {entry.subject.label} failed"
    if failed - {Source.HAND}:
        raise Forbidden(f"{what} in a report. Send a report in which it passes, or have its owner waive it.")
    is_their_own = entry.evidence and entry.evidence.user_id == actor.pk and actor.pk not in ledger.writers
    if failed and not (is_their_own or _speaks_for(actor, ledger, [entry])):
        raise Forbidden(f"{what}. It takes its owner, or an admin, who did not write this request to pass it by hand.")


def _outstanding(ledger: Ledger) -> list[Entry]:
    return [each for each in ledger.entries.values() if each.status in (Status.MISSING, Status.FAILED)]


def _speaks_for(user: User, ledger: Ledger, entries: list[Entry]) -> list[Entry]:
    if user.pk in ledger.writers or not user.may(Right.TAKE_PART):
        return []
    if user.may(Right.ADMINISTER):
        return entries
    roster, writers = Roster(), list(ledger.request.writers.all())
    teams = {each.team.name for each in ledger.request.current_reviews() if user in roster.deciders(each, writers)}
    return [each for each in entries if (each.subject.owner or roster.fallback.name) in teams]


def _row(actor: Actor, request: ChangeRequest, entry: Entry, source: Source, tested: Tested, reason: str) -> Result:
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


def _store(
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
            row = _row(actor, request, entry, source, tested._replace(link=tested.link or its[0].link), reason)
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
    request.log(actor, f"recorded test results {how.get(source, _BY_HAND)}: {tally}", reason)
    audit(actor, "recorded test results", request, source=source, results=tally, fingerprint=request.fingerprint)
    may_reopen = request.state != State.OVERRIDDEN and any(each.figures for each in rows)
    reopened = reopen_for_figures(ledger) if may_reopen else []
    if reopened:
        move_to(request, due_state(request), actor)
        notifications.ask(request, reopened)
    else:
        _settle(ledger, actor)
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


def _settle(ledger: Ledger, actor: Actor) -> None:
    request = ledger.request
    if request.state in UNDER_REVIEW:
        move_to(request, due_state(request), actor)
    elif request.state != State.OVERRIDDEN and any(each.status == Status.FAILED for each in Ledger(request).holding()):
        request.log(None, "took the approval back, as a required test failed")
        move_to(request, State.IN_REVIEW, actor)
