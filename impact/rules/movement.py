"""What a team decided on, and how that differs from what reaches it now."""

from typing import Any

from impact.rules.assessment import Finding
from impact.rules.routing import Share
from lineage.vocabulary import in_words

Basis = dict[str, dict[str, Any]]
"""By a key that outlasts an edit: what it is, how it reads, and the facts that the digest covers."""


def basis_of(share: Share) -> Basis:
    basis: Basis = {}
    for each in share.changes.values():
        key = f"change {each['kind']} {each['namespace']} {each['asset_kind']} {each['asset']} {each['column']}"
        facts = {"new value": each["to"], "logic": each.get("logic"), "protection": each.get("lowers")}
        basis[key + (f" {each['to']}" if key in basis else "")] = _item("change", each["summary"], facts)
    for each in share.findings:
        key = f"finding {each['namespace']} {each['kind']} {each['asset']}"
        basis[key] = _item("finding", each["why"], _facts(each))
    for each in share.doubts:
        text = f"{each['asset'] or 'The project'}: {in_words(each['reason'])}"
        basis[f"gap {text}"] = _item("gap", text, {})
    return basis


def moved(before: Basis, now: Basis) -> list[dict[str, Any]]:
    found = []
    for key in (*now, *(key for key in before if key not in now)):
        old, new = before.get(key), now.get(key)
        differs = (
            [name for name, value in new["facts"].items() if old["facts"].get(name) != value] if old and new else []
        )
        if differs or not (old and new):
            item = new or before[key]
            found.append(
                {
                    "what": item["what"],
                    "how": "different" if differs else "new" if new else "gone",
                    "text": item["text"],
                    "differs_in": differs,
                    "was": old["text"] if old and old["text"] != item["text"] else None,
                }
            )
    return found


def _item(what: str, text: str, facts: dict[str, Any]) -> dict[str, Any]:
    return {"what": what, "text": text, "facts": facts}


def _facts(finding: Finding) -> dict[str, Any]:
    ends = ("source", "source_column", "target", "target_column")
    return {
        "effect": finding["effect"],
        "columns": finding["columns"],
        "technical class": finding["technical"],
        "criticality": [finding["criticality"], finding["feeds_criticality"]],
        "path": [[hop[end] for end in ends] for hop in finding["path"]],
        "expressions": [[hop["expression"], *hop["transformations"]] for hop in finding["path"]],
        "policy violations": finding.get("violations"),
    }
