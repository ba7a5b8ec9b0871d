"""The columns that an UPDATE alters beside those that it sets."""

import re
from collections.abc import Collection

from impact.diff.sql.table_facts import said
from lineage import reactions
from lineage.batch import Asset
from lineage.sql.surroundings.events import ASSIGN, UPDATE, is_met, update_of
from lineage.sql.surroundings.notes import ATTRIBUTE, Topic

_SETS_A_FIELD = re.compile(r'\bnew \. "?([^\s"]+)"? :?=')
_REFUSES = re.compile(r"\b(?:raise|signal|throw|rollback)")
_DOES_MORE = re.compile(r"\breturn (?!new\b)|\bnew :?=|\b(?:into|perform|call|execute(?! function| procedure))\b|…")


def of(asset: Asset, sets: Collection[str] = ()) -> set[str] | None:
    """In lower case. None if it may alter other rows or tables too. Without `sets`, it may set any column."""
    if any("system_versioning" in each or "system versioning" in each for each in said(asset, Topic.OPTION)):
        return None
    defaults = asset.attributes.get(ATTRIBUTE, {}).get(Topic.DEFAULT, {})
    stamped = [name for name, texts in defaults.items() if any("on update" in each for each in texts)]
    stamped += [each.name for each in asset.columns if each.type == "ROWVERSION"]
    assigned = _by_triggers(asset, [*map(update_of, sets)] or [UPDATE])
    return None if assigned is None else {each.lower() for each in (*stamped, *assigned)}


def _by_triggers(asset: Asset, events: list[str]) -> list[str] | None:
    awaited = asset.attributes.get(ATTRIBUTE, {}).get(Topic.FIRING, {})
    fired = [
        name
        for name in said(asset, Topic.TRIGGER)
        if any(is_met(each, event) for each in awaited.get(name, [UPDATE]) for event in events)
    ]
    if not fired:
        return []
    code = "\n".join(said(asset, Topic.USES))
    if _DOES_MORE.search(code) or _REFUSES.search(" ".join(said(asset, Topic.OPTION))):
        return None
    does = ({each.does for each in reactions.of(asset) if each.how == reactions.TRIGGER + name} for name in fired)
    return (_SETS_A_FIELD.findall(code) or None) if all(each == {ASSIGN} for each in does) else None
