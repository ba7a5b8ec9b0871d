"""All that the rules need to know of some assets, read from the graph in a few queries."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from curation.propagation import quality
from curation.propagation.passages import Passage, passages
from lineage.batch import Asset, Edge
from lineage.governance import WHOLE, Field, Ruling, Stated
from lineage.graph import Graph, Node, without_superseded
from lineage.vocabulary import AssetKey, AssetKind, Role, Transformation

CHECKS = (AssetKind.TEST, AssetKind.QUALITY_RULE)
SCOPES = (AssetKind.POLICY, AssetKind.DATA_PRODUCT)
# Tests of each value alone, which no filter can make false. A test of a mean or a row count is not among them.
_VALUE_TESTS = ("not_null", "unique", "accepted_", "relationships", "not_empty_string", "expect_column_values_to_")


class Dossier(NamedTuple):
    asset: Asset
    passages: Sequence[Passage]
    reading: quality.Reading
    stated: Sequence[Stated]
    rulings: Sequence[Ruling]


def gather(graph: Graph, keys: Collection[AssetKey], with_wording: bool) -> dict[AssetKey, Dossier]:
    """Without `with_wording`, descriptions, units and quality rules are left out."""
    nodes, stated, rulings = graph.nodes(keys), graph.stated(keys), graph.rulings(keys)
    into, attached = defaultdict(list), defaultdict(list)
    for edge in sorted(without_superseded(graph.edges_into(keys)), key=_by_content):
        into[edge.target].append(edge)
    for edge in graph.edges_to_kinds(keys, (*SCOPES, *CHECKS) if with_wording else SCOPES):
        attached[edge.source].append(edge)
    others = graph.nodes({edge.target for edges in attached.values() for edge in edges})
    joining = {key for key, edges in into.items() if any(Transformation.JOINS in e.transformations for e in edges)}
    joins = graph.joins_into(joining) if with_wording and joining else {}
    return {
        key: Dossier(
            node.asset,
            passages(into[key]),
            quality.Reading(
                [edge for edge in into[key] if edge.role == Role.READS],
                joins.get(key, ()),
                node.asset.attributes.get("grain"),
            ),
            [
                *stated.get(key, ()),
                *(_in_code(node.asset) if with_wording else ()),
                *sorted(set(_by_attachment(node.asset, attached[key], others))),
            ],
            rulings.get(key, ()),
        )
        for key, node in nodes.items()
    }


def _by_content(edge: Edge) -> tuple[object, ...]:
    return edge.is_uncertain, bool(edge.job), edge.source, edge.source_column or "", edge.process, edge.expression


def _in_code(asset: Asset) -> Iterator[Stated]:
    if asset.description:
        yield Stated(WHOLE, Field.DESCRIPTION, asset.description)
    yield from (Stated(each.name, Field.DESCRIPTION, each.description) for each in asset.columns if each.description)
    if unit := asset.attributes.get("unit"):
        yield from (Stated(column, Field.UNIT, unit) for column in (WHOLE, asset.key.name))


def _by_attachment(asset: Asset, edges: Sequence[Edge], others: Mapping[AssetKey, Node]) -> Iterator[Stated]:
    if asset.key.kind == AssetKind.DATA_PRODUCT:
        yield Stated(WHOLE, Field.DATA_PRODUCT, asset.key.name)
    for edge in edges:
        if edge.target not in others:
            continue
        other = others[edge.target].asset
        if other.key.kind == AssetKind.POLICY and (edge.role == Role.MENTION or edge.meaning.whole):
            yield Stated(edge.source_column or WHOLE, Field.POLICIES, other.key.name)
        elif other.key.kind == AssetKind.DATA_PRODUCT and asset.key.kind != AssetKind.DATA_PRODUCT:
            yield Stated(WHOLE, Field.DATA_PRODUCT, other.key.name)
        elif other.key.kind in CHECKS:
            yield from _checked(asset, edge, other)


def _checked(asset: Asset, edge: Edge, check: Asset) -> Iterator[Stated]:
    said = check.attributes
    if "test" not in said:
        if edge.source_column and edge.meaning.literals and not edge.transformations:
            yield Stated(edge.source_column, Field.CODES, ", ".join(edge.meaning.literals))
        return
    name, column = said["test"].rpartition(".")[2], str(said.get("column") or "").strip('"`')
    is_its_own = said.get("belongs_to") in (None, *(key.name for key in asset.keys))
    if edge.role == Role.READS and column and is_its_own and name.startswith(_VALUE_TESTS) and not said.get("filters"):
        arguments = said.get("arguments", ())
        values = [each.removeprefix("values: ") for each in arguments if each.startswith("values: ")]
        if name == quality.ACCEPTED and values:
            yield Stated(column, Field.CODES, values[0])
        else:
            rule = f"{name} ({', '.join(arguments)})".replace(";", ",") if arguments else name
            yield Stated(column, Field.QUALITY_RULES, rule)
