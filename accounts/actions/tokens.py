"""API tokens. Only digests of them are kept."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from accounts import outbox, scopes
from accounts.access import Actor, audit, require_self_or_admin
from accounts.address import absolute
from accounts.environments import checked_environment
from accounts.errors import BadInput, Forbidden
from accounts.models import Token, User

DEFAULT_DAYS = 365
MAX_DAYS = 3650
_NOTICE = timedelta(days=14)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def create_token(
    actor: Actor,
    user: User,
    name: str,
    environment: str = "",
    scope: Iterable[str] = (scopes.Scope.FULL,),
    days: int = DEFAULT_DAYS,
    not_after: datetime | None = None,
    parent: Token | None = None,
) -> str:
    require_self_or_admin(actor, user)
    if not 1 <= days <= MAX_DAYS:
        raise BadInput(f"A token lasts 1 to {MAX_DAYS:,} days.")
    secret, now = f"weir_{secrets.token_urlsafe(32)}", timezone.now()
    life = min(timedelta(days=days), not_after - now) if not_after else timedelta(days=days)
    said = {
        "name": name.strip()[:200] or "unnamed",
        "environment": environment.strip() and checked_environment(environment),
        "scopes": scopes.parsed(scope),
    }
    # Whoever makes a short-lived token knows that it ends soon.
    ending = {"expires_at": now + life, "is_warned": life <= _NOTICE}
    user.tokens.create(digest=digest(secret), hint=secret[:9], parent=parent, **said, **ending)
    audit(actor, "created a token", user.email, days=life.days, **said)
    return secret


@transaction.atomic
def derive_token(parent: Token, name: str, environment: str, scope: Iterable[str], days: int | None) -> str:
    """A token that another asks for. It reaches no further and lasts no longer, or a leaked one would never end."""
    if parent not in _held_by(parent.user):
        raise Forbidden("This token has been revoked.")
    wanted = scopes.parsed(scope)
    if scopes.Scope.FULL not in parent.scopes and not set(wanted) <= set(parent.scopes):
        raise Forbidden(f"This token has the scope {', '.join(parent.scopes)}, and cannot create a wider one.")
    environment = checked_environment(environment) if environment.strip() else parent.environment
    if parent.environment and environment != parent.environment:
        raise Forbidden(f"This token is bound to the environment {parent.environment}, and so are those it creates.")
    end = parent.expires_at
    if days and end and days > (end - timezone.now()).days:
        raise Forbidden(f"This token ends on {end:%Y-%m-%d}, and cannot create one that lasts longer.")
    life = DEFAULT_DAYS if days is None else days
    return create_token(parent.user, parent.user, name, environment, wanted, life, not_after=end, parent=parent)


@transaction.atomic
def revoke_token(actor: Actor, token: Token) -> None:
    """With every token that descends from it: whoever had the secret may have made those."""
    require_self_or_admin(actor, token.user)
    family = {token.pk: token}
    for each in _held_by(token.user):
        if each.parent_id in family:
            family[each.pk] = each
    Token.objects.filter(pk__in=family).delete()
    for each in family.values():
        cause = {} if each is token else {"along_with": token.name}
        audit(actor, "revoked a token", token.user.email, name=each.name, **cause)


def _held_by(user: User) -> list[Token]:
    """Parents before their children. The holder is locked, so that no child slips past its parent's revocation."""
    return list(User.objects.select_for_update(no_key=True).get(pk=user.pk).tokens.order_by("pk"))


def find_token(secret: str) -> Token | None:
    """An expired one too, so that its holder can be told why it fails."""
    found = Token.objects.select_related("user").filter(digest=digest(secret))
    return next((token for token in found if token.user.is_active), None)


def warn_of_expiry() -> None:
    """A scheduler whose token has expired drops its events without anyone noticing."""
    ending = Token.objects.filter(is_warned=False, expires_at__lte=timezone.now() + _NOTICE)
    for token in ending.select_related("user"):
        with transaction.atomic():
            if ending.filter(pk=token.pk).update(is_warned=True):
                context = {"token": token, "url": absolute(reverse("tokens"))}
                outbox.send(token.user, f"Your Weir token '{token.name}' expires soon", "token_expiry", context)
