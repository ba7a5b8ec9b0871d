"""The edits to a dbt project that belong to no node: macros that dbt itself calls, and the project's settings."""

import re
from collections.abc import Container, Iterator

from impact.diff.accounting import Edit, Rule, differences
from lineage.readers.dbt.artifacts import Artifacts
from lineage.readers.dbt.jinja import code_of

_CALLED_BY_DBT = re.compile(r"ref|source|generate_\w+_name|get_incremental_\w+|snapshot_\w+_strategy")


def edits(base: Artifacts, head: Artifacts, called_by_nodes: Container[str]) -> Iterator[Edit]:
    """`called_by_nodes` has the code of the macros that are accounted for with the nodes that call them."""
    of_dbt = {_undispatched(macro["name"]) for macro in head.macros.values() if head.is_built_in(macro)}
    for key in sorted({*base.macros, *head.macros}):
        old, new = base.macros.get(key, {}), head.macros.get(key, {})
        if head.is_built_in(macro := new or old):
            continue
        before, after = code_of(old.get("macro_sql") or "", base, old), code_of(new.get("macro_sql") or "", head, new)
        if before.is_written_like(after) and not before.has_other_variables_than(after):
            continue
        name = macro["name"]
        overrides = (_undispatched(name) in of_dbt and "test_" not in name) or _CALLED_BY_DBT.fullmatch(name)
        if name.startswith("materialization_") or (overrides and macro.get("package_name") == head.project_name):
            yield Edit(f"the macro {name}", content=after.content, path=macro.get("original_file_path") or "")
        elif before.texts[0] not in called_by_nodes and after.texts[0] not in called_by_nodes:
            yield Edit(f"the macro {name}", rule=Rule.UNUSED)
    if "settings" in base.beside and "settings" in head.beside:
        for (name,), _, content in differences(base.beside["settings"], head.beside["settings"]):
            yield Edit(f"the project's {name}", content=content, path="dbt_project.yml")


def _undispatched(name: str) -> str:
    """Return `create_table_as` for `duckdb__create_table_as`."""
    return name.rpartition("__")[2]
