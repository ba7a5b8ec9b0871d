"""What an organisation asks of a change, by the criticality of what it reaches."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

from accounts.errors import BadInput
from impact.rules.required_tests import CheckKind
from impact.rules.routing import Share
from lineage.vocabulary import Criticality, Term, in_words, is_critical

UNRATED = "unrated"
LEVELS = (*(level.value for level in Criticality), UNRATED)
MAX_APPROVALS = 10
MAX_DAYS = 365


class Mode(Term):
    ENFORCING = "enforcing"
    ADVISORY = "advisory"


class Scope(Term):
    """The requests that a missing test holds."""

    DETECTED = "detected"
    ALL = "all"
    NONE = "none"


class Terms(NamedTuple):
    mode: Mode
    approvals: int
    days: int
    tests: tuple[CheckKind, ...]

    @property
    def is_advisory(self) -> bool:
        return self.mode == Mode.ADVISORY


class Policy(NamedTuple):
    version: int
    levels: Mapping[str, Terms]
    tests_hold: Scope

    @classmethod
    def default(cls, days: int) -> Self:
        levels = {each: Terms(Mode.ENFORCING, 1, days, tuple(CheckKind) * is_critical(each)) for each in LEVELS}
        return cls(1, levels, Scope.DETECTED)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        levels = {
            level: Terms(Mode(its["mode"]), its["approvals"], its["days"], tuple(map(CheckKind, its["tests"])))
            for level in LEVELS
            for its in [stored["levels"][level]]
        }
        return cls(stored["version"], levels, Scope(stored["tests_hold"]))

    def to_json(self) -> dict[str, Any]:
        levels = {level: terms._asdict() | {"tests": list(terms.tests)} for level, terms in self.levels.items()}
        return {"version": self.version, "tests_hold": self.tests_hold, "levels": levels}

    def amended(self, draft: Mapping[str, Any]) -> "Policy":
        """The next version. What the draft leaves out stays as it is."""
        levels = dict(self.levels)
        for name, said in draft.get("levels", {}).items():
            if name not in LEVELS:
                raise BadInput(f"Unknown criticality '{name}'. Use one of: {', '.join(LEVELS)}.")
            levels[name] = _checked(name, said, levels[name])
        return Policy(self.version + 1, levels, Scope.parse(draft.get("tests_hold", self.tests_hold)))

    def at(self, criticality: str | None) -> Terms:
        return self.levels.get(criticality or UNRATED, self.levels[UNRATED])

    def strictest(self, criticalities: Iterable[str | None]) -> Terms:
        found = [self.at(each) for each in set(criticalities)] or [self.at(None)]
        return Terms(
            Mode.ADVISORY if all(each.is_advisory for each in found) else Mode.ENFORCING,
            max(each.approvals for each in found),
            min(each.days for each in found),
            tuple(kind for kind in CheckKind if any(kind in each.tests for each in found)),
        )

    def of_share(self, share: Share) -> Terms:
        terms = self.strictest(share.criticalities)
        # Data that has lost its protection cannot be called back, so a steward's word is never advice.
        return terms._replace(mode=Mode.ENFORCING) if share.needs_steward else terms

    def of_request(self, asked: Iterable[Share]) -> Terms:
        return self.strictest(level for share in asked for level in share.criticalities)

    def waits_for_tests(self, is_detected: bool) -> bool:
        return self.tests_hold == Scope.ALL or (self.tests_hold == Scope.DETECTED and is_detected)

    def differences(self, before: "Policy") -> list[str]:
        found = [
            f"{in_words(level)}: {field} from {_said(old)} to {_said(new)}"
            for level in LEVELS
            for field, old, new in zip(Terms._fields, before.levels[level], self.levels[level], strict=True)
            if old != new
        ]
        if self.tests_hold != before.tests_hold:
            found.append(f"requests that a missing test holds: from {before.tests_hold} to {self.tests_hold}")
        return found


def _checked(level: str, said: Mapping[str, Any], now: Terms) -> Terms:
    if unknown := said.keys() - Terms._fields:
        raise BadInput(f"{level} has no setting '{min(unknown)}'. Its settings are: {', '.join(Terms._fields)}.")
    given = now._asdict() | dict(said)
    for field, most in (("approvals", MAX_APPROVALS), ("days", MAX_DAYS)):
        if given[field] != getattr(now, field) and (type(given[field]) is not int or not 1 <= given[field] <= most):
            raise BadInput(f"The {field} for {in_words(level)} must be a whole number from 1 to {most}.")
    if not isinstance(given["tests"], list | tuple):
        raise BadInput(f"The tests for {in_words(level)} must be a list.")
    chosen = {CheckKind.parse(str(each)) for each in given["tests"]}
    tests = tuple(kind for kind in CheckKind if kind in chosen)
    return Terms(Mode.parse(str(given["mode"])), int(given["approvals"]), int(given["days"]), tests)


def _said(value: object) -> str:
    if not isinstance(value, tuple):
        return str(value)
    return "all" if len(value) == len(CheckKind) else ", ".join(kind.label for kind in value) or "none"
