"""One reading of a project, by asset."""

from collections import defaultdict
from dataclasses import replace

from impact.diff import surroundings
from lineage.batch import Batch, Edge, Gap, Process
from lineage.sql.surroundings.notes import ATTRIBUTE
from lineage.vocabulary import AssetKey, AssetKind, Role


class Side:
    def __init__(self, batch: Batch) -> None:
        self.batch, self.assets = batch, {asset.key: asset for asset in batch.assets}
        self.processes: dict[AssetKey, list[Process]] = defaultdict(list)
        self.edges: dict[AssetKey, list[Edge]] = defaultdict(list)
        self.gaps: dict[AssetKey | None, list[Gap]] = defaultdict(list)
        for process in batch.processes:
            self.processes[process.target].append(process)
        for edge in batch.edges:
            self.edges[edge.target].append(edge)
        for gap in batch.gaps:
            self.gaps[gap.asset].append(gap)
        of_dbt = [each for each in batch.assets if each.key.kind == AssetKind.DATASET and "dbt_id" in each.attributes]
        # An earlier version of Weir imported it, and did not keep every setting.
        self.lacks_settings = bool(of_dbt) and not any("placement" in each.attributes for each in of_dbt)
        self.has_surroundings = any(ATTRIBUTE in each.attributes for each in batch.assets)

    def completed_from(self, base: "Side") -> "Side":
        """With the statements that its reader passed over as unchanged."""
        processes = (each for key in self.batch.unchanged for each in base.processes[key])
        edges = (each for key in self.batch.unchanged for each in base.edges[key])
        own = self.batch
        return Side(
            replace(
                own, assets=(*self.assets.values(),), processes=(*own.processes, *processes), edges=(*own.edges, *edges)
            )
        )

    def read_by(self, key: AssetKey) -> set[AssetKey]:
        """By its own statements."""
        reads = (edge for edge in self.edges[key] if edge.role == Role.READS)
        return {edge.source for edge in reads if not (edge.meaning.idle or edge.meaning.set_off)}

    def makes(self, key: AssetKey) -> bool:
        return key in self.assets and (
            self.assets[key].built or bool(self.processes[key]) or key in self.batch.unchanged
        )

    def code(self, key: AssetKey) -> list[str]:
        return sorted(process.code for process in self.processes[key])

    def writes(self, key: AssetKey) -> int:
        """How many statements write into it while it exists apart from them."""
        return len({(each.name, each.code) for each in self.processes[key] if each.binding and each.binding.modifies})

    def writing(self, key: AssetKey) -> set[str]:
        """The code of those."""
        return {each.code for each in self.processes[key] if each.binding and each.binding.modifies}

    def shown(self, key: AssetKey) -> str:
        """All that a diff shows of it."""
        if not (asset := self.assets.get(key)):
            return "\n".join(self.code(key))
        columns = asset.columns if not self.processes[key] or self.writes(key) else ()
        listed = (f"{each.name} {each.type}".strip() for each in columns)
        return "\n".join([*listed, *surroundings.shown(asset), *self.code(key)])
