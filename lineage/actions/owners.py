"""Ownership rules, and the values that people set by hand."""

from collections.abc import Sequence

from django.db import transaction
from django.utils import timezone

from accounts.access import Actor, actor_name, audit, require
from accounts.actions.people import invite, team_named
from accounts.errors import BadInput
from accounts.roles import Right
from lineage.models import Asset, OwnershipRule, Setting
from lineage.readers.metadata import Entry
from lineage.rule_matching import Match
from lineage.store import ownership
from lineage.store.identity import Groups
from lineage.vocabulary import DEFAULT_ENVIRONMENT, Criticality

_LONGEST_PATTERN = 400


@transaction.atomic
def save_rule(actor: Actor, match: str, pattern: str, team: str = "", criticality: str = "") -> OwnershipRule:
    """A rule with the same match and pattern is replaced."""
    require(actor, Right.CURATE)
    kind, pattern = Match.parse(match), pattern.strip().lower()
    if kind == Match.FOLDER:
        pattern = pattern.replace("\\", "/").removeprefix("./").removesuffix("/**").removesuffix("/*").strip("/")
    if not pattern or len(pattern) > _LONGEST_PATTERN:
        raise BadInput(f"A rule's pattern takes 1 to {_LONGEST_PATTERN} characters.")
    if not (team.strip() or criticality):
        raise BadInput("A rule needs a team, a criticality or both.")
    ownership.lock_graph()
    rating = Criticality.parse(criticality) if criticality else ""
    gives = {"team": team_named(team) if team.strip() else None, "criticality": rating}
    rule, _ = OwnershipRule.objects.update_or_create(match=kind, pattern=pattern, defaults=gives)
    audit(actor, "saved an ownership rule", rule, team=team, criticality=rating)
    ownership.refresh()
    return rule


@transaction.atomic
def remove_rule(actor: Actor, rule: OwnershipRule) -> None:
    require(actor, Right.CURATE)
    ownership.lock_graph()
    rule.delete()
    audit(actor, "removed an ownership rule", rule)
    ownership.refresh()


@transaction.atomic
def set_values(actor: Actor, entries: Sequence[Entry]) -> int:
    """An empty value removes the setting. Returns how many settings changed."""
    require(actor, Right.CURATE)
    ownership.lock_graph()
    assets = {key: Asset.objects.get(**key._asdict()) for key in {entry.asset for entry in entries}}
    changed, groups = 0, Groups(DEFAULT_ENVIRONMENT)
    for key, column, field, value in entries:
        value = _checked(actor, field, value.strip())
        stored = Setting.objects.filter(asset__in=groups.members(assets[key].pk), column=column, field=field)
        before = stored.order_by("set_at").values_list("value", flat=True).last() or ""
        if value == before:
            continue
        stored.delete()
        if value:
            Setting.objects.create(
                asset=assets[key],
                column=column,
                field=field,
                value=value,
                set_by=actor_name(actor),
                set_at=timezone.now(),
            )
        audit(actor, f"set {field}", ".".join(filter(None, (key.reference, column))), before=before, after=value)
        changed += 1
    ownership.refresh(asset.pk for asset in assets.values())
    return changed


def _checked(actor: Actor, field: str, value: str) -> str:
    if value and field == "owner":
        team = team_named(value)
        invite(actor, team, [value] if "@" in value else [])
        return team.name
    return Criticality.parse(value) if value and field == "criticality" else value
