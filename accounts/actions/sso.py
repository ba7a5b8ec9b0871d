"""Who a single sign-on is in Weir, and the teams and role that their groups give."""

from collections.abc import Mapping
from typing import Any

from django.conf import settings
from django.db import transaction

from accounts.access import audit
from accounts.actions import people
from accounts.errors import Forbidden
from accounts.models import AuditEntry, SingleSignOn, User
from accounts.roles import UserRole

# Of several roles, the first. An auditor must not gain the right to write through another group.
_PRECEDENCE = (UserRole.AUDITOR, UserRole.ADMIN, UserRole.STEWARD, UserRole.MEMBER, UserRole.VIEWER)


@transaction.atomic
def admit(claims: Mapping[str, Any]) -> User:
    identity = {"issuer": settings.WEIR_OIDC_ISSUER, "subject": str(claims["sub"])}
    known = SingleSignOn.objects.filter(**identity).first()
    user = known.user if known else _by_address(claims)
    if not user.is_active:
        raise Forbidden(f"{user.email} has been deactivated in Weir. Ask an admin.")
    link = known or SingleSignOn(user=user, **identity)
    with people.editing(None, user) as edit:
        user.name = user.name or " ".join(str(claims.get("name") or "").replace("\0", "").split())[:200]
        _follow_groups(user, link, _groups(claims))
    if not known or edit["before"] != edit["after"]:
        AuditEntry.objects.create(actor="single sign-on", action="saved a person", subject=user.email, detail=edit)
    return user


def _by_address(claims: Mapping[str, Any]) -> User:
    """Only the first time. From then on the provider's subject says who it is, as addresses get reused."""
    if not (email := str(claims.get("email") or "")):
        raise Forbidden("The identity provider sent no e-mail address.")
    verified = claims.get("email_verified", settings.WEIR_OIDC_TRUST_EMAIL)
    if str(verified).lower() != "true":
        raise Forbidden(f"The identity provider has not verified the address {email}.")
    is_new = not User.objects.filter(email=email.strip().lower()).exists()
    user = people.user_with(email)
    if is_new and UserRole.MEMBER in settings.WEIR_OIDC_ROLES.values():
        user.role = UserRole.VIEWER.value
    if user.single_sign_ons.filter(issuer=settings.WEIR_OIDC_ISSUER).exists():
        raise Forbidden(f"{user.email} belongs to another account of the identity provider. Ask an admin.")
    return user


def _groups(claims: Mapping[str, Any]) -> set[str]:
    name = settings.WEIR_OIDC_GROUPS_CLAIM
    if name in claims.get("_claim_names", ()) and name not in claims:
        raise Forbidden("The identity provider left your groups out, as you are in too many. Ask an admin.")
    said = claims.get(name) or []
    return set(map(str, said if isinstance(said, list) else [said]))


def _follow_groups(user: User, link: SingleSignOn, groups: set[str]) -> None:
    """Teams that no group maps to, and a role that no group gave, stay as an admin set them."""
    teams = {group: people.team_named(name) for group, name in settings.WEIR_OIDC_TEAMS.items()}
    theirs = {teams[group] for group in groups & set(teams)}
    user.teams.remove(*set(teams.values()) - theirs)
    user.teams.add(*theirs)
    roles = settings.WEIR_OIDC_ROLES
    given = {roles[group] for group in groups & set(roles)}
    if given:
        link.own_role = link.own_role or user.role
        user.role = next(role.value for role in _PRECEDENCE if role in given)
    elif link.own_role:
        user.role, link.own_role = link.own_role if user.role in roles.values() else user.role, ""
    user.save()
    link.save()


@transaction.atomic
def unlink(user: User) -> int:
    """Their next single sign-on is matched by address again."""
    for role in user.single_sign_ons.exclude(own_role="").values_list("own_role", flat=True):
        people.update_user(None, user, user.name, role, [team.name for team in user.teams.all()], user.is_active)
    count, _ = user.single_sign_ons.all().delete()
    audit(None, "unlinked single sign-on", user.email)
    return count
