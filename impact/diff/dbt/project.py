"""The edits to a dbt project that belong to no node: macros that dbt itself calls, and the project's settings."""

import json
import re
from collections.abc import Container, Iterator

from impact.diff.accounting import Edit, Rule, differences
from impact.diff.dbt.fields import node_key
from lineage.readers.dbt.artifacts import Artifacts, Node
from lineage.readers.dbt.jinja import code_of

NO_FILES = "a build came without its project's files"
_CALLED_BY_DBT = re.compile(r"ref|source|generate_\w+_name|get_incremental_\w+|snapshot_\w+_strategy")


def edits(base: Artifacts, head: Artifacts, called_by_nodes: Container[str]) -> Iterator[Edit]:
    """`called_by_nodes` has the code of the macros that are accounted for with the nodes that call them."""
    of_dbt = {_undispatched(macro["name"]) for macro in head.macros.values() if head.is_built_in(macro)}
    for key in sorted({*base.macros, *head.macros}):
        old, new = base.macros.get(key, {}), head.macros.get(key, {})
        if head.is_built_in(macro := new or old):
            continue
        before, after = code_of(old.get("macro_sql") or "", base, old), code_of(new.get("macro_sql") or "", head, new)
        if before.is_written_like(after) and not before.variables_unlike(after):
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
    yield from _of_computed_properties(base, head)


def _of_computed_properties(base: Artifacts, head: Artifacts) -> Iterator[Edit]:
    """Yield an edit for each YAML property whose Jinja reads the environment and is not known to be as it was.

    A manifest holds only what that Jinja gave where dbt ran.
    """
    was, now = (build.beside.get("computed_properties") for build in (base, head))
    for (place,), _, content in differences(was or {}, now or {}) if not is_one_run(base, head) else ():
        *names, setting = json.loads(place)
        sides = [{key for key, node in build.nodes.items() if _is_called(node, names)} for build in (base, head)]
        if any(sides) and not all(sides) and {*base.disabled, *head.disabled}.isdisjoint(sides[0] | sides[1]):
            # What is added or removed is a change of its own.
            continue
        why = f"its setting {setting} depends on where dbt runs, and {NO_FILES if None in (was, now) else 'was edited'}"
        yield Edit(f"the {setting} of {'.'.join(names)}", [*map(node_key, sides[0])], content, why=why)


def _is_called(node: Node, names: list[str]) -> bool:
    """`names` lead to a model, a source or one of its tables, and perhaps on to a column."""
    own = [node["source_name"], node["name"]] if node["resource_type"] == "source" else [node["name"]]
    return all(ours == theirs for ours, theirs in zip(own, names, strict=False))


def is_one_run(base: Artifacts, head: Artifacts) -> bool:
    return bool(run := base.metadata.get("invocation_id")) and run == head.metadata.get("invocation_id")


def _undispatched(name: str) -> str:
    """Return `create_table_as` for `duckdb__create_table_as`."""
    return name.rpartition("__")[2]
