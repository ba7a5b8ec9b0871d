"""Reads a query into its canonical form: one digest for its rows, and one for each column.

Layout, comments, the names of CTEs and aliases, and where a join or filter is written leave the digests as they are.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from sqlglot import exp

from impact.diff.expression_hash import (
    TRUE,
    Value,
    column,
    digest,
)
from impact.diff.expression_reader import ExpressionReader, Scope, aggregates, depends_on_rows, makes_rows
from impact.diff.relations import ClauseKind, Relation
from lineage.sql import types

_CUTS = ("limit", "offset")
_KNOWN_CLAUSES = (
    *("expressions", "from_", "joins", "laterals", "with_", "hint", "options", "where", "group", "having", "qualify"),
    *("distinct", "order", *_CUTS),
)
_ITS_NAME: tuple[str, ...] = ("this", "db", "catalog", "alias")


@dataclass(frozen=True)
class QueryReader(ExpressionReader):
    table: Callable[[exp.Table], Relation]

    def query(self, node: exp.Expr, outer: Scope | None = None, keeps_order: bool = False) -> Relation:
        scope = Scope(outer)
        for cte in getattr(node, "ctes", ()):
            scope.ctes[cte.alias] = self._cte(cte, scope, node.args["with_"].recursive)
        if isinstance(node, exp.Select):
            relation = self._select(node, scope)
        elif isinstance(node, exp.SetOperation):
            relation = self._set_operation(node, scope)
        elif isinstance(node, exp.Subquery | exp.Paren):
            relation = self._source(node.this, scope, keeps_order)
        else:
            return self._opaque(node, scope)
        ending = replace(scope, outer=scope, sources={"": replace(relation, rest="")}, aliases={}, is_ending=True)
        scope.sources = scope.sources or {"": relation}
        order = self.value(node.args["order"], ending).digest if node.args.get("order") else relation.order
        cuts = [self._argument(node.args[name], ending) for name in _CUTS if node.args.get(name)]
        if cuts or (order and (keeps_order or _distinct_on(node))):
            relation = relation.closed(cuts, order)
            scope.clauses |= {(ClauseKind.FILTER, digest(cuts, node.args.get("order") and order))}
        return replace(relation, order=order, clauses=relation.clauses | scope.clauses)

    def _cte(self, cte: exp.CTE, scope: Scope, says_recursive: bool) -> Relation:
        names_itself = any(each.name == cte.alias and not each.db for each in cte.this.find_all(exp.Table))
        may_recurse = says_recursive or not self.dialect.recursion_needs_keyword
        if not (names_itself and may_recurse and cte.this.key == "union"):
            return self.query(cte.this, scope).named(cte.alias_column_names)
        scope.ctes[cte.alias] = Relation.opaque("itself").named(cte.alias_column_names or cte.this.named_selects)
        relation = self.query(cte.this, scope)
        # Whatever goes round a recursion may depend on every column.
        return relation.closed(relation.values).named(cte.alias_column_names)

    def _set_operation(self, node: exp.SetOperation, scope: Scope) -> Relation:
        branches = [self.query(each, scope) for each in _branches(node)]
        first, modifiers = branches[0], self._arguments(node, scope, ("this", "expression", *_KNOWN_CLAUSES))
        is_union = node.key == "union" and not modifiers
        # EXCEPT ALL removes only as many copies of a row as the other side has.
        how: list[Any] = [node.key, modifiers, not is_union and node.args.get("distinct")]
        if is_union and all(len(each.outputs) == len(first.outputs) and not each.rest for each in branches):
            branches.sort(key=lambda each: each.rows)
            columns = [[each.outputs[at][1] for each in branches] for at in range(len(first.outputs))]
        else:
            how.append([(each.outputs if node.args.get("by_name") else (), each.values) for each in branches])
            columns = [[value] for _, value in first.outputs]
        rows = digest(how, [each.rows for each in branches])
        values = [column(rows, each) if self.is_exact else column(sorted(each)) for each in columns]
        outputs = [(name, value) for (name, _), value in zip(first.outputs, values, strict=True)]
        scope.clauses |= {clause for each in branches for clause in each.clauses}
        scope.clauses.add((ClauseKind.GRAIN, digest(node.key, node.args.get("distinct"), len(branches))))
        relation = Relation((rows,), outputs=outputs, rest=first.rest and rows, tables=frozenset((rows,)))
        return relation.grouped(values, first.rest) if node.args.get("distinct") else relation

    def _select(self, node: exp.Select, scope: Scope) -> Relation:
        rows = self._from(node, scope)
        scope.aliases = {item.alias: item for item in node.expressions if isinstance(item, exp.Alias)}
        rows = self._filtered(rows, node.args.get("where"), scope)
        if unknown := self._arguments(node, scope, _KNOWN_CLAUSES):
            # CONNECT BY, a sample or FOR XML: it may do anything to the rows, and may use the columns' names.
            rows = replace(rows.closed(unknown, node.named_selects if node.args.get("for_") else ()), keys={})
        ungrouped, own = rows, [*node.expressions, *filter(None, map(node.args.get, ("having", "qualify", "order")))]
        parts = [each for item in own for each in item.walk(prune=lambda each: isinstance(each, exp.Query))]
        if node.args.get("group") or any(map(aggregates, parts)):
            rows = self._grouped(rows, node, scope)
        scope.groups = rows.inputs
        rows = self._filtered(rows, node.args.get("having"), scope)
        scope.rows, scope.order = rows.rows, "".join(sorted(each.order for each in scope.sources.values()))
        outputs, rest = self._outputs(node, scope)
        if rows.inputs != ungrouped.inputs:
            outputs = [(name, ungrouped.representative(value)) for name, value in outputs]
        keys = dict(rows.keys)
        for window in (each for each in parts if isinstance(each, exp.Window) and each.this.key == "rownumber"):
            keys[frozenset(self.value(each, scope) for each in (window, *window.args.get("partition_by", ())))] = ""
        rows = replace(self._filtered(rows, node.args.get("qualify"), scope), keys=keys)
        if unnested := [self.value(each, scope) for each in parts if makes_rows(each)]:
            rows = replace(rows.closed(unnested), keys={})
            scope.clauses.add((ClauseKind.GRAIN, digest(unnested)))
        if on := _distinct_on(node):
            values = [self.value(each, scope) for each in on]
            rows = replace(rows.closed("distinct on", values), keys={frozenset(values): ""})
        elif node.args.get("distinct"):
            values = [value for _, value in outputs]
            outputs, rows = [(name, rows.representative(value)) for name, value in outputs], rows.grouped(values, rest)
        scope.clauses |= {(ClauseKind.GRAIN, digest(sorted(values)))} if node.args.get("distinct") else set()
        return replace(rows, outputs=outputs, rest=rest, order=scope.order)

    def _filtered(self, rows: Relation, clause: exp.Expr | None, scope: Scope) -> Relation:
        condition = self.value(clause.this, scope) if clause else TRUE
        scope.clauses |= {(ClauseKind.FILTER, each.digest) for each in condition.terms("and")}
        return rows.filtered(condition)

    def _grouped(self, rows: Relation, node: exp.Select, scope: Scope) -> Relation:
        group, items = node.args.get("group") or exp.Group(), node.expressions
        written = [items[int(each.name) - 1] if each.is_int else each for each in group.expressions]
        if group.args.get("all") and not written:
            written = [item for item in items if not any(map(depends_on_rows, item.walk()))]
        keys = [self.value(each, scope) for each in written]
        has_sets = group.find(exp.Rollup, exp.Cube, exp.GroupingSets) or any(each.is_star for each in items)
        sets = (
            self._arguments(group, scope) if has_sets or self._arguments(group, scope, ("expressions", "all")) else []
        )
        scope.clauses.add((ClauseKind.GRAIN, digest(sorted(set(keys)), sets)))
        if not (sets or self.is_exact):
            scope.clauses |= {(ClauseKind.UNGROUPED, name) for name in self._ungrouped(items, keys, scope)}
        if sets and self.is_exact:
            # A subtotal's row has NULL in place of some keys.
            scope.sources = {alias: each.tagged("subtotal") for alias, each in scope.sources.items()}
        return rows.grouped(keys, (sets, keys) if sets else None)

    def _ungrouped(self, items: list[exp.Expr], keys: list[Value], scope: Scope) -> Iterator[str]:
        """Yield the names of the selected columns that no key and no aggregate covers."""

        def is_covered(node: exp.Expr) -> bool:
            # A function that Weir does not know may be an aggregate.
            is_closed = isinstance(node, exp.Query | exp.Anonymous | exp.Filter | exp.WithinGroup | exp.Lambda)
            return (
                is_closed or aggregates(node) or (isinstance(node, exp.Condition) and self.value(node, scope) in keys)
            )

        # A table's key fixes its other columns, which some databases accept.
        loose = [each for each in scope.sources.values() if not each.has_declared_keys or each.key_among(keys) is None]
        for node in (each for item in items for each in item.walk(prune=is_covered)):
            is_plain = isinstance(node, exp.Column) and not is_covered(node)
            if is_plain and any(each is scope.sources.get(node.text("table")) for each in loose):
                yield node.name

    def _from(self, node: exp.Select, scope: Scope) -> Relation:
        first = [node.args["from_"]] if node.args.get("from_") else []
        rows = Relation(keys={frozenset(): ""})
        for part in (*first, *(node.args.get("joins") or ()), *(node.args.get("laterals") or ())):
            source = part if isinstance(part, exp.Lateral) else part.this
            relation, pivots = self._source(source, scope), source.args.get("pivots")
            alias = (pivots and pivots[-1].alias) or source.alias_or_name
            alias = alias if alias not in scope.sources else f"{alias} {len(scope.sources)}"
            scope.clauses |= relation.clauses
            if scope.sources:
                rows = self._joined(rows, relation, alias, part, scope)
            else:
                rows, scope.sources[alias] = replace(relation, outputs=(), clauses=frozenset()), relation
        return rows

    def _joined(self, left: Relation, right: Relation, alias: str, join: exp.Expr, scope: Scope) -> Relation:
        """Return the rows after the join, and add its table to the scope."""
        side, kind = join.text("side").upper(), join.text("kind").upper()
        unusual: list[Any] = [] if kind in ("", "INNER", "OUTER", "CROSS") else [kind]
        pairs = list(_equated_columns(join, alias))
        equated = [(right.get(own.name), self.value(other, scope)) for own, other in pairs]
        matched = [(own, other) for own, other in equated if own and not self._converts(own, other)]
        key = left.key_among(each for _, each in matched) if side == "RIGHT" else right.key_among(dict(matched))
        right = scope.sources[alias] = right.apart_from(left)
        unusual += self._arguments(join, scope, ("this", "side", "kind", "alias", "hint", "on"))
        # NATURAL, and a USING that could not be spelt out, go by the columns' names.
        unusual += [each.outputs for each in scope.sources.values() if join.text("method") or join.args.get("using")]
        on = self.value(join.args["on"], scope) if join.args.get("on") else TRUE
        scope.clauses.add((ClauseKind.JOIN, digest(side, unusual, on)))
        keys = left.keys if key is not None and side in ("", "LEFT") and not unusual else {}
        if not (side or unusual):
            rows = left.times(right).filtered(on)
        else:
            # An outer join gives each row of one side its matches, or else a row of NULLs.
            kept, optional = (right, left) if side == "RIGHT" else (left, right)
            is_plain = side != "FULL" and not unusual
            matches = digest(optional.filtered(on).rows, () if is_plain else (side, unusual, kept.rows, optional.rows))
            is_lookup = is_plain and key is not None
            while matches in kept.tables and not is_lookup:
                matches = digest(matches)
            rows = kept if is_lookup else kept.times(Relation((matches,), tables=frozenset((matches,))))
            scope.clauses |= {(ClauseKind.LOOKUP, key)} if is_lookup and key else set()
            for name in scope.sources if self.is_exact else ():
                if side == "FULL" or (name == alias) != (side == "RIGHT"):
                    scope.sources[name] = scope.sources[name].tagged(matches)
        if side in ("", "LEFT") and not unusual:
            scope.join_keys |= {(self.value(other, scope), self.value(own, scope)) for own, other in pairs}
        return replace(rows, keys=keys)

    def _converts(self, first: Value, second: Value) -> bool:
        """Return whether comparing them converts one, so that the unique codes '1' and '01' would both match 1."""
        return len({types.family(each.type, self.dialect.name) for each in (first, second) if each.type}) > 1

    def _source(self, node: exp.Expr, scope: Scope, keeps_order: bool = False) -> Relation:
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            cte = None if node.db else next((s.ctes[node.name] for s in scope.chain() if node.name in s.ctes), None)
            relation = cte or self.table(node)
            skips_rows = any(each.name.upper() == "READPAST" for each in node.find_all(exp.Var))
            known = _ITS_NAME if skips_rows else (*_ITS_NAME, "hints")
        elif isinstance(node, exp.Query | exp.Paren):
            relation = self.query(node, scope, keeps_order)
            known = tuple(
                name for name in node.args if name not in ("pivots", "sample", "joins") or isinstance(node, exp.Select)
            )
        else:
            relation, known = self._opaque(node, scope), tuple(node.args)
        if not isinstance(node, exp.Select | exp.SetOperation) and not node.args.get("pivots"):
            relation = relation.named(node.alias_column_names)
        if more := self._arguments(node, Scope(scope, sources={node.alias_or_name: relation}), known):
            # A pivot, a sample or a time of travel: all of its result may depend on all of its input.
            whole = digest(relation.rows, relation.outputs, relation.rest, more)
            return Relation.opaque(whole, {*relation.clauses, (ClauseKind.GRAIN, digest(more))})
        return relation

    def _opaque(self, node: exp.Expr, scope: Scope) -> Relation:
        # Its columns are told apart only by their names.
        names = [inner.named_selects] if (inner := node.find(exp.Query)) else []
        return Relation.opaque(digest(node.key, self._arguments(node, scope, ("alias", "with_")), *names))

    def _outputs(self, node: exp.Select, scope: Scope) -> tuple[list[tuple[str, Value]], str]:
        """Return the named columns, and a digest of what `*` takes from tables whose columns are unknown."""
        outputs, stars = [], []
        for item in node.expressions:
            if not item.is_star or isinstance(item, exp.Query):
                outputs.append((item.alias_or_name, self.value(item, scope)))
                continue
            star, table = item.find(exp.Star) or item, item.text("table")
            # After a dot that follows no table, it takes the fields of a struct.
            taken = [each for name, each in scope.sources.items() if table in ("", name) and item.key != "dot"]
            outputs += [output for each in taken for output in each.outputs]
            edits = self._arguments(star, scope)
            stars += [digest(each.rest, edits) if edits else each.rest for each in taken if each.rest or edits]
            stars += [] if taken else [self._function(item, scope).digest]
        return outputs, stars[0] if len(stars) == 1 else digest(stars) if stars else ""


def _branches(node: exp.SetOperation) -> list[exp.Expr]:
    """Return its sides, with those of a plain UNION of the same kind on its left."""
    left = node.this
    said = [{name for name, argument in each.args.items() if argument} - {"with_"} for each in (node, left)]
    is_chain = left.key == node.key == "union" and said[0] == said[1] <= {"this", "expression", "distinct"}
    return [*(_branches(left) if is_chain and not left.ctes else [left]), node.expression]


def _equated_columns(join: exp.Expr, alias: str) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """Yield each column of the joined table that its ON requires to equal a value of the other tables."""
    on = join.args["on"].unnest() if join.args.get("on") else None
    for term in on.flatten() if isinstance(on, exp.And) else [on]:
        sides = [term.this.unnest(), term.expression.unnest()] if isinstance(term, exp.EQ) else []
        for own, other in zip(sides, sides[::-1], strict=True):
            is_of_others = all(each.table not in ("", alias) for each in other.find_all(exp.Column))
            if (
                isinstance(own, exp.Column)
                and own.table == alias
                and is_of_others
                and not other.find(exp.Any, exp.Rand)
            ):
                yield own, other


def _distinct_on(node: exp.Expr) -> list[exp.Expr]:
    distinct = node.args.get("distinct")
    on = distinct.args.get("on") if isinstance(distinct, exp.Distinct) else None
    return list(on.expressions if isinstance(on, exp.Tuple) else [on]) if on else []
