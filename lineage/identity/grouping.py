"""Decides which names are one table, and which may be. The result depends on no order of arrival."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import NamedTuple

from lineage.identity import spelling
from lineage.names import leaf_of
from lineage.vocabulary import DEFAULT_NAMESPACE, AssetKey, Term

Pair = frozenset[AssetKey]
# Past this many tables of one name, they are shards or tenants, and pairing them all would say nothing.
_MOST_NAMESAKES = 40


class Tie(Term):
    """Why two names are one table, the firmest first."""

    STEWARD = "steward"
    SYMLINK = "symlink"
    RENAMED = "renamed"
    SPELLING = "spelling"
    MAPPING = "mapping"
    SHARD = "shard"
    DBT_SOURCE = "dbt_source"
    SHORT_NAME = "short_name"
    FULL_NAME = "full_name"

    @property
    def explanation(self) -> str:
        return {
            self.STEWARD: "merged by a steward",
            self.SYMLINK: "a job reports them as one",
            self.RENAMED: "it was renamed",
            self.SPELLING: "another spelling",
            self.MAPPING: "a namespace mapping",
            self.SHARD: "a query reads them as one",
            self.DBT_SOURCE: "dbt's name for the source",
            self.SHORT_NAME: "the only table that the shorter name can mean",
            self.FULL_NAME: "the only table of this name that jobs report",
        }[self]


@dataclass
class Known:
    """All that sources say of one name."""

    key: AssetKey
    is_live: bool = False
    is_declared: bool = False
    is_built: bool = False
    is_observed: bool = False
    dialect: str = ""
    """Set if SQL names it."""
    links: list[tuple[AssetKey, Tie]] = field(default_factory=list)
    also_spelled: set[tuple[str, str, Tie]] = field(default_factory=set)
    dbt_package: str = ""

    @property
    def parts(self) -> tuple[str, ...]:
        return tuple(spelling.normal_name(*self.key[:2]).lower().split("."))

    @property
    def place(self) -> str:
        return spelling.normal_namespace(self.key.namespace)

    @property
    def rank(self) -> tuple[object, ...]:
        """The name that people know best stands for the others."""
        is_table = spelling.holds_tables(*self.key[:2])
        is_named = (is_table, "/" not in self.key.name, bool(spelling.dialect_in(self.key.namespace)))
        firmness = (self.is_live, self.is_built, self.is_declared, *is_named)
        return (*(not each for each in firmness), -len(self.parts) if is_table else len(self.key.name), self.key)


class Identities(NamedTuple):
    aliases: dict[AssetKey, tuple[AssetKey, Tie]]
    suspects: dict[Pair, bool]
    """True for likely duplicates, and False for merely possible ones."""


class _Groups:
    def __init__(self, apart: Collection[Pair]) -> None:
        self.members: dict[AssetKey, set[AssetKey]] = {}
        self.ties: dict[AssetKey, Tie] = {}
        self.apart = apart

    def of(self, key: AssetKey) -> set[AssetKey]:
        return self.members.get(key) or {key}

    def are_apart(self, first: AssetKey, second: AssetKey) -> bool:
        return any(pair & self.of(first) and pair & self.of(second) for pair in self.apart)

    def join(self, first: AssetKey, second: AssetKey, tie: Tie) -> None:
        if second not in self.of(first) and not self.are_apart(first, second):
            small, large = sorted((self.of(first), self.of(second)), key=len)
            large |= small
            self.members.update(dict.fromkeys((first, second, *small), large))
            self.ties.setdefault(first, tie)
            self.ties.setdefault(second, tie)


def identify(
    known: Iterable[Known], merged: Sequence[Pair], apart: Collection[Pair], flows: Collection[Pair]
) -> Identities:
    """`flows` are the pairs with an edge between them, which no guess may join."""
    by_key = {each.key: each for each in sorted(known, key=lambda each: each.key)}
    by_leaf: dict[str, list[Known]] = defaultdict(list)
    for each in by_key.values():
        if spelling.holds_tables(*each.key[:2]):
            by_leaf[leaf_of(spelling.normal_name(*each.key[:2]))].append(each)
    namesakes = [its for its in by_leaf.values() if len(its) > 1 and any(each.is_observed for each in its)]
    groups = _Groups(apart)
    for first, second in map(sorted, merged):
        if first in by_key and second in by_key:
            groups.join(first, second, Tie.STEWARD)
    for key, other, tie in (*_reported_ties(by_key), *_spelling_ties(by_key.values()), *_shard_ties(by_key.values())):
        groups.join(key, other, tie)
    dbt_places = {(each.dbt_package, each.place) for each in by_key.values() if each.dbt_package and each.is_observed}
    for its in namesakes:
        for each in its:
            if (
                each.is_live
                and (guess := _guess(each, its, groups, dbt_places))
                and Pair((each.key, guess[0])) not in flows
            ):
                groups.join(each.key, *guess)
    for key, other in list(_phantoms(by_key, groups)):
        groups.join(key, other, Tie.DBT_SOURCE)
    best = {key: min(its, key=lambda each: by_key[each].rank) for key, its in groups.members.items()}
    suspects: dict[Pair, bool] = {}
    joined = {Pair(best.get(key, key) for key in pair) for pair in flows}
    for its in namesakes:
        for one, other_one in combinations(islice((each for each in its if each.is_live), _MOST_NAMESAKES), 2):
            pair = Pair(best.get(each.key, each.key) for each in (one, other_one))
            is_open = len(pair) == 2 and pair not in joined and not groups.are_apart(one.key, other_one.key)
            if is_open and (is_likely := _suspicion(one, other_one)) is not None:
                suspects[pair] = is_likely or suspects.get(pair, False)
    return Identities({key: (first, groups.ties[key]) for key, first in best.items() if key != first}, suspects)


def _reported_ties(by_key: dict[AssetKey, Known]) -> Iterator[tuple[AssetKey, AssetKey, Tie]]:
    return ((key, other, tie) for key, each in by_key.items() for other, tie in sorted(each.links) if other in by_key)


def _spelling_ties(known: Iterable[Known]) -> Iterator[tuple[AssetKey, AssetKey, Tie]]:
    buckets: dict[tuple[str, str], list[tuple[Known, str, Tie]]] = defaultdict(list)
    for each in known:
        own = ((namespace, each.key.name, Tie.SPELLING) for namespace in spelling.each_broker(each.key.namespace))
        for namespace, name, tie in (*own, *sorted(each.also_spelled)):
            normal = spelling.normal_name(namespace, name)
            buckets[spelling.normal_namespace(namespace), normal.lower()].append((each, normal, tie))
    for (place, _), bucket in buckets.items():
        if len(bucket) < 2:
            continue
        dialects = [spelling.dialect_in(place), *(each.dialect for each, *_ in bucket if not spelling.scheme_of(place))]
        # Code can tell "Orders" from orders by quoting, and then so must Weir.
        declared = {name for each, name, _ in bucket if each.is_declared}
        folds = any(map(spelling.ignores_case, dialects)) and len(declared) < 2
        # A table can have thousands of partitions, and a few of them are enough to join all the others to.
        pairs = ((one, other) for one in bucket[:_MOST_NAMESAKES] for other in bucket if one is not other)
        for (one, name, tie), (other, other_name, other_tie) in pairs:
            # A source's dbt name may well be the real name of another declared table.
            is_phantom = Tie.DBT_SOURCE in (tie, other_tie)
            if (name == other_name or folds) and not (is_phantom and one.is_declared and other.is_declared):
                yield one.key, other.key, other_tie if tie == Tie.SPELLING else tie


def _shard_ties(known: Collection[Known]) -> Iterator[tuple[AssetKey, AssetKey, Tie]]:
    """BigQuery's events_* reads every table of that prefix."""
    for pattern in (each for each in known if each.is_observed and re.search(r"\w\*$", each.key.name)):
        shards = (each for each in known if each.key.name.startswith(pattern.key.name[:-1]))
        yield from (
            (pattern.key, each.key, Tie.SHARD) for each in shards if each.place in (pattern.place, DEFAULT_NAMESPACE)
        )


def _phantoms(by_key: dict[AssetKey, Known], groups: _Groups) -> Iterator[tuple[AssetKey, AssetKey]]:
    """dbt's names for its sources, in the namespaces where the package's other tables have turned out to be."""
    places: dict[str, set[str]] = defaultdict(set)
    for each in by_key.values():
        if each.is_declared and each.dbt_package:
            places[each.dbt_package].update(by_key[member].place for member in groups.of(each.key))
    undeclared = {
        (each.place, each.parts): key
        for key, each in by_key.items()
        if places and not any(by_key[member].is_declared for member in groups.of(key))
    }
    for key, each in by_key.items():
        for name in sorted(name for _, name, tie in each.also_spelled if tie == Tie.DBT_SOURCE):
            found = (
                undeclared.get((place, tuple(name.lower().split(".")))) for place in sorted(places[each.dbt_package])
            )
            yield from ((key, other) for other in found if other)


def _guess(
    one: Known, namesakes: list[Known], groups: _Groups, dbt_places: Collection[tuple[str, str]]
) -> tuple[AssetKey, Tie] | None:
    others = [each for each in namesakes if each is not one and each.is_live and (one.is_observed or each.is_observed)]
    longer = [each for each in others if each.place == one.place and _abbreviates(one, each)] if one.dialect else []
    longest = [each for each in longer if not any(_abbreviates(each, other) for other in longer)]
    if longest and all(each.key in groups.of(longest[0].key) for each in longest):
        return longest[0].key, Tie.SHORT_NAME
    if one.place != DEFAULT_NAMESPACE or len(one.parts) < 2:
        return None
    equal = [each for each in others if each.place != one.place and each.parts == one.parts and _same_engine(one, each)]
    equal = [each for each in equal if (one.dbt_package, each.place) in dbt_places] or equal
    if equal and all(each.key in groups.of(equal[0].key) for each in equal):
        return equal[0].key, Tie.FULL_NAME
    return None


def _abbreviates(short: Known, long: Known) -> bool:
    return len(short.parts) < len(long.parts) and long.parts[-len(short.parts) :] == short.parts


def _same_engine(one: Known, other: Known) -> bool:
    lakes = ("spark", "hive", "databricks", "athena", "trino", "presto")
    engines = {spelling.dialect_in(each.key.namespace) or each.dialect for each in (one, other)} - {"", "ansi"}
    return len(engines) < 2 or engines <= set(lakes) or engines == {"postgres", "redshift"}


def _suspicion(one: Known, other: Known) -> bool | None:
    """None where nothing suggests that they are one table."""
    is_short = _abbreviates(one, other) or _abbreviates(other, one)
    if not (one.is_observed or other.is_observed) or not (is_short or one.parts == other.parts):
        return None
    if not _same_engine(one, other):
        return None
    schemes = {spelling.scheme_of(each.place) for each in (one, other)}
    if DEFAULT_NAMESPACE in (one.place, other.place) or schemes == {"arn", "awsathena"}:
        return True
    if one.place == other.place:
        return bool(one.dialect or other.dialect or spelling.dialect_in(one.place))
    near, far = sorted((spelling.host_of(one.place), spelling.host_of(other.place)), key=len)
    if near and far.startswith(f"{near}."):
        return True
    return False if len(one.parts) > 1 and len(other.parts) > 1 else None
