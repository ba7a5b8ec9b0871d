"""The variables of single sign-on, and what django-allauth is told of them."""

import json
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from environ import Env

from accounts.roles import UserRole

APPS = ["allauth", "allauth.account", "allauth.socialaccount", "allauth.socialaccount.providers.openid_connect"]
MIDDLEWARE = ["allauth.account.middleware.AccountMiddleware"]


def mapping(env: Env, name: str) -> dict[str, str]:
    """JSON, because a directory's group names hold commas and equals signs."""
    try:
        found = json.loads(env.str(name, "") or "{}")
    except ValueError:
        found = None
    if not isinstance(found, dict) or not all(isinstance(each, str) and each.strip() for each in found.values()):
        raise ImproperlyConfigured(f'{name} must be a JSON object of names, such as {{"group": "name"}}.')
    return found


def roles(env: Env) -> dict[str, str]:
    found = {group: role.lower() for group, role in mapping(env, "WEIR_OIDC_ROLES").items()}
    if unknown := sorted(set(found.values()) - set(UserRole)):
        raise ImproperlyConfigured(f"WEIR_OIDC_ROLES names the role '{unknown[0]}'. Use any of: {', '.join(UserRole)}.")
    return found


def for_allauth(env: Env, issuer: str) -> dict[str, Any]:
    if not (client := env.str("WEIR_OIDC_CLIENT_ID", "")):
        raise ImproperlyConfigured("WEIR_OIDC_ISSUER needs WEIR_OIDC_CLIENT_ID.")
    scope = ["openid", "profile", "email", *env.str("WEIR_OIDC_SCOPES", "").replace(",", " ").split()]
    app = {
        "provider_id": "oidc",
        "client_id": client,
        "secret": env.str("WEIR_OIDC_CLIENT_SECRET", ""),
        "settings": {"server_url": issuer, "scope": scope, "oauth_pkce_enabled": True},
    }
    return {
        "SOCIALACCOUNT_PROVIDERS": {"openid_connect": {"APPS": [app]}},
        "SOCIALACCOUNT_ADAPTER": "accounts.sso.adapter.Adapter",
        # Browsers hold the redirects that follow a form against `form-action`, and a provider's cannot be known.
        "SOCIALACCOUNT_LOGIN_ON_GET": True,
        "ACCOUNT_USER_MODEL_USERNAME_FIELD": None,
        "ACCOUNT_LOGIN_METHODS": {"email"},
        "ACCOUNT_SIGNUP_FIELDS": ["email*"],
    }
