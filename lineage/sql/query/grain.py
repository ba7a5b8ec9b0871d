"""Which columns tell a query's rows apart, and so whether a join can multiply them."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from sqlglot import exp

from lineage.binding import Star
from lineage.sql.query.scope import Scope, Source

Place = Hashable
"""A column of one table in FROM, as (the table's position, the name); or any other expression, as itself."""
Key = frozenset[Place]
_MAX_KEYS = 4
ONE, MANY, UNKNOWN = "one", "many", "unknown"


@dataclass
class Grain:
    scope: Scope
    keys: list[Key] = field(default_factory=list)
    _equal: list[tuple[Place, Place]] = field(default_factory=list)

    def place(self, node: exp.Expr) -> Place:
        node = node.unnest()
        if not isinstance(node, exp.Column):
            return node
        identifier, sources = self.scope.ledger.dialect.identifier, self.scope.sources
        name, table = identifier(node), node.args.get("table")
        qualifier = (identifier(table),) if table else ()
        for position, source in enumerate(sources):
            if source.answers_to(qualifier) if qualifier else len(sources) == 1 or source.relation.get(name):
                return position, name
        return node

    def join(self, right: Source, join: exp.Join | None, conditions: Iterable[exp.Expr], shared: Iterable[str]) -> str:
        """Call it once the table is in scope. Returns how many of its rows one row on the left can find."""
        position = len(self.scope.sources) - 1
        right_keys = [frozenset((position, name) for name in key) for key in right.relation.keys]
        if join is None:
            self.keys = list(right_keys)
            return ""
        if not right_keys:
            self.keys = []
            return UNKNOWN
        pairs = list(self._equalities(conditions))
        pairs += [(self.place(exp.column(name, quoted=True)), (position, name)) for name in shared]

        def is_right(place: Place) -> bool:
            if isinstance(place, exp.Expr):
                return any(
                    is_right(each) for each in map(self.place, place.find_all(exp.Column)) if isinstance(each, tuple)
                )
            return isinstance(place, tuple) and place[0] == position

        across = [pair if is_right(pair[1]) else pair[::-1] for pair in pairs if is_right(pair[0]) != is_right(pair[1])]
        to_one = any(key <= {right_side for _, right_side in across} for key in right_keys)
        from_one = any(key <= {left_side for left_side, _ in across} for key in self.keys)
        # Rows without a partner are NULL on the other side, so that side's key no longer tells them apart.
        keys = self.keys if to_one and join.side not in ("RIGHT", "FULL") else []
        keys = [*keys, *(right_keys if from_one and join.side not in ("LEFT", "FULL") else [])]
        self.keys = (keys or [left | own for left in self.keys for own in right_keys])[:_MAX_KEYS]
        self._equal += [] if join.side else across
        return ONE if to_one else MANY

    def filter(self, condition: exp.Expr, projections: list[exp.Expr]) -> bool:
        """A column held to one value leaves every key. Returns whether a window keeps one row of each partition."""
        deduplicates = False
        for part in condition.flatten() if isinstance(condition, exp.And) else (condition,):
            if not isinstance(part, exp.EQ | exp.LTE) or not isinstance(part.expression, exp.Literal):
                continue
            tested, is_first = part.this.unnest(), part.expression.name == "1"
            if isinstance(tested, exp.Column) and not tested.table:
                aliased = (
                    each.this for each in projections if isinstance(each, exp.Alias) and each.alias == tested.name
                )
                tested = next((each for each in aliased if isinstance(each, exp.Window)), tested)
            if is_first and (partition := self._numbered_within(tested)) is not None:
                self.keys.insert(0, partition)
                deduplicates = True
            elif self.keys and (isinstance(part, exp.EQ) or (is_first and self._is_row_number(tested))):
                place = self.place(tested)
                deduplicates |= is_first and self._is_row_number(tested)
                self.keys = sorted((key - {place} for key in self.keys), key=len)
        return deduplicates

    def named(self, outputs: list[tuple[str, Place]], unlisted: Iterable[Star]) -> tuple[frozenset[str], ...]:
        """The keys in terms of the output columns, each given with its expression or its place."""
        windows = [node for _, node in outputs if isinstance(node, exp.Window)]
        numbered = [key | {node} for node in windows if (key := self._numbered_within(node)) is not None]
        if not (keys := [*self.keys, *numbered]):
            return ()
        names = {self.place(node) if isinstance(node, exp.Expr) else node: name for name, node in reversed(outputs)}
        for star in unlisted if len(self.scope.sources) == 1 else ():
            taken = (
                place for key in keys for place in key if isinstance(place, tuple) and place[1] not in star.excluded
            )
            names = {place: place[1] for place in taken} | names
        for first, second in self._equal:
            if name := names.get(first) or names.get(second):
                names.setdefault(first, name)
                names.setdefault(second, name)
        kept = (frozenset(names[place] for place in key) for key in keys if key <= names.keys())
        return tuple(dict.fromkeys(kept))[:_MAX_KEYS]

    def _numbered_within(self, node: exp.Expr) -> Key | None:
        if not (isinstance(node, exp.Window) and isinstance(node.this, exp.RowNumber)) or node.alias:
            return None
        return frozenset(map(self.place, node.args.get("partition_by") or ()))

    def _is_row_number(self, node: exp.Expr) -> bool:
        place = self.place(node)
        found = self.scope.sources[place[0]].relation.get(place[1]) if isinstance(place, tuple) else None
        return found is not None and any(text.startswith("ROW_NUMBER(") for text, _ in found.value.tallies.values())

    def _equalities(self, conditions: Iterable[exp.Expr]) -> Iterator[tuple[Place, Place]]:
        for condition in conditions:
            condition = condition.unnest()
            for part in condition.flatten() if isinstance(condition, exp.And) else (condition,):
                if isinstance(part, exp.EQ):
                    yield self.place(part.this), self.place(part.expression)
