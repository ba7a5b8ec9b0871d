"""Changes and a graph in, an assessment out: one finding for each affected asset, gravest first."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from accounts.errors import BadInput
from impact.rules.added_columns import protected_additions
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.classes import judge_classes
from impact.rules.garbage import collection_paused
from impact.rules.members import with_members
from impact.rules.patch import MergedGraph
from impact.rules.paths import Paths
from impact.rules.seeds import alters, seed, travels
from impact.rules.sentences import why
from impact.rules.signals import EFFECTS, Effect, Signal, State, Technical, What, absorb
from impact.rules.structure.writers import refused_write
from impact.rules.walk import Walk
from lineage.batch import Asset, Gap
from lineage.gap_reasons import GapReason
from lineage.graph import Graph, Node, described_gaps
from lineage.vocabulary import AssetKey, AssetKind, criticality_rank, is_critical

Assessment = dict[str, Any]
Finding = dict[str, Any]
SAFE = "safe"
# Raise it when the same graph and change can give other findings; records state it.
RULES_VERSION = 4
_CLASS_BY_KIND = {
    AssetKind.AI_FEATURE: Technical.FEATURE_MISMATCH,
    AssetKind.AI_MODEL: Technical.FEATURE_MISMATCH,
    AssetKind.POLICY: Technical.POLICY_BINDING_FAILURE,
}
_OF_A_BREAK = (Technical.MISSING_FIELD, Technical.COMPILATION_FAILURE)
_OF_ROWS = (What.ROWS, What.GRAIN)
_CHECKS = (AssetKind.TEST, AssetKind.QUALITY_RULE)


@collection_paused()
def assess(changes: Sequence[Change], graph: Graph, with_subgraph: bool = False) -> Assessment:
    assessment, walk = assess_with_walk(changes, graph)
    return assessment | {"subgraph": _subgraph(walk)} if with_subgraph else assessment


@collection_paused()
def assess_with_walk(changes: Sequence[Change], graph: Graph) -> tuple[Assessment, Walk]:
    changes = with_members([_as_named_now(change, graph) for change in changes], graph)
    nodes = dict(graph.nodes({change.asset for change in changes}))
    seeds: dict[AssetKey, State] = defaultdict(dict)
    merged = graph if isinstance(graph, MergedGraph) else None
    started = []
    for position, change in enumerate(changes):
        started.append(seed(change, position, nodes[change.asset].asset, is_spelt=merged is not None))
        state = seeds[change.asset]
        if travels(change):
            absorb(state, started[-1])
    unaffected = merged.unaffected if merged else frozenset()
    walk = Walk(graph, dict(seeds), nodes, unaffected=unaffected)
    walk.run()
    # Classes are costly to work out, so that is left until a new column is known to reach a report.
    if protected := protected_additions(changes, walk):
        walk = Walk(graph, dict(seeds), nodes, unaffected=unaffected, protected=protected)
        walk.run()
    judged = judge_classes(changes, walk)

    affected = dict(_affected(walk, changes))
    affected |= {key: [*affected.get(key, ()), *own] for key, own in judged.of_changed_assets.items()}
    fed = _highest_fed(walk, affected)
    affected.update(_writers(walk))
    passing_on = {feeder for key in affected if key.kind.is_consumer for feeder in walk.feeders.get(key, set()) - {key}}
    paths = Paths(walk)
    findings = [_finding(key, signals, changes, walk, fed.get(key), paths) for key, signals in affected.items()]
    for finding, key in zip(findings, affected, strict=True):
        finding["final"] = key not in passing_on
        if key in judged.violations:
            finding["violations"] = judged.violations[key]
    findings.sort(key=consequence)
    _tell_apart(findings)
    doubts = [*_doubts(changes, nodes), *judged.gaps]
    gaps = doubts + _gaps_met(walk, affected, graph) if changes else []
    effects: set[Any] = {finding["effect"] for finding in findings}
    effects |= {Effect.UNKNOWN} if doubts or any(gap.unbounded for gap in gaps) else set()
    # Whoever types a change asks what else it affects. A detected one is a gate, so the changed asset counts too.
    altering = {position for position, change in enumerate(changes) if merged and alters(change, started[position])}
    effects |= {Effect.CHANGES} if altering else set()
    gaps += _without_consumer(walk, [*(each.asset for each in changes if not each.adds_an_asset), *affected])
    return {
        "verdict": min(effects, key=lambda effect: effect.rank) if effects else SAFE,
        "changes": [
            change.to_json()
            | _ratings(nodes[change.asset])
            | judged.of_changes.get(position, {})
            | ({"alters": True} if position in altering else {})
            for position, change in enumerate(changes)
        ],
        "findings": findings,
        "gaps": described_gaps(gaps, graph),
        "only_adds": all(signal.what in (What.ADDED, What.WIDENED) for signal in started),
        **({"ignored": merged.patch.ignored} if merged else {}),
    }, walk


def _as_named_now(change: Change, graph: Graph) -> Change:
    """Its table may have been merged with another since the change was proposed."""
    node = graph.nodes([change.asset]).get(change.asset)
    if node is None:
        raise BadInput(f"{change.asset.reference} is not in the catalog.")
    names = [column.name for column in node.asset.columns]
    alike = [name for name in names if name.lower() == (change.column or "").lower()]
    column = alike[0] if alike and change.column not in names else change.column
    return change._replace(asset=node.asset.key, column=column)


def _tell_apart(findings: list[Finding]) -> None:
    """One name in two namespaces."""
    counts = Counter((each["asset"], each["kind"]) for each in findings)
    for each in findings:
        each["label"] += f" in {each['namespace']}" if counts[each["asset"], each["kind"]] > 1 else ""


def consequence(finding: Finding) -> tuple[Any, ...]:
    """Critical assets by their own rating; then what feeds them; then the rest by effect and nearness."""
    own, fed = finding["criticality"], finding["feeds_criticality"]
    tier, rating = (0, own) if is_critical(own) else (1, fed) if is_critical(fed) else (2, None)
    effect, is_check = Effect(finding["effect"]).rank, finding["kind"] in _CHECKS
    return (
        tier,
        criticality_rank(rating),
        effect,
        is_check,
        criticality_rank(own),
        tier == 0 and not finding["final"],
        len(finding["path"]),
        finding["asset"],
    )


def _affected(walk: Walk, changes: Sequence[Change]) -> Iterator[tuple[AssetKey, list[Signal]]]:
    failing = {key: state[What.BROKEN, None] for key, state in walk.seeds.items() if (What.BROKEN, None) in state}
    for key in dict.fromkeys((*failing, *walk.arrived)):
        state = walk.arrived.get(key, {})
        # A changed asset is no finding of its own change, but another change in the request can still reach it.
        own = (
            {position for position, change in enumerate(changes) if change.asset == key} if key in walk.seeds else set()
        )
        # A new asset is written for the tables as they will be, and has no earlier result that could change.
        is_new = isinstance(walk.graph, MergedGraph) and walk.graph.is_new(key)
        counted = (What.BROKEN, What.VIOLATES) if is_new else EFFECTS
        signals = [signal for signal in state.values() if signal.what in counted and not signal.changes <= own]
        signals += [failing[key]] if key in failing else []
        if signals:
            yield key, signals


def _writers(walk: Walk) -> dict[AssetKey, list[Signal]]:
    """Statements that fill a changed table. Each stands as a process, owned with that table."""
    found: dict[AssetKey, list[Signal]] = defaultdict(list)
    for process in walk.graph.processes_into(walk.seeds):
        for signal in walk.seeds[process.target].values():
            if process.binding and (what := refused_write(signal, process.binding, walk.nodes[process.target].asset)):
                key = AssetKey(process.target.namespace, process.name, AssetKind.PROCESS)
                walk.nodes[key] = walk.nodes[process.target]._replace(asset=Asset(key, path=process.name))
                found[key].append(signal._replace(what=what))
    return found


def _highest_fed(walk: Walk, affected: dict[AssetKey, list[Signal]]) -> dict[AssetKey, str]:
    """The highest criticality among the affected assets that each one passes the change on to."""
    fed: dict[AssetKey, str] = {}
    rated = [(key, level) for key in affected if (level := walk.nodes[key].criticality)]
    for key, level in sorted(rated, key=lambda pair: criticality_rank(pair[1])):
        pending = [key]
        while pending:
            consumer = pending.pop()
            unseen = walk.feeders.get(consumer, set()) - fed.keys() - {consumer}
            fed.update(dict.fromkeys(unseen, level))
            pending += unseen
    return fed


def _ratings(node: Node) -> dict[str, Any]:
    return {"owner": node.owner, "criticality": node.criticality, "version": node.version}


def _finding(
    key: AssetKey,
    signals: list[Signal],
    changes: Sequence[Change],
    walk: Walk,
    fed: str | None,
    paths: Paths,
) -> Finding:
    nodes, node = walk.nodes, walk.nodes[key]
    lead = min(signals, key=lambda signal: (signal.preference, signal.column or ""))
    effect = EFFECTS[lead.what]
    path, confidence = paths.of(lead.trail)
    explanation = why(lead, node, changes[lead.change], nodes)
    return {
        "asset": key.name,
        "namespace": key.namespace,
        "kind": key.kind,
        "label": node.label,
        "folder": node.asset.path.rpartition("/")[0],
        "columns": sorted({signal.column for signal in signals if signal.column}),
        "rows_change": any(signal.what in _OF_ROWS for signal in signals),
        "effect": effect,
        "technical": _technical_class(key.kind, lead),
        **_ratings(node),
        "feeds_criticality": fed,
        "confidence": confidence,
        "why": str(explanation),
        "outcome": explanation.outcome,
        "path": path,
        "changes": sorted({position for signal in signals for position in signal.changes}),
    }


def _technical_class(kind: AssetKind, lead: Signal) -> Technical:
    if lead.technical == Technical.POLICY_BINDING_FAILURE:
        return lead.technical
    if kind in _CHECKS and EFFECTS[lead.what] == Effect.CHANGES:
        return Technical.FAILED_QUALITY_TEST
    # Below a break that gets repaired, no field is missing any more: only the data differs.
    repaired = lead.what in (What.VALUES, What.ROWS) and lead.technical in _OF_A_BREAK
    return _CLASS_BY_KIND.get(kind, Technical.CHANGED_VALUES if repaired else lead.technical)


def _subgraph(walk: Walk) -> dict[str, Any]:
    """Every edge that carried something, and the assets at their ends."""
    edges = {signal.trail.edge for state in walk.arrived.values() for signal in state.values() if signal.trail}
    keys = {*walk.seeds, *(end for edge in edges for end in (edge.source, edge.target))}
    return {
        "assets": [key._asdict() | _ratings(walk.nodes[key]) for key in sorted(keys)],
        "edges": sorted((edge.to_json() for edge in edges), key=str),
    }


def _doubts(changes: Sequence[Change], nodes: dict[AssetKey, Node]) -> Iterator[Gap]:
    """What keeps a verdict from `safe` even where nothing is reached."""
    for change in changes:
        listed = any(column.name == change.column for column in nodes[change.asset].asset.columns)
        if change.kind == ChangeKind.RECLASSIFY and not change.to:
            yield Gap(change.asset, GapReason.NOT_ANALYSED, "Policies can only be checked once the new class is given.")
        elif change.aspect == Aspect.UNKNOWN:
            yield Gap(change.asset, GapReason.NOT_ANALYSED, f"Weir cannot tell what the edit does to {change.label}.")
        elif change.column and not listed and change.kind != ChangeKind.ADD and change.aspect != Aspect.FAILS:
            detail = f"{change.column} is not among the known columns of {change.label}. Check its spelling."
            yield Gap(change.asset, GapReason.UNKNOWN_COLUMN, detail)


def _gaps_met(walk: Walk, affected: dict[AssetKey, list[Signal]], graph: Graph) -> list[Gap]:
    unknown = What.UNKNOWN
    uncertain = {key for key, signals in affected.items() for signal in signals if signal.what == unknown}
    uncertain |= {key for key, state in walk.seeds.items() if (What.UNKNOWN, None) in state}
    gaps = graph.gaps_around({*walk.seeds, *(key for key, state in walk.arrived.items() if state)})
    return sorted(
        (gap for gap in gaps if gap.unbounded or gap.accepted or gap.asset in uncertain), key=lambda gap: gap[1:]
    )


def _without_consumer(walk: Walk, keys: list[AssetKey]) -> Iterator[Gap]:
    for key in sorted(set(keys)):
        readers = (reader for reader in walk.readers.get(key, ()) if reader != key and reader.kind.is_consumer)
        if key.kind == AssetKind.DATASET and not any(readers):
            yield Gap.no_known_consumer(key)
