"""What a statement that moves no data amounts to, told from its words."""

import re
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

from lineage.sql.dialects import PLACEHOLDER

_PART = r"(?:\"[^\"]*\"|(?:[#@] )?[^\s.,(]+)"
_DOTTED = rf"{_PART}(?: \.(?: \.)? {_PART})*"
_MAYBE = r"(?:concurrently )?(?:if (?:not )?exists )?(?:only )?"
# These set how fast or how loudly the database works, and not what it stores.
_TUNING = (
    r"\S*(?:timeout|_mem|memory|parallel|thread|buffer|cache|cost|log_|messages|query_tag|query_group|application_name"
    r"|tablespace|access_method|with_oids|synchronous|function_bodies|warehouse|fillfactor|autovacuum|retention|comment"
    r"|description|owner|shuffle|adaptive|mapred|tez|vectoriz|compress|saved_cs|sql_notes|profiling|journal_mode)\S*"
    r"|enable_\w+|jit|nocount|statistics|showplan\w*|xact_abort|deadlock_priority|storage|tag|logged|labels|query_label"
    r"|default_role|password|(?:ansi_\w+|quoted_identifier|arithabort) on"
)
_HARMLESS = re.compile(
    r"""(?:grant|revoke|deny|comment|vacuum|analy[sz]e|show|explain|print|optimize|checkpoint|commit|start|begin|savepoint
        |save|release|transaction|tran|work|isolation|lock|unlock|describe|desc|close|deallocate|null|list|ls|msck|install
        |cache|uncache|reindex|cluster|notify|listen|dbcc(?!\ checkident)
        |waitfor|flush|invalidate|compute|summarize|update\ statistics
        |raise\ (?:notice|info|log|debug|warning)|use\ warehouse
        |select\ (?:pg_catalog\ \.\ )?set_config\ \(\ 'search_path'\ ,\ ''
        |raiserror\ \(\ (?:'[^']*'|@\ \S+)\ ,\ (?:\d|10)
        |(?:exec(?:ute)?\ |call\ )?(?:sys\ \.\ )?(?:dbms_(?:output|stats)|sp_\w+extendedproperty)
        |(?:create|alter|drop)\ (?:(?!table|view|unique)\w+\ ){0,3}?
            (?:statistics|tablespace|privileges|secret|credential|tag|warehouse|monitor|login|group|extension)
        |(?:create|drop)\ (?:or\ replace\ )?(?:role|user)|(?:create|drop)\ schema|create\ (?:database|catalog)
        |alter\ (?:role|user)(?!.*\ (?:re|un)?set\ )
        |(?:create|alter)\ (?:(?!table|view|unique)\w+\ ){0,3}?index(?!.*\ (?:disable|unusable))
        |alter\ .*?\ (?:owner\ to|owned\ by|cluster|replica\ identity|validate|rebuild|compile|add\ (?:index|key))
        )(?:\s|$)""",
    re.X,
)
_TUNES = re.compile(
    rf"(?:(?:re|un)?set|pragma|alter [^=,]*? (?:re|un)?set) (?:\S+ \. |[@(\w]+ ){{0,6}}?(?:{_TUNING})"
    r"(?: [^,]*)?$"
)
_OBJECTS = "type|domain|sequence|aggregate|collation|macro|stage|format|server|function|procedure|index|trigger|policy"
_OBJECTS += "|task|pipe|event|package"
_OBJECT = re.compile(rf"(?:create|alter|drop) (?:(?!table|view)\w+ ){{0,4}}?(?:{_OBJECTS}) {_MAYBE}({_DOTTED})")
_ON_A_TABLE = re.compile(rf"\w+ (?:\w+ ){{0,3}}?(?:index|policy|rule) .*?\b(?:on(?: \w+ to)?) (?:only )?({_DOTTED})")
_ALTERS = re.compile(rf"alter (?:\w+ ){{0,2}}?(?:table|view) {_MAYBE}({_DOTTED})")
_EMPTIES = re.compile(rf"(?:truncate(?: table)?|delete(?: from)?) {_MAYBE}({_DOTTED}(?: , {_DOTTED})*)")
_REFRESHES = re.compile(rf"refresh materialized view {_MAYBE}({_DOTTED})")
_SWITCHES_A_TRIGGER = re.compile(rf"(?:dis|en)able trigger .*? on (?!database\b|all server\b)({_DOTTED})")
_RESEEDS = re.compile(r"dbcc checkident \( '([^']+)'")
_SETS_A_SEQUENCE = re.compile(r"(?:select|perform) (?:pg_catalog \. )?setval \( '(?:[^']*\.)?\"?([^'.\"]+)")
_EVERYWHERE = re.compile(
    r"alter (?:database|role|user|account|system|schema)|drop database|set global|\w+ (?:cast|operator)"
    r"|create or replace (?:schema|database)|select cron \. "
)
_CREATE = re.compile(
    r"^create (?:or (?:replace|alter) )?(?:(?:non)?editionable )?(?:definer = \S+ (?:@ \S+ )?)?"
    r"|^alter (?=proc|function|trigger)| parallel (?:safe|unsafe|restricted)| warehouse = \S+| comment = '[^']*'"
)
_WRITES = ("insert", "update", "delete", "merge")
_TRANSACTION = ("tran", "transaction")
_OPENINGS = ("start transaction", "begin transaction", "begin tran")
_NO_AUTOCOMMIT = re.compile(
    r"(?:\\?set|alter session) .{0,30}?(?:autocommit\W+(?:to )?(?:0|off|false)|implicit_transactions on)\b", re.I
)
_FAILS = ("error", "raise_error", "assert_true", "throwif", "fail")
_LEAVES = ("return", "throw", "signal", "resignal", "raiserror", "raise", "raise_application_error", "abort")


class Kind(Enum):
    HARMLESS = auto()
    EMPTIES = auto()
    REFRESHES = auto()
    ALTERS = auto()
    """A table, or an index, policy or rule on it."""
    OBJECT = auto()
    EVERYWHERE = auto()
    """It outlasts the session."""
    SESSION = auto()
    """Anything else, which may alter whatever runs after it."""


class Verb(NamedTuple):
    kind: Kind
    tables: tuple[str, ...] = ()
    name: str = ""


def verb_of(words: list[str]) -> Verb:
    text = " ".join(words[:200])
    named = _OBJECT.match(text) or _SETS_A_SEQUENCE.match(text)
    name = named[1].rpartition(" ")[2].strip('"').lower() if named else ""
    if _HARMLESS.match(text) or _TUNES.match(text):
        return Verb(Kind.HARMLESS)
    for kind, pattern in ((Kind.EMPTIES, _EMPTIES), (Kind.REFRESHES, _REFRESHES), (Kind.ALTERS, _ALTERS)):
        if found := pattern.match(text):
            return Verb(kind, tuple(found[1].split(" , ")))
    if found := _RESEEDS.match(text) or _SWITCHES_A_TRIGGER.match(text):
        return Verb(Kind.ALTERS, (found[1],))
    if (found := _ON_A_TABLE.match(text)) and words[0] != "drop":
        return Verb(Kind.ALTERS, (found[1],), name)
    if name:
        return Verb(Kind.OBJECT, name=name)
    return Verb(Kind.EVERYWHERE if _EVERYWHERE.match(text) else Kind.SESSION)


def without_create(text: str) -> str:
    """CREATE, CREATE OR REPLACE and T-SQL's ALTER all leave the same object, whatever its comment or its speed."""
    return _CREATE.sub("", text)


def spelt_as_a_name(table: str) -> str:
    """`a . "B"` as `a."B"`."""
    return re.sub(r"(?<=[.#@]) | (?=\.)", "", table).replace("?", PLACEHOLDER)


def leaving(words: list[str]) -> str:
    """The word with which it leaves its routine. What it returns or reports does not decide what runs."""
    return words[0] if words and words[0] in _LEAVES else ""


def stops_autocommit(text: str) -> bool:
    return bool(_NO_AUTOCOMMIT.match(text))


def is_failing_query(words: list[str]) -> bool:
    """It calls a function that raises an error, and so stands as a check."""
    return words[:1] in (["select"], ["with"]) and any(name in _FAILS and then == "(" for name, then in pairwise(words))


def marks_a_transaction(words: list[str]) -> bool:
    return bool(words) and words[0] in ("begin", "start", "commit", "savepoint", "save")


def left_open(statements: list[list[str]], in_a_routine: bool, opens_on_writing: bool) -> int:
    """How many transactions. Outside a routine, a BEGIN and an END are a transaction's or a block's, alike."""
    depth, before = 0, list[str]()
    for words in filter(None, statements):
        if words[0] == "commit" or (words[0] == "end" and not (in_a_routine or opens_on_writing)):
            depth = max(depth - 1, 0)
        elif words[0] in _TRANSACTION:
            # T-SQL nests them. Its COMMIT and ROLLBACK can be followed by that word too.
            depth += before == ["begin"] and (in_a_routine or opens_on_writing)
        elif opens_on_writing:
            depth = depth or words[0] in _WRITES
        else:
            depth += " ".join(words[:2]) in _OPENINGS or (words[0] == "begin" and not in_a_routine)
        before = words
    return depth
