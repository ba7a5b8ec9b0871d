"""A person's own password and tokens."""

from django.contrib.auth import update_session_auth_hash
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_POST

from accounts.access import SignedIn
from accounts.actions import credentials
from accounts.errors import BadInput
from accounts.pages import done, form_page


@sensitive_post_parameters()
def account(request: SignedIn) -> HttpResponse:
    def submit() -> None:
        if request.POST.get("password") != request.POST.get("again"):
            raise BadInput("The two passwords differ.")
        credentials.set_password(request.user, request.user, request.POST.get("password", ""))
        update_session_auth_hash(request, request.user)
        done(request, "Your password is set.")

    return form_page(request, "accounts/account.html", dict, submit)


@never_cache
def tokens(request: SignedIn) -> HttpResponse:
    name = request.POST.get("name", "").replace("\0", "")
    environment = request.POST.get("environment", "")
    secret = credentials.create_token(request.user, request.user, name, environment) if request.method == "POST" else ""
    return render(request, "accounts/tokens.html", {"secret": secret, "tokens": request.user.tokens.order_by("-pk")})


@require_POST
def revoke_token(request: SignedIn, pk: int) -> HttpResponse:
    credentials.revoke_token(request.user, get_object_or_404(request.user.tokens, pk=pk))
    done(request, "The token is revoked.")
    return redirect("tokens")
