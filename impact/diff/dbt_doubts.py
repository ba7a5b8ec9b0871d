"""Edits to a dbt project whose result its compiled SQL does not show."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from impact.diff.definitions import change
from impact.diff.query_hash import digest
from impact.diff.sides import Side
from impact.rules.changes import Aspect, Change, ChangeKind
from impact.rules.seeds import dialect_of
from lineage.batch import Asset, Batch
from lineage.readers.dbt import jinja, settings
from lineage.readers.dbt.artifacts import Artifacts, Node, config
from lineage.sql.types import same_type


class Doubt(NamedTuple):
    logic: str
    why: str = ""


class Earlier(NamedTuple):
    """A node as the base or the last import has it."""

    branches: Mapping[str, str]
    variables: str
    is_compiled: bool
    traces: Mapping[str, str]


def vouched_for(was: Earlier, imported: Mapping[str, Any], node: Node, head: Artifacts) -> Earlier:
    """What the head shares with the last import is in production already, whatever the base leaves open."""
    if (file := imported.get("traces", {}).get("file")) and file == settings.traces(node, head).get("file"):
        was = was._replace(traces={})
    values = imported.get("variables", settings.UNKNOWN_VALUES)
    if settings.UNKNOWN_VALUES not in values and values == settings.variables(node, head):
        was = was._replace(variables="")
    return was


def doubt(was: Earlier, node: Node, head: Artifacts) -> Doubt | None:
    if logic := _unseen_variables(was, node, head):
        return Doubt(
            logic, "dbt did not compile a variable that it reads, and the projects' files differ or are missing"
        )
    if logic := _unseen_rows(was.traces, settings.traces(node, head)):
        return Doubt(logic, "dbt gives no checksum past 1 MB, and its file is not beside both builds")
    return Doubt(logic) if (logic := unseen_edit(was.branches, node, head)) else None


def unseen_edit(was: Mapping[str, str], node: Node, head: Artifacts) -> str:
    """A digest, if an `is_incremental()` branch was edited that this build did not take."""
    if config(node).get("materialized") != "incremental" or not node.get("compiled_code"):
        return ""
    now = jinja.branches(node, head)
    if was == now:
        return ""
    unseen = "later" if jinja.is_first_build(node) else "first"
    # An older import has no digest of the macros.
    differs = was.get(unseen) != now.get(unseen) or was.get("macros") not in (None, now.get("macros"))
    return digest(sorted(now.items())) if differs else ""


def _unseen_variables(was: Earlier, node: Node, head: Artifacts) -> str:
    """Compiled SQL shows the values, but for those in hooks and in an `is_incremental()` branch that was not taken."""
    is_shown = was.is_compiled and node.get("compiled_code")
    if not was.variables or (is_shown and not (settings.hooks(node) or was.branches)):
        return ""
    now = settings.variables(node, head)
    is_hidden = settings.hides_variables(node, head) or was.variables.startswith(settings.OF_ONE_RUN)
    if now in (was.variables, "") or (is_shown and not is_hidden and settings.UNKNOWN_VALUES in (was.variables, now)):
        return ""
    return digest(now.split()[0], sorted(jinja.branches(node, head).items()))


def _unseen_rows(was: Mapping[str, str], now: Mapping[str, str]) -> str:
    """Two files that differ leave no doubt, and nor does a seed that is large on one side alone."""
    surest = next((name for name in now if name in was), None)
    if not (was and now) or surest == "file" or (surest and was[surest] == now[surest]):
        return ""
    return digest(now.get("file") or now.get("size"))


def refused(before: Batch, after: Batch) -> Iterator[Change]:
    """Models that dbt would no longer build. What an unedited one loses through a * is a finding, and no change."""
    base, head = Side(before), Side(after)
    for key, asset in head.assets.items():
        old = base.assets.get(key)
        was, now = old.attributes if old else {}, asset.attributes
        is_rewritten = key not in after.unchanged and base.code(key) != head.code(key)
        if not is_rewritten and all(was.get(name) == now.get(name) for name in ("contract", "key_columns")):
            continue
        misfits = set(now.get("misfits", ())) - set(was.get("misfits", ()))
        if misfits := misfits | (_retyped_on_paper(old, asset) if old and not is_rewritten else set()):
            yield change(ChangeKind.REDEFINE, asset, aspect=Aspect.UNKNOWN, logic=digest(sorted(misfits)))


def against_contracts(changes: Iterable[Change], head: Batch) -> Iterator[Change]:
    """Nor would dbt build a model whose SQL gives a column another type than its contract does."""
    models = {asset.key: asset for asset in head.assets if {"dbt_id", "contract"} <= asset.attributes.keys()}
    for each in changes:
        if each.kind == ChangeKind.RETYPE and each.to and (asset := models.get(each.asset)):
            promised = asset.attributes["contract"].get(each.column)
            if promised and _differ(each.to, promised, asset):
                yield change(ChangeKind.REDEFINE, asset, aspect=Aspect.UNKNOWN, logic=digest(each.column, promised))


def _retyped_on_paper(before: Asset, after: Asset) -> set[str]:
    """Columns whose contract names a new type that the table does not have."""
    was, now = (each.attributes.get("contract", {}) for each in (before, after))
    return {
        f"{name} {now[name]}"
        for name, kind, *_ in after.columns
        if name in was and name in now and _differ(was[name], now[name], after) and _differ(kind, now[name], after)
    }


def _differ(first: str, second: str, asset: Asset) -> bool:
    """dbt's contracts ignore length and scale."""
    return not same_type(first.partition("(")[0], second.partition("(")[0], dialect_of(asset))
