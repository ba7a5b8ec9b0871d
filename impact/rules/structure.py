"""Columns dropped, renamed and added: decided from a statement's binding facts, as its database would."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from impact.rules.seeds import dialect_of
from impact.rules.signals import Signal, Technical, What
from impact.rules.travel import fed, is_uncertain
from lineage.batch import Asset, Edge
from lineage.binding import Binding, ColumnName, Name, Star, Width
from lineage.sql import types
from lineage.vocabulary import Role, Transformation


@dataclass
class Statement:
    """One process, with its edges from the sources whose columns come or go."""

    target: Asset
    binding: Binding | None
    edges: list[Edge]
    gone: dict[ColumnName, Signal] = field(default_factory=dict)
    added: dict[ColumnName, Signal] = field(default_factory=dict)
    """Includes the new names of renamed columns."""

    def arrive(self, table: str, signal: Signal) -> None:
        assert signal.column
        (self.gone if signal.what == What.GONE else self.added)[table, signal.column] = signal
        if signal.what == What.GONE and signal.detail:
            self.added[table, signal.detail] = signal

    def outcome(self) -> list[Signal]:
        binding = self.binding or self._implied_binding()
        breaks = [
            *self._unbound_names(binding),
            *self._mismatched_widths(binding),
            *self._placed_by_name(binding, What.BROKEN),
        ]
        passed = list(self._through_stars(binding))
        breaks += self._refused_outputs(passed, binding)
        # What breaks is assumed to get repaired, so it passes no missing column on.
        passed = [] if breaks else passed
        return [
            *breaks,
            *self._renumbered(passed),
            *self._placed_by_name(binding, What.VALUES),
            *self._altered(binding, passed, bool(breaks)),
        ]

    def _implied_binding(self) -> Binding:
        """Evidence other than SQL names exactly the columns that its edges start from."""
        columns = (
            (edge.source.name, edge.source_column)
            for edge in self.edges
            if edge.source_column and not is_uncertain(edge)
        )
        return Binding(names=tuple(Name(column[1], (column,)) for column in columns))

    def _edges_from(self, column: ColumnName) -> list[Edge]:
        return [edge for edge in self.edges if (edge.source.name, edge.source_column) == column]

    def _edge(self, table: str, column: str | None = None) -> Edge:
        """The edge that best shows how the statement depends on a column, or else on its table."""
        reads = [edge for edge in self.edges if edge.source.name == table and edge.role == Role.READS]
        return ((self._edges_from((table, column)) if column else []) or reads)[0]

    def _unbound_names(self, binding: Binding) -> Iterator[Signal]:
        for name in binding.names:
            if name.providers and not name.survives and all(each in self.gone for each in name.providers):
                left = sum(each not in self.gone for each in name.contenders)
                if left == 1 or self.gone[name.providers[0]].detail in name.spared_by:
                    continue
                edges = self._edges_from(name.providers[0])
                join = next(
                    (e for e in edges if e.role == Role.ROWS and Transformation.JOINS in e.transformations), None
                )
                signal = self.gone[name.providers[0]]
                technical = Technical.BROKEN_JOIN if join else Technical.MISSING_FIELD
                edge = join or self._edge(*name.providers[0])
                yield signal.over(edge, What.BROKEN, edge.target_column, technical).saying(
                    "it joins on" if join else "it uses"
                )
            elif not (name.providers and name.providers[0] in self.gone):
                for table in name.rivals:
                    if added := self.added.get((table, name.name)):
                        how = f"the name {name.name} becomes ambiguous, as it also reads"
                        yield added.over(self._edge(table), What.BROKEN, None, Technical.COMPILATION_FAILURE).saying(
                            how
                        )

    def _resized(self, stars: tuple[Star, ...]) -> list[tuple[str, Signal, int]]:
        """Each column that the stars together lose or gain."""
        moves = []
        for step, columns in ((-1, self.gone), (1, self.added)):
            taken = [
                (star, column, signal)
                for star in stars
                for (table, column), signal in columns.items()
                if star.takes(table, column)
            ]
            merging: Counter[str] = Counter()
            for star, column, signal in taken:
                merging[column] += star.merged is not None
                # A merged column comes with its first side, and goes with its second.
                turn = (2 if step < 0 else 0) if column in (star.merged or ()) else 1
                if star.merged is None or merging[column] == turn:
                    moves.append((star.table, signal, step))
        return moves

    def _growth(self, width: Width) -> int:
        return sum(step for *_, step in self._resized(width.left)) - sum(
            step for *_, step in self._resized(width.right)
        )

    def _mismatched_widths(self, binding: Binding) -> Iterator[Signal]:
        for width in binding.widths:
            growth = self._growth(width)
            if growth < -width.spare or (growth > 0 and not width.may_grow):
                table, signal, _ = self._resized(width.left + width.right)[0]
                broken = signal.over(self._edge(table, signal.column), What.BROKEN, None, Technical.COMPILATION_FAILURE)
                yield broken.saying("its column counts no longer match, as its * takes")

    def _placed_by_name(self, binding: Binding, what: What) -> Iterator[Signal]:
        """A new column fills the target's column of that name, and is refused if there is none that is free."""
        free = {column.name for column in self.target.columns} - set(binding.writes)
        for (table, column), signal in self.added.items():
            stars = [star for star in binding.by_name if star.takes(table, column)]
            fits = column in free or all(column in (star.merged or ()) for star in stars)
            if stars and fits == (what == What.VALUES):
                technical = Technical.CHANGED_VALUES if fits else Technical.COMPILATION_FAILURE
                yield signal.over(self._edge(table), what, column, technical).saying(
                    f"it has no place for {column}, which its * takes from"
                )

    def _through_stars(self, binding: Binding) -> Iterator[Signal]:
        """The columns that the target loses and gains. A renamed one is lost under its old name."""
        joint, renamed = {name.name: name.providers for name in binding.joint}, set()
        for (table, column), signal in self.gone.items():
            is_lost = any(star.takes(table, column) for star in binding.stars)
            if column in joint:
                is_lost = joint[column][:1] == ((table, column),) and all(each in self.gone for each in joint[column])
            if is_lost:
                edge = next((e for e in self._edges_from((table, column)) if e.target_column == column), None)
                stays_apart = any(
                    star.takes(table, signal.detail) and signal.detail not in (star.merged or ())
                    for star in binding.stars
                )
                renamed.add(signal.detail)
                yield signal._replace(detail=signal.detail if stays_apart else "").over(
                    edge or self._edge(table), What.GONE, column
                )
        for star in binding.stars:
            for (table, column), signal in self.added.items():
                is_new = column not in (star.merged or ()) and (signal.what == What.ADDED or column not in renamed)
                if star.takes(table, column) and is_new:
                    yield signal._replace(detail="").over(self._edge(table), What.ADDED, column)

    def _renumbered(self, passed: list[Signal]) -> Iterator[Signal]:
        """Where a repeated name is allowed, the later column gets a suffix, and readers may get the newcomer instead."""
        kept = {column.name for column in self.target.columns} - {
            each.column for each in passed if each.what == What.GONE
        }
        for signal in passed:
            name = signal.column if signal.what == What.ADDED else signal.detail
            if name in kept:
                yield signal._replace(what=What.VALUES, column=name, technical=Technical.CHANGED_VALUES, detail="")
                signal = (
                    signal._replace(column=f"{name}_1")
                    if signal.what == What.ADDED
                    else signal._replace(detail=f"{name}_1")
                )
            yield signal

    def _refused_outputs(self, passed: list[Signal], binding: Binding) -> Iterator[Signal]:
        contract = self.target.attributes.get("contract")
        lost = {signal.column for signal in passed if signal.what == What.GONE}
        kept = {column.name for column in self.target.columns} - lost
        merges_names = binding.allows_duplicates or any(star.merged is not None for star in binding.stars)
        for signal in passed:
            new_name = signal.column if signal.what == What.ADDED else signal.detail
            broken = signal._replace(what=What.BROKEN, technical=Technical.COMPILATION_FAILURE)
            if contract:
                how = "its contract fixes its columns, and its * takes"
                yield broken._replace(technical=Technical.CONTRACT_VIOLATION, how=how)
            elif signal.column in lost and signal.column in self.target.attributes.get("key_columns", ()):
                yield broken._replace(technical=Technical.MISSING_FIELD, how="its configuration uses")
            elif new_name in kept and not merges_names:
                yield broken.saying(f"it would have two columns called {new_name}, as its * takes")
            kept.add(new_name or "")

    def _altered(self, binding: Binding, passed: list[Signal], broken: bool) -> Iterator[Signal]:
        lost = {signal.column for signal in passed if signal.what == What.GONE}
        named = {name.providers[0] for name in binding.names if name.providers}
        rebound = {name.providers[0] for name in binding.names if len(name.providers) > 1}
        for column, signal in self.gone.items():
            # A column that is merely renamed, and never named here, still holds the same values.
            if broken or column in named or not signal.detail:
                rebinds = not broken and column in rebound
                for edge in self._edges_from(column):
                    if edge.target_column not in lost and not is_uncertain(edge):
                        note = f"in {self._label}, the name {column[1]} silently comes to mean another column"
                        yield from fed(signal._replace(note=note) if rebinds else signal, edge)
        for name in binding.names:
            for table in name.captors:
                if added := self.added.get((table, name.name)):
                    note = f"in {self._label}, the name {name.name} silently comes to mean the new column"
                    yield added._replace(note=note).over(self._edge(table), What.ROWS, None, Technical.CHANGED_VALUES)
        for table, signal, step in self._resized(binding.absorbed):
            if step > 0 and signal.what == What.ADDED:
                yield signal.over(self._edge(table), What.ROWS, None, Technical.CHANGED_VALUES)
        for sides in binding.matched:
            left, right = (
                {
                    column: (table, signal)
                    for (table, column), signal in self.added.items()
                    if any(star.takes(table, column) for star in side)
                }
                for side in (sides.left, sides.right)
            )
            for table, signal in (left[column] for column in sorted(left.keys() & right.keys())):
                yield signal.over(self._edge(table), What.ROWS, None, Technical.CHANGED_VALUES)
        for width in () if broken else binding.widths:
            # The counts still match, but where different columns went the rest no longer line up.
            left, right = (
                [each for each in self._resized(side) if not each[1].detail] for side in (width.left, width.right)
            )
            if right and {signal.column for _, signal, _ in left} != {signal.column for _, signal, _ in right}:
                table, signal, _ = right[0]
                yield signal.over(self._edge(table), What.ROWS, None, Technical.CHANGED_VALUES)

    @property
    def _label(self) -> str:
        return self.target.label or self.target.key.name


def refused_write(signal: Signal, binding: Binding, table: Asset) -> What | None:
    """What a change to a table does to a statement that fills it."""
    writes_column, own = signal.column in binding.writes, (table.key.name, signal.column)
    match signal.what:
        case What.DATASET_DROPPED | What.DATASET_RENAMED if binding.modifies:
            return What.BROKEN
        case What.GONE if writes_column and not (signal.detail and binding.positional):
            return What.BROKEN
        case What.GONE if binding.modifies and any(
            name.providers == (own,) and not name.survives for name in binding.names
        ):
            return What.BROKEN
        case What.ADDED if binding.fills_every_column:
            return What.BROKEN
        case What.ADDED if binding.modifies and any(
            name.name == signal.column and own[0] in name.rivals for name in binding.names
        ):
            return What.BROKEN
        case What.RETYPED if writes_column:
            return What.BROKEN if types.refuses_to_store(signal.was, signal.detail, dialect_of(table)) else What.VALUES
    return None
