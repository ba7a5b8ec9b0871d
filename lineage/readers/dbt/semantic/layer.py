"""A project's semantic models and metrics by name, and the joins by which one model reaches another's dimensions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lineage.readers.dbt.artifacts import Node, config, parents
from lineage.readers.dbt.assets import column_name
from lineage.sql.dialects import Dialect
from lineage.vocabulary import AssetKey, AssetKind

# MetricFlow joins only to a model that has at most one row for the entity.
_IDENTIFYING = ("primary", "unique", "natural")
_MAX_ENTITIES_IN_A_PATH = 3


class Field(NamedTuple):
    asset: AssetKey
    column: str


class Route(NamedTuple):
    field: Field
    join_keys: tuple[Field, ...] = ()


@dataclass(eq=False)
class SemanticModel:
    key: AssetKey
    node: Node
    table: AssetKey | None
    entities: dict[str, Node]
    dimensions: dict[str, Node]
    measures: dict[str, Node] = field(default_factory=dict)
    """By the name of each one's column."""

    @property
    def elements(self) -> dict[str, Node]:
        return self.entities | self.dimensions | self.measures

    def is_identified_by(self, entity: str) -> bool:
        return self.entities.get(entity, {}).get("type") in _IDENTIFYING or entity == self.node.get("primary_entity")

    def dimensions_that(self, *flags: str) -> list[str]:
        return [
            name
            for name, dimension in self.dimensions.items()
            for said in [dimension | ((dimension.get("type_params") or {}).get("validity_params") or {})]
            if any(map(said.get, flags))
        ]


class Measure(NamedTuple):
    model: SemanticModel
    column: str

    @property
    def node(self) -> Node:
        return self.model.measures[self.column]

    @property
    def time_dimension(self) -> str:
        default = (self.model.node.get("defaults") or {}).get("agg_time_dimension")
        return str(self.node.get("agg_time_dimension") or default or "").lower()


def parameters(metric: Node) -> Node:
    """Those of every type of metric, in one mapping."""
    given = metric.get("type_params") or {}
    nested = (given.get("cumulative_type_params") or {}) | (given.get("conversion_type_params") or {})
    return {name: value for name, value in (*given.items(), *nested.items()) if value}


def input_metrics(metric: Node) -> list[Node]:
    given = parameters(metric)
    # dbt keeps `metrics` beside a ratio's two sides, so the same input can be listed twice.
    named = (given.get(name) for name in ("numerator", "denominator", "metric", "conversion_metric", "base_metric"))
    return [_as_input(each) for each in (*named, *given.get("metrics", ())) if each]


def input_measures(metric: Node) -> list[Node]:
    given = parameters(metric)
    if input_metrics(metric):
        return []
    return [_as_input(given[name]) for name in ("measure", "conversion_measure", "base_measure") if name in given]


def _as_input(written: Node | str) -> Node:
    return {"name": written} if isinstance(written, str) else written


def _by_name(elements: Sequence[Node] | None) -> dict[str, Node]:
    return {each["name"].lower(): each for each in elements or ()}


class Layer:
    def __init__(self, nodes: Mapping[str, Node], keys: Mapping[str, AssetKey], dialect: Dialect) -> None:
        self.keys = keys
        self.models: dict[str, SemanticModel] = {}
        self.metrics: dict[str, Node] = {}
        self.time_spines: list[Field] = []
        self.custom_grains: dict[str, Field] = {}
        self._measures: dict[str, Measure] = {}
        self._own_measures: dict[str, Measure] = {}
        self._joinable: dict[str, list[SemanticModel]] = defaultdict(list)
        for unique_id, node in nodes.items():
            if node["resource_type"] == "semantic_model":
                self._add_model(keys[unique_id], node)
            elif node["resource_type"] == "metric":
                self.metrics[node["name"].lower()] = node
            elif node["resource_type"] == "model":
                self._add_time_spine(keys[unique_id], node, dialect)
        for metric in self.metrics.values():
            self._add_own_measure(metric)

    def _add_model(self, key: AssetKey, node: Node) -> None:
        tables = [self.keys[each] for each in parents(node) if each in self.keys]
        table = next((each for each in tables if each.kind == AssetKind.DATASET), None)
        model = SemanticModel(key, node, table, _by_name(node.get("entities")), _by_name(node.get("dimensions")))
        self.models[node["name"].lower()] = model
        for name, measure in _by_name(node.get("measures")).items():
            self._measures[name] = self._add_measure(model, measure)
        for entity in filter(model.is_identified_by, model.entities):
            self._joinable[entity].append(model)

    def _add_measure(self, model: SemanticModel, measure: Node) -> Measure:
        name = measure["name"].lower()
        column = f"{name}_measure" if name in model.entities or name in model.dimensions else name
        model.measures[column] = measure
        return Measure(model, column)

    def _add_own_measure(self, metric: Node) -> None:
        """In the newer spec a simple metric carries its aggregation. Fusion also lists that as a measure; Core not."""
        given = parameters(metric)
        aggregation = given.get("metric_aggregation_params") or {}
        model = self.models.get(str(aggregation.get("semantic_model")).lower())
        if model and not input_measures(metric):
            expression = given.get("expr") or aggregation.get("expr")
            measure = aggregation | {"name": metric["name"], "expr": expression}
            self._own_measures[metric["unique_id"]] = self._add_measure(model, measure)

    def _add_time_spine(self, key: AssetKey, node: Node, dialect: Dialect) -> None:
        spine = node.get("time_spine") or config(node).get("time_spine") or {}
        if spine or node["name"] == "metricflow_time_spine":
            column = spine.get("standard_granularity_column") or "date_day"
            self.time_spines.append(Field(key, column_name(column, dialect)))
        for grain in spine.get("custom_granularities") or ():
            column = column_name(grain.get("column_name") or grain["name"], dialect)
            self.custom_grains[grain["name"].lower()] = Field(key, column)

    def value_of(self, metric: Node) -> Field:
        return Field(self.keys[metric["unique_id"]], metric["name"])

    def measures_of(self, metric: Node) -> list[tuple[Node, Measure | None]]:
        """Each measure that the metric aggregates itself, as the metric names it and as its model defines it."""
        if own := self._own_measures.get(metric["unique_id"]):
            return [({"name": metric["name"]}, own)]
        return [(each, self._measures.get(each["name"].lower())) for each in input_measures(metric)]

    def measures_below(self, *names: str, with_conversions: bool = False) -> list[Measure]:
        """What these metrics come down to. MetricFlow filters and groups each, but of a conversion only the base."""
        pending, found = [name.lower() for name in names], []
        for name in pending:
            if metric := self.metrics.get(name):
                sides = slice(-1 if "entity" in parameters(metric) and not with_conversions else 0, None)
                found += [measure for _, measure in self.measures_of(metric)[sides] if measure]
                inputs = dict.fromkeys(each["name"].lower() for each in input_metrics(metric)[sides])
                pending += [each for each in inputs if each not in pending]
        return list(dict.fromkeys(found))

    def routes(self, measure: Measure, parts: Sequence[str]) -> list[Route]:
        """Every way to the dimension or entity that `customer__region` or `metric_time__month` means."""
        if parts[0] == "metric_time":
            parts = [measure.time_dimension]
        if len(parts) > _MAX_ENTITIES_IN_A_PATH + 2:
            return []
        found = list(self._routes(measure.model, parts))
        # The last part may be a grain.
        return found or [
            route
            for route in (self._routes(measure.model, parts[:-1]) if parts[:-1] else ())
            if self.models[route.field.asset.name.lower()].elements[route.field.column].get("type") == "time"
        ]

    def _routes(self, model: SemanticModel, parts: Sequence[str]) -> Iterator[Route]:
        first, *rest = parts
        if not rest:
            if first in model.dimensions or first in model.entities:
                yield Route(Field(model.key, first))
        elif model.is_identified_by(first) and (local := list(self._routes(model, rest))):
            yield from local
        elif first in model.entities:
            for other in self._joinable[first]:
                for route in self._routes(other, rest) if other is not model else ():
                    yield route._replace(join_keys=(*_join_keys(model, other, first), *route.join_keys))

    def models_with(self, parts: Sequence[str]) -> list[SemanticModel]:
        return [model for model in self.models.values() if any(part in model.elements for part in parts)]


def _join_keys(left: SemanticModel, right: SemanticModel, entity: str) -> list[Field]:
    """Besides the entity, a join matches the partitions that both have, and keeps to the right side's valid rows."""
    partitions = [
        name for name in left.dimensions_that("is_partition") if name in right.dimensions_that("is_partition")
    ]
    shared = [Field(model.key, name) for name in (entity, *partitions) for model in (left, right)]
    return [*shared, *(Field(right.key, name) for name in right.dimensions_that("is_start", "is_end"))]
