"""The values that the analyser computes with: what a column, and a whole query, take from base tables."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from lineage.binding import ColumnName, Star
from lineage.vocabulary import Transformation

_Item = TypeVar("_Item")
# Enough to read how a value came about, and a bound on growth through deep chains of CTEs.
_EXPRESSIONS_KEPT = 3
_CONCEALING = (Transformation.MASKS, Transformation.HASHES, Transformation.AGGREGATES)


def distinct(first: tuple[_Item, ...], second: Iterable[_Item]) -> tuple[_Item, ...]:
    return first if first == second else tuple(dict.fromkeys((*first, *second)))


class Flow(NamedTuple):
    """What has happened to one base column on its way here, over all its routes."""

    steps: tuple[Transformation, ...] = ()
    expressions: tuple[str, ...] = ()
    literals: tuple[str, ...] = ()
    otherwise: str | None = None
    lossy: bool = False
    needs: str = ""
    protection: str = ""
    bypassed: tuple[Transformation, ...] = ()
    """Steps that conceal the value on some of its routes only."""
    only_chooses: bool = False
    """It got here as a CASE's test, which shows none of the value."""

    def then(self, step: Transformation) -> "Flow":
        if step in self.bypassed:
            return self._replace(bypassed=tuple(each for each in self.bypassed if each != step))
        return self if step in self.steps else Flow((*self.steps, step), *self[1:])

    def written_as(self, expression: str) -> "Flow":
        if expression in self.expressions:
            return self
        return Flow(self.steps, (*self.expressions, expression)[-_EXPRESSIONS_KEPT:], *self[2:])

    def merge(self, other: "Flow") -> "Flow":
        if self == other:
            return self
        return Flow(
            distinct(self.steps, other.steps),
            distinct(self.expressions, other.expressions)[-_EXPRESSIONS_KEPT:],
            distinct(self.literals, other.literals),
            other.otherwise if self.otherwise is None else self.otherwise,
            self.lossy or other.lossy,
            self.needs or other.needs,
            self.protection or other.protection,
            self._bypassed_with(other),
            self.only_chooses and other.only_chooses,
        )

    def _bypassed_with(self, other: "Flow") -> tuple[Transformation, ...]:
        concealing = [step for step in _CONCEALING if step in self.steps or step in other.steps]
        if not concealing:
            return ()
        showing = [flow for flow in (self, other) if not flow.only_chooses] or [self, other]
        return tuple(step for step in concealing if any(step not in f.steps or step in f.bypassed for f in showing))


Flows = dict[ColumnName, Flow]


def merge_flows(into: Flows, more: Flows) -> None:
    if not into:
        into.update(more)
        return
    for source, flow in more.items():
        into[source] = into[source].merge(flow) if source in into else flow


class Value(NamedTuple):
    flows: Flows
    tallies: Mapping[str, tuple[str, bool]] = {}
    """Tables whose row count it depends on: the expression, and whether repeated rows are counted."""
    type: str = ""
    members: Mapping[str, "Value"] = {}

    def each(self, change: Callable[[Flow], Flow]) -> "Value":
        return Value({source: change(flow) for source, flow in self.flows.items()}, *self[1:])

    def then(self, step: Transformation) -> "Value":
        return Value({source: flow.then(step) for source, flow in self.flows.items()}, self.tallies)


CONSTANT = Value({})


def combine(values: Iterable[Value]) -> Value:
    flows: Flows = {}
    tallies: dict[str, tuple[str, bool]] = {}
    for value in values:
        merge_flows(flows, value.flows)
        tallies.update(value.tallies)
    return Value(flows, tallies)


class Field(NamedTuple):
    name: str
    value: Value
    carried: tuple[ColumnName, ...] = ()
    """Base columns that reached here unnamed, through stars. The field vanishes with them."""

    @classmethod
    def of_table(cls, table: str, column: str, type_name: str = "") -> "Field":
        return cls(column, Value({(table, column): Flow()}, type=type_name), ((table, column),))


class Read(NamedTuple):
    """What has happened to a base table's rows."""

    steps: tuple[Transformation, ...] = ()
    keeps_grain: bool = True
    matches: str = ""
    """Where it is joined in: whether a row finds `one` of its rows at most, `many`, or an `unknown` number."""


@dataclass
class Relation:
    fields: list[Field] = field(default_factory=list)
    stars: tuple[Star, ...] = ()
    unlisted: tuple[Star, ...] = ()
    """Those stars whose table has columns that nobody listed."""
    wildcard: Value | None = None
    """The value of any further column, for table functions whose columns cannot be listed."""
    rows: Flows = field(default_factory=dict)
    reads: dict[str, Read] = field(default_factory=dict)
    keys: tuple[frozenset[str], ...] = ()
    """Sets of columns that no two rows share. An empty one means a single row."""
    _by_name: dict[str, Field] | None = field(default=None, init=False, repr=False, compare=False)

    def get(self, name: str) -> Field | None:
        if self._by_name is None:
            self._by_name = {each.name: each for each in reversed(self.fields)}
        return self._by_name.get(name)

    def all_called(self, name: str) -> list[Field]:
        """A subquery may repeat a name. The later columns then take it over if the first goes."""
        first = self.get(name)
        is_unique = len(self._by_name or ()) == len(self.fields)
        return [] if first is None else [first] if is_unique else [each for each in self.fields if each.name == name]

    @property
    def grain(self) -> tuple[str, ...]:
        key = min(self.keys, key=len, default=frozenset())
        return tuple(dict.fromkeys(each.name for each in self.fields if each.name in key))

    def absorb(self, other: "Relation") -> None:
        """Make this relation's rows depend on whatever the other's do."""
        merge_flows(self.rows, other.rows)
        self.read(other.reads)

    def read(self, reads: dict[str, Read]) -> None:
        for table, read in reads.items():
            known = self.reads.setdefault(table, read)
            if known != read:
                steps, keeps_grain = distinct(known.steps, read.steps), known.keeps_grain or read.keeps_grain
                self.reads[table] = Read(steps, keeps_grain, known.matches or read.matches)

    def mark_reads(self, step: Transformation, collapses: bool = False) -> None:
        self.reads = {
            table: read
            if step in read.steps and not (collapses and read.keeps_grain)
            else Read(distinct(read.steps, (step,)), read.keeps_grain and not collapses, read.matches)
            for table, read in self.reads.items()
        }

    def decide_rows(self, value: Value, step: Transformation, expression: str) -> None:
        merge_flows(self.rows, value.then(step).each(lambda flow: flow.written_as(expression)).flows)
