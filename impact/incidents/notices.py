"""Mail and channel events about an incident: to the teams that it reaches, once for each person."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from accounts import outbox
from accounts.address import absolute
from accounts.channels.events import emit
from accounts.models import Team, User
from accounts.roles import UserRole
from impact.deciders import Roster
from impact.incidents import sentences
from impact.incidents.plan import DONE, READY
from impact.incidents.reach import key_of
from impact.incidents.status import FLAGGED, OK, PAUSED, states_in
from impact.models.followup import Watch
from impact.models.incidents import Incident
from lineage.names import listing
from lineage.vocabulary import in_words

_SHOWN = 8
_EVENTS = {PAUSED: ("asset.paused", "Paused"), FLAGGED: ("asset.flagged", "Flagged"), OK: ("asset.cleared", "Cleared")}


def concerned(incident: Incident) -> dict[str | None, list[dict[str, Any]]]:
    """By owner: the cause, and what took bad data or is about to."""
    assert incident.assessment
    found = defaultdict(list)
    for each in (*incident.assessment["changes"], *incident.assessment["findings"]):
        if each["exposure"]["from"] or each["exposure"]["is_at_risk"]:
            found[each["owner"]].append(each)
    return found


def tell_owners(incident: Incident) -> list[Team]:
    """Those who have not been told yet. Gives their teams."""
    roster, told = Roster(), set(incident.notified_teams.all())
    by_owner = concerned(incident)
    theirs: dict[User, list[dict[str, Any]]] = defaultdict(list)
    teams = _teams(by_owner, roster)
    for owner, items in by_owner.items():
        for user in _people(teams[owner], roster):
            theirs[user] += items
    by_key = {key_of(each): each for items in by_owner.values() for each in items}
    watched = defaultdict(list)
    for watch in Watch.objects.select_related("asset", "user"):
        if watch.user not in theirs and watch.asset.key in by_key:
            watched[watch.user].append(by_key[watch.asset.key])
    for user, items in (theirs | watched).items():
        if user in watched or any(teams[each["owner"]] not in told for each in items):
            lines, once = _lines(incident, items, user in theirs), f"incident {incident.pk}" if user in watched else ""
            _mail([user], incident, lines[0].removesuffix("."), lines, once=once)
    new = sorted(set(teams.values()) - told, key=str)
    incident.notified_teams.add(*new)
    if new:
        publish("incident.notified", incident, incident.summary, new)
    return new


def _lines(incident: Incident, items: list[dict[str, Any]], is_theirs: bool) -> list[str]:
    assert incident.assessment and incident.cause and incident.began_at
    # What people look at says more than the tables behind it.
    findings = sorted((each for each in items if "why" in each), key=lambda each: not each["exposure"]["from"])
    opening = _outcome(findings[0]) if findings else incident.cause["summary"]
    fix = f"was fixed on {sentences.when(incident.fixed_at)}" if incident.fixed_at else "is not fixed yet"
    lines = [
        f"{opening}.",
        f"The cause: {incident.cause['summary']}. It began on {sentences.when(incident.began_at)}, and {fix}.",
    ]
    lines += [
        f"{each['label']} ({in_words(each['kind'])}, {in_words(each['criticality'] or 'unrated')}): "
        f"{sentences.window(each['exposure'])}. {each['exposure']['basis']}"
        for each in findings[:_SHOWN]
    ]
    lines += [f"… and {len(findings) - _SHOWN:,} more."] if findings[_SHOWN:] else []
    own = {key_of(each).full_reference for each in items} if is_theirs else set()
    steps = [
        each for each in incident.assessment["plan"]["steps"] if each["reference"] in own and each["state"] != DONE
    ]
    todo = (
        ["fix the cause"]
        if key_of(incident.assessment["changes"][0]).full_reference in own and not incident.fixed_at
        else []
    )
    todo += [
        f"{each['action'].lower()} {each['label']}{'' if each['state'] == READY else ' once what it reads is good'}"
        for each in steps
    ]
    if is_theirs and any(each["exposure"]["is_at_risk"] for each in findings):
        todo.append("pause what must not run on bad data")
    rest = "none. Treat what it showed or sent in that time with care"
    return [*lines, f"Action required: {listing(todo) or rest}.", incident.summary]


def _outcome(finding: dict[str, Any]) -> str:
    return (
        str(finding["outcome"])
        if finding["exposure"]["from"]
        else f"{finding['label']} would take bad data on its next run"
    )


def announce_states(incident: Incident, before: Mapping[str, str], flags_before: Mapping[str, Any]) -> None:
    """A pause and its end are always announced. A flag is, once the owners have been told."""
    now, flags, roster = states_in(incident), {**flags_before, **incident.flags}, Roster()
    moved = defaultdict(list)
    for reference in sorted(flags):
        was, state = before.get(reference, OK), now.get(reference, OK)
        if was != state and (incident.notified_at or PAUSED in (was, state)):
            moved[state, flags[reference]["owner"]].append(flags[reference] | {"was": was})
    teams = _teams({owner for _, owner in moved}, roster)
    for (state, owner), its in moved.items():
        event, word = _EVENTS[state]
        assets = [{name: each[name] for name in ("asset", "namespace", "kind", "was")} for each in its]
        labels = listing([each["label"] for each in its])
        publish(event, incident, f"{word}: {labels}.", [teams[owner]], assets=assets, may_run=state != PAUSED)


def announce_pause(incident: Incident, flags: list[dict[str, Any]], actor: User) -> None:
    roster, theirs = Roster(), defaultdict(list)
    teams = _teams({each["owner"] for each in flags}, roster)
    for each in flags:
        for user in set(_people(teams[each["owner"]], roster)) - {actor}:
            theirs[user].append(each["label"])
    for user, labels in theirs.items():
        news = f"{actor} paused {listing(labels)}"
        _mail(
            [user],
            incident,
            news,
            [f"{news}.", "A scheduler that asks Weir holds it back until what it reads is good."],
        )


def announce_ready(incident: Incident, before: Mapping[str, Any] | None) -> None:
    """Only of steps that wait for a person: a scheduled job runs again by itself."""
    if not (incident.notified_at and incident.assessment and before):
        return
    was = {step["reference"]: step["state"] for step in before["plan"]["steps"]}
    ready = [
        step
        for step in incident.assessment["plan"]["steps"]
        if step["state"] == READY != was.get(step["reference"], READY)
        and (step["needs_full_refresh"] or step.get("runs_may_keep_rows") or not step["reports_runs"])
    ]
    roster, theirs = Roster(), defaultdict(list)
    teams = _teams({step["owner"] for step in ready}, roster)
    for step in ready:
        for user in _people(teams[step["owner"]], roster):
            theirs[user].append(step["label"])
    for user, labels in theirs.items():
        news = f"{listing(labels)} can be re-run now"
        _mail([user], incident, news, [f"{news}.", "Action required: re-run it, and tick it off in the plan."])


def announce_end(incident: Incident, actor: User, record: int | None) -> None:
    roster, teams = Roster(), list(incident.notified_teams.all())
    people = {incident.opened_by, *(user for team in teams for user in _people(team, roster))} - {actor}
    word = incident.state.capitalize()
    _mail(people, incident, word, [f"{actor} has {incident.state} the incident.", incident.conclusion], urgent=False)
    publish(f"incident.{incident.state}", incident, f"{word}.", teams, record=record)


def publish(event: str, incident: Incident, summary: str, teams: Collection[Team], **data: Any) -> None:
    about = {"id": incident.pk, "title": incident.title, "state": incident.state, "environment": incident.environment}
    emit(event, f"{incident}: {summary}", incident.get_absolute_url(), teams, incident=about, **data)


def _teams(owners: Collection[str | None], roster: Roster) -> dict[str | None, Team]:
    named = {team.name: team for team in Team.objects.all()} if owners else {}
    return {owner: named.get(owner or "") or roster.fallback for owner in owners}


def _people(team: Team, roster: Roster) -> list[User]:
    stewards, admins = roster.with_role(UserRole.STEWARD), roster.with_role(UserRole.ADMIN)
    return roster.members[team.pk] or roster.members[roster.fallback.pk] or stewards or admins


def _mail(
    people: Iterable[User], incident: Incident, subject: str, lines: list[str], once: str = "", urgent: bool = True
) -> None:
    context = {"lines": lines, "url": absolute(incident.get_absolute_url()), "action": "Open the incident"}
    for user in people:
        outbox.send(user, f"{subject} ({incident})", "notice", context, once=once, urgent=urgent)
