"""The changes that one import made to its project."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta

from django.db.models import Q

from impact.diff.comparing import Difference, Hints
from impact.diff.definitions import change
from impact.diff.detect import compared
from impact.diff.readings import Readings
from impact.diff.sides import Side
from impact.diff.stored import batch_of
from impact.rules.changes import ChangeKind
from lineage import models
from lineage.batch import Batch
from lineage.store.graph import StoredGraph
from lineage.vocabulary import AssetKey, AssetKind

INSTANT = timedelta(microseconds=1)


def graph_before(shipment: models.Shipment) -> StoredGraph:
    return StoredGraph(known_at=shipment.recorded_at - INSTANT)


def difference(shipment: models.Shipment) -> Difference:
    project, now = shipment.project, shipment.recorded_at
    assert project
    moved = Q(project=project) & (Q(recorded_at=now) | Q(closed_at=now))
    versions = models.AssetVersion.objects.filter(moved).exclude(asset__kind=AssetKind.TEST)
    processes = models.Process.objects.filter(moved).exclude(target__kind=AssetKind.TEST)
    targets = {*versions.values_list("asset_id", flat=True), *processes.values_list("target_id", flat=True)}
    base, head = (batch_of(project, known_at, targets) if targets else Batch(()) for known_at in (now - INSTANT, now))
    before = Side(base)
    moves = _moves(before, Side(head))
    head = _as_built_before(before, _moved_back(head, moves))
    hints = Hints(
        {moves.get(key, key) for key in StoredGraph(as_declared=True).keys_of(targets).values()},
        [change(ChangeKind.RENAME, before.assets[old], to=new.name) for new, old in moves.items()],
        {(edge.source, edge.target) for edge in head.edges if edge.source in moves.values()},
    )
    return compared(Readings(base, head, hints))


def _moves(base: Side, head: Side) -> dict[AssetKey, AssetKey]:
    """The old table of each dbt model that has a new one. It is the same model by its id, or else by its SQL."""

    def only_in(side: Side, other: Side) -> dict[object, AssetKey]:
        found: dict[object, list[AssetKey]] = defaultdict(list)
        for key, asset in side.assets.items():
            is_model = key.kind == AssetKind.DATASET and asset.built and "dbt_id" in asset.attributes
            if is_model and not other.makes(key):
                for mark in filter(None, (asset.attributes["dbt_id"], tuple(" ".join(side.code(key)).split()))):
                    found[mark].append(key)
        return {mark: keys[0] for mark, keys in found.items() if len(keys) == 1}

    gone, new = only_in(base, head), only_in(head, base)
    moves: dict[AssetKey, AssetKey] = {}
    for mark in sorted((mark for mark in new if mark in gone), key=lambda mark: isinstance(mark, tuple)):
        if gone[mark] not in moves.values():
            moves.setdefault(new[mark], gone[mark])
    return moves


def _moved_back(head: Batch, moves: Mapping[AssetKey, AssetKey]) -> Batch:
    """As if each model had kept its table, so that those who follow it through `ref` have not changed."""
    if not moves:
        return head
    names, left = {new.name.lower(): old.name for new, old in moves.items()}, set(moves.values())

    def respelt(found: re.Match[str]) -> str:
        old, quote = names.get(re.sub(r'["`\[\]]', "", found[0]).lower()), found[0][0]
        ends = "[]" if quote == "[" else quote * 2 if quote in '"`' else ("", "")
        return ".".join(f"{ends[0]}{part}{ends[1]}" for part in old.split(".")) if old else found[0]

    part = r'(?:"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\]|\w+)'
    dotted = re.compile(rf"(?<!\w){part}(?:\.{part})+")
    return Batch(
        tuple(replace(each, key=moves.get(each.key, each.key)) for each in head.assets if each.key not in left),
        tuple(
            each._replace(target=moves.get(each.target, each.target), code=dotted.sub(respelt, each.code))
            for each in head.processes
        ),
        tuple(
            each._replace(source=moves.get(each.source, each.source), target=moves.get(each.target, each.target))
            for each in head.edges
        ),
        tuple(each._replace(asset=each.asset and moves.get(each.asset, each.asset)) for each in head.gaps),
    )


def _as_built_before(base: Side, head: Batch) -> Batch:
    """The same incremental model compiles with its extra filter only while its table exists."""
    after, same = Side(head), {}
    for key, asset in after.assets.items():
        was, now = base.assets[key].attributes if key in base.assets else {}, asset.attributes
        is_same_file = "template" in now and was.get("template") == now["template"]
        if is_same_file and was.get("first_build") != now.get("first_build"):
            codes = (re.findall(r"\w+|\S", " ".join(side.code(key))) for side in (base, after))
            shorter, longer = sorted(codes, key=len)
            rest = iter(longer)
            if all(word in rest for word in shorter):
                same[key] = 0
    return replace(head, unchanged=same)
