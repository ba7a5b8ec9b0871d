"""What a statement is for: the table it writes, the tables it reads, and the query between them."""

import re
from enum import Enum, auto
from typing import NamedTuple

from sqlglot import exp

from lineage.batch import Column
from lineage.gap_reasons import GapReason
from lineage.sql.dialects import Dialect
from lineage.sql.parsing import Statement, visible_sources, visible_target
from lineage.sql.queries import EPHEMERAL_PREFIX

Parts = tuple[str, ...]
_MOVES_NO_DATA = (
    exp.Drop, exp.Use, exp.Set, exp.Transaction, exp.Commit, exp.Rollback, exp.Grant, exp.Revoke, exp.Comment,
    exp.Analyze, exp.TruncateTable, exp.Describe, exp.Pragma, exp.Show, exp.Refresh, exp.EndStatement,
)  # fmt: skip
_HARMLESS_COMMAND = re.compile(
    r"""(GRANT|REVOKE|COMMENT|VACUUM|ANALY[SZ]E|SHOW|EXPLAIN|SET|RESET|UNSET|REFRESH|DROP|END|PRINT|OPTIMIZE|CHECKPOINT
        |(CREATE|ALTER)\s+(OR\s+REPLACE\s+)?(UNIQUE\s+)?
            (EXTENSION|INDEX|SEQUENCE|TYPE|DOMAIN|SCHEMA|ROLE|USER|DATABASE|WAREHOUSE|SESSION|DEFAULT)
        |ALTER\s+\w+\s+\S+\s+OWNER)\b""",
    re.I | re.X,
)
_DYNAMIC_COMMAND = re.compile(r"(EXEC|EXECUTE|CALL|DO|PREPARE)\b", re.I)


class Purpose(Enum):
    NOTHING = auto()
    DEFINE = auto()
    """CREATE TABLE with a column list."""
    ALTER = auto()
    BUILD = auto()
    """The query decides the target's columns."""
    INSERT = auto()
    QUERY = auto()
    OPAQUE = auto()


class Plan(NamedTuple):
    statement: Statement
    purpose: Purpose
    target: Parts | None = None
    sources: tuple[Parts, ...] = ()
    query: exp.Expr | None = None
    column_list: tuple[exp.Expr, ...] = ()
    reason: GapReason = GapReason.UNSUPPORTED_SQL
    detail: str = ""


def plan(statement: Statement, dialect: Dialect) -> Plan:
    tree = statement.tree
    if tree is None or isinstance(tree, exp.Condition | exp.Alias):
        return _unread(statement, dialect, GapReason.PARSE_FAILURE, statement.error or "it is not a statement")
    if isinstance(tree, _MOVES_NO_DATA):
        return Plan(statement, Purpose.NOTHING)
    if _DYNAMIC_COMMAND.match(statement.text):
        detail = "what it runs is decided at run time"
        return _unread(statement, dialect, GapReason.DYNAMIC_SQL, detail)
    if isinstance(tree, exp.Query) and not tree.find(exp.Into):
        return Plan(statement, Purpose.QUERY, sources=_sources(tree, dialect), query=tree)
    written = tree.find(exp.Into).this if isinstance(tree, exp.Query) else tree.this  # type: ignore[union-attr]
    table = written.this if isinstance(written, exp.Schema) else written
    is_dataset = not isinstance(tree, exp.Create | exp.Alter) or tree.kind in ("TABLE", "VIEW")
    if not (is_dataset and isinstance(table, exp.Table) and isinstance(table.this, exp.Identifier | exp.Dot)):
        if _HARMLESS_COMMAND.match(statement.text):
            return Plan(statement, Purpose.NOTHING)
        return _unread(statement, dialect, GapReason.UNSUPPORTED_SQL, "this kind of statement is not followed")
    columns = tuple(written.expressions) if isinstance(written, exp.Schema) else ()
    base = Plan(statement, Purpose.OPAQUE, dialect.table_parts(table), _sources(tree, dialect, table), None, columns)
    return _plan_write(base, tree, dialect)


def _plan_write(base: Plan, tree: exp.Expr, dialect: Dialect) -> Plan:
    if isinstance(tree, exp.Query):
        return base._replace(purpose=Purpose.BUILD, query=tree)
    if isinstance(tree, exp.Create):
        if isinstance(tree.expression, exp.Query | exp.Values | exp.Table):
            return base._replace(purpose=Purpose.BUILD, query=tree.expression)
        if not tree.expression and not tree.find(exp.Clone, exp.LikeProperty, exp.InheritsProperty):
            return base._replace(purpose=Purpose.DEFINE, sources=())
    if isinstance(tree, exp.Insert) and not tree.args.get("where") and not _updates_on_conflict(tree):
        query = tree.expression or tree.args.get("source")
        return base._replace(purpose=Purpose.INSERT, query=query) if query else base._replace(purpose=Purpose.NOTHING)
    if isinstance(tree, exp.Alter):
        if rename := tree.find(exp.AlterRename):
            assert base.target
            new_name = dialect.table_parts(rename.this)
            target = base.target[: -len(new_name)] + new_name
            return base._replace(target=target, sources=(base.target,), detail="a table's renaming is not followed")
        if not tree.find(exp.Query, exp.SwapTable, exp.RenameColumn):
            return base._replace(purpose=Purpose.ALTER, sources=())
    # It may name its own target's columns too, as in `UPDATE t SET a = b`.
    own = () if isinstance(tree, exp.Create | exp.Copy) or not base.target else (base.target,)
    return base._replace(sources=base.sources + own, detail=f"this {tree.key.upper()} is not followed column by column")


def _updates_on_conflict(insert: exp.Insert) -> bool:
    conflict = insert.args.get("conflict")
    return bool(conflict and conflict.expressions)


def _unread(statement: Statement, dialect: Dialect, reason: GapReason, detail: str) -> Plan:
    target, sources = visible_target(statement.text, dialect), tuple(visible_sources(statement.text, dialect))
    return Plan(statement, Purpose.OPAQUE, target, sources, reason=reason, detail=detail)


def _sources(tree: exp.Expr, dialect: Dialect, written: exp.Table | None = None) -> tuple[Parts, ...]:
    """Tables that the statement reads, leaving out references to its own CTEs."""
    found: dict[tuple[str, ...], None] = {}
    for table in tree.find_all(exp.Table):
        named = isinstance(table.this, exp.Identifier | exp.Dot)
        if named and table is not written and not _is_cte_reference(table):
            found[dialect.table_parts(table)] = None
    return tuple(found)


def _is_cte_reference(table: exp.Table) -> bool:
    name = table.name.lower()
    if table.db or name.startswith(EPHEMERAL_PREFIX):
        return False
    child: exp.Expr = table
    while parent := child.parent:
        if isinstance(parent, exp.With):
            visible = parent.expressions[: (child.index or 0) + bool(parent.args.get("recursive"))]
        else:
            clause = parent.args.get("with_")
            visible = clause.expressions if clause and clause is not child else []
        if any(cte.alias.lower() == name for cte in visible):
            return True
        child = parent
    return False


def defined_columns(plan: Plan, dialect: Dialect, before: tuple[Column, ...] = ()) -> tuple[Column, ...]:
    """A table's columns after its CREATE TABLE or ALTER TABLE."""
    tree = plan.statement.tree
    assert tree is not None
    columns = {column.name: column for column in before}
    partitions = tree.find(exp.PartitionedByProperty)
    parts = [*plan.column_list, *(tree.args.get("actions") or ()), *(partitions.this.expressions if partitions else ())]
    for part in (each for group in parts for each in (group.expressions if isinstance(group, exp.Schema) else [group])):
        if isinstance(part, exp.ColumnDef | exp.AlterColumn):
            name, kind = dialect.identifier(part.this), part.args.get("kind") or part.args.get("dtype")
            if kind or isinstance(part, exp.ColumnDef):
                columns[name] = Column(name, dialect.text(kind) if kind else "")
        elif isinstance(part, exp.Identifier):
            columns.setdefault(dialect.identifier(part), Column(dialect.identifier(part)))
        elif isinstance(part, exp.Drop) and part.kind == "COLUMN":
            for dropped in part.args.get("tables") or ():
                columns.pop(dialect.identifier(dropped), None)
    return tuple(columns.values())


def primary_key(plan: Plan, dialect: Dialect) -> tuple[str, ...]:
    tree = plan.statement.tree
    assert tree is not None
    if key := tree.find(exp.PrimaryKey):
        return tuple(dialect.identifier(each.find(exp.Identifier) or each) for each in key.expressions)
    inline = tree.find(exp.PrimaryKeyColumnConstraint)
    column = inline and inline.find_ancestor(exp.ColumnDef)
    return (dialect.identifier(column.this),) if column else ()
