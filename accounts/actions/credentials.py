"""Passwords, API tokens and sign-in links. Only digests of them are kept."""

import hashlib
import secrets
from datetime import timedelta

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from accounts import outbox
from accounts.access import Actor, audit, require
from accounts.address import absolute
from accounts.environments import checked_environment
from accounts.errors import BadInput
from accounts.models import SignInLink, Token, User
from accounts.roles import Right

LINK_MINUTES = 60
_MAX_OPEN_LINKS = 5


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _require_self_or_admin(actor: Actor, user: User) -> None:
    if actor != user:
        require(actor, Right.ADMINISTER)


@transaction.atomic
def set_password(actor: Actor, user: User, password: str) -> None:
    _require_self_or_admin(actor, user)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise BadInput(" ".join(error.messages)) from None
    user.set_password(password)
    user.save(update_fields=["password"])
    audit(actor, "set a password", user.email)


@transaction.atomic
def create_token(actor: Actor, user: User, name: str, environment: str = "") -> str:
    _require_self_or_admin(actor, user)
    secret = f"weir_{secrets.token_urlsafe(32)}"
    name, environment = name.strip()[:200] or "unnamed", environment.strip() and checked_environment(environment)
    user.tokens.create(name=name, digest=_digest(secret), hint=secret[:9], environment=environment)
    audit(actor, "created a token", user.email, name=name, environment=environment)
    return secret


@transaction.atomic
def revoke_token(actor: Actor, token: Token) -> None:
    _require_self_or_admin(actor, token.user)
    token.delete()
    audit(actor, "revoked a token", token.user.email, name=token.name)


def find_token(secret: str) -> Token | None:
    found = Token.objects.select_related("user").filter(digest=_digest(secret))
    return next((token for token in found if token.user.is_active), None)


def _open_links() -> QuerySet[SignInLink]:
    oldest = timezone.now() - timedelta(minutes=LINK_MINUTES)
    return SignInLink.objects.filter(used=False, created_at__gt=oldest, user__is_active=True)


def create_link(user: User, landing: str = "/") -> str:
    secret = secrets.token_urlsafe(32)
    user.sign_in_links.create(digest=_digest(secret), landing=landing)
    return absolute(reverse("sign-in-link", args=[secret]))


@transaction.atomic
def mail_link(email: str, landing: str) -> None:
    """Says nothing of whether the address is known."""
    user = User.objects.filter(email=email.strip().lower(), is_active=True).first()
    if user and _open_links().filter(user=user).count() < _MAX_OPEN_LINKS:
        context = {"url": create_link(user, landing), "minutes": LINK_MINUTES}
        outbox.send(user, "Sign in to Weir", "sign_in", context, holds_secret=True)


def open_link(secret: str) -> SignInLink | None:
    return _open_links().filter(digest=_digest(secret)).first()


@transaction.atomic
def use_link(link: SignInLink) -> bool:
    """False if someone else used it first."""
    if not SignInLink.objects.filter(pk=link.pk, used=False).update(used=True):
        return False
    audit(link.user, "signed in by link", link.user.email)
    return True
