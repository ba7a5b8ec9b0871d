"""A script to its plain statements. Procedure bodies, blocks, branches and loops are laid out flat."""

import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from sqlglot.errors import SqlglotError

from lineage.sql.dialects import END_OF_BATCH, Dialect
from lineage.sql.script import tsql
from lineage.sql.script.assignments import SQL_VERBS, Assignment, assignment_in
from lineage.sql.script.routines import Routine, declared_name, routine_in
from lineage.sql.script.skimming import NAME
from lineage.sql.script.tokens import Run

_MAX_BODY_DEPTH = 5
_MAX_PREFIXES = 200
_OPENS = ("BEGIN", "ELSE", "LOOP", "REPEAT", "TRY", "CATCH", "ATOMIC", "THEN", "EXCEPTION", "DO")
_TESTS = ("IF", "ELSIF", "ELSEIF", "WHEN", "WHILE", "UNTIL", "CASE", "ASSERT", "PERFORM")
_ENDS_A_PART = ("IF", "LOOP", "WHILE", "CASE", "FOR", "REPEAT")
_TRIGGER = re.compile(
    rf"\bTRIGGER\b[^;]{{1,500}}?\bON\s+({NAME})[^;]{{0,500}}?\bEXECUTE\s+(?:FUNCTION|PROCEDURE)\s+({NAME})", re.I
)
_DECLARES_ONE_AT_A_TIME = ("tsql", "fabric", "bigquery", "mysql", "databricks", "spark")


class Use(Enum):
    STATEMENT = auto()
    VALUE = auto()
    """An expression or query whose result goes into `variables`, or into a test if there are none."""
    RESULT = auto()
    """An expression or query that a routine returns."""
    DECLARATION = auto()
    UNREADABLE = auto()
    FOREIGN = auto()
    """A procedure in another language."""


class Piece(NamedTuple):
    use: Use
    text: str
    line: int
    run: Run | None = None
    variables: tuple[str, ...] = ()
    routine: str = ""
    """A function's name ends in ()."""
    columns: tuple[str, ...] = ()
    whole: Run | None = None
    """The statement that it is taken from. None for what a branch or loop tests."""


class Chunk(NamedTuple):
    """What stands between two semicolons."""

    run: Run
    routine: str
    pieces: list[Piece]


@dataclass
class Splitter:
    dialect: Dialect
    routine: str = ""
    _declaring: bool = False
    _in_block: bool = False
    _depth: int = 0
    _result: tuple[str, ...] = ()
    """The columns that the function in hand returns, if its header names them."""
    _result_table: str = ""
    _table: str = ""
    """The table of the trigger in hand."""
    _open_blocks: int = 0

    def pieces(self, text: str, first_line: int = 1) -> Iterator[Piece]:
        return (piece for chunk in self.chunks(text, first_line) for piece in chunk.pieces)

    def chunks(self, text: str, first_line: int = 1) -> Iterator[Chunk]:
        try:
            runs = list(Run.of(text, self.dialect, first_line).by_semicolon())
        except (SqlglotError, IndexError):
            yield from self._despite_an_open_quote(text, first_line)
            return
        for run in runs:
            going_on = "" if run.word(0) == END_OF_BATCH else self.routine
            pieces = list(self._chunk(run))
            yield Chunk(run, next((each.routine for each in pieces if each.routine), going_on), pieces)

    def _despite_an_open_quote(self, text: str, line: int) -> Iterator[Chunk]:
        parts = re.split(r"(?<=;)(?=[ \t]*\n)", text)
        if len(parts) == 1:
            piece = Piece(Use.UNREADABLE, text.strip(), line + len(text) - len(text.lstrip("\n")), routine=self.routine)
            yield Chunk(Run([], text), self.routine, [piece])
            return
        for part in parts:
            yield from self.chunks(part, line)
            line += part.count("\n")

    def _chunk(self, run: Run) -> Iterator[Piece]:
        while run.word(0) == END_OF_BATCH:
            run, self._declaring = run.part(1), False
            self._leave()
        is_one_statement = False
        for _ in range(_MAX_BODY_DEPTH):
            if not (routine := routine_in(run)):
                break
            if routine.body.is_string(0) or not routine.is_sql:
                yield from self._quoted_routine(routine, run)
                return
            yield from self._enter(routine, run)
            run = routine.body
            is_one_statement = run.word(0) not in ("BEGIN", "DECLARE") and not _label_length(run)
            if routine.kind == "FUNCTION" and run.word(0) == "(":
                yield self._piece(Use.RESULT, run.part(0, (run.find({")"}) or run.size) + 1))
                run = run.part(0, 0)
        for each in tsql.statements(run) if self.dialect.is_tsql else [run]:
            yield from self._statement(each)
        # Elsewhere a routine runs to the end of its batch.
        if is_one_statement and not self.dialect.is_tsql and self.dialect.name != "oracle":
            self._leave()

    def _enter(self, routine: Routine, run: Run) -> Iterator[Piece]:
        self.routine, self._in_block = routine.name + "()" * (routine.kind == "FUNCTION"), True
        self._result, self._result_table, self._table = routine.columns, routine.result_table, routine.table
        self._declaring = self.dialect.name == "oracle"
        if routine.result_table:
            yield self._made_up(f"CREATE TEMPORARY TABLE {routine.result_table} ({', '.join(routine.columns)})", run)
        yield Piece(Use.DECLARATION, "", run.line, variables=tuple(routine.parameters), routine=self.routine)
        rows = ("inserted", "deleted") if self.dialect.is_tsql else ("new", "old")
        for name in rows if routine.table and routine.body.size else ():
            yield self._made_up(f"SELECT * FROM {routine.table}", run, Use.VALUE, name)

    def _quoted_routine(self, routine: Routine, run: Run) -> Iterator[Piece]:
        # PostgreSQL's trigger functions learn their table from the triggers that run them.
        triggers = _TRIGGER.findall(run.source) if run.has("TRIGGER") else ()
        name = routine.name.lower().rpartition(".")[2]
        tables = dict.fromkeys(table for table, function in triggers if function.lower().rpartition(".")[2] == name)
        for table in tables or [routine.table]:
            yield from self._enter(routine._replace(table=table), run)
            if routine.is_sql:
                yield from self._body(routine.body, is_result=routine.kind == "FUNCTION")
            elif routine.kind != "FUNCTION" or re.search(r"\bexecute\b", routine.body.text, re.I):
                yield self._piece(Use.FOREIGN, run)
        self._leave()

    def _made_up(self, text: str, run: Run, use: Use = Use.STATEMENT, *variables: str) -> Piece:
        return Piece(use, text, run.line, None, variables, self.routine)

    def _leave(self) -> None:
        self.routine, self._in_block, self._result = "", False, ()
        self._result_table, self._table, self._open_blocks = "", "", 0

    def _body(self, string: Run, is_result: bool = False) -> Iterator[Piece]:
        text = string.tokens[0].text
        if self._depth >= _MAX_BODY_DEPTH:
            yield self._piece(Use.FOREIGN, string)
        elif is_result and not re.search(r"\b(?:BEGIN|SELECT|INSERT|UPDATE|DELETE)\b", text, re.I):
            return
        else:
            inner = replace(self, _in_block=True, _declaring=False, _depth=self._depth + 1, _open_blocks=0)
            yield from inner.pieces(text, string.line)

    def _piece(self, use: Use, run: Run, *variables: str) -> Piece:
        return Piece(use, run.text, run.line if run.size else 0, run, variables, self.routine, self._result)

    def _statement(self, run: Run) -> Iterator[Piece]:
        for _ in range(_MAX_PREFIXES):
            head = run.word(0)
            self._declaring &= head not in SQL_VERBS
            if quoted := _quoted_statement(run):
                yield from self._body(quoted)
                return
            if head == "DO" and self.dialect.name == "mysql" and run.word(2) == "(" and run.word(1) not in SQL_VERBS:
                return
            if head == "DECLARE" and run.word(2) == "HANDLER":
                run = run.part(run.find({*SQL_VERBS, "SET"}) or run.size)
            elif head in _OPENS or (head == "END" and self.dialect.is_tsql) or (head, run.word(1)) == ("NOT", "ATOMIC"):
                opens = head == "BEGIN" and run.word(1) not in ("", "TRANSACTION", "TRAN", "WORK")
                self._in_block, self._open_blocks = self._in_block or opens, self._open_blocks + opens
                run = run.part(1)
            elif head in _TESTS or head in ("FOR", "FOREACH", "FORALL"):
                run = yield from self._control(run)
            elif head == "DECLARE" and run.word(1) != "GLOBAL":
                self._declaring = self.dialect.name not in _DECLARES_ONE_AT_A_TIME
                for each in run.part(1).split(",") if run.word(1) == "@" and run.word(3) != "CURSOR" else [run.part(1)]:
                    yield from _taken_from(each, self._declaration(each))
                return
            elif skipped := _label_length(run) or _analyze_length(run):
                run = run.part(skipped)
            else:
                break
        if run.size:
            yield from _taken_from(run, self._plain(run))

    def _control(self, run: Run) -> Generator[Piece, None, Run]:
        """Yields what a branch or loop tests, and returns the statement that follows on."""
        rest = run.part(1)
        end = rest.find({"THEN", "LOOP", "DO", "WHEN"} | (set(SQL_VERBS[1:5]) if run.word(0) == "FORALL" else set()))
        test = rest.part(0, end)
        if run.word(0).startswith("FOR"):
            source = test.part((test.find({"IN", "AS"}) or 0) + 1)
            yield self._piece(Use.VALUE, source, declared_name(test))
        elif test.size:
            piece = self._piece(Use.VALUE, test.part(0, test.find({"AS"})) if run.word(0) == "ASSERT" else test)
            yield piece._replace(whole=run if run.word(0) in ("ASSERT", "PERFORM") else None)
        return rest.part(rest.size if end is None else end)

    def _declaration(self, run: Run) -> Iterator[Piece]:
        run = run.part(1) if run.word(0) in ("CURSOR", "VARIABLE") else run
        if run.word(0) == "@" and (table := run.find({"TABLE"})):
            text = f"CREATE TEMPORARY TABLE {run.part(0, 2).text} {run.part(table + 1).text}"
            yield Piece(Use.STATEMENT, text, run.line, routine=self.routine)
            return
        mark = run.find({":=", "=", "DEFAULT", "FOR", "IS"})
        names = [declared_name(each) for each in run.part(0, mark).split(",")]
        if run.word(1) == "(":
            parameters = run.part(2, run.find({")"})).split(",")
            yield self._piece(Use.DECLARATION, run, *map(declared_name, parameters))
        if mark is None or run.word(0) == "TYPE":
            yield self._piece(Use.DECLARATION, run, *names)
            return
        for name in names:
            yield self._piece(Use.VALUE, run.part(mark + 1), name)

    def _plain(self, run: Run) -> Iterator[Piece]:
        head = run.word(0)
        if self._declaring or head == "LET":
            yield from self._declaration(run.part(head == "LET"))
        elif head == "RETURN" and self._result_table:
            yield Piece(Use.RESULT, f"SELECT * FROM {self._result_table}", run.line, routine=self.routine)
        elif head == "RETURN" and run.size == 2 and run.word(1) in ("NEW", "OLD", "NULL"):
            return
        elif head == "RETURN":
            yield self._piece(Use.RESULT, run.part(1 + (run.word(1) in ("QUERY", "NEXT", "TABLE"))))
        elif head == "OPEN" and (mark := run.find({"FOR"})):
            yield self._piece(Use.RESULT, run.part(mark + 1))
        elif head == "PREPARE" and (mark := run.find({"AS", "FROM"})) and run.word(mark + 1) in SQL_VERBS:
            yield Piece(Use.DECLARATION, "", run.line, routine=run.part(1, 2).text)
            yield self._piece(Use.STATEMENT, run.part(mark + 1))
        elif assignment := assignment_in(run, self._in_block, self.dialect):
            yield from self._assigned(assignment, run)
        elif head != "END":
            yield self._piece(Use.STATEMENT, run)
        elif run.word(1) not in _ENDS_A_PART:
            self._open_blocks -= 1
            if not self._open_blocks and not self._depth and self.dialect.name != "oracle":
                self._leave()

    def _assigned(self, assignment: Assignment, run: Run) -> Iterator[Piece]:
        if assignment.statement:
            yield self._piece(Use.STATEMENT, assignment.statement)
        names = tuple(map(declared_name, assignment.targets))
        if self._table and set(names) == {"new"} and all(each.size > 2 for each in assignment.targets):
            # Setting a field of a trigger's new row is an UPDATE of its table.
            columns = ", ".join(each.part(each.size - 1).text for each in assignment.targets)
            value = assignment.value
            is_query = value.upper().startswith(("SELECT", "WITH"))
            yield self._made_up(
                f"UPDATE {self._table} SET {f'({columns}) = ({value})' if is_query else f'{columns} = {value}'}", run
            )
        else:
            yield self._made_up(assignment.value, run, Use.VALUE, *names)


def _taken_from(whole: Run, pieces: Iterator[Piece]) -> Iterator[Piece]:
    return (piece._replace(whole=whole) for piece in pieces)


def _quoted_statement(run: Run) -> Run | None:
    """The string of DO '…', EXECUTE IMMEDIATE '…' or EXEC ('…'), where it is all that is run."""
    if run.word(0) not in ("DO", "EXEC", "EXECUTE"):
        return None
    position = 1 + (run.word(1) in ("IMMEDIATE", "(", "SP_EXECUTESQL")) + 2 * (run.word(1) == "LANGUAGE")
    ends = position + 1 == run.size or run.word(position + 1) in ("USING", "LANGUAGE", ")", ",")
    return run.part(position, position + 1) if run.is_string(position) and ends else None


def _analyze_length(run: Run) -> int:
    """EXPLAIN ANALYZE really runs its statement."""
    if run.word(0) != "EXPLAIN":
        return 0
    length = (run.find({")"}) or 0) + 1 if run.word(1) == "(" else 2
    return length if run.part(0, length).has("ANALYZE") else 0


def _label_length(run: Run) -> int:
    if run.word(0) == run.word(1) == "<":
        return 5
    return 2 if run.word(1) == ":" and run.word(2) in (*_OPENS, *_TESTS) else 0
