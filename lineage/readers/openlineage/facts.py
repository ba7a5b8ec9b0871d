"""What an event says of a dataset itself, as facts."""

from collections.abc import Iterator, Mapping
from typing import Any

from lineage.identity.grouping import Tie
from lineage.observed.facts import READ, WRITTEN, Fact
from lineage.readers.openlineage import facets
from lineage.readers.openlineage.own_facets import WeirAssetDatasetFacet
from lineage.readers.openlineage.stories import job_type

# Flink gives every table a name under this, so two jobs' tables would be taken for one.
_GENERIC_PREFIX = "default_catalog.default_database."
# What a Weir worked out is worked out again here. As a tag it would count as stated.
_DERIVED = ("WEIR_INHERITED", "WEIR_NEEDS_REVIEW")
_Said = tuple[Fact, Any]


def other_names(dataset_facets: Mapping[str, Any]) -> list[tuple[str, str]]:
    # Weir has already chosen which name stands for the table, and merging again could choose another.
    links = None if WeirAssetDatasetFacet.KEY in dataset_facets else facets.Symlinks.among(dataset_facets)
    return [(each.namespace, each.name) for each in links.identifiers] if links else []


def own_names(dataset_facets: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [each for each in other_names(dataset_facets) if not each[1].startswith(_GENERIC_PREFIX)]


def is_dropped(dataset_facets: Mapping[str, Any]) -> bool:
    change = facets.Lifecycle.among(dataset_facets)
    return change is not None and change.lifecycleStateChange.upper() == "DROP"


def described(its: Mapping[str, Any], job_facets: Mapping[str, Any], is_written: bool) -> Iterator[_Said]:
    yield (Fact.NAMED, None) if is_dropped(its) else (Fact.ALIVE, WRITTEN if is_written else READ)
    is_dbt = job_type(job_facets).integration.upper() == "DBT"
    if (schema := facets.Schema.among(its)) and schema.fields:
        # dbt lists the columns that someone documented, which may be few, or long gone.
        is_partial = is_dbt or ((exported := WeirAssetDatasetFacet.among(its)) and not exported.allColumns)
        fact = Fact.SOME_COLUMNS if is_partial else Fact.SCHEMA if is_written else Fact.SCHEMA_AS_READ
        yield fact, [[each.name, each.type, each.description] for each in schema.fields]
    if documentation := facets.Documentation.among(its):
        yield Fact.DESCRIPTION, documentation.description
    if ownership := facets.Ownership.among(its):
        yield Fact.OWNER, ownership.team
    if tags := facets.Tags.among(its):
        yield Fact.TAGS, sorted([each.field, each.text] for each in tags.tags if each.source not in _DERIVED)
    if is_written and (node := facets.DbtNode.among(job_facets)):
        yield Fact.DBT_ID, node.unique_id
    yield from ((Fact.LINK, [*name, Tie.SYMLINK.value]) for name in own_names(its))
    yield from ((Fact.NICKNAME, name[1]) for name in other_names(its) if name not in own_names(its))
    removable = {
        "schema": (Fact.SCHEMA, Fact.SCHEMA_AS_READ, Fact.SOME_COLUMNS),
        "documentation": (Fact.DESCRIPTION,),
        "ownership": (Fact.OWNER,),
        "tags": (Fact.TAGS,),
        "symlinks": (Fact.UNLINKED,),
    }
    yield from ((fact, None) for key, facts in removable.items() if facets.is_deleted(its.get(key)) for fact in facts)


def lifecycle(namespace: str, name: str, its: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str], _Said]]:
    """Only for what has really happened: a failed run drops nothing."""
    change = facets.Lifecycle.among(its)
    if is_dropped(its):
        yield (namespace, name), (Fact.GONE, None)
    elif change and (before := change.previousIdentifier) and (before.namespace, before.name) != (namespace, name):
        yield (before.namespace, before.name), (Fact.GONE, None)
        yield (namespace, name), (Fact.LINK, [before.namespace, before.name, Tie.RENAMED.value])


def latest_of_each(its: Mapping[str, Any]) -> dict[str, Any]:
    """The facets to show on the dataset's page. Each assertion stands alone, as a run often reports only one."""
    shown = {key: body for key, body in its.items() if key not in ("schema", "columnLineage", "lineage")}
    if checks := facets.Assertions.among(its):
        del shown[facets.Assertions.KEY]
        shown |= {
            f"assertion {each.name} {each.assertion} {each.column}": each.model_dump() for each in checks.assertions
        }
    return shown
