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

_CUTS_TRIED = 5
_OPENING = re.compile(r"""['"`]|\$\w*\$|/\*""")
# Values of more than one token: PostgreSQL's $1 and 1_000, and a path within a stage.
_HIDDEN_WHOLE = re.compile(r"(?P<parameter>\$\d+)|\d+(?:_\d+)+(?:\.[\d_]+)?|(?P<stage>@[\w.~%$]+)/[^\s,;)]*")
_PARAMETER = re.compile(r"(?<![\w$])\$(?=\d)")
_OTHER_LANGUAGE = re.compile(r"\bLANGUAGE\s+(?!'?plpgsql\b)", re.I)
_VALUE = r"(?:-\s*)?(?:'\?'|\?)"
_LIST = re.compile(rf"(\bIN\s*\(\s*{_VALUE})(?:\s*,\s*{_VALUE})+", re.I)
_ROW = re.compile(r"\s*,\s*(\([^()]*\))")
_ROWS = re.compile(rf"(\bVALUES\s*(\([^()]*\)))((?:{_ROW.pattern})+)", re.I)
_ONLY_VALUES = re.compile(r"(?:[\s(),'?+-]|::\s*\w+|\b(?:NULL|TRUE|FALSE|DEFAULT)\b)*+", re.I)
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
    is_cut: bool
    """The log holds only the start of the query."""


def scrubbed(text: str, dialect: Dialect, is_cut: bool = False, is_quoted: bool = False) -> Scrubbed:
    """Return the query without its values.

    `is_cut` says that the text is as long as its log allows, and `is_quoted` that it is a string in another query.
    """
    run, is_whole = _tokens(text, dialect)
    shown: list[str] = []
    compared, end = [], None
    for token, piece in zip(run.tokens, _pieces(run, dialect, is_quoted), strict=True):
        if piece:
            between = "" if end is None else text[end : token.start]
            indent = re.search(r"\n[ \t]*$", between)
            # Without a space, 1||x and 1::int would become the operators ?| and ?::.
            needs_space = bool(between) or (piece[0] in "|&:?" and bool(shown) and shown[-1].endswith("?"))
            shown.append((indent[0] if indent else " " if needs_space else "") + piece)
            keeps_case = token.token_type == TokenType.IDENTIFIER or (
                token.token_type == TokenType.VAR and not ignores_case(dialect.name)
            )
            compared.append(piece if keeps_case else " ".join(piece.lower().split()))
        end = token.end + 1 if token.token_type != TokenType.HINT else end
    sql, words = (_with_short_lists(each).strip("; \n") for each in ("".join(shown), " ".join(compared)))
    is_cut = is_cut or not is_whole or _leaves_a_bracket_open(run)
    # What was cut short must not pass for a whole statement.
    tail = " (" if is_cut else ""
    return Scrubbed(sql + tail, hashlib.blake2b((words + tail).encode(), digest_size=16).hexdigest(), is_cut)


def _with_short_lists(sql: str) -> str:
    """Return the SQL with one value for each IN list, and one row for each VALUES. Rows that name columns stay."""

    def shortened(rows: re.Match[str]) -> str:
        opening, first_row, later_rows = rows[1], rows[2], _ROW.finditer(rows[3])
        return opening + "".join(
            row[0] for row in later_rows if row[1] != first_row and not _ONLY_VALUES.fullmatch(row[1])
        )

    return _ROWS.sub(shortened, _LIST.sub(r"\1", sql))


def _leaves_a_bracket_open(run: Run) -> bool:
    kinds = [token.token_type for token in run.tokens]
    return kinds.count(TokenType.L_PAREN) > kinds.count(TokenType.R_PAREN)


def _has_dollar_tags(dialect: Dialect) -> bool:
    """Whether $tag$ opens a string. In these dialects $1 is a parameter; in Snowflake it is a column."""
    return "$" in dialect.grammar.tokenizer_class.HEREDOC_STRINGS


def _tokens(text: str, dialect: Dialect) -> tuple[Run, bool]:
    """A log may end a query inside a quote. The text is then taken up to that quote."""
    # sqlglot takes the `$1,$` of `($1,$2)` for a dollar quote. It is shown a number of the same length instead.
    masked = _PARAMETER.sub("0", text) if _has_dollar_tags(dialect) else text
    openings = [match.start() for match in _OPENING.finditer(masked)]
    for end in (len(text), *reversed(openings[-_CUTS_TRIED:]), *openings[:1]):
        try:
            return Run(Run.of(masked[:end], dialect).tokens, text[:end]), end == len(text)
        except TokenError:
            continue
    return Run([], ""), False


def _pieces(run: Run, dialect: Dialect, is_quoted: bool) -> Iterator[str]:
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
            is_column = hidden["parameter"] and not _has_dollar_tags(dialect)
            yield hidden["stage"] or (hidden[0] if is_column else "'?'" if hidden["parameter"] else "?")
        elif kind in STRINGS and not is_quoted and _is_quoted_sql(run, at, dialect):
            yield f"$${scrubbed(token.text, dialect, is_quoted=True).sql}$$"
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


def _is_quoted_sql(run: Run, at: int, dialect: Dialect) -> bool:
    """Whether the string is the body of a DO block, or the query of Redshift's UNLOAD."""
    if not _has_dollar_tags(dialect):
        return False
    if run.word(0) == "DO" and at == (3 if run.word(1) == "LANGUAGE" else 1):
        return not any(_OTHER_LANGUAGE.search(part.text) for part in (run.part(0, at), run.part(at + 1)))
    return (run.word(at - 2), run.word(at - 1)) == ("UNLOAD", "(")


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
