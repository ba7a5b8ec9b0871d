"""A script's statements as the units of a diff: each in plain words, with how much of it Weir understands."""

from enum import Enum, auto
from typing import NamedTuple

from lineage.sql.outline import Reference


class UnitKind(Enum):
    WRITE = auto()
    """A query or write. The digests of its tables' statements and the order of their writes cover it."""
    DEFINITION = auto()
    """DDL that its table's columns, defaults, constraints and options cover."""
    HARMLESS = auto()
    ACCESS = auto()
    OBJECT = auto()
    """All or part of a function, type, sequence or the like. It bears on whatever names that."""
    CONTROL = auto()
    """A setting, variable, exit or call. It bears on its routine or file, and on what it calls."""
    OTHER = auto()


class Unit(NamedTuple):
    kind: UnitKind
    text: str
    routine: str = ""
    context: str = ""
    """The conditions and loops around it, and those of its words that the parser did not take."""
    steps: tuple[int, ...] = ()
    tables: tuple[Reference, ...] = ()
    """Those that it writes or alters, beside its steps' targets."""
    name: str = ""
    """The object that it defines."""
    mentions: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    """The routines and files that it may run."""
