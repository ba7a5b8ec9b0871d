"""The cause of an incident, as a person names it or as a failed run shows it."""

from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.utils import timezone

from accounts.errors import BadInput
from impact.drift.imports import INSTANT
from impact.incidents import sentences
from impact.incidents.checks import checked_in
from impact.incidents.runs import Makers
from impact.models.incidents import Incident
from impact.rules import exposure
from impact.rules.changes import Change, ChangeKind, parse_change
from lineage import models, names
from lineage.graph import Node
from lineage.moments import parse_moment
from lineage.readers.openlineage import stories
from lineage.store.bulk import among, by_chunks
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, AssetKind, RunState

_OLDEST = timedelta(days=3660)
# Of the write that a check found fault with.
_LONGEST_BEFORE_A_CHECK = timedelta(days=35)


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
    kind = ChangeKind.parse(said.kind or ChangeKind.REDEFINE)
    if kind not in sentences.CAUSES:
        raise BadInput(f"A cause is one of: {', '.join(sentences.CAUSES)}.")
    try:
        change = parse_change(kind, said.asset, said.to, StoredGraph(environment, began - INSTANT))
    except BadInput:
        change = parse_change(kind, said.asset, said.to, StoredGraph(environment))
    if change.asset.kind == AssetKind.SYSTEM or not change.asset.kind.is_consumer:
        raise BadInput(f"A {change.asset.kind.label} holds no data. Name the table or column that went wrong.")
    cause = change.to_json() | {"summary": sentences.of_cause(change)}
    return {"cause": cause, "began_at": began, "fixed_at": None, "run": None, "check_name": ""}


def find_run(number: str) -> models.Run:
    """By Weir's number, or by the id that its events have."""
    runs, number = models.Run.objects.filter(part="").select_related("job__project"), number.strip()
    by_number = runs.filter(pk=number).first() if number.isascii() and number.isdecimal() and len(number) < 19 else None
    if not (run := by_number or runs.filter(run_id=number).first()):
        raise BadInput(f"There is no run '{number[:100]}'.")
    return run


def _of_run(said: Said, environment: str) -> dict[str, Any]:
    run = find_run(said.run)
    if run.job.project.environment != environment:
        raise BadInput(f"That run is of the environment {run.job.project.environment}, not {environment}.")
    graph = StoredGraph(environment)
    meant = found_then(said.asset, environment, run.started_at).asset.key if said.asset.strip() else None
    failed = [
        each
        for each in checked_in(models.Run.objects.filter(pk=run.pk), _named_by(run, graph))
        if not each.said.success and meant in (None, each.key) and said.check in ("", each.name)
    ]
    has_failed = run.state in (RunState.FAILED, RunState.ABORTED)
    written = [node for node in _written_by(run, graph) if meant in (None, node.asset.key)] if has_failed else []
    if failed and (said.check or not written):
        node = _only(list(graph.nodes({each.key for each in failed}).values()))
        # Several checks, or a column that is not known, put the whole table in doubt.
        check, columns = failed[0], {each.name.lower(): each.name for each in node.asset.columns}
        column = columns.get(check.said.column.lower()) if check.kind != ChangeKind.REGRAIN and not failed[1:] else None
        kind = check.kind if column or check.kind == ChangeKind.REGRAIN else ChangeKind.REDEFINE
        change, name = Change(kind, node.asset.key, column, label=node.label), check.name
        summary = f"{node.label} failed the check {name}"
        write = _last_write(graph, node, run.last_at - _LONGEST_BEFORE_A_CHECK, run.last_at)
        began = write.start if write else run.started_at
    elif has_failed and not said.check:
        node, name, began = _only(written), "", run.started_at
        change = Change(ChangeKind.REDEFINE, node.asset.key, label=node.label)
        summary = f"{node.label} was not brought up to date, as a run of {run.job} failed"
    else:
        raise BadInput(f"That run of {run.job} has no such failure, and reports no such failed check.")
    cause = change.to_json() | {"summary": summary}
    return {"cause": cause, "began_at": began, "fixed_at": None, "run": run, "check_name": name}


def _only(nodes: list[Node]) -> Node:
    if len(nodes) > 1:
        choice = names.listing(sorted(node.asset.key.reference for node in nodes))
        raise BadInput(f"That run concerns several assets. Name one of: {choice}.")
    if not nodes:
        raise BadInput(
            "Weir does not know what that run writes. Name the cause by hand, or open a run that it started."
        )
    return nodes[0]


def _named_by(run: models.Run, graph: StoredGraph) -> dict[tuple[str, str], AssetKey]:
    named = {name for side in ("inputs", "outputs") if run.story for _, name, _ in stories.datasets_in(run.story, side)}
    reports = models.ReportedDataset.objects.filter(project=run.job.project_id).values_list(
        "namespace", "name", "asset"
    )
    found = list(by_chunks(reports, "name", named))
    keys = graph.keys_of({pk for *_, pk in found})
    return {(namespace, name): keys[pk] for namespace, name, pk in found}


def _written_by(run: models.Run, graph: StoredGraph) -> list[Node]:
    """A run that fails often names no outputs, so those of its job stand in."""
    named = _named_by(run, graph)
    outputs = (
        {named[each[:2]] for each in stories.datasets_in(run.story, "outputs") if each[:2] in named}
        if run.story
        else ()
    )
    usual = graph.rows(models.Process).filter(job=run.job_id).values_list("target", flat=True)
    return list(graph.nodes(outputs).values()) or graph.nodes_by_id(set(usual))


def _writes(graph: StoredGraph, node: Node, since: datetime) -> list[exposure.Run]:
    key, makers = node.asset.key, Makers(graph, {node.asset.key: node})
    return makers.runs({key: makers.jobs(key)}, since)[key]


def _last_write(graph: StoredGraph, node: Node, since: datetime, until: datetime) -> exposure.Run | None:
    return next((run for run in reversed(_writes(graph, node, since)) if run.end <= until), None)


def mended_at(incident: Incident) -> datetime | None:
    """For a cause that is a run: when the next one succeeded, or the write after which its checks passed."""
    run, graph = incident.run, StoredGraph(incident.environment)
    assert run and incident.cause
    if not (node := next(iter(graph.nodes([Change.from_json(incident.cause).asset]).values()), None)):
        return None
    if not incident.check_name:
        later = (each for each in _writes(graph, node, run.last_at) if each.start > run.started_at)
        return next((each.end for each in later if each.state == RunState.COMPLETE), None)
    reported = Makers(graph, {node.asset.key: node}).reported()
    runs = models.Run.objects.filter(job__in=among([run.job_id]), last_at__gte=run.last_at)
    results = list(checked_in(runs, reported))
    failing = {each.name for each in results if each.run == run.pk and not each.said.success}
    watched = {incident.check_name} if incident.cause["column"] else set(failing)
    failing = set(watched)
    for each in (each for each in results if each.run != run.pk and each.name in watched):
        failing.discard(each.name) if each.said.success else failing.add(each.name)
        if not failing:
            write = _last_write(graph, node, run.last_at + INSTANT, each.at)
            return write.end if write else each.at
    return None


def failures_of(run: models.Run) -> list[dict[str, Any]]:
    """Each could be the cause of an incident."""
    graph = StoredGraph(run.job.project.environment)
    checks = checked_in(models.Run.objects.filter(pk=run.pk), _named_by(run, graph))
    failed = [(each.key, each.name) for each in checks if not each.said.success]
    if run.state in (RunState.FAILED, RunState.ABORTED):
        failed += [(node.asset.key, "") for node in _written_by(run, graph)]
    nodes = graph.nodes({key for key, _ in failed})
    return [
        {"run": run, "asset": key.full_reference, "label": nodes[key].label, "check": name}
        for key, name in failed
        if key in nodes
    ]
