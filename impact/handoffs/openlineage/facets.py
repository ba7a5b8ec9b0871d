"""Edges and assets in the words of the standard's facets, and the frame that every facet has."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from django.conf import settings
from pydantic.json_schema import models_json_schema

from impact.handoffs.governed import Metadata
from lineage.batch import Edge
from lineage.governance import Field
from lineage.graph import Node
from lineage.readers.openlineage.facets import Facet
from lineage.readers.openlineage.own_facets import WeirAssetDatasetFacet, WeirExportRunFacet, WeirLineageJobFacet
from lineage.vocabulary import AssetKey, Role, Transformation

Json = dict[str, Any]
PRODUCER = f"urn:weir:{settings.WEIR_VERSION}"
_OWN_SCHEMA = "urn:weir:facets:1-0-0"
_VERSIONS = {
    "ColumnLineageDatasetFacet": "1-2-0",
    "DatasetTypeDatasetFacet": "1-0-1",
    "DocumentationDatasetFacet": "1-1-0",
    "DocumentationJobFacet": "1-1-0",
    "JobTypeJobFacet": "2-0-4",
    "OwnershipDatasetFacet": "1-0-1",
    "OwnershipJobFacet": "1-0-1",
    "SQLJobFacet": "1-1-0",
    "SchemaDatasetFacet": "1-2-0",
    "SymlinksDatasetFacet": "1-0-1",
    "TagsDatasetFacet": "1-0-0",
    "TagsJobFacet": "1-0-0",
}
_ON_VALUES = {
    Transformation.PROJECTS: "IDENTITY",
    Transformation.RENAMES: "IDENTITY",
    Transformation.UNIONS: "IDENTITY",
    Transformation.AGGREGATES: "AGGREGATION",
}
_ON_ROWS = {Transformation.JOINS: "JOIN", Transformation.AGGREGATES: "GROUP_BY", Transformation.FILTERS: "FILTER"}
_CONCEALING = {Transformation.MASKS, Transformation.HASHES}


def standard(name: str, **body: Any) -> Json:
    address = f"https://openlineage.io/spec/facets/{_VERSIONS[name]}/{name}.json#/$defs/{name}"
    return {"_producer": PRODUCER, "_schemaURL": address, **body}


def own(facet: Facet) -> Json:
    frame = {"_producer": PRODUCER, "_schemaURL": f"{_OWN_SCHEMA}#/$defs/{type(facet).__name__}"}
    return {facet.KEY: frame | facet.model_dump(mode="json", exclude_defaults=True)}


def own_schema() -> Json:
    shapes = (WeirLineageJobFacet, WeirAssetDatasetFacet, WeirExportRunFacet)
    _, schema = models_json_schema([(each, "validation") for each in shapes])
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": _OWN_SCHEMA, **schema}


def ownership(name: str, node: Node) -> Json:
    owners = [{"name": f"team:{node.owner}", "type": "MAINTAINER"}]
    return {"ownership": standard(name, owners=owners)} if node.owner else {}


def tag(key: str, value: str, column: str = "", source: str = "WEIR") -> Json:
    return {"key": key, "value": value, "source": source} | ({"field": column} if column else {})


def of_dataset(node: Node, metadata: Mapping[str, Metadata], name_of: Callable[[AssetKey], Json]) -> Json:
    """`metadata` is by column, with the asset's own under the empty name."""
    asset = node.asset
    facets = own(WeirAssetDatasetFacet(kind=asset.key.kind, allColumns=asset.complete))
    facets |= ownership("OwnershipDatasetFacet", node)
    descriptions = {column: its[Field.DESCRIPTION]["value"] for column, its in metadata.items()}
    if asset.columns:
        fields = [
            _filled(name=each.name, type=each.type, description=descriptions[each.name] or each.description)
            for each in asset.columns
        ]
        facets["schema"] = standard("SchemaDatasetFacet", fields=fields)
    if description := descriptions[""] or asset.description:
        facets["documentation"] = standard("DocumentationDatasetFacet", description=description)
    if tags := list(_tags(node, metadata)):
        facets["tags"] = standard("TagsDatasetFacet", tags=tags)
    if asset.other_keys:
        names = [name_of(key) | {"type": "LOCATION" if "/" in key.name else "TABLE"} for key in asset.other_keys]
        facets["symlinks"] = standard("SymlinksDatasetFacet", identifiers=names)
    kind = asset.attributes.get("type") if asset.key.kind == "dataset" else asset.key.kind
    if kind and (asset.key.kind != "dataset" or kind in ("table", "view")):
        facets["datasetType"] = standard("DatasetTypeDatasetFacet", datasetType=kind.upper())
    return facets


def _tags(node: Node, metadata: Mapping[str, Metadata]) -> Iterator[Json]:
    for text in node.asset.tags:
        key, _, value = text.partition(":")
        yield tag(key, value) if key and value else tag(text, "true")
    if node.criticality:
        yield tag("criticality", node.criticality)
    for column, fields in metadata.items():
        for name, said in fields.items():
            if said["value"] and name != Field.DESCRIPTION:
                yield tag(name, said["value"], column, f"WEIR_{said['state']}".upper())


def column_lineage(edges: Iterable[Edge], name_of: Callable[[AssetKey], Json]) -> Json:
    """A column that is only mentioned feeds nothing, so the standard has no place for it."""
    steps: dict[str | None, dict[tuple[AssetKey, str], list[Json]]] = defaultdict(dict)
    for edge in edges:
        if edge.source_column and edge.role in (Role.VALUE, Role.ROWS):
            column = edge.target_column if edge.role == Role.VALUE else None
            its = steps[column].setdefault((edge.source, edge.source_column), [])
            its += (step for step in _steps(edge, bool(column)) if step not in its)
    inputs = {
        column: [name_of(key) | {"field": name, "transformations": its} for (key, name), its in sources.items()]
        for column, sources in steps.items()
    }
    fields = {column: {"inputFields": its} for column, its in inputs.items() if column}
    body = standard("ColumnLineageDatasetFacet", fields=fields, dataset=inputs.get(None, []))
    return {"columnLineage": body} if inputs else {}


def _steps(edge: Edge, is_value: bool) -> list[Json]:
    said, done = _filled(description=edge.expression), set(edge.transformations)
    if not is_value:
        subtypes = [name for step, name in _ON_ROWS.items() if step in done] or ["FILTER"]
        return [{"type": "INDIRECT", "subtype": each, **said, "masking": False} for each in subtypes]
    if not done or Transformation.UNRESOLVED in done:
        # To name no transformation is the standard's way to say that it is unknown.
        return []
    found = {_ON_VALUES.get(step, "TRANSFORMATION") for step in done}
    subtype = next(each for each in ("AGGREGATION", "TRANSFORMATION", "IDENTITY") if each in found)
    is_proved = not edge.curation or edge.curation.is_reviewed
    masks = is_proved and any(step not in edge.meaning.bypassed for step in done & _CONCEALING)
    return [{"type": "DIRECT", "subtype": subtype, **said, "masking": masks}]


def _filled(**values: str) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}
