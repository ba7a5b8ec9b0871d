"""The header of a procedure, function, trigger or task: its name, its parameters, and where its body is."""

from typing import NamedTuple

from lineage.sql.script.tokens import Run

_KINDS = ("PROCEDURE", "PROC", "FUNCTION", "TRIGGER", "TASK", "PIPE", "EVENT", "PACKAGE", "ALERT")
_OTHER_OBJECTS = ("TABLE", "VIEW", "AS", "ON", "INDEX", "TYPE", "SCHEMA", "")
_MODES = ("IN", "OUT", "INOUT", "VARIADIC")
_BODY_STARTS = (
    "BEGIN",
    "RETURN",
    "INSERT",
    "UPDATE",
    "DELETE",
    "SELECT",
    "DECLARE",
    "MERGE",
    "WITH",
    "SET",
    "DO",
    "IF",
)
_TRIGGER_ROWS = {"OLD", "NEW", "PARENT"}
_SQL_LANGUAGES = ("SQL", "PLPGSQL")
_LONGEST_PREFIX = 12


class Routine(NamedTuple):
    kind: str
    name: str
    parameters: list[str]
    body: Run
    """One string token, or the tokens up to the body's first semicolon."""
    is_sql: bool
    table: str
    """A trigger's table."""
    columns: tuple[str, ...]
    """Those of RETURNS TABLE (…)."""
    result_table: str
    """The variable of T-SQL's RETURNS @t TABLE."""


def routine_in(run: Run) -> Routine | None:
    kind_at = _kind_position(run)
    if kind_at is None:
        return None
    kind, start = run.word(kind_at), kind_at + 1
    start += {"IF": 3, "BODY": 1}.get(run.word(start), 0)
    end = _after_name(run, start)
    parameters = run.part(end)
    if run.word(end) == "(":
        parameters = parameters.part(1, parameters.find({")"}))
    elif run.word(end) != "@":
        parameters = run.part(0, 0)
    language, on = run.find({"LANGUAGE"}), run.find({"ON"}, end) if kind == "TRIGGER" else None
    is_sql = language is None or language + 1 >= run.size or run.tokens[language + 1].text.upper() in _SQL_LANGUAGES
    table = run.part(on + 1, _after_name(run, on + 1)).text if on else ""
    body = _body(run, _after_name(run, on + 1) if on else end)
    names = list(filter(None, map(declared_name, parameters.split(","))))
    return Routine(kind, run.part(start, end).text, names, body, is_sql, table, *_result_of(run))


def _result_of(run: Run) -> tuple[tuple[str, ...], str]:
    returns = run.find({"RETURNS"})
    if returns is None:
        return (), ""
    variable = run.part(returns + 1, returns + 3).text if run.word(returns + 1) == "@" else ""
    table = returns + (3 if variable else 1)
    if (run.word(table), run.word(table + 1)) != ("TABLE", "("):
        return (), ""
    items = run.part(table + 2, run.find({")"}, table)).split(",")
    return tuple(item.part(0, 1).text for item in items if item.size and item.word(0) != "PRIMARY KEY"), variable


def declared_name(run: Run) -> str:
    """The variable that a declaration such as `IN day date` or `@day date` introduces."""
    names = (token.text.lower() for token in run.tokens[:3] if token.text.upper() not in (*_MODES, "@", ":"))
    return next(names, "")


def _kind_position(run: Run) -> int | None:
    if run.word(0) in ("PROCEDURE", "FUNCTION"):
        return 0
    if run.word(0) in ("CREATE", "ALTER"):
        for position in range(1, _LONGEST_PREFIX):
            word = run.word(position)
            if word in _KINDS:
                return position
            is_table_function = word == "TABLE" and run.word(position + 1) == "FUNCTION"
            if word in _OTHER_OBJECTS and not is_table_function and run.word(position - 1) not in ("=", "@"):
                break
    return None


def _after_name(run: Run, start: int) -> int:
    end = start + 1
    while run.word(end) in (".", "-"):
        end += 2
    return end


def _body(run: Run, start: int) -> Run:
    for position, word in run.outside():
        before = run.word(position - 1)
        if (
            position < start
            or before in ("EXECUTE", "EXEC", "AFTER", "FOR", "OF", ",", "@")
            or run.word(position - 2) == "@"
            or (word == "AS" and {before, run.word(position - 2)} & _TRIGGER_ROWS and run.has("REFERENCING"))
        ):
            continue
        if word in ("AS", "IS"):
            return run.part(position + 1, position + 2) if run.is_string(position + 1) else run.part(position + 1)
        # Oracle's RETURN names the result's type, T-SQL's WITH sets options, and so does SET before a body in quotes.
        is_option = (
            word in ("RETURN", "WITH", "SET")
            and run.find({"AS", "IS"}, position) is not None
            and run.word(position + 1) != "SELECT"
        )
        if word in _BODY_STARTS and not is_option:
            return run.part(position + (word == "DO"))
    return run.part(0, 0)
