"""What a write does beyond its own table: through a view, a partition, a foreign key, a trigger or a stream."""

import re
from collections.abc import Iterable, Iterator

from impact.detection import surroundings
from impact.detection.definitions import change
from impact.detection.sides import Side
from impact.rules.changes import Aspect, Change, ChangeKind
from lineage.names import leaf_of
from lineage.sql.surroundings.notes import Topic
from lineage.vocabulary import AssetKey

_PARTITION = re.compile(r"\bPARTITION\s+OF\b", re.I)
_WATCHES = re.compile(r"\bPARTITION\s+OF\b|^CREATE\s+(?:OR\s+REPLACE\s+)?STREAM\b", re.I)
_VIEW = re.compile(r"(?:CREATE|ALTER)\s+(?:(?!MATERIALIZED|TABLE)\S+\s+){0,12}?VIEW\b", re.I)
_ALTERS_ROWS = re.compile(r"\b(?:DELETE|UPDATE|MERGE)\b", re.I)
# MySQL finds an unqualified column in any of the tables.
_OF_SEVERAL = re.compile(r"UPDATE\b(?:(?!\bSET\b).)*?(?:,|\bJOIN\b)(?:(?!\bSET\b).)*+SET\s+[`\w]+\s*=", re.I | re.S)
_REFERENCE = re.compile(r"references (?:\S+ \. )*\"?([^\s\"]+)(.*)")
_ACTION = re.compile(r"on (?:delete|update) (?:cascade|set)")


def of(changes: Iterable[Change], base: Side, head: Side) -> Iterator[Change]:
    lasting = base.assets.keys() & head.assets.keys()
    for each in changes:
        for key in sorted(_also_written(each, base, head) & lasting - {each.asset}):
            yield change(ChangeKind.REDEFINE, base.assets[key], aspect=Aspect.LOGIC, logic=each.logic)


def has_none(key: AssetKey, base: Side, head: Side) -> bool:
    """The project makes the table, and nothing in it reacts to an UPDATE."""
    asset = head.assets[key]
    restamps = any(each.startswith("on update") for each in surroundings.said(asset, Topic.DEFAULT))
    if (
        not asset.built
        or asset.attributes.get("type") != "table"
        or restamps
        or any(surroundings.said(asset, Topic.TRIGGER))
    ):
        return False
    watchers = (each.target for side in (base, head) for each in side.batch.processes if _WATCHES.search(each.code))
    return not any(key in (each, *base.read_by(each), *head.read_by(each)) for each in watchers)


def _also_written(change: Change, base: Side, head: Side) -> set[AssetKey]:
    key = change.asset
    if change.kind == ChangeKind.DROP and not change.column:
        # A partition takes its rows with it.
        return base.read_by(key) if any(map(_PARTITION.search, base.code(key))) else set()
    if change.aspect not in (Aspect.LOGIC, Aspect.ACCUMULATION) or key not in head.assets:
        return set()
    was, now = (side.writing(key) for side in (base, head))
    is_emptied = change.aspect == Aspect.ACCUMULATION
    written = _under(key, base) if was != now or is_emptied else {key}
    if any(map(_OF_SEVERAL.match, was ^ now)):
        written |= base.read_by(key) | head.read_by(key)
    if is_emptied or any(map(_ALTERS_ROWS.search, was ^ now)):
        written |= _referring(written, head)
    return written


def _under(key: AssetKey, side: Side) -> set[AssetKey]:
    """Itself, and if it is a plain view, all that a write to it may land in."""
    found = frontier = {key}
    while frontier:
        views = (each for each in frontier if any(map(_VIEW.match, side.code(each))))
        frontier = {source for each in views for source in side.read_by(each)} - found
        found = found | frontier
    return found


def _referring(parents: set[AssetKey], side: Side) -> set[AssetKey]:
    """Those whose foreign keys pass a delete or an update on, at any depth. TRUNCATE … CASCADE follows every key."""
    known = (side.assets[key] for key in parents & side.assets.keys())
    options = (text for asset in known for text in surroundings.said(asset, Topic.OPTION))
    takes_all = any(text.startswith("truncate") and text.endswith("cascade") for text in options)
    references = [
        (found[1].lower(), key)
        for key, asset in side.assets.items()
        for found in filter(None, map(_REFERENCE.match, surroundings.said(asset, Topic.CONSTRAINT)))
        if takes_all or _ACTION.search(found[2])
    ]
    found, frontier = set[AssetKey](), parents
    while frontier:
        names = {leaf_of(each.name) for each in frontier}
        frontier = {child for parent, child in references if parent in names} - found
        found |= frontier
    return found
