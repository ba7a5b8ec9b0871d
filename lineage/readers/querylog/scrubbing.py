"""A logged query without its literals and comments, which can hold anything: names, card numbers, passwords."""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot.errors import TokenError
from sqlglot.tokens import TokenType

from lineage.identity.spelling import ignores_case
from lineage.sql.dialects import Dialect
from lineage.sql.script.tokens import STRINGS, Run

_SNOWFLAKE_KEEPS = 100_000
_CUTS_TRIED = 5
_OPENING = re.compile(r"""['"`]|\$\w*\$|/\*""")
# Values of more than one token: PostgreSQL's $1 and 1_000, and a path within a stage.
_HIDDEN_WHOLE = re.compile(r"(?P<parameter>\$\d+)|\d+(?:_\d+)+(?:\.[\d_]+)?|(?P<stage>@[\w.~%$]+)/[^\s,;)]*")
_VALUE = r"(?:-\s*)?(?:'\?'|\?)"
_LIST = re.compile(rf"(\bIN\s*\(\s*{_VALUE})(?:\s*,\s*{_VALUE})+", re.I)
_ROWS = re.compile(r"(\bVALUES\s*\([^()]*\))(?:\s*,\s*\([^()]*\))+", re.I)
_SIZED_TYPES = re.compile(
    r"N?(?:VAR)?CHAR(?:ACTER|2)?|VARYING|STRING|DEC(?:IMAL)?|(?:BIG)?NUMERIC|NUMBER|(?:VAR)?BINARY|FLOAT"
)
_ENDS_AN_ITEM = re.compile(
    r"[,);]?|ASC|DESC|NULLS|HAVING|ORDER BY|LIMIT|QUALIFY|UNION|EXCEPT|INTERSECT|WINDOW|OFFSET|FETCH"
)


class Scrubbed(NamedTuple):
    sql: str
    fingerprint: str
    """The same for queries that differ only in literals, comments, layout or letter case."""


def scrubbed(text: str, dialect: Dialect) -> Scrubbed:
    run, is_whole = _tokens(text, dialect)
    shown, compared, end = [], [], None
    for token, piece in zip(run.tokens, _pieces(run, dialect), strict=True):
        if piece:
            between = "" if end is None else text[end : token.start]
            indent = re.search(r"\n[ \t]*$", between)
            shown.append((indent[0] if indent else " " if between else "") + piece)
            keeps_case = token.token_type == TokenType.IDENTIFIER or (
                token.token_type == TokenType.VAR and not ignores_case(dialect.name)
            )
            compared.append(piece if keeps_case else " ".join(piece.lower().split()))
        end = token.end + 1 if token.token_type != TokenType.HINT else end
    sql, words = (
        _ROWS.sub(r"\1", _LIST.sub(r"\1", each)).strip("; \n") for each in ("".join(shown), " ".join(compared))
    )
    # What was cut short must not pass for a whole statement.
    tail = "" if is_whole and not (dialect.name == "snowflake" and len(text) == _SNOWFLAKE_KEEPS) else " ("
    return Scrubbed(sql + tail, hashlib.blake2b((words + tail).encode(), digest_size=16).hexdigest())


def _tokens(text: str, dialect: Dialect) -> tuple[Run, bool]:
    """A log may end a query inside a quote. The text is then taken up to that quote."""
    openings = [match.start() for match in _OPENING.finditer(text)]
    for end in (len(text), *reversed(openings[-_CUTS_TRIED:]), *openings[:1]):
        try:
            return Run.of(text[:end], dialect), end == len(text)
        except TokenError:
            continue
    return Run([], ""), False


def _pieces(run: Run, dialect: Dialect) -> Iterator[str]:
    hidden_until = 0
    lists_columns: list[bool] = [False]
    """For each level of brackets, whether it is in a GROUP BY or ORDER BY, where a number means a column."""
    for at, token in enumerate(run.tokens):
        kind, word = token.token_type, run.word(at)
        if word == "(":
            lists_columns.append(
                run.word(at - 1) in ("ROLLUP", "CUBE") or (run.word(at - 2), run.word(at - 1)) == ("DISTINCT", "ON")
            )
        elif word == ")" and len(lists_columns) > 1:
            lists_columns.pop()
        elif kind in (TokenType.GROUP_BY, TokenType.ORDER_BY, TokenType.SELECT, TokenType.LIMIT, TokenType.SEMICOLON):
            lists_columns[-1] = kind in (TokenType.GROUP_BY, TokenType.ORDER_BY)
        written = run.source[token.start : token.end + 1]
        if token.start < hidden_until:
            yield ""
        elif (
            hidden := _HIDDEN_WHOLE.match(run.source, token.start)
            if kind == TokenType.NUMBER or word[:1] in ("$", "@")
            else None
        ):
            hidden_until = hidden.end()
            is_column = hidden["parameter"] and dialect.name != "postgres"
            yield hidden["stage"] or (hidden[0] if is_column else "'?'" if hidden["parameter"] else "?")
        elif kind in STRINGS:
            names_a_table = run.word(at - 2) in ("IDENTIFIER", "TABLE") and (run.word(at - 1), run.word(at + 1)) == (
                "(",
                ")",
            )
            yield written if names_a_table else "'?'"
        elif kind == TokenType.NUMBER:
            is_ordinal = (
                lists_columns[-1]
                and run.word(at - 1) in ("(", ",", "GROUP BY", "ORDER BY")
                and _ENDS_AN_ITEM.fullmatch(run.word(at + 1))
            )
            # Hive's 12L is several tokens, each of which spans all of it.
            hidden_until = token.end + 1
            yield written if is_ordinal or _is_part_of_a_name(run, at, dialect) else "?"
        elif kind == TokenType.HINT:
            yield ""
        else:
            yield written


def _is_part_of_a_name(run: Run, at: int, dialect: Dialect) -> bool:
    """Of a type, as in NUMERIC(10, 2); or of a BigQuery project, as in shop-123.sales.orders."""
    opening = at - 3 if run.word(at - 1) == "," and run.word(at - 2).isdigit() else at - 1
    if run.word(opening) == "(" and _SIZED_TYPES.fullmatch(run.word(opening - 1)):
        return True
    token = run.tokens[at]
    follows = run.source[token.start - 1 : token.start] in ("-", ".")
    return (
        dialect.name == "bigquery"
        and follows
        and bool(re.match(r"\d+[\w-]*\.`?\w+`?\.[\w`]", run.source[token.start : token.start + 300]))
    )
