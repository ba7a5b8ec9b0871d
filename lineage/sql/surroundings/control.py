"""All that decides whether, how often and with which settings some statements of a routine run."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise

from lineage.closure import closure
from lineage.sql.script.splitting import Use
from lineage.sql.surroundings.entries import Entry
from lineage.sql.surroundings.nesting import LOOPS
from lineage.sql.surroundings.notes import fingerprint
from lineage.sql.surroundings.outcomes import reported_on
from lineage.sql.surroundings.verbs import is_failing_query, leaving
from lineage.sql.surroundings.words import leaf, names_in

_BEARS_BACKWARDS = (
    "rollback",
    "until",
    "goto",
    "exception",
    "catch",
    "go",
    "raise",
    "raiserror",
    "raise_application_error",
    "throw",
    "signal",
    "assert",
)
# Past this, working out what bears on each statement takes too long, and any edit counts for all of them.
_MOST_TOLD_APART = 100

Fillers = Mapping[str, Sequence[Entry]]
"""For each variable and temporary table, the entries that declare, fill or empty it."""


class Control:
    def __init__(self, entries: list[Entry], steering: list[Entry], fillers: Fillers, marked: Collection[str]) -> None:
        """`steering` are the entries that bear on whatever follows them: settings, exits and loose words.

        `marked` are the variables that count only after an @.
        """
        self._fillers, self._marked, self._all_steering = fillers, marked, steering
        self._steering: list[Entry] = []
        self._settings: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
        for entry in steering:
            (self._settings[name] if (name := _setting(entry)) else self._steering).append(entry)
        self._undivided: list[Entry] = []
        if max(len(self._steering), len(self._settings), len(fillers) // 10) > _MOST_TOLD_APART:
            whole = fingerprint("\n".join(each.text for each in entries))
            self._steering, self._fillers = [Entry([], -1, hidden=[f"script {whole}"], position=-1)], {}
            self._settings.clear()
            self._undivided = [each for each in entries if each.is_test][:_MOST_TOLD_APART]
        self._reported_on = reported_on(entries)
        self._own = {id(each) for each in entries}
        self._is_routine = any(each.routine for entry in entries for each in entry.statements)

    def steering(self, guards: Collection[Entry]) -> set[Entry]:
        """Return all that steers, with what fills the variables that it or one of the `guards` reads."""
        deciding = (each for each in (*self._all_steering, *guards) if not leaving(each.words))
        return {*self._all_steering, *self._behind(word for each in deciding for word in each.words)}

    def deciders(self, own: Collection[Entry], prelude: Collection[Entry] = ()) -> set[Entry]:
        """Return the tests and exits that bear on `own`, and the tests under which their variables are filled."""
        deciding, tests = self._deciding(own, prelude)
        return {*deciding, *tests, *(guard for each in deciding for guard in each.guards), *self._undivided}

    def counted(self, own: Collection[Entry], prelude: Collection[Entry] = ()) -> list[Entry]:
        """The statements whose outcome they or their tests ask about, with what fills the variables of those."""
        if not self._reported_on:
            return []

        def behind(entry: Entry) -> set[Entry]:
            return {*self._reported_on.get(entry, ()), *self._behind(entry.words), *entry.guards}

        # GET DIAGNOSTICS is among the lines of all that follows, but counts only where its variable is read.
        steering = (each for each in self._steering_of(own) if each.words[:1] != ["get"])
        asking = {one for each in (*own, *prelude, *steering, *self._undivided) for one in (each, *each.guards)}
        filling = self._behind(word for each in asking if not leaving(each.words) for word in each.words)
        asking |= {one for each in filling for one in (each, *each.guards)}
        found = closure((each for entry in asking for each in self._reported_on.get(entry, ())), behind)
        return sorted(found.difference(own), key=lambda each: each.position)

    def _deciding(self, own: Collection[Entry], prelude: Collection[Entry]) -> tuple[set[Entry], set[Entry]]:
        deciding = self._steering_of(own)
        tests = {guard for each in (*own, *prelude, *deciding) for guard in each.guards}
        deciding |= self._behind(word for each in (*deciding, *tests) for word in each.words if not leaving(each.words))
        named = self._named(word for each in (*own, *prelude) for word in each.words) if self._fillers else set()
        deciding |= self._behind(word for each in named.difference(prelude) for word in each.words)
        return deciding | named.difference(prelude, own), tests

    def _steering_of(self, own: Collection[Entry]) -> set[Entry]:
        last = max(own, key=lambda each: each.position)
        loops = any(guard.words[0] in LOOPS for each in own for guard in each.guards)
        in_force = {
            its[at - 1]
            for its in self._settings.values()
            for each in own
            if (at := bisect(its, each.position, key=lambda setting: setting.position))
        }
        return in_force | {
            each
            for each in self._steering
            if each.position < last.position
            or loops
            or each.text.partition(" ")[0].lower() in _BEARS_BACKWARDS
            or is_failing_query(each.words)
            or (not each.statements and (self._is_routine or each.passage == last.passage))
        }

    def _named(self, words: Iterable[str]) -> set[Entry]:
        """A name means the routine's own variable if it has one, and otherwise its package's or its caller's."""
        meant = [word.lstrip("$") for sign, word in pairwise(["", *words]) if sign == "@" or word not in self._marked]
        found = (self._fillers.get(name, ()) for name in names_in(meant))
        return {each for its in found for each in [one for one in its if id(one) in self._own] or its}

    def _behind(self, words: Iterable[str]) -> set[Entry]:
        found, pending = set[Entry](), self._named(words) if self._fillers else set()
        while pending:
            found |= pending
            pending = (
                self._named(word for each in pending for one in (each, *each.guards) for word in one.words) - found
            )
        return found


def _setting(entry: Entry) -> tuple[str, ...]:
    """Its name, if it is a SET that always runs and owes nothing to the value before."""
    words = entry.words
    if words[:1] != ["set"] or entry.guards or entry.hidden or not entry.statements:
        return ()
    end = next((at for at, word in enumerate(words) if word in ("=", "to")), len(words) - 1)
    return () if words[end - 1] in words[end:] or "," in words[end:] else tuple(words[:end])


def fillers_of(entries: Iterable[Entry], local: Collection[str]) -> Fillers:
    """`local` are the temporary tables."""
    found = defaultdict(list)
    for entry in entries:
        names = {name for each in entry.statements for name in each.variables if each.use != Use.STATEMENT}
        if local:
            written = [plan.target[-1] for plan in entry.plans if plan.target] if entry.plans else entry.words
            names |= {name for each in written if (name := leaf(each.lstrip("#"))) in local}
        if entry.words[:1] in (["get"], ["exec"], ["execute"], ["call"]):
            names |= set(_handed_back(entry.words))
        for name in names:
            found[name].append(entry)
    return found


def _handed_back(words: list[str]) -> Iterable[str]:
    """GET DIAGNOSTICS n = …, EXEC @code = … and T-SQL's OUTPUT arguments."""
    assigned = words[: words.index("=")][-1:] if "=" in words else []
    return [*assigned, *(name for name, mode in pairwise(words) if mode in ("output", "out"))]
