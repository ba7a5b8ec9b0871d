"""CI builds into its own database and schema. This writes a build as if it stood where another does."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from lineage.closure import closure
from lineage.readers.dbt import assets
from lineage.readers.dbt.artifacts import Artifacts, Node, config, parents, without_pasted_models
from lineage.readers.dbt.jinja import code_of
from lineage.sql.dialects import Dialect

_BUILT = ("model", "seed", "snapshot")
_QUOTED = r'"[^"]*"|`[^`]*`|\[[^\]]*\]'
_PART = re.compile(f"{_QUOTED}|[^.]+")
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


def new_name(old: Node, new: Node) -> str:
    """Return the table's new name if its author has moved or renamed it. A macro that names CI's tables has not."""
    if old["resource_type"] == "source" or not (old.get("relation_name") and new.get("relation_name")):
        return ""
    was, now = ({**config(each), **(each.get("unrendered_config") or {})} for each in (old, new))

    def is_moved(part: str) -> bool:
        before, after = (each.get(part) or each.get(f"target_{part}") for each in (was, now))
        return (before or "") != (after or "") and old.get(part) != new.get(part)

    moved = [str(new.get(part)) for part in ("database", "schema") if is_moved(part)]
    is_called_so = (was.get("alias"), old["name"]) == (now.get("alias"), new["name"])
    is_renamed = Place.of(old).table != Place.of(new).table and not is_called_so
    return ".".join([*moved, str(Place.of(new).table)]) if moved or is_renamed else ""


def places_in(base: Artifacts, head: Artifacts) -> dict[str, Place]:
    """Return where the base has each of the head's tables. A source that now points elsewhere has no such place."""
    pairs = {key: (base.nodes[key], node) for key, node in head.nodes.items() if key in base.nodes}
    shifts = _shifts((new, Place.of(old)) for old, new in pairs.values() if not new_name(old, new))

    def is_same_source(old: Node, new: Node) -> bool:
        def fits(part: str) -> bool:
            written = old.get(f"unrendered_{part}")
            is_shifted = old.get(part) in (new.get(part), shifted(new.get(part), shifts))
            was, now = code_of(written or "", base), code_of(new.get(f"unrendered_{part}") or "", head)
            return is_shifted or bool(written and was.is_same_as(now))

        return Place.of(old).table == Place.of(new).table and fits("database") and fits("schema")

    return {
        key: Place.of(old)
        for key, (old, new) in pairs.items()
        if old["resource_type"] != "source" or is_same_source(old, new)
    }


def _shifts(moves: Iterable[tuple[Node, Place]]) -> dict[str, str]:
    """Return what each database or schema becomes, and each start of one: `pr_12` from `pr_12_staging`."""
    counts = Counter(
        (node.get(part), getattr(place, part))
        for node, place in moves
        if node["resource_type"] in _BUILT
        for part in ("database", "schema")
    )
    shifts = {}
    for (old, new), _ in reversed(counts.most_common()):
        ours, theirs = str(old).split("_"), str(new).split("_")
        shifts[str(old)] = str(new)
        while len(ours) > 1 and len(theirs) > 1 and ours[-1] == theirs[-1]:
            ours, theirs = ours[:-1], theirs[:-1]
        shifts.setdefault("_".join(ours), "_".join(theirs))
    return shifts


def shifted(name: str | None, shifts: Mapping[str, str]) -> str | None:
    start = max((each for each in shifts if f"{name}_".startswith(f"{each}_")), key=len, default="")
    return shifts[start] + name.removeprefix(start) if name and start else name


def moved(
    build: Artifacts, places: Mapping[str, Place], dialect: Dialect, renamed: Container[str] = ()
) -> tuple[Artifacts, dict[str, str]]:
    """Return the build with its tables in these places, and the shifts of databases and schemas that this makes.

    A new model or an export goes where the others of its schema went.
    """
    nodes = build.nodes
    places = {key: place for key, place in places.items() if nodes[key]["resource_type"] in assets.DATASET_TYPES}
    shifts = _shifts(
        (nodes[key], place)
        for key, place in places.items()
        if key not in renamed and not build.is_of_another_project(nodes[key])
    )
    for key, node in nodes.items():
        if key not in places and node["resource_type"] in _BUILT and not build.is_of_another_project(node):
            *around, table = assets.table_parts(node, dialect)
            written = (node.get("database"), node.get("schema"))[-len(around) :]
            parts = [
                own if (new := shifted(old, shifts)) == old else dialect.fold(str(new))
                for own, old in zip(around, written, strict=False)
            ]
            places[key] = Place.called(".".join([*parts, table]), node, dialect)
    spellings = {
        key: (old, place.relation)
        for key, place in places.items()
        if (old := nodes[key].get("relation_name")) and place.relation and old != place.relation
    }

    def pasted_into(key: str) -> list[str]:
        return parents(nodes[key]) if key in nodes and assets.is_ephemeral(nodes[key]) else []

    rewritten = {}
    for key, node in nodes.items():
        named = closure((key, *parents(node)), pasted_into) & spellings.keys()
        rewritten[key] = _rewritten(node, places.get(key), dict(map(spellings.__getitem__, named)), shifts)
    return replace(build, nodes=rewritten), shifts


def _rewritten(node: Node, place: Place | None, names: Mapping[str, str], shifts: Mapping[str, str]) -> Node:
    """Return the node in its place, with the new `names` of the tables in its SQL."""
    if place:
        name = "identifier" if node["resource_type"] == "source" else "alias"
        relation = place.relation if node.get("relation_name") else None
        node = node | {"database": place.database, "schema": place.schema, name: place.table, "relation_name": relation}
    if exports := node.get("exports"):
        node = node | {"exports": [_shifted_export(each, shifts) for each in exports]}
    if not (sql := without_pasted_models(node)):
        return node
    if names:
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        sql = re.sub(f"(?:{pattern})(?!\\w)", lambda found: names[found[0]], sql)
    for function in (each.rpartition(".")[2] for each in parents(node) if each.startswith("function.")):
        sql = re.sub(rf"(?:(?:{_QUOTED}|\w+)\.)+\W?{re.escape(function)}\W?(?=\s*\()", function, sql)
    return node | {"compiled_code": sql, "extra_ctes": []}


def _shifted_export(export: Node, shifts: Mapping[str, str]) -> Node:
    place = export.get("config") or {}
    own = {part: shifted(place[part], shifts) for part in ("database", "schema_name", "schema") if part in place}
    return export | {"config": place | own}
