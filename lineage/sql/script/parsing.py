"""SQL text to statements, so that one bad statement spoils no other."""

import logging
import re
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokens import Token, TokenType

from lineage.sql.dialects import Dialect

MAX_STATEMENT_CHARACTERS = 2_000_000
_WORD = r"""(?:"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\]|[^\W\d][\w$]*)"""
_NAME = rf"({_WORD}(?:\.{_WORD})*)"
_TARGET = re.compile(
    rf"\b(?:(?:TABLE|VIEW)\s+(?:IF\s+NOT\s+EXISTS\s+)?|INTO\s+(?:TABLE\s+)?|UPDATE\s+|DELETE\s+FROM\s+){_NAME}", re.I
)
_SOURCE = re.compile(rf"\b(?:FROM|JOIN|USING)\s+{_NAME}(?:(?:\s+AS)?\s+{_WORD})?", re.I)
_NEXT_SOURCE = re.compile(rf"\s*,\s*{_NAME}(?:(?:\s+AS)?\s+{_WORD})?", re.I)
_SOURCE_START = re.compile(r"\b(?=(?:FROM|JOIN|USING)\s)", re.I)
_NOT_TABLES = frozenset(("where", "select", "lateral", "table", "unnest", "values", "set", "group", "order", "as"))
# Lines that a client such as psql or sqlcmd acts on, and never sends to the database.
_CLIENT_LINE = re.compile(
    r"^[ \t]*(?:GO|\\(?:set|echo|connect|c|restrict|unrestrict|timing)\b.*)[ \t]*\r?$", re.I | re.M
)

# sqlglot logs a warning for every statement that it only skims; those become gaps instead.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


class Statement(NamedTuple):
    text: str
    line: int
    tree: exp.Expr | None
    error: str = ""


def parse_script(text: str, dialect: Dialect) -> list[Statement]:
    text = _CLIENT_LINE.sub(";", text)
    try:
        tokens = dialect.grammar.tokenize(text)
    except SqlglotError:
        return [Statement(text.strip(), 1, None, "a quote or comment is never closed")]
    chunks: list[list[Token]] = [[]]
    for token in tokens:
        if token.token_type == TokenType.SEMICOLON:
            chunks.append([])
        else:
            chunks[-1].append(token)
    return [_parse(chunk, text, dialect) for chunk in chunks if chunk]


def _parse(tokens: list[Token], script: str, dialect: Dialect) -> Statement:
    text, line = script[tokens[0].start : tokens[-1].end + 1], tokens[0].line
    if len(text) > MAX_STATEMENT_CHARACTERS:
        return Statement(text, line, None, f"it is longer than {MAX_STATEMENT_CHARACTERS:,} characters")
    try:
        return Statement(text, line, dialect.grammar.parser().parse(tokens, script)[0])
    except ParseError as error:
        place = error.errors[0] if error.errors else {}
        return Statement(text, line, None, f"unexpected '{place.get('highlight', '')}' on line {place.get('line')}")
    except RecursionError:
        return Statement(text, line, None, "it is nested too deeply")
    except Exception as error:  # sqlglot's function builders raise all sorts on malformed arguments
        return Statement(text, line, None, f"the parser failed with {type(error).__name__}")


def visible_target(text: str, dialect: Dialect) -> tuple[str, ...] | None:
    """The table that unparsed SQL appears to write."""
    match = _TARGET.search(text)
    return _parts(match[1], dialect) if match else None


def visible_sources(text: str, dialect: Dialect) -> list[tuple[str, ...]]:
    """The tables that unparsed SQL appears to read."""
    ctes = {name.lower() for name in re.findall(r"\b(\w+)\s+AS\s*\(\s*SELECT", text, re.I)}
    names = []
    for start in _SOURCE_START.finditer(text):
        match = _SOURCE.match(text, start.start())
        while match:
            names.append(match[1])
            match = _NEXT_SOURCE.match(text, match.end())
    return [_parts(name, dialect) for name in dict.fromkeys(names) if name.lower() not in _NOT_TABLES | ctes]


def _parts(name: str, dialect: Dialect) -> tuple[str, ...]:
    return tuple(
        dialect.fold(part, quoted=word[0] in '"`[')
        for word in re.findall(_WORD, name)
        for part in word.strip('"`[]').split(".")
    )
