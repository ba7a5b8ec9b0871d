"""An incident's assessment: what its cause reached, when each asset was bad, and what is left to do."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from impact.incidents import sentences
from impact.incidents.plan import plan_of
from impact.incidents.reach import MAX_GRAPHS, Reach, key_of, reach_of
from impact.incidents.runs import Makers
from impact.incidents.status import symptom_flag
from impact.incidents.writing import Writing, writing
from impact.models.incidents import Incident
from impact.rules.assessment import Assessment, Finding, consequence
from impact.rules.changes import Change, ChangeKind
from impact.rules.exposure import DAWN, FOREVER, Exposure, Nature, Span, Subject, exposures
from impact.rules.signals import Effect
from lineage import models
from lineage.graph import Node
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, AssetKind, Evidence, Role

AFFECTED, POSSIBLY, NOT_AFFECTED = "affected", "possibly", "not_affected"
_MOST_RUNS_KEPT = 60
_BY_TYPE = {
    **dict.fromkeys(("view", "ephemeral", "function", "temporary"), Nature.VIEW),
    **dict.fromkeys(("incremental", "snapshot"), Nature.ACCUMULATES),
}
_BY_KIND = {
    **dict.fromkeys((AssetKind.METRIC, AssetKind.SEMANTIC_MODEL, AssetKind.DATA_PRODUCT), Nature.VIEW),
    **dict.fromkeys((AssetKind.REPORT, AssetKind.API, AssetKind.SYSTEM), Nature.LIVE),
}


class Analysis(NamedTuple):
    assessment: Assessment
    flags: dict[str, dict[str, Any]]
    summary: str


def analyse(incident: Incident) -> Analysis:
    assert incident.cause and incident.began_at
    reach = reach_of(Change.from_json(incident.cause), incident.environment, incident.began_at)
    subjects = _subjects(incident, reach)
    exposed = exposures(subjects, reach.cause, Span(incident.began_at, incident.fixed_at or FOREVER))
    later = [key for key in reach.findings if _came_later(reach.since[key], exposed[key], incident.fixed_at)]
    findings: list[Finding] = [
        each | sentences.of_finding(each) | {"exposure": _window(key, subjects[key], exposed[key], reach)}
        for key, each in reach.findings.items()
        if key not in later
    ]
    findings.sort(key=lambda each: (each["exposure"]["status"] == NOT_AFFECTED, consequence(each)))
    window = _window(reach.cause, subjects[reach.cause], exposed[reach.cause], reach)
    unexplained = _unexplained(incident, exposed)
    cause = reach.first["changes"][0] | {"summary": incident.cause["summary"], "exposure": window}
    assessment = {
        "verdict": reach.first["verdict"],
        "changes": [cause],
        "findings": findings,
        "gaps": list(reach.gaps.values()),
        "only_adds": False,
        "graph_at": reach.graph_at and incident.began_at.isoformat(),
        "expectations": reach.expectations,
        "came_later": [described(reach.nodes[key]) for key in later],
        "plan": plan_of(subjects, exposed, reach, incident.ticks),
        "caveats": _caveats(incident, reach, bool(unexplained)),
    }
    windows = {key_of(each): sentences.window(each["exposure"]) for each in (cause, *findings)}
    flags = {}
    for key in (reach.cause, *reach.findings):
        is_bad, is_over = exposed[key].is_bad, key == reach.cause or subjects[key].ends_at != FOREVER
        said = {"is_bad": is_bad, "input_is_bad": exposed[key].input_is_bad and not is_over, "came_later": key in later}
        said |= {"is_cause": key == reach.cause, "is_over": subjects[key].ends_at != FOREVER}
        if is_bad or said["input_is_bad"] or (exposed[key].spans and key in windows):
            flags[key.full_reference] = described(reach.nodes[key]) | said | {"window": windows.get(key)}
    return Analysis(assessment, flags | unexplained, sentences.summary(assessment))


def described(node: Node) -> dict[str, Any]:
    key = node.asset.key
    named = {"reference": key.full_reference, "asset": key.name, "namespace": key.namespace, "kind": key.kind}
    return named | {"label": node.label, "owner": node.owner, "criticality": node.criticality}


def _subjects(incident: Incident, reach: Reach) -> dict[AssetKey, Subject]:
    assert incident.began_at
    today = StoredGraph(incident.environment)
    nodes = {key: reach.nodes[key] for key in (reach.cause, *reach.feeders)}
    makers = Makers(today, nodes)
    natures = {key: _nature(node, makers, key in reach.feeders[key]) for key, node in nodes.items()}
    natures |= dict.fromkeys(nodes.keys() - reach.findings.keys() - {reach.cause}, Nature.VIEW)
    # Nothing that Weir knows of builds a source, and a run that failed is mended by the next that does not.
    sources = today.edges_at([reach.cause], True, role=Role.READS)
    if incident.run_id or all(edge.evidence == Evidence.CURATED for edge in sources):
        natures[reach.cause] = Nature.VIEW
    jobs = {key: makers.jobs(key, _read_by(key, reach, natures)) for key in nodes if natures[key] != Nature.VIEW}
    accumulating = [key for key in jobs if natures[key] == Nature.ACCUMULATES]
    runs, heard, gone = makers.runs(jobs, incident.began_at, accumulating), makers.heard(jobs), _gone(today, nodes)
    cause = Change.from_json(incident.cause or {})
    may_be_stale = incident.run_id or (cause.kind == ChangeKind.REDEFINE and not cause.column)
    failing = {key for key, each in reach.findings.items() if each["effect"] in (Effect.BREAKS, Effect.STALLS)}
    skippable = {key: its for key, its in jobs.items() if may_be_stale or key in failing}
    overdue = makers.overdue(skippable, incident.began_at, runs)
    subjects = {}
    for key in nodes:
        feeders = {source: when for source, when in reach.feeders[key].items() if source != key and source in nodes}
        subject = subjects[key] = Subject(natures[key], feeders, runs.get(key, ()), heard.get(key))
        subject.fails, subject.overdue = key in failing, overdue.get(key, ())
        subject.ends_at = FOREVER if key == reach.cause else gone.get(key, FOREVER)
        if tick := incident.ticks.get(key.full_reference):
            at = datetime.fromisoformat(tick["at"])
            subject.rebuilt_at, subject.ends_at = (None, at) if tick["is_waived"] else (at, subject.ends_at)
    return subjects


def _read_by(key: AssetKey, reach: Reach, natures: Mapping[AssetKey, Nature]) -> set[AssetKey]:
    """A job may report the tables behind a view, and not the view."""
    found: set[AssetKey] = set()
    left = [key]
    while left:
        new = reach.feeders.get(left.pop(), {}).keys() - found
        found |= new
        left += (each for each in new if natures.get(each) == Nature.VIEW)
    return found


def _nature(node: Node, makers: Makers, reads_itself: bool) -> Nature:
    key = node.asset.key
    ways = {writing(code, dialect) for code, dialect in makers.code[key] if key.kind == AssetKind.DATASET}
    if Writing.MATERIALIZES in ways:
        return Nature.REBUILT
    stated = (
        _BY_TYPE.get(node.asset.attributes.get("type", "")) if key.kind == AssetKind.DATASET else _BY_KIND.get(key.kind)
    )
    only_adds = Writing.ADDS in ways and Writing.REPLACES not in ways
    return stated or (Nature.ACCUMULATES if reads_itself or only_adds else Nature.REBUILT)


def _gone(today: StoredGraph, nodes: Mapping[AssetKey, Node]) -> dict[AssetKey, datetime]:
    ids = today.ids_of(nodes.keys() - today.nodes(nodes).keys())
    versions = models.AssetVersion.objects.filter(asset__in=today.under_any_name(ids), environment=today.environment)
    ends = dict(versions.order_by("valid_to").values_list("asset", "valid_to"))
    return {today.keys_of([pk])[pk]: at for pk, at in ends.items() if at}


def _came_later(since: datetime, exposure: Exposure, fixed_at: datetime | None) -> bool:
    """After the fix, it belongs to the incident only if runs show that what it read was still bad."""
    return bool(fixed_at and since >= fixed_at and not any(span.is_sure for span in exposure.inputs))


def _window(key: AssetKey, subject: Subject, exposure: Exposure, reach: Reach) -> dict[str, Any]:
    spans, is_unknown = exposure.spans, reach.findings.get(key, {}).get("effect") == Effect.UNKNOWN
    is_sure = any(span.is_sure for span in spans) and not is_unknown
    since = reach.since.get(key, DAWN)
    bad = {run.id for run in exposure.bad_runs}
    # The first and the last matter most: where it began, and whether it has recovered.
    runs = list(subject.runs)
    runs[_MOST_RUNS_KEPT // 2 : -_MOST_RUNS_KEPT // 2] = []
    return {
        "status": AFFECTED if is_sure else POSSIBLY if spans else NOT_AFFECTED,
        "from": iso(spans[0].start) if spans else None,
        "until": iso(max(span.end for span in spans)) if spans else None,
        "is_estimate": bool(spans)
        and (any(not span.is_sure for span in spans) or (subject.nature == Nature.LIVE and not subject.heard)),
        "still_bad": _still_bad(exposure, is_unknown),
        "is_at_risk": exposure.input_is_bad and not exposure.is_bad and subject.ends_at == FOREVER,
        "basis": sentences.basis(subject, exposure, key == reach.cause, None if since == DAWN else since),
        "spans": [{"from": iso(each.start), "until": iso(each.end), "is_sure": each.is_sure} for each in spans],
        "bad_runs": len(bad),
        "runs": [{"id": run.id, "at": iso(run.start), "state": run.state, "is_bad": run.id in bad} for run in runs],
    }


def _still_bad(exposure: Exposure, is_unknown: bool) -> str:
    lasting = [span for span in exposure.spans if span.end == FOREVER]
    if not lasting:
        return "no"
    return "yes" if any(span.is_sure for span in lasting) and not is_unknown else POSSIBLY


def iso(moment: datetime) -> str | None:
    return None if moment == FOREVER else moment.isoformat()


def _unexplained(incident: Incident, exposed: Mapping[AssetKey, Exposure]) -> dict[str, dict[str, Any]]:
    """A symptom that the cause does not account for keeps its flag, and so its pause."""
    if not incident.symptom:
        return {}
    key = key_of(incident.symptom)
    node = StoredGraph(incident.environment).nodes([key]).get(key)
    if any(exposed[each].spans for each in (key, *(node.asset.keys if node else ())) if each in exposed):
        return {}
    flags = symptom_flag(incident, node and node.owner)
    return {name: flag | {"is_unexplained": True, "window": None} for name, flag in flags.items()}


def _caveats(incident: Incident, reach: Reach, is_unexplained: bool) -> list[str]:
    found = []
    if reach.graph_at is None:
        found.append("Weir's history of this asset starts after the incident began, so today's graph stands in.")
    if reach.is_sampled:
        found.append(
            f"The graph has changed often since, and {MAX_GRAPHS} of its states were read. "
            "A reader that came and went between two of them is missing."
        )
    if incident.symptom and is_unexplained:
        found.append(f"This cause does not reach {incident.symptom['label']}, so it may not explain the symptom.")
    return found
