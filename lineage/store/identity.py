"""Keeps the stored aliases and suspected duplicates in step with what sources and stewards say."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from lineage import models
from lineage.identity.grouping import Known, Pair, Tie, identify
from lineage.identity.spelling import normal_namespace
from lineage.import_options import Reader
from lineage.observed.facts import Facts, combined, is_new_table
from lineage.store import bulk
from lineage.store.bulk import among
from lineage.vocabulary import AssetKey, AssetKind, Role


class Groups:
    """Which assets are one, by id. A merge holds for all time, so only the moment of knowing matters."""

    def __init__(self, environment: str | None, known_at: datetime | None = None) -> None:
        """Without an environment, every asset stands alone."""
        aliases = models.Alias.objects.filter(environment=environment) if environment else models.Alias.objects.none()
        held = (
            (Q(closed_at=None) | Q(closed_at__gt=known_at)) & Q(recorded_at__lte=known_at)
            if known_at
            else Q(closed_at=None)
        )
        self.same_as: dict[int, int] = dict(
            aliases.filter(held).order_by("asset_id").values_list("asset_id", "same_as_id")
        )
        self._others: dict[int, list[int]] = defaultdict(list)
        for alias, stands_for in self.same_as.items():
            self._others[stands_for].append(alias)

    def first(self, pk: int) -> int:
        return self.same_as.get(pk, pk)

    def members(self, pk: int) -> list[int]:
        """The one that stands for the others comes first."""
        return [self.first(pk), *self._others.get(self.first(pk), ())]

    def widened(self, ids: Iterable[int]) -> set[int]:
        return {member for pk in ids for member in self.members(pk)} if self.same_as else set(ids)

    def __contains__(self, pk: int) -> bool:
        return pk in self.same_as or pk in self._others


class Namespaces:
    """An environment's namespace mappings."""

    def __init__(self, environment: str) -> None:
        mappings = models.NamespaceMapping.objects.filter(environment=environment)
        self._means = {(each.project, normal_namespace(each.reported)): each.means for each in mappings}

    def key_of(self, project: str, namespace: str, name: str) -> AssetKey:
        normal = normal_namespace(namespace)
        return AssetKey(self._means.get((project, normal)) or self._means.get(("", normal)) or namespace, name)


def refresh(environment: str) -> set[int]:
    """Call it under the graph's lock. Returns the assets whose names or suspects have changed."""
    moves = _moves(environment)
    if not (moves or _has_work(environment)):
        return set()
    known = _known(environment)
    _untie_reused_names(environment, known)
    for old, new in moves:
        if not known[old].is_built:
            known[new].links.append((known[old].key, Tie.RENAMED))
    ids = {each.key: pk for pk, each in known.items()}
    decided: dict[bool, list[Pair]] = {True: [], False: []}
    decisions = models.IdentityDecision.objects.filter(environment=environment, undone_at=None).order_by("pk")
    for first, second, same in decisions.values_list("first_id", "second_id", "same"):
        if first in known and second in known:
            decided[same].append(Pair((known[first].key, known[second].key)))
    aliases, suspects = identify(known.values(), decided[True], decided[False], _flows(environment, known))
    moved = _write_aliases(environment, {(ids[key], ids[first], tie.value) for key, (first, tie) in aliases.items()})
    return moved | _write_suspects(
        environment, {(*(ids[key] for key in sorted(pair)), it) for pair, it in suspects.items()}
    )


def _has_work(environment: str) -> bool:
    """Most installations begin with declared lineage in one namespace, and need none of this."""
    causes = (
        models.Project.objects.filter(reader__in=models.OBSERVING_READERS),
        models.IdentityDecision.objects.all(),
        models.NamespaceMapping.objects.all(),
        models.Alias.objects.all(),
    )
    namespaces = models.Asset.objects.filter(kind=AssetKind.DATASET).values("namespace").distinct()
    return any(rows.filter(environment=environment).exists() for rows in causes) or namespaces[1:].exists()


def _untie_reused_names(environment: str, known: dict[int, Known]) -> None:
    renamed = {pk: each for pk, each in known.items() if any(tie == Tie.RENAMED for _, tie in each.links)}
    if not renamed:
        return
    names = {key for each in renamed.values() for key in (each.key, *(other for other, _ in each.links))}
    ids = [pk for pk, each in known.items() if each.key in names]
    said: dict[AssetKey, Facts] = defaultdict(dict)
    reports = models.ReportedDataset.objects.filter(asset__in=among(ids), project__environment=environment)
    for pk, its in reports.values_list("asset_id", "facts"):
        said[known[pk].key] = combined((said[known[pk].key], its))
    for each in renamed.values():
        each.links = [
            (old, tie) for old, tie in each.links if tie != Tie.RENAMED or not is_new_table(said[old], said[each.key])
        ]


def _moves(environment: str) -> list[tuple[int, int]]:
    """dbt models that have another table now, while something else still names the old one."""
    versions = models.AssetVersion.objects.filter(environment=environment, job=None, asset__kind=AssetKind.DATASET)
    still = versions.filter(asset=OuterRef("asset"), valid_to=None)
    left = versions.filter(
        Exists(still), ~Exists(still.filter(project=OuterRef("project"))), project__reader=Reader.DBT
    )
    fields = ("project_id", "attributes__dbt_id", "asset_id")
    if not (before := set(left.values_list(*fields))):
        return []
    current = versions.filter(valid_to=None, project__in={project for project, *_ in before})
    now = {(project, dbt_id): pk for project, dbt_id, pk in current.values_list(*fields) if dbt_id}
    return [(pk, now[project, dbt_id]) for project, dbt_id, pk in before if (project, dbt_id) in now]


def _known(environment: str) -> dict[int, Known]:
    versions = models.AssetVersion.objects.filter(
        environment=environment, retracted_at=None, asset__kind=AssetKind.DATASET
    )
    current = versions.filter(valid_to=None)
    fields = (
        "asset_id",
        "asset__namespace",
        "asset__name",
        "valid_to",
        "defined",
        "attributes",
        "project__reader",
        "project__name",
    )
    ended = versions.exclude(asset__in=current.values("asset_id"))
    known: dict[int, Known] = {}
    namespaces = Namespaces(environment)
    for pk, namespace, name, valid_to, defined, attributes, reader, project in (
        *current.values_list(*fields),
        *ended.values_list(*fields),
    ):
        each = known.setdefault(pk, Known(AssetKey(namespace, name), is_live=valid_to is None))
        each.dialect = max(each.dialect, attributes.get("dialect", ""))
        each.dbt_package = max(each.dbt_package, _dbt_package(attributes))
        if reader in models.OBSERVING_READERS:
            each.is_observed = True
            each.links += ((AssetKey(*other), Tie(tie)) for *other, tie in attributes.get("links", ()))
        elif defined or reader != Reader.DECLARATIONS:
            each.is_declared = True
            each.is_built |= defined and attributes.get("type") != "source"
            _add_spellings(each, namespaces.key_of(project, namespace, name).namespace, attributes)
    return known


def _dbt_package(attributes: dict[str, Any]) -> str:
    return "".join(str(attributes.get("dbt_id", "")).split(".")[1:2])


def _add_spellings(known: Known, namespace: str, attributes: dict[str, Any]) -> None:
    if namespace != known.key.namespace:
        known.also_spelled.add((namespace, known.key.name, Tie.MAPPING))
    for phantom in attributes.get("reported_as", ()):
        known.also_spelled.add((namespace, phantom, Tie.DBT_SOURCE))


def _flows(environment: str, known: dict[int, Known]) -> set[Pair]:
    """Between tables of the same last name, which are the only ones that are guessed at."""
    leaves = defaultdict(list)
    for pk, each in known.items():
        leaves[each.parts[-1]].append(pk)
    namesakes = [pk for its in leaves.values() if len(its) > 1 for pk in its]
    edges = models.Edge.objects.filter(
        environment=environment, retracted_at=None, role=Role.READS, source__in=among(namesakes)
    )
    ends = edges.values_list("source_id", "target_id").distinct()
    return {Pair((known[source].key, known[target].key)) for source, target in ends if target in known}


def _write_aliases(environment: str, wanted: set[tuple[int, int, str]]) -> set[int]:
    current = models.Alias.objects.filter(environment=environment, closed_at=None)
    stored = {
        (asset, first, tie): pk
        for asset, first, tie, pk in current.values_list("asset_id", "same_as_id", "reason", "pk")
    }
    gone, new, now = stored.keys() - wanted, wanted - stored.keys(), timezone.now()
    if gone:
        current.filter(pk__in=among(stored[each] for each in gone)).update(closed_at=now)
    rows = [{"asset_id": asset, "same_as_id": first, "reason": tie} for asset, first, tie in sorted(new)]
    bulk.insert(models.Alias, rows, {"environment": environment, "recorded_at": now})
    return {pk for asset, first, _ in gone | new for pk in (asset, first)}


def _write_suspects(environment: str, wanted: set[tuple[Any, ...]]) -> set[int]:
    current = models.Suspect.objects.filter(environment=environment)
    fields = ("first_id", "second_id", "is_likely")
    changed = wanted ^ set(current.values_list(*fields))
    if changed:
        current.delete()
        bulk.insert(
            models.Suspect,
            [dict(zip(fields, each, strict=True)) for each in sorted(wanted)],
            {"environment": environment},
        )
    return {pk for first, second, _ in changed for pk in (first, second)}
