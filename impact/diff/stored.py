"""Detection beside the stored graph: in its names, and against the last import where no base is given."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

from accounts.errors import BadInput
from impact.diff import detect, shapes
from impact.diff.accounting import Edit, change
from impact.diff.comparing import Difference, compare
from impact.diff.dbt import compare as dbt_builds
from impact.diff.inputs import Format, format_of
from impact.diff.snapshot import Snapshot, SnapshotPair
from impact.diff.sql import cascades
from impact.gate.ownership import Codeowner, stored_ownership_changes
from impact.gate.provenance import Options
from impact.rules.changes import Aspect, Change, ChangeKind
from lineage import models
from lineage.batch import Batch
from lineage.closure import closure
from lineage.names import listing
from lineage.readers import dbt, dbt_project_files, sql
from lineage.readers.collector import Context
from lineage.readers.files import InputFile
from lineage.store import snapshots
from lineage.store.graph import StoredGraph
from lineage.vocabulary import DEFAULT_NAMESPACE, AssetKey, AssetKind

_IMPORT_AGAIN = "its last import was made by an older version of Weir: import again, or give --base"


class Detected(NamedTuple):
    difference: Difference
    format: Format
    project: str


def detected(
    base: list[InputFile], head: list[InputFile], options: Options, codeowner: Codeowner | None = None
) -> Detected:
    kind, graph = format_of(base, head), StoredGraph(options.environment)
    build = dbt.load(head) if kind == Format.DBT else None
    name = options.project or (build.project_name if build else "")
    project = _project(kind, name, [each.name for each in base or head], graph)
    context, snapshot = _context(project, options), snapshots.latest(project)
    if kind in detect.SHAPE_READERS:
        # A table that only events report has its place in the graph too.
        context = replace(context, elsewhere=graph)
    if base and build:
        if snapshot and all(each.name != dbt_project_files.NAME for each in base):
            # What the head shares with the last import is in production already, whatever the base leaves open.
            base = [*base, *snapshots.files_in(snapshot, only=dbt_project_files.NAME)]
        pair = dbt_builds.read_both(dbt.load(base), build, context, _dbt_names(project, graph))
    elif base:
        pair = detect.read_both(kind, base, head, context)
    elif kind in detect.SHAPE_READERS:
        pair = shapes.read_against(graph, detect.SHAPE_READERS[kind](head, context))
    elif project is None:
        known_projects = models.Project.objects.filter(reader=kind, environment=graph.environment)
        imported = listing(sorted(known_projects.values_list("name", flat=True))) or "none"
        if options.project:
            raise BadInput(f"No {kind} project is called {options.project}. Imported: {imported}.")
        raise BadInput(f"There is no import to compare with. Give --base, or --project. Imported: {imported}.")
    elif snapshot is None:
        pair = SnapshotPair.of(Batch(()), Batch(()))
        pair.edits = [Edit(project.name, content=head, why=_IMPORT_AGAIN)]
    else:
        # The head loses its passwords as the import's files did, or each would be a difference.
        head = dbt.files_of(build) if build else sql.files_of(head)
        context = replace(context, dialect=options.dialect or snapshot.dialect)
        pair = detect.read_both(kind, snapshots.files_in(snapshot), head, context)
    difference = compare(pair, context.namespace)
    difference.changes += _callers_elsewhere(pair.altered, graph, project, context.namespace)
    difference.changes += cascades.of_other_projects(pair.cascading, pair.head.batch, graph)
    difference.changes += stored_ownership_changes(
        difference.refiled, graph, codeowner, kind == Format.SQL and not base
    )
    difference.patch.folder = options.folder
    _fit(difference, pair.base, graph, project)
    return Detected(difference, kind, project.name if project else name)


def _project(kind: Format, name: str, files: list[str], graph: StoredGraph) -> models.Project | None:
    """A checkout is seldom where the import was made from, so SQL projects are also told by their files."""
    projects = models.Project.objects.filter(reader=kind, environment=graph.environment)
    if name or kind != Format.SQL:
        return projects.filter(name=name).first()
    ours = {PurePosixPath(each).name for each in files}
    paths = graph.rows(models.AssetVersion).filter(project__in=projects).values_list("project_id", "path").distinct()
    shared = Counter(pk for pk, path in paths if PurePosixPath(path).name in ours).most_common(2)
    is_clear = shared and shared[0][1] > sum(count for _, count in shared[1:])
    return projects.get(pk=shared[0][0]) if is_clear else None


def _context(project: models.Project | None, options: Options) -> Context:
    graph = StoredGraph(options.environment)
    own = graph.rows(models.AssetVersion).filter(project=project, defined=True).exclude(project=None)
    namespace = own.values_list("asset__namespace", flat=True).first() or DEFAULT_NAMESPACE
    elsewhere = StoredGraph(options.environment, without=project, as_declared=True)
    is_sql = project is not None and project.reader == Format.SQL
    dialect = next(filter(None, own.values_list("attributes__dialect", flat=True)[:100]), "") if is_sql else ""
    return Context(elsewhere, options.namespace or namespace, options.dialect or dialect)


def _dbt_names(project: models.Project | None, graph: StoredGraph) -> dict[str, str]:
    own = graph.rows(models.AssetVersion).filter(project=project, attributes__has_key="dbt_id").exclude(project=None)
    return dict(own.values_list("attributes__dbt_id", "asset__name"))


def _callers_elsewhere(
    altered: Mapping[str, str], graph: StoredGraph, project: models.Project | None, namespace: str
) -> Iterator[Change]:
    """A function of no table makes no edge, so those who call it are found by their code."""
    others = graph.rows(models.Process).filter(target__namespace=namespace, job=None).exclude(project=None)
    others = others.exclude(target__kind=AssetKind.TEST).exclude(project=project)
    for name, logic in sorted(altered.items()):
        call = re.compile(rf"\b{re.escape(name)}\W?\s*\(", re.IGNORECASE)
        found = others.filter(code__icontains=name).values_list("target_id", "code")
        callers = graph.nodes(set(graph.keys_of({pk for pk, code in found if call.search(code)}).values()))
        for key in sorted(callers):
            why = f"it calls {name}, whose definition differs"
            yield change(ChangeKind.REDEFINE, callers[key].asset, None, why, Aspect.UNKNOWN, logic)


def _fit(difference: Difference, base: Snapshot, graph: StoredGraph, project: models.Project | None) -> None:
    """The base may be ahead of the last import. What it has and that lacks must count too."""
    patch, readers = difference.patch, dict[AssetKey, set[AssetKey]]()
    for edge in base.batch.edges:
        readers.setdefault(edge.source, set()).add(edge.target)
    changed = {change.asset for change in difference.changes}
    reached = closure(changed & base.assets.keys(), lambda key: readers.get(key, ()))
    nodes = graph.nodes({*base.assets, *changed})
    named = {key: node.asset.key for key, node in nodes.items()}
    stored = {edge.ends for edge in graph.edges_into(reached)}
    # An import also links a table to another project's name for it.
    for key in sorted(reached & base.assets.keys()):
        edges = [] if key in patch.replaced else base.edges[key]
        is_ahead = any(
            each._replace(source=named.get(each.source, each.source), target=named.get(key, key)).ends not in stored
            for each in edges
        )
        has_more = key in nodes and {each.name for each in base.assets[key].columns} - {
            each.name for each in nodes[key].asset.columns
        }
        if key not in nodes or is_ahead or has_more:
            patch.unimported.append(base.assets[key])
        if is_ahead:
            patch.edges += edges
            patch.processes += [each._replace(code="", clauses=()) for each in base.processes[key]]
            patch.gaps += base.gaps[key]
    own = graph.rows(models.Process).filter(target__in=graph.under_any_name(graph.ids_of(patch.replaced)), job=None)
    for pk, project_id, name in own.values_list("target_id", "project_id", "name"):
        # The import may have called the same file by another path.
        for key, names in patch.replaced.items():
            is_same = project_id == (project and project.pk) or PurePosixPath(name).name in {
                PurePosixPath(each).name for each in names
            }
            if is_same and name not in names and named.get(key) == graph.keys_of([pk])[pk]:
                names.append(name)
