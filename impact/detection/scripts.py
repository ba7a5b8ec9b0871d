"""What a script changes beside its queries: whether it empties a table, the order of its writes, and its functions."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError
from sqlglot.tokens import TokenType

from lineage.readers.files import InputFile
from lineage.sql.dialects import Dialect
from lineage.sql.script.parsing import parse_script

_EMPTIES = "empties"
_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
_FUNCTION = re.compile(r"create (?:\w+ ){0,4}?(?:function|macro) (?:if not exists )?(?:\S+ \. )*(\S+)")


def loaded_differently(base: Sequence[InputFile], head: Sequence[InputFile], dialect: Dialect) -> Iterator[str]:
    """The tables that only one side empties, or that get the same writes in another order."""
    before, after = _writes(base, dialect), _writes(head, dialect)
    for table in sorted({*before, *after}):
        was, now = ([verb for run in side[table] for verb in run] for side in (before, after))
        is_reordered = any(old != new and sorted(old) == sorted(new) for old in before[table] for new in after[table])
        if (_EMPTIES in was) != (_EMPTIES in now) or is_reordered:
            yield table


def altered_functions(base: Sequence[InputFile], head: Sequence[InputFile], dialect: Dialect) -> dict[str, list[str]]:
    """Each function that is edited or gone, with what the head says of it."""
    before, after = _functions(base, dialect), _functions(head, dialect)
    return {name: after[name] for name, texts in before.items() if sorted(texts) != sorted(after[name])}


def _writes(files: Sequence[InputFile], dialect: Dialect) -> dict[str, list[list[str]]]:
    """For each table, what each file does to it, in order."""
    found = defaultdict(list)
    for file in files:
        verbs = defaultdict(list)
        for statement in parse_script(file.text, dialect):
            for table, verb in _written(statement.tree or _truncation(statement.sql, dialect)):
                verbs[".".join(dialect.table_parts(table))].append(verb)
        for name, run in verbs.items():
            found[name].append(run)
    return found


def _truncation(sql: str, dialect: Dialect) -> exp.Expr | None:
    """An import does not parse it, as it makes no edge."""
    with suppress(SqlglotError):
        return parse_one(sql, dialect=dialect.grammar) if "truncate" in sql.lower() else None
    return None


def _written(tree: exp.Expr | None) -> Iterator[tuple[exp.Table, str]]:
    if isinstance(tree, exp.TruncateTable):
        yield from ((table, _EMPTIES) for table in tree.expressions)
    elif isinstance(tree, _WRITES) and tree.this and (table := tree.this.find(exp.Table)):
        is_whole = isinstance(tree, exp.Delete) and not (tree.args.get("where") or tree.args.get("using"))
        yield table, _EMPTIES if is_whole else tree.key


def _functions(files: Sequence[InputFile], dialect: Dialect) -> dict[str, list[str]]:
    found = defaultdict(list)
    for file in files:
        statements = _as_words(file.text, dialect)
        for position, text in enumerate(statements):
            if named := _FUNCTION.match(text.lower()):
                # A body that is not quoted has semicolons of its own.
                whole = statements[position:] if "begin" in text.split("\0")[0].split() else [text]
                found[named[1].strip("\0").rsplit(".")[-1]].append("; ".join(whole))
    return found


def _as_words(text: str, dialect: Dialect) -> list[str]:
    """Each statement without layout, comments or letter case. A NUL starts each quoted text, which stays as it is."""
    try:
        tokens = dialect.grammar.tokenize(text)
    except SqlglotError:
        return []
    return [
        " ".join(f"\0{each.text}" if "STRING" in each.token_type.name else each.text.lower() for each in run)
        for is_end, run in groupby(tokens, lambda each: each.token_type == TokenType.SEMICOLON)
        if not is_end
    ]
