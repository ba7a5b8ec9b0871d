"""SQL text to parsed statements, so that one bad statement spoils no other."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from lineage.sql.dialects import LOGIC, Dialect
from lineage.sql.script import rewrites
from lineage.sql.script.preparing import prepared
from lineage.sql.script.splitting import Piece, Splitter, Use
from lineage.sql.script.tokens import Run

MAX_STATEMENT_CHARACTERS = 2_000_000
MAX_NESTING = 100
# Only statements that start so are given to the parser. What the others do is told from their first words.
_PARSED = frozenset(
    "SELECT WITH ( INSERT UPDATE DELETE MERGE CREATE ALTER DROP FROM VALUES TABLE COPY CACHE PIVOT UNPIVOT".split()  # noqa: SIM905
)

# sqlglot logs a warning for every statement that it only skims; those become gaps instead.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


class Statement(NamedTuple):
    text: str
    """As it was written."""
    sql: str
    """As it was read: without placeholders, and perhaps reworded."""
    line: int
    use: Use = Use.STATEMENT
    tree: exp.Expr | None = None
    error: str = ""
    variables: tuple[str, ...] = ()
    routine: str = ""
    columns: tuple[str, ...] = ()
    """What its function calls the columns that it returns."""
    repaired: str = ""
    """The text of its tree, if `sql` did not parse as it stands."""


class Passage(NamedTuple):
    """What stands between two semicolons, with the statements that each of its pieces gives."""

    run: Run
    routine: str
    pieces: list[tuple[Piece, list[Statement]]]


def parse_script(text: str, dialect: Dialect) -> list[Statement]:
    return statements_of(parse_passages(text, dialect))


def parse_passages(text: str, dialect: Dialect) -> list[Passage]:
    script = prepared(text, dialect)

    def parsed(piece: Piece) -> list[Statement]:
        written = text[piece.run.span] if piece.run and piece.run.source is script else piece.text
        base = Statement(
            written, piece.text, piece.line, piece.use, None, "", piece.variables, piece.routine, piece.columns
        )
        return list(_statements(piece, base, dialect))

    return [
        Passage(run, routine, [(piece, parsed(piece)) for piece in pieces])
        for run, routine, pieces in Splitter(dialect).chunks(script)
    ]


def statements_of(passages: list[Passage]) -> list[Statement]:
    return [each for passage in passages for _, statements in passage.pieces for each in statements]


def parse_one(sql: str, base: Statement, dialect: Dialect) -> Statement:
    sql = rewrites.with_plain_tables(sql, dialect)
    try:
        return _parsed(Run.of(sql, dialect, base.line), base._replace(sql=sql), dialect)
    except (SqlglotError, IndexError):
        return base._replace(sql=sql, error="a quote or comment is never closed")


def _statements(piece: Piece, base: Statement, dialect: Dialect) -> Iterator[Statement]:
    if piece.use == Use.UNREADABLE:
        yield base._replace(error="a quote or comment is never closed")
    elif piece.use in (Use.DECLARATION, Use.FOREIGN) or LOGIC in piece.text:
        yield base
    elif len(piece.text) > MAX_STATEMENT_CHARACTERS:
        yield base._replace(error=f"it is longer than {MAX_STATEMENT_CHARACTERS:,} characters")
    elif piece.use != Use.STATEMENT:
        is_query = re.match(r"[\s(]*(?:SELECT|WITH)\b", piece.text, re.I)
        parsed = parse_one(piece.text if is_query else f"SELECT {piece.text}", base, dialect)
        yield parse_one(f"SELECT {piece.text}", base, dialect) if parsed.error and piece.text[:1] == "(" else parsed
    elif piece.run is None:
        yield parse_one(piece.text, base, dialect)
    elif texts := rewrites.rewritten(piece.run, dialect):
        yield from (parse_one(each, base, dialect) for each in texts)
    else:
        yield _parsed(piece.run, base, dialect)


def _parsed(run: Run, base: Statement, dialect: Dialect) -> Statement:
    if run.word(0) not in _PARSED:
        return base
    if run.size > MAX_NESTING and _may_be_deep(base.sql) and run.nesting() > MAX_NESTING:
        return base._replace(error=f"it is nested more than {MAX_NESTING} levels deep")
    tree, error = _tree(run, dialect)
    if tree is None:
        with suppress(SqlglotError, IndexError):
            for text in _second_tries(run, dialect):
                if tree := _tree(Run.of(text, dialect), dialect)[0]:
                    return base._replace(tree=tree, repaired=text)
    return base._replace(tree=tree, error="" if tree else error)


def _may_be_deep(sql: str) -> bool:
    return sum(map(sql.count, "([{")) + sql.upper().count("CASE") > MAX_NESTING


def _second_tries(run: Run, dialect: Dialect) -> Iterator[str]:
    if (text := rewrites.repaired(run.text)) != run.text:
        yield text
        run = Run.of(text, dialect)
    yield from rewrites.simplified(run)


def _tree(run: Run, dialect: Dialect) -> tuple[exp.Expr | None, str]:
    try:
        tree = dialect.grammar.parser().parse(run.tokens, run.source)[0]
    except ParseError as error:
        place = error.errors[0] if error.errors else {}
        line = run.first_line + (place.get("line") or 1) - 1
        return None, f"unexpected '{place.get('highlight', '')}' on line {line}"
    except RecursionError:
        return None, "it is nested too deeply"
    except Exception as error:  # sqlglot's function builders raise all sorts on malformed arguments
        return None, f"the parser failed with {type(error).__name__}"
    if tree is None or isinstance(tree, exp.Command | exp.Condition | exp.Alias):
        return None, "the parser does not know this form"
    return tree, ""
