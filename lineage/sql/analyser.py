"""One statement to its edges, binding facts, output columns and gaps."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from lineage.batch import Column, Edge, Gap, Meaning, Process, Tally
from lineage.binding import Binding, ColumnName
from lineage.gap_reasons import GapReason
from lineage.sql.dialects import Dialect
from lineage.sql.ledger import Ledger, SchemaLookup, Table, Unfollowable
from lineage.sql.queries import Queries
from lineage.sql.relations import CONSTANT, Field, Flow, Relation
from lineage.sql.sources import by_position, renamed
from lineage.sql.statements import Plan, Purpose
from lineage.vocabulary import AssetKey, Coverage, Role, Transformation

_MAX_EXPRESSION_CHARACTERS = 1000


class Analysis(NamedTuple):
    process: Process
    edges: tuple[Edge, ...]
    gaps: tuple[Gap, ...]
    columns: tuple[Column, ...] = ()
    complete: bool = False
    grain: tuple[str, ...] = ()


class Analyser(NamedTuple):
    dialect: Dialect
    lookup: SchemaLookup
    namespace: str

    def analyse(self, plan: Plan, target: AssetKey, process: str, existing: Table | None = None) -> Analysis:
        """`existing` is what a catalog or DDL says of the target."""
        described = Process(process, target, plan.statement.text, self.dialect.name)
        if plan.query is None:
            return self._opaque(plan, described)
        ledger = Ledger(self.dialect, self.lookup)
        try:
            relation, binding = _bind(plan, ledger, existing or Table(target.name))
        except Unfollowable as error:
            return self._opaque(plan._replace(reason=error.reason, detail=str(error)), described)
        except RecursionError:
            return self._opaque(plan._replace(detail="it is nested too deeply"), described)
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            # sqlglot accepts half-written SQL and leaves holes in the tree. That must be a gap, never a crash.
            return self._opaque(plan._replace(detail="it has a form that the analyser does not know"), described)
        ledger.cannot_list(relation.unlisted)
        return Analysis(
            described._replace(binding=binding),
            tuple(self._edges(relation, ledger, described)),
            tuple(Gap(target, *gap) for gap in ledger.gaps),
            tuple({each.name: Column(each.name, each.value.type) for each in relation.fields}.values()),
            complete=not relation.unlisted and relation.wildcard is None,
            grain=relation.grain,
        )

    def source_names(self, plan: Plan) -> list[str]:
        tables = [self.lookup(parts) for parts in plan.sources]
        return list(dict.fromkeys(name for table in tables for name in (table.name, *table.lookalikes)))

    def _opaque(self, plan: Plan, process: Process) -> Analysis:
        names = self.source_names(plan)
        edges = tuple(Edge.opaque(AssetKey(self.namespace, name), process.target, process.name) for name in names)
        unbounded = plan.reason == GapReason.DYNAMIC_SQL or (not names and plan.reason == GapReason.PARSE_FAILURE)
        return Analysis(process, edges, (Gap(process.target, plan.reason, describe(plan, process.name), unbounded),))

    def _edges(self, relation: Relation, ledger: Ledger, process: Process) -> Iterator[Edge]:
        def edge(source: ColumnName, column: str | None, role: Role, flow: Flow) -> Edge:
            kept = Transformation.PROJECTS if source[1] == column else Transformation.RENAMES
            steps = flow.steps or ((kept,) if role == Role.VALUE else ())
            meaning = Meaning(flow.literals, flow.otherwise, flow.lossy, flow.needs)
            expression = _shorten(flow.expressions) or source[1]
            key = AssetKey(self.namespace, source[0])
            return Edge(key, source[1], process.target, column, role, steps, expression, process.name, meaning=meaning)

        used = set(relation.rows)
        for each in relation.fields:
            used.update(each.value.flows)
            yield from (edge(source, each.name, Role.VALUE, flow) for source, flow in each.value.flows.items())
        yield from (edge(source, None, Role.ROWS, flow) for source, flow in relation.rows.items())
        yield from (edge(source, None, Role.MENTION, Flow()) for source in ledger.mentioned if source not in used)
        for table in ledger.tables | ledger.opaque:
            reads = Edge.opaque(AssetKey(self.namespace, table), process.target, process.name)
            read = relation.reads.get(table)
            tallies = tuple(
                Tally(each.name, *each.value.tallies[table]) for each in relation.fields if table in each.value.tallies
            )
            if table not in ledger.opaque:
                reads = reads._replace(transformations=read.steps if read else (), coverage=Coverage.EXPRESSION)
            idle = read is None and table not in ledger.opaque
            yield reads._replace(
                expression=_shorten(dict.fromkeys(tally.expression for tally in tallies), ", "),
                meaning=Meaning(tallies=tallies, collapses=bool(read and not read.keeps_grain), idle=idle),
            )


def describe(plan: Plan, place: str) -> str:
    return f"{place}, line {plan.statement.line}: {plan.detail.rstrip('.')}."


def _bind(plan: Plan, ledger: Ledger, existing: Table) -> tuple[Relation, Binding]:
    tree, query = plan.statement.tree, plan.query
    assert tree is not None and query is not None
    queries = Queries(ledger) if tree is query else Queries(ledger).within(tree)
    relation = queries.bind(query)
    binding = Binding(allows_duplicates=ledger.dialect.allows_duplicate_columns)
    if plan.purpose == Purpose.INSERT:
        relation, binding = _insert(plan, relation, ledger, existing)
    else:
        relation = _fill_from_catalog(renamed(relation, list(plan.column_list), ledger), existing)
    return relation, binding._replace(
        names=tuple(ledger.names), stars=relation.stars, absorbed=tuple(ledger.absorbed), widths=tuple(ledger.widths)
    )


def _insert(plan: Plan, relation: Relation, ledger: Ledger, target: Table) -> tuple[Relation, Binding]:
    tree, dialect = plan.statement.tree, ledger.dialect
    assert tree is not None
    if tree.args.get("by_name"):
        ledger.uses_every_column(relation)
        return replace(relation, stars=()), Binding(writes=tuple(each.name for each in relation.fields))
    ledger.width(relation.stars)
    partition = tree.find(exp.Partition)
    constant = {dialect.identifier(each.this) for each in partition.find_all(exp.EQ)} if partition else set()
    names = [dialect.identifier(column) for column in plan.column_list]
    positional = not names
    if positional and not target.complete:
        if ledger.tables:
            detail = f"The columns of {target.name} are unknown, so an INSERT without a column list cannot be placed."
            ledger.gap(GapReason.UNKNOWN_SCHEMA, detail)
        ledger.opaque.update(ledger.tables)
        # Any column could land anywhere, so each is tied to the target as a whole.
        unplaced = replace(relation, fields=[], stars=(), rows=dict(relation.rows))
        for each in relation.fields:
            unplaced.decide_rows(each.value, Transformation.UNRESOLVED, each.name)
        return unplaced, Binding(positional=True)
    if positional:
        names = [column.name for column in target.columns if column.name not in constant]
        if dialect.allows_short_inserts and not relation.unlisted:
            names = names[: len(relation.fields)]
    if not relation.unlisted and len(names) != len(relation.fields):
        counts = f"{len(relation.fields)} values for {len(names)} columns"
        ledger.gap(GapReason.UNKNOWN_COLUMN, f"An INSERT into {target.name} has {counts}.")
        ledger.opaque.update(ledger.tables)
    fills_all = positional and not dialect.allows_short_inserts
    placed = replace(relation, fields=by_position(relation, names, ledger), stars=(), unlisted=())
    return placed, Binding(writes=tuple(names), positional=positional, fills_every_column=fills_all)


def _fill_from_catalog(relation: Relation, existing: Table) -> Relation:
    """Where one `*` is unexplained and the built table is known, its other columns must come from there."""
    unexplained = len(relation.unlisted) + (relation.wildcard is not None)
    if not existing.complete or unexplained != 1:
        return relation
    further = [
        Field.of_table(relation.unlisted[0].table, column.name)
        if relation.unlisted
        else Field(column.name, relation.wildcard or CONSTANT)
        for column in existing.columns
        if not relation.get(column.name)
    ]
    return replace(relation, fields=relation.fields + further, unlisted=(), wildcard=None)


def _shorten(expressions: Iterable[str], separator: str = " → ") -> str:
    text = separator.join(expressions)
    if len(text) <= _MAX_EXPRESSION_CHARACTERS:
        return text
    # The hash keeps an edit in the hidden part visible to decision digests.
    return f"{text[:_MAX_EXPRESSION_CHARACTERS]}… [{hashlib.sha256(text.encode()).hexdigest()[:8]}]"
