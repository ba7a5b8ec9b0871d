"""The keys that a project's uniqueness tests vouch for."""

from collections import defaultdict
from collections.abc import Iterable

from lineage.readers.dbt.artifacts import Node, as_list, config, parents
from lineage.readers.dbt.assets import column_name
from lineage.sql.dialects import Dialect

# Each test's name, and the argument that holds its columns.
_TESTS = {
    "unique": "column_name",
    "unique_combination_of_columns": "combination_of_columns",
    "expect_column_values_to_be_unique": "column_name",
    "expect_compound_columns_to_be_unique": "column_list",
}


def tested_keys(nodes: Iterable[Node], dialect: Dialect) -> dict[str, list[list[str]]]:
    """Return them by the id of what is tested. A test of some rows, or one that lets repeats pass, gives none."""
    keys = defaultdict(list)
    for node in nodes:
        test = node.get("test_metadata") or {}
        if test.get("name") not in _TESTS or _is_lenient(config(node)) or len(parents(node)) != 1:
            continue
        arguments = {"column_name": node.get("column_name"), **(test.get("kwargs") or {})}
        columns = as_list({**arguments, **(arguments.get("arguments") or {})}.get(_TESTS[test["name"]]))
        if columns and not arguments.get("row_condition") and all(each.strip('"`').isidentifier() for each in columns):
            keys[parents(node)[0]].append([column_name(each, dialect) for each in columns])
    return keys


def _is_lenient(settings: Node) -> bool:
    fails_on_any = str(settings.get("error_if") or "!=0").replace(" ", "") in ("!=0", ">0")
    return bool(settings.get("where")) or str(settings.get("severity")).lower() == "warn" or not fails_on_any
