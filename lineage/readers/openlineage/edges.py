"""A footprint to a Batch. For each output the best source wins: `lineage`, `columnLineage`, the SQL, or all inputs."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

from accounts.errors import BadInput
from lineage.batch import Asset, Batch, Column, Edge, Gap, Process
from lineage.gap_reasons import GapReason
from lineage.identity import spelling
from lineage.names import listing
from lineage.readers import observed_sql
from lineage.readers.observed_sql import Surroundings
from lineage.readers.openlineage import columns, facets
from lineage.readers.openlineage.facts import other_names
from lineage.readers.openlineage.restoring import restored
from lineage.sql.dialects import Dialect, find_dialect
from lineage.sql.script.plans import EPHEMERAL_PREFIX
from lineage.sql.script.skimming import NAME, name_parts
from lineage.vocabulary import DEFAULT_NAMESPACE, LONGEST_NAME, AssetKey, AssetKind, Coverage, Evidence, Role

# Past this many pairs, inputs lead to the job and the job to its outputs.
_MOST_PAIRS = 2500
_TEMPORARY = re.compile(
    rf"\bCREATE\s+(?:OR\s+REPLACE\s+)?(?:LOCAL\s+)?TEMP(?:ORARY)?\s+(?:TABLE|VIEW)\s+({NAME})", re.I
)


def read(said: dict[str, Any], around: Surroundings) -> Batch:
    if "exported" in said:
        return restored(said["exported"], around) or read_roughly(said, around)
    return _as_reported(said, around)


def _as_reported(said: dict[str, Any], around: Surroundings) -> Batch:
    batch = _Reader(said, around).read()
    evidence = Evidence.DECLARED if said["is_definition"] else Evidence.OBSERVED
    return replace(batch, edges=tuple(edge._replace(evidence=evidence) for edge in batch.edges))


def read_roughly(said: dict[str, Any], around: Surroundings) -> Batch:
    """Every input feeds every output."""
    bare: dict[str, Any] = {side: [[*name, {}] for *name, _ in said[side]] for side in ("inputs", "outputs")}
    return _as_reported(said | bare | {"lineage": None, "sql": ""}, around)


class _Reader:
    def __init__(self, said: dict[str, Any], around: Surroundings) -> None:
        self.said, self.around, self.process = said, around, around.job.name
        self.inputs = {around.key_of(namespace, name): its for namespace, name, its in said["inputs"]}
        self.outputs = {around.key_of(namespace, name): its for namespace, name, its in said["outputs"]}
        self.datasets = self.inputs | {key: self.inputs.get(key, {}) | its for key, its in self.outputs.items()}
        self.schemas = {key: facets.Schema.among(its) for key, its in self.datasets.items()}
        self.edges: dict[AssetKey, list[Edge]] = defaultdict(list)
        self.processes: list[Process] = []
        self.gaps: list[Gap] = []
        self.shaped: list[Asset] = []
        self.temporary: set[AssetKey] = set()
        self.read_in_sql: set[tuple[AssetKey, AssetKey]] = set()

    def read(self) -> Batch:
        stated = self._stated()
        listed = {
            key: entry for key, its in self.outputs.items() if key not in stated and (entry := columns.entry_of(its))
        }
        for target, entries in (stated | {key: [entry] for key, entry in listed.items()}).items():
            self.edges[target] += (
                e for entry in entries for e in columns.edges_of(entry, target, self._place, self.process)
            )
        targets = [key for key in self.outputs if key not in stated]
        targets += [self.around.job] if self.said["consumes"] and not stated else []
        if self.said["sql"] and (targets or not (stated or self.inputs)):
            self._add_sql(targets, listed, stated)
        for target in listed:
            if not columns.can_name_filters(self.outputs[target]):
                self._add_pasted_filters(target)
                self._doubt_filters(target)
        self._add_unexplained(targets)
        return self._batch()

    def _stated(self) -> dict[AssetKey, list[facets.Entry]]:
        stated = defaultdict(list)
        lineage = facets.Lineage.among({"lineage": self.said["lineage"]})
        for entry in lineage.entries if lineage else ():
            found = self._place(facets.Input(namespace=entry.namespace, name=entry.name, type=entry.type))
            if found and (entry.inputs is not None or entry.fields):
                stated[found[0]].append(entry)
        for key, its in self.outputs.items():
            if key not in stated and (own := facets.Entry.among(its)) and (own.inputs is not None or own.fields):
                stated[key].append(own)
        return dict(stated)

    def _place(self, given: facets.Input) -> tuple[AssetKey, str | None] | None:
        if len(given.namespace) + len(given.name) > LONGEST_NAME:
            return None
        if given.type.upper() == "JOB":
            return AssetKey(given.namespace, given.name, AssetKind.PROCESS) if given.name else self.around.job, None
        if not (given.namespace and given.name) or EPHEMERAL_PREFIX in given.name:
            return None
        key = self.around.key_of(given.namespace, given.name)
        return key, None if given.field in ("", "*") else self._column(key, given.field)

    def _column(self, key: AssetKey, path: str) -> str:
        """A field inside a struct counts as its column."""
        schema = self.schemas.get(key)
        names = {each.name for each in schema.fields} if schema and "." in path else ()
        return path.partition(".")[0] if path not in names and path.partition(".")[0] in names else path

    def _add_sql(
        self, targets: list[AssetKey], listed: dict[AssetKey, facets.Entry], stated: dict[AssetKey, Any]
    ) -> None:
        """Column lineage without transformations leaves out filters and joins, which the SQL supplies."""
        complete = {key for key, entry in listed.items() if entry.inputs or _has_rows(self.edges[key])}
        if targets and set(targets) <= complete:
            return
        result = targets[0] if len(targets) == 1 else None
        batch = observed_sql.analysed(self.said["sql"], self._dialect(), self._table, result, self.around)
        found = defaultdict(list)
        for edge in batch.edges:
            found[edge.target].append(edge)
        for target in sorted(found.keys() - complete - stated.keys()):
            edges, gaps = found[target], [gap for gap in batch.gaps if gap.asset == target]
            self.read_in_sql |= {(edge.source, target) for edge in edges}
            processes = [each for each in batch.processes if each.target == target]
            if target not in listed or (not gaps and _values(self.edges[target]) <= _values(edges)):
                self.edges[target] = edges
                self.processes += processes
                self.gaps += gaps
                self.shaped += observed_sql.shaped(batch, target, by_query=self.said["query_shapes_output"])
                continue
            self._supplement(target, edges, gaps, is_bound=all(each.binding for each in processes))
            self.processes += (each._replace(binding=None) for each in processes)
        if not batch.gaps:
            self.temporary = {
                self._table(".".join(name_parts(name, self._dialect()))).key
                for name in _TEMPORARY.findall(self.said["sql"])
            }

    def _supplement(self, target: AssetKey, edges: list[Edge], gaps: list[Gap], is_bound: bool) -> None:
        """Adds the columns that the SQL uses and the facet leaves out."""
        listed = self.edges[target]
        if not is_bound:
            # Its filters are unknown, so any other column may matter too.
            self.edges[target] = [
                Edge.opaque(each.source, target, self.process) if each.role == Role.READS else each for each in listed
            ]
            self.gaps += gaps
            return
        sources, named = (
            {edge.source for edge in listed},
            {(edge.source, (edge.source_column or "").lower()) for edge in listed},
        )
        listed += (
            edge
            for edge in edges
            if edge.source in sources
            and edge.source_column
            and (edge.role == Role.ROWS or (edge.source, edge.source_column.lower()) not in named)
        )

    def _add_pasted_filters(self, target: AssetKey) -> None:
        """Add what dbt's ephemeral models use. The facet names the tables behind them, and the analysis stops short."""
        unread = {edge.source for edge in self.edges[target] if (edge.source, target) not in self.read_in_sql}
        if not unread or EPHEMERAL_PREFIX not in self.said["sql"]:
            return
        as_plain_ctes = self.said["sql"].replace(EPHEMERAL_PREFIX, "__pasted__")
        batch = observed_sql.analysed(as_plain_ctes, self._dialect(), self._table, target, self.around)
        if all(process.binding for process in batch.processes):
            edges = [edge for edge in batch.edges if edge.target == target and edge.source in unread]
            self._supplement(target, edges, [], is_bound=True)
            self.read_in_sql |= {(edge.source, target) for edge in edges}

    def _doubt_filters(self, target: AssetKey) -> None:
        """Any column of an input may be in a filter or a join, unless the run's SQL shows how that input is read."""
        self.edges[target] = [
            edge.without_filters()
            if edge.role == Role.READS and not edge.is_uncertain and (edge.source, target) not in self.read_in_sql
            else edge
            for edge in self.edges[target]
        ]

    def _dialect(self) -> Dialect:
        for name in filter(None, self.said["dialects"]):
            try:
                return find_dialect(name)
            except BadInput:
                continue
        return find_dialect("ansi")

    def _table(self, written: str) -> Asset:
        """One of the run's own datasets if the name can mean one. Else it is taken to stand beside them."""
        parts = written.lower().split(".")
        names = [
            (key, AssetKey(*name))
            for key, its in sorted(self.datasets.items(), key=lambda item: item[0] not in self.outputs)
            for name in (*other_names(its), key[:2])
            if spelling.holds_tables(*name)
            or name[1] == written
            or (spelling.scheme_of(name[0]) == "file" and "/" not in name[1])
        ]
        fits = [
            (abs(len(theirs) - len(parts)), key)
            for key, name in names
            for theirs in [spelling.normal_name(*name[:2]).lower().split(".")]
            if theirs[-len(parts) :] == parts[-len(theirs) :]
        ]
        key = min(fits, key=lambda fit: fit[0])[1] if fits else self._beside(written, names)
        schema = self.schemas.get(key)
        if schema and schema.fields and not self.said["schemas_are_partial"]:
            return Asset(key, columns=tuple(Column(each.name, each.type) for each in schema.fields), complete=True)
        return replace(self.around.schema_of(key) or Asset(key), key=key)

    def _beside(self, written: str, names: list[tuple[AssetKey, AssetKey]]) -> AssetKey:
        anchor = names[0][1] if names else AssetKey(DEFAULT_NAMESPACE, "")
        prefix = [] if "/" in written else anchor.name.split(".")[: -len(written.split("."))]
        return self.around.key_of(anchor.namespace, ".".join([*prefix, written]))

    def _add_unexplained(self, targets: list[AssetKey]) -> None:
        """An input that nothing accounts for was read all the same."""
        accounted = {edge.source for edges in self.edges.values() for edge in edges} | self.temporary
        targets = [key for key in targets if key not in self.temporary]
        pairs = {
            target: [
                key for key in self.inputs if not self.edges.get(target) or (key not in accounted and key != target)
            ]
            for target in targets
        }
        if sum(map(len, pairs.values())) > _MOST_PAIRS and len(targets) > 1:
            hub = self.around.job
            pairs = {hub: sorted({key for its in pairs.values() for key in its})} | {
                key: [hub] for key in targets if pairs[key]
            }
        for target, sources in pairs.items():
            self.edges[target] += (Edge.opaque(source, target, self.process) for source in sources)

    def _batch(self) -> Batch:
        edges = list(dict.fromkeys(edge for its in self.edges.values() for edge in its))
        explained, with_process = {gap.asset for gap in self.gaps}, {each.target for each in self.processes}
        for target, its in self.edges.items():
            unlisted = sorted({edge.source.name for edge in its if edge.coverage == Coverage.DATASET})
            if unlisted and target not in explained:
                detail = f"The job {self.process} reads {listing(unlisted)} for it, and does not say which columns."
                self.gaps.append(Gap(target, GapReason.DATASET_LEVEL_ONLY, detail))
            if unfiltered := sorted({edge.source.name for edge in its if edge.meaning.omits_filters}):
                detail = f"The job {self.process} does not say how it filters or joins {listing(unfiltered)}."
                self.gaps.append(Gap(target, GapReason.FILTERS_UNKNOWN, detail))
        silent = [key for key in {*self.outputs, *(edge.target for edge in edges)} if key not in with_process]
        processes = (*self.processes, *(Process(self.process, key) for key in sorted(silent)))
        return Batch((*observed_sql.assets_at(edges), *self.shaped), processes, tuple(edges), tuple(self.gaps))


def _has_rows(edges: list[Edge]) -> bool:
    return any(edge.role == Role.ROWS for edge in edges)


def _values(edges: list[Edge]) -> set[tuple[object, ...]]:
    return {
        (edge.source, (edge.source_column or "").lower(), (edge.target_column or "").lower())
        for edge in edges
        if edge.role == Role.VALUE
    }
