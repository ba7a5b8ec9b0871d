"""No edge leaves a system for the tables that it holds, so a change to it is made to each of them."""

from collections.abc import Sequence

from accounts.errors import BadInput
from impact.rules.changes import Change, ChangeKind
from lineage.graph import Graph
from lineage.systems import members
from lineage.vocabulary import AssetKind


def with_members(changes: Sequence[Change], graph: Graph) -> list[Change]:
    """The changes keep their positions, and those that they imply follow. A system's new name alters no table."""
    of_systems = [
        change
        for change in changes
        if change.asset.kind == AssetKind.SYSTEM and not change.column and change.kind != ChangeKind.RENAME
    ]
    nodes, implied = graph.nodes({change.asset for change in of_systems}) if of_systems else {}, []
    for change in of_systems:
        if change.asset in nodes and (patterns := nodes[change.asset].asset.attributes.get("contains")):
            held = members(nodes[change.asset].asset, graph)
            if not held:
                raise BadInput(f"{change.asset.reference} holds no known asset: nothing matches {', '.join(patterns)}.")
            implied += [change._replace(asset=each.key, label=each.label or each.key.name) for each in held]
    return [*changes, *(change for change in dict.fromkeys(implied) if change not in changes)]
