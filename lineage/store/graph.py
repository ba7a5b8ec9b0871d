"""The stored graph of one environment, now or at a past moment. One instance caches what it has read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, partial
from operator import itemgetter
from typing import Any

from django.db.models import Q, QuerySet

from accounts.errors import BadInput
from lineage import models, names
from lineage.batch import Edge, Gap, Process
from lineage.binding import Binding
from lineage.gap_reasons import GapReason
from lineage.graph import without_superseded
from lineage.models.graph import LAZY_EDGES
from lineage.store import edge_rows
from lineage.store.acceptances import Acceptances, Identified, StoredGap
from lineage.store.bulk import among, among_pairs, by_index
from lineage.store.doubts import Doubts
from lineage.store.governed import GovernedNodes
from lineage.store.other_writers import OtherWriters
from lineage.vocabulary import DEFAULT_ENVIRONMENT, AssetKey, AssetKind, Coverage, Role, Transformation


def graph_version(environment: str) -> int:
    return models.Environment.objects.filter(name=environment).values_list("version", flat=True).first() or 0


def environments() -> list[str]:
    return sorted(models.Environment.objects.values_list("name", flat=True))


def known_environment(name: str | None) -> str:
    """A misspelt environment must be refused: its graph would be empty, and an empty graph looks harmless."""
    name = (name or "").strip().lower() or DEFAULT_ENVIRONMENT
    if name != DEFAULT_ENVIRONMENT and name not in (known := environments()):
        raise BadInput(f"Nothing was imported into the environment '{name}'. Known: {names.listing(known) or 'none'}.")
    return name


class StoredGraph(GovernedNodes):
    @cached_property
    def doubts(self) -> Doubts:
        return Doubts(self)

    @cached_property
    def acceptances(self) -> Acceptances:
        return Acceptances(self)

    @cached_property
    def _other_writers(self) -> OtherWriters:
        return OtherWriters(self)

    @cached_property
    def _edges(self) -> dict[int, list[Edge]]:
        return {}

    @cached_property
    def _given_whole(self) -> set[AssetKey]:
        """Assets of whose edges `eager_edges_from` has left none out."""
        return set()

    @cached_property
    def _processes(self) -> dict[int, list[Process]]:
        return {}

    def edges_from(self, keys: Collection[AssetKey]) -> Sequence[Edge]:
        """All that a change could travel over, so also the edges that are in doubt."""
        ids = self.ids_of(keys)
        if missing := [pk for pk in ids if pk not in self._edges]:
            self._edges.update({pk: [] for pk in missing})
            current = self.edges_in(self.rows(models.Edge).filter(by_index("source_id", self.groups.widened(missing))))
            for edge in (*current, *self.doubts.edges_from(missing, current)):
                self._edges[self.ids[edge.source]].append(edge)
        return [edge for pk in ids for edge in self._edges[pk]]

    def eager_edges_from(self, keys: Collection[AssetKey]) -> Sequence[Edge]:
        ids = self.ids_of(keys)
        if not ids:
            return []
        current = self.edges_in(self.rows(models.Edge).filter(~LAZY_EDGES, source__in=self.under_any_name(ids)))
        whole = {self._keys[pk] for pk in ids if pk in self.groups}
        whole |= {edge.source for edge in current if self._rules_out_laziness(edge)}
        self._given_whole |= whole
        if whole:
            ids = [pk for pk in ids if self._keys[pk] not in whole]
            current = [edge for edge in current if edge.source not in whole]
        return [*current, *self.doubts.edges_from(ids, current), *self.edges_from(whole)]

    def lazy_edges_from(self, columns: Collection[tuple[AssetKey, str]]) -> Sequence[Edge]:
        ids, whole = self.ids, self._given_whole
        pairs = [(column, ids[key]) for key, column in columns if key in ids and key not in whole]
        if not pairs:
            return []
        wanted = among_pairs("source_column", "source_id", pairs)
        return self.edges_in(self.rows(models.Edge).filter(LAZY_EDGES, wanted))

    def _rules_out_laziness(self, edge: Edge) -> bool:
        """A listed column may repeat a lazy edge or give way to it, and a merge may respell that edge's column."""
        if edge.source_column and edge.coverage == Coverage.COLUMN:
            return True
        return bool(self.groups.same_as) and self.ids[edge.target] in self.groups

    def edges_at(self, keys: Collection[AssetKey], upstream: bool, **conditions: Any) -> list[Edge]:
        """Every piece of evidence that leads into these assets, or out of them."""
        end = "target__in" if upstream else "source__in"
        return self.edges(**{end: self.under_any_name(self.ids_of(keys))}, **conditions)

    def outline_into(self, keys: Collection[AssetKey]) -> list[Edge]:
        """Their `reads` edges, and any other that is uncertain: enough to tell how well each source is known."""
        unsure = Q(stale=True) | Q(coverage=Coverage.DATASET) | Q(transformations__contains=Transformation.UNRESOLVED)
        into = self.rows(models.Edge).filter(target__in=self.under_any_name(self.ids_of(keys)))
        return self.edges_in(into.filter(Q(role=Role.READS) | unsure))

    def edges_into(self, keys: Collection[AssetKey]) -> Sequence[Edge]:
        return self.edges_at(keys, True)

    def edges_to_kinds(self, keys: Collection[AssetKey], kinds: Collection[AssetKind]) -> Sequence[Edge]:
        return self.edges_at(keys, False, target__kind__in=kinds)

    def edges(self, **conditions: Any) -> list[Edge]:
        return self.edges_in(self.rows(models.Edge).filter(**conditions))

    def edges_in(self, stored: QuerySet[Any]) -> list[Edge]:
        """With each end under the name that stands for it, and each column as its table spells it."""
        found = edge_rows.read(stored)
        keys = self.keys_of({*map(itemgetter(0), found), *map(itemgetter(2), found)})
        edges = edge_rows.as_edges(found, keys)
        if any(edge.job for edge in edges):
            return self._other_writers.marked(self._respelled(edges, found))
        return self._respelled(edges, found) if self.groups.same_as else edges

    def _respelled(self, edges: list[Edge], found: list[edge_rows.EdgeRow]) -> list[Edge]:
        groups = self.groups
        foreign = {at: row for at, row in enumerate(found) if edges[at].job or row[0] in groups or row[2] in groups}
        self.nodes_by_id({pk for row in foreign.values() for pk, column in (row[0:2], row[2:4]) if column})
        for at, (source, read, target, fed, *_) in foreign.items():
            spelt = read and self._spelled(source, read), fed and self._spelled(target, fed)
            if spelt != (read, fed):
                edges[at] = edges[at]._replace(source_column=spelt[0], target_column=spelt[1])
        return [edge for edge, row in zip(edges, found, strict=True) if not _only_renames(edge, row)]

    def processes_into(self, keys: Collection[AssetKey]) -> Sequence[Process]:
        ids = self.ids_of(keys)
        if missing := [pk for pk in ids if pk not in self._processes]:
            self._processes.update({pk: [] for pk in missing})
            stored = (
                self.rows(models.Process)
                .filter(target__in=self.under_any_name(missing))
                .order_by("name", "fingerprint")
            )
            found = list(stored.values_list("target_id", "job_id", "name", "dialect", "binding"))
            targets = self.keys_of({pk for pk, *_ in found})
            tables = self._tables_read(
                {pk for pk, job, *_, binding in found if binding and (job or self.groups.same_as)}
            )
            for pk, job, name, dialect, binding in found:
                bound = Binding.from_json(binding) if binding else None
                if bound and (its := tables.get((pk, job))):
                    own = self.keys_of(its.values())
                    bound = bound.renamed(
                        {table: own[each].name for table, each in its.items()}, partial(self._column_of, its, pk)
                    )
                self._processes[self.groups.first(pk)].append(Process(name, targets[pk], "", dialect, bound, job=job))
        return [process for pk in ids for process in self._processes[pk]]

    def gaps_around(self, keys: Collection[AssetKey]) -> Sequence[Gap]:
        ids = self.ids_of(keys)
        namespaces = {key.namespace for node in self.nodes_by_id(ids) for key in node.asset.keys}
        projects = {project for pk in ids for project in self._projects[pk] if project}
        # A logged query could have read any table of its warehouse, whichever project declares that.
        in_reach = Q(project__in=projects) | Q(job__isnull=False, asset__namespace__in=namespaces)
        # One that names no target has its gap on the job, which stands in no warehouse's namespace.
        in_reach |= Q(job__isnull=False, asset__kind=AssetKind.PROCESS)
        found = self._unmended(Q(asset__in=self.under_any_name(ids)) | Q(in_reach, unbounded=True))
        return self._as_accepted(found, ids, self.doubts.unread_events())

    def gaps(self, keys: Collection[AssetKey] | None = None) -> list[Gap]:
        ids = None if keys is None else self.ids_of(keys)
        found = self._unmended(Q() if ids is None else Q(asset__in=self.under_any_name(ids)))
        return self._as_accepted(found, ids, self.doubts.unread_events() if ids is None else ())

    def identified_gaps(self) -> list[Identified]:
        """All gaps as they were found, whether accepted or not."""
        return [
            *self.acceptances.identified(self._unmended(Q())),
            *map(Identified.by_its_words, dict.fromkeys(self.doubts.gaps(None))),
            *self.doubts.unread_events(),
        ]

    def unbounded_gaps(self) -> list[Identified]:
        """Those of statements, whether accepted or not."""
        return self.acceptances.identified(self._unmended(Q(unbounded=True)))

    def _as_accepted(self, found: list[StoredGap], ids: list[int] | None, unread: Iterable[Identified]) -> list[Gap]:
        gaps = [each.gap for each in found]
        if any(gap.unbounded for gap in gaps) and self.acceptances.lifting:
            gaps = list(map(self.acceptances.lifted, self.acceptances.identified(found)))
        return [*gaps, *dict.fromkeys(self.doubts.gaps(ids)), *map(self.acceptances.lifted, unread)]

    def _unmended(self, condition: Q) -> list[StoredGap]:
        """The gaps that readers found, less those that better evidence has since closed."""
        fields = ("asset_id", "job_id", "project_id", "reason", "detail", "unbounded")
        found = list(self.rows(models.Gap).filter(condition).values_list(*fields))
        keys = self.keys_of({pk for pk, *_ in found if pk})
        observed = {keys[pk] for pk, job, *_ in found if job}
        edges = self.outline_into(observed) if observed else []
        edges += self.edges_at(rest, True, role=Role.READS) if (rest := set(keys.values()) - observed) else []
        mended = _blind(edges) - _blind(without_superseded(edges))
        return [
            StoredGap(pk, project, job, Gap(keys.get(pk), GapReason(reason), detail, unbounded))
            for pk, job, project, reason, detail, unbounded in found
            if unbounded or (keys.get(pk), job) not in mended
        ]

    def _tables_read(self, targets: set[int]) -> dict[tuple[int, int | None], dict[str, int]]:
        """By target and job, each table under the name that its binding facts use. Only where spellings can differ."""
        tables: dict[tuple[int, int | None], dict[str, int]] = defaultdict(dict)
        reads = self.rows(models.Edge).filter(target__in=among(targets), role=Role.READS)
        fields = ("target_id", "job_id", "source_id", "source__name", "target__name")
        for target, job, source, source_name, target_name in reads.values_list(*fields) if targets else ():
            tables[target, job] |= {target_name: target, source_name: source}
        foreign = {key: its for key, its in tables.items() if key[1] or any(pk in self.groups for pk in its.values())}
        self.nodes_by_id({pk for its in foreign.values() for pk in its.values()})
        return foreign

    def _column_of(self, tables: dict[str, int], target: int, table: str | None, column: str) -> str:
        pk = target if table is None else tables.get(table)
        return self._spelled(pk, column) if pk else column


def _only_renames(edge: Edge, row: edge_rows.EdgeRow) -> bool:
    """A job that renames a table reports its old name as an input."""
    return edge.source == edge.target and row[0] != row[2] and edge.coverage == Coverage.DATASET


def _blind(edges: list[Edge]) -> set[tuple[AssetKey, int | None]]:
    return {(edge.target, edge.job) for edge in edges if (edge.is_uncertain if edge.job else edge.lacks_columns)}
