"""A declarations file to a Batch."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from accounts.errors import BadInput
from lineage import names
from lineage.batch import Asset, Batch
from lineage.readers.collector import Collector, Context
from lineage.readers.declarations import assets, format
from lineage.readers.declarations.directory import WithDeclared
from lineage.readers.declarations.loading import Entry, Loaded
from lineage.readers.declarations.queries import Query
from lineage.readers.declarations.references import Part, references
from lineage.readers.declarations.wiring import Wiring
from lineage.readers.tracing import Trace, Work, run_in_order, without_cycles
from lineage.sql.dialects import Dialect, find_dialect
from lineage.sql.workshop import Workshop
from lineage.vocabulary import AssetKey, AssetKind

# Any field of these may come from an asset that they use as a whole. Other kinds show it beside their fields.
_COMPUTED = (AssetKind.METRIC, AssetKind.AI_FEATURE, AssetKind.AI_MODEL)
_STAND_ALONE = (AssetKind.SYSTEM, AssetKind.DATASET)


def read(loaded: Loaded, context: Context) -> Batch:
    with Workshop(sum(len(entry.said.sql) for entry in loaded.entries)) as workshop:
        reader = _Reader(loaded, Collector(context), workshop)
        order = without_cycles({key: list(reader.parents(entry)) for key, entry in reader.entries.items()})
        run_in_order(order, reader.connect, workshop, context.progress)
    reader.note_unconnected()
    return reader.collector.batch()


class _Reader:
    def __init__(self, loaded: Loaded, collector: Collector, workshop: Workshop) -> None:
        self.loaded, self.collector, self.workshop = loaded, collector, workshop
        self.entries: dict[AssetKey, Entry] = {}
        spellings: dict[str, Entry] = {}
        for entry in loaded.entries:
            with entry.at("name"):
                asset = assets.described(entry.said, loaded.path, collector)
                if (first := spellings.setdefault(asset.key.full_reference.lower(), entry)) is not entry:
                    raise BadInput(f"It is declared twice, first at {first.tree.where(first.place)}.")
            collector.add(asset)
            self.entries[asset.key] = entry
        self.directory = WithDeclared(collector)

    def parents(self, entry: Entry) -> Iterator[AssetKey]:
        """An asset's fields are known only once it is connected, so those that it names go first."""
        for reference in references(entry.said):
            for new_column in (False, True):
                with suppress(BadInput):
                    yield names.find(reference.name, self.directory, new_column).asset.key
                    break

    def connect(self, key: AssetKey) -> Work[None]:
        entry, asset = self.entries[key], self.collector.assets[key]
        # A dataset that another import has keeps the columns that it has there.
        known = asset if asset.defined else self.directory.known_elsewhere(key) or asset
        query = Trace()
        if entry.said.sql:
            with entry.at("sql"):
                process = f"{self.loaded.path}#{key.reference}"
                asked = Query(entry.said.sql, self._dialect(entry.said), known, process, self.collector, self.directory)
                query = yield from asked.trace(self.workshop)
            known = replace(known, columns=known.columns or query.shape.columns)
        wiring = self._wired(entry, known)
        listed = wiring.trace(has_query=bool(entry.said.sql))
        self.collector.edges += (*query.edges, *listed.edges)
        self.collector.traces[key] = Trace(processes=query.processes + listed.processes, gaps=query.gaps + listed.gaps)
        if asset.defined:
            with entry.at("contract"):
                self.collector.add(self._finished(known, entry.said, wiring))

    def note_unconnected(self) -> None:
        fed = {edge.target for edge in self.collector.edges}
        fed |= {key for key, entry in self.entries.items() if getattr(entry.said, "forbidden_in", None)}
        alone = [key for key in self.entries if key not in fed and key.kind not in _STAND_ALONE]
        if listed := [key.reference for key in alone if not self.directory.known_elsewhere(key)]:
            self.collector.notes.append(
                f"No change can reach {names.listing(listed)}. Say what each depends on, with 'uses' or 'sql'."
            )

    def _dialect(self, said: format.Declaration) -> Dialect:
        dialect = said.dialect or self.loaded.dialect or self.collector.context.dialect
        if not dialect:
            raise BadInput("Its SQL needs a dialect. Add a line such as 'dialect: postgres' at the top of the file.")
        return find_dialect(dialect)

    def _wired(self, entry: Entry, asset: Asset) -> Wiring:
        said = entry.said
        wiring = Wiring(
            asset, self.loaded.path, _outputs(said, asset), self.collector.assets[asset.key].defined or bool(said.sql)
        )
        for reference in references(said):
            with entry.at(*reference.place):
                source, column = reference.find(self.directory)
                use = reference.use
                if isinstance(said, format.Metric) and reference.part == Part.USE and not use.aggregate:
                    is_measure = source.key.kind != AssetKind.METRIC and (column or said.aggregation == "count")
                    use = use.model_copy(update={"aggregate": said.aggregation if is_measure else None})
                wiring.add(reference.part, use, source, column)
        return wiring

    def _finished(self, asset: Asset, said: format.Declaration, wiring: Wiring) -> Asset:
        columns = tuple(wiring.fields.values())
        attributes = {**assets.definition(said, wiring.shown), **asset.attributes}
        if said.sql or wiring.dialect:
            attributes["dialect"] = self._dialect(said).name if said.sql else wiring.dialect
        if isinstance(said, format.Contracted) and said.contract:
            if not columns:
                raise BadInput("A contract fixes its fields, but it has none. List columns under 'uses'.")
            attributes["contract"] = {column.name: column.type for column in columns}
        complete = asset.complete or (asset.key.kind in _COMPUTED and bool(columns))
        return replace(asset, columns=columns, complete=complete, attributes=attributes)


def _outputs(said: format.Declaration, asset: Asset) -> list[str]:
    if isinstance(said, format.Metric):
        return [column.name for column in asset.columns] or [asset.key.name]
    return [each.name for each in said.outputs] if isinstance(said, format.AiModel) else []
