"""Digests of what a query means: one for its rows, and one for each column.

Names of CTEs and aliases, layout, comments, and wrappers that only pass rows on leave them as they are.
"""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple

from sqlglot import exp

from lineage.sql.dialects import Dialect
from lineage.vocabulary import Term

_ORDER_MATTERS = ("limit", "offset")
_NOT_CLAUSES = ("expressions", "from_", "joins", "laterals", "with_", "hint", "options", "order", "distinct", "kind")
_AFTER_GROUPING = ("having", "qualify", *_ORDER_MATTERS)
_MAKES_ROWS = (exp.Explode, exp.Unnest, exp.GenerateSeries, exp.Inline)
_NAMES_THAT_MAKE_ROWS = re.compile(
    r"jsonb?_(array_elements|each|object_keys|path_query|to_recordset|populate_recordset)(_text)?"
    r"|(regexp_split|string)_to_table|regexp_matches|generate_subscripts|stack|inline_outer|arrayjoin|skeys|svals"
)
_HEEDS_ORDER = (exp.ArrayAgg, exp.GroupConcat, exp.List, exp.First, exp.Last, exp.AnyValue, exp.Window)
_SYMMETRIC = (exp.EQ, exp.NEQ, exp.NullSafeEQ)
_ITS_NAME: tuple[str, ...] = ("this", "db", "catalog", "alias")


class Facet(Term):
    FILTER = "filter"
    JOIN = "join"
    GRAIN = "grain"
    SOURCE = "source"


class Value(NamedTuple):
    digest: str
    uncast: str = ""
    """Without its last cast, if that is the last thing done to it."""
    codes: tuple[str, ...] = ()
    """What it can be, if it is a CASE that gives only literals."""
    cast_to: str = ""


@dataclass(frozen=True)
class Relation:
    rows: str
    outputs: Sequence[tuple[str, Value]] = ()
    rest: str = ""
    """Stands for the columns that are not listed."""
    facets: frozenset[tuple[Facet, str]] = frozenset()
    order: str = ""
    """Matters only to a reader that cuts the rows or collects them."""

    def get(self, name: str) -> Value | None:
        found = next((value for each, value in self.outputs if each == name), None)
        return found or (Value(digest("column", self.rest, name)) if self.rest else None)

    @property
    def values(self) -> list[str]:
        return [self.rest, *(value.digest for _, value in self.outputs)]

    def named(self, names: Sequence[str]) -> "Relation":
        outputs = [(new, value) for new, (_, value) in zip(names, self.outputs, strict=False)]
        more = [(name, Value(digest("column", self.rest, at))) for at, name in enumerate(names)][len(outputs) :]
        return replace(self, outputs=[*outputs, *more, *self.outputs[len(names) :]]) if names else self


@dataclass
class _Scope:
    outer: "_Scope | None" = None
    ctes: dict[str, Relation] = field(default_factory=dict)
    sources: dict[str, Relation] = field(default_factory=dict)
    aliases: dict[str, Value] = field(default_factory=dict)
    facets: set[tuple[Facet, str]] = field(default_factory=set)
    rows: str = ""
    adds_nulls: bool = False

    def chain(self) -> Iterator["_Scope"]:
        yield self
        yield from self.outer.chain() if self.outer else ()


def digest(*parts: Any) -> str:
    return hashlib.blake2b(repr(parts).encode(errors="replace"), digest_size=12).hexdigest()


@dataclass(frozen=True)
class Reader:
    dialect: Dialect
    table: Callable[[exp.Table], str]
    """The name that a table has in the catalog."""
    is_exact: bool
    """Whether an aggregate's digest includes its rows. It must to prove two equal, and must not to say what differs."""
    former_names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For a table whose columns the same change renames: what each was called."""

    def query(self, node: exp.Expr, outer: _Scope | None = None, keeps_order: bool = False) -> Relation:
        scope = _Scope(outer)
        for cte in getattr(node, "ctes", ()):
            scope.ctes[cte.alias] = self._cte(cte, scope, node.args["with_"].recursive)
        if isinstance(node, exp.Select):
            return self._select(node, scope, keeps_order)
        if isinstance(node, exp.SetOperation):
            relation = self._set_operation(node, scope)
        elif isinstance(node, exp.Subquery | exp.Paren):
            relation = self._source(node.this, scope, keeps_order)
        else:
            return self._opaque(node, scope)
        scope.sources, scope.aliases = {"": relation}, dict(relation.outputs)
        ending = self._ending(node, scope, keeps_order)
        return (
            replace(relation, rows=digest(relation.rows, ending), facets=relation.facets | scope.facets)
            if ending
            else relation
        )

    def _cte(self, cte: exp.CTE, scope: _Scope, says_recursive: bool) -> Relation:
        names_itself = any(each.name == cte.alias and not each.db for each in cte.this.find_all(exp.Table))
        if not (
            names_itself and (says_recursive or not self.dialect.recursion_needs_keyword) and cte.this.key == "union"
        ):
            return self.query(cte.this, scope).named(cte.alias_column_names)
        scope.ctes[cte.alias] = Relation("itself", rest="itself").named(
            cte.alias_column_names or cte.this.named_selects
        )
        found = self.query(cte.this, scope)
        # Whatever goes round a recursion may depend on every column.
        return replace(found, rows=digest(found.rows, found.values)).named(cte.alias_column_names)

    def _set_operation(self, node: exp.SetOperation, scope: _Scope) -> Relation:
        left, right = self.query(node.this, scope), self.query(node.expression, scope)
        how = node.key, *(bool(node.args.get(name)) for name in ("distinct", "by_name"))
        lines_up = len(left.outputs) == len(right.outputs) and not (left.rest or right.rest or how[2])
        names = [[name for name, _ in side.outputs] for side in (left, right)] if how[2] else ()
        compared = (left.values, right.values, names) if how[1] or node.key != "union" or not lines_up else ()
        others = [value for _, value in right.outputs] if lines_up else [Value("")] * len(left.outputs)
        outputs = [
            (name, Value(digest("branches", own.digest, other.digest)))
            for (name, own), other in zip(left.outputs, others, strict=True)
        ]
        facets = left.facets | right.facets | {(Facet.GRAIN, digest(how, _branches(node)))}
        rest = digest(left.rest, right.rest) if left.rest else ""
        return Relation(digest(how, left.rows, right.rows, compared), outputs, rest, facets)

    def _select(self, node: exp.Select, scope: _Scope, keeps_order: bool) -> Relation:
        inputs = self._from(node, scope)
        group = node.args.get("group")
        scope.adds_nulls |= bool(
            group and (group.find(exp.Rollup, exp.Cube, exp.GroupingSets) or group.args.get("rollup"))
        )
        given = {name: clause for name, clause in node.args.items() if clause and name not in _NOT_CLAUSES}
        before = [self._clause(name, given[name], scope) for name in sorted(given) if name not in _AFTER_GROUPING]
        scope.rows = digest(inputs, before)
        outputs, rest = self._outputs(node, scope)
        scope.aliases = dict(outputs)
        after = [self._clause(name, given[name], scope) for name in ("having", "qualify") if name in given]
        plain = [each for item in node.expressions for each in item.walk(prune=_is_own_scope)]
        aggregates = any(isinstance(each, exp.AggFunc) and not _is_windowed(each) for each in plain)
        after += [self.value(each, scope).digest for each in plain if _makes_rows(each)]
        is_by_all = bool(group and group.args.get("all"))
        if (distinct := node.args.get("distinct")) or is_by_all:
            on = distinct and distinct.args.get("on")
            after.append(self.value(on, scope).digest if on else digest(rest, sorted(v.digest for _, v in outputs)))
            keeps_order |= bool(on)
        after += ["one row"] if aggregates and not group else []
        scope.facets |= {(Facet.GRAIN, each) for each in after[len(given.keys() & {"having", "qualify"}) :]}
        after += self._ending(node, scope, keeps_order)
        after += [digest([name for name, _ in outputs])] if node.args.get("kind") or node.args.get("for_") else []
        order, own_order = "".join(each.order for each in scope.sources.values()), node.args.get("order")
        cuts = not own_order and (keeps_order or given.keys() & _ORDER_MATTERS)
        after += [order] if order and (cuts or any(isinstance(each, _HEEDS_ORDER) for each in plain)) else []
        order = self.value(own_order, replace(scope, outer=scope, sources={})).digest if own_order else order
        rows = inputs[0] if len(inputs) == 1 and not (before or after) else digest(inputs, before, after)
        facets = frozenset(scope.facets).union(*(each.facets for each in scope.sources.values()))
        return Relation(rows, outputs, rest, facets, order)

    def _from(self, node: exp.Select, scope: _Scope) -> list[str]:
        first = [node.args["from_"]] if node.args.get("from_") else []
        inputs: list[str] = []
        for part in (*first, *(node.args.get("joins") or ()), *(node.args.get("laterals") or ())):
            source = part if isinstance(part, exp.Lateral) else part.this
            relation = self._source(source, scope)
            pivots = source.args.get("pivots")
            alias = (pivots and pivots[-1].alias) or source.alias_or_name
            scope.sources[alias if alias not in scope.sources else f"{alias} {len(inputs)}"] = relation
            if not inputs:
                inputs.append(relation.rows)
                continue
            side, kind = part.text("side").upper(), part.text("kind").upper()
            scope.adds_nulls |= side in ("RIGHT", "FULL")
            how = side, "" if kind in ("INNER", "OUTER") else kind
            inputs.append(
                digest(
                    how, relation.rows, terms := self._arguments(part, scope, ("this", "side", "kind", "alias", "hint"))
                )
            )
            scope.facets.add((Facet.JOIN, digest(how, terms)))
        return inputs

    def _source(self, node: exp.Expr, scope: _Scope, keeps_order: bool = False) -> Relation:
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            cte = None if node.db else next((s.ctes[node.name] for s in scope.chain() if node.name in s.ctes), None)
            name = "" if cte else self.table(node)
            relation = cte or Relation(digest(name), rest=name, facets=frozenset({(Facet.SOURCE, name)}))
            if former := self.former_names.get(name):
                renamed = [(now, Value(digest("column", name, was))) for now, was in former.items()]
                relation = replace(relation, outputs=renamed)
            skips_rows = any(each.name.upper() == "READPAST" for each in node.find_all(exp.Var))
            known = _ITS_NAME if skips_rows else (*_ITS_NAME, "hints")
        elif isinstance(node, exp.Query | exp.Paren):
            relation = self.query(node, scope, keeps_order)
            known = tuple(
                name for name in node.args if name not in ("pivots", "sample", "joins") or isinstance(node, exp.Select)
            )
        else:
            relation, known = self._opaque(node, scope), tuple(node.args)
        if not isinstance(node, exp.Select | exp.SetOperation):
            relation = relation.named(node.alias_column_names) if not node.args.get("pivots") else relation
        inner = _Scope(scope, sources={node.alias_or_name: relation})
        if more := self._arguments(node, inner, known):
            # A pivot, a sample or a time of travel: all of its result may depend on all of its input.
            whole = digest(relation.rows, relation.outputs, relation.rest, more)
            return Relation(whole, rest=whole, facets=relation.facets | inner.facets | {(Facet.GRAIN, digest(more))})
        return relation

    def _opaque(self, node: exp.Expr, scope: _Scope) -> Relation:
        # Its columns are told apart only by their names.
        names = [inner.named_selects] if (inner := node.find(exp.Query)) else []
        whole = digest(node.key, self._arguments(node, scope, ("alias", "with_")), *names)
        return Relation(whole, rest=whole, facets=frozenset({(Facet.SOURCE, whole)}))

    def _outputs(self, node: exp.Select, scope: _Scope) -> tuple[list[tuple[str, Value]], str]:
        outputs, stars = [], []
        for item in node.expressions:
            if not item.is_star or isinstance(item, exp.Query):
                outputs.append((item.alias_or_name, self.value(item, scope)))
                scope.aliases.setdefault(*outputs[-1])
                continue
            if isinstance(item, exp.Dot):
                # The fields of a struct, and no table's columns.
                stars.append(self._generic(item, scope))
                continue
            star, table = item.find(exp.Star) or item, item.text("table")
            taken = [(at, each) for at, (name, each) in enumerate(scope.sources.items()) if table in ("", name)]
            outputs += [(name, self._taken(at, value, scope)) for at, each in taken for name, value in each.outputs]
            edits = self._arguments(star, scope)
            stars += [
                each.rest if not (at or edits) else digest(at, each.rest, edits)
                for at, each in taken
                if each.rest or edits
            ]
            stars += [] if taken else [self._generic(item, scope)]
        return outputs, stars[0] if len(stars) == 1 else digest(stars) if stars else ""

    def _ending(self, node: exp.Expr, scope: _Scope, keeps_order: bool) -> list[str]:
        cuts = [name for name in _ORDER_MATTERS if node.args.get(name)]
        names = [*cuts, *(["order"] if node.args.get("order") and (cuts or keeps_order) else [])]
        return [self._clause(name, node.args[name], replace(scope, outer=scope, sources={})) for name in names]

    def _clause(self, name: str, clause: Any, scope: _Scope) -> str:
        if name == "group":
            keys = [self.value(each, scope).digest for each in clause.expressions]
            keys = keys if clause.args.get("rollup") else sorted(set(keys))
            said = digest(name, keys, self._arguments(clause, scope, ("expressions",)))
        else:
            said = digest(name, self._argument(clause, scope))
        scope.facets.add((Facet.GRAIN if name == "group" else Facet.FILTER, said))
        return said

    def value(self, node: exp.Expr, scope: _Scope) -> Value:
        if isinstance(node, exp.Alias | exp.Paren):
            return self.value(node.this, scope)
        if isinstance(node, exp.Column | exp.TableColumn):
            return self._column(node, scope)
        if isinstance(node, exp.Query):
            found = self.query(node, scope, keeps_order=True)
            is_test = isinstance(node.parent, exp.Exists)
            return Value(digest("subquery", found.rows, () if is_test else found.values))
        if isinstance(node, exp.Table):
            return Value(self._source(node, scope).rows)
        if isinstance(node, exp.And | exp.Or | exp.EQ | exp.NEQ | exp.NullSafeEQ):
            parts = (node.this, node.expression) if isinstance(node, _SYMMETRIC) else _terms(node, type(node))
            return Value(digest(node.key, sorted(self.value(each, scope).digest for each in parts)))
        if isinstance(node, exp.Cast):
            inner = self.value(node.this, scope)
            said = digest(node.key, inner.digest, self._arguments(node, scope, ("this",)))
            is_plain = type(node) is exp.Cast and not node.args.get("format")
            return Value(said, inner.digest if is_plain else "", inner.codes, self.dialect.text(node.to))
        return Value(self._generic(node, scope), codes=_codes(node))

    def _generic(self, node: exp.Expr, scope: _Scope) -> str:
        if isinstance(node, exp.Identifier):
            return self.dialect.identifier(node)
        if isinstance(node, exp.Anonymous | exp.Var):
            return digest(node.name.lower(), self._arguments(node, scope, ("this",)))
        over_rows = self.is_exact and isinstance(node, exp.AggFunc | exp.Window)
        return digest(node.key, self._arguments(node, scope), scope.rows if over_rows else "")

    def _column(self, node: exp.Expr, scope: _Scope) -> Value:
        name, table = node.name, node.text("table")
        for depth, each in enumerate(scope.chain()):
            if not table and not each.sources and name in each.aliases:
                return each.aliases[name]
            for at, (alias, relation) in enumerate(each.sources.items()):
                if (node.is_star and alias == table) or (not table and alias == name and not relation.get(name)):
                    return Value(digest("row", at, relation.outputs, relation.rest))
            found = [
                self._taken(at, value, each)
                for at, (alias, relation) in enumerate(each.sources.items())
                if table in ("", alias) and (value := relation.get(name))
            ]
            found += (
                [each.aliases[name]] if not table and name in each.aliases and each.aliases[name] not in found else []
            )
            if found:
                value = found[0] if len(found) == 1 else Value(digest("any of", found))
                return Value(digest("outer", _levels(scope, each), value.digest)) if depth and scope.sources else value
        # A field of a struct, a lambda's variable, or a name that nothing has.
        head = table and self._column(exp.column(node.args["table"], node.args.get("db")), scope).digest
        return Value(digest("name", head, name))

    def _taken(self, position: int, value: Value, scope: _Scope) -> Value:
        """The same column is another on the far side of a join."""
        if not position and not (self.is_exact and scope.adds_nulls):
            return value
        uncast = value.uncast and digest("joined", position, value.uncast)
        return value._replace(digest=digest("joined", position, value.digest), uncast=uncast)

    def _arguments(self, node: exp.Expr, scope: _Scope, without: Sequence[str] = ()) -> list[tuple[str, Any]]:
        given = sorted(
            (name, each) for name, each in node.args.items() if name not in without and each not in (None, False, [])
        )
        return [(name, self._argument(each, scope)) for name, each in given]

    def _argument(self, argument: Any, scope: _Scope) -> Any:
        if isinstance(argument, list):
            return [self._argument(each, scope) for each in argument]
        if isinstance(argument, exp.Alias):
            # Outside a SELECT's list it names a pivot's column, a struct's field or an array's element.
            return argument.alias, self.value(argument, scope).digest
        return self.value(argument, scope).digest if isinstance(argument, exp.Expr) else str(argument)


def _branches(node: exp.Expr) -> int:
    return _branches(node.this) + _branches(node.expression) if isinstance(node, exp.SetOperation) else 1


def _terms(node: exp.Expr, connective: type[exp.Expr]) -> list[exp.Expr]:
    found, left = [], [node]
    while left:
        each = left.pop().unnest()
        if type(each) is connective:
            left += each.this, each.expression
        else:
            found.append(each)
    return found


def _levels(inner: _Scope, outer: _Scope) -> int:
    return sum(bool(each.sources) for each in takewhile(lambda each: each is not outer, inner.chain()))


def _makes_rows(node: exp.Expr) -> bool:
    is_named_so = isinstance(node, exp.Anonymous) and _NAMES_THAT_MAKE_ROWS.fullmatch(node.name.lower())
    return bool(is_named_so) or isinstance(node, _MAKES_ROWS)


def _is_own_scope(node: exp.Expr) -> bool:
    return isinstance(node, exp.Query)


def _is_windowed(node: exp.Expr) -> bool:
    around = node.parent
    while isinstance(around, exp.Filter | exp.IgnoreNulls | exp.RespectNulls | exp.WithinGroup):
        around = around.parent
    return isinstance(around, exp.Window)


def _codes(node: exp.Expr) -> tuple[str, ...]:
    if not isinstance(node, exp.Case):
        return ()
    results = [*(each.args["true"] for each in node.args["ifs"]), *filter(None, [node.args.get("default")])]
    given = [each for each in results if not isinstance(each, exp.Null)]
    return tuple(dict.fromkeys(each.name for each in given)) if all(each.is_string for each in given) else ()
