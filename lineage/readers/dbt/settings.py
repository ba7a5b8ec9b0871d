"""What decides a node's data beside its compiled SQL: its other settings, its variables and a seed's file."""

import json
import re
from functools import lru_cache
from typing import Any

from lineage.readers.dbt import jinja
from lineage.readers.dbt.artifacts import Artifacts, Node, as_list, config, meta
from lineage.sql.surroundings.notes import WHOLE, Topic, fingerprint, shortened

LARGE = "large:"
"""Starts the content of a seed that dbt gives no checksum. Nothing follows if its file was not at hand."""
UNKNOWN_VALUES = "unknown"
OF_ONE_RUN = f"{UNKNOWN_VALUES} "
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
_BUILDERS = {
    "view": r"create_view_as|get_create_view_as_sql",
    "table": r"create_table_as|get_create_table_as_sql",
    "incremental": r"get_incremental_\w+_sql|get_\w*merge_sql|is_incremental|create_table_as",
    "snapshot": r"snapshot_\w+|build_snapshot_\w+",
    "seed": r"load_csv_rows|create_csv_table",
}
_HARMLESS_HOOK = re.compile(
    r"\s*(grant|revoke|comment|analyze|vacuum|optimize|create (unique )?index|alter [^;]* owner to"
    r"|(alter session )?set query_(tag|group))\b[^;]*;?\s*$",
    re.I,
)
_VARIABLE = re.compile(r"""\bvar\(\s*(?:['"]([^'"]+)['"]\s*[,)])?""")


def surroundings(node: Node, artifacts: Artifacts) -> dict[str, Any]:
    """Only settings that someone wrote count, as dbt's defaults vary with its version."""
    written, kind = node.get("unrendered_config") or {}, config(node).get("materialized")
    said = {name: value for name, value in written.items() if not _is_apart_or_harmless(name, node)}
    said |= {} if kind in _BUILT_IN else {"materialized": kind}
    if building := _macros_that_build(node, artifacts):
        code = [each.get("macro_sql") or "" for each in building]
        code += [text for each in building for text in artifacts.macros_of(each)]
        said["macros"] = [*(each.get("name") for each in building), fingerprint(ascii([each.split() for each in code]))]
    if external := {name: value for name, value in (node.get("external") or {}).items() if value}:
        said["external"] = external | {"location": _unqualified(external.get("location") or "")}
        computed = {name: each.get("expression") for name, each in (node.get("columns") or {}).items()}
        said |= {f"expression of {name}": text for name, text in computed.items() if text}
    # dbt-duckdb reads such a source from a file.
    if file := ((node.get("source_meta") or {}) | meta(node) | config(node)).get("external_location"):
        said["external_location"] = file
    found = {
        Topic.OPTION: [shortened(f"{name} = {json.dumps(said[name], sort_keys=True)}") for name in sorted(said)],
        Topic.RETIREMENT: [str(node["deprecation_date"])[:10]] if node.get("deprecation_date") else [],
    }
    return {str(topic): {WHOLE: texts} for topic, texts in found.items() if texts}


def _unqualified(location: str) -> str:
    """A Snowflake stage's database and schema may be CI's."""
    return re.sub(r"^@[^/]*\.", "@", str(location))


def can_alter_rows(hook: str) -> bool:
    return not _HARMLESS_HOOK.match(hook)


def hooks(node: Node) -> list[str]:
    said = [each for name in ("pre-hook", "post-hook") for each in config(node).get(name) or ()]
    texts = (str(each.get("sql") if isinstance(each, dict) else each) for each in said)
    return [each for each in (*texts, *as_list(config(node).get("sql_header"))) if can_alter_rows(each)]


def _macros_that_build(node: Node, artifacts: Artifacts) -> list[Node]:
    """Those that no compiled SQL shows: its hooks', its materialization, and the project's overrides of dbt's own."""
    kind = config(node).get("materialized")
    called = set(re.findall(r"(\w+)\s*\(", " ".join(hooks(node))))
    own = (artifacts.macros.get(key, {}) for key in (node.get("depends_on") or {}).get("macros") or ())
    found = [each for each in own if each.get("name") in called and not artifacts.is_built_in(each)]
    pool = artifacts.own_macros if kind in _BUILT_IN else artifacts.macros.values()
    builds = re.compile(rf"materialization_{re.escape(str(kind))}_\w+|(?:\w+__)?(?:{_BUILDERS.get(kind or '', '$^')})")
    return found + [each for each in pool if builds.fullmatch(each.get("name", "")) and not artifacts.is_built_in(each)]


def _is_apart_or_harmless(name: str, node: Node) -> bool:
    if name in ("partition_by", "partitioned_by"):
        return config(node).get("incremental_strategy") not in _REPLACES_PARTITIONS
    return bool(_COMPARED_APART.fullmatch(name) or _ALTERS_NO_DATA.fullmatch(name))


def variables(node: Node, artifacts: Artifacts) -> str:
    """Equal for two builds only if the variables that it reads had the same values, unless it is UNKNOWN_VALUES."""
    values, kind = artifacts.beside.get("variables"), node["resource_type"]
    if kind not in ("model", "snapshot", "seed"):
        return ""
    codes = (node.get("raw_code") or "", *hooks(node), *artifacts.macros_of(node))
    if not (names := {name for code in codes for name in _read_in(code)}):
        return ""
    if values is not None:
        # A name that Jinja computes can be any.
        return fingerprint(ascii(sorted(each for each in values.items() if each[0] in names or "" in names)))
    # Compiled SQL shows the values. Without it, only one run of dbt is sure to agree with itself.
    is_shown = node.get("compiled_code") and not hides_variables(node, artifacts)
    return UNKNOWN_VALUES if is_shown else f"{OF_ONE_RUN}{artifacts.metadata.get('invocation_id')}"


def hides_variables(node: Node, artifacts: Artifacts) -> bool:
    """One is read in a hook or in an untaken branch, or by a macro that they call."""
    codes = [*hooks(node), *jinja.not_compiled(node, artifacts)]
    return any(map(_read_in, (*codes, *artifacts.macros_of(artifacts.caller(" ".join(codes))))))


@lru_cache(maxsize=4000)
def _read_in(code: str) -> frozenset[str]:
    return frozenset(_VARIABLE.findall(code) if "var(" in code else ())


def content(node: Node) -> str:
    checksum = node.get("checksum") or {}
    if node["resource_type"] != "seed" or checksum.get("name") not in ("sha256", "path"):
        return ""
    return str(checksum.get("checksum", "")) if checksum["name"] == "sha256" else LARGE + checksum.get("file", "")


def traces(node: Node, artifacts: Artifacts) -> dict[str, str]:
    """What is known of a large seed's rows, the surest first. Snowflake's size is compressed, so values move it."""
    if not content(node).startswith(LARGE):
        return {}
    stats = (artifacts.catalog or {}).get(node["unique_id"], {}).get("stats") or {}
    size = [str(stats[name].get("value")) for name in ("row_count", "bytes") if name in stats]
    found = {"file": content(node).removeprefix(LARGE), "size": " ".join(size) if len(size) == 2 else ""}
    return {name: value for name, value in found.items() if value} or {
        "run": str(artifacts.metadata.get("invocation_id"))
    }
