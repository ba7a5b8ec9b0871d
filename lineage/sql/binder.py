"""Binds one step: first the statements that fill its temporary tables and variables, then its own."""

import re
from dataclasses import replace

from sqlglot import exp

from lineage.batch import Column
from lineage.binding import Binding, Name, Width
from lineage.gap_reasons import GapReason
from lineage.sql.outline import Purpose, Reference, Table, variable_key
from lineage.sql.query.ledger import Ledger, Unfollowable
from lineage.sql.query.queries import Queries
from lineage.sql.query.relations import CONSTANT, Field, Read, Relation, Value, combine
from lineage.sql.query.sources import renamed
from lineage.sql.script.plans import Plan
from lineage.sql.script.session import Step, describe
from lineage.sql.writes import Write
from lineage.vocabulary import Transformation


def bind(step: Step, ledger: Ledger, existing: Table) -> tuple[Relation, Binding]:
    ledger.variables = step.variables
    held = Relation()
    for plan in step.prelude:
        held = _run_in_session(plan, ledger)
    if step.plan.purpose == Purpose.ASSIGN and step.plan.node is None:
        # A script's own test has no columns. All that counts is whether it still runs, and gives the same.
        relation, binding = Relation(rows=dict(held.rows), reads=held.reads), Binding()
        relation.decide_rows(combine(each.value for each in held.fields), Transformation.FILTERS, "")
    else:
        relation, binding = _bind_plan(step.plan, ledger, existing)
    ledger.cannot_list(relation.unlisted)
    _flag_unread_tables(step, ledger)
    merges = any(star.merged is not None for star in relation.stars)
    return relation, binding._replace(
        names=tuple(ledger.names),
        stars=relation.stars,
        joint=tuple(
            Name(each.name, each.carried)
            for each in relation.fields
            if len(each.carried) > 1 or (merges and not each.carried)
        ),
        absorbed=tuple(ledger.absorbed),
        matched=tuple(Width(*sides) for sides in ledger.matched if all(sides)),
        widths=tuple(ledger.widths),
        allows_duplicates=ledger.dialect.allows_duplicate_columns,
    )


def _flag_unread_tables(step: Step, ledger: Ledger) -> None:
    """Whatever form the binder may have passed over, a table that the statement names never goes without an edge."""
    for reference in step.sources:
        if reference != Reference(step.plan.target or (), step.plan.search_path) and reference.parts != ("*",):
            name = ledger.lookup(reference).name
            if name not in ledger.tables and name not in ledger.opaque:
                ledger.opaque[name] = None
                ledger.gap(
                    GapReason.UNSUPPORTED_SQL, f"It reads {name} in a way that is not followed column by column."
                )


def _bind_plan(plan: Plan, ledger: Ledger, existing: Table) -> tuple[Relation, Binding]:
    ledger.search_path, node = plan.search_path, plan.node
    if plan.purpose == Purpose.LOAD:
        files = {ledger.lookup(Reference(parts)).name: None for parts in plan.sources}
        ledger.opaque.update(files)
        names = tuple(ledger.dialect.identifier(column) for column in plan.column_list)
        relation = Relation([Field(name, CONSTANT) for name in names], reads=dict.fromkeys(files, Read()))
        return relation, Binding(writes=names, positional=not names, modifies=True)
    if node is None:
        raise Unfollowable(plan.detail, plan.reason)
    queries, around = Queries(ledger), plan.statement.tree
    is_write = plan.purpose in (Purpose.INSERT, Purpose.MODIFY)
    if around is not None and around is not node:
        queries = queries.within(around)
    if is_write:
        return Write(queries.within(node), existing, plan.target or ()).bind(node, plan.column_list)
    columns = [each for each in plan.column_list if isinstance(each, exp.Identifier | exp.ColumnDef | exp.Column)]
    relation = queries.bind(node)
    if plan.purpose == Purpose.SHAPE:
        ledger.mentioned.update(dict.fromkeys(column for each in relation.fields for column in each.carried))
        empty = [each._replace(value=Value({}, type=each.value.type)) for each in relation.fields]
        return replace(relation, fields=empty, rows={}, reads={}), Binding()
    # MySQL matches the columns of `CREATE TABLE t (a int) SELECT …` by name.
    relation = (
        relation if ledger.dialect.name == "mysql" and plan.type != "view" else renamed(relation, columns, ledger)
    )
    return _fill_from_catalog(relation, existing), Binding()


def _run_in_session(plan: Plan, ledger: Ledger) -> Relation:
    key = plan.target or ()
    before = ledger.session.get(key) if not plan.type else None
    if plan.purpose in (Purpose.DEFINE, Purpose.ALTER):
        after = before or Relation()
    else:
        try:
            after = _written(plan, ledger, before)
        except Unfollowable as error:
            after = _unknown_content(plan._replace(reason=error.reason, detail=str(error)), ledger, before)
    if plan.target:
        ledger.session[key] = after = _edited(after, plan)
    names = plan.statement.variables
    for position, name in enumerate(names):
        # Several variables take a column each. A single one takes the whole row.
        own = replace(after, fields=[after.fields[position]]) if 1 < len(names) == len(after.fields) else after
        earlier = ledger.session.get(variable_key(name))
        ledger.session[variable_key(name)] = _merged(earlier, own) if earlier else own
    return after


def _written(plan: Plan, ledger: Ledger, before: Relation | None) -> Relation:
    name = ".".join(plan.target or ())
    # A loop over a cursor, or a fetch from one, takes that cursor's rows.
    if plan.statement.variables and (
        cursor := ledger.session.get(variable_key(re.sub(r"^SELECT (\w+)\s*(?:\(.*\))?$", r"\1", plan.statement.sql)))
    ):
        return cursor
    if before is None:
        return _bind_plan(plan, ledger, Table(name))[0]
    columns = tuple(Column(each.name, each.value.type) for each in before.fields)
    table = Table(name, columns, complete=not before.unlisted and before.wildcard is None)
    return _merged(before, _bind_plan(plan, ledger, table)[0])


def _merged(before: Relation, written: Relation) -> Relation:
    fields = [
        each._replace(value=combine([each.value, more.value])._replace(type=each.value.type))
        if (more := written.get(each.name))
        else each
        for each in before.fields
    ]
    fields += [each for each in written.fields if not before.get(each.name)]
    merged = replace(before, fields=fields, rows=dict(before.rows), reads=dict(before.reads), keys=())
    merged.absorb(written)
    return merged


def _edited(relation: Relation, plan: Plan) -> Relation:
    fields = {each.name: each for each in relation.fields}
    for name, new_name, kind in plan.definition.edits:
        each = fields.setdefault(name, Field(name, Value({}, type=kind)))
        if new_name != name:
            fields[name] = Field(new_name or "", each.value)
            fields = {each.name: each for each in fields.values() if each.name}
    return replace(relation, fields=list(fields.values())) if plan.definition.edits else relation


def _unknown_content(plan: Plan, ledger: Ledger, before: Relation | None) -> Relation:
    tables = [
        ledger.lookup(Reference(parts, plan.search_path)) for parts in plan.sources if parts not in ledger.session
    ]
    held = (name for parts in plan.sources if parts in ledger.session for name in ledger.session[parts].reads)
    names = [*held, *(name for table in tables for name in (table.name, *table.lookalikes))]
    ledger.opaque.update(dict.fromkeys(names))
    ledger.gap(plan.reason, describe(plan), is_unbounded(plan, names))
    return _merged(replace(before or Relation(), wildcard=CONSTANT), Relation(reads=dict.fromkeys(names, Read())))


def is_unbounded(plan: Plan, sources: list[str]) -> bool:
    return plan.reason == GapReason.DYNAMIC_SQL or (not sources and plan.reason == GapReason.PARSE_FAILURE)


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
