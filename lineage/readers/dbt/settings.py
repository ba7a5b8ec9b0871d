"""What decides a node's data beside its compiled SQL: its other settings, its variables and a seed's file."""

import json
import re
from functools import lru_cache
from typing import Any

from lineage.readers.dbt.artifacts import Artifacts, Node, config
from lineage.sql.surroundings.notes import WHOLE, Topic, fingerprint, shortened

LARGE = "large:"
"""Starts the content of a seed that dbt gives no checksum. Nothing follows if its file was not at hand."""
UNKNOWN_VALUES = "unknown"
# Each of these has an attribute of its own.
_COMPARED_APART = re.compile(
    r"materialized|enabled|alias|(?:target_)?(?:database|schema|project|dataset)|unique_key|updated_at|check_cols"
    r"|(?:incremental_)?strategy|(?:invalidate_)?hard_deletes|incremental_predicates|merge_(?:update|exclude)_columns"
    r"|dbt_valid_to_current|snapshot_meta_column_names|column_types|contract|(?:pre|post)[-_]hook|sql_header"
)
_ALTERS_NO_DATA = re.compile(
    r"\w*(?:tags|tblproperties|labels|docs|grants|warehouse|compute|cluster\w*|freshness|location\w*|_dir|timeout\w*)"
    r"|meta|group|access|description|static_analysis|query_tag|transient|secure|bind|backup|unlogged|indexes|dist|sort"
    r"|sort_type|loaded_at_\w+|concurrent_batches|tmp_relation_type|kms_key_name|grant_access_to|on_configuration_change"
    r"|file_format|table_format|buckets|as_columnstore"
)
_REPLACES_PARTITIONS = ("insert_overwrite", "microbatch")
_BUILT_IN = (None, "view", "table", "incremental", "ephemeral", "snapshot", "seed")
_VARIABLE = re.compile(r"""\bvar\(\s*(?:['"]([^'"]+)['"]\s*[,)])?""")


def surroundings(node: Node, artifacts: Artifacts) -> dict[str, Any]:
    """Only settings that someone wrote count, as dbt's defaults vary with its version."""
    written, kind = node.get("unrendered_config") or {}, config(node).get("materialized")
    said = {name: value for name, value in written.items() if not _is_apart_or_harmless(name, node)}
    if kind not in _BUILT_IN:
        own = (
            each for each in artifacts.macros.values() if each.get("name", "").startswith(f"materialization_{kind}_")
        )
        code = [(each.get("macro_sql") or "").split() for each in own if not artifacts.is_built_in(each)]
        said["materialized"] = f"{kind} {fingerprint(ascii(sorted(code)))}" if code else kind
    if external := {name: value for name, value in (node.get("external") or {}).items() if value}:
        said["external"] = {name: value for name, value in external.items() if name != "location"}
    found = {
        Topic.OPTION: [shortened(f"{name} = {json.dumps(said[name], sort_keys=True)}") for name in sorted(said)],
        Topic.RETIREMENT: [str(node["deprecation_date"])[:10]] if node.get("deprecation_date") else [],
    }
    return {str(topic): {WHOLE: texts} for topic, texts in found.items() if texts}


def _is_apart_or_harmless(name: str, node: Node) -> bool:
    if name in ("partition_by", "partitioned_by"):
        return config(node).get("incremental_strategy") not in _REPLACES_PARTITIONS
    return bool(_COMPARED_APART.fullmatch(name) or _ALTERS_NO_DATA.fullmatch(name))


def variables(node: Node, artifacts: Artifacts) -> str:
    """Equal for two builds only if the variables that it reads had the same values, unless it is UNKNOWN_VALUES."""
    names = {name for code in (node.get("raw_code") or "", *artifacts.macros_of(node)) for name in _read_in(code)}
    values = artifacts.beside.get("variables")
    if not names or node["resource_type"] not in ("model", "snapshot"):
        return ""
    if values is not None:
        # A name that Jinja computes can be any.
        return fingerprint(ascii(sorted(each for each in values.items() if each[0] in names or "" in names)))
    # Compiled SQL shows the values. Without it, only one run of dbt is sure to agree with itself.
    return (
        UNKNOWN_VALUES if node.get("compiled_code") else f"{UNKNOWN_VALUES} {artifacts.metadata.get('invocation_id')}"
    )


@lru_cache(maxsize=4000)
def _read_in(code: str) -> frozenset[str]:
    return frozenset(_VARIABLE.findall(code) if "var(" in code else ())


def content(node: Node) -> str:
    checksum = node.get("checksum") or {}
    if node["resource_type"] != "seed" or checksum.get("name") not in ("sha256", "path"):
        return ""
    return str(checksum.get("checksum", "")) if checksum["name"] == "sha256" else LARGE + checksum.get("file", "")
