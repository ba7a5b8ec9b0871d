"""What is asked of an analyser process, and what it answers."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from lineage.batch import Column, Edge, Gap, Process, remade
from lineage.binding import Name
from lineage.sql.outline import Outline, Reference, Table
from lineage.sql.protection import OwnFunctions
from lineage.sql.surroundings.notes import Note
from lineage.sql.surroundings.units import Unit
from lineage.vocabulary import AssetKey


class Text(NamedTuple):
    sql: str
    dialect: str
    own_functions: OwnFunctions


class Outlined(NamedTuple):
    steps: list[Outline]
    routines: frozenset[str]
    statements: int
    notes: tuple[Note, ...] = ()
    units: tuple[Unit, ...] = ()


class Subject(NamedTuple):
    target: AssetKey
    process: str
    existing: bytes
    """What a catalog or DDL says of the target."""


class Analysis(NamedTuple):
    process: Process
    edges: tuple[Edge, ...]
    gaps: tuple[Gap, ...]
    columns: tuple[Column, ...] = ()
    complete: bool = False
    keys: tuple[tuple[str, ...], ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle takes five times as long over a named tuple as over a plain one, and these come by the thousand."""
        binding = self.process.binding
        names = list(map(tuple, binding.names)) if binding else []
        process = self.process._replace(binding=binding and binding._replace(names=()))
        return _analysis, (
            process,
            names,
            list(map(tuple, self.edges)),
            self.gaps,
            list(map(tuple, self.columns)),
            *self[4:],
        )


def _analysis(
    process: Process, names: list[Any], edges: list[Any], gaps: Any, columns: list[Any], *rest: Any
) -> Analysis:
    process = process._replace(binding=process.binding and process.binding._replace(names=remade(Name, names)))
    return Analysis(process, remade(Edge, edges), gaps, remade(Column, columns), *rest)


def pack(table: Table) -> bytes:
    """The same table always gives the same bytes, so they also serve to tell whether it has changed."""
    return json.dumps([table.name, [column[:2] for column in table.columns], *table[2:]]).encode()


@lru_cache(maxsize=2000)
def unpack(packed: bytes) -> Table:
    name, columns, complete, lookalikes, keys, automatic = json.loads(packed)
    described = remade(Column, ((*column, "") for column in columns))
    return Table(name, described, complete, tuple(lookalikes), tuple(map(tuple, keys)), tuple(automatic))


class OutlineJob(NamedTuple):
    text: Text
    with_units: bool = False


class GistJob(NamedTuple):
    text: Text


class AnalysisJob(NamedTuple):
    text: Text
    step: int | None
    """None for a dbt model, whose text is one query."""
    subject: Subject
    tables: Mapping[Reference, bytes]
    """Each as `pack` gives it."""


Job = OutlineJob | GistJob | AnalysisJob


class Answer(NamedTuple):
    analysis: Analysis | None
    """None if it needs tables that the job did not give, or if a model is not one query."""
    asked: tuple[Reference, ...] = ()
