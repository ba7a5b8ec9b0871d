"""Changes to what SQL says beside its queries: defaults, constraints and the order of writes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from impact.diff.accounting import change
from impact.diff.expression_hash import digest
from impact.rules.changes import Aspect, Change, ChangeKind
from lineage.batch import Asset
from lineage.sql.surroundings.notes import (
    ALTER,
    ATTRIBUTE,
    EMPTY,
    INDIRECT,
    INSERT,
    NOT_NULL,
    OF,
    REACTION,
    REFRESH,
    THEN,
    UNIQUE,
    WHOLE,
    Topic,
)

_OF_A_COLUMN = {Topic.DEFAULT: Aspect.DEFAULT, Topic.COLLATION: Aspect.COLLATION}


def changes(before: Asset, after: Asset, reshaped: Sequence[Change], is_written: bool) -> Iterator[Change]:
    """`reshaped` are its other changes. `is_written`: the project has statements that a new constraint may refuse."""
    was, now = _Said(before), _Said(after)
    if was.all == now.all:
        return
    orders = (each.runs(Topic.LOADING) + each.runs(Topic.SERIES) for each in (was, now))
    if _loads_differently(was.runs(Topic.LOADING), now.runs(Topic.LOADING)) or _any_reordered(*orders):
        yield change(ChangeKind.REGRAIN, before, aspect=Aspect.ACCUMULATION)
    yield from _refilled(before, after, was, now)
    renamed = {each.column: each.to for each in reshaped if each.kind == ChangeKind.RENAME and each.column}
    added, dropped = (
        {each.column for each in reshaped if each.kind == kind} for kind in (ChangeKind.ADD, ChangeKind.DROP)
    )
    filled = {each.column for each in reshaped if each.kind == ChangeKind.ADD and each.logic}
    is_regrained = any(each.kind == ChangeKind.REGRAIN for each in reshaped)
    in_keys = {column for key in before.attributes.get("keys", ()) for column in key} if is_regrained else set()
    for column in sorted((was.columns | now.columns) - dropped - set(renamed.values())):
        old, new = was.of_column(column), now.of_column(column, renamed.get(column))
        if column not in added:
            if column in in_keys and NOT_NULL not in new[Topic.CONSTRAINT]:
                # It came with the key, whose loss is said already.
                old[Topic.CONSTRAINT] = [each for each in old[Topic.CONSTRAINT] if each != NOT_NULL]
            yield from _of_column(before, column, old, new, is_written)
        elif is_written and NOT_NULL in new[Topic.CONSTRAINT] and not (new[Topic.DEFAULT] or column in filled):
            yield _unknown(before, [column, NOT_NULL])


def is_reshaped(before: Asset, after: Asset) -> bool:
    """By DDL, whatever query fills it."""
    return _Said(before).of(Topic.SHAPE) != _Said(after).of(Topic.SHAPE)


def said(asset: Asset, topic: Topic) -> Iterator[str]:
    """Of itself and of each column."""
    return (text for texts in _Said(asset).all.get(topic, {}).values() for text in texts)


class _Said:
    def __init__(self, asset: Asset) -> None:
        self.all: Mapping[str, Mapping[str, list[str]]] = asset.attributes.get(ATTRIBUTE, {})
        self.columns = {column for topic, its in self.all.items() if topic != Topic.FIRING for column in its}

    def of(self, topic: Topic, column: str = WHOLE) -> list[str]:
        return self.all.get(topic, {}).get(column, [])

    def runs(self, topic: Topic) -> list[list[str]]:
        return [run.split(THEN) for run in self.of(topic)]

    def of_column(self, *names: str | None) -> dict[Topic, list[str]]:
        """A migration that renames it leaves what was said under its former name."""
        return {topic: [text for name in names if name is not None for text in self.of(topic, name)] for topic in Topic}


def _refilled(before: Asset, after: Asset, was: _Said, now: _Said) -> Iterator[Change]:
    """Its name stays, but it is computed anew, dropped and added again, or another column takes its place."""
    lasting = {each.name for each in before.columns} & {each.name for each in after.columns if after.complete}
    for column in sorted(now.columns | (was.columns & lasting)):
        old, new = Counter(was.of(Topic.REFILLING, column)), Counter(steps := now.of(Topic.REFILLING, column))
        is_undone = column in lasting and any(each.startswith("using") for each in old - new)
        if is_undone or any(column in lasting or each.startswith("using") for each in new - old):
            yield change(ChangeKind.REDEFINE, before, column, aspect=Aspect.REFILLED, logic=digest(steps))


def _of_column(
    asset: Asset, column: str, old: Mapping[Topic, list[str]], new: Mapping[Topic, list[str]], is_written: bool
) -> Iterator[Change]:
    for topic, aspect in _OF_A_COLUMN.items():
        if old[topic] != new[topic]:
            yield change(ChangeKind.REDEFINE, asset, column or None, aspect=aspect, logic=digest(new[topic]))
    if old[Topic.CODES] and new[Topic.CODES] and old[Topic.CODES] != new[Topic.CODES]:
        yield change(ChangeKind.RECODE, asset, column, ", ".join(dict.fromkeys(new[Topic.CODES])))
    was, now = ((set(each[Topic.CONSTRAINT]), set(each[Topic.WAIVER])) for each in (old, new))
    lost, logic = (was[0] - now[0]) | (now[1] - was[1]), digest(new[Topic.CONSTRAINT], new[Topic.WAIVER])
    if any(each.startswith(UNIQUE) for each in lost):
        yield change(ChangeKind.REGRAIN, asset, logic=logic)
    elif lost:
        yield change(ChangeKind.REDEFINE, asset, column or None, aspect=Aspect.LOOSENED, logic=logic)
    if (now[0] - was[0]) | (was[1] - now[1]):
        if not lost:
            yield change(ChangeKind.REDEFINE, asset, column or None, aspect=Aspect.TIGHTENED, logic=logic)
        if is_written:
            yield _unknown(asset, [column, logic])


def _unknown(asset: Asset, what: object) -> Change:
    return change(
        ChangeKind.REDEFINE, asset, None, "a new constraint may refuse its loads", Aspect.UNKNOWN, digest(what)
    )


def _loads_differently(was: list[list[str]], now: list[list[str]]) -> bool:
    for verb in (EMPTY, REFRESH):
        if len({sum(verb in map(_verb, run) for run in side) for side in (was, now)}) == 2:
            return True
    return _repeats(was) != _repeats(now)


def _any_reordered(was: list[list[str]], now: list[list[str]]) -> bool:
    return any(_is_reordered(old, new) for old in was if old not in now for new in now if new not in was)


def _verb(step: str) -> str:
    """Empty for a write to one of its sources."""
    return "" if OF in step else step.partition(" ")[0]


def _repeats(runs: list[list[str]]) -> int:
    """A statement that stands twice in one run writes twice."""
    counted = (Counter(step for step in run if _verb(step) not in ("", EMPTY, ALTER, REACTION)) for run in runs)
    return sum(count - 1 for run in counted for step, count in run.items() if not step.startswith(INDIRECT))


def _is_reordered(old: list[str], new: list[str]) -> bool:
    place = {step: at for at, step in enumerate(new)}
    shared = [step for step in dict.fromkeys(reversed(old)) if step in place][::-1]
    if shared == sorted(shared, key=place.__getitem__):
        return False
    return any(
        place[first] > place[second] and not _commute({_verb(first), _verb(second)})
        for at, first in enumerate(shared)
        for second in shared[at + 1 :]
    )


def _commute(verbs: set[str]) -> bool:
    """Two INSERTs give the same rows in either order, and two sources may be written in either."""
    if REACTION in verbs:
        return not any(each.startswith(INDIRECT) for each in verbs)
    return verbs <= {INSERT, INDIRECT + INSERT} or verbs <= {ALTER, ""}
