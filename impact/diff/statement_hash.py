"""What one stored statement means, as far as that can be told."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.qualify import qualify

from impact.diff.query_hash import Facet, Reader, Relation, Value, digest
from lineage.batch import Asset, Process
from lineage.names import ends_in, leaf_of
from lineage.readers.collector import may_be_same
from lineage.sql.dialects import HOLES, Dialect, find_dialect
from lineage.sql.outline import TRIGGER_ROWS
from lineage.sql.script.parsing import Statement, parse_one, parse_script
from lineage.sql.script.plans import EPHEMERAL_PREFIX

# sqlglot leaves holes in the trees of odd SQL. Such a statement is then compared as a whole.
_GIVING_UP = (SqlglotError, RecursionError, *HOLES)


FormerNames = Mapping[str, Mapping[str, str]]


class Logic(NamedTuple):
    whole: str
    """Equal only if the two statements give the same result."""
    rows: str = ""
    """Empty if the statement can only be compared as a whole."""
    exact: dict[str, Value] = {}
    loose: dict[str, Value] = {}
    """The same for a column that is computed in the same way, even over other rows."""
    facets: frozenset[tuple[Facet, str]] = frozenset()
    sets: tuple[str, ...] = ()
    """The columns that it assigns, if it is an UPDATE and so leaves all else as it is."""
    adds_no_rows: bool = False


def logic_of(process: Process, target: Asset, sources: Sequence[Asset], former: FormerNames | None = None) -> Logic:
    if process.binding is None or not process.dialect:
        return Logic(digest(_words(process)))
    dialect = find_dialect(process.dialect)
    with suppress(*_GIVING_UP):
        statements = parse_script(_whole(process.code), dialect)
        trees = [each.tree for each in statements]
        if len(trees) == 1 and trees[0] and (found := _of_query(trees[0], target, sources, dialect, former or {})):
            return found
        trees = [each.tree or _as_a_value(each, dialect) for each in statements]
        if all(trees):
            written = (dialect.text(_plainly_spelt(tree, dialect), True) for tree in trees if tree)
            sets = _assigned(trees[0]) if len(trees) == 1 else ()
            is_in_place = all(isinstance(each, exp.Update | exp.Delete) and not each.find(exp.Insert) for each in trees)
            return Logic(digest(*written), sets=sets, adds_no_rows=is_in_place)
    return Logic(digest(_words(process)))


def _whole(code: str) -> str:
    """In a MySQL dump, a statement starts in one version comment and ends in another."""
    return f"/*! {code} */" if re.match(r"CREATE[^'/]*\*/\s*/\*!", code) else code


def _as_a_value(statement: Statement, dialect: Dialect) -> exp.Expr | None:
    """What a variable is given, and a condition, stand in the code without their statement."""
    found = parse_one(f"SELECT {statement.sql}", statement, dialect)
    is_whole = found.tree and not (statement.error or found.repaired) and statement.sql == statement.text
    return found.tree if is_whole else None


def _assigned(tree: exp.Expr | None) -> tuple[str, ...]:
    if not isinstance(tree, exp.Update) or tree.args.get("returning") or tree.find(exp.Insert, exp.Delete):
        return ()
    targets = [each.this for each in tree.expressions]
    # With a dot, it may be a field of a struct.
    tables = {"", *(each.alias_or_name for each in tree.find_all(exp.Table))}
    is_plain = all(isinstance(each, exp.Column) and each.table in tables for each in targets)
    return tuple(each.name.lower() for each in targets) if is_plain else ()


def _plainly_spelt(tree: exp.Expr, dialect: Dialect) -> exp.Expr:
    """Without the quotes and the optimizer's hints that alter nothing."""
    for node in list(normalize_identifiers(tree, dialect.grammar).walk()):
        if isinstance(node, exp.Identifier) and node.name.isidentifier() and dialect.fold(node.name) == node.name:
            node.set("quoted", False)
        elif isinstance(node, exp.Column) and node.table.lower() in TRIGGER_ROWS:
            node.set("table", exp.to_identifier(node.table.lower()))
        elif isinstance(node, exp.Table):
            node.meta.pop("quoted_table", None)
        elif isinstance(node, exp.Hint | exp.QueryOption):
            node.pop()
    return tree


def _words(process: Process) -> list[str]:
    """Python is compared as it is written, and so is SQL that cannot even be cut into words."""
    if process.dialect:
        with suppress(SqlglotError):
            tokens = find_dialect(process.dialect).grammar.tokenize(process.code)
            return [f"{token.token_type.name} {token.text}" for token in tokens]
    return process.code.strip().splitlines()


def _of_query(
    tree: exp.Expr, target: Asset, sources: Sequence[Asset], dialect: Dialect, former: FormerNames
) -> Logic | None:
    query, names, how = tree, [], ""
    if isinstance(tree, exp.Create | exp.Insert):
        query = tree.expression
        listed = tree.this.expressions if isinstance(tree.this, exp.Schema) else ()
        names = [dialect.identifier(each.this if isinstance(each, exp.ColumnDef) else each) for each in listed]
    if isinstance(tree, exp.Insert):
        if tree.args.get("with_") or tree.args.get("by_name"):
            return None
        names = names or [column.name for column in target.columns]
        rest = tree.copy()
        rest.set("expression", None)
        rest.set("hint", None)
        if table := rest.this.find(exp.Table):
            # Only its alias and partition count, and not how its name or columns are spelt.
            table.args.update(this=exp.to_identifier("target"), db=None, catalog=None, hints=None)
            rest.set("this", table)
        how = dialect.text(normalize_identifiers(rest, dialect.grammar))
    if not isinstance(query, exp.Query):
        return None
    tables = _Tables(sources, dialect)
    query = tables.qualified(query)
    exact, loose = (_read(query, Reader(dialect, tables.name_of, flag, former), names) for flag in (True, False))
    if len(dict(exact.outputs)) < len(exact.outputs):
        return None
    rows = digest(how, exact.rows, exact.rest)
    whole = digest(rows, [(name, value.digest) for name, value in exact.outputs])
    return Logic(whole, rows, dict(exact.outputs), dict(loose.outputs), loose.facets)


def _read(query: exp.Expr, reader: Reader, names: list[str]) -> Relation:
    relation = reader.query(query)
    return (
        relation.named(names[: len(relation.outputs)])
        if not relation.rest
        else replace(relation, rest=digest(relation.rest, names))
    )


class _Tables:
    """Gives each table a plain name of its own, so that sqlglot can be told its columns however the SQL spells it."""

    def __init__(self, sources: Sequence[Asset], dialect: Dialect) -> None:
        self._sources, self._dialect = sources, dialect
        self._names: dict[str, str] = {}

    def name_of(self, table: exp.Table) -> str:
        return self._names.get(table.name) or ".".join(self._dialect.table_parts(table))

    def qualified(self, query: exp.Query) -> exp.Expr:
        query = normalize_identifiers(query.copy(), self._dialect.grammar)
        for cte in list(query.find_all(exp.CTE)):
            if cte.alias.lower().startswith(EPHEMERAL_PREFIX):
                clause = cte.parent
                cte.pop()
                if clause and not clause.expressions:
                    clause.pop()
        ctes = {cte.alias for cte in query.find_all(exp.CTE)}
        schema: dict[str, object] = {}
        for table in list(query.find_all(exp.Table)):
            parts = self._dialect.table_parts(table)
            if parts and (len(parts) > 1 or parts[0] not in ctes) and (source := self._meant(".".join(parts))):
                plain = self._dialect.fold(f"t{digest(source.key.name)}")
                self._names[plain] = source.key.name
                if not table.alias:
                    table.set("alias", exp.TableAlias(this=table.this.copy()))
                table.args.update(db=None, catalog=None)
                table.set("this", exp.to_identifier(plain))
                if source.complete and source.columns:
                    schema[plain] = {self._quoted(each.name): "unknown" for each in source.columns}
        for column in query.find_all(exp.Column):
            if column.args.get("db") and column.table in {table.alias for table in query.find_all(exp.Table)}:
                column.args.update(db=None, catalog=None)
        with suppress(SqlglotError):
            return qualify(
                query.copy(),
                self._dialect.grammar,
                schema=schema,
                allow_partial_qualification=True,
                validate_qualify_columns=False,
                quote_identifiers=False,
            )
        return query

    def _meant(self, name: str) -> Asset | None:
        if name.lower().startswith(EPHEMERAL_PREFIX):
            wanted = name[len(EPHEMERAL_PREFIX) :].lower()
            found = [each for each in self._sources if wanted in (leaf_of(each.key.name), each.label.lower())]
        else:
            found = [each for each in self._sources if each.key.name == name]
            found = found or [
                each for each in self._sources if ends_in(each.key.name, name) or may_be_same(name, each.key.name)
            ]
        return found[0] if len(found) == 1 else None

    def _quoted(self, name: str) -> str:
        return self._dialect.text(exp.to_identifier(name, quoted=True))
