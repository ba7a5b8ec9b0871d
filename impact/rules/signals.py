"""Signals: what a change has done to an asset by the time it gets there, and by which path."""

from collections.abc import Iterable
from enum import IntEnum, auto
from typing import NamedTuple

from lineage.batch import Edge
from lineage.vocabulary import Term


class Effect(Term):
    """Gravest first."""

    BREAKS = "breaks"
    CHANGES = "changes"
    UNKNOWN = "unknown"
    STALLS = "stalls"

    @property
    def rank(self) -> int:
        return _EFFECT_RANKS[self]


_EFFECT_RANKS = {effect: rank for rank, effect in enumerate(Effect)}


class Technical(Term):
    COMPILATION_FAILURE = "compilation_failure"
    MISSING_FIELD = "missing_field"
    CHANGED_TYPE = "changed_type"
    CHANGED_GRAIN = "changed_grain"
    CHANGED_VALUES = "changed_values"
    BROKEN_JOIN = "broken_join"
    FAILED_QUALITY_TEST = "failed_quality_test"
    CONTRACT_VIOLATION = "contract_violation"
    FEATURE_MISMATCH = "feature_mismatch"
    POLICY_BINDING_FAILURE = "policy_binding_failure"


class What(IntEnum):
    """In the order in which they explain a finding best."""

    BROKEN = auto()
    VIOLATES = auto()
    """It would receive data that a policy or an allowed use keeps from it."""
    RECLASSIFIED = auto()
    RECOUNTED = auto()
    """A column that counts or sums rows whose grain changed."""
    GONE = auto()
    RETYPED = auto()
    RECODED = auto()
    VALUES = auto()
    GRAIN = auto()
    ROWS = auto()
    UNKNOWN = auto()
    STALLED = auto()
    ADDED = auto()
    WIDENED = auto()
    REORDERED = auto()
    DATASET_DROPPED = auto()
    DATASET_RENAMED = auto()
    ACCESS_NARROWED = auto()


# Signals that are not listed here are harmless in themselves.
EFFECTS = {
    What.BROKEN: Effect.BREAKS,
    What.VIOLATES: Effect.BREAKS,
    **dict.fromkeys(
        (What.RECOUNTED, What.GONE, What.RETYPED, What.RECODED, What.VALUES, What.GRAIN, What.ROWS), Effect.CHANGES
    ),
    What.RECLASSIFIED: Effect.CHANGES,
    What.UNKNOWN: Effect.UNKNOWN,
    What.STALLED: Effect.STALLS,
}


PASTED = "dbt pastes into it the SQL of"


class Trail(NamedTuple):
    """A path as a linked list, so that a deep walk shares its beginnings."""

    edge: Edge
    before: "Trail | None"
    length: int

    def edges(self) -> list[Edge]:
        path, link = [], self
        while link.before:
            path.append(link.edge)
            link = link.before
        return [link.edge, *reversed(path)]


class Signal(NamedTuple):
    what: What
    column: str | None
    technical: Technical
    change: int
    """The position in the request of the change that this signal's path starts from."""
    changes: frozenset[int]
    """Every change that has the same result here."""
    trail: Trail | None = None
    detail: str = ""
    """A renamed column's new name, a new type or codes, the expression that counts rows, or the asset that broke."""
    how: str = ""
    """What this asset does that lets the change in, where the path alone does not say."""
    note: str = ""
    """Something said further up that still matters here, such as which codes no longer match."""
    was: str = ""
    """A retyped column's old type."""

    def over(self, edge: Edge, what: What, column: str | None = None, technical: Technical | None = None) -> "Signal":
        # The innermost step of a walk, and `_replace` would take three times as long.
        _, _, own_class, change, changes, before, detail, _, note, was = self
        trail = tuple.__new__(Trail, (edge, before, before.length + 1 if before else 1))
        return tuple.__new__(
            Signal, (what, column, technical or own_class, change, changes, trail, detail, "", note, was)
        )

    def saying(self, how: str) -> "Signal":
        return self._replace(how=how)

    @property
    def preference(self) -> tuple[int, bool, int]:
        return self.what, not self.note, self.trail.length if self.trail else 0


Result = tuple[What, str | None]
State = dict[Result, Signal]


def absorb(state: State, signal: Signal) -> None:
    absorb_all(state, (signal,))


def absorb_all(state: State, signals: Iterable[Signal]) -> None:
    """Keep one signal for each result: the one that explains it best."""
    for signal in signals:
        known = state.setdefault(result := signal[:2], signal)
        if known is not signal:
            # As by `preference`, which would take twice as long.
            if signal.note == known.note and signal.trail and known.trail:
                is_better = signal.trail.length < known.trail.length
            else:
                is_better = signal.preference < known.preference
            best = signal if is_better else known
            is_shared = known.changes != signal.changes
            state[result] = best._replace(changes=known.changes | signal.changes) if is_shared else best
