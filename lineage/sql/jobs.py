"""What is asked of an analyser process, and what it answers."""

from collections.abc import Mapping
from typing import NamedTuple

from lineage.batch import Column, Edge, Gap, Process
from lineage.sql.outline import Outline, Reference, Table
from lineage.sql.protection import OwnFunctions
from lineage.vocabulary import AssetKey


class Text(NamedTuple):
    sql: str
    dialect: str
    own_functions: OwnFunctions


class Outlined(NamedTuple):
    steps: list[Outline]
    routines: frozenset[str]
    statements: int


class Subject(NamedTuple):
    target: AssetKey
    process: str
    existing: Table
    """What a catalog or DDL says of the target."""


class Analysis(NamedTuple):
    process: Process
    edges: tuple[Edge, ...]
    gaps: tuple[Gap, ...]
    columns: tuple[Column, ...] = ()
    complete: bool = False
    keys: tuple[tuple[str, ...], ...] = ()


class OutlineJob(NamedTuple):
    text: Text


class AnalysisJob(NamedTuple):
    text: Text
    step: int | None
    """None for a dbt model, whose text is one query."""
    subject: Subject
    tables: Mapping[Reference, Table]


class Answer(NamedTuple):
    analysis: Analysis | None
    """None if it needs tables that the job did not give, or if a model is not one query."""
    asked: tuple[Reference, ...] = ()
