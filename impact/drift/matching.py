"""Whether what shipped is what a request asked for."""

import hashlib
import json
from collections.abc import Collection, Sequence

from impact.rules.changes import Aspect, Change, ChangeKind
from lineage.sql import types

_OF_LOGIC = (ChangeKind.REDEFINE, ChangeKind.REGRAIN, ChangeKind.RECODE)
_ENDS = (ChangeKind.DROP, ChangeKind.DEPRECATE)


def digest_of(change: Change) -> str:
    return hashlib.sha256(json.dumps(change._replace(label="")).encode()).hexdigest()


def is_vague(asked: Change, by_hand: bool) -> bool:
    """It names no particular logic, so any will do."""
    return by_hand and asked.kind in _OF_LOGIC and not asked.aspect


def needs_no_import(asked: Change, by_hand: bool) -> bool:
    """A class or a promise that no code has to show."""
    return by_hand and (asked.kind == ChangeKind.RECLASSIFY or asked.aspect == Aspect.CONTRACT)


def fulfilling(
    asked: Change, others: Collection[Change], shipped: Sequence[Change], by_hand: bool, dialect: str
) -> list[Change]:
    """`others` is all that the request asks of this asset, and `shipped` all that happened to it."""
    if is_vague(asked, by_hand):
        return [
            each
            for each in shipped
            if each.kind in _OF_LOGIC
            and each.aspect not in (Aspect.ORDER, Aspect.CONTRACT, Aspect.ACCESS, Aspect.OWNERSHIP)
            and (not asked.column or _same(asked.column, each.column))
        ]
    found = [each for each in shipped if is_same(asked, each, dialect, by_hand)]
    # In a table without a query, a rename cannot be told from a drop and an addition.
    return (
        found
        or _halves(asked, shipped)
        or [each for each in shipped if asked in _halves(each, others) and not asked.logic]
    )


def is_same(asked: Change, shipped: Change, dialect: str, by_hand: bool = False) -> bool:
    if not _same(asked.column, shipped.column):
        return False
    # A retirement that was detected in code is a date, and ships as one.
    if asked.kind in _ENDS and not asked.logic:
        return shipped.kind == ChangeKind.DROP
    if asked.kind != shipped.kind or not (by_hand or asked.logic == shipped.logic):
        return False
    if Aspect.OWNERSHIP in (asked.aspect, shipped.aspect):
        # Its wording names owners and ratings, which may have changed since it was approved.
        return asked.aspect == shipped.aspect
    match asked.kind:
        case ChangeKind.RENAME:
            names = sorted((f".{_plain(each.to)}" for each in (asked, shipped)), key=len)
            return names[1].endswith(names[0]) and asked.aspect == shipped.aspect
        case ChangeKind.RETYPE:
            return types.same_type(asked.to, shipped.to, dialect)
        case ChangeKind.ADD:
            # A build without a catalog knows no types.
            kinds = [_added_type(each) for each in (asked, shipped)]
            fits = not all(kinds) or types.same_type(kinds[0], kinds[1], dialect)
            return fits and (_classes(asked) == _classes(shipped) or (by_hand and not shipped.classes))
        case ChangeKind.RECLASSIFY:
            return _classes(asked) == _classes(shipped)
    return asked.to == shipped.to


def _halves(rename: Change, changes: Collection[Change]) -> list[Change]:
    ends = ((ChangeKind.DROP, rename.column), (ChangeKind.ADD, rename.to))
    found = [
        each
        for kind, name in ends
        for each in changes
        if each.kind == kind and _same(each.column, name) and not each.logic
    ]
    return found if rename.kind == ChangeKind.RENAME and rename.column and len(found) == len(ends) else []


def _added_type(change: Change) -> str:
    said = change.classes.values()
    return next((value for key, value in change.parts if not key and value not in said), "")


def _classes(change: Change) -> dict[str, str]:
    return {field: value.lower() for field, value in change.classes.items()}


def _same(first: str | None, second: str | None) -> bool:
    return _plain(first) == _plain(second)


def _plain(name: str | None) -> str:
    return (name or "").replace('"', "").replace("`", "").lower()
