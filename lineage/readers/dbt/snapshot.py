"""What an import keeps of a dbt build, and what a later build that compiled less may take from it."""

import json
from dataclasses import replace
from functools import cache
from typing import Any

from lineage.readers import dbt_project_files
from lineage.readers.dbt import jinja
from lineage.readers.dbt.artifacts import Artifacts, Node, parents, without_pasted_models
from lineage.readers.dbt.run_stamps import mask_run_stamps
from lineage.readers.files import InputFile
from lineage.sql.secrets import with_secrets_marked

_OF_THE_WAREHOUSE = jinja.Reads.COLUMNS | jinja.Reads.DATA


def files_of(artifacts: Artifacts) -> list[InputFile]:
    """Return files that load as the same build, without passwords or the code of dbt's own macros."""
    macros = {
        key: {**each, "macro_sql": ""} if artifacts.is_built_in(each) else each
        for key, each in artifacts.macros.items()
    }
    documents: dict[str, Node] = {
        "manifest.json": {
            "metadata": artifacts.metadata | {"env": {}},
            "nodes": _marked({key: _unstamped(node, artifacts) for key, node in artifacts.nodes.items()}),
            "macros": _marked(macros),
            "groups": artifacts.groups,
            "disabled": {key: [_marked(node)] for key, node in artifacts.disabled.items()},
        }
    }
    if artifacts.catalog is not None:
        tables = {key: {"columns": table.get("columns")} for key, table in artifacts.catalog.items()}
        documents["catalog.json"] = {"metadata": {"dbt_schema_version": "/catalog/v1"}, "nodes": tables}
    if artifacts.beside:
        documents[dbt_project_files.NAME] = artifacts.beside
    return [InputFile(name, json.dumps(document).encode()) for name, document in documents.items()]


def _unstamped(node: Node, build: Artifacts) -> Node:
    sql = node.get("compiled_code")
    return (
        node | {"compiled_code": mask_run_stamps(without_pasted_models(node), node, build.metadata), "extra_ctes": []}
        if sql
        else node
    )


def _marked(value: Any) -> Any:
    if isinstance(value, str):
        return with_secrets_marked(value) if "'" in value else value
    if isinstance(value, list):
        return list(map(_marked, value))
    return {name: _marked(each) for name, each in value.items()} if isinstance(value, dict) else value


def lacks_sql(node: Node) -> bool:
    return bool(node.get("raw_code")) and not node.get("compiled_code") and node["resource_type"] != "operation"


def lacks_any_sql(build: Artifacts) -> bool:
    return any(map(lacks_sql, build.nodes.values()))


def completed(build: Artifacts, other: Artifacts) -> Artifacts:
    """Return the build with the other's compiled SQL and catalog for the nodes that it left out and that are unedited.

    `dbt test`, `dbt run --select` and slim CI all leave such a build.
    """
    nodes, catalog = dict(build.nodes), dict(build.catalog or {})

    @cache
    def is_unedited(key: str, has_same_sql: bool = True) -> bool:
        if not (old := other.nodes.get(key)) or old.get("relation_name") != nodes[key].get("relation_name"):
            return False
        sources = jinja.source_of(old, other, nodes[key]), jinja.source_of(nodes[key], build, old)
        # One of the two may be as an import keeps it.
        was, now = (each._replace(texts=tuple(map(_marked, each.texts))) for each in sources)
        is_same = was.is_written_like(now) and not was.variables_unlike(now) and _file(old) == _file(nodes[key])
        return is_same or not has_same_sql

    for key, node in build.nodes.items():
        if key not in catalog and key in (other.catalog or {}) and is_unedited(key):
            catalog[key] = (other.catalog or {})[key] | {"is_borrowed": True}
        if lacks_sql(node) and (old := other.nodes.get(key, {})).get("compiled_code") and is_unedited(key):
            looks_at_parents = bool(jinja.source_of(node, build).reads & _OF_THE_WAREHOUSE)
            above = {*parents(node), *parents(old)}
            if all(each in nodes and is_unedited(each, looks_at_parents) for each in above) and above == {
                *parents(old)
            }:
                nodes[key] = node | {name: old.get(name) for name in ("compiled_code", "extra_ctes")}
    return replace(build, nodes=nodes, catalog=catalog or build.catalog)


def _file(node: Node) -> object:
    return node.get("checksum") if node["resource_type"] == "seed" else None
