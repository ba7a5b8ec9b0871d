"""Each routine of a script as a list of entries: its statements, and every word that stands between them."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from lineage.sql.dialects import END_OF_BATCH, Dialect
from lineage.sql.script.parsing import Passage, Statement
from lineage.sql.script.plans import Plan
from lineage.sql.script.preparing import taken_out
from lineage.sql.script.session import Script
from lineage.sql.script.splitting import Use
from lineage.sql.script.tokens import STRINGS, Run
from lineage.sql.surroundings.verbs import Kind, verb_of
from lineage.sql.surroundings.words import word_of, words_of

_INCLUDE = re.compile(
    r"""(?:\\i\w*\s|:r\s|!(?:source|load)\s|\.read\s|source\s|@@?)\s*["']?(?:.*[/\\])?([^\s;"']+)""", re.I
)


@dataclass(eq=False)
class Entry:
    words: list[str]
    passage: int
    statements: list[Statement] = field(default_factory=list)
    """None for a single word between statements, or for a client's command."""
    plans: list[Plan] = field(default_factory=list)
    is_test: bool = False
    hidden: list[str] = field(default_factory=list)
    """What its placeholders and template tags say."""
    guards: tuple["Entry", ...] = ()
    """The branches and loops around it."""
    position: int = 0

    @property
    def text(self) -> str:
        return " ".join((*self.words, *self.hidden))

    @property
    def includes(self) -> str:
        """The file that a client's command runs."""
        found = _INCLUDE.match(self.hidden[0]) if self.hidden and not self.words else None
        name = found[1].lower() if found else ""
        # SQL*Plus adds the ending.
        return f"{name}.sql" if name and "." not in name else name

    def unparsed(self, dialect: Dialect) -> list[str]:
        """What is written in it that none of its trees holds."""
        if all(not each.repaired and each.use == Use.STATEMENT and each.sql == each.text for each in self.statements):
            return self.hidden
        read = [each.repaired or each.sql for each in self.statements]
        left, lacking = Counter(word for text in read for word in words_of(text, dialect)), []
        for word in self.words:
            left[word] -= 1
            lacking += [word] if left[word] < 0 and word != "," else []
        # WITH DATA is what happens anyway.
        return self.hidden if lacking == ["with", "data"] else [*lacking, *self.hidden]


def by_routine(script: Script, text: str, dialect: Dialect) -> dict[str, list[Entry]]:
    """What stands outside any routine is under the empty name."""
    plans: dict[int, list[Plan]] = defaultdict(list)
    for plan in script.plans:
        plans[id(plan.statement)].append(plan)
    hidden = deque(taken_out(text, dialect))
    found: dict[str, list[Entry]] = defaultdict(list)
    for number, passage in enumerate(script.passages):
        entries = _Reader(passage, number, hidden, dialect).entries()
        words = [word for each in entries for word in each.words] if passage.routine else []
        # ALTER FUNCTION … OWNER TO starts as a definition does.
        has_body = any(each.tree and each.use == Use.STATEMENT for entry in entries for each in entry.statements)
        if words[:1] != ["alter"] or has_body or verb_of(words).kind != Kind.HARMLESS:
            found[passage.routine] += entries
    found[""] += [Entry([], len(script.passages), hidden=[words]) for _, words in hidden]
    for position, entry in enumerate(each for entries in found.values() for each in entries):
        entry.position = position
        entry.plans = [plan for statement in entry.statements for plan in plans[id(statement)]]
    return found


class _Reader:
    def __init__(self, passage: Passage, number: int, hidden: deque[tuple[int, str]], dialect: Dialect) -> None:
        self._passage, self._number, self._hidden, self._dialect = passage, number, hidden, dialect
        self._placed: dict[str, dict[int, tuple[Entry, int]]] = defaultdict(dict)
        """For the script and each quoted body: where each statement starts, with its number of tokens."""
        self._made_up: list[Entry] = []
        for piece, statements in passage.pieces:
            if (run := piece.whole or piece.run) and run.size:
                entry = Entry([word_of(token, dialect) for token in run.tokens], number)
                entry = self._placed[run.source].setdefault(run.tokens[0].start, (entry, run.size))[0]
                entry.statements += statements
                entry.is_test = piece.whole is None and piece.use == Use.VALUE
            elif piece.use == Use.UNREADABLE:
                self._made_up.append(Entry(piece.text.split(), number, statements))

    def entries(self) -> list[Entry]:
        return [*self._walk(self._passage.run, is_outermost=True), *self._made_up]

    def _walk(self, run: Run, is_outermost: bool = False) -> Iterator[Entry]:
        placed, at = self._placed.get(run.source, {}), 0
        while at < run.size:
            token = run.tokens[at]
            entry, size = placed.get(token.start, (None, 1))
            before = self._taken(token.start - 1) if is_outermost else []
            inside = self._taken(run.tokens[min(at + size, run.size) - 1].end) if is_outermost else []
            yield from (Entry([], self._number, hidden=[each]) for each in (*before, *(() if entry else inside)))
            if entry:
                entry.hidden += inside
                yield entry
            elif token.token_type in STRINGS and token.text in self._placed:
                yield from self._walk(Run.of(token.text, self._dialect))
            elif token.text != END_OF_BATCH:
                yield Entry([word_of(token, self._dialect)], self._number)
            at += size

    def _taken(self, up_to: int) -> list[str]:
        taken = []
        while self._hidden and self._hidden[0][0] <= up_to:
            taken.append(self._hidden.popleft()[1])
        return taken
