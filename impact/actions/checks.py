"""Checks that CI sends: stored at once, then compared by a task that opens or updates one request for each."""

import json
import logging
from datetime import timedelta

from django.db import OperationalError, transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from accounts.access import audit, require
from accounts.errors import BadInput, Refusal
from accounts.models import User
from accounts.queue import claims, wake_workers
from accounts.roles import Right
from impact.actions import analysis
from impact.actions.outcomes import locked, take_turn
from impact.actions.requests import MAX_TITLE, checked_link, start_review
from impact.diff.inputs import Format, format_of
from impact.forges.authors import author_of, hold_for, opened_by
from impact.forges.teams import team_by_path
from impact.gate.provenance import Options, Provenance
from impact.models import ChangeRequest
from impact.models.forges import Publication
from impact.models.gate import Check, CheckFile, PullRequest
from impact.states import CLEARED, UNDER_REVIEW, Origin, State
from lineage.readers.files import InputFile, check_size
from lineage.store.graph import known_environment
from lineage.wording import counted

_LEASE = timedelta(minutes=5)
_MAX_ATTEMPTS = 3
_LONGEST = {"forge": 20, "repository": 400, "number": 100, "author": 254, "commit": 100, "base_commit": 100}
_MAX_CODEOWNERS = 3 * 2**20
_ORIGINS = {Format.COLUMNS: Origin.SCHEMA_COMPARISON, Format.CONTRACT: Origin.CONTRACT_UPDATE}
logger = logging.getLogger(__name__)


@transaction.atomic
def submit(
    user: User,
    base: list[InputFile],
    head: list[InputFile],
    options: Options,
    provenance: Provenance,
    codeowners: str = "",
) -> Check:
    require(user, Right.TAKE_PART)
    format_of(base, head)
    check_size(sum(len(file.content) for file in (*base, *head)))
    if too_long := next((name for name, most in _LONGEST.items() if len(getattr(provenance, name)) > most), None):
        raise BadInput(f"The {too_long.replace('_', ' ')} may be {_LONGEST[too_long]} characters at most.")
    if len(codeowners) > _MAX_CODEOWNERS:
        raise BadInput("A CODEOWNERS file may be 3 MB at most.")
    check = Check.objects.create(
        user=user,
        options=options._replace(environment=known_environment(options.environment))._asdict(),
        provenance=provenance._replace(link=checked_link(provenance.link))._asdict(),
        codeowners=codeowners,
    )
    sent = [
        CheckFile(sent_with=check, is_base=side is base, **file._asdict()) for side in (base, head) for file in side
    ]
    CheckFile.objects.bulk_create(sent, batch_size=200)
    wake_workers()
    return check


def run_pending() -> None:
    """A pull request's checks run in order, or an older push could replace a newer one."""
    waiting = Check.objects.filter(state=Check.State.WAITING)
    earlier = waiting.filter(pk__lt=OuterRef("pk"), provenance__number=OuterRef("provenance__number"))
    for check in claims(waiting.exclude(Exists(earlier)), _LEASE):
        try:
            _run(check)
        except Refusal as error:
            _end(check, error=str(error))
        except OperationalError:
            # The database is away. The lease runs out, and the check is tried again.
            raise
        except Exception:
            logger.exception("Check %s failed.", check.pk)
            _end(check, error="Weir failed on these files. The server's log has the details.")


def _run(check: Check) -> None:
    # Imported here, so that only a check pays for loading the SQL analyser.
    from impact.diff.stored import detected

    if check.attempts > _MAX_ATTEMPTS:
        raise BadInput(f"The worker stopped {_MAX_ATTEMPTS} times during this check. It may have run out of memory.")
    sides: dict[bool, list[InputFile]] = {True: [], False: []}
    for is_base, name, content in check.files.order_by("pk").values_list("is_base", "name", "content"):
        sides[is_base].append(InputFile(name, bytes(content)))
    options, provenance = Options(**check.options), Provenance(**check.provenance)
    codeowner = team_by_path(check.codeowners, options.folder, provenance.forge)
    difference, kind, project = detected(sides[True], sides[False], options, codeowner)
    found = ChangeRequest(
        environment=options.environment,
        changes=json.loads(json.dumps([change.to_json() for change in difference.changes])),
        patch=json.loads(json.dumps(difference.patch.to_json())),
        origin=_ORIGINS.get(kind, Origin.PULL_REQUEST),
        commit=provenance.commit,
        codeowners=check.codeowners,
        link=provenance.link,
    )
    with transaction.atomic():
        take_turn()
        request = _keep(check.user, found, provenance, project) if found.changes or provenance.number else None
        Check.objects.filter(pk=check.pk).update(ignored=difference.patch.ignored)
        _end(check, request)
    if request:
        analysis.catch_up(request)


def _keep(sender: User, found: ChangeRequest, provenance: Provenance, project: str) -> ChangeRequest:
    request = _earlier(sender, found, provenance, project)
    if request and request.state == State.DEPLOYED:
        return request
    name = (request and provenance.number and opened_by(request.pull_request)) or provenance.author
    author = author_of(provenance.forge, name) if name else None
    is_unmapped = author is None and bool(name or provenance.forge) and bool(found.changes)
    found.hold = hold_for(provenance.forge, name) if is_unmapped else ""
    found.title = " ".join(provenance.title.split())[:MAX_TITLE] or _title(found)
    same = {f"pull_request__{part}": getattr(provenance, part) for part in ("forge", "repository", "number")}
    Publication.objects.filter(**same).update(look_at=timezone.now())
    if request:
        _update(locked(request), found, sender, author)
        PullRequest.objects.filter(request=request).update(base_commit=provenance.base_commit)
        return request
    found.author, found.state = author or sender, State.DRAFT
    found.save()
    found.writers.add(sender, found.author)
    if provenance.number:
        place = {name: getattr(provenance, name) for name in ("forge", "repository", "number", "author", "base_commit")}
        PullRequest.objects.create(request=found, project=project, **place)
    found.log(
        found.author if author else None, f"detected {counted(len(found.changes), 'change')}", commit=found.commit
    )
    audit(sender, "proposed a change", found, commit=found.commit)
    start_review(found)
    return found


def _earlier(sender: User, found: ChangeRequest, provenance: Provenance, project: str) -> ChangeRequest | None:
    """Without a pull request, the same changes from the same sender are the same request."""
    known = ChangeRequest.objects.filter(environment=found.environment).order_by("-pk")
    live = known.filter(state__in=(*UNDER_REVIEW, *CLEARED))
    if provenance.number:
        place = {f"pull_request__{name}": getattr(provenance, name) for name in ("forge", "repository", "number")}
        place["pull_request__project"] = project
        for deployed in known.filter(**place, state=State.DEPLOYED, commit__iexact=found.commit).exclude(commit=""):
            # Against the import that it shipped with, the commit changes nothing.
            if not found.changes or deployed.fingerprint == found.fingerprint:
                return deployed
        return live.filter(**place).first()
    own = live.filter(writers=sender, pull_request=None, patch__isnull=False).only("changes")
    return next((each for each in own if each.fingerprint == found.fingerprint), None)


def _update(request: ChangeRequest, found: ChangeRequest, sender: User, author: User | None) -> None:
    earlier, writers = request.shown_assessment, set(request.writers.all())
    newcomers = {sender, author or sender} - writers
    has_moved = request.fingerprint != found.fingerprint
    overridden_hold = request.hold if request.state == State.OVERRIDDEN else ""
    is_edited = has_moved or bool(newcomers) or bool(found.hold and not request.hold)
    is_edited |= (request.patch, request.codeowners) != (found.patch, found.codeowners)
    if request.commit != found.commit or has_moved:
        what = "changed what it does" if has_moved else "left what it does as it was"
        request.log(None, f"saw a push that {what}", found.commit[:12], commit=found.commit)
    for name in ("changes", "patch", "commit", "codeowners", "title"):
        setattr(request, name, getattr(found, name))
    # Whatever else holds it, such as what the forge says of its author, is not CI's to lift.
    request.hold, request.link = found.hold or request.hold, found.link or request.link
    request.writers.add(*newcomers)
    if has_moved:
        audit(sender, "edited a change", request, commit=found.commit)
    if request.state in CLEARED:
        is_held = request.hold not in ("", overridden_hold)
        is_edited = (
            has_moved or bool(newcomers) or is_held or not (earlier and analysis.asks_the_same(request, earlier))
        )
    if is_edited:
        request.revision += 1
        if request.state in CLEARED:
            # Its reviewers get their full time again.
            request.deadline, request.review_days, request.filed_at = None, None, timezone.now()
        start_review(request)
    else:
        # An approved request is not analysed again, but its page and comment should say what this push ignored.
        ignored = (found.patch or {}).get("ignored", [])
        if request.assessment and request.assessment.get("ignored") != ignored:
            request.assessment, request.assessed_at = request.assessment | {"ignored": ignored}, timezone.now()
        request.save()


def _title(request: ChangeRequest) -> str:
    summaries = [change["summary"] for change in request.changes]
    more = f", and {counted(len(summaries) - 1, 'more change')}" if len(summaries) > 1 else ""
    return f"{summaries[0][: MAX_TITLE - len(more)]}{more}" if summaries else "No change in meaning"


@transaction.atomic
def _end(check: Check, request: ChangeRequest | None = None, error: str = "") -> None:
    state, text = (
        Check.State.FAILED if error else Check.State.DONE,
        error.encode(errors="replace").decode().replace("\0", ""),
    )
    Check.objects.filter(pk=check.pk).update(state=state, error=text, request=request, codeowners="")
    check.files.all().delete()
