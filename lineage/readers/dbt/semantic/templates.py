"""The calls by which filters and saved queries name things: Dimension(), TimeDimension(), Entity() and Metric()."""

import ast
import re
from typing import Any, NamedTuple

from lineage.readers.dbt.artifacts import as_list

TEMPLATE = re.compile(r"\{\{-?([^{}]*?)-?\}\}")
# dbt 1.6 also wrote them as `dimension` and `time_dimension`.
_FUNCTIONS = ("dimension", "timedimension", "entity", "metric")
_NAME_KEYWORDS = ("name", "dimension_name", "time_dimension_name", "entity_name", "metric_name")


class Call(NamedTuple):
    parts: tuple[str, ...]
    """The entities that lead to it, then its name, and perhaps a grain."""
    is_metric: bool = False
    group_by: tuple[str, ...] = ()
    grain: str = ""

    @property
    def column(self) -> str:
        """What MetricFlow calls it in SQL."""
        return "__".join(filter(None, (*self.group_by, *self.parts, self.grain)))


def parse_call(text: str) -> Call | None:
    """Jinja writes a call as Python does. Nothing is evaluated."""
    if re.fullmatch(r"\w+", text.strip()):
        return Call(tuple(text.strip().lower().split("__")))
    try:
        return _call(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None


def _call(tree: ast.expr) -> Call | None:
    if not isinstance(tree, ast.Call):
        return None
    given = [ast.literal_eval(each) for each in tree.args]
    named = {each.arg: ast.literal_eval(each.value) for each in tree.keywords}
    if isinstance(tree.func, ast.Attribute):
        call, grains = _call(tree.func.value), as_list([*given, *named.values()])
        return call._replace(grain=grains[0].lower()) if call and grains and tree.func.attr == "grain" else call
    function = tree.func.id.lower().replace("_", "") if isinstance(tree.func, ast.Name) else ""
    names = as_list([*given[:1], *map(named.get, _NAME_KEYWORDS)])
    if function not in _FUNCTIONS or not names:
        return None
    listed = next((list(each) for each in (*given[1:], *named.values()) if isinstance(each, list | tuple)), [])
    entities = tuple(each.lower() for each in as_list(listed))
    if function == "metric":
        return Call((names[0].lower(),), True, entities)
    grain = next(iter(as_list([*given[1:2], named.get("time_granularity_name")])), "")
    return Call((*entities, *names[0].lower().split("__")), grain=grain.lower())


def filters_in(written: Any) -> list[str]:
    """v10 holds one filter, and later versions a list of them."""
    if isinstance(written, dict):
        return filters_in(written.get("where_filters") or written.get("where_sql_template"))
    if isinstance(written, list):
        return [text for each in written for text in filters_in(each)]
    return [written.strip()] if isinstance(written, str) and written.strip() else []


def in_plain_sql(template: str) -> str:
    return TEMPLATE.sub(lambda match: call.column if (call := parse_call(match[1])) else match[0], template)
