"""`on-run-start` and `on-run-end` are no assets, so each counts as a hook of the tables that it alters."""

import re
from dataclasses import replace

from lineage.readers.dbt.artifacts import Artifacts, Node, config

_WRITE = re.compile(
    r"\b(?:delete\s+from|update(?!\s+set\b)|insert\s+(?:into|overwrite)|merge\s+into|copy\s+into|truncate"
    r"|(?:alter|drop|replace)\s+(?:table|view))\s+(?:table\s+|if\s+exists\s+|only\s+)?((?:\{\{.*?\}\}|[^\s;(])+)",
    re.I | re.S,
)
_CALL = re.compile(r"(?:^|;)\s*(?:call|exec|execute)\s", re.I)
_REFERENCE = re.compile(r"""\{\{-?\s*(?:ref|source)\([^()]*['"](\w+)['"][^()'"]*\)\s*-?\}\}""")
_ANY_TABLE = "*"


def attached(artifacts: Artifacts) -> Artifacts:
    nodes = dict(artifacts.nodes)
    for hook in (node for node in artifacts.nodes.values() if node.get("resource_type") == "operation"):
        code = "\n".join([hook.get("raw_code") or "", *artifacts.macros_of(hook)])
        names = _altered(code)
        for key, node in nodes.items():
            # A package's hook is taken to look after that package's tables.
            may_be_meant = _ANY_TABLE in names and node.get("package_name") == hook.get("package_name")
            if _is_table(node) and (may_be_meant or names & _names(node)):
                hooks = [*(config(node).get("post-hook") or ()), {"sql": " ".join(code.split())}]
                nodes[key] = node | {"config": config(node) | {"post-hook": hooks}}
    return replace(artifacts, nodes=nodes)


def _altered(code: str) -> set[str]:
    targets = [_REFERENCE.sub(r"\1", target) for target in _WRITE.findall(code)]
    leaves = {re.sub(r"\{\{.*?\}\}", "{", target, flags=re.S).rpartition(".")[2] for target in targets}
    names = {_ANY_TABLE if "{" in leaf else leaf.strip("\"'`[]").lower() for leaf in leaves}
    return names | ({_ANY_TABLE} if _CALL.search(code) else set())


def _is_table(node: Node) -> bool:
    kinds = ("model", "seed", "snapshot", "source")
    return node.get("resource_type") in kinds and config(node).get("materialized") != "ephemeral"


def _names(node: Node) -> set[str]:
    return {str(node[name]).lower() for name in ("name", "alias", "identifier") if node.get(name)}
