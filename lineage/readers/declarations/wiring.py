"""Turns the columns and assets that one declaration lists into its edges and its own fields."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from accounts.errors import BadInput
from lineage.batch import Asset, Column, Edge, Gap, Meaning, Process, Tally
from lineage.binding import Binding, Name, Star
from lineage.gap_reasons import GapReason
from lineage.names import listing
from lineage.readers.declarations.format import Use
from lineage.readers.declarations.references import EVERY_COLUMN, Part
from lineage.readers.tracing import Trace
from lineage.vocabulary import AssetKey, AssetKind, Coverage, Role, Transformation

CHECKS = (AssetKind.QUALITY_RULE, AssetKind.TEST)
_COUNTS_REPEATS = ("sum", "count", "avg", "median")
# Whoever names one of these as a whole uses some of its columns, and has not said which.
_TABULAR = (AssetKind.DATASET, AssetKind.SEMANTIC_MODEL, AssetKind.DATA_PRODUCT)
_JOINING = (AssetKind.METRIC, AssetKind.AI_FEATURE)


@dataclass
class _Reading:
    """How the target reads one source."""

    tallies: list[Tally] = field(default_factory=list)
    collapses: bool = False
    whole: bool = False
    has_key: bool = False
    """It has a filter without codes, which may be a join key."""
    gap: Gap | None = None


class Wiring:
    def __init__(self, target: Asset, process: str, outputs: list[str], is_new: bool) -> None:
        """`outputs` are fields that are computed from all that it uses: a metric's figure, a model's predictions."""
        self.target, self.process, self.outputs = target, process, outputs
        self.fields = {column.name: column for column in target.columns}
        self.shown: dict[Part, list[str]] = defaultdict(list)
        """Each part's entries, for people to read."""
        self.dialect = ""
        self._edges: list[Edge] = []
        self._readings: dict[AssetKey, _Reading] = defaultdict(_Reading)
        self._subjects: dict[AssetKey, bool] = {}
        self._starred: list[Asset] = []
        self._is_new, self._feeds_all = is_new, False

    def add(self, part: Part, use: Use, source: Asset, column: str | None) -> None:
        if source.key == self.target.key:
            raise BadInput("It cannot depend on itself.")
        if source.attributes.get("contains") and part != Part.SUBJECT:
            raise BadInput(f"{source.key.reference} only holds other assets. Name those that it uses.")
        self.dialect = self.dialect or source.attributes.get("dialect", "")
        is_column = column not in (None, EVERY_COLUMN)
        if part == Part.SUBJECT:
            for each in [each.name for each in source.columns] if column == EVERY_COLUMN else ():
                self._edges.append(self._edge(source, each, None, Role.MENTION, (), each))
            self._subject(source, column if is_column else None)
        elif part == Part.USE and not is_column:
            self._asset(use, source, is_starred=bool(column))
        elif not (column and is_column):
            raise BadInput(f"'{use.column}' is a whole asset, but a column is needed here.")
        elif part in (Part.USE, Part.DIMENSION):
            self._value(part, use, source, column)
        else:
            self._rows(part, use, source, column)

    def _without_join_keys(self) -> list[AssetKey]:
        """Return the tables that it must join, and whose key may be a column that it does not list."""
        kinds = [key.kind for key in self._readings]
        tables = sum(kind in _TABULAR for kind in kinds)
        joins = (
            tables > 1
            if self.target.key.kind in _JOINING
            else {AssetKind.METRIC, AssetKind.SEMANTIC_MODEL} <= set(kinds)
        )
        starred = {source.key for source in self._starred}
        return [
            key
            for key, reading in self._readings.items()
            if joins
            and key.kind in _TABULAR
            and not (reading.has_key or reading.whole or reading.gap or key in starred)
        ]

    def trace(self, has_query: bool) -> Trace:
        """`has_query`: the declaration also has `sql`, which shows its joins."""
        if self.target.key.kind == AssetKind.METRIC:
            self._share_tallies()
        if self.target.key.kind == AssetKind.DATASET and not self._is_new:
            self._doubt_unfed_columns()
        keyless = [] if has_query else self._without_join_keys()
        trace = Trace(
            edges=[*self._edges, *self._reads(keyless)], gaps=[r.gap for r in self._readings.values() if r.gap]
        )
        if keyless:
            detail = f"It combines several tables, and names no join key of {listing([key.name for key in keyless])}."
            trace.gaps.append(Gap(self.target.key, GapReason.FILTERS_UNKNOWN, detail))
        if self._starred or self._subjects:
            trace.processes.append(Process(self.process, self.target.key, binding=self._binding()))
        return trace

    def _share_tallies(self) -> None:
        """A joined table whose rows repeat makes a SUM repeat too."""
        tables = [reading for key, reading in self._readings.items() if key.kind in _TABULAR]
        tallies, collapses = [each for its in tables for each in its.tallies], any(each.collapses for each in tables)
        for reading in tables:
            reading.tallies, reading.collapses = reading.tallies or tallies, collapses

    def _doubt_unfed_columns(self) -> None:
        """Columns that nothing is said to feed must not close the gap of a job that is known only table by table."""
        fed = {edge.target_column for edge in self._edges}
        unfed = [name for name in self.fields if name not in fed]
        if unfed and self._edges and not self._feeds_all:
            detail = f"Nothing is said to feed {listing(unfed)}. A use without 'as' counts for every column."
            for reading in self._readings.values():
                reading.gap = reading.gap or Gap(self.target.key, GapReason.DATASET_LEVEL_ONLY, detail)

    def _subject(self, source: Asset, column: str | None) -> None:
        self._subjects[source.key] = self._subjects.get(source.key, False) or column is None
        self.shown[Part.SUBJECT].append(_named(source, column))
        if column:
            self._edges.append(self._edge(source, column, None, Role.MENTION, (), column))

    def _asset(self, use: Use, source: Asset, is_starred: bool) -> None:
        reading, kind = self._readings[source.key], self.target.key.kind
        figure = next(
            (each.name for each in source.columns if each.name == source.key.name or len(source.columns) == 1), None
        )
        if source.key.kind == AssetKind.METRIC and figure:
            self._value(Part.USE, use, source, figure)
            # A report may break a metric down by any dimension. Another metric takes only its figure.
            reading.whole |= kind != AssetKind.METRIC
        elif use.aggregate == "count":
            self._count_rows(use, source)
        elif use.aggregate or use.values or use.name:
            raise BadInput(f"'{use.column}' is a whole asset, but 'aggregate', 'values' and 'as' need a column.")
        elif (is_starred and source.columns) or (
            source.key.kind in _TABULAR and (is_starred or kind == AssetKind.DATA_PRODUCT)
        ):
            self._every_column(source)
        elif source.key.kind in _TABULAR:
            detail = f"It depends on {source.key.name} as a whole."
            reading.gap = Gap(self.target.key, GapReason.DATASET_LEVEL_ONLY, detail)
        else:
            reading.whole = True

    def _count_rows(self, use: Use, source: Asset) -> None:
        reading = self._readings[source.key]
        reading.collapses = True
        for name in self._fed(use, "row_count"):
            self.fields.setdefault(name, Column(name, "", use.description))
            reading.tallies.append(Tally(name, "COUNT(*)", counts_repeats=True))
        self.shown[Part.USE].append(f"COUNT({_named(source, EVERY_COLUMN)})")

    def _every_column(self, source: Asset) -> None:
        reading = self._readings[source.key]
        if not source.complete and source.key.kind == AssetKind.DATASET:
            detail = f"It takes every column of {source.key.name}, and not all are known."
            reading.gap = Gap(self.target.key, GapReason.UNKNOWN_SCHEMA, detail)
        if self.outputs or self.target.key.kind in (AssetKind.DATASET, *CHECKS):
            reading.whole = self._feeds_all = True
            return
        self._starred.append(source)
        for column in source.columns:
            self.fields.setdefault(column.name, column)
            edge = self._edge(source, column.name, column.name, Role.VALUE, (Transformation.PROJECTS,), column.name)
            self._edges.append(edge._replace(coverage=Coverage.EXPRESSION))

    def _value(self, part: Part, use: Use, source: Asset, column: str) -> None:
        reading = self._readings[source.key]
        fed = self._fed(use, column) if part == Part.USE else [use.name or column]
        if not fed:
            self._rows(Part.USE, use, source, column)
        for name in fed:
            steps = [Transformation.AGGREGATES] if use.aggregate else []
            if name in self.outputs and not (use.aggregate and self.target.key.kind == AssetKind.METRIC):
                steps.append(Transformation.DERIVES)
            kept = Transformation.PROJECTS if name == column else Transformation.RENAMES
            expression = _aggregated(use, column)
            self._edges.append(self._edge(source, column, name, Role.VALUE, tuple(steps or [kept]), expression, use))
            copied = next((each for each in source.columns if each.name == column and not steps), Column(name))
            self.fields.setdefault(name, Column(name, copied.type, use.description))
            if use.aggregate in _COUNTS_REPEATS:
                reading.tallies.append(Tally(name, expression, counts_repeats=True))
        reading.collapses |= bool(use.aggregate and fed)
        self.shown[part].append(_described(_aggregated(use, _named(source, column)), use))

    def _fed(self, use: Use, default: str) -> list[str]:
        """The fields that a use feeds. None means that it counts for the whole target."""
        kind = self.target.key.kind
        if kind in CHECKS or (kind == AssetKind.DATASET and not use.name):
            return []
        if kind == AssetKind.DATASET:
            own = {name.lower(): name for name in self.fields}
            if use.name.lower() not in own and self.target.complete:
                raise BadInput(f"It has no column '{use.name}'. Its columns: {listing(list(self.fields))}.")
            return [own.get(use.name.lower(), use.name)]
        if self.outputs and use.name and use.name not in self.outputs:
            raise BadInput(f"All that it uses goes into {listing(self.outputs)}, so 'as' cannot be '{use.name}'.")
        return [use.name] if use.name else self.outputs or [default]

    def _rows(self, part: Part, use: Use, source: Asset, column: str) -> None:
        self._readings[source.key].has_key |= part == Part.FILTER and not use.values
        self._feeds_all |= part == Part.USE
        codes = ", ".join("'{}'".format(code.replace("'", "''")) for code in use.values)
        test = f" {'NOT IN' if part == Part.EXCLUSION else 'IN'} ({codes})" if codes else ""
        steps = () if part == Part.USE else (Transformation.FILTERS,)
        self._edges.append(self._edge(source, column, None, Role.ROWS, steps, column + test, use))
        if part != Part.USE:
            # Under the heading of exclusions, NOT IN would read as the opposite.
            self.shown[part].append(_described(_named(source, column) + (f" IN ({codes})" if codes else ""), use))

    def _edge(
        self,
        source: Asset,
        column: str,
        fed: str | None,
        role: Role,
        steps: tuple[Transformation, ...],
        expression: str,
        use: Use | None = None,
    ) -> Edge:
        meaning = Meaning(tuple(use.values) if use else ())
        return Edge(
            source.key, column, self.target.key, fed, role, steps, expression, self.process, Coverage.COLUMN, meaning
        )

    def _reads(self, keyless: list[AssetKey]) -> Iterator[Edge]:
        for source, reading in self._readings.items():
            edge = Edge.opaque(source, self.target.key, self.process)
            meaning = Meaning(tallies=tuple(reading.tallies), collapses=reading.collapses, whole=reading.whole)
            edge = edge._replace(meaning=meaning, expression=", ".join({t.expression: 0 for t in reading.tallies}))
            steps = (Transformation.AGGREGATES,) if reading.collapses else ()
            listed = edge._replace(transformations=steps, coverage=Coverage.COLUMN)
            yield edge if reading.gap else listed.without_filters() if source in keyless else listed
        for source, is_whole in self._subjects.items():
            edge = Edge(source, None, self.target.key, None, Role.READS, process=self.process)
            yield edge._replace(meaning=Meaning(idle=True, whole=is_whole))

    def _binding(self) -> Binding:
        """A policy fails without the column that it is bound to. A document is merely out of date."""
        spared = Role.MENTION if self.target.key.kind == AssetKind.DOCUMENT else None
        named = dict.fromkeys(
            (edge.source.name, edge.source_column)
            for edge in self._edges
            if edge.source_column and edge.coverage == Coverage.COLUMN and edge.role != spared
        )
        # Fields of one name are one field.
        stars = (
            Star(source.key.name).merging_with(
                edge.target_column for edge in self._edges if edge.target_column and edge.source != source.key
            )
            for source in self._starred
        )
        return Binding(tuple(Name(column, ((table, column),)) for table, column in named), tuple(stars))


def _named(source: Asset, column: str | None) -> str:
    name = source.key.reference
    is_figure = source.key.kind == AssetKind.METRIC and column == source.key.name
    return name if column is None or is_figure else f"{name}.{column}"


def _aggregated(use: Use, column: str) -> str:
    if use.aggregate == "count_distinct":
        return f"COUNT(DISTINCT {column})"
    return f"{use.aggregate.upper()}({column})" if use.aggregate else column


def _described(text: str, use: Use) -> str:
    return f"{text} -- {use.description}" if use.description else text
