"""CI builds into its own database and schema. This writes a build as if it stood where another does."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from lineage.readers.dbt import assets
from lineage.readers.dbt.artifacts import Artifacts, Node, parents
from lineage.sql.dialects import Dialect

_PART = re.compile(r'"[^"]*"|`[^`]*`|\[[^\]]*\]|[^.]+')
_PLAIN = re.compile(r"[A-Za-z_]\w*")


class Place(NamedTuple):
    database: str | None
    schema: str | None
    table: str | None
    relation: str | None

    @classmethod
    def of(cls, node: Node) -> "Place":
        table = node.get("identifier") or node.get("alias") or node.get("name")
        return cls(node.get("database"), node.get("schema"), table, node.get("relation_name"))

    @classmethod
    def called(cls, name: str, like: Node, dialect: Dialect) -> "Place":
        """The table of this name, spelt as dbt would have spelt it for that node."""
        own, wanted = cls.of(like), name.split(".")
        if list(assets.table_parts(like, dialect)) == wanted:
            return own
        written = _PART.findall(own.relation or "")[-len(wanted) :]
        written = [*[""] * (len(wanted) - len(written)), *written]
        relation = ".".join(_spelt(part, old, dialect) for part, old in zip(wanted, written, strict=True))
        *_, database, schema, table = None, None, *wanted
        return cls(database, schema, table, own.relation and relation)


def _spelt(part: str, like: str, dialect: Dialect) -> str:
    if like[:1] in ('"', "`", "["):
        return f"{like[0]}{part}{like[-1]}"
    if dialect.fold(like) == part:
        return like
    if _PLAIN.fullmatch(part) and dialect.fold(part) == part:
        return part.lower() if like.islower() and dialect.fold(part.lower()) == part else part
    return f"{dialect.grammar.IDENTIFIER_START}{part}{dialect.grammar.IDENTIFIER_END}"


def moved(artifacts: Artifacts, places: Mapping[str, Place], dialect: Dialect) -> Artifacts:
    """A node that has no place goes where the others of its schema went."""
    nodes = artifacts.nodes
    tables = {key: node for key, node in nodes.items() if node.get("resource_type") in assets.DATASET_TYPES}
    neighbours: dict[tuple[str | None, ...], Counter[str]] = defaultdict(Counter)
    for key in tables.keys() & places.keys():
        if tables[key]["resource_type"] != "source":
            neighbours[Place.of(tables[key])[:2]][
                ".".join(assets.table_parts(_at(tables[key], places[key]), dialect)[:-1])
            ] += 1
    places = {key: place for key, place in places.items() if key in tables}
    for key, node in tables.items():
        if key not in places and node["resource_type"] != "source" and (counts := neighbours.get(Place.of(node)[:2])):
            schema = max(sorted(counts), key=counts.__getitem__)
            places[key] = Place.called(f"{schema}.{assets.table_parts(node, dialect)[-1]}", node, dialect)
    spellings = {
        key: (old, place.relation)
        for key, place in places.items()
        if (old := nodes[key].get("relation_name")) and place.relation and old != place.relation
    }
    return replace(artifacts, nodes={key: _rewritten(key, node, places, spellings) for key, node in nodes.items()})


def _at(node: Node, place: Place) -> Node:
    name = "identifier" if node["resource_type"] == "source" else "alias"
    relation = place.relation if node.get("relation_name") and place.relation else None
    return node | {"database": place.database, "schema": place.schema, name: place.table, "relation_name": relation}


def _rewritten(key: str, node: Node, places: Mapping[str, Place], spellings: Mapping[str, tuple[str, str]]) -> Node:
    result = _at(node, places[key]) if key in places else node
    if not (sql := node.get("compiled_code")):
        return result
    # Each ephemeral model is compared once, as a model of its own.
    for pasted in filter(None, ((each.get("sql") or "").strip() for each in node.get("extra_ctes") or ())):
        sql = sql.replace(pasted, f"{pasted.split()[0]} as (select /* an ephemeral model */ null)", 1)
    names = dict(spellings[each] for each in (key, *parents(node)) if each in spellings)
    if names:
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        sql = re.sub(f"(?:{pattern})(?!\\w)", lambda found: names[found[0]], sql)
    return result | {"compiled_code": sql, "extra_ctes": []}
