"""Columns dropped, renamed and added: decided from a statement's binding facts, as its database would."""

from impact.rules.signals import Signal
from impact.rules.structure import alterations, failures, stars
from impact.rules.structure.statement import Statement


def outcome(statement: Statement) -> list[Signal]:
    passed = list(stars.passed_on(statement))
    breaks = list(failures.of(statement, passed))
    # What breaks is assumed to get repaired, so it passes no missing column on.
    passed = [] if breaks else passed
    return [*breaks, *stars.renumbered(statement, passed), *alterations.of(statement, passed, bool(breaks))]
