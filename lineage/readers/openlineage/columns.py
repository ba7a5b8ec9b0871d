"""The `lineage` and `columnLineage` facets as edges."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from lineage.batch import Edge, Meaning, Tally
from lineage.readers.openlineage import facets
from lineage.vocabulary import AssetKey, Coverage, Role, Transformation

Place = Callable[[facets.Input], tuple[AssetKey, str | None] | None]
"""An input's asset and column, or None if it names nothing."""
_DECIDES_ROWS = {"JOIN": Transformation.JOINS, "GROUP_BY": Transformation.AGGREGATES}
_DECIDES_VALUES = ("CONDITIONAL", "WINDOW")
_IGNORES_REPEATS = re.compile(r"\b(?:min|max)\s*\(|\bdistinct\b", re.I)
_LONGEST_EXPRESSION = 1000


def entry_of(dataset_facets: Mapping[str, Any]) -> facets.Entry | None:
    """Column lineage of any version, in the shape of the newer facet."""
    lineage = facets.ColumnLineage.among(dataset_facets)
    if not lineage or not (lineage.dataset or any(each.inputFields for each in lineage.fields.values())):
        return None
    fields = {}
    for name, said in lineage.fields.items():
        kind = said.transformationType.upper()
        subtype = "IDENTITY" if kind == "IDENTITY" else "TRANSFORMATION"
        older = facets.Step(
            type="DIRECT", subtype=subtype, description=said.transformationDescription, masking=kind == "MASKED"
        )
        inputs = [
            each if each.transformations or not kind else each.model_copy(update={"transformations": [older]})
            for each in said.inputFields
        ]
        fields[name] = facets.FieldInputs(inputs=inputs)
    return facets.Entry(inputs=lineage.dataset, fields=fields)


def can_name_filters(dataset_facets: Mapping[str, Any]) -> bool:
    """Whether the column lineage shows that its producer tells direct inputs from indirect ones.

    The facet's version is no sign: clients send the newest, whatever their integration fills in.
    """
    lineage = facets.ColumnLineage.among(dataset_facets) or facets.ColumnLineage()
    inputs = (given for column in lineage.fields.values() for given in column.inputFields)
    return bool(lineage.dataset) or any(given.transformations for given in inputs)


def edges_of(entry: facets.Entry, target: AssetKey, place: Place, process: str) -> list[Edge]:
    by_source: dict[AssetKey, dict[Edge, None]] = defaultdict(dict)
    unlisted = set()
    whole_output = [(None, each) for each in entry.inputs or ()]
    for column, given in (
        *whole_output,
        *((name, each) for name, its in sorted(entry.fields.items()) for each in its.inputs),
    ):
        if (found := place(given)) is None:
            continue
        base = Edge(*found, target, column, Role.VALUE, process=process, coverage=Coverage.COLUMN)
        by_source[base.source].update(dict.fromkeys(_by_role(base, given.transformations) if found[1] else ()))
        if column and not found[1] and not _only_counts(given):
            unlisted.add(base.source)
    edges = []
    for source, its in by_source.items():
        is_listed = its and source not in unlisted
        edges += [*its, _reads(list(its)) if is_listed else Edge.opaque(source, target, process)]
    return edges


def _only_counts(given: facets.Input) -> bool:
    return any(step.subtype.upper() == "AGGREGATION" for step in given.transformations)


def _by_role(edge: Edge, steps: list[facets.Step]) -> Iterator[Edge]:
    def decides_rows(step: facets.Step) -> bool:
        return not edge.target_column or (
            step.type.upper() == "INDIRECT" and step.subtype.upper() not in _DECIDES_VALUES
        )

    def with_steps(base: Edge, its: list[facets.Step], named: Callable[[facets.Step], Transformation]) -> Edge:
        kinds = tuple(dict.fromkeys(map(named, its)))
        changing = tuple(each for each in kinds if each not in (Transformation.PROJECTS, Transformation.RENAMES))
        text = " → ".join(dict.fromkeys(step.description for step in its if step.description))
        return base._replace(transformations=changing or kinds, expression=text[:_LONGEST_EXPRESSION])

    on_rows, on_value = (
        [step for step in steps if decides_rows(step)],
        [step for step in steps if not decides_rows(step)],
    )
    # Without transformations it is unknown what happens to the value, so none is claimed.
    if edge.target_column and (on_value or not steps):
        yield with_steps(edge, on_value, lambda step: _on_value(step, edge))
    if on_rows or not edge.target_column:
        rows = edge._replace(target_column=None, role=Role.ROWS)
        yield with_steps(rows, on_rows, lambda step: _DECIDES_ROWS.get(step.subtype.upper(), Transformation.FILTERS))


def _on_value(step: facets.Step, edge: Edge) -> Transformation:
    # Spark flags COUNT as masking too.
    if step.subtype.upper() == "AGGREGATION":
        return Transformation.AGGREGATES
    if step.masking:
        return Transformation.MASKS
    if step.subtype.upper() != "IDENTITY":
        return Transformation.DERIVES
    is_same = (edge.source_column or "").lower() == (edge.target_column or "").lower()
    return Transformation.PROJECTS if is_same else Transformation.RENAMES


def _reads(edges: list[Edge]) -> Edge:
    aggregating = [edge for edge in edges if Transformation.AGGREGATES in edge.transformations]
    tallies = {
        edge.target_column: Tally(edge.target_column, edge.expression or f"aggregate of {edge.source_column}", True)
        for edge in aggregating
        if edge.target_column and not _IGNORES_REPEATS.search(edge.expression)
    }
    steps = {step for edge in edges if edge.role == Role.ROWS for step in edge.transformations}
    steps |= {Transformation.AGGREGATES} if aggregating else set()
    return edges[0]._replace(
        source_column=None,
        target_column=None,
        role=Role.READS,
        transformations=tuple(each for each in Transformation if each in steps),
        expression="",
        meaning=Meaning(tallies=tuple(tallies.values()), collapses=bool(aggregating)),
    )
