"""manifest.json and catalog.json, read leniently: Fusion leaves out keys that Core writes."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from accounts.errors import BadInput
from lineage.readers import dbt_beside
from lineage.readers.files import InputFile

Node = dict[str, Any]
_VERSIONS = range(7, 13)
_SECTIONS = ("nodes", "sources", "exposures", "semantic_models", "metrics", "saved_queries")
_JINJA = re.compile(r"\{[{%].*?(?:[}%]\}|\Z)", re.S)
_CALL = re.compile(r"\b(\w+)\s*\(")


@dataclass(frozen=True)
class Artifacts:
    metadata: Node
    nodes: dict[str, Node]
    """Every section's nodes, by unique id."""
    groups: dict[str, Node]
    catalog: dict[str, Node] | None
    macros: dict[str, Node]
    beside: Node = field(default_factory=dict)
    """What the project's folder adds, if it was at hand."""

    def macros_of(self, node: Node) -> list[str]:
        """The code of those that it calls, at any depth. dbt's own are left out, as they vary with its version."""
        found: dict[str, Node] = {}
        # dbt lists the macros that ran, so not those in a branch that it did not take.
        code = node.get("raw_code") or ""
        pending = [node, self.caller(code if "is_incremental" in code else "")]
        while pending:
            for key in (pending.pop().get("depends_on") or {}).get("macros") or ():
                if key in self.macros and key not in found:
                    found[key] = self.macros[key]
                    pending.append(found[key])
        return [each.get("macro_sql") or "" for _, each in sorted(found.items()) if not self.is_built_in(each)]

    def caller(self, template: str) -> Node:
        """A node that depends on the macros which the template names."""
        called = _CALL.findall(" ".join(_JINJA.findall(template)))
        return {"depends_on": {"macros": [key for name in called for key in self._macros_by_name.get(name, ())]}}

    @cached_property
    def _macros_by_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for key, macro in self.macros.items():
            found.setdefault(macro.get("name", ""), []).extend([] if self.is_built_in(macro) else [key])
        return found

    @cached_property
    def own_macros(self) -> list[Node]:
        """Only the project's own take the place of dbt's."""
        name = self.project_name
        return [each for _, each in sorted(self.macros.items()) if each.get("package_name") == name]

    def is_built_in(self, macro: Node) -> bool:
        return macro.get("package_name") in ("dbt", f"dbt_{self.metadata.get('adapter_type')}")

    @property
    def project_name(self) -> str:
        """Before v10 a manifest does not name its project, so the commonest package stands in."""
        packages = [str(node.get("package_name", "dbt")) for node in self.nodes.values()]
        return str(self.metadata.get("project_name") or max(sorted(set(packages)), key=packages.count))


@contextmanager
def refusing_damage() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"The dbt files are damaged: a node lacks a field or has the wrong type ({error}).") from None


@refusing_damage()
def load(files: list[InputFile]) -> Artifacts:
    found = {kind: (file.name, document) for file in files for kind, document in [_identify(file)]}
    if "manifest" not in found:
        raise BadInput(f"{files[0].name} is a dbt {next(iter(found))} file. Weir needs manifest.json.")
    name, manifest = found.pop("manifest")
    catalog = found.pop("catalog", None)
    for kind, (other, _) in found.items():
        if other == "catalog.json":
            raise BadInput(f"catalog.json is a dbt {kind} file, not a catalog.")
    if len(files) > 1 + bool(catalog) + len(found):
        raise BadInput("One import takes one manifest.json and at most one catalog.json.")
    nodes = _nodes(name, manifest, _SECTIONS)
    if not nodes:
        raise BadInput(f"{name} holds no models, sources or seeds.")
    groups = {group["name"]: group for group in _nodes(name, manifest, ("groups",)).values()}
    macros = _nodes(name, manifest, ("macros",))
    tables = _nodes(*catalog, ("nodes", "sources")) if catalog else None
    beside = found.get(dbt_beside.KIND, ("", {}))[1]
    for checksum in (node.get("checksum") or {} for node in nodes.values()):
        if checksum.get("name") == "path":
            checksum["file"] = beside.get("seeds", {}).get(checksum.get("checksum"), "")
    return Artifacts(manifest["metadata"], nodes, groups, tables, macros, beside)


def _identify(file: InputFile) -> tuple[str, Node]:
    try:
        document = json.loads(file.text)
    except json.JSONDecodeError as error:
        raise BadInput(f"{file.name} is not JSON, or is cut short: {error}.") from None
    except RecursionError:
        raise BadInput(f"{file.name} is nested too deeply to be a dbt file.") from None
    metadata = document.get("metadata") if isinstance(document, dict) else None
    schema = metadata.get("dbt_schema_version") if isinstance(metadata, dict) else None
    match = re.search(r"/([\w-]+)/v(\d+)", str(schema))
    if not match:
        raise BadInput(f"{file.name} is not a file that dbt wrote: it has no metadata.dbt_schema_version.")
    if match[1] == "manifest" and int(match[2]) not in _VERSIONS:
        raise BadInput(f"{file.name} is a v{match[2]} manifest. Weir reads v7 to v12 (dbt 1.3 and later).")
    return match[1], document


def _nodes(name: str, document: Node, sections: tuple[str, ...]) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for section in sections:
        entries = document.get(section) or {}
        if not isinstance(entries, dict) or not all(isinstance(entry, dict) for entry in entries.values()):
            raise BadInput(f"{name} is damaged: '{section}' is not a mapping of ids to nodes.")
        nodes.update(entries)
    return nodes


def config(node: Node) -> Node:
    return node.get("config") or {}


def meta(node: Node) -> Node:
    return {**(node.get("source_meta") or {}), **(config(node).get("meta") or {}), **(node.get("meta") or {})}


def parents(node: Node) -> list[str]:
    return list(dict.fromkeys((node.get("depends_on") or {}).get("nodes") or ()))


def as_list(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str) and each]
