"""Works out each asset's owner and criticality: a person's setting, else what code declares, else a rule."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from django.db.models import F

from accounts.access import Actor
from accounts.actions.people import invite, team_named
from accounts.queue import wake_workers
from lineage import models
from lineage.batch import Asset, Owner
from lineage.rule_matching import Match, matches, specificity
from lineage.store import rows
from lineage.store.bulk import among
from lineage.vocabulary import DEFAULT_ENVIRONMENT, AssetKind

_DECLARED = "declared in code"
_FIELDS = ("label", "owner_id", "owner_origin", "criticality", "criticality_origin")


class _Choice(NamedTuple):
    value: str = ""
    origin: str = ""


def rule_origin(rule: models.OwnershipRule) -> str:
    return f"rule: {rule}"


def team_name(owner: Owner) -> str:
    return (owner.name.strip() or owner.emails[0].lower())[:200]


def invite_declared_owners(actor: Actor, assets: Iterable[Asset]) -> None:
    for owner in sorted({asset.owner for asset in assets if asset.owner and asset.owner.emails}):
        invite(actor, team_named(team_name(owner)), owner.emails)


def refresh(ids: Iterable[int] | None = None) -> None:
    """Call it in the transaction that changed a setting, a rule or a version."""
    scope = {} if ids is None else {"asset__in": among(set(ids) | _test_ids())}
    rules = list(models.OwnershipRule.objects.select_related("team"))
    settings = {
        (each.asset_id, each.field): _Choice(each.value, f"set by {each.set_by}")
        for each in models.Setting.objects.filter(column="", **scope)
    }
    jobs = defaultdict(list)
    if any(rule.match == Match.JOB for rule in rules):
        for pk, name in models.Process.objects.filter(valid_to=None).values_list("target_id", "name"):
            jobs[pk].append(name)
    team_id = cache(lambda name: team_named(name).pk if name else None)
    owners = _dataset_owners()
    changed = []
    # Tests come last, as each is owned with the dataset that it tests.
    for row, asset in sorted(_described(scope), key=lambda pair: pair[0].kind == AssetKind.TEST):
        applying = [rule for rule in rules if matches(rule.match, rule.pattern, asset, jobs[row.pk])]
        applying.sort(key=lambda rule: specificity(rule.match, rule.pattern, asset))
        tested = asset.attributes.get("belongs_to")
        owner = _first(
            settings.get((row.pk, "owner")),
            _Choice(team_name(asset.owner), _DECLARED) if asset.owner else None,
            _Choice(owners.get((row.namespace, tested), ""), f"tests {tested}") if tested else None,
            *(_Choice(rule.team.name, rule_origin(rule)) for rule in applying if rule.team),
        )
        criticality = _first(
            settings.get((row.pk, "criticality")),
            _Choice(asset.criticality, _DECLARED),
            *(_Choice(rule.criticality, rule_origin(rule)) for rule in applying if row.kind != AssetKind.TEST),
        )
        if row.kind == AssetKind.DATASET:
            owners[row.namespace, row.name] = owner.value
        values = (asset.label, team_id(owner.value), owner.origin, *criticality)
        if values != tuple(getattr(row, name) for name in _FIELDS):
            changed.append((row.pk, values))
    for pk, values in changed:
        models.Asset.objects.filter(pk=pk).update(**dict(zip(_FIELDS, values, strict=True)))
    if changed:
        announce_change()


def announce_change(environment: str | None = None) -> None:
    moved = models.Environment.objects.filter(name=environment) if environment else models.Environment.objects.all()
    moved.update(version=F("version") + 1)
    wake_workers()


def lock_graph() -> None:
    """Writers take turns. SQLite already makes them; on PostgreSQL the default environment's row is the lock."""
    models.Environment.objects.get_or_create(name=DEFAULT_ENVIRONMENT)
    models.Environment.objects.select_for_update().get(name=DEFAULT_ENVIRONMENT)


def _first(*choices: _Choice | None) -> _Choice:
    return next((choice for choice in choices if choice and choice.value), _Choice())


def _test_ids() -> set[int]:
    return set(models.Asset.objects.filter(kind=AssetKind.TEST).values_list("pk", flat=True))


def _dataset_owners() -> dict[tuple[str, str], str]:
    owned = models.Asset.objects.filter(kind=AssetKind.DATASET).exclude(owner=None)
    return {(space, name): owner for space, name, owner in owned.values_list("namespace", "name", "owner__name")}


def _described(scope: Mapping[str, object]) -> Iterator[tuple[models.Asset, Asset]]:
    """Where production has the asset, a development branch has no say in who owns it."""
    versions = defaultdict(list)
    current = models.AssetVersion.objects.filter(valid_to=None, **scope).select_related("asset")
    for version in current.defer("search_text", "columns").order_by("project_id"):
        version.columns = []
        versions[version.asset].append(version)
    for row, said in versions.items():
        said = [each for each in said if each.environment == DEFAULT_ENVIRONMENT] or said
        yield row, rows.merged(sorted((rows.asset_from(each, row.key) for each in said), key=rows.by_authority))
